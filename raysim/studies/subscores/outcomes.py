"""Which model each criterion picks, what M2* rejects, and what the subscores are worth."""

import math

import numpy as np

from raysim.studies.subscores.generator import TrueStructure
from raysim.studies.subscores.methods import Choice

ALPHA = 0.05


def score(choice: Choice, truth: TrueStructure) -> dict[str, float | None]:
    """Picks and rejections are 0 or 1, so their means are rates. The rest average over domains."""
    metrics: dict[str, float] = {}
    for criterion, values in choice.criteria.items():
        # AICc doesn't exist for a model with as many parameters as persons.
        picked = min(values, key=lambda name: np.nan_to_num(values[name], nan=np.inf))
        metrics[f"{criterion}_picks_true"] = picked == truth
        metrics |= {f"{criterion}_picks_{_plain(name)}": picked == name for name in values}
    metrics["m2_rejects_true"] = choice.m2_p[truth] < ALPHA
    metrics |= {f"m2_rejects_{_plain(name)}": p < ALPHA for name, p in choice.m2_p.items()}
    metrics["reliability_total"] = choice.total_reliability
    metrics["reliability_subscore"] = choice.reliability.mean()
    for basis, prmse in (("sum", choice.sum_prmse), ("model", choice.model_prmse)):
        subscore, total = prmse[:2] if prmse else np.full((2, 1), np.nan)
        metrics[f"{basis}_prmse_subscore"] = subscore.mean()
        metrics[f"{basis}_prmse_total"] = total.mean()
        metrics[f"{basis}_adds_value"] = np.heaviside(subscore - total, 0).mean()
    return {name: None if math.isnan(value) else float(value) for name, value in metrics.items()}


def _plain(name: str) -> str:
    return name.replace("-", "_")
