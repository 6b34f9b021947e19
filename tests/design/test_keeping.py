import json
import sys
from dataclasses import dataclass
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from raysim import Estimate
from raysim.design.keeping import from_text, to_text


@dataclass(frozen=True)
class Result:
    slopes: object

    def doubled(self):
        return 2 * self.slopes


def again(value):
    return from_text(to_text(value))


@pytest.mark.parametrize(
    "value",
    [
        [None, True, 2**70, -0.0, 0.1 + 0.2, float("inf"), float("nan"), "θ\ud800"],
        {"tuple": (1, [2]), (1, 2): {3: "x"}},
        [np.float32(0.1), np.int8(3), np.float64(2), np.bool_(True), np.str_("a")],
        np.arange(6, dtype="i2").reshape(2, 3).T,
        [np.array(1.5), np.empty((0, 2)), np.array(["a", "bc"]), np.array([None, [1]], object)],
        Estimate(np.ones(2), se=0.5),
        SimpleNamespace(a=1),
    ],
)
def test_values_come_back_with_their_types(value):
    assert repr(again(value)) == repr(value)


def test_tables_come_back():
    frame = pd.DataFrame(
        {
            "x": [0.5, np.nan],
            "n": pd.array([1, None], "Int8"),
            "text": ["é", None],
            "kind": pd.Categorical(["hi", None], ["lo", "hi"], ordered=True),
            "day": pd.to_datetime(["2020-01-01", None]),
            "mixed": pd.Series(["a", "b"], dtype=object),
            7: [True, False],
        }
    )
    for table in frame, frame.set_index(["text", "n"]), frame.set_index("kind"), frame[[]]:
        pd.testing.assert_frame_equal(again(table), table)
    for _, column in frame.items():
        pd.testing.assert_series_equal(again(column), column)


def test_a_record_has_its_class_only_if_that_is_loaded(monkeypatch):
    monkeypatch.setitem(sys.modules, Result.__module__, SimpleNamespace(Result=Result))
    text = to_text(Result(3))
    assert from_text(text).doubled() == 6
    monkeypatch.delitem(sys.modules, Result.__module__)
    assert from_text(text) == SimpleNamespace(slopes=3)


def test_a_text_can_neither_import_nor_call():
    for module, name in ("this", "s"), ("subprocess", "Popen"):
        text = json.dumps({"record": [module, name, ["args"], ["true"]]})
        assert from_text(text) == SimpleNamespace(args="true")
    assert "this" not in sys.modules


@pytest.mark.parametrize("value", [{"f": len}, [np.random.default_rng(1)], np.ma.array([1])])
def test_anything_else_is_refused(value):
    with pytest.raises(TypeError, match="is no plain data"):
        to_text(value)
