import pandas as pd
import pytest

from raysim.errors import RaysimError
from raysim.tables.item_map import map_items, read_item_map


def test_a_map_as_people_type_it(tmp_path):
    path = tmp_path / "map.csv"
    path.write_text(
        "Item ;DOMAIN;Testlet\nQ2;Reading;1\nq1; reading ;NA\n"
        "q1;Listening;\n1.10;listening;1\nq9;Maths;2\n"
    )
    item_map = map_items(read_item_map(path), ["q1", "q2", "1.10"])
    assert item_map.domains == ("Reading", "Listening")
    assert item_map.in_domain.tolist() == [[True, True], [True, False], [False, True]]
    assert (item_map.testlets, item_map.testlet.tolist()) == (("1",), [-1, 0, 0])


def test_numbers_as_names_and_no_testlets():
    item_map = map_items(pd.DataFrame({"item": [2.0, 1.0], "domain": [1, 2]}), ["1", "2"])
    assert item_map.in_domain.tolist() == [[False, True], [True, False]]
    assert (item_map.testlets, item_map.testlet.tolist()) == ((), [-1, -1])


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"item": ["a"], "domain": "x"}, "missing from the item map: b"),
        ({"item": ["a", "b"], "scale": "x"}, "This one has: item, scale"),
        ({"item": ["a", "b"], "domain": ["x", None]}, "'b' no domain"),
        ({"item": list("abb"), "domain": "x", "testlet": list("sst")}, "'b' in the testlets"),
    ],
)
def test_faults_of_the_map(columns, message):
    with pytest.raises(RaysimError, match=message):
        map_items(pd.DataFrame(columns), ["a", "b"])


def test_the_map_is_found_among_the_sheets_of_a_workbook(tmp_path):
    with pd.ExcelWriter(path := tmp_path / "test.xlsx") as book:
        pd.DataFrame({"a": [0], "b": [1]}).to_excel(book, sheet_name="data", index=False)
        pd.DataFrame({"Item": ["a", "b"], "Domain": ["x", "y"]}).to_excel(book, index=False)
    assert map_items(read_item_map(path), ["a", "b"]).domains == ("x", "y")


def test_a_map_in_another_encoding_than_the_responses_says_so(tmp_path):
    (path := tmp_path / "map.csv").write_text("item,domain\na,x\n")
    with pytest.raises(RaysimError, match="take the same --encoding"):
        read_item_map(path, encoding="utf-16")


@pytest.mark.parametrize(
    "content",
    ["a,x\nb,y\nc,x\n", '"domain"\n"a" "x"\n"b" "y"\n"c" "x"\n', ",domain\na,x\nb,y\nc,x\n"],
)
def test_a_map_without_a_header_or_with_row_names(content, tmp_path):
    (path := tmp_path / "map.txt").write_text(content)
    assert map_items(read_item_map(path), list("abc")).in_domain[:, 0].tolist() == [
        True,
        False,
        True,
    ]
