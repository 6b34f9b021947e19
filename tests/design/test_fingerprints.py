import pytest

from raysim.design.fingerprints import fingerprints
from raysim.design.loading import load

METHODS = {"method mean", "method resampled", "method fussy"}


def digests(toy):
    program, folder = load(toy)
    return fingerprints(program.study, folder)


def changed(before, after):
    return {part for part in before if before[part] != after[part]}


@pytest.mark.parametrize(
    ("old", "new", "parts"),
    [
        ("ddof=1", "ddof=0 ", {"method mean", "method fussy"}),
        ("Field(ge=2)", "Field(ge=3 )", {"generator"}),
        ("too large", "too big", {"method fussy"}),
        ('"error_mean"', '"error_m"', {"score"}),
        ("def mean(", "# A remark.\n\n\ndef mean(", set()),
        ("def resampled(data, rng):", 'def resampled(data, rng):\n    """Words."""', set()),
        ("def broken(", "def other(data):\n    return 1\n\n\ndef broken(", set()),
        ("import os\nimport time", "import time\nimport math, os", set()),
        ("def broken(", "data = 3\n\n\ndef broken(", set()),
    ],
)
def test_only_the_functions_that_an_edit_bears_on_change(toy, old, new, parts):
    before = digests(toy)
    toy.replace(old, new)
    assert changed(before, digests(toy)) == parts


@pytest.mark.parametrize(
    ("statement", "name"),
    [
        ("from sibling import TABLE", "TABLE"),
        ("from sibling import *", "TABLE"),
        ("import sibling", "sibling.TABLE"),
    ],
)
def test_a_sibling_module_is_followed(toy, statement, name):
    sibling = toy.path.with_name("sibling.py")
    sibling.write_text("TABLE = {}\nTABLE.update(size=1)\n")
    toy.replace("import os", f"import os\n{statement}")
    toy.replace("data, len(data))", f"data, {name}['size'])")
    before = digests(toy)
    sibling.write_text("TABLE = {}\nTABLE.update(size=20)\n")
    assert "method resampled" in changed(before, digests(toy))


def test_the_results_version_changes_every_digest(toy, monkeypatch):
    before = digests(toy)
    monkeypatch.setattr("raysim.design.fingerprints.RESULTS_VERSION", 0)
    assert changed(before, digests(toy)) == {"generator", "score", *METHODS}
