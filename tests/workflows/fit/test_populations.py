"""Groups, weights and covariates, beside mirt, TAM and R's survey package."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from typer.testing import CliRunner

import raysim
from raysim import Fix, Free, Tie
from raysim.cli.app import app
from tests.workflows.fit.simulated import questionnaire
from tests.workflows.fit.surveys import (
    BINARY,
    DOMAINS,
    RATED,
    REFERENCE,
    SURVEY,
    answers,
    responses,
    two_groups,
)

R = answers("survey")
PIRLS = Path(__file__).parents[4] / "shared" / "data" / "sirt_pirlsmissing.csv"
COVARIATES = ["books", "sex"]


def binary(data=SURVEY, **options):
    return raysim.fit(data, only=BINARY, **options)


def assert_groups_agree(fit, mirt):
    assert fit.loglik == pytest.approx(mirt["loglik"], abs=0.05)
    assert fit.n_parameters == mirt["n_parameters"]
    size = len(fit.means)
    np.testing.assert_allclose(
        fit.groups.filter(regex=r"^mean(?!.*_se$)"),
        np.reshape(mirt["means"], (-1, size)),
        atol=0.01,
    )
    np.testing.assert_allclose(
        fit.covariances, np.reshape(mirt["covariances"], (-1, size)), atol=0.01
    )
    np.testing.assert_allclose(
        fit.items.fillna(0).iloc[:, :size], np.array(mirt["items"], float)[:, :size], atol=0.01
    )


def test_groups_match_mirt():
    fit, mirt = binary(group="group"), R["groups"]
    assert_groups_agree(fit, mirt)
    np.testing.assert_allclose(fit.items, np.array(mirt["items"])[:, :2], atol=0.01)
    np.testing.assert_allclose(fit.se.items, mirt["item_errors"], rtol=0.02)
    others = fit.groups.iloc[1:]
    errors = others["mean_se"], 2 * others["sd"] * others["sd_se"]
    np.testing.assert_allclose(np.transpose(errors), mirt["group_errors"], rtol=0.02)
    assert fit.vcov.loc["mean[theta, b]", "mean[theta, b]"] == pytest.approx(errors[0]["b"] ** 2)
    assert fit.m2().m2 == pytest.approx(mirt["m2"], rel=0.005)


def test_weighted_and_correlated_groups_match_mirt():
    assert_groups_agree(binary(group="group", weight="weight"), R["weighted"])
    both = raysim.fit(SURVEY, only=BINARY + RATED, model="correlated", items=DOMAINS, group="group")
    assert_groups_agree(both, R["correlated"])


@pytest.mark.skipif(not PIRLS.exists(), reason="needs the PIRLS data beside the project")
def test_pirls_by_country_matches_mirt_and_tam():
    options = {"id": "idstud", "missing": 9, "group": "country", "weight": "studwgt"}
    theirs = answers("pirls")
    assert_groups_agree(raysim.fit(PIRLS, **options), theirs["mirt"])
    rasch, tam = raysim.fit(PIRLS, itemtype="rasch", **options), theirs["rasch"]
    assert rasch.loglik == pytest.approx(tam["loglik"], abs=0.05)
    np.testing.assert_allclose(rasch.groups["mean"], tam["beta"], atol=0.01)
    fit = rasch.item_fit()
    np.testing.assert_allclose(fit[["infit", "outfit"]].T, [tam["infit"], tam["outfit"]], rtol=0.03)
    by_group = rasch.item_fit("rmsd", by_group=True)["rmsd"].to_numpy().reshape(4, -1)
    np.testing.assert_allclose(by_group.T, np.array(tam["rmsd"])[:, :4], rtol=0.03)
    lr = raysim.dif(PIRLS, anchors=theirs["anchors"], **options).table["lr"]
    np.testing.assert_allclose(lr[:2], list(theirs["lr"].values()), atol=0.05)


def test_regressions_match_tam():
    fit, tam = binary(covariates=COVARIATES, weight="weight"), R["regression"]
    assert fit.loglik == pytest.approx(tam["loglik"], abs=0.05)
    assert list(fit.regression["term"]) == ["books", "sex[m]"]
    np.testing.assert_allclose(fit.regression["estimate"], tam["beta"], atol=0.01)
    np.testing.assert_allclose(fit.items.T, [tam["slopes"], tam["intercepts"]], atol=0.01)

    items, tam = DOMAINS.assign(itemtype="pcm"), R["two_regressions"]
    both = raysim.fit(
        SURVEY, only=BINARY + RATED, model="correlated", items=items, covariates=COVARIATES
    )
    assert both.loglik == pytest.approx(tam["loglik"], abs=0.05)
    np.testing.assert_allclose(both.regression["estimate"], np.ravel(tam["beta"], "F"), atol=0.01)
    np.testing.assert_allclose(both.covariance, tam["covariance"], atol=0.01)


def replicate_weights(scheme):
    if scheme == "fay":
        signs = pd.read_csv(REFERENCE / "signs.csv").to_numpy().T[SURVEY["zone"] - 1]
        ratios = 1 + 0.5 * signs * (2 * SURVEY[["half"]].to_numpy() - 1)
    else:
        ratios = 7 / 6 * (SURVEY[["zone"]].to_numpy() != np.arange(1, 8))
    return pd.DataFrame(ratios * SURVEY[["weight"]].to_numpy()).add_prefix("rw")


@pytest.mark.parametrize("scheme", ["fay", "jackknife"])
def test_replicate_errors_match_the_survey_package(scheme):
    data = SURVEY.join(replicate_weights(scheme))
    fit = binary(
        data, itemtype="rasch", weight="weight", replicate_weights="rw*", covariates=COVARIATES
    )
    errors = [*fit.regression["se"], *fit.se.items["intercept"]]
    np.testing.assert_allclose(errors, R["replicates"][scheme], rtol=0.01)


def test_zones_give_the_errors_of_their_replicate_weights():
    is_in = SURVEY[["zone"]].to_numpy() == np.arange(1, 8)
    halves = [np.where(is_in, 2 * (SURVEY[["half"]] == half), 1) for half in (0, 1)]
    data = SURVEY.join(
        pd.DataFrame(np.hstack(halves) * SURVEY[["weight"]].to_numpy()).add_prefix("rw")
    )
    zones, columns = (
        binary(data, group="group", weight="weight", **design)
        for design in ({"jackknife": ["zone", "half"]}, {"replicate_weights": "rw*"})
    )
    pd.testing.assert_frame_equal(zones.groups, columns.groups, rtol=1e-3)
    assert "count 0.5 each" in columns.notes[-1]


@pytest.mark.parametrize(
    "options",
    [
        {"only": BINARY, "group": "group"},
        {"only": RATED, "itemtype": "gpcm", "covariates": COVARIATES},
        {"only": BINARY + RATED, "items": DOMAINS, "model": "correlated"},
    ],
)
def test_whole_weights_give_the_estimates_of_repeated_rows(options):
    times = np.random.default_rng(0).integers(4, size=len(SURVEY))
    weighted = raysim.fit(SURVEY.assign(times=times), weight="times", **options)
    repeated = raysim.fit(SURVEY.loc[SURVEY.index.repeat(times)], **options)
    pd.testing.assert_frame_equal(weighted.items, repeated.items, atol=1e-3)
    assert weighted.loglik * times.mean() == pytest.approx(repeated.loglik, abs=0.02)
    assert weighted.reliability().to_numpy() == pytest.approx(repeated.reliability(), abs=1e-3)


def test_a_sandwich_follows_informative_weights():
    """Able persons are sampled three times as often, so the plain information would mislead."""
    rng, found = np.random.default_rng(1), []
    for _ in range(150):
        x = rng.normal(size=1200)
        theta = 0.5 * x + rng.normal(size=1200)
        chance = np.where(theta > 0, 0.9, 0.15)
        data = responses(theta, np.ones(8), np.linspace(-1, 1, 8), rng).assign(x=x, w=1 / chance)
        fit = raysim.fit(
            data[rng.random(1200) < chance], itemtype="rasch", weight="w", covariates="x"
        )
        found.append(fit.regression.loc[0, ["estimate", "se"]].to_numpy(float))
    estimates, errors = np.transpose(found)
    assert estimates.mean() == pytest.approx(0.5, abs=0.025)
    assert errors.mean() == pytest.approx(estimates.std(), rel=0.15)


def test_a_gap_is_not_shrunken():
    data = two_groups(4000)
    fit = raysim.fit(data, group="group")
    assert fit.groups.loc["b", "mean"] == pytest.approx(0.5, abs=0.06)
    turned = raysim.fit(data, group="group", reference="B")
    assert turned.loglik == pytest.approx(fit.loglik, abs=0.01)
    gap, sd = fit.groups.loc["b", ["mean", "sd"]]
    assert turned.groups.loc["a", "mean"] == pytest.approx(-gap / sd, abs=1e-3)


@pytest.mark.parametrize(
    ("model", "n_factors", "categories"),
    [("bifactor", 3, 2), ("testlet", 3, 3), ("correlated", 5, 4), ("within", 2, 2)],
)
def test_any_structure_finds_no_gap_between_random_halves(model, n_factors, categories):
    data, options = questionnaire(1500, n_factors, 6, 0.6, categories)
    options["items"]["testlet"] = options["items"]["domain"]
    rng, options = np.random.default_rng(0), options | {"model": model}
    pooled = raysim.fit(data, **options)
    persons = {"g": rng.integers(2, size=1500), "x": rng.normal(size=1500)}
    fit = raysim.fit(data.assign(**persons), group="g", covariates="x", **options)
    assert fit.status == "converged"
    assert fit.lr_test(pooled).p > 0.01
    assert (fit.regression["estimate"].abs() < 3.3 * fit.regression["se"]).all()


def test_rules_free_and_tie_by_group():
    shared = binary(group="group")
    free = binary(group="group", constraints=[Free("intercept", items=["b5"], groups=["b"])])
    test = shared.lr_test(free)
    assert (test.df, test.scaling) == (1, 1)
    assert test.p == pytest.approx(stats.chi2.sf(2 * (free.loglik - shared.loglik), 1))
    intercepts = free.items_by_group["intercept"]["b5"]
    assert intercepts["a"] == intercepts["c"] == pytest.approx(intercepts["b"] + 0.8, abs=0.35)
    assert {"intercept[b5, a]", "intercept[b5, b]", "slope[b5]"} <= set(free.vcov.index)

    equal = binary(group="group", constraints=[Tie("sd"), Fix("mean", 0)])
    assert equal.loglik == pytest.approx(binary().loglik, abs=0.01)
    two = binary(group="group", constraints=[Tie("sd", groups=["b", "c"])]).groups["sd"]
    assert two["b"] == two["c"] != 1
    assert binary(group="group", free_items="b5").n_parameters == shared.n_parameters + 4
    with pytest.raises(raysim.RaysimError, match="different responses or weights"):
        shared.lr_test(binary(SURVEY[1:]))


def test_the_units_of_a_covariate_change_only_its_estimate():
    usual = binary(covariates="books")
    year = binary(SURVEY.assign(books=2000 + SURVEY["books"] / 1000), covariates="books")
    assert year.loglik == pytest.approx(usual.loglik, abs=0.01)
    figures = [fit.regression[["estimate", "se"]] for fit in (year, usual)]
    np.testing.assert_allclose(figures[0] / 1000, figures[1], rtol=2e-3)
    assert "counted from its mean" in year.notes[-1]


def test_a_score_on_the_test_is_no_covariate():
    fit = binary(SURVEY.assign(total=SURVEY[BINARY].sum(axis=1)), covariates="total")
    assert (fit.status, "score on this test" in fit.problems[0].message) == ("boundary", True)


@pytest.mark.parametrize("n_factors", [1, 3])
def test_plausible_values_have_the_posterior_s_moments(n_factors):
    data, options = questionnaire(400, n_factors, 5, 0.5)
    data = data.mask(np.random.default_rng(0).random(data.shape) < 0.1)
    fit = raysim.fit(
        data.assign(g=data.index % 2, x=data.index % 5), group="g", covariates="x", **options
    )
    draws, scores = fit.plausible_values(100).to_numpy().reshape(400, n_factors, 100), fit.scores()
    z = (draws - scores.filter(like="theta").to_numpy()[..., None]) / scores.filter(
        regex="^se"
    ).to_numpy()[..., None]
    assert (z.mean(), z.std()) == pytest.approx((0, 1), abs=0.015)
    assert z.mean(axis=2).std() == pytest.approx(0.1, rel=0.12)


def test_shares_at_levels_are_the_population_s():
    fit = raysim.fit(two_groups(5000, n_items=8), group="group")
    found = fit.distribution(cuts=[600, 400], score_scale=(500, 100)).set_index(
        ["group", "statistic"]
    )
    for group, mean in (("a", 500), ("b", 550)):
        true = np.diff([0, *stats.norm.cdf([400, 600], mean, 100), 1])
        rows = found.loc[group].loc[["below 400", "400 to 600", "600 and above"]]
        np.testing.assert_allclose(rows["estimate"], true, atol=0.02)
    gap = found.loc["b", "gap"]
    assert gap["estimate"] == pytest.approx(100 * fit.groups.loc["b", "mean"], abs=1)
    assert gap["se"] == pytest.approx(100 * fit.groups.loc["b", "mean_se"], rel=0.2)


def test_a_saved_fit_scores_by_group_and_covariates(tmp_path):
    fit = binary(group="group", covariates=COVARIATES, weight="weight", free_items="b5")
    fit.save(tmp_path / "fit.json")
    saved, some = raysim.load_fit(tmp_path / "fit.json"), SURVEY["group"] != "b"
    for method in ("eap", "map", "wle"):
        expected = fit.scores(method, score_scale=(500, 100))
        found = saved.score(SURVEY, method, score_scale=(500, 100))
        pd.testing.assert_frame_equal(found, expected, atol=0.02, rtol=1e-3)
    np.testing.assert_allclose(saved.score(SURVEY[some]), fit.scores()[some], atol=1e-3)
    with pytest.raises(raysim.RaysimError, match="by books, which the table lacks"):
        saved.score(SURVEY.drop(columns="books"))
    with pytest.raises(raysim.RaysimError, match="holds d, but was fitted with a, b, c"):
        saved.score(SURVEY.replace({"group": {"c": "d"}}))


def test_long_and_wide_tables_agree():
    wide = SURVEY[["group", "weight", "sex", *BINARY]].rename_axis("id").reset_index()
    long = wide.melt(["id", "group", "weight", "sex"], var_name="item").sample(
        frac=1, random_state=0
    )
    options = {"id": "id", "group": "group", "weight": "weight", "covariates": "sex"}
    fits = [raysim.fit(data, **options) for data in (wide, long)]
    pd.testing.assert_frame_equal(fits[0].groups, fits[1].groups, atol=1e-3)
    long.iloc[0, 2] = 99
    with pytest.raises(raysim.RaysimError, match="'weight' differs among the rows of 1 person"):
        raysim.fit(long, **options)


@pytest.mark.parametrize("marks", [",.", ".,", " ,"])
def test_weights_may_have_marks_between_thousands(marks, tmp_path):
    spelled = (
        (1000 * SURVEY["weight"]).map("{:,.2f}".format).str.translate(str.maketrans(",.", marks))
    )
    SURVEY.assign(weight=spelled).to_csv(tmp_path / "survey.csv", sep=";", index=False)
    found = binary(tmp_path / "survey.csv", weight="weight")
    assert found.loglik == pytest.approx(binary(weight="weight").loglik)


def changed(column, rows, value):
    data = SURVEY.astype({column: object})
    data.loc[rows, column] = value
    return data


APART = SURVEY.assign(
    **{x: SURVEY[x].where((SURVEY["group"] == "c") == (j < 6)) for j, x in enumerate(BINARY)}
)


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        (changed("group", [0, 1], "d"), {"group": "group"}, r"have fewer: 'd' \(2\)\. Merge"),
        (changed("group", [4], "NA"), {"group": "group"}, r"empty for 1 person \(in row 5\)"),
        (SURVEY.assign(group="a"), {"group": "group"}, "takes 2 to 1,000 groups"),
        (SURVEY, {"group": "group", "reference": "z"}, "Unknown reference group 'z'"),
        (SURVEY, {"group": "gruop"}, "Did you mean 'group'"),
        (APART, {"group": "group"}, "No common item links c with the reference"),
        (SURVEY, {"group": "group", "free_items": "*"}, "No common item links b, c"),
        (changed("weight", [2], -1), {"weight": "weight"}, "negative for 1 person"),
        (changed("weight", [2, 3], None), {"weight": "weight"}, "empty for 2 persons"),
        (changed("weight", [2], "high"), {"weight": "weight"}, "holds 'high'"),
        (SURVEY, {"replicate_weights": "zone"}, "Add --weight"),
        (
            SURVEY.assign(r1=SURVEY["half"] * 2, r2=2 - SURVEY["half"] * 2),
            {"weight": "weight", "replicate_weights": ["r1", "r2"]},
            "don't average to",
        ),
        (SURVEY, {"jackknife": ["half", "zone"]}, "zones and then their two halves"),
        (changed("books", [7], None), {"covariates": "books"}, "Nobody is left out for that"),
        (changed("books", [7], 99), {"covariates": "books", "missing": 99}, "missing code 99"),
        (
            SURVEY.assign(x=2 * SURVEY["books"]),
            {"covariates": ["books", "x"]},
            "x follows from books",
        ),
        (SURVEY.assign(x=SURVEY["weight"].map("${}".format)), {"covariates": "x"}, r"holds '\$"),
        (SURVEY.assign(x=0.1), {"covariates": "x"}, "the same for everybody"),
        (SURVEY, {"group": "group", "covariates": "group"}, "same within each group"),
        (SURVEY, {"weight": "weight", "method": "mhrm"}, "Use --method auto"),
    ],
)
def test_bad_input_names_its_cause(data, options, message):
    with pytest.raises(raysim.RaysimError, match=message):
        binary(data, **options)


def test_the_command_prints_groups_and_writes_plausible_values(tmp_path):
    flags = (
        "--only b* --ignore books --group group --covariates sex --plausible-values 3 --format json"
    )
    arguments = [str(REFERENCE / "survey.csv"), *flags.split(), "--scores", str(tmp_path / "s.csv")]
    printed = json.loads(CliRunner().invoke(app, ["fit", *arguments]).stdout)
    fit = binary(group="group", covariates="sex")
    assert [row["means"] for row in printed["groups"]] == fit.groups[["mean"]].to_numpy().tolist()
    assert printed["regression"] == fit.regression.to_dict("records")
    written = pd.read_csv(tmp_path / "s.csv").filter(like="pv_")
    np.testing.assert_allclose(written, fit.plausible_values(3))
