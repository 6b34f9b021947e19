import numpy as np
import openpyxl
import pandas as pd
import pyreadstat
import pytest
import rdata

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
    "spaces": CLEAN.replace(",", " "),
    "aligned columns below a title": "Grade 4 in spring\n"
    + CLEAN.replace("0,\n", "0,NA\n").replace(",", "    ").replace("\n", " \n  "),
    "a separator after each row of data": CLEAN.replace("\n", ",\n").replace("q2,", "q2"),
    "joined files": CLEAN.replace("\n008", "\nid,name,weight,q1,q2\n008"),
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
        ("0,1,1\n1,0,1\n", "a.csv", "--no-header"),
        ("7,1,0\n8,1,1\n9,0,0\n", "a.csv", "--no-header"),
        ("a,b,a\n1,0,1\n", "a.csv", "header repeats 'a'"),
        ("{}", "a.json", r"doesn't read the format \.json"),
        ("{}", "a.sav.gz", "Unpack it"),
        *(("a,b\n", f"a.csv.{end}", "Can't read") for end in ("gz", "bz2", "xz", "zip", "zst")),
        ("a,b\n", "a.dta", "not a readable Stata"),
        ("a,b\n", "a.sas7bdat", "not a readable SAS"),
        ("a,b\n", "a.rds", "not a readable R"),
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
    pd.testing.assert_frame_equal(read_table(path), EXPECTED)
    notes.append(["and", "more"])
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


@pytest.mark.parametrize("separator", [",", "\t", " "])
@pytest.mark.parametrize("corner", [True, False])
def test_row_names_become_the_index_unless_they_are_asked_for(read, separator, corner):
    lines = ['"" ' * corner + '"a" "b"', '"Ann" 1 0', '"Bo" 1 1', '"Cy" 0 1']
    content = "\n".join(lines).replace(" ", separator)
    frame = read(content)
    assert (frame.index.tolist(), list(frame)) == (["Ann", "Bo", "Cy"], ["a", "b"])
    assert list(read(content, named=["Column_1"])) == ["column_1", "a", "b"]


def test_a_table_without_a_header_keeps_a_first_row_that_is_nearly_empty(read):
    frame = read("Grade 4\n1,,,\n0,1,1,0\n1,1,0,0\n", no_header=True)
    assert frame["column_1"].tolist() == [1, 0, 1]


def test_items_may_be_numbered_like_their_responses(read):
    assert read("1,2,3\n1,2,3\n1,2,2\n3,3,3\n")["2"].tolist() == [2, 2, 3]


def test_error_cells_are_as_in_csv_and_hidden_sheets_are_passed_over(tmp_path, read):
    book, rows = openpyxl.Workbook(), [["a", "b"], [1, "#N/A"], ["#REF!", 0], ["#DIV/0!", 1]]
    for row in rows:
        book.active.append(row)
    hidden = book.create_sheet("lists")
    hidden.append(["x"])
    hidden.append([1])
    hidden.sheet_state = "hidden"
    book.save(path := tmp_path / "a.xlsx")
    as_csv = read("\n".join(",".join(map(str, row)) for row in rows))
    assert as_csv["a"].tolist() == ["1", "#REF!", "#DIV/0!"]
    pd.testing.assert_frame_equal(read_table(path), as_csv)
    assert list(read_table(path, sheet="lists")) == ["x"]


def test_the_encoding_of_an_spss_file_can_be_named(tmp_path):
    pyreadstat.write_sav(pd.DataFrame({"name": ["Zoe"]}), path := tmp_path / "a.sav")
    path.write_bytes(path.read_bytes().replace(b"Zoe", "Zoë".encode("cp1252")))
    assert read_table(path, encoding="cp1252")["name"].item() == "Zoë"


def test_one_of_the_tables_of_an_r_workspace(tmp_path):
    tables = {"one": pd.DataFrame({"a": [1, 2]}), "two": pd.DataFrame({"b": [3]}), "n": 5}
    rdata.write_rda(path := tmp_path / "a.RData", tables)
    with pytest.raises(RaysimError, match=r"tables one, two.*--sheet"):
        read_table(path)
    assert read_table(path, sheet="two").to_dict("list") == {"b": [3]}


def test_what_r_lacks_is_a_quiet_nan(tmp_path):
    rdata.write_rds(path := tmp_path / "a.rds", pd.DataFrame({"a": [1, rdata.missing.R_FLOAT_NA]}))
    with np.errstate(invalid="raise"):
        assert np.isnan(read_table(path)["a"].to_numpy().round()[1])


def test_a_table_in_an_r_list(tmp_path):
    test = {"raw": pd.DataFrame({"a": [4]}), "scored": pd.DataFrame({"a": [1]})}
    rdata.write_rda(path := tmp_path / "a.rda", {"test": test})
    assert read_table(path, sheet="raw")["a"].item() == 4
    assert read_table(path, sheet="test$scored")["a"].item() == 1


@pytest.mark.parametrize("cells", [["A", "B", "C", "A"], [1, 2, 3, 1]])
def test_an_r_matrix_keeps_all_its_columns(tmp_path, cells):
    saved = rdata.conversion.convert_python_to_r_data(np.array(cells))
    saved.object.attributes = rdata.conversion.convert_python_to_r_object(np.eye(2)).attributes
    saved.object.info.attributes = True
    rdata.unparser.unparse_file(path := tmp_path / "a.rds", saved)
    assert read_table(path).to_dict("list") == {"V1": cells[:2], "V2": cells[2:]}


def test_a_file_that_unpacks_without_end_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr("raysim.tables.delimited.MOST_UNPACKED", 20)
    EXPECTED.to_csv(path := tmp_path / "a.csv.gz")
    with pytest.raises(RaysimError, match="unpacks to over"):
        read_table(path)
