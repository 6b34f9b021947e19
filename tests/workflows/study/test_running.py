"""Running, resuming and extending, with the worker in this process."""

import errno
import os

import duckdb
import pandas as pd
import pyarrow.parquet as pq
import pytest

import raysim
from raysim import RaysimError
from raysim.store.records import Span
from tests.conftest import snapshot


def largest(folder):
    return max(folder.glob("*.parquet"), key=lambda path: path.stat().st_size)


@pytest.fixture
def out(tmp_path):
    return tmp_path / "run"


@pytest.fixture
def expected(toy, run_inline, rows_of, tmp_path):
    return rows_of(run_inline(toy, out=tmp_path / "whole"))


def test_every_replication_has_one_typed_row(toy, run_inline, out):
    run = run_inline(toy, out=out)
    rows = run.sql("FROM replications")
    assert list(rows) == [
        "n",
        "shape",
        "rep",
        "method",
        "status",
        "seconds",
        "message",
        "error_mean",
    ]
    assert len(rows) == len(rows.drop_duplicates(["n", "shape", "rep", "method"])) == 4 * 20 * 3
    assert rows["n"].dtype.kind == "i"
    assert (rows["error_mean"].isna() == (rows["status"] != "ok")).all()
    fussy = rows[rows["method"] == "fussy"]
    assert set(fussy["status"]) == {"ok", "error", "not_converged"}
    status = run.status().set_index("method").loc["fussy"]
    assert (status["done"], status["remaining"]) == (80, 0)
    assert status["failed"] == (fussy["status"] != "ok").sum()
    tally = run.messages().set_index("message")["replications"]
    assert tally.to_dict() == fussy["message"].value_counts().to_dict()


def test_simulate_gives_the_data_that_the_run_used(toy, run_inline, out):
    data = raysim.simulate(toy, set={"n": 40, "shape": "wide"}, rep=3)
    query = "FROM estimates WHERE (n, shape, rep, method) = (40, 'wide', 3, 'mean')"
    [row] = run_inline(toy, out=out).sql(query).itertuples()
    assert (row.estimate, row.truth) == (pytest.approx(data["0"].mean()), 0.5)


def test_a_cell_alone_is_the_cell_within_the_design(toy, run_inline, out, expected, rows_of):
    alone = rows_of(run_inline(toy, out=out, set={"n": 40, "shape": "wide"}))
    for own, whole in zip(alone, expected, strict=True):
        assert own.splitlines()[1:] == [x for x in whole.splitlines() if x.startswith("40,wide")]


def test_other_programs_read_the_files_as_they_are(toy, run_inline, out):
    toy.replace('return {"error_mean"', 'return {f"at_{truth[\'mu\']}": 1} | {"error_mean"')
    run_inline(toy, out=out)
    columns = {tuple(pd.read_parquet(path)) for path in out.glob("replications/fussy/*")}
    assert len(columns) == 1
    assert pd.read_parquet(out / "replications/mean")[["at_0.0", "at_0.5"]].sum().tolist() == [
        40,
        40,
    ]
    assert duckdb.sql(f"SELECT count(*) FROM '{out}/replications/*/*.parquet'").fetchall() == [
        (240,)
    ]


def test_a_finished_run_is_left_as_it_is(toy, run_inline, out):
    run_inline(toy, out=out)
    before = snapshot(out)
    run_inline(toy, out=out)
    assert snapshot(out) == before


@pytest.mark.parametrize(
    "parts",
    [
        [{"reps": 7}],
        [{"set": {"n": 40}}],
        [{"set": {"shape": "wide"}}],
        [{"methods": ["fussy"]}],
        [{"methods": ["mean"], "reps": 5}, {"methods": ["fussy"], "reps": 9, "set": {"n": 10}}],
    ],
)
def test_extending_gives_the_rows_of_one_run(toy, run_inline, out, expected, rows_of, parts):
    for options in parts:
        run_inline(toy, out=out, **options)
    before = snapshot(out)
    assert rows_of(run_inline(toy, out=out)) == expected
    assert before.items() <= snapshot(out).items()


def test_50_replications_become_100_by_computing_the_rest(toy, run_inline, out, rows_of, tmp_path):
    run_inline(toy, out=out, reps=50)
    assert raysim.prepare(toy, out=out, reps=100).work()["remaining"].tolist() == [200] * 3
    whole = run_inline(toy, out=tmp_path / "whole", reps=100)
    assert rows_of(run_inline(toy, out=out, reps=100)) == rows_of(whole)


def test_a_level_and_a_method_written_later_join_the_run(toy, run_inline, out, rows_of, tmp_path):
    run_inline(toy, out=out, reps=5)
    toy.replace("[10, 40]", "[10, 20, 40]")
    toy.replace("def fussy(", "def late(data):\n    return mean(data[1:])\n\n\ndef fussy(")
    toy.add('[methods.late]\nfunction = "toy_means:late"')
    assert raysim.prepare(toy, out=out, reps=5).work()["remaining"].tolist() == [10, 10, 10, 30]
    whole = run_inline(toy, out=tmp_path / "whole", reps=5)
    assert rows_of(run_inline(toy, out=out, reps=5)) == rows_of(whole)


def test_a_fractional_level_widens_a_column_of_whole_numbers(toy, run_inline, out):
    toy.replace("cell: Cell", "cell")
    toy.replace("[factors]", "[factors]\npause = [0]")
    run_inline(toy, out=out, reps=2)
    run = run_inline(toy, out=out, reps=2, set={"pause": 0.001})
    assert run.status()["remaining"].sum() == 0
    assert pd.read_parquet(out / "estimates/mean")["pause"].value_counts().to_dict() == {
        0: 8,
        0.001: 8,
    }


@pytest.mark.parametrize(
    ("old", "new", "shown"),
    [
        ("seed = 7", "seed = 8", "seed: 7 there, 8 here"),
        ('name = "toy"', 'name = "other"', "name: toy there, other here"),
        ("[0.5, 2]", "[0.5, 3]", r"shape.wide: \[0.5,2\] there, \[0.5,3\] here"),
        ("[factors]", "[factors]\npause = [0]", "factors: n, shape there; pause, n, shape here"),
        ("[factors]", "[settings]\npause = 0.1\n[factors]", "pause: unset there, 0.1 here"),
        ('toy_means:mean"', 'toy_means:mean"\nshrink = 0.5', "mean.shrink: unset there, 0.5 here"),
        ("data[0] > 1", "data[0] > 1.5", "method fussy: its code"),
    ],
)
def test_another_study_is_refused_and_the_run_untouched(toy, run_inline, out, old, new, shown):
    run_inline(toy, out=out, reps=3)
    before = snapshot(out)
    toy.replace(old, new)
    with pytest.raises(RaysimError, match=shown):
        run_inline(toy, out=out)
    assert snapshot(out) == before


@pytest.mark.parametrize("name", ["thesis.docx", "manifest.json"])
def test_a_folder_that_holds_something_else_is_refused(toy, run_inline, out, name):
    out.mkdir()
    (out / name).write_text("{}")
    with pytest.raises(RaysimError, match=f"not a raysim run .{name}"):
        run_inline(toy, out=out)
    assert snapshot(out) == {out / name: b"{}"}


def test_a_study_that_only_fails_stops_and_can_be_mended(toy, run_inline, out):
    toy.add('[methods.broken]\nfunction = "toy_means:broken"')
    with pytest.raises(
        RaysimError, match=r"(?s)all failed.*toy_means.py.*NameError.*raysim replay"
    ) as stop:
        run_inline(toy, out=out, methods=["broken"], reps=10_000)
    assert "runner" not in str(stop.value)
    assert raysim.open_run(out).status()["done"].sum() < 2000
    toy.replace("np.mean(data) + undefined_name", "raysim.Estimate(np.mean(data))")
    run = run_inline(toy, out=out, methods=["broken"], reps=10_000, set={"n": 10})
    assert run.status()["failed"].sum() == 0
    assert run.sql("SELECT count(*) FROM replications WHERE n = 10").iloc[0, 0] == 20_000


@pytest.mark.parametrize("view", ["replications", "estimates"])
def test_a_truncated_file_is_named_and_computed_again(
    toy, run_inline, out, expected, rows_of, view
):
    run = run_inline(toy, out=out)
    victim = largest(out / view / "mean")
    victim.write_bytes(victim.read_bytes()[:-20])
    for ask in (run.status, run.summary):
        with pytest.raises(RaysimError, match=victim.name):
            ask()
    assert rows_of(run_inline(toy, out=out)) == expected


def test_a_flipped_bit_is_never_a_result(toy, run_inline, out, expected, rows_of):
    run = run_inline(toy, out=out)
    victim = largest(out / "replications/mean")
    content = bytearray(victim.read_bytes())
    column = pq.read_metadata(victim).row_group(0).column(7)
    content[column.data_page_offset + column.total_compressed_size - 3] ^= 1
    victim.write_bytes(content)
    assert run.status()["remaining"].sum() == 0
    with pytest.raises(RaysimError, match=victim.name):
        run.summary()
    assert rows_of(run_inline(toy, out=out)) == expected


def test_lost_estimates_are_computed_again(toy, run_inline, out, expected, rows_of):
    run = run_inline(toy, out=out)
    largest(out / "estimates/mean").unlink()
    assert run.status()["remaining"].sum() > 0
    assert rows_of(run_inline(toy, out=out)) == expected


@pytest.mark.parametrize("writes", [0, 1, 2, 3, 4, 5, 9, 30])
def test_a_full_disk_stops_the_run_and_it_resumes(toy, run_inline, out, expected, rows_of, writes):
    room = iter(range(writes))

    def fsync(_):
        if next(room, None) is None:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(os, "fsync", fsync)
        with pytest.raises(RaysimError, match="No space left on device"):
            run_inline(toy, out=out)
    assert not list(out.rglob("*.tmp"))
    assert rows_of(run_inline(toy, out=out)) == expected


def test_of_two_drivers_only_one_may_plan(toy, run_inline, out):
    run_inline(toy, out=out, reps=2)
    late = raysim.prepare(toy, out=out, reps=2).planner
    run_inline(toy, out=out)
    with pytest.raises(RaysimError, match="Another `raysim run`"):
        late.plan([(Span((10, "wide"), ("mean",), 3, 4),)])


def test_names_with_spaces_quotes_and_accents_work(toy, run_inline, out):
    toy.replace("cell: Cell", "cell")
    toy.replace(
        "[factors]", """[settings]\npause = 0\n[factors]\n"größe \\"x\\"" = ["l'été", "a,b"]"""
    )
    toy.replace("[methods.mean]", '[methods."../la moyenne"]')
    run = run_inline(toy, out=out, reps=2)
    rows = run.sql('''SELECT DISTINCT "größe ""x""", method FROM replications''')
    assert ("l'été", "../la moyenne") in set(rows.itertuples(index=False))
    assert len(list((out / "replications").iterdir())) == 3


def test_a_stray_copy_adds_no_rows(toy, run_inline, out, expected, rows_of):
    run = run_inline(toy, out=out)
    original = largest(out / "replications/mean")
    original.with_stem(f"{original.stem} (copy)").write_bytes(original.read_bytes())
    assert rows_of(run) == expected


def test_files_whose_plan_is_lost_are_named(toy, run_inline, out):
    run_inline(toy, out=out)
    last = max((out / "plans").iterdir())
    last.unlink()
    with pytest.raises(RaysimError, match=f"lost the plans of .*{last.stem}"):
        run_inline(toy, out=out)
