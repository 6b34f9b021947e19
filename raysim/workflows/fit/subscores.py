"""Whether subscores add value, as a table."""

from itertools import compress

import pandas as pd

from raysim.errors import RaysimError
from raysim.irt.assessment.added_value import Domains, Prmse, from_model, from_sum_scores
from raysim.irt.assessment.direction import Keying, keyed, keying
from raysim.irt.estimation.estimate import Optimum
from raysim.tables.item_map import ItemMap
from raysim.workflows.fit.inputs import Test


def prmse_table(optimum: Optimum, test: Test) -> pd.DataFrame:
    item_map = test.item_map
    if item_map is None or len(item_map.domains) < 2:
        raise RaysimError("PRMSE needs an item map (--items) with two domains or more.")
    by_sums = sum_prmse(test, item_map, keying(test.sample, item_map.in_domain))
    return pd.concat((by_sums, model_prmse(optimum, item_map)), ignore_index=True)


def sum_prmse(test: Test, item_map: ItemMap, keys: Keying) -> pd.DataFrame:
    """`reversed_items` count the other way round in their domain's sum, and `reversed_in_total`
    says whether that sum does in the total."""
    figures = from_sum_scores(keyed(test.sample, keys.overall), domains_of(item_map))
    turned = item_map.in_domain.T & (keys.within < 0)
    return _table("sum scores", figures, item_map).assign(
        reversed_items=[", ".join(compress(test.responses.items, items)) for items in turned],
        reversed_in_total=pd.array(
            [(keys.within != keys.overall)[members].all() for members in item_map.in_domain.T],
            "boolean",
        ),
    )


def on_keying(prmse: pd.DataFrame) -> list[str]:
    """Sentences on which items and domains the sum scores have turned."""
    sums = prmse[prmse["basis"] == "sum scores"]
    items = ", ".join(filter(None, sums["reversed_items"]))
    domains = ", ".join(sums.loc[sums["reversed_in_total"], "domain"])
    said = {
        f"These items run against their domain, so sum scores reverse them: {items}.": items,
        f"These domains run against the others, so the total reverses them: {domains}.": domains,
    }
    return [sentence for sentence, applies in said.items() if applies]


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
