import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import raysim
from raysim.cli.app import app
from raysim.errors import RaysimError
from raysim.irt.assessment.cross_validation import validate
from raysim.irt.data.sample import Sample
from raysim.studies.subscores.generator import Cell, generate
from raysim.workflows.study.look_alike import overrides

SMALL = {"a": [4, 4, 1], "b": [4, 4]}


def sitting(**cell):
    cell = {"structure": "two-tier", "correlation": 0.6, "n_persons": 500, "domains": SMALL} | cell
    return generate(Cell(**cell), np.random.default_rng(0))[0]


def test_the_default_test_has_veras_shape_and_groups():
    data = raysim.simulate("subscores", set={"n_persons": 20_000})
    assert data.pupil.str.startswith("simulated").all()
    assert (data.gender == "girl").mean() == pytest.approx(0.497, abs=0.01)
    assert (data.language == "other").mean() == pytest.approx(0.219, abs=0.01)
    testlets = data.columns[3:].str[:-3].value_counts(sort=False)
    assert testlets.tolist() == [11, 11, 6, 8, 8]


def test_like_recovers_the_generators_parameters_as_settings_that_the_study_takes():
    given = {
        "slopes": np.linspace(1, 2, 17).tolist(),
        "intercepts": np.linspace(1, -1, 17).tolist(),
        "testlet_slopes": [1.0] * 8 + [0.0] + [1.0] * 8,
    }
    taken = sitting(n_persons=45_000, missing=0.1, **given)
    items = taken.side_tables()["items"]
    found = overrides(
        "subscores", taken.to_frame(), items, id="pupil", ignore=["gender", "language"]
    )
    assert (found["domains"], found["n_persons"]) == (SMALL, [45_000, 15_000, 5000])
    assert [*found["correlation"], found["missing"]] == pytest.approx([0.6, 0.1], abs=0.02)
    for name, values in given.items():
        assert found[name] == pytest.approx(values, abs=0.2)
    one_cell = {"structure": "testlet", "n_persons": 50}
    assert raysim.simulate("subscores", set=found | one_cell).shape == (50, 20)
    with pytest.raises(RaysimError, match="two domains or more"):
        overrides("subscores", taken.to_frame().iloc[:100, 3:], items.assign(domain="all"))


def test_criteria_find_the_truth_and_only_distinct_domains_add_value(run_inline, tmp_path):
    levels = {"structure": ["two-tier", "testlet"], "correlation": 0.3, "n_persons": 3000}
    settings = {"domains": SMALL, "testlet_slopes": [1.2] * 17, "folds": 2}
    run = run_inline("subscores", out=tmp_path, reps=1, set=levels | settings)
    rows = run.sql("FROM replications").set_index("structure")
    assert (rows.status == "ok").all()
    assert rows[["bic_picks_true", "held_out_picks_true", "m2_rejects_correlated"]].all(axis=None)
    assert rows.bic_picks_two_tier.to_dict() == {"two-tier": 1, "testlet": 0}
    for basis in ("sum", "model"):
        assert rows[f"{basis}_adds_value"].to_dict() == {"two-tier": 1, "testlet": 0}


def test_an_unseen_category_gets_about_the_chance_of_one_person():
    taken = sitting()
    model, codes = taken.booklet.model("unidimensional"), taken.codes.copy()
    codes[:, 0] = 0
    codes[0] = [1] + [-1] * 16
    trained, _, logliks = validate(model, Sample.from_matrix(codes, 2), 1 + (np.arange(500) > 0), 1)
    assert trained.loglik == pytest.approx(trained.integrator.logliks(trained.model.values).sum())
    assert np.exp(logliks) == pytest.approx(1 / 500, rel=0.2)


def test_simulate_writes_veras_size_and_the_item_map_beside_it(tmp_path):
    arguments = ["simulate", "subscores", "--out", str(tmp_path / "vera.parquet")]
    assert CliRunner().invoke(app, arguments).exit_code == 0
    data, items = (pd.read_parquet(tmp_path / f"{name}.parquet") for name in ("vera", "vera_items"))
    assert data.shape == (81_454, 47)
    assert items["item"].tolist() == list(data.columns[3:])
