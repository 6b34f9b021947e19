"""Files as people have them, and errors whose advice leads to the right fit."""

import json
import re
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import raysim
from raysim.cli.app import app
from raysim.errors import RaysimError
from tests.workflows.fit.simulated import questionnaire

CASES = Path(__file__).parent / "cases"
LOGLIK = -549.14  # R mirt's, as are the others that are written out here.

BINARY, _ = questionnaire(400, 1, 8, 0)
RATINGS = questionnaire(400, 1, 8, 0, categories=5)[0] + 1
KEY = dict(zip(BINARY, [2, 4, 1, 3, 3, 2, 1, 3], strict=True))
OPTIONS = pd.DataFrame(
    {
        item: np.where(
            BINARY[item], right, (right + np.random.default_rng(j).integers(0, 3, 400)) % 4 + 1
        )
        for j, (item, right) in enumerate(KEY.items())
    }
)
LETTERS = OPTIONS.map(" ABCD".__getitem__)
WORDS = dict(enumerate(["never", "rarely", "sometimes", "often", "always"], start=1))
GAPS = np.random.default_rng(1).random(BINARY.shape) < 0.08


def fitted(file, *flags):
    arguments = ["fit", str(file), "--format", "json", *map(str, flags)]
    return json.loads(CliRunner().invoke(app, arguments, catch_exceptions=False).stdout)


def refusal(file, *flags):
    with pytest.raises(RaysimError) as caught:
        fitted(file, *flags)
    return str(caught.value)


def advice(message, flag):
    """The flag with its value, as a user would copy it."""
    found = re.search(rf"{flag}(?:[ =]('[^']*'|\S+?))?[.,]?(?: |$)", message)
    assert found, message
    return [flag, *shlex.split(found[1] or "")]


@pytest.mark.parametrize(
    "name",
    [
        *(f"formats/data.{end}" for end in ("csv", "csv.gz", "dta", "rds")),
        "separators/spaces.txt",
        "row-names/data.tsv",
    ],
)
def test_formats_need_no_flags(name):
    assert fitted(CASES / name)["loglik"] == pytest.approx(LOGLIK, abs=0.005)


@pytest.mark.parametrize(
    ("name", "flags", "loglik"),
    [
        ("label-rows/export.csv", ["--drop-rows", "--ignore"], LOGLIK),
        ("average-row/grades.csv", ["--drop-rows", "--ignore"], LOGLIK),
        ("zero-code/data.csv", ["--missing"], -1325.99),
        ("letters/bipolar.csv", ["--itemtype"], -1415.64),
    ],
)
def test_following_each_error_in_turn_gives_the_right_fit(name, flags, loglik):
    given = []
    for flag in flags:
        message = refusal(CASES / name, *given)
        assert flag == "--missing" or "--missing" not in message
        given += advice(message, flag)
    assert fitted(CASES / name, *given)["loglik"] == pytest.approx(loglik, abs=0.005)


def test_no_header_and_fixed_width():
    file = CASES / "separators/noheader.csv"
    assert "--no-header" in refusal(file)
    assert fitted(file, "--no-header")["loglik"] == pytest.approx(LOGLIK, abs=0.005)
    assert "fixed-width" in refusal(CASES / "separators/fixed.dat")


def test_letters_are_scored_by_a_key_which_a_saved_fit_keeps(tmp_path):
    file, saved = CASES / "letters/letters.csv", tmp_path / "fit.json"
    assert re.findall(r"--[a-z]+", refusal(file)) == ["--key"]
    found = fitted(file, "--key", CASES / "letters/key.csv", "--save", saved)
    assert found["loglik"] == pytest.approx(LOGLIK, abs=0.005)
    expected = raysim.fit(CASES / "formats/data.csv").scores()
    pd.testing.assert_frame_equal(raysim.load_fit(saved).score(file), expected, atol=1e-4)


def with_row(frame, at, cells):
    row = pd.DataFrame([cells], columns=frame.columns)
    return pd.concat([frame[:at], row, frame[at:]]).astype(object)


def as_long(frame):
    return frame.reset_index(names="person").melt("person", var_name="item", value_name="answer")


NAMED = BINARY.set_axis([f"p{n}" for n in range(400)]).reset_index(names="name")
GRADED = ["--itemtype", "graded"]
ADVICE = {
    "a code": (BINARY.mask(GAPS, 9), [], "--missing", BINARY.mask(GAPS)),
    "several codes": (BINARY.mask(GAPS, 96 + 3 * BINARY), [], "--missing", BINARY.mask(GAPS)),
    "a code that adjoins": (BINARY.mask(GAPS, 2), [], "--missing", BINARY.mask(GAPS)),
    "a negative code": (BINARY.mask(GAPS, -1), [], "--missing", BINARY.mask(GAPS)),
    "a word": (BINARY.mask(GAPS, "no answer"), [], "--missing", BINARY.mask(GAPS)),
    "-1 below ratings": ((RATINGS - 1).mask(GAPS, -1), GRADED, "--missing", RATINGS.mask(GAPS)),
    "-99 below -2 to 2": ((RATINGS - 3).mask(GAPS, -99), GRADED, "--missing", RATINGS.mask(GAPS)),
    "-999 below -2 to 2": ((RATINGS - 3).mask(GAPS, -999), GRADED, "--missing", RATINGS.mask(GAPS)),
    "a code off the declared scale": (
        RATINGS.mask(GAPS, 6), [*GRADED, "--scale", "1,5"], "--missing", RATINGS.mask(GAPS)
    ),
    "a value that nobody chose": (
        RATINGS.replace(2, 3), GRADED, "--scale", RATINGS.replace(2, 3).replace(1, 2)
    ),
    "a total": (BINARY.assign(total=np.arange(400) % 40), [], "--ignore", BINARY),
    "a constant word": (BINARY.assign(country="AUT"), [], "--ignore", BINARY),
    "a row of sums": (with_row(BINARY, 400, BINARY.sum().tolist()), [], "--drop-rows", BINARY),
    "means midway": (with_row(BINARY, 90, BINARY.mean().tolist()), [], "--drop-rows", BINARY),
    "one label throughout": (with_row(BINARY, 0, ["Response"] * 8), [], "--drop-rows", BINARY),
    "a row of full marks": (
        with_row(NAMED, 0, ["Points Possible", *[1] * 8]), ["--id", "name"], "--drop-rows", BINARY
    ),
    "a row of units": (
        with_row(NAMED, 0, [None, "points", *[None] * 7]), ["--id", "name"], "--drop-rows", BINARY
    ),
    "labels in a long table": (
        with_row(as_long(BINARY), 0, ["Who", "Question text", "Points"]), [], "--drop-rows", BINARY
    ),
}  # fmt: skip


@pytest.mark.parametrize("case", ADVICE)
def test_advice_gives_the_fit_of_the_clean_table(case, tmp_path):
    table, flags, flag, clean = ADVICE[case]
    table.to_csv(file := tmp_path / "data.csv", index=False)
    found = fitted(file, *flags, *advice(refusal(file, *flags), flag))
    expected = raysim.fit(clean, itemtype="graded" if "graded" in flags else "2pl")
    assert found["loglik"] == pytest.approx(expected.loglik, abs=0.01)


@pytest.mark.parametrize(
    ("table", "wanted", "never"),
    [
        (OPTIONS, "--key", "--missing|--itemtype|--ignore"),
        (as_long(OPTIONS), "--key", "--missing|--itemtype|--ignore"),
        (as_long(LETTERS), "--key", "--missing|--itemtype|--ignore"),
        (LETTERS.assign(sex=["F", "M"] * 200), "--key", "--missing|--itemtype"),
        (RATINGS, "--itemtype graded", "--missing|--ignore"),
        (RATINGS.clip(upper=3) - 1, "--itemtype graded", "--missing|--ignore"),
        (RATINGS.clip(lower=3) - 3, "--itemtype graded", "--missing|--ignore"),
        (RATINGS.clip(2, 4) - 3, "--itemtype graded", "--missing|--ignore"),
        ((RATINGS - 1) / 4, "partial credit", "--missing"),
        (RATINGS.replace({1: "Never", 5: "Always"}), "Write it", "--missing"),
        (RATINGS.replace({5: "5 (very much)"}), "Write it", "--missing"),
        (RATINGS.map(WORDS.__getitem__), "ratings", "--missing|--ignore"),
        (BINARY.mask(GAPS, "#REF!"), "formula", "--missing"),
    ],
)  # fmt: skip
def test_no_advice_turns_answers_into_missing_ones_or_options_into_scores(table, wanted, never):
    with pytest.raises(RaysimError, match=wanted) as caught:
        raysim.fit(table)
    assert not re.search(never, str(caught.value))


@pytest.mark.parametrize("long", [False, True])
@pytest.mark.parametrize("table", [OPTIONS, OPTIONS.astype(float), LETTERS.map(str.lower)])
def test_options_of_any_spelling(table, long):
    key = {j: " ABCD"[k] for j, k in KEY.items()} if table["q0"].dtype == "str" else KEY
    table = table.mask(GAPS)
    found = raysim.fit(as_long(table) if long else table, key=key)
    assert found.loglik == pytest.approx(raysim.fit(BINARY.mask(GAPS)).loglik)


def test_a_cell_that_is_no_option_is_missing_or_wrong_as_the_user_says():
    table = OPTIONS.mask(GAPS, 9)
    with pytest.raises(RaysimError, match=r"--missing 9.*--wrong 9"):
        raysim.fit(table, key=KEY)
    for keyword, value in (("missing", np.nan), ("wrong", 0)):
        found = raysim.fit(table, key=KEY, **{keyword: 9})
        assert found.loglik == pytest.approx(raysim.fit(BINARY.mask(GAPS, value)).loglik)


@pytest.mark.parametrize(
    "content",
    [
        "Item;KEY\nq0;2\nq1;4\nq1;1\nq2;1\nq3;\n",
        "item,key\nq0,2\nq1,4|1\nq2,1\n",
        "q0,q1,q2\n2,1|4,1\n",
        "q2,1\nq0,2\nq1,4\nq1,1\n",
    ],
)
def test_a_key_with_two_right_answers_beside_an_item_that_is_scored(content, tmp_path):
    (key := tmp_path / "key.csv").write_text(content)
    found = raysim.fit(OPTIONS.assign(q3=BINARY["q3"]), key=key, only="q[0-3]")
    expected = BINARY.iloc[:, :4].assign(q1=OPTIONS["q1"].isin([1, 4]))
    assert found.loglik == pytest.approx(raysim.fit(expected).loglik)


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        (OPTIONS, {"key": {"q0": 2}}, "key lacks q1"),
        (OPTIONS, {"key": {"Item 1": 2}}, "none of the items"),
        (OPTIONS, {"key": dict.fromkeys(KEY, "A")}, "Nobody gave any"),
        (OPTIONS, {"key": [2, 4]}, "not as a list"),
        (BINARY, {"only": ["q*", "z*"]}, "--only matches nothing"),
        (BINARY, {"reverse": "q9"}, "--reverse matches nothing"),
        (as_long(BINARY).replace({"item": {"q3": "#REF!"}}), {}, "spreadsheet's error"),
        (BINARY, {"wrong": 9}, "Add --key"),
        (BINARY, {"scale": (0, 4)}, "binary item has two"),
        (BINARY, {"scale": "low"}, "whole numbers"),
        (BINARY, {"drop_rows": 401}, "rows are 1 to 400"),
        (BINARY, {"drop_rows": "Total"}, "no row holds"),
        (BINARY, {"model": "growth", "reverse": "q1"}, "takes no --reverse"),
    ],
)
def test_flags_that_do_not_suit(table, options, message):
    with pytest.raises(RaysimError, match=message):
        raysim.fit(table, **options)


def test_only_chooses_items_in_wide_and_long_tables_and_in_later_ones():
    table = BINARY.assign(age=np.arange(400) / 7, gender=BINARY["q0"])
    fit = raysim.fit(table, only="Q*")
    assert fit.loglik == raysim.fit(BINARY).loglik
    assert raysim.fit(as_long(table), only="q?").loglik == pytest.approx(fit.loglik)
    assert raysim.fit(as_long(table), ignore=["age", "gender"]).loglik == pytest.approx(fit.loglik)
    pd.testing.assert_frame_equal(fit.score(table.assign(town="x")), fit.scores(), atol=1e-4)


def test_rows_are_dropped_by_number_range_or_text():
    found = raysim.fit(NAMED, id="name", drop_rows=["2-3", -1, "P7"]).scores().index
    assert sorted(set(NAMED["name"]) - set(found)) == ["p1", "p2", "p399", "p7"]


def test_a_table_of_patterns_is_its_persons():
    patterns = BINARY.value_counts().reset_index(name="Freq")
    fit, expected = raysim.fit(patterns, frequency="freq"), raysim.fit(BINARY)
    assert fit.bic == pytest.approx(expected.bic)
    pd.testing.assert_frame_equal(fit.se.items, expected.se.items, atol=1e-4)
    with pytest.raises(RaysimError, match="--frequency"):
        raysim.fit(patterns, weight="Freq")
    with pytest.raises(RaysimError, match="--frequency Freq"):
        raysim.fit(patterns.assign(Freq=patterns["Freq"] * 50))
    with pytest.raises(RaysimError, match="whole numbers"):
        raysim.fit(patterns.assign(Freq=0.5), frequency="Freq")
