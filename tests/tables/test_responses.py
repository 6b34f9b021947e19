from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from raysim.errors import RaysimError
from raysim.tables import responses as module
from raysim.tables.layout import Layout
from raysim.tables.responses import Expected, code_as_fitted

PIRLS = Path(__file__).parents[3] / "shared" / "data" / "sirt_pirlsmissing.csv"


def code_responses(frame, layout=None, ordered=False):
    return module.code_responses(frame, layout, expected=lambda x: [Expected(ordered)] * len(x))


def drawn(low=0, high=1, persons=200, seed=0):
    values = np.random.default_rng(seed).integers(low, high + 1, (persons, 4))
    return pd.DataFrame(values, columns=list("abcd"))


def with_value(frame, value):
    return frame.assign(b=[value, *frame["b"][1:]])


def as_long(frame):
    return frame.reset_index(names="person").melt("person", var_name="Item", value_name="score")


def dense(responses):
    matrix = np.full((len(responses.ids), len(responses.items)), -1)
    matrix[responses.codes.person, responses.codes.item] = responses.codes.category
    return matrix


@pytest.mark.parametrize("seed", range(8))
def test_wide_and_long_codes_count_from_the_lowest_value_of_the_scale(seed):
    frame = drawn(seed % 2, 4, persons=[60, 50_000][seed == 0], seed=seed).astype(float)
    frame = frame.mask(drawn(0, 4, len(frame), seed + 100) == 0)
    frame["c"] = frame["c"].replace(seed % 4, 4)
    codes = (frame - seed % 2).fillna(-1).to_numpy()
    wide = code_responses(frame, ordered=True)
    long = code_responses(as_long(frame), ordered=True)
    assert wide.codes.dtype == np.int8
    assert wide.codes.flags.c_contiguous
    np.testing.assert_array_equal(wide.codes, codes)
    np.testing.assert_array_equal(dense(long), codes)
    assert (np.diff(long.codes.person) >= 0).all()
    assert wide.scales == long.scales == (tuple(range(seed % 2, 5)),) * 4


@pytest.mark.parametrize(
    "dtype", ["bool", "uint8", "float32", "Int64", "str", "category", "object"]
)
def test_any_column_type_gives_the_same_codes(dtype):
    np.testing.assert_array_equal(code_responses(drawn().astype(dtype)).codes, drawn())


def test_binary_items_may_be_scored_one_and_two():
    np.testing.assert_array_equal(code_responses(drawn(1, 2)).codes, drawn())


@pytest.mark.parametrize("ordered", [False, True])
@pytest.mark.parametrize("code", [9, 99, 999, 256, -1, -9, "omitted"])
def test_a_code_is_refused_until_it_is_named(code, ordered):
    frame = with_value(drawn(0, 3 if ordered else 1), code)
    with pytest.raises(RaysimError, match=f"'b' holds '?{code}.*--missing {code}"):
        code_responses(frame, ordered=ordered)
    with pytest.raises(RaysimError, match=f"--missing {code}"):
        code_responses(as_long(frame), ordered=ordered)
    codes = code_responses(frame, Layout(missing=[str(code)]), ordered=ordered).codes
    assert np.argwhere(codes < 0).tolist() == [[0, 1]]


def test_a_third_value_points_to_ordered_item_types_unless_its_column_has_only_two():
    with pytest.raises(RaysimError, match=r"'band' holds 2.*--itemtype graded.*--ignore band"):
        code_responses(drawn().assign(band=drawn(0, 2, seed=1)["a"]))
    with pytest.raises(RaysimError, match=r"'band' holds 2[^-]*--ignore band"):
        code_responses(drawn().assign(band=drawn(1, 2)["a"]))


@pytest.mark.parametrize(
    "frame",
    [with_value(drawn(1, 7), 9), with_value(drawn(0, 3), 9).assign(d=drawn(0, 10)["d"])],
    ids=["one above a seven-point scale", "beside an item that has a real 9"],
)
def test_a_nine_among_ordered_items(frame):
    with pytest.raises(RaysimError, match="'b' holds 9"):
        code_responses(frame, ordered=True)


def test_a_nine_within_a_scale_is_a_category():
    frame = drawn(0, 10)
    responses = code_responses(frame.assign(a=frame["a"].replace(8, 7)), ordered=True)
    assert responses.scales[0] == tuple(range(11))


def test_a_test_may_mix_scales():
    frame = drawn(1, 5).join(drawn(0, 10).iloc[:, :2].add_suffix("_long"))
    frame = frame.assign(a=frame["a"].clip(2, 4), a_long=frame["a_long"].clip(3))
    ends = [(scale[0], scale[-1]) for scale in code_responses(frame, ordered=True).scales]
    assert ends == [(1, 4), (1, 5), (1, 5), (1, 5), (0, 10), (0, 10)]
    turned = code_responses(frame, Layout(reverse="a"), ordered=True)
    assert turned.scales[0] == (5, 4, 3, 2, 1)
    np.testing.assert_array_equal(turned.codes[:, 0], 5 - frame["a"])


@pytest.mark.parametrize(
    "values", [(0, 2, 4, 6), (-2, -1, 1, 2), (10, 20, 30, 40), (1001, 1002, 1003, 1004)]
)
def test_scales_with_other_steps(values):
    frame = drawn(0, 3)
    responses = code_responses(frame.map(values.__getitem__), ordered=True)
    assert responses.scales[0] == values
    np.testing.assert_array_equal(responses.codes, frame)


@pytest.mark.parametrize("ordered", [False, True])
@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("nr", np.arange(1, 41)),
        ("code", np.arange(1001, 1041)),
        ("w", np.linspace(0.5, 2, 40)),
        ("Weight", [0, 1] * 20),
        ("country", ["AUT", "DEU"] * 20),
        ("day", pd.date_range("2024", periods=40)),
    ],
)
def test_columns_that_describe_persons_are_never_items(name, values, ordered):
    frame = drawn(persons=40).assign(**{name: values})
    with pytest.raises(RaysimError, match=f"'{name}' holds .*--ignore {name}.*--id"):
        code_responses(frame, ordered=ordered)
    assert code_responses(frame, Layout(ignore=[name.upper()])).items == tuple("abcd")


def test_constant_items_are_left_out_and_persons_without_responses_kept():
    frame = pd.DataFrame({"a": [1, 1, None], "b": [0, 1, None], "c": None})
    wide, long = code_responses(frame), code_responses(as_long(frame))
    assert wide.left_out == long.left_out == ("a", "c")
    assert wide.codes.tolist() == dense(long).tolist() == [[0], [1], [-1]]


def test_empty_rows_are_persons_only_where_there_are_no_ids(tmp_path):
    path = tmp_path / "a.csv"
    path.write_text("a,b\n0,1\n,\n1,0\n")
    assert len(code_responses(Layout().read(path)).ids) == 3
    path.write_text("No,a,b\n1.10,0,1\n,,\n2,1,0\n")
    ids = code_responses(Layout(id="no").read(path), Layout(id="no")).ids
    assert (ids.name, ids.tolist()) == ("No", ["1.10", "2"])
    path.write_text("person,item,correct\n1,1.10,1\n,,\n2,1.10,0\n")
    responses = code_responses(Layout().read(path))
    assert (responses.ids.astype(str).tolist(), responses.items) == (["1", "2"], ("1.10",))


def test_flags_name_the_columns_of_a_long_table():
    frame = as_long(drawn()).set_axis(["who", "what", "how"], axis=1)
    responses = code_responses(frame, Layout(id="who", item="what", response="how"))
    np.testing.assert_array_equal(dense(responses), drawn())


@pytest.mark.parametrize(
    ("frame", "layout", "message"),
    [
        (drawn().iloc[:0], Layout(), "empty"),
        (drawn() * 0, Layout(), "nothing to fit"),
        (drawn() * np.nan, Layout(), "nothing to fit"),
        (drawn().rename(columns={"b": "a "}), Layout(), "Several columns have the name a"),
        (drawn().assign(pupil=7), Layout(id="pupil"), "duplicate ids: 7"),
        (drawn().assign(pupil=None), Layout(id="pupil"), "'pupil' is empty in row 1"),
        (drawn().assign(pupil=7), Layout(id="pupl"), "Did you mean 'pupil'"),
        (pd.concat([as_long(drawn())] * 2), Layout(), "Person 0 has duplicate rows for item 'a'"),
        (as_long(drawn()).assign(answer=1), Layout(), "--response.*score, answer"),
        (as_long(drawn().rename(columns={"b": "A"})), Layout(), "Letter case"),
    ],
)
def test_faults_of_the_table(frame, layout, message):
    with pytest.raises(RaysimError, match=message):
        code_responses(frame, layout)


SCALES = [(1, 2), (0, 1, 3), (0, 1)]
FITTED = {"items": ["a", "b", "c"], "categories": SCALES, "scales": SCALES, "left_out": ["z"]}


def test_new_persons_are_coded_as_the_fit_was():
    frame = pd.DataFrame({"z": [5, 0], "B": [3, None], "a": [2, 2]})
    expected = [[1, 2, -1], [1, -1, -1]]
    assert code_as_fitted(frame, **FITTED).codes.tolist() == expected
    assert dense(code_as_fitted(as_long(frame), **FITTED)).tolist() == expected


@pytest.mark.parametrize(
    ("columns", "message"),
    [({"b": [2]}, "'b' holds 2.*0, 1, 3"), ({"a": [9]}, "--missing 9"), ({"x": [1]}, "named x")],
)
def test_new_persons_with_unknown_values_or_items(columns, message):
    with pytest.raises(RaysimError, match=message):
        code_as_fitted(pd.DataFrame(columns), **FITTED)


@pytest.mark.skipif(not PIRLS.exists(), reason="needs the PIRLS data")
def test_pirls_needs_only_flags():
    layout = Layout(id="idstud", ignore=["country", "studwgt"], missing=["9"])
    expected = pd.read_csv(PIRLS).iloc[:, 3:].replace(9, -1).fillna(-1)
    np.testing.assert_array_equal(code_responses(layout.read(PIRLS), layout).codes, expected)
