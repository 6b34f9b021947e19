"""Responses that are drawn without the engine."""

import numpy as np
import pandas as pd


def questionnaire(n_persons, n_factors, each, correlation, categories=2, seed=0):
    """Graded or binary responses to correlated factors, and the keywords that fit them."""
    rng, factor = np.random.default_rng(seed), np.arange(n_factors).repeat(each)
    matrix = correlation + (1 - correlation) * np.eye(n_factors)
    theta = rng.multivariate_normal(np.zeros(n_factors), matrix, n_persons)[:, factor]
    latent = theta * rng.uniform(0.8, 2, len(factor)) + rng.normal(0, 0.8, len(factor))
    steps = 1.2 * (np.arange(categories - 1) - (categories - 2) / 2)
    codes = ((latent + rng.logistic(size=latent.shape))[..., None] > steps).sum(axis=-1)
    data = pd.DataFrame(codes).add_prefix("q")
    items = pd.DataFrame({"item": data.columns, "domain": [f"f{k}" for k in factor]})
    model = "correlated" if n_factors > 1 else "unidimensional"
    return data, {"model": model, "items": items, "itemtype": "graded" if categories > 2 else "2pl"}
