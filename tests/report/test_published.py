import itertools
import tomllib
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import raysim
from benchmarks.synthetic_run import write_run
from raysim.design.study_file import built_in_studies

STUDY = built_in_studies()["multi-attempt"]


def page(path, keep="rep > 0", factors=(), settings=()):
    """The first ability's bias follows `proportion`, and the second's follows `n_items`."""
    study = tomllib.loads(STUDY.read_text())
    study["factors"].update(factors)
    study["settings"].update(settings)
    rows = pd.DataFrame(
        itertools.product(*study["factors"].values(), [1, 2, 3]), columns=[*study["factors"], "rep"]
    )
    noise = np.random.default_rng(0).normal(0, 1e-3, (3, len(rows)))
    rows = rows.assign(
        method="sequential",
        status="ok",
        error_1=noise[0] - rows["proportion"],
        error_2=noise[1] + 1 / rows["n_items"],
        mnar_rate=noise[2] + 0.3,
    )
    study |= {"methods": ["sequential"], "reps": 3}
    return raysim.open_run(write_run(path, [(rows.query(keep), None)], **study)).page()


def test_findings_are_judged_on_the_papers_cells_alone(tmp_path):
    more = {"proportion": [0.1, 0.2, 0.4, 0.6, 0.8, 1.0]}
    found = page(tmp_path, factors=more, settings={"skip_rule": "bernoulli"})
    assert found.table("published-findings")["Verdict"].tolist() == [
        *("Holds", "Holds", "Unclear", "Holds", "Holds", "Does not hold", "Unclear"),
        *("Does not hold", "Holds", "Does not hold", "Holds"),
    ]
    ranges = found.table("published-ranges").iloc[0].tolist()
    assert ranges == ["Bias, first ability", "-0.77", "-0.05", "-1.00", "-0.20"]
    shares = found.table("published-anova").iloc[0]
    assert (shares["Published"], shares["This run"]) == pytest.approx((0.5, 1), abs=1e-3)
    html = found.html()
    assert "reads the paper with skip_rule = bernoulli" in html
    assert "this run has as few as 3." in html


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"factors": {"n_items": [5, 15]}}, "levels of test length: 30"),
        ({"settings": {"skip_ability": -2.0}}, "skip_ability is -2.0, and not -0.1"),
        ({"keep": "n_items > 5"}, "results for 120 of the paper's 180 cells"),
    ],
)
def test_another_design_is_not_compared(tmp_path, change, reason):
    found = page(tmp_path, **change)
    [section] = [section for section in found.sections if section.title == "Published results"]
    assert reason in " ".join(map(str, section.blocks))
    assert "published-findings" not in found.exhibits()


def test_the_published_effect_sizes_are_the_papers():
    source = Path(__file__).parents[3] / "shared" / "papers" / "li-2022-anova.csv"
    if not source.exists():
        pytest.skip("the paper's tables are not beside the clone")
    notes = tomllib.loads(STUDY.with_name("report.toml").read_text())
    shares = [x for table in notes["published"]["eta_squared"].values() for x in table.values()]
    assert shares == pytest.approx(pd.read_csv(source)["eta_sq"].dropna().tolist())
