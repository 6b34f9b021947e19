import numpy as np
import pandas as pd
import pytest

from raysim import Estimate
from raysim.design.elements import checked
from raysim.design.scoring import score_named

TRUTH = pd.Series([1.0, 2.0, 3.0], ["a", "b", "c"])


def pairs(estimate, truth, **fields):
    labels, values = checked("x", Estimate(estimate, truth=truth, **fields))
    return dict(zip(labels, map(tuple, values[[0, -1]].T.tolist()), strict=True))


@pytest.mark.parametrize(
    ("estimate", "truth", "expected"),
    [
        (pd.Series({"c": 30, "a": 10}), TRUTH, {"c": (30, 3), "a": (10, 1)}),
        ([10, None, 30], TRUTH, {"a": (10, 1), "c": (30, 3)}),
        (pd.Series({"V1": 10, "V2": 20}), TRUTH[:2], {"a": (10, 1), "b": (20, 2)}),
        (np.array([[10], [20]]), [1, 2], {"1": (10, 1), "2": (20, 2)}),
        ((10, 20), 0, {"1": (10, 0), "2": (20, 0)}),
        (pd.Series([30, 10], [2, 0]), pd.Series([1, 2, 3]), {"3": (30, 3), "1": (10, 1)}),
        (pd.Series([10, 20], [1, 2]), np.array([1, 2]), {"1": (10, 1), "2": (20, 2)}),
        (pd.Series([10, None], dtype="Int64"), TRUTH[:2], {"a": (10, 1)}),
        (
            pd.DataFrame({"d1": [20], "d2": [21]}, ["b"]).reindex(["b", "a"]),
            pd.DataFrame({1: [1, 2], 2: [1.5, 2.5]}, ["a", "b"]),
            {"b, 1": (20, 2), "b, 2": (21, 2.5)},
        ),
    ],
)
def test_elements_meet_their_own_truth(estimate, truth, expected):
    assert pairs(estimate, truth) == expected


def test_errors_follow_their_estimates():
    estimate = Estimate(TRUTH[::-1], se=TRUTH / 10, truth=TRUTH)
    assert checked("x", estimate).values[1].tolist() == [0.3, 0.2, 0.1]


@pytest.mark.parametrize(
    ("estimate", "truth", "message"),
    [
        ([1, 2], TRUTH, "has 3 values, and its estimate 2"),
        (np.ones((3, 2)), np.ones((2, 3)), "2 × 3 values"),
        (pd.Series({"a": 1, "b": 2, "z": 3}), TRUTH, "has no z"),
        (1.0, TRUTH, "is one number, and its truth has 3"),
        (["1", "2"], None, "array of numbers"),
        (pd.Series(["1", "2"]), None, "array of numbers"),
        ([[1], [1, 2]], None, "rectangular"),
        (np.zeros(1_000_001), None, "the limit is 1,000,000"),
    ],
)
def test_a_doubtful_match_is_refused(estimate, truth, message):
    with pytest.raises((TypeError, ValueError), match=message):
        pairs(estimate, truth)


def test_tables_name_their_parameters():
    by_row = pd.DataFrame({"estimate": [1.5, 2.5], "se": 0.1}, ["a", "b"])
    assert score_named(by_row, TRUTH)["b"] == Estimate(2.5, 0.1, truth=2)
    assert score_named({"x": by_row}, {"x": TRUTH})["x"].se.tolist() == [0.1, 0.1]
    assert score_named(TRUTH.to_frame("x"), TRUTH.to_frame("x") * 2)["x"].truth["c"] == 6
    assert score_named({"x": pd.Series({"estimate.b": 1, "se": 2})}, {})["x"] == Estimate(1, 2)
    with pytest.raises(TypeError, match="'x' has 'z'"):
        score_named({"x": by_row.assign(z=1)}, {})
