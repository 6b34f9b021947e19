"""The run that every check makes, and the rows that it must end with."""

from pathlib import Path

import raysim
from tests.conftest import Toy, inline_pool, stored_rows
from tests.gated_run import GatedRun

REPS = 40


def toy_run(folder: Path) -> GatedRun:
    return GatedRun(Toy(folder / "gated"), folder / "run", REPS)


def assert_undisturbed(run: GatedRun, folder: Path) -> None:
    """The run has the rows of one that was made in a single process."""
    with inline_pool():
        plain = raysim.run(Toy(folder / "plain"), out=folder / "inline", reps=REPS, quiet=True)
    assert stored_rows(run.out) == stored_rows(plain)
