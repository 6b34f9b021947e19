"""Whether subscores add value, as a table."""

import numpy as np
import pandas as pd

from raysim.errors import RaysimError
from raysim.irt import added_value
from raysim.irt.arrays import Bools
from raysim.irt.constraints import constrain
from raysim.irt.estimation import Estimate, estimate
from raysim.irt.model import Model
from raysim.irt.presets import GUESSING_PRIOR
from raysim.irt.responses import Responses
from raysim.tables.item_map import ItemMap

_LEAST_PERSONS = 20


def prmse_table(fit: Estimate, item_map: ItemMap | None) -> pd.DataFrame:
    if item_map is None or len(item_map.domains) < 2:
        raise RaysimError("PRMSE needs an item map (--items) with two domains or more.")
    tables = sum_prmse(fit.likelihood.responses, item_map), model_prmse(fit, item_map)
    return pd.concat(tables, ignore_index=True)


def sum_prmse(responses: Responses, item_map: ItemMap) -> pd.DataFrame:
    figures = added_value.from_sum_scores(responses, item_map.in_domain, item_map.testlet)
    return _table("sum scores", figures, item_map)


def model_prmse(fit: Estimate, item_map: ItemMap) -> pd.DataFrame:
    """Empty unless the model has the map's domains as correlated factors, and its testlets.

    A model without the testlets counts a passage's own variance as its domain's true score.
    """
    model, responses = fit.model, fit.likelihood.responses
    has_domains = np.array_equal(model.pattern[:, model.correlated], item_map.in_domain)
    if not has_domains or len(model.factors) < len(item_map.domains) + len(item_map.testlets):
        return pd.DataFrame()
    has_all = ((responses.matrix() >= 0) @ item_map.in_domain).all(axis=1)
    if has_all.sum() < _LEAST_PERSONS:
        return pd.DataFrame()
    everything = np.ones((len(model.items), 1), bool)
    whole = Model.of(model.family, model.items, ["total"], model.categories, everything)
    if len(model.entries("guessing")):
        whole = constrain(whole, [GUESSING_PRIOR])
    total = estimate(whole, responses).scores().theta[:, 0]
    figures = added_value.from_model(model, responses, model.correlated, total)
    return _table("model", figures, item_map)


def is_one_testlet(item_map: ItemMap) -> Bools:
    """The domains whose true score can't be told from their only testlet's own variance."""
    parts = (item_map.testlet[members] for members in item_map.in_domain.T)
    return np.array([len(part) == 1 or part.min() == part.max() >= 0 for part in parts])


def _table(basis: str, figures: added_value.Prmse, item_map: ItemMap) -> pd.DataFrame:
    table = pd.DataFrame({"domain": item_map.domains, "basis": basis, **figures._asdict()})
    table.loc[is_one_testlet(item_map), list(figures._fields)] = np.nan
    adds_value = (table["subscore"] > table["total"]).astype("boolean")
    return table.assign(adds_value=adds_value.mask(table[["subscore", "total"]].isna().any(axis=1)))
