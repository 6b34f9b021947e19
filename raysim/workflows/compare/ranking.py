"""The table of fits, and the models of each scope in order of held-out log-likelihood."""

from collections.abc import Mapping, Sequence
from dataclasses import fields
from typing import Any

import numpy as np
import pandas as pd

from raysim.irt.arrays import Floats
from raysim.irt.assessment.m2 import M2
from raysim.irt.estimation.criteria import Criteria
from raysim.workflows.compare.candidates import Candidate
from raysim.workflows.compare.worker import ALL, Outcome, Task

NOISE = 2.0
"""A model this many standard errors behind the best, or fewer, is within noise of it."""
# Equivalent models' log-likelihoods differ by rounding, unless a variance of 0 holds one back.
_TIE = 0.5

_FIGURES = ["n_persons", "n_parameters", "loglik", *Criteria._fields, *(f.name for f in fields(M2))]
_TYPES = dict.fromkeys(_FIGURES, "float") | dict.fromkeys(
    ["n_persons", "n_parameters", "df"], "Int64"
)
_MESSAGES = ["message", "m2_message"]
_COLUMNS = [
    *("scope", "model", "structure", "itemtype", "rank", "held_out", "behind", "behind_se"),
    *("within_noise", "ties_with", "status", "failed_folds", *_FIGURES, *_MESSAGES),
]


def fit_table(chosen: Sequence[Candidate], outcomes: Mapping[Task, Outcome]) -> pd.DataFrame:
    rows = [
        _labels(chosen[task.candidate]) | {"fold": task.fold or None} | row
        for task in sorted(outcomes)
        for row in outcomes[task].fits
    ]
    columns = ["scope", "model", "fold", "part", "status", "held_out", *_FIGURES, *_MESSAGES]
    types = _TYPES | {"fold": "Int64", "held_out": "float"} | dict.fromkeys(_MESSAGES, "str")
    return pd.DataFrame(rows, columns=columns).astype(types)


def model_table(
    chosen: Sequence[Candidate], outcomes: Mapping[Task, Outcome], folds: int
) -> pd.DataFrame:
    """A row for each model, with its fit to all the data. One that lacks a fold has no rank."""
    tables = []
    for scope in dict.fromkeys(candidate.scope for candidate in chosen):
        members = [k for k, candidate in enumerate(chosen) if candidate.scope == scope]
        rows: dict[int, dict[str, Any]] = {}
        logliks: dict[int, Floats] = {}
        for k in members:
            parts = [outcomes[Task(k, fold)].held_out for fold in range(1, folds + 1)]
            found = [part for part in parts if part is not None]
            rows[k] = _labels(chosen[k]) | outcomes[Task(k, ALL)].fits[0]
            rows[k] |= {"structure": chosen[k].model, "itemtype": chosen[k].itemtype}
            rows[k]["failed_folds"] = folds - len(found)
            if len(found) == folds and rows[k]["status"] != "failed":
                logliks[k], weights = np.hstack(found)
        for k in logliks:
            twin = next(j for j in logliks if _tie(chosen[j], chosen[k], rows[j], rows[k]))
            if twin != k:
                logliks[k], rows[k]["ties_with"] = logliks[twin], chosen[twin].name
                rows[twin].setdefault("ties_with", chosen[k].name)
        if logliks:
            _rank(rows, logliks, weights / weights.sum())
        tables.append(
            pd.DataFrame(list(rows.values()), columns=_COLUMNS).sort_values("rank", kind="stable")
        )
    types = _TYPES | {"rank": "Int64", "within_noise": "boolean"}
    types |= dict.fromkeys(["ties_with", *_MESSAGES], "str")
    return pd.concat(tables, ignore_index=True).astype(types)


def _labels(candidate: Candidate) -> dict[str, str]:
    return {"scope": candidate.scope, "model": candidate.name}


def _tie(one: Candidate, other: Candidate, fit: dict[str, Any], rival: dict[str, Any]) -> bool:
    return one.form == other.form and abs(fit["loglik"] - rival["loglik"]) < _TIE


def _rank(rows: dict[int, dict[str, Any]], logliks: dict[int, Floats], shares: Floats) -> None:
    """Models predict the same persons, so each is set against the best person by person."""
    totals = {k: values @ shares for k, values in logliks.items()}
    for k, values in logliks.items():
        n = rows[k]["n_persons"]
        gaps = logliks[max(totals, key=totals.__getitem__)] - values
        behind = gaps @ shares
        se = np.sqrt((gaps - behind) ** 2 @ shares**2 * n / max(n - 1, 1))
        rows[k] |= {
            "rank": 1 + sum(total > totals[k] for total in totals.values()),
            "held_out": totals[k],
            "behind": behind,
            "behind_se": se,
            "within_noise": behind <= NOISE * se,
        }
