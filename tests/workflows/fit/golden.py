"""The answers of `raysim.fit` for one small model of each kind.

`golden.json` holds those of version 0.1.0, written by `python -m tests.workflows.fit.golden`.
Those of `growth` are later, since it has estimated priors and a lasting effect.
"""

import json
from pathlib import Path

import numpy as np

import raysim
from tests.workflows.fit.logs import PAPER_PRIORS, fitted

STORED = Path(__file__).with_name("golden.json")
REFERENCE = Path(__file__).parents[2] / "reference"
BATTERY = {"data": REFERENCE / "battery.csv", "items": REFERENCE / "battery_items.csv"}
RULES = [
    raysim.Fix("slope", 1.2, items=["i01"]),
    raysim.Free("sd"),
    raysim.Tie("slope", items=["i02", "i03"]),
    raysim.Prior("intercept", mean=0, sd=1),
]
CASES = {
    **{
        name: BATTERY | {"model": name}
        for name in ("uncorrelated", "correlated", "testlet", "two-tier")
    },
    "1pl": BATTERY | {"model": "correlated", "itemtype": "1pl"},
    "rasch": BATTERY | {"model": "two-tier", "itemtype": "rasch"},
    **{
        name: {"data": REFERENCE / f"models/{name}.csv", "itemtype": name}
        for name in ("3pl", "graded", "gpcm")
    },
    "constraints": {
        "data": REFERENCE / "models/gpcm.csv",
        "itemtype": "gpcm",
        "constraints": RULES,
    },
    "sequential": {"data": REFERENCE / "attempts.csv", "model": "sequential", **PAPER_PRIORS},
    "growth": {"data": REFERENCE / "attempts.csv", "model": "growth"},
}


def answers(name):
    fit = (fitted if name == "sequential" else raysim.fit)(**CASES[name])
    tables = {
        "items": fit.items.head(8),
        "covariance": fit.covariance,
        "scores": fit.scores().head(4),
        "se": fit.se.items.head(8),
        "covariance_se": fit.se.covariance,
    }
    found = {"status": fit.status, "loglik": round(fit.loglik, 3), "size": fit.n_parameters}
    if name not in ("sequential", "growth"):
        tables |= {"modes": fit.scores("map").head(4), "information": fit.information([-1, 0.5])}
        found["m2"] = round(fit.m2().m2, 3)
    for key, table in tables.items():
        found[key] = [list(table), np.where(table.isna(), None, table.round(4)).tolist()]
    return found


if __name__ == "__main__":
    lines = (f"{json.dumps(name)}: {json.dumps(answers(name))}" for name in CASES)
    STORED.write_text("{" + ",\n".join(lines) + "}\n")
