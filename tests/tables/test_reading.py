import numpy as np
import openpyxl
import pandas as pd
import pyreadstat
import pytest

from raysim.errors import RaysimError
from raysim.tables.reading import read_table

CLEAN = "id,name,weight,q1,q2\n007,Zoë,1.5,1,0\n008,NA,0.25,0,\n"
EXPECTED = pd.DataFrame(
    {
        "id": ["007", "008"],
        "name": ["Zoë", "NA"],
        "weight": [1.5, 0.25],
        "q1": [1, 0],
        "q2": [0, np.nan],
    }
)


@pytest.fixture
def read(tmp_path):
    def saved_and_read(content, name="data.csv", **options):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_table(tmp_path / name, **options)

    return saved_and_read


SAVED = {
    "clean": CLEAN,
    "semicolons and decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "tabs": CLEAN.replace(",", "\t"),
    "byte-order mark and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "no last line break": CLEAN.rstrip(),
    "title": "Grade 4, spring\n\n" + CLEAN,
    "titles with commas above semicolons": "a, b\nc, d\n"
    + CLEAN.replace(",", ";").replace(".", ","),
    "padded title of two lines": '"Grade 4\nspring",,,,\n,,,,\n' + CLEAN,
    "empty rows": CLEAN.replace("\n", "\n\n,,,,\n  \n"),
    "stray spaces": CLEAN.replace(",", "\xa0, "),
    "empty last column": CLEAN.replace("\n", ",\n"),
    "R's NA": CLEAN.replace("0,\n", "0,NA\n"),
}


@pytest.mark.parametrize("form", SAVED)
def test_files_as_people_save_them(read, form):
    pd.testing.assert_frame_equal(read(SAVED[form]), EXPECTED)


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-16-le"])
def test_other_encodings_must_be_named(read, encoding):
    with pytest.raises(RaysimError, match="--encoding"):
        read(CLEAN.encode(encoding))
    pd.testing.assert_frame_equal(read(CLEAN.encode(encoding), encoding=encoding), EXPECTED)


@pytest.mark.parametrize(
    "cells", [["007", "8"], ["1.1", "1.10"], ["1,234", "2"], ["12345678901234567890", "1"]]
)
def test_cells_stay_text_where_a_number_could_be_wrong(read, cells):
    assert read("a;b\n" + "".join(f"{cell};1\n" for cell in cells))["a"].tolist() == cells


def test_the_last_cell_of_a_large_file_decides_its_type_too(read):
    rows = "".join(f"{n},{n},{n / 2},{n % 2}\n" for n in range(20_000))
    frame = read("a,b,c,d\n" + rows + "007,-1,,NA\n")
    assert frame.dtypes.tolist() == ["str", "int64", "float64", "float64"]
    assert frame.iloc[-2].tolist() == ["19999", 19999, 9999.5, 1]


def test_named_columns_stay_text_and_truth_values_are_booleans(read):
    assert read("Item,b\n1.10,TRUE\n", text=["item"]).iloc[0].tolist() == ["1.10", True]


@pytest.mark.parametrize(
    ("content", "name", "message"),
    [
        ("", "a.csv", "is empty"),
        ("a,b\n", "a.csv", "empty below its header"),
        ("a,b\n1,0\n1,0,1\n", "a.csv", "the row '1,0,1' has 3"),
        ('a,b\n1,"x\n2,y\n', "a.csv", "in row 1 is never closed"),
        ("0,1,1\n1,0,1\n", "a.csv", "header repeats '1'"),
        ("a,b\n", "a.xlsx", "not a readable workbook"),
        ("a,b\n", "a.sav", "not a readable SPSS"),
        ("a,b\n", "a.parquet", "Can't read"),
    ],
)
def test_a_broken_file_names_its_fault(read, content, name, message):
    with pytest.raises(RaysimError, match=message):
        read(content, name)


@pytest.mark.parametrize("suffix", ["csv", "xlsx", "sav", "parquet"])
def test_an_absent_file(tmp_path, suffix):
    with pytest.raises(RaysimError, match="No such file"):
        read_table(tmp_path / f"absent.{suffix}")


def test_excel(tmp_path):
    book, path = openpyxl.Workbook(), tmp_path / "a.xlsx"
    for row in [
        ["Title"],
        [],
        list(EXPECTED),
        ["007", " Zoë", 1.5, 1, 0],
        [],
        ["008", "NA", 0.25, 0],
    ]:
        book.active.append(row)
    notes = book.create_sheet("Notes")
    book.save(path)
    pd.testing.assert_frame_equal(read_table(path), EXPECTED)
    notes.append(["more"])
    book.save(path)
    with pytest.raises(RaysimError, match=r"Sheet, Notes.*--sheet"):
        read_table(path)
    pd.testing.assert_frame_equal(read_table(path, sheet="sheet"), EXPECTED)


def test_spss_user_missing_values_are_missing(tmp_path):
    path = tmp_path / "a.sav"
    pyreadstat.write_sav(EXPECTED.fillna(9), path, missing_ranges={"q2": [9]})
    pd.testing.assert_frame_equal(read_table(path), EXPECTED)


def test_parquet_keeps_a_named_index(tmp_path):
    EXPECTED.set_index("id").to_parquet(tmp_path / "a.parquet")
    pd.testing.assert_frame_equal(read_table(tmp_path / "a.parquet"), EXPECTED)


@pytest.mark.parametrize(
    ("separator", "cells", "expected"),
    [
        (";", "200 1.000", ["200", "1.000"]),
        (",", "200 1.000", [200, 1]),
        (";", "0.500 1.000", [0.5, 1]),
    ],
)
def test_a_dot_that_may_mark_thousands_is_not_taken_for_a_decimal(
    separator, cells, expected, tmp_path
):
    rows = [f"{cell}{separator}x" for cell in ["n", *cells.split()]]
    (tmp_path / "cells.csv").write_text("\n".join(rows))
    assert read_table(tmp_path / "cells.csv")["n"].tolist() == expected
