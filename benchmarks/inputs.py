"""Simulated inputs for the benchmarks, drawn without the engine that they time."""

import tomllib
from importlib.resources import files

import numpy as np
import pandas as pd

from raysim.studies.multi_attempt.cell import Cell
from raysim.studies.multi_attempt.generator import generate

STUDY = tomllib.loads((files("raysim.studies.multi_attempt") / "study.toml").read_text())
TESTLETS = {"r1": 11, "r2": 11, "l1": 6, "l2": 8, "l3": 8}
BATTERY = 81_454
STEPS = np.array([1.5, 0.5, -0.5, -1.5])


def battery_map(domains="domain"):
    """44 items in five testlets and two domains. `domains="testlet"` makes each testlet one."""
    rows = [(f"{t}_{j}", t[0], t) for t, size in TESTLETS.items() for j in range(size)]
    frame = pd.DataFrame(rows, columns=["item", "domain", "testlet"])
    return frame.assign(domain=frame[domains])


def battery(n_persons=BATTERY, seed=1):
    """Two-tier responses, with domains that correlate at 0.75."""
    rng, items = np.random.default_rng(seed), battery_map()
    domain, testlet = (pd.factorize(items[column])[0] for column in ("domain", "testlet"))
    primary, specific = rng.uniform(0.8, 1.8, 44), rng.uniform(0.4, 1.0, 44)
    logit = (
        rng.normal(0.2, 0.9, 44)
        + primary * rng.multivariate_normal([0, 0], [[1, 0.75], [0.75, 1]], n_persons)[:, domain]
    )
    logit += specific * rng.standard_normal((n_persons, 5))[:, testlet]
    return pd.DataFrame(
        (rng.logistic(size=logit.shape) < logit).astype(int), columns=items["item"].tolist()
    )


def one_factor(n_persons, n_items, itemtype="2pl", missing=0.0, skewed=False, seed=2):
    rng = np.random.default_rng(seed)
    theta = (rng.gamma(4, 0.5, n_persons) - 2 if skewed else rng.standard_normal(n_persons))[
        :, None
    ]
    slope, intercept = rng.uniform(0.8, 2.0, n_items), rng.standard_normal(n_items)
    eta = theta * slope + intercept
    if itemtype == "gpcm":
        logits = 0.7 * eta[..., None] * np.arange(5) + np.append(0, STEPS.cumsum())
        codes = (logits + rng.gumbel(size=logits.shape)).argmax(axis=-1)
    elif itemtype == "graded":
        codes = ((eta + rng.logistic(size=eta.shape))[..., None] + STEPS > 0).sum(axis=-1)
    else:
        guessed = rng.random(eta.shape) < 0.2 * (itemtype == "3pl")
        codes = ((rng.logistic(size=eta.shape) < eta) | guessed).astype(int)
    frame = pd.DataFrame(codes).add_prefix("i")
    return frame.mask(rng.random(codes.shape) < missing) if missing else frame


def _binary(theta, n_items, rng, harder=0):
    eta = theta[:, None] * rng.uniform(0.8, 2.0, n_items) + rng.standard_normal(n_items) - harder
    return pd.DataFrame((rng.logistic(size=eta.shape) < eta).astype(int)).add_prefix("i")


def in_groups(n_persons, n_items, n_groups, seed=3):
    """Means spread over half an SD, and a tenth of the items are harder in the second group."""
    rng, group = np.random.default_rng(seed), np.arange(n_persons) % n_groups
    theta = rng.normal(-0.5 * group / (n_groups - 1), 1 + 0.2 * (group % 2))
    harder = 0.6 * np.outer(group == 1, np.arange(n_items) < n_items / 10)
    return _binary(theta, n_items, rng, harder).assign(group=group)


def in_booklets(frame, n_items, seed=4):
    """Each person has two neighbouring blocks, of six, of the first columns."""
    first = np.random.default_rng(seed).integers(6, size=(len(frame), 1))
    is_lacking = (np.arange(n_items) * 6 // n_items - first) % 6 > 1
    return frame.iloc[:, :n_items].mask(is_lacking).join(frame.iloc[:, n_items:])


def survey(n_persons, n_items, n_covariates, seed=5):
    rng = np.random.default_rng(seed)
    covariates = pd.DataFrame(rng.standard_normal((n_persons, n_covariates))).add_prefix("x")
    theta = rng.normal(covariates.to_numpy() @ rng.uniform(-0.3, 0.3, n_covariates))
    frame = in_booklets(_binary(theta, n_items, rng), n_items).join(covariates)
    return frame.assign(weight=rng.uniform(0.5, 2, n_persons))


def questionnaire_map(n_factors, each):
    domains = [f"f{j // each}" for j in range(n_factors * each)]
    return pd.DataFrame({"item": [f"i{j}" for j in range(len(domains))], "domain": domains})


def questionnaire(n_persons, n_factors, each, seed=5):
    """Graded responses in five categories, on factors that correlate at 0.4."""
    rng, n_items = np.random.default_rng(seed), n_factors * each
    correlation = 0.4 + 0.6 * np.eye(n_factors)
    theta = rng.multivariate_normal(np.zeros(n_factors), correlation, n_persons).repeat(each, 1)
    eta = theta * rng.uniform(0.8, 2.0, n_items) + rng.normal(0, 0.8, n_items)
    codes = ((eta + rng.logistic(size=eta.shape))[..., None] + STEPS > 0).sum(axis=-1)
    return pd.DataFrame(codes).add_prefix("i")


def sparse_log(n_persons, n_items, each, seed=3):
    """A row for each response, with `each` different items for each person."""
    rng = np.random.default_rng(seed)
    person = np.arange(n_persons).repeat(each)
    gaps = rng.integers(1, n_items // each + 1, (n_persons, each)).cumsum(axis=1)
    item = ((rng.integers(n_items, size=(n_persons, 1)) + gaps) % n_items).ravel()
    eta = rng.standard_normal(n_persons)[person] * rng.uniform(0.8, 2, n_items)[item]
    correct = rng.logistic(size=len(item)) < eta + rng.standard_normal(n_items)[item]
    return pd.DataFrame({"person": person, "item": item, "correct": correct.astype(np.int8)})


def attempts(n_persons, n_items, seed=4, **changes):
    """A log of the study multi-attempt, and its truth."""
    cell = {"proportion": 0.6, "growth": (0, 0.5), "n_persons": n_persons, "n_items": n_items}
    rng = np.random.default_rng(seed)
    return generate(Cell(**STUDY["settings"] | cell | changes), rng, rng)


def practice(n_answers, n_items=20_000, n_skills=150, seed=6):
    """Students of very unequal activity, who work on a skill for ten answers at a time."""
    rng = np.random.default_rng(seed)
    n_persons, n_runs = n_answers // 90, n_answers // 10
    activity = rng.lognormal(0, 1.2, n_persons)
    person = np.sort(rng.choice(n_persons, n_runs, p=activity / activity.sum())).repeat(10)
    skill = rng.integers(n_skills, size=n_runs).repeat(10)
    item = skill + n_skills * rng.integers(n_items // n_skills, size=n_answers)
    step = np.arange(n_answers) % 10
    ability = rng.normal(size=n_persons)[person] + rng.normal(0, 0.7, n_runs).repeat(10)
    eta = (ability + 0.5 * np.log1p(step)) * rng.lognormal(0, 0.3, n_items)[item]
    correct = rng.logistic(size=n_answers) < eta + rng.normal(size=n_items)[item]
    pauses = rng.exponential(np.where(step, 30, 50_000)).astype(int) + 1
    timestamp = pd.Series(pauses).groupby(person).cumsum()
    columns = {"person": person, "item": item, "skill": skill, "timestamp": timestamp}
    return pd.DataFrame(columns | {"correct": correct.astype(np.int8)})
