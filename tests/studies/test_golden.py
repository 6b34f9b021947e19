"""A built-in study's numbers change only together with `RESULTS_VERSION`."""

import json

import pytest

from raysim.design.fingerprints import RESULTS_VERSION
from raysim.design.study_file import built_in_studies, read_study
from tests.studies import golden

KEPT = json.loads(golden.GOLDEN.read_text())
REMEDY = "If that is meant, raise RESULTS_VERSION and run `python -m tests.studies.golden`."


@pytest.mark.parametrize("case", golden.CASES)
def test_a_replication_gives_the_numbers_of_this_results_version(case):
    assert KEPT["results_version"] == RESULTS_VERSION, "Run `python -m tests.studies.golden`."
    assert golden.moved(KEPT["cases"][case], golden.replayed(case)) == {}, REMEDY


def test_every_method_of_every_study_has_a_case():
    covered = {(case.split()[0], m) for case in golden.CASES for m in case.split()[1].split(",")}
    assert covered == {(s, m) for s in built_in_studies() for m in read_study(s)[0].methods}


def test_other_numbers_are_kept_only_under_a_higher_version(tmp_path, monkeypatch):
    path, case = tmp_path / "golden.json", golden.CASES[0]
    path.write_text(golden.GOLDEN.read_text())
    shifted = {name: 1.001 * value for name, value in KEPT["cases"][case].items()}
    monkeypatch.setattr(golden, "CASES", [case])
    monkeypatch.setattr(golden, "replayed", lambda _: shifted)
    with pytest.raises(SystemExit, match="Raise RESULTS_VERSION"):
        golden.regenerate(path)
    assert json.loads(path.read_text()) == KEPT

    monkeypatch.setattr("raysim.design.fingerprints.RESULTS_VERSION", RESULTS_VERSION + 1)
    golden.regenerate(path)
    assert json.loads(path.read_text())["cases"] == {case: shifted}
