"""Ways to estimate both visits' abilities from a log."""

from dataclasses import replace
from functools import lru_cache
from typing import Literal

import numpy as np

from raysim.errors import NotConverged
from raysim.irt.arrays import Ints
from raysim.irt.constraints import Fix, Prior, constrain
from raysim.irt.estimation import estimate
from raysim.irt.kernels.compiling import kernel
from raysim.irt.model import Model
from raysim.irt.presets import Structure, build_model
from raysim.irt.responses import Responses
from raysim.studies.multi_attempt.log import SKIPPED, Abilities, Log, Truth

Loading = Literal["separate", "additive"]

# In small cells many items have only right or only wrong answers.
PRIORS = (Prior("slope", mean=1.5, sd=0.5), Prior("intercept", mean=0.0, sd=3.0))


def sequential(
    log: Log,
    *,
    loading: Loading = "separate",
    item_parameters: Literal["estimated", "known"] = "estimated",
    truth: Truth | None = None,
) -> Abilities:
    """EAP scores under the paper's sequential 2PL model, with one ability for each visit."""
    model = sequential_model(log.n_items, loading)
    if item_parameters == "known":
        if truth is None:
            raise ValueError("Known item parameters need the truth: declare the method an oracle.")
        slope, intercept = np.tile((truth.slope, -truth.slope * truth.difficulty), 2)
        model = constrain(model, [Fix("slope", slope), Fix("intercept", intercept)])
    fit = estimate(model, sequential_responses(log))
    if not fit.converged:
        raise NotConverged(f"No optimum after {fit.iterations} iterations.")
    theta, se = fit.scores()
    stayed_away = np.ones(log.n_persons, bool)
    stayed_away[log.person[log.visit == 2]] = False
    theta[stayed_away, 1] = se[stayed_away, 1] = np.nan
    return Abilities(theta, se)


@lru_cache(maxsize=8)
def sequential_model(n_items: int, loading: Loading) -> Model:
    """One binary item for each visit and item of the bank, with parameters tied across visits.

    Both abilities are N(0, 1) and independent, or with `additive` loading the second is the first
    plus an independent N(0, 1) change, which gives it variance 2 and a correlation of √½.
    """
    visits = {f"theta_{v}": [f"{item} (visit {v})" for item in range(n_items)] for v in (1, 2)}
    items = [name for names in visits.values() for name in names]
    structure, rules = Structure(visits), []
    if loading == "additive":
        structure = Structure(visits, correlated=list(visits))
        rules = [Fix("sd", 2**0.5, factors=["theta_2"]), Fix("correlation", 0.5**0.5)]
    model = build_model(structure, "2pl", items, np.full(len(items), 2), [*PRIORS, *rules])
    ties = model.ties.copy()
    model.by_item(ties)[n_items:] = model.by_item(ties)[:n_items]
    return replace(model, ties=ties)


def sequential_responses(log: Log) -> Responses:
    """The answers up to each first success, which is where Tutz's sequential likelihood ends."""
    person, item, code = np.empty((3, len(log.person)), np.int32)
    columns = (log.person, log.item, log.visit, log.correct)
    solver = np.full(log.n_items, -1)
    size = _until_solved(*columns, solver, person, item, code)
    categories = np.full(2 * log.n_items, 2)
    return Responses.from_rows(person[:size], item[:size], code[:size], log.n_persons, categories)


@kernel
def _until_solved(
    person: Ints,
    item: Ints,
    visit: Ints,
    correct: Ints,
    solver: Ints,
    out_person: Ints,
    out_item: Ints,
    out_code: Ints,
) -> int:
    """Copy the rows that count. `solver[item]` is the last person who got the item right."""
    size = 0
    for row in range(len(person)):
        out_person[size], out_code[size] = person[row], correct[row]
        out_item[size] = item[row] + (visit[row] - 1) * len(solver)
        earlier = solver[item[row]]
        size += (correct[row] != SKIPPED) & (earlier != person[row])
        solver[item[row]] = person[row] if correct[row] == 1 else earlier
    return size
