"""How a test is coded, ordered and saved changes no likelihood, reliability, PRMSE or verdict."""

import numpy as np
import pandas as pd
import pyreadstat
import pytest
import rdata

import raysim
from tests.workflows.fit.simulated import questionnaire

SAVERS = {
    **{f"csv.{end}": lambda f, p: f.to_csv(p, index=False) for end in ("gz", "bz2", "xz", "zip")},
    "txt": lambda frame, path: frame.to_csv(path, sep=" ", na_rep="NA", index_label=False),
    "xlsx": lambda frame, path: frame.to_excel(path),
    "feather": lambda frame, path: frame.to_feather(path),
    "dta": pyreadstat.write_dta,
    "sav": pyreadstat.write_sav,
    "xpt": pyreadstat.write_xport,
    "rds": lambda frame, path: rdata.write_rds(path, frame),
}


def drawn(seed, categories):
    """The first item lacks its lowest value, if it has others to spare."""
    data, options = questionnaire(300, 3, 4, [0.6, -0.3][seed % 2], categories, seed)
    data["q0"] = data["q0"].clip(lower=int(categories > 2))
    return data.mask(np.random.default_rng(seed).random(data.shape) < 0.05), options


def recoded(data, seed, folder):
    """Reverse some items and perhaps a whole domain, shift, shuffle, and save."""
    rng, top = np.random.default_rng(seed), data.max(axis=None)
    turned = (rng.random(12) < 0.4) | (np.arange(12) // 4 == seed % 4)
    data = data.mask(np.broadcast_to(turned, data.shape), top - data) + rng.integers(-6, 6)
    data = data.iloc[rng.permutation(len(data)), rng.permutation(12)].reset_index(drop=True)
    suffix = list(SAVERS)[seed % len(SAVERS)]
    SAVERS[suffix](data, path := folder / f"data.{suffix}")
    return path


@pytest.mark.parametrize("seed", range(len(SAVERS)))
def test_a_fit(seed, tmp_path):
    itemtype, categories = [("2pl", 2), ("graded", 5), ("gpcm", 4)][seed % 3]
    data, options = drawn(seed, categories)
    options["itemtype"] = itemtype
    one, other = (raysim.fit(x, **options) for x in (data, recoded(data, seed, tmp_path)))
    assert (other.status, other.loglik) == (one.status, pytest.approx(one.loglik, abs=0.01))
    for scoring in ("eap", "wle"):
        np.testing.assert_allclose(other.reliability(scoring), one.reliability(scoring), atol=1e-3)
    figures = (fit.prmse().loc[:, :"adds_value"] for fit in (one, other))
    pd.testing.assert_frame_equal(*figures, atol=1e-3)


@pytest.mark.parametrize(("seed", "itemtypes"), [(0, ["rasch", "2pl"]), (1, ["pcm", "graded"])])
def test_a_comparison(seed, itemtypes, compare_inline, tmp_path):
    data, options = drawn(seed, 2 + 2 * seed)
    asked = {
        "items": options["items"],
        "itemtypes": itemtypes,
        "models": ["unidimensional", "correlated"],
    }
    one, other = (compare_inline(x, **asked) for x in (data, recoded(data, seed, tmp_path)))
    for name in ("best", "recommended", "adds_value"):
        assert getattr(other.verdict, name) == getattr(one.verdict, name)
    columns = ["model", "rank", "status", "n_parameters", "loglik", "held_out"]
    pd.testing.assert_frame_equal(other.models[columns], one.models[columns], rtol=1e-4)
    assert "run against their domain" in str(other.verdict)


def test_unlinked_booklets_get_no_recommendation_unless_the_groups_are_equivalent(compare_inline):
    data, options = questionnaire(400, 2, 8, 0.5)
    data = data.where(np.arange(400)[:, None] % 2 == np.arange(16) % 2)
    asked = {"items": options["items"], "itemtypes": ["rasch"], "models": ["correlated"]}
    assert "--equivalent-groups" in str(compare_inline(data, **asked).verdict)
    assert compare_inline(data, equivalent_groups=True, **asked).verdict.recommended


def test_a_comparison_has_the_weighted_fits(compare_inline):
    """Persons who answer at random have the weight 0, so the figures are those of the others."""
    data, options = questionnaire(900, 2, 5, 0.3)
    is_noise = data.index % 3 == 0
    data[is_noise] = np.random.default_rng(0).integers(2, size=(300, 10))
    weighted = data.assign(w=np.where(is_noise, 0, 7.0))
    asked = {
        "items": options["items"],
        "models": ["unidimensional", "correlated"],
        "itemtypes": "2pl",
    }
    found, clean = (
        compare_inline(weighted, weight="w", **asked),
        compare_inline(data[~is_noise], **asked),
    )
    fit = raysim.fit(weighted, weight="w", **options)
    rows = [each.models.set_index("model").loc["correlated 2PL"] for each in (found, clean)]
    assert rows[0]["loglik"] == pytest.approx(fit.loglik, abs=0.01)
    # Overfitting costs about 0.1 a person here, and counting the noise would cost 0.4.
    assert 0 < rows[1]["loglik"] / 600 - rows[0]["held_out"] < 0.2
    assert rows[0]["m2"] == pytest.approx(rows[1]["m2"], rel=0.01)
    figures = (each.prmse[["subscore", "total"]] for each in (found, clean))
    np.testing.assert_allclose(*figures, atol=0.002)
