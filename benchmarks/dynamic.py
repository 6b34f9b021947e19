"""The dynamic model on public logs: its predictions, intervals, look-alikes and speed.

RAYSIM_LOGS=FOLDER python -m benchmarks.dynamic [new-students] [last-fifth] [coverage] [look-alikes]

docs/dynamic.md names the files that the folder holds. The logistic regression needs the peers'
Python: see benchmarks/peers. `python -m benchmarks --only dynamic` gives the times.
"""

import os
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import pandas as pd

import raysim
from benchmarks import inputs
from benchmarks.measuring import Row, best_time, isolated
from benchmarks.peers import logistic_regression
from raysim.irt.assessment.prediction import auc, log_loss
from raysim.irt.dynamic import baselines
from raysim.irt.dynamic.estimation import estimate
from raysim.irt.dynamic.simulation import simulate
from raysim.tables.logs import LogLayout
from raysim.tables.writing import render
from raysim.workflows.fit.dynamic import as_histories, fit_dynamic
from raysim.workflows.fit.logs import read_attempts

LOGS = {
    "ASSISTments": ("assistments09_train.csv.gz", {}),
    "LKT": ("lkt_practice_log.csv", {"skill": "cluster", "drop_outcome": "STUDY"}),
    "FORGET-SE": (
        "forget_se.csv",
        {"item": "qid", "skill": "sequence_id", "time": "log_id", "pass_mark": 0.5},
    ),
    "MOOC counts": ("bergner_mooc_attempts.csv", {}),
    "Calculus counts": ("sirtmm_mmdata.csv", {}),
}
REPS = 20
FEWEST_ANSWERS = 100
"""An attempt with fewer has a real accuracy whose own standard error is up to 0.05 or more."""


def _path(file):
    return Path(os.environ["RAYSIM_LOGS"], file)


def _log(name):
    file, flags = LOGS[name]
    return read_attempts(_path(file), LogLayout(**flags))


def _for_regression(answers, held_out):
    columns = {"person": answers.person, "item": answers.item, "skill": answers.skill_set}
    return pd.DataFrame(columns | {"correct": answers.correct, "held_out": held_out})


def _measures(correct, predictions, **labels):
    for model, p in predictions.items():
        yield labels | {"model": model, "log_loss": log_loss(correct, p), "auc": auc(correct, p)}


def new_students():
    """Fitted on the training students of Gervet et al. (2020), and frozen for the test students."""
    train, test = (pd.read_csv(_path(f"assistments09_{part}.csv.gz")) for part in ("train", "test"))
    both = pd.concat([train.assign(held_out=False), test.assign(held_out=True)], ignore_index=True)
    names = {"user_id": "person", "item_id": "item", "skill_id": "skill"}
    predictions = {
        "dynamic": raysim.fit(train, model="dynamic").predictions(test)["p_correct"].to_numpy(),
        "logistic regression": logistic_regression(both.rename(columns=names))[1],
    }
    return _measures(test["correct"].to_numpy(), predictions)


def last_fifth():
    """The split of `--holdout`. Frozen items learn nothing from the held-out answers."""
    for name in ("LKT", "FORGET-SE"):
        log = _log(name)
        answers = as_histories(log)
        held_out = answers.last_share(0.2)
        model = fit_dynamic(log.take(~held_out)).log_model
        predictions = {
            "dynamic": model.predict(log, held_out)[held_out],
            "elo": baselines.elo(answers, held_out),
            "dynamic, frozen items": model.predict(log)[held_out],
            "logistic regression": logistic_regression(_for_regression(answers, held_out))[1],
        }
        yield from _measures(log.correct[held_out], predictions, log=name)


def coverage():
    """Of 95% intervals on logs drawn from each real log's fit: of the true model, and refitted."""
    for name in LOGS:
        log = _log(name)
        model, like = fit_dynamic(log).log_model.applied_to(log)
        shares = []
        for rep in range(REPS):
            drawn = simulate(model, like, np.random.default_rng(rep))
            refitted = estimate(drawn.histories, model.itemtype).model
            found = (each.trajectories(drawn.histories) for each in (drawn.model, refitted))
            shares.append([np.mean(abs(x.theta - drawn.theta) < 1.96 * x.se, 0) for x in found])
        for ability, (true, again) in zip(("overall", "skill"), np.transpose(shares), strict=False):
            mcse = again.std(ddof=1) / np.sqrt(REPS)
            row = {"true_model": true.mean(), "refitted": again.mean(), "mcse": mcse}
            yield {"log": name, "ability": ability} | row


def look_alikes():
    """Gaps in accuracy by attempt, and in rows: of the mean look-alike, and of the worst one."""
    for name, (file, flags) in LOGS.items():
        log = _log(name)
        real = pd.Series(log.correct).groupby(log.attempt).agg(["mean", "size"])
        real = real[real["size"] >= FEWEST_ANSWERS]["mean"]
        with tempfile.TemporaryDirectory() as folder:
            study = raysim.init(like=_path(file), out=folder, **flags)[0]
            alike = [raysim.simulate(study, rep=rep + 1) for rep in range(REPS)]
        gaps = pd.DataFrame([x.groupby("attempt")["correct"].mean() - real for x in alike])
        gaps = gaps[real.index].astype(float)
        rows = np.array([len(x) for x in alike]) / len(log.person) - 1
        yield {
            "log": name,
            "attempts": len(real),
            "accuracy_gap": gaps.mean().abs().max(),
            "worst_accuracy_gap": gaps.abs().max().max(),
            "share_within_0.05": (gaps.abs().max(axis=1) <= 0.05).mean(),
            "rows_gap": rows.mean(),
            "worst_rows_gap": np.abs(rows).max(),
        }


def _time(frame):
    return best_time(lambda: raysim.fit(frame, model="dynamic", quiet=True).scores())[0]


def rows(wanted: Callable[[str], bool], with_peers: bool) -> Iterator[Row]:
    """The ASSISTments log if RAYSIM_LOGS is set, and otherwise a simulated one of its size."""
    is_real = "RAYSIM_LOGS" in os.environ
    if wanted(work := f"`dynamic`, 220,000 {'ASSISTments' if is_real else 'simulated'} answers"):
        frame = pd.read_csv(_path(LOGS["ASSISTments"][0])) if is_real else inputs.practice(220_000)
        answers = as_histories(read_attempts(frame, LogLayout()))
        peer = logistic_regression(_for_regression(answers, False))[0] if with_peers else None
        yield Row(work, *isolated(_time, frame), "scikit-learn", peer, 2)


if __name__ == "__main__":
    parts = (new_students, last_fifth, coverage, look_alikes)
    by_name = {part.__name__.replace("_", "-"): part for part in parts}
    for name in sys.argv[1:] or by_name:
        print(by_name[name].__doc__, render(pd.DataFrame(by_name[name]()), "markdown"), sep="\n\n")
