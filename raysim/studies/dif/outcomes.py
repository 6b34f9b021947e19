"""The shares of a replication's items that are flagged, and the errors of its estimates."""

from statistics import NormalDist

from raysim.studies.dif.generator import Truth
from raysim.studies.dif.methods import Found

ALPHA = 0.05
_Z = NormalDist().inv_cdf(1 - ALPHA / 2)


def score(found: Found, truth: Truth) -> dict[str, float | None]:
    metrics: dict[str, float | None] = {}
    for test in ("lr", "wald", "mh"):
        end = "" if test == "lr" else f"_{test}"
        for name, items in (("false_alarms", truth.sound), ("power", ~truth.sound)):
            is_known = test in found.p and items.any()
            metrics[name + end] = float((found.p[test][items] < ALPHA).mean()) if is_known else None

    estimates, se, unit = found.parameters, found.se, 1.0
    has_regression = bool(estimates.regression.size)
    if has_regression and truth.has_unit_variance:
        unit = (1 - truth.effect**2) ** 0.5
    errors = {"gap": (estimates.means[0] * unit - truth.gap, se.means[0] * unit), "effect": None}
    if has_regression:
        errors["effect"] = (
            estimates.regression[0, 0] * unit - truth.effect,
            se.regression[0, 0] * unit,
        )
    for name, pair in errors.items():
        metrics[f"error_{name}"] = pair and float(pair[0])
        metrics[f"mse_{name}"] = pair and float(pair[0] ** 2)
        metrics[f"cover_{name}"] = pair and float(abs(pair[0]) <= _Z * pair[1])
    return metrics
