"""Queries give the stored rows or name a damaged file, on disk and in S3 alike."""

import os

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import raysim
from benchmarks.synthetic_run import write_run
from raysim import RaysimError
from raysim.store.files import decode, encode, is_sound
from raysim.store.location import open_folder

TABLE = pa.table({"level": ["a", "b", "a"], "error": [0.5, None, -1.25]})


def chunk(level, **metrics):
    rows = {"level": level, "rep": [1, 2], "method": "m", "status": "ok", "seconds": 0.1}
    return pd.DataFrame(rows | metrics), None


@pytest.fixture(params=["disk", "s3"])
def place(request, tmp_path):
    if request.param == "disk":
        return tmp_path / ("level=9 [it's]" + "*" * (os.name == "posix"))
    return f"{request.getfixturevalue('s3').url}/{tmp_path.name}"


def stored(place, *chunks):
    return raysim.open_run(write_run(place, chunks, factors={"level": [1, 2.5]}, methods=["m"]))


def test_no_flipped_bit_or_cut_changes_a_file_unnoticed():
    content = encode(TABLE, TABLE.schema)
    assert is_sound(content)
    assert decode(content).equals(TABLE)
    rng = np.random.default_rng(1)
    for position in range(len(content)):
        flipped = bytearray(content)
        flipped[position] ^= 1 << rng.integers(8)
        assert not is_sound(bytes(flipped)) or decode(bytes(flipped)).equals(TABLE)
        assert not is_sound(content[:position])


def test_a_file_that_is_encoded_again_is_sealed_again():
    table = decode(encode(TABLE, TABLE.schema.with_metadata({"estimates": "3"})))
    content = encode(table[:2], table.schema)
    assert is_sound(content)
    assert pq.read_schema(pa.py_buffer(content)).metadata[b"estimates"] == b"3"


def test_columns_that_came_later_keep_their_names_and_values(place):
    odd = {"filename": 1.5, 'it\'s "x"': 2.5, "a\\b": 3.5}
    run = stored(place, chunk(1, first=1.0), chunk(2.5, **odd))
    rows = run.sql("FROM replications WHERE rep = 1 ORDER BY level")
    assert rows["level"].tolist() == [1, 2.5]
    assert rows.loc[0, "first"] == 1
    assert rows.loc[1, list(odd)].to_dict() == odd
    assert rows.loc[0, list(odd)].isna().all()
    pairs = "SELECT count(*) FROM replications JOIN replications AS other USING (rep)"
    assert run.sql(pairs).iloc[0, 0] == 8
    assert run.sql("FROM estimates").empty


@pytest.mark.parametrize(
    "query",
    [
        "SELECT avg(error_x) FROM replications",
        "SELECT count(*) FROM replications",
        "SELECT max(rep) FROM replications WHERE level > 2",
        "summary",
    ],
)
def test_a_damaged_footer_is_named(place, query):
    run = stored(place, chunk(1, error_x=1.0), chunk(2.5, error_x=2.0))
    folder, name = run.store.folder, run.store.files("replications")[-1]
    folder.write(name, folder.read(name).replace(b"error_x", b"error_y"))
    with pytest.raises(RaysimError, match=f"Damaged in .*{name}"):
        run.sql(query)


@pytest.mark.parametrize(("room", "fetches"), [(10**6, 2), (0, 4)])
def test_a_connection_keeps_what_it_has_room_for(s3, tmp_path, monkeypatch, room, fetches):
    monkeypatch.setattr("raysim.store.views.KEPT_BYTES", room)
    store = stored(f"{s3.url}/{tmp_path.name}", chunk(1), chunk(2.5)).store
    with store.connect() as connection:
        fetched, read = [], store.folder.read
        monkeypatch.setattr(store.folder, "read", lambda name: fetched.append(name) or read(name))
        for _ in range(2):
            assert connection.execute("SELECT sum(level) FROM replications").fetchall() == [(7,)]
    assert len(fetched) == fetches


def test_files_are_read_only_a_little_ahead(tmp_path):
    folder, items = open_folder(tmp_path), iter(range(1000))
    results = folder.each(lambda item: -item, items)
    assert [next(results) for _ in range(3)] == [0, -1, -2]
    assert next(items) <= 3 + 2 * folder.readers


def test_a_report_in_the_folder_is_left_alone(toy, run_inline, tmp_path):
    out = tmp_path / "run"
    run_inline(toy, out=out, reps=2)
    (out / "report.html").write_text("<p>")
    assert run_inline(toy, out=out, reps=3).status()["done"].tolist() == [12, 12, 12]
    assert (out / "report.html").read_text() == "<p>"
