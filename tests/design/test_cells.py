import pytest

import raysim
from raysim import RaysimError
from raysim.design.loading import load


def say(toy, line):
    toy.replace("reps = 20", f"reps = 20\n{line}")


def cells(toy, **changes):
    study = load(toy, changes)[0].study
    assert study.n_cells == len(list(study.cells()))
    return list(study.cells())


def test_excluded_cells_are_left_out(toy):
    say(toy, 'exclude = [{ n = 10, shape = ["wide"] }]')
    assert cells(toy) == [(10, "standard"), (40, "standard"), (40, "wide")]
    assert cells(toy, n="10,20") == [(10, "standard"), (20, "standard"), (20, "wide")]
    with pytest.raises(RaysimError, match="leaves out every one"):
        cells(toy, n=10, shape="wide")


@pytest.mark.parametrize("table", ["[{ n = 10, pause = 0 }, { n = 40, pause = 0.5 }]", '"c.csv"'])
def test_a_table_of_cells_is_crossed_with_the_other_factors(toy, table):
    toy.path.with_name("c.csv").write_text("n;pause\n10;0\n40;0.5\n")
    say(toy, f"cells = {table}")
    assert cells(toy, shape="wide") == [(0.0, 10, "wide"), (0.5, 40, "wide")]
    assert cells(toy, n=40) == [(0.5, 40, "standard"), (0.5, 40, "wide")]
    with pytest.raises(RaysimError, match="No row of `cells` has n=20"):
        cells(toy, n=20)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ('exclude = [{ shape = "wid" }]', "exclude: .*Did you mean 'wide'"),
        ('exclude = [{ shap = "wide" }]', "exclude: .*Did you mean 'shape'"),
        ("exclude = [{}]", "exclude.0"),
        ('common = ["m"]', "common: Unknown factor 'm'"),
        ("cells = [{ n = 11 }]", "row 1: Unknown level of n: '11'"),
        ("cells = [{ n = 10 }, { n = 10.0 }]", "row 2 repeats"),
        ('cells = [{ n = 10 }, { shape = "wide" }]', "row 2 must name the same factors"),
        ("cells = 3", "cells is 3"),
        ('cells = "absent.csv"', "absent.csv"),
        ("cell = []", "Did you mean 'cells'"),
    ],
)
def test_a_mistake_names_its_key(toy, line, message):
    say(toy, line)
    with pytest.raises(RaysimError, match=message):
        load(toy)


def test_a_huge_design_is_refused_unless_its_cells_are_listed(toy):
    toy.replace("cell: Cell", "cell")
    names = "abcdefgh"
    toy.replace("[factors]", "\n".join(["[factors]", *(f"{k} = {[*range(99)]}" for k in names)]))
    say(toy, "exclude = [{ a = 0 }]")
    with pytest.raises(RaysimError, match="the limit is 1,000,000"):
        load(toy)
    say(toy, f"cells = [{{ {', '.join(f'{k} = 1' for k in names)} }}]")
    assert len(cells(toy)) == 4


@pytest.mark.slow
def test_a_run_grows_by_the_cells_that_were_asked_for(toy, run_inline, rows_of, tmp_path):
    whole = rows_of(run_inline(toy, out=tmp_path / "whole", reps=3))
    rule = 'cells = [{ n = 10, shape = "wide" }, { n = 40, shape = "standard" }]'
    say(toy, rule)
    for n in (10, 40):
        run = run_inline(toy, out=tmp_path / "run", reps=3, set={"n": n})
    assert run.status()[["total", "remaining"]].values.tolist() == [[6, 0]] * 3
    assert len(run.summary(measures="bias").query("method == 'mean'")) == 2
    toy.replace(rule, "")
    assert rows_of(run_inline(toy, out=tmp_path / "run", reps=3)) == whole


def test_common_factors_share_their_random_numbers(toy, run_inline, tmp_path):
    def shared():
        short, long = (raysim.simulate(toy, set={"n": n}, rep=2)["0"] for n in (10, 40))
        return (short == long[:10]).all()

    assert not shared()
    run_inline(toy, out=tmp_path / "run", reps=1)
    say(toy, 'common = ["n"]')
    assert shared()
    with pytest.raises(RaysimError, match="common: none there; n here"):
        run_inline(toy, out=tmp_path / "run")


def test_the_fixed_stream_is_the_same_in_every_cell_and_replication(toy):
    toy.replace("(cell: Cell, rng)", "(cell: Cell, rng, fixed_rng)")
    toy.replace("rng.normal(*cell.shape, cell.n)", "[fixed_rng.random(), rng.random()]")

    def draws(**options):
        return raysim.simulate(toy, **options)["0"].tolist()

    fixed, free = zip(draws(), draws(rep=2), draws(set={"n": 40}), strict=True)
    assert (len(set(fixed)), len({*fixed, *free})) == (1, 4)
    assert draws(seed=8)[0] != fixed[0]
    say(toy, "fixed_seed = 7")
    assert draws(seed=8)[0] == fixed[0]


@pytest.mark.parametrize(
    ("entry", "message"),
    [('"1,000"', "size has numbers and also '1,000'"), ("", "Row 2 .* has no size")],
)
def test_an_entry_that_would_spoil_a_column_of_cells_is_named(toy, entry, message):
    toy.path.with_name("cells.csv").write_text(f"n,size\n10,200\n40,{entry}\n")
    say(toy, 'cells = "cells.csv"')
    with pytest.raises(RaysimError, match=message):
        load(toy)


@pytest.mark.parametrize("table", ["[factors]", "[settings]"])
@pytest.mark.parametrize("line", ['common = ["n"]', "exclude = [{ n = 10 }]"])
def test_a_key_below_a_table_is_not_taken_for_a_factor_or_setting(toy, table, line):
    toy.replace("[factors]", "[settings]\n[factors]")
    toy.replace(table, f"{table}\n{line}")
    with pytest.raises(RaysimError, match="Move it above the first table"):
        load(toy)
