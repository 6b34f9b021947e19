"""Assessments with groups and weights: drawn without the engine, or kept with R's answers."""

import json
from pathlib import Path

import numpy as np
import pandas as pd

REFERENCE = Path(__file__).parents[2] / "reference" / "populations"
SURVEY = pd.read_csv(REFERENCE / "survey.csv")
BINARY, RATED = ([f"{stem}{j + 1}" for j in range(n)] for stem, n in (("b", 12), ("r", 6)))
DOMAINS = pd.DataFrame(
    {
        "item": BINARY + RATED,
        "domain": ["first"] * 12 + ["second"] * 6,
        "itemtype": ["2pl"] * 12 + ["graded"] * 6,
    }
)


def answers(name):
    return json.loads((REFERENCE / f"{name}.json").read_text())


def responses(theta, slopes, intercepts, rng):
    latent = np.outer(theta, slopes) + intercepts + rng.logistic(size=(len(theta), len(slopes)))
    return pd.DataFrame(1 * (latent > 0)).add_prefix("i")


def two_groups(n=1500, n_items=16, gap=0.5, harder=(), by=0.8, seed=0):
    """Group b has the mean `gap`, and finds some items harder by so many logits."""
    rng, is_b = np.random.default_rng(seed), np.arange(2 * n) >= n
    slopes, intercepts = rng.uniform(0.9, 1.8, n_items), np.linspace(-1.5, 1.5, n_items)
    theta = rng.normal(size=2 * n) + gap * is_b
    shifts = by * np.outer(is_b, np.isin(range(n_items), harder))
    data = responses(theta, slopes, rng.permutation(intercepts) - shifts, rng)
    return data.assign(group=np.where(is_b, "b", "a"))
