"""Errors and coverage, averaged over one replication's items or persons."""

from statistics import NormalDist

import numpy as np

from raysim.irt.arrays import Floats
from raysim.irt.model.coefficients import Coefficients
from raysim.studies.recovery.generator import Truth
from raysim.studies.recovery.methods import Recovered

_Z = NormalDist().inv_cdf(0.975)


def score(found: Recovered, truth: Truth) -> dict[str, float | None]:
    """Metrics for the free parameters of each kind, and for the primary factors' scores."""
    estimates, se, true = found.parameters, found.se, Coefficients.of(truth.model)
    model, primary = truth.model, slice(truth.n_primary)
    free_slopes = model.items.by_factor(model.entries.slopes(model.table.is_free)) > 0
    # A fixed variance or correlation is exactly the true one.
    moved = np.triu(~np.isclose(estimates.covariance, true.covariance, rtol=0, atol=1e-12))
    guessing = np.empty((2, 0))
    if "guessing" in true.own:
        guessing = np.array((estimates.own["guessing"] - true.own["guessing"], se.own["guessing"]))
    answered = ~np.isnan(found.scores.theta[:, 0])
    theta, theta_se = (x[answered] for x in found.scores)
    return {
        **_metrics("slope", (estimates.slopes - true.slopes)[free_slopes], se.slopes[free_slopes]),
        **_metrics("intercept", estimates.intercepts - true.intercepts, se.intercepts),
        **_metrics("guessing", *guessing),
        **_metrics(
            "covariance", (estimates.covariance - true.covariance)[moved], se.covariance[moved]
        ),
        **_metrics("theta", (theta - truth.theta[answered])[:, primary], theta_se[:, primary]),
    }


def _metrics(name: str, errors: Floats, se: Floats) -> dict[str, float | None]:
    """An estimate at a boundary has no interval, and counts as not covering."""
    if not errors.size:
        return {f"{moment}_{name}": None for moment in ("error", "mse", "cover")}
    return {
        f"error_{name}": float(errors.mean()),
        f"mse_{name}": float(np.mean(errors**2)),
        f"cover_{name}": float(np.mean(np.abs(errors) <= _Z * se)),
    }
