import csv
import io
import json

import numpy as np
import pandas as pd
import pytest

from raysim.errors import RaysimError
from raysim.tables.formats import Format
from raysim.tables.writing import render, write

FRAME = pd.DataFrame(
    {"method": ["a", None], "level": [0.2, 1.0], "bias": [-1 / 3, np.nan], "n": [5, 12345678901]}
)


def test_terminal_table_aligns_and_rounds():
    assert render(FRAME, Format.TABLE).splitlines() == [
        "method  level     bias            n",
        "------  -----  -------  -----------",
        "a         0.2  -0.3333            5",
        "          1.0           12345678901",
    ]


def test_a_tiny_number_is_not_shown_as_zero():
    assert "2.5e-09" in render(pd.DataFrame({"p": [0.5, 2.5e-9]}))
    assert r"$2.5{\times}10^{-9}$" in render(pd.DataFrame({"p": [2.5e-9]}), "latex")


def test_csv_and_json_keep_every_digit():
    assert render(FRAME, "csv").splitlines()[1:] == [f"a,0.2,{-1 / 3!r},5", ",1.0,,12345678901"]
    assert json.loads(render(FRAME, "json")) == [
        {"method": "a", "level": 0.2, "bias": -1 / 3, "n": 5},
        {"method": None, "level": 1.0, "bias": None, "n": 12345678901},
    ]


def test_json_holds_lists_and_nullable_columns():
    frame = pd.DataFrame({"a": [np.array([1.0, np.inf])], "b": pd.array([None], "Int64")})
    assert json.loads(render(frame, "json")) == [{"a": [1.0, None], "b": None}]


@pytest.mark.parametrize("dtype", ["str", "object", "category"])
def test_formulas_stay_text_in_csv(dtype):
    texts = pd.Series(["=1+1", " @x", "-2+3", "-0.5", "a\r=1", "ok"], dtype=dtype)
    rows = csv.reader(io.StringIO(render(pd.DataFrame({"=head": texts}), "csv")))
    assert [cell for (cell,) in rows] == ["'=head", "'=1+1", "' @x", "'-2+3", "-0.5", "a\n=1", "ok"]


@pytest.mark.parametrize(
    ("format", "text", "shown"),
    [
        ("table", "[red]x\x1b[2J\ny", "[red]x [2J y"),
        ("markdown", "a|b <i> _c_ n_items [x](y)", r"a\|b \<i\> \_c\_ n_items \[x\](y)"),
        ("latex", r"\input{x} 5% a_b", r"\textbackslash{}input\{x\} 5\% a\_b"),
    ],
)
def test_markup_stays_text_in_cells_and_headers(format, text, shown):
    assert render(pd.DataFrame({text: [text]}), format).count(shown) == 2


@pytest.mark.parametrize("format", ["table", "csv", "markdown", "latex"])
def test_a_table_without_rows_keeps_its_header(format):
    assert "bias" in render(FRAME.iloc[:0], format)


@pytest.mark.parametrize(
    ("name", "read"),
    [("a.csv", pd.read_csv), ("a.TSV", pd.read_table), ("new/a.parquet", pd.read_parquet)],
)
def test_files_round_trip(tmp_path, name, read):
    write(FRAME, tmp_path / name)
    pd.testing.assert_frame_equal(read(tmp_path / name), FRAME)


def test_a_failed_write_keeps_the_old_file(tmp_path, monkeypatch):
    def full(_):
        raise OSError(28, "No space left on device")

    path = tmp_path / "a.csv"
    path.write_text("old")
    monkeypatch.setattr("os.fsync", full)
    with pytest.raises(RaysimError, match="No space left"):
        write(FRAME, path)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


def test_an_unknown_suffix_is_refused(tmp_path):
    with pytest.raises(RaysimError, match=r"\.csv, \.tsv"):
        write(FRAME, tmp_path / "a.doc")


def test_a_figure_with_its_error_is_set_as_a_number():
    frame = pd.DataFrame({"bias": ["-0.12 (0.01)", "10.50 (0.20)"], "label": ["-1 (a)", "2 (3)"]})
    latex = render(frame, "latex")
    assert r"\begin{tabular}{@{}rl@{}}" in latex
    assert "$-0.12$ $(0.01)$ & -1 (a)" in latex
