import pandas as pd
import pytest

from raysim.workflows.compare.verdict import judge

NO_PRMSE = pd.DataFrame(columns=["domain"])


def verdict(*rows, **figures):
    columns = ["model", "rank", "within_noise", "status", "n_parameters"]
    fit = {"m2": 1.0, "p": 0.5, "rmsea": 0.01, "srmsr": 0.01, "behind": 0.1, "behind_se": 0.01}
    models = pd.DataFrame(rows, columns=columns).assign(scope="whole test", message="Why.")
    return judge(models.assign(**fit | figures), NO_PRMSE)


def test_a_clear_winner_and_its_tie():
    found = verdict(
        ("A", 1, True, "converged", 9),
        ("B", 1, True, "converged", 9),
        ("C", 3, False, "converged", 5),
    )
    assert found.on_models[0] == "The best model is A."
    assert "better than the next, C" in str(found)
    assert "ties with B" in str(found)


def test_a_lead_within_noise_is_not_called_clear():
    found = verdict(("A", 1, True, "converged", 9), ("B", 2, True, "converged", 5))
    assert found.on_models[0] == "The best model is A, but not clearly."
    assert "The simplest is B" in str(found)


@pytest.mark.parametrize("close", [True, False])
def test_a_model_that_is_not_identified_is_not_recommended(close):
    found = verdict(("A", 1, True, "not_identified", 9), ("B", 2, close, "converged", 5))
    assert (found.best, found.recommended) == ("A", "B")
    assert "A model predicts held-out persons best, but is not identified" in found.on_models[0]
    assert ("within noise" in found.on_models[0]) == close


def test_a_boundary_gives_way_only_to_a_model_within_noise():
    best = ("A", 1, True, "boundary", 9)
    assert verdict(best, ("B", 2, True, "converged", 5)).recommended == "B"
    assert "A model lies on a boundary. Why." in str(verdict(best, ("B", 2, False, "converged", 5)))


def test_nothing_sound_or_ranked_recommends_nothing():
    assert verdict(("A", 1, True, "out_of_iterations", 9)).recommended is None
    assert verdict(("A", None, False, "failed", 9)).best is None


def test_the_best_model_may_still_fit_poorly():
    assert "its fit is not close" in str(verdict(("A", 1, True, "converged", 9), p=0.0, srmsr=0.09))


def test_a_subscore_adds_value_only_if_both_bases_agree():
    answers = [True, True, False, False, True, False, None, None]
    prmse = pd.DataFrame({"domain": [*"aabbccdd"], "adds_value": pd.array(answers, "boolean")})
    prmse = prmse.assign(basis="model", subscore=0.8, total=0.7)
    columns = ["scope", "model", "rank", "within_noise", "status"]
    found = judge(pd.DataFrame(columns=columns), prmse)
    assert found.adds_value == {"a": True, "b": False, "c": None, "d": None}
    phrases = ["adds value", "no added value", "borderline", "can't be told"]
    assert all(phrase in text for phrase, text in zip(phrases, found.on_subscores, strict=True))
