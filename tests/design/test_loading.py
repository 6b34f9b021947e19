import numpy as np
import pytest

from raysim import RaysimError
from raysim.design.loading import load
from raysim.design.overrides import parse_assignments


def study_with(toy, *assignments):
    return load(toy, parse_assignments(assignments))[0].study


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("reps = 20", "resp = 20", "Unknown key 'resp'. Did you mean 'reps'"),
        ("reps = 20", "reps = 0", "reps is 0; it should be greater than or equal to 1"),
        ("reps = 20", 'reps = "many"', "reps is 'many'; it should be a valid integer"),
        ("reps = 20", "reps = ", "not valid TOML.*line 3"),
        ("seed = 7", "", "seed is missing"),
        ("[10, 40]", "10", "factors.n is 10; expected a list of levels"),
        ("[10, 40]", f"[10, {10**20}]", "a whole number can have 18 digits"),
        ("[10, 40]", "[]", "expected a list of levels"),
        ("[10, 40]", "[10, 10.0]", "listed twice"),
        ("[10, 40]", '[10, "a"]', "all numbers, all text"),
        ("[10, 40]", "[10, 1]", r"Impossible cell \(n=1, shape=standard\): n is 1"),
        ("n = [10", "Status = [10", "'Status' has the name of another column"),
        ("shape = {", "shap = {", "Unknown factor or setting 'shap'. Did you mean 'shape'"),
        ("toy_means:generate", "toy_means.generate", "expected module:function"),
        ("toy_means:generate", "toy_mean:generate", "no module 'toy_mean'"),
        ("toy_means:generate", "toy_means:generat", "Did you mean 'generate'"),
        ('toy_means:mean"', 'toy_means:mean"\nshrnk = 1', "Did you mean 'shrink'"),
        ('toy_means:mean"', 'toy_means:mean"\nshrink = "a"', "shrink is 'a'; it should be"),
        ("toy_means:fussy", "toy_means:fatal", "crash_on is missing"),
        ("def fussy(data)", "def fussy(data, truth)", "say `oracle = true`"),
        ("import os", "import no_such_package", r"toy_means.py.*\n.*\nModuleNotFoundError"),
    ],
)
def test_a_mistake_is_named(toy, old, new, message):
    toy.replace(old, new)
    with pytest.raises(RaysimError, match=message):
        load(toy)


def test_a_mistyped_study_gets_the_nearest_name(toy):
    with pytest.raises(RaysimError, match=r"Did you mean .*study\.toml"):
        load(toy.path.with_name("stdy.toml"))


def test_a_file_saved_by_notepad_reads_the_same(toy):
    expected = load(toy)[0].study
    toy.path.write_bytes(toy.path.read_text().replace("\n", "\r\n").encode("utf-8-sig"))
    assert load(toy)[0].study == expected


def test_a_huge_design_is_refused_before_it_is_expanded(toy):
    factors = "\n".join(f"f{i} = {list(range(100))}" for i in range(9))
    toy.replace("[factors]", f"[factors]\n{factors}")
    with pytest.raises(RaysimError, match="the limit is 1,000,000"):
        load(toy)


def test_set_reaches_levels_settings_and_method_settings(toy):
    study = study_with(toy, "n=10.0, 3e1", "shape=wide", "pause=.5", "mean.shrink=0.9")
    assert [repr(cell) for cell in study.cells()] == ["(10, 'wide')", "(30, 'wide')"]
    assert study.settings == {"pause": 0.5}
    assert study.methods["mean"].settings == {"shrink": 0.9}


def test_several_values_make_a_setting_a_factor(toy):
    assert study_with(toy, "pause=0,0.1").factors["pause"].levels == [0.0, 0.1]


def test_new_named_levels_can_be_given(toy):
    assert study_with(toy, "shape={far=[9,1]}").factors["shape"].named == {"far": [9, 1]}


def test_levels_may_be_numpy_values(toy):
    assert load(toy, {"n": np.arange(5, 7)})[0].study.factors["n"].levels == [5, 6]


@pytest.mark.parametrize(
    ("assignment", "message"),
    [
        ("shap=wide", "Did you mean 'shape'"),
        ("shape=wid", "Did you mean 'wide'"),
        ("n=ten", "can't be 'ten'"),
        ("n=2.5", "valid integer"),
        ("n", "Expected --set KEY=VALUE"),
    ],
)
def test_a_bad_assignment_is_named(toy, assignment, message):
    with pytest.raises(RaysimError, match=message):
        study_with(toy, assignment)


def test_an_untyped_cell_is_read_only(toy):
    toy.replace("cell: Cell", "cell")
    cell = load(toy)[0].cell((10, "wide"))
    assert (cell.n, cell.shape) == (10, (0.5, 2))
    with pytest.raises(AttributeError, match="read-only"):
        cell.n = 3
    with pytest.raises(AttributeError, match="Did you mean 'shape'"):
        _ = cell.shap


def test_an_optional_method_runs_only_when_it_is_named(toy):
    toy.add('[methods.extra]\nfunction = "toy_means:peeking"\noptional = true')
    assert list(load(toy)[0].methods) == ["mean", "resampled", "fussy"]
    assert list(load(toy, methods=["extra", "mean"])[0].methods) == ["mean", "extra"]
    with pytest.raises(RaysimError, match=r"known is a setting of extra. Name that with --method"):
        load(toy, {"known": "true"})


def test_several_values_of_a_method_s_setting_give_a_method_each(toy):
    methods = load(toy, {"shrink": "0.5,1"}, methods=["mean"])[0].study.methods
    assert {name: method.settings for name, method in methods.items()} == {
        "mean[shrink=0.5]": {"shrink": 0.5},
        "mean[shrink=1]": {"shrink": 1},
    }


@pytest.mark.parametrize(
    ("changes", "settings", "levels"),
    [
        ({"slopes": "1.5"}, {"slopes": [1.5]}, {}),
        ({"slopes": "1,2"}, {"slopes": [1, 2]}, {}),
        ({"slopes": "[]"}, {"slopes": []}, {}),
        ({"slopes": "{ flat = [1, 1], steep = [2, 2] }"}, {}, {"slopes": ["flat", "steep"]}),
        ({"form": "2"}, {"form": "2"}, {}),
        ({"form": ["b"]}, {"form": "b"}, {}),
        ({"form": "b,c"}, {}, {"form": ["b", "c"]}),
    ],
)
def test_a_setting_keeps_its_shape_or_becomes_a_factor(toy, changes, settings, levels):
    toy.replace("cell: Cell", "cell")
    toy.replace("[factors]", '[settings]\nslopes = []\nform = "a"\n[factors]')
    study = load(toy, changes)[0].study
    assert {key: study.settings[key] for key in changes if key in study.settings} == settings
    assert {key: study.factors[key].levels for key in changes if key in study.factors} == levels


def test_a_boolean_is_set_in_any_letter_case_and_text_stays_text(write_study):
    code = "def generate(cell, rng): ...\ndef method(data): ..."
    study = write_study(code, "method", tables='[factors]\nflag = [true]\nword = ["a"]')
    factors = load(study, {"flag": "True, FALSE", "word": "TRUE"})[0].study.factors
    assert [factors["flag"].levels, factors["word"].levels] == [[True, False], ["TRUE"]]
