"""How far a replication's ability estimates are from the truth."""

import numpy as np

from raysim.irt.scoring.scores import Scores
from raysim.studies.multi_attempt.log import Truth

# Shrinkage cancels in a mean over all students, so errors are also given by the true θ₁.
BANDS, CUTS = ("low", "middle", "high"), (-1, 1)


def score(estimates: Scores, truth: Truth) -> dict[str, float | None]:
    """The mean error and mean squared error of each visit's ability, and of the gain between them.

    The second ability and the gain are taken over the students who returned.
    """
    first, second = (estimates.theta - truth.theta).T
    returned, band = ~np.isnan(truth.theta[:, 1]), np.searchsorted(CUTS, truth.theta[:, 0])
    errors = {"1": first, "2": second[returned], "gain": (second - first)[returned]}
    errors |= {f"1_{name}": first[band == k] for k, name in enumerate(BANDS)}
    errors |= {f"2_{name}": second[returned & (band == k)] for k, name in enumerate(BANDS)}
    metrics: dict[str, float | None] = {}
    for name, each in errors.items():
        metrics[f"error_{name}"] = float(each.sum()) / len(each) if len(each) else None
        metrics[f"mse_{name}"] = float(each @ each) / len(each) if len(each) else None
    return metrics | {"mnar_rate": truth.mnar_rate}
