"""`seconds` is a method's own time."""

SLOW_TO_COMPILE = """
    import time
    import numba
    from numba.extending import overload

    def doubled(x): ...

    @overload(doubled)
    def _(x):
        time.sleep(0.5)
        return lambda x: 2 * x

    @numba.njit
    def kernel(x): return doubled(x)

    def generate(cell, rng): return rng.normal(), {}

    def compiled(data):
        time.sleep(0.02)
        return {"twice": kernel(data)}
"""


def test_seconds_leave_out_compiling_and_nothing_else(run_inline, write_study, tmp_path):
    run = run_inline(write_study(SLOW_TO_COMPILE, "compiled", reps=2), out=tmp_path / "run")
    rows = run.sql("FROM replications")
    assert rows["status"].tolist() == ["ok", "ok"]
    assert rows["seconds"].between(0.02, 0.5).all()
