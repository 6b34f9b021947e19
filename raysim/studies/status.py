"""A fit's problems, as a replication records them."""

import warnings
from collections.abc import Iterable

from raysim.errors import NotConverged
from raysim.irt.estimation.diagnosis import Problem


def record(problems: Iterable[Problem], model: str | None = None) -> None:
    """A fit without an optimum fails. Any other keeps its results, and carries a warning."""
    for problem in problems:
        message = f"The {model} model: {problem.message}" if model else problem.message
        if problem.status == "out_of_iterations":
            raise NotConverged(message)
        warnings.warn(message, stacklevel=1)
