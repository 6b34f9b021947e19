"""How far a replication's ability estimates are from the truth."""

import numpy as np

from raysim.studies.multi_attempt.log import Abilities, Truth


def score(estimates: Abilities, truth: Truth) -> dict[str, float | None]:
    """The mean error and mean squared error of each visit's ability, over those who made it."""
    metrics: dict[str, float | None] = {}
    for visit in (1, 2):
        actual = truth.theta[:, visit - 1]
        errors = (estimates.theta[:, visit - 1] - actual)[~np.isnan(actual)]
        metrics[f"error_{visit}"] = float(errors.mean()) if len(errors) else None
        metrics[f"mse_{visit}"] = float(np.mean(errors**2)) if len(errors) else None
    return {**metrics, "mnar_rate": truth.mnar_rate}
