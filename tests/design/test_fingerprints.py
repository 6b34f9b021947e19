import pytest

from raysim.design.fingerprints import fingerprints
from raysim.design.loading import load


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


SETUP = """
CONFIG = {}
class Options:
    sd = 1.0
def fill(table, value):
    table["sd"] = value
def setup(value):
    CONFIG["sd"] = value
def rebind(value):
    global SD
    SD = value
def indirectly(value):
    fill(CONFIG, value)
def tune(value):
    Options.sd = value
def registering(value):
    return lambda function: setup(value)
def draw():
    return CONFIG["sd"] * SD * Options.sd
"""


@pytest.mark.parametrize("home", ["the same module", "a sibling"])
@pytest.mark.parametrize(
    "statement",
    [
        "setup(1.0)",
        "rebind(1.0)",
        "_ = indirectly(1.0)",
        "for value in [1.0]:\n    tune(value)",
        "CONFIG['sd'] = 1.0",
        "@registering(1.0)\ndef unused(): ...",
    ],
)
def test_a_module_level_statement_is_code(toy, statement, home):
    toy.path.with_name("sibling.py").write_text(SETUP)
    names = "CONFIG, draw, indirectly, rebind, registering, setup, tune"
    preamble = f"from sibling import {names}" if home == "a sibling" else SETUP
    toy.replace("import raysim", f"import raysim\n{preamble}\n{statement}")
    toy.replace("data, len(data))", "data, draw())")
    before = digests(toy)
    toy.replace(statement, statement.replace("1.0", "100.0"))
    assert changed(before, digests(toy)) == {"method resampled"}


def test_a_new_method_may_bring_imports_helpers_and_constants(toy):
    toy.replace("import raysim", "import raysim\nWEIGHTS = [1, 2]")
    toy.replace("data, len(data))", "data, WEIGHTS[0])")
    before = digests(toy)
    toy.module.write_text(
        toy.module.read_text()
        + """
import math
TABLE = {}
def grid(size):
    points = np.zeros((size, size))
    np.fill_diagonal(points, WEIGHTS[1])
    TABLE["points"] = points
    return math.prod(WEIGHTS)
SIZE = grid(3)
grid(4)
"""
    )
    assert changed(before, digests(toy)) == set()


def test_the_results_version_changes_only_a_built_in_study(toy, monkeypatch):
    before = digests(toy), digests("recovery")
    monkeypatch.setattr("raysim.design.fingerprints.RESULTS_VERSION", 0)
    assert changed(before[0], digests(toy)) == set()
    assert changed(before[1], digests("recovery")) == {"generator", "score", "method mml"}
