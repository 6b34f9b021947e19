"""A replication depends only on its key, whatever habits the study's code has."""

import os
import random
import warnings

import numpy as np
import pytest

import raysim
from raysim import RaysimError
from raysim.design.loading import load
from raysim.runner.replication import Replicator
from raysim.store.records import Span
from tests.services import ray_nodes

PREAMBLE = """
import copy, os, random, warnings
import numpy as np, pandas as pd, pydantic
from scipy import stats
np.random.seed(2024)
RNG = np.random.default_rng(1)
LEGACY, PYTHONS = np.random.RandomState(2), random.Random(3)
NOISE = stats.norm(0, 1)
BANK = np.random.default_rng().normal(size=5)

class Cell(pydantic.BaseModel):
    n: int
    slopes: list[float]

class Sample:
    def __init__(self, values):
        self.values = values
"""
# Each habit adds to `x`, or leaves something behind for whatever runs next.
HABITS = [
    "x += np.random.normal()",
    "x += random.gauss(0, 1)",
    "x += np.random.normal() if x > 1 else 0",
    "x += NOISE.rvs() + stats.t.rvs(5)",
    "x += pd.Series(BANK).sample(2).sum()",
    "x += RNG.normal() + LEGACY.normal() + PYTHONS.random()",
    "x += np.random.default_rng().normal()",
    "saved = random.getstate(); x += random.random(); random.setstate(saved)",
    "x += np.random.normal(); np.random.seed(1); random.seed(1)",
    "x += len(os.getcwd()); os.chdir('..')",
    "x += np.isinf(np.float64(1) / 0); np.seterr(all='raise')",
    "warnings.warn('odd'); warnings.simplefilter('error' if x > 0 else 'ignore')",
    "seen.append(1); x += len(seen)",
]
OF_GENERATORS = ["rng.shuffle(cell.slopes); x += cell.slopes[0]", "cell.n += 1; x += cell.n"]
OF_METHODS = [
    "weights.reverse(); x += weights[0]",
    "x += options.pop('tol', 99.0)",
    "data.values += 1",
]
SETTINGS = "weights = [1.0, 2.0, 3.0]\noptions = { tol = 0.5 }"
TABLES = "[factors]\nn = [3, 5]\n[settings]\nslopes = [0.5, 1.0, 1.5, 2.0]"


def careless_study(write_study, of_generator, *of_methods):
    def body(habits):
        return "".join(f"    {habit}\n" for habit in habits)

    code = f"{PREAMBLE}\ndef generate(cell: Cell, rng, seen=[]):\n    x = rng.normal()\n"
    code += f"{body(of_generator)}    return Sample(np.full(cell.n, x)), {{'mu': 0.0}}\n"
    for k, habits in enumerate(of_methods):
        code += f"def m{k}(data, *, weights: list[float], options: dict, seen=[]):\n"
        code += f"    x = data.values[0]\n{body(habits)}    return {{'mu': x}}\n"
    methods = [f"m{k}\n{SETTINGS}" for k in range(len(of_methods))]
    return write_study(code, *methods, tables=TABLES, reps=30)


def assert_replays_agree(run, reps):
    for rep in reps:
        replay = raysim.replay(run, set={"n": 5}, rep=rep)
        for view, column in (("estimates", "estimate"), ("replications", "message")):
            stored = run.sql(f"FROM {view} WHERE (n, rep) = (5, {rep})")
            here, there = (
                rows.set_index("method")[column].dropna().to_dict()
                for rows in (getattr(replay, view), stored)
            )
            assert here == there


@pytest.mark.parametrize("habit", HABITS + OF_GENERATORS + OF_METHODS)
def test_a_habit_leaves_each_replication_as_it_is_alone(write_study, run_inline, tmp_path, habit):
    of_generator, of_method = (
        [habit] * (habit not in OF_METHODS),
        [habit] * (habit not in OF_GENERATORS),
    )
    run = run_inline(
        careless_study(write_study, of_generator, of_method, of_method), out=tmp_path / "run"
    )
    assert run.status()["failed"].sum() == 0
    assert run.sql("FROM estimates WHERE method = 'm1'")["estimate"].nunique() == 60
    assert_replays_agree(run, [2, 17, 30])


@pytest.fixture(scope="module")
def two_cores():
    with ray_nodes() as nodes:
        nodes.add(cores=2)
        yield nodes.address


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(2))
def test_mixed_habits_give_the_same_rows_however_they_are_run(
    write_study, run_inline, rows_of, two_cores, tmp_path, seed
):
    # The working folder of a cluster's workers is their own, so the study picks one.
    choose = random.Random(seed).sample
    of_methods = [choose(HABITS + OF_METHODS, 6) for _ in range(3)]
    study = careless_study(write_study, choose(HABITS + OF_GENERATORS, 8), *of_methods)
    module = study.with_name("m.py")
    module.write_text(f"{module.read_text()}\nos.chdir(os.path.dirname(__file__))\n")

    one = run_inline(study, out=tmp_path / "one")
    assert one.status()["failed"].sum() == 0
    run_inline(study, out=tmp_path / "two", reps=4, methods=["m1"], set={"n": 5})
    two = raysim.run(study, out=tmp_path / "two", address=two_cores, workers=2, quiet=True)
    assert rows_of(two) == rows_of(one)
    assert_replays_agree(two, choose(range(1, 31), 3))


GLOBAL_DRAWS = """
import numpy as np
from scipy import stats
np.random.seed(2024)
def generate(cell, rng):
    return stats.t.rvs(5, size=cell.n), {"mu": 0.0}
def mean(data):
    return {"mu": data.mean()}
def bootstrap(data):
    np.random.seed(1)
    return {"mu": np.random.choice(data, (50, len(data))).mean()}
"""


@pytest.mark.parametrize("method", ["mean", "bootstrap"])
def test_global_draws_are_distinct_after_an_extension(write_study, run_inline, tmp_path, method):
    study = write_study(GLOBAL_DRAWS, method, reps=200)
    run_inline(study, out=tmp_path / "run")
    rows = run_inline(study, out=tmp_path / "run", reps=400).sql("FROM estimates ORDER BY rep")
    assert rows["estimate"].nunique() == 400
    if method == "mean":
        data = raysim.simulate(study, rep=333)["0"]
        assert data.mean() == pytest.approx(rows["estimate"][332], rel=1e-12)


@pytest.mark.parametrize(
    "use",
    [
        "np.random.normal()",
        "random.random()",
        "np.random.get_state()[1][3]",
        "random.getstate()[1][3]",
    ],
)
def test_a_rare_use_of_a_global_generator_is_seeded_too(write_study, monkeypatch, use):
    code = f"""
        import random, numpy as np
        def generate(cell, rng): return rng.random(), {{}}
        def rare(x): return {{"mu": {use} if x > 0.9 else x}}
    """
    program, _ = load(write_study(code, "rare"))

    def estimates(brief_seconds):
        monkeypatch.setattr("raysim.runner.replication.BRIEF_SECONDS", brief_seconds)
        outcomes = Replicator(program).outcomes(Span((20,), ("rare",), 1, 60))
        return [outcome.estimates["mu"].estimate for [outcome] in outcomes]

    assert estimates(brief_seconds=1e9) == estimates(brief_seconds=0)


def test_a_module_that_is_imported_on_the_way_moves_no_generator(write_study, run_inline, tmp_path):
    code = """
        import numpy as np
        def generate(cell, rng):
            import late
            return np.random.normal() + late.SHIFT, {"mu": 0.0}
        def same(x): return {"mu": x}
    """
    study = write_study(code, "same", tables="[factors]\nn = [5]")
    late = "import numpy as np, warnings; SHIFT = np.random.normal(); np.random.seed(1)"
    study.with_name("late.py").write_text(f"{late}; warnings.warn('once')")
    assert_replays_agree(run_inline(study, out=tmp_path / "run"), [1, 2, 9])


def test_draws_in_compiled_code_are_seeded_too(write_study, run_inline, tmp_path):
    code = """
        import numba, numpy as np
        @numba.njit
        def draw(): return np.random.random()
        def generate(cell, rng): return draw(), {"mu": 0.0}
        def same(x): return {"mu": x}
    """
    run = run_inline(write_study(code, "same", tables="[factors]\nn = [5]"), out=tmp_path / "run")
    assert run.sql("FROM estimates")["estimate"].nunique() == 20
    assert_replays_agree(run, [9])


def test_the_callers_own_state_is_left_alone_and_changes_nothing(write_study, run_inline, tmp_path):
    study = careless_study(write_study, HABITS, HABITS)
    study.with_name("m.py").write_text(
        study.with_name("m.py").read_text().replace("Sample(np", "pd.Series(np")
    )
    run = run_inline(study, out=tmp_path / "run", reps=3)

    def state():
        generators = repr(np.random.get_state(legacy=False)), random.getstate()  # noqa: NPY002
        return generators, os.getcwd(), list(warnings.filters), np.geterr()  # noqa: PTH109

    with np.errstate(all="raise"), warnings.catch_warnings(action="error", category=RuntimeWarning):
        np.random.normal()  # noqa: NPY002
        before = state()
        assert_replays_agree(run, [2])
        with pytest.warns(Warning, match="odd|divide"):
            raysim.simulate(study)
        assert state() == before


def with_generator(write_study, statement):
    code = f"""
        import random, numpy as np
        from numpy.random import default_rng
        from scipy import stats
        def generate(cell, rng, fixed_rng):
            {statement}
            return x, {{"mu": 0.0}}
        def mean(data): return {{"mu": np.mean(data)}}
    """
    return write_study(code, "mean", tables="[factors]\nsd = [0, 1]", reps=5)


@pytest.mark.parametrize(
    "statement",
    [
        "np.random.seed(1); x = np.random.normal(size=9)",
        "random.seed(1); x = random.random()",
        "x = default_rng(42).integers(2, size=9)",
        "x = random.Random(42).random()",
        "x = stats.norm.rvs(size=9, random_state=0)",
        "rng.normal(); x = default_rng(42).normal(size=9)",
        "x = rng.normal() if cell.sd else default_rng(42).normal()",
    ],
)
def test_a_generator_that_seeds_itself_stops_the_run_and_can_be_mended(
    write_study, run_inline, tmp_path, statement
):
    with pytest.raises(RaysimError, match=r"same data in every replication .* Remove that seed"):
        run_inline(with_generator(write_study, statement), out=tmp_path / "run")
    if "cell.sd" not in statement:
        run = run_inline(with_generator(write_study, "x = rng.normal()"), out=tmp_path / "run")
        assert run.sql("FROM estimates")["estimate"].nunique() == 10


@pytest.mark.parametrize(
    "statement",
    [
        "x = 0",
        "x = fixed_rng.normal(size=9)",
        "x = rng.binomial(1, 1e-9)",
        "x = np.random.binomial(1, 1e-9)",
        "np.random.seed(rng.integers(2**32)); x = np.random.binomial(1, 1e-9)",
        "x = default_rng(42).normal(size=9) + rng.normal(0, cell.sd)",
        "x = default_rng(42).integers(2) + np.random.binomial(1, 0.1)",
    ],
)
def test_data_may_repeat_for_good_reasons(write_study, run_inline, tmp_path, statement):
    run = run_inline(with_generator(write_study, statement), out=tmp_path / "run")
    assert run.status()[["done", "failed"]].values.tolist() == [[10, 0]]


STATEFUL = """
import time
ITEMS, CACHE = [1.0, 2.0, 3.0, 4.0], {}
def generate(cell, rng):
    return rng.normal(), {"mu": 0.0}
def rotating(x):
    ITEMS.append(ITEMS.pop(0))
    return {"mu": x + ITEMS[0]}
def caching(x):
    return {"mu": CACHE.setdefault(x, 2 * x), "clock": time.perf_counter_ns() % 1000}
"""


def test_a_modules_variable_may_be_a_cache_but_carry_no_results(write_study, run_inline, tmp_path):
    with pytest.raises(RaysimError, match="keeps changing ITEMS"):
        run_inline(write_study(STATEFUL, "rotating"), out=tmp_path / "rotating")
    run = run_inline(write_study(STATEFUL, "caching"), out=tmp_path / "caching")
    assert run.status()["done"].tolist() == [20]
