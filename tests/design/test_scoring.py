import pandas as pd
import pytest

from raysim.design.scoring import Estimate, score_named


def test_a_series_names_its_values():
    scored = score_named(pd.Series({"a": 1.0, "b": 2.0}), pd.Series({"a": 0.5}))
    assert scored == {"a": Estimate(1.0, truth=0.5), "b": Estimate(2.0)}


def test_a_bare_number_is_refused():
    with pytest.raises(TypeError, match="without a `score`"):
        score_named(1.0, {"a": 0.5})
