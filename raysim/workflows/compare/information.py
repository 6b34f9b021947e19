"""A model's information as the tidy tables of a comparison."""

from itertools import product

import numpy as np
import pandas as pd

from raysim.irt.model.model import Model
from raysim.irt.scoring.information import with_one_specific
from raysim.workflows.fit.estimates import suffixed
from raysim.workflows.fit.information import AXIS, information_table, primary_factors


def curves(model: Model) -> pd.DataFrame:
    """Each primary factor's test information and standard error, with all of them at θ."""
    return _by_factor(model, information_table(model), ["theta", "information", "se"])


def item_curves(model: Model) -> pd.DataFrame:
    """Each item's information, at the same points, on the primary factors that it has."""
    wide = information_table(model, by_item=True)
    table = _by_factor(model, wide, ["theta", "information"])
    table.insert(1, "item", wide["item"].repeat(len(table) // len(wide)).array)
    return table[table.groupby(["item", "factor"])["information"].transform("any")]


def surface(model: Model) -> pd.DataFrame:
    """The summed information on the first two primary factors, with any others at 0.

    With one primary factor, it is that factor's information where all specific ones are known and
    have the value θ2.
    """
    if len(model.factors) < 2:
        return pd.DataFrame()
    both_primary = len(primary_factors(model)) > 1
    model = model if both_primary else with_one_specific(model)
    factors = primary_factors(model)
    points = np.zeros((len(AXIS) ** 2, len(factors)))
    points[:, :2] = list(product(AXIS, AXIS))
    amounts = information_table(model, points)[suffixed("information", factors)].to_numpy()
    return pd.DataFrame(
        {
            "factor_1": factors[0],
            "factor_2": factors[1],
            "both_primary": both_primary,
            "theta_1": points[:, 0],
            "theta_2": points[:, 1],
            "information": amounts[:, 0] + both_primary * amounts[:, 1],
        }
    )


def _by_factor(model: Model, wide: pd.DataFrame, stems: list[str]) -> pd.DataFrame:
    """A row for each of the wide table's and each primary factor."""
    factors = primary_factors(model)
    table = pd.DataFrame({stem: wide[suffixed(stem, factors)].to_numpy().ravel() for stem in stems})
    table.insert(1, "factor", np.tile(factors, len(wide)))
    return table
