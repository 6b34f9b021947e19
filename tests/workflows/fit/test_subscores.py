from pathlib import Path

import pandas as pd

import raysim

REFERENCE = Path(__file__).parents[2] / "reference"
DATA = pd.read_csv(REFERENCE / "battery.csv")
ITEMS = pd.read_csv(REFERENCE / "battery_items.csv")


def test_a_model_without_the_maps_testlets_gives_no_prmse_of_its_own():
    table = raysim.fit(DATA, model="correlated", items=ITEMS).prmse()
    assert set(table.basis) == {"sum scores"}


def test_a_domain_that_is_one_testlet_has_no_prmse():
    items = ITEMS.replace({"testlet": {"r2": "r1"}})
    table = raysim.fit(DATA, model="two-tier", itemtype="rasch", items=items).prmse()
    assert table.adds_value.isna().tolist() == [True, False, True, False]


def test_a_few_persons_who_skip_a_whole_domain_change_little():
    skipping = DATA.astype(float)
    skipping.iloc[:10, :12] = None
    whole, found = (raysim.fit(d, model="two-tier", items=ITEMS).prmse() for d in (DATA, skipping))
    pd.testing.assert_series_equal(found.subscore, whole.subscore, atol=0.01)
