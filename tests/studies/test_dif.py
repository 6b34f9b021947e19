import pytest


@pytest.mark.slow
def test_chosen_anchors_keep_the_level_that_all_others_lose(tmp_path, run_inline):
    cell = {"n_persons": 2000, "impact": 1.0, "dif_share": 0.2, "dif_size": 0.6}
    run = run_inline("dif", out=tmp_path, reps=30, set=cell)
    means = run.sql("FROM replications").groupby("method").mean(numeric_only=True)
    assert means.loc[["chosen", "known"], "false_alarms"].between(0.025, 0.08).all()
    assert means.loc["all-others", "false_alarms"] > 0.15
    assert means.loc["chosen", "power"] > 0.9
    errors = means.loc["regression", ["error_gap", "error_effect"]].tolist()
    assert errors == pytest.approx([0, 0], abs=0.025)
