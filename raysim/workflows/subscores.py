"""Whether a fit's subscores add value, as a table."""

import numpy as np
import pandas as pd

from raysim.errors import RaysimError
from raysim.irt import added_value
from raysim.irt.constraints import constrain
from raysim.irt.estimation import Estimate, estimate
from raysim.irt.model import Model
from raysim.irt.presets import GUESSING_PRIOR
from raysim.tables.item_map import ItemMap


def prmse_table(fit: Estimate, item_map: ItemMap | None) -> pd.DataFrame:
    if item_map is None or len(item_map.domains) < 2:
        raise RaysimError("PRMSE needs an item map (--items) with two domains or more.")
    model, responses = fit.model, fit.likelihood.responses
    bases = {
        "sum scores": added_value.from_sum_scores(responses, item_map.in_domain, item_map.testlet)
    }
    if tuple(model.factors[f] for f in model.correlated) == item_map.domains:
        everything = np.ones((len(model.items), 1), bool)
        whole = Model.of(model.family, model.items, ["total"], model.categories, everything)
        if len(model.entries("guessing")):
            whole = constrain(whole, [GUESSING_PRIOR])
        total = estimate(whole, responses).scores().theta[:, 0]
        bases["model"] = added_value.from_model(model, responses, model.correlated, total)
    table = pd.concat(
        pd.DataFrame({"domain": item_map.domains, "basis": basis, **figures._asdict()})
        for basis, figures in bases.items()
    ).reset_index(drop=True)
    adds_value = (table["subscore"] > table["total"]).astype("boolean")
    return table.assign(adds_value=adds_value.mask(table["total"].isna()))
