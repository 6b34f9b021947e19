"""Tests whose items have several types, as the item map gives them."""

import numpy as np
import pandas as pd
import pytest

import raysim
from tests.workflows.fit.golden import REFERENCE

DATA = pd.read_csv(REFERENCE / "models/mixed.csv")
TYPES = pd.DataFrame({"Item": DATA.columns, "ItemType": ["", "Graded", "GPCM ", "3PL", "gpcm"] * 2})


def test_a_saved_mixed_fit_scores_as_the_fit_does(tmp_path):
    fit = raysim.fit(DATA, items=TYPES)
    fit.save(tmp_path / "fit.json")
    loaded = raysim.load_fit(tmp_path / "fit.json")
    assert (fit.itemtype, loaded.itemtype) == ("mixed", "mixed")
    assert fit.items["guessing"].dropna().index.tolist() == ["i04", "i09"]
    pd.testing.assert_frame_equal(loaded.items, fit.items)
    for method in ("eap", "wle"):
        np.testing.assert_allclose(loaded.score(DATA, method), fit.scores(method), atol=1e-4)


def test_rasch_and_partial_credit_items_make_the_partial_credit_model():
    types = TYPES.assign(ItemType=np.where(DATA.max() > 1, "pcm", "rasch"))
    mixed, plain = raysim.fit(DATA, items=types), raysim.fit(DATA, itemtype="pcm")
    assert (mixed.loglik, mixed.n_parameters) == pytest.approx((plain.loglik, plain.n_parameters))


@pytest.mark.parametrize(
    ("types", "message"),
    [
        (TYPES.replace("Graded", "grade"), "Did you mean 'graded'"),
        (TYPES.replace("Graded", "2pl"), "'i02' holds 3, but a binary item"),
        (pd.concat([TYPES, TYPES.replace("3PL", "2pl")]), "both '3pl' and '2pl' as its itemtype"),
    ],
)
def test_a_type_that_does_not_suit_is_named(types, message):
    with pytest.raises(raysim.RaysimError, match=message):
        raysim.fit(DATA, items=types)
