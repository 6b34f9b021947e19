"""Whether subscores add value, as a table."""

import pandas as pd

from raysim.errors import RaysimError
from raysim.irt.assessment.added_value import Domains, Prmse, from_model, from_sum_scores
from raysim.irt.data.sample import Sample
from raysim.irt.estimation.estimate import Optimum
from raysim.tables.item_map import ItemMap


def prmse_table(optimum: Optimum, item_map: ItemMap | None) -> pd.DataFrame:
    if item_map is None or len(item_map.domains) < 2:
        raise RaysimError("PRMSE needs an item map (--items) with two domains or more.")
    tables = sum_prmse(optimum.sample, item_map), model_prmse(optimum, item_map)
    return pd.concat(tables, ignore_index=True)


def sum_prmse(sample: Sample, item_map: ItemMap) -> pd.DataFrame:
    return _table("sum scores", from_sum_scores(sample, domains_of(item_map)), item_map)


def model_prmse(optimum: Optimum, item_map: ItemMap) -> pd.DataFrame:
    """Empty unless the model suits the map."""
    figures = from_model(optimum, domains_of(item_map))
    return _table("model", figures, item_map) if figures else pd.DataFrame()


def domains_of(item_map: ItemMap) -> Domains:
    return Domains(item_map.in_domain, item_map.testlet)


def _table(basis: str, figures: Prmse, item_map: ItemMap) -> pd.DataFrame:
    table = pd.DataFrame({"domain": item_map.domains, "basis": basis, **figures._asdict()})
    adds_value = (table["subscore"] > table["total"]).astype("boolean")
    return table.assign(adds_value=adds_value.mask(table[["subscore", "total"]].isna().any(axis=1)))
