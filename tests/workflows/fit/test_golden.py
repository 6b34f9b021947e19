"""Answers and saved files of version 0.1.0, which every later one must keep."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import raysim
from tests.workflows.fit import golden

SAVED = Path(__file__).with_name("saved")


@pytest.mark.parametrize("name", golden.CASES)
def test_a_fit_gives_the_stored_answers(name):
    found, stored = golden.answers(name), json.loads(golden.STORED.read_text())[name]
    for key, expected in stored.items():
        if not isinstance(expected, list):
            assert found[key] == pytest.approx(expected, abs=0.05 if key == "m2" else 0.01), key
            continue
        assert found[key][0] == expected[0]
        bound = {"rtol": 0.01} if key.endswith("se") else {"atol": 0.003}
        np.testing.assert_allclose(
            *(np.array(x[1], float) for x in (found[key], expected)), **bound, err_msg=key
        )


@pytest.mark.parametrize("name", ["3pl", "correlated_graded"])
def test_a_fit_saved_in_format_1_opens_whole(name):
    path = SAVED / f"{name}_format_1.json"
    loaded, content = raysim.load_fit(path), json.loads(path.read_text())
    assert (loaded.itemtype, loaded.layout.missing) == (content["itemtype"], ("9",))
    np.testing.assert_allclose(loaded.covariance, content["covariance"])
    for item, (_, row) in zip(content["items"], loaded.items.iterrows(), strict=True):
        guessing = [item["guessing"]] if "guessing" in item else []
        np.testing.assert_allclose(
            row.dropna(), [*item["slopes"].values(), *item["intercepts"], *guessing]
        )
    scores = loaded.score(pd.read_csv(golden.REFERENCE / f"models/{name}.csv").head(5))
    np.testing.assert_allclose(scores, pd.read_csv(SAVED / f"{name}_scores.csv"), atol=1e-4)
