import io
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import typer.testing
from scipy.special import expit

import raysim
from raysim.cli import comparing, reporting
from raysim.errors import RaysimError
from raysim.runner.pool import Lost
from raysim.tables import destinations
from raysim.tables.background import Background
from raysim.tables.layout import Layout
from raysim.workflows.compare import worker
from raysim.workflows.compare.comparison import FILES
from raysim.workflows.compare.persons import read_persons
from tests.browser import browser
from tests.conftest import InlinePool
from tests.pdflatex import faults, tables_of

REFERENCE = Path(__file__).parents[2] / "reference"
BATTERY = pd.read_csv(REFERENCE / "battery.csv")
ITEMS = pd.read_csv(REFERENCE / "battery_items.csv")
FEW = BATTERY.iloc[:300, ::2]
READING = {"background": Background(), "itemtype": "2pl", "folds": 2, "seed": 0}
CHEAP = {"items": ITEMS, "models": ["unidimensional", "correlated"], "itemtypes": ["rasch"]}


@pytest.fixture(scope="module")
def battery(compare_inline):
    """The default analysis. One group answers at random."""
    noise = np.random.default_rng(0).integers(2, size=(40, 24))
    data = pd.concat([BATTERY, pd.DataFrame(noise, columns=BATTERY.columns)], ignore_index=True)
    data["<b>kind"] = ["honest"] * 2000 + ["=random"] * 40
    return compare_inline(data, items=ITEMS, groups="<b>kind"), data


def test_a_saved_comparison_protects_its_data_without_naming_them(battery, tmp_path, monkeypatch):
    data, folder = tmp_path / "private" / "test.csv", tmp_path / "saved"
    monkeypatch.setattr(destinations, "_data_files", {data})
    battery[0].save(folder)
    assert not [file for file in folder.iterdir() if bytes(tmp_path) in file.read_bytes()]
    monkeypatch.setattr(destinations, "_data_files", set())
    with pytest.raises(RaysimError, match="would replace"):
        raysim.open_comparison(folder).export("models", folder / ".." / "private" / "test.csv")


def test_saving_replaces_no_file_of_the_user_s(battery, tmp_path):
    (tmp_path / "scores.csv").write_text("mine")
    with pytest.raises(RaysimError, match=r"would replace scores\.csv"):
        battery[0].save(tmp_path)
    assert (tmp_path / "scores.csv").read_text() == "mine"


def test_the_papers_models_are_ranked_within_their_own_items(battery):
    models = battery[0].models.set_index("model")
    assert models["scope"].value_counts().to_dict() == {
        "whole test": 15,
        "reading alone": 3,
        "listening alone": 3,
    }
    assert (models.groupby("scope")["rank"].min() == 1).all()
    assert battery[0].verdict.best in ("two-tier 2PL", "testlet 2PL")
    assert models.loc["two-tier 2PL", "within_noise"]
    assert not models.loc["unidimensional 2PL", "within_noise"]
    tied = models[models["ties_with"].notna() & (models["scope"] == "whole test")]
    assert tied.groupby("rank").apply(lambda rows: list(rows.index)).tolist() == [
        ["correlated Rasch", "bifactor Rasch"],
        ["unidimensional Rasch", "unidimensional 1PL"],
    ]


def test_figures_for_all_the_data_are_those_of_a_single_fit(battery):
    found, data = battery
    fit = raysim.fit(data, model="two-tier", items=ITEMS, ignore=["<b>kind"])
    row = found.models.set_index("model").loc["two-tier 2PL"]
    assert [row.loglik, row.bic, row.m2] == pytest.approx([fit.loglik, fit.bic, fit.m2().m2])
    expected = fit.scores("map").join(fit.person_fit())
    pd.testing.assert_frame_equal(found.persons["two-tier 2PL"].astype(float), expected, atol=1e-4)
    pd.testing.assert_frame_equal(found.prmse.drop(columns="model"), fit.prmse())
    pair = found.correlations.query("model_1 == model_2 == 'two-tier 2PL'").iloc[0]
    assert pair.correlation == pytest.approx(expected.theta_reading.corr(expected.theta_listening))


def test_a_random_group_misfits_and_an_honest_one_is_as_expected(battery):
    shares = battery[0].misfit.query("model == 'two-tier 2PL'").set_index("group")
    assert shares.n_persons.to_dict() == {"everyone": 2040, "=random": 40, "honest": 2000}
    assert shares.misfit["=random"] > 0.1 > 0.02 > shares.expected_misfit["=random"]
    assert shares.overfit["honest"] == pytest.approx(shares.expected_overfit["honest"], abs=0.008)


def test_the_surface_of_a_testlet_model_is_its_items_conditional_information(battery):
    found = battery[0]
    parameters = found.parameters.query("model == 'testlet 2PL'")
    items = parameters.pivot_table("value", "owner", "parameter").loc[BATTERY.columns]
    chance = expit(items.slope_general * (1 - 0.5) + items.intercept)
    point = found.surfaces.query("model == 'testlet 2PL' and theta_1 == 1 and theta_2 == -0.5")
    expected = (items.slope_general**2 * chance * (1 - chance)).sum()
    assert point.information.item() == pytest.approx(expected, rel=1e-4)


@pytest.mark.slow
def test_every_file_is_written_and_every_figure_draws(battery, tmp_path):
    found = battery[0]
    found.save(tmp_path)
    assert {path.name for path in tmp_path.iterdir()} == {*FILES, ".raysim-compare"}
    scores = pd.read_csv(tmp_path / "scores.csv")
    assert list(scores.columns[:2]) == ["row", "<b>kind"]
    assert scores.iloc[-1, :2].tolist() == [2040, "'=random"]
    assert "within 2PL: zh" in pd.read_parquet(tmp_path / "all_scores.parquet")
    page = (tmp_path / "report.html").read_text()
    assert found.verdict.on_models[0] in page
    assert "<b>kind" not in page
    report = found.report()
    assert {"structures", "contours", "specific-contours", "misfit-by-group"} < {*report.charts()}
    for name in report.charts():
        report.export(name, tmp_path / "figure.svg")
        assert (tmp_path / "figure.svg").read_text().count("<path") > 10, name


@pytest.mark.slow
def test_a_saved_comparison_exports_every_digit_and_every_table(battery, tmp_path):
    found, folder = battery[0], tmp_path / "saved"
    found.save(folder)
    flags = ["export", str(folder), "models", "--columns", "held_out,behind", "--format", "csv"]
    printed = typer.testing.CliRunner().invoke(reporting.app, flags, catch_exceptions=False).stdout
    table = pd.read_csv(io.StringIO(printed))
    assert table["Held-out"].tolist() == found.models["held_out"].tolist()
    assert table["Behind (SE)"].tolist() == found.models["behind_se"].tolist()
    page = raysim.open_comparison(folder)
    assert page.html() == (folder / "report.html").read_text()
    assert faults(list(tables_of(page, tmp_path)), tmp_path) == []
    with pytest.raises(RaysimError, match="would replace"):
        page.export("models", folder / "models.csv")


@pytest.mark.slow
def test_on_a_phone_figures_stack_or_keep_their_labels_in_view(battery, tmp_path):
    battery[0].report().save(tmp_path / "page.html")
    with browser() as browse, browse(tmp_path / "page.html", width=390) as tab:
        for figure in tab.locator("figure.chart").all():
            scrolls = figure.locator(".scroll").evaluate(
                "box => (box.scrollLeft = 999, box.scrollLeft)"
            )
            if scrolls:
                assert "correlations" in figure.get_attribute("data-name")
                label = figure.locator(".pinned text", has_text="2PL").last.bounding_box()
                assert 0 <= label["x"] < 200
        assert tab.evaluate("document.documentElement.scrollWidth") == 390


def test_held_out_likelihoods_and_their_errors_equal_a_plain_calculation(compare_inline):
    found = compare_inline(FEW, items=ITEMS, models="unidimensional", itemtypes=["1pl", "2pl"])
    fold = read_persons(FEW, Layout(), ITEMS, (), **READING).fold - 1
    assert np.bincount(fold).tolist() == [150, 150]
    theta, weights = np.polynomial.hermite_e.hermegauss(61)
    logliks = {"1pl": np.zeros(300), "2pl": np.zeros(300)}
    for itemtype, values in logliks.items():
        for k in (0, 1):
            items = raysim.fit(FEW[fold != k], itemtype=itemtype).items
            chance = expit(np.outer(theta, items.slope) + items.intercept.to_numpy())
            given = FEW[fold == k].to_numpy()[:, None]
            likelihood = np.where(given, chance, 1 - chance).prod(axis=2) @ weights / weights.sum()
            values[fold == k] = np.log(likelihood)
    best, other = (row for _, row in found.models.query("scope == 'whole test'").iterrows())
    gaps = logliks[best.itemtype] - logliks[other.itemtype]
    assert best.held_out == pytest.approx(logliks[best.itemtype].mean(), abs=1e-4)
    expected = [gaps.mean(), gaps.std(ddof=1) / 300**0.5]
    assert [other.behind, other.behind_se] == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("itemtype", ["2pl", "graded"])
def test_a_category_that_a_fold_lacks_breaks_nothing(compare_inline, itemtype):
    data = FEW.assign(r1_01=[1] + [0] * 299)
    if itemtype == "graded":
        data["r1_03"] = [1, *(2 * FEW.r1_03[1:])]
    found = compare_inline(data, **CHEAP | {"itemtypes": itemtype})
    assert found.models["rank"].notna().all()
    assert (found.fits.groupby("model").n_parameters.nunique() == 1).all()
    assert set(found.fits.n_persons) == {150, 300}
    assert found.models.held_out.min() > -12 * np.log(2)


def test_a_model_that_fails_on_one_fold_is_reported_and_the_others_go_on(
    compare_inline, monkeypatch
):
    calls, validate = [], worker.validate

    def failing(model, *arguments):
        calls.append(len(model.factors))
        if calls == [2]:
            raise np.linalg.LinAlgError("singular")
        return validate(model, *arguments)

    monkeypatch.setattr(worker, "validate", failing)
    found = compare_inline(FEW, **CHEAP | {"models": ["unidimensional", "within"]})
    failed = found.fits.query("status == 'failed'")
    assert failed[["model", "fold", "message"]].to_numpy().tolist() == [
        ["within Rasch", 1, "LinAlgError: singular"]
    ]
    assert found.verdict.best == "unidimensional Rasch"
    assert "not ruled out: within Rasch" in str(found.verdict)
    assert "failed on 1 fold" in found.report().html()


def test_a_lost_task_is_tried_again_until_it_has_killed_three_workers(compare_inline):
    class Dying(InlinePool):
        lost = 0

        def wait(self, seconds):
            if self.tasks[0] == (1, 2) or not self.lost:
                self.lost += 1
                yield Lost(self.tasks.pop(0), True)
            else:
                yield from super().wait(seconds)

    fits = compare_inline(FEW, pool=Dying, **CHEAP).fits.query("status == 'failed'")
    assert fits[["model", "fold"]].to_numpy().tolist() == [["correlated Rasch", 2]]
    assert "3 workers died" in fits.message.item()


def test_one_domain_of_three_items_gets_reasons_and_a_report(compare_inline):
    found = compare_inline(FEW.iloc[:, :3], items=ITEMS.drop(columns="testlet"))
    assert len(found.models) == 3
    assert set(found.left_out.reason) == {
        "The item map has only one domain.",
        "The item map has no testlets.",
    }
    page = found.report().html()
    assert "No M2* for unidimensional 2PL. M2* has no degrees of freedom" in page
    assert "there are no subscores" in page


def test_a_long_table_with_untidy_groups_gives_the_wide_ones_result(compare_inline):
    wide = FEW.assign(id=range(900, 600, -1), sex=["girl", "boy", None] * 100)
    long = wide.melt(["id", "sex"], var_name="item", value_name="response")
    long.loc[300:, "sex"] = long.sex.str.upper() + " "
    one, other = (compare_inline(t, id="id", groups="SEX", **CHEAP) for t in (wide, long))
    pd.testing.assert_frame_equal(one.misfit, other.misfit)
    assert other.groups.sex.loc[[900, 899, 898]].tolist() == ["girl", "boy", "(not given)"]
    long.loc[0, "sex"] = "boy"
    with pytest.raises(RaysimError, match=r"'sex' differs among the rows of 1 person \(900"):
        compare_inline(long, id="id", groups="sex", **CHEAP)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"folds": 1}, "--folds must be from 2"),
        ({"folds": 40}, "need 400 persons"),
        ({"groups": "contry"}, "Unknown column 'contry'"),
        ({"models": "bifator"}, "Did you mean 'bifactor'"),
        ({"itemtypes": "2p"}, "Did you mean '2pl'"),
        ({"models": "two-tier", "items": ITEMS[["item", "domain"]]}, "has no testlets"),
    ],
)
def test_bad_input_is_refused_before_any_fit(compare_inline, options, message):
    with pytest.raises(RaysimError, match=message):
        compare_inline(FEW, pool=None, **CHEAP | options)


def test_only_an_earlier_comparisons_files_are_replaced(compare_inline, tmp_path):
    (tmp_path / "scores.csv").write_text("mine")
    with pytest.raises(RaysimError, match=r"would replace scores\.csv"):
        compare_inline(FEW, out=tmp_path, **CHEAP)
    assert (tmp_path / "scores.csv").read_text() == "mine"
    for seed in (1, 2):
        compare_inline(FEW, out=tmp_path / "new", seed=seed, **CHEAP)
    assert "seed 2" in (tmp_path / "new" / "report.html").read_text()


@pytest.mark.slow
def test_the_command_on_ray_gives_the_numbers_of_one_process(compare_inline, tmp_path):
    FEW.to_csv(tmp_path / "few.csv", index=False)
    arguments = [tmp_path / "few.csv", "--items", REFERENCE / "battery_items.csv", "--folds", 2]
    arguments += ["--model", "Unidimensional,correlated", "--itemtype", "Rasch", "--workers", 2]
    arguments += ["--out", tmp_path / "out", "--format", "json"]
    result = typer.testing.CliRunner().invoke(comparing.app, list(map(str, arguments)))
    assert result.exit_code == 0, result.exception
    printed = [row["held_out"] for row in json.loads(result.stdout)]
    assert printed == pytest.approx(compare_inline(FEW, **CHEAP).models.held_out.tolist())
    assert "The reading subscore" in result.stderr
    assert (tmp_path / "out" / "report.html").exists()


def test_only_a_small_test_that_names_no_workers_does_without_ray(compare_inline, monkeypatch):
    class UsedError(Exception):
        pass

    class Used(InlinePool):
        def __init__(self, *_):
            raise UsedError

    here = compare_inline(FEW, pool=Used, workers=None, **CHEAP)
    for name, table in compare_inline(FEW, **CHEAP).tables.items():
        pd.testing.assert_frame_equal(here.tables[name], table)
    large = pd.concat([FEW] * 200, ignore_index=True)
    for data, options in [
        (large, {"models": (), "itemtypes": ()}),
        (FEW, {"workers": 2}),
        (FEW, {"address": "auto"}),
    ]:
        with pytest.raises(UsedError):
            compare_inline(data, pool=Used, **CHEAP | {"workers": None} | options)
    monkeypatch.setenv("RAY_ADDRESS", "auto")
    with pytest.raises(UsedError):
        compare_inline(FEW, pool=Used, workers=None, **CHEAP)


def test_numbered_groups_keep_their_numbers_beside_a_blank():
    data = FEW.assign(track=np.resize([1, 2, np.nan], len(FEW)))
    persons = read_persons(data, Layout(), ITEMS, ["track"], **READING)
    assert set(persons.groups["track"]) == {"1", "2", "(not given)"}
