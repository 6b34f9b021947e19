"""Tables in LaTeX, Word and Excel."""

import re

import docx
import numpy as np
import openpyxl
import pandas as pd
import pytest

from raysim.tables.writing import render, write
from tests.pdflatex import faults

LABELS = [
    "θ̂ ≤ 0.5 × σ², Δχ²₁ → ∞",
    "Müller Čech łódź Việt ą þ ß",
    "Выборка 样本 🙂 عينة \u200b \ue000",
    r"[1] *x* 50% \input{x} $a_b$ #1 & ~^ <|> -- ?` " + '"q"',
    "W" * 60,
    "maximum_likelihood_with_a_very_long_name",
    "a label of many ordinary words " * 4,
    "",
]
NUMBERS = ["-0.123 (0.045)", "-1.234e-12 (1.000e-13)", "<.001", "0.95 (0.01) n=98", "12,345.6"]


def odd_table(seed):
    rng = np.random.default_rng(seed)
    rows, kinds = (
        rng.choice([0, 1, 4, 45]),
        [LABELS, NUMBERS, [-np.inf, 1e-9, -1234.5], [1, 10**12]],
    )
    columns = [
        pd.Series(rng.choice(kinds[rng.integers(4)], rows), name=rng.choice([*LABELS, "n", "df"]))
        for _ in range(rng.choice([1, 3, 7, 15]))
    ]
    table = pd.concat(columns, axis=1)
    if seed % 3 == 0:
        spanners = np.sort(rng.choice(LABELS, table.shape[1]))
        table.columns = pd.MultiIndex.from_arrays([spanners, table.columns])
    return table


def test_any_table_compiles_and_fits_the_page(tmp_path):
    every_letter = [chr(n) for n in [*range(32, 0x530), *range(0x2000, 0x2300)]]
    tables = [
        *map(odd_table, range(24)),
        pd.DataFrame({"long " * 500: ["word " * 3000, "x" * 3000], "n": [1, 2]}),
        pd.DataFrame({"W" * 70: ["W" * 350] * 3, "M " * 50: ["WWWWWWWWWW " * 34] * 3}),
        pd.DataFrame([letter * 70 for letter in every_letter[::37]]),
        pd.DataFrame(["".join(every_letter[i : i + 40]) for i in range(0, len(every_letter), 40)]),
    ]
    texts = [render(table, "latex", note=LABELS[k % 8]) for k, table in enumerate(tables)]
    texts.append(render(tables[1], "latex", caption=" ".join(LABELS)))
    assert faults(texts, tmp_path) == []


def test_the_check_sees_a_table_that_is_too_wide(tmp_path):
    table = render(pd.DataFrame({"a": ["b"]}), "latex").replace("b \\\\", "wide" * 40 + "\\\\")
    assert faults([table], tmp_path)[0].startswith("Overfull")


def test_a_wide_table_comes_in_parts_that_repeat_the_labels_and_lose_no_value():
    values = np.arange(10_000, 10_120).reshape(4, 30)
    labels = pd.DataFrame({"n": [50, 50, 99, 99], "method": ["ml", "θ", "ml", "θ"]})
    text = render(labels.join(pd.DataFrame(values).add_prefix("y")), "latex")
    parts = text.count(r"\toprule")
    assert parts == text.count(r"$99$ & $\theta$ & ") > 1
    assert sorted(map(int, re.findall(r"\$(\d{5})\$", text))) == values.ravel().tolist()


def test_only_a_long_table_needs_longtable():
    short, long = (render(pd.DataFrame({"n": range(rows)}), "latex") for rows in (10, 100))
    assert "longtable" not in short
    assert r"\endhead" in long


@pytest.fixture
def frame():
    return pd.DataFrame({"=h": ["=1+1", "{=A1}", "θ 样本", "007"], "x": [-1 / 3, np.nan, 2, 3]})


def test_excel_has_numbers_and_no_formula(frame, tmp_path):
    write(frame, tmp_path / "a.xlsx", note="=Note")
    book = openpyxl.load_workbook(tmp_path / "a.xlsx")
    texts = [*book["Table"]["A"], book["Note"]["A1"]]
    assert [cell.value for cell in texts] == ["=h", *frame["=h"], "=Note"]
    assert {cell.data_type for cell in texts} == {"s"}
    assert [cell.value for cell in book["Table"]["B"]] == ["x", pytest.approx(-1 / 3), None, 2, 3]


def test_word_has_the_text_as_it_is_within_the_margins(frame, tmp_path):
    write(frame, tmp_path / "a.docx", note="A note.")
    document = docx.Document(tmp_path / "a.docx")
    labels, numbers = ([c.text for c in column.cells] for column in document.tables[0].columns)
    assert (labels, numbers[:3]) == (["=h", *frame["=h"]], ["x", "−0.3333", ""])
    assert document.paragraphs[-1].text == "A note."
    write(pd.DataFrame([LABELS * 2] * 2), tmp_path / "a.docx")
    tables = docx.Document(tmp_path / "a.docx").tables
    # Word lets the outer padding of a table hang into the margins.
    assert max(sum(column.width.pt for column in table.columns) for table in tables) < 451 + 10
    assert len(tables) > 1
