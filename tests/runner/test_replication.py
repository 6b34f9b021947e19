from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest

from raysim.design.copies import read_only
from raysim.design.loading import load
from raysim.runner.replication import Replicator
from raysim.store.records import Span


def outcomes(toy, *methods, reps=1):
    span = Span((10, "wide"), methods, 1, reps + 1)
    return list(Replicator(load(toy)[0]).outcomes(span))


def test_a_methods_results_do_not_depend_on_the_other_methods(toy):
    alone = outcomes(toy, "resampled", reps=3)
    together = outcomes(toy, "mean", "resampled", reps=3)
    assert [row[0].metrics for row in alone] == [row[1].metrics for row in together]


def test_a_warning_stays_with_its_method(toy):
    rows = outcomes(toy, "fussy", "mean", reps=40)
    assert {row[0].message for row in rows if row[0].status == "ok"} == {None, "on the edge"}
    assert {row[1].message for row in rows} == {None}


@pytest.mark.parametrize(
    ("table", "sees_truth"),
    [
        ("", False),
        ("oracle = true", True),
        ("oracle = { known = true }", False),
        ("oracle = { known = true }\nknown = true", True),
    ],
)
def test_only_an_oracle_sees_the_truth(toy, table, sees_truth):
    toy.add(f'[methods.peeking]\nfunction = "toy_means:peeking"\n{table}')
    [[outcome]] = outcomes(toy, "peeking")
    assert (outcome.metrics["error_mean"] == 0) == sees_truth


def test_the_default_scoring_adds_the_truth(toy):
    toy.replace('score = "toy_means:score"', "")
    toy.replace(
        '{"mu": raysim.Estimate(rng.choice(data, len(data)).mean())}', '{"mu": 2, "b": {"p": 0.5}}'
    )
    [[outcome]] = outcomes(toy, "resampled")
    assert outcome.estimates == {
        "mu": (2.0, None, None, None, None, 0.5),
        "b": (None, None, None, None, 0.5, None),
    }


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('mu.estimate - truth["mu"]', '"1.5"', "'error_mean' must be a number or None, not str"),
        ('"error_mean"', '"N"', "the metric 'N' has the name of another column"),
        (', {"mu": cell.shape[0]}', "", "In the generator: TypeError: it must return two things"),
        ("shrink * data.mean()", "data.sort()", "read-only"),
        ("shrink * data.mean()", "exit(3)", "SystemExit: 3"),
    ],
)
def test_misbehaviour_becomes_a_row_with_its_reason(toy, old, new, message):
    toy.replace(old, new)
    [[outcome]] = outcomes(toy, "mean")
    assert outcome.status == "error"
    assert message in outcome.message


def test_a_method_cannot_change_the_data_for_the_next():
    @dataclass(frozen=True)
    class Log:
        arrays: tuple
        extras: dict

    log = Log((np.zeros(2),), {"frame": pd.DataFrame({"x": [1]}), "items": [2, 1]})
    view = read_only(log)
    with pytest.raises(ValueError, match="read-only"):
        view.arrays[0][0] = 1
    view.extras["frame"].loc[0, "x"] = 5
    view.extras["items"].sort()
    assert (log.extras["frame"].loc[0, "x"], log.extras["items"]) == (1, [2, 1])
