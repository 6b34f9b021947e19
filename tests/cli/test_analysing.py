import io
import itertools
import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from typer.testing import CliRunner

from benchmarks.synthetic_run import write_run
from raysim.analysis.terms import named_queries
from raysim.cli.analysing import app
from raysim.errors import RaysimError
from raysim.workflows.results.analyse import open_run

SHAPE = 'l\'été "shape"'
FACTORS = {SHAPE: ["zig zag", "d'été"], "value": [30, 5, 15]}
METHODS = ["slow one", "fast"]
ANOVA = {"outcomes": ["bias_1", "rmse_1"], "formula": f"`{SHAPE}` + value + rate", "type": 1}


def replications(shift=0.0):
    rng = np.random.default_rng(0)
    levels = itertools.product(*FACTORS.values(), range(1, 21), METHODS)
    rows = pd.DataFrame(levels, columns=[*FACTORS, "rep", "method"])
    rows = rows.assign(
        status="ok", seconds=0.5, message=None, error_1=rng.normal(shift, 1, len(rows))
    )
    rows = rows.assign(
        mse_1=rng.uniform(size=len(rows)), rate=rng.uniform(size=len(rows) // 2).repeat(2)
    )
    rows.loc[0, ["status", "message", "error_1", "mse_1", "rate"]] = [
        "error",
        "boom",
        *[np.nan] * 3,
    ]
    return rows


def stored(path, rows):
    estimates = rows.query("status == 'ok'")[[*FACTORS, "rep", "method", "error_1"]]
    estimates = estimates.rename(columns={"error_1": "estimate"}).assign(
        parameter="μ", truth=0.0, se=1.0
    )
    chunks = [(rows[rows["rep"] % 4 == k], estimates[estimates["rep"] % 4 == k]) for k in range(4)]
    return str(write_run(path, chunks, factors=FACTORS, methods=METHODS, reps=20, anova=ANOVA))


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return stored(tmp_path_factory.mktemp("run"), replications())


def raysim(*arguments, columns=100):
    return CliRunner().invoke(app, arguments, env={"COLUMNS": str(columns)}, catch_exceptions=False)


def test_summary_keeps_the_studys_order_and_counts_failures(run):
    text = raysim("summary", run, "--measure", "bias_1", "--format", "csv").stdout
    summary = pd.read_csv(io.StringIO(text))
    keys = [*FACTORS, "method"]
    assert list(summary[keys].itertuples(False, None)) == list(
        itertools.product(*FACTORS.values(), METHODS)
    )
    assert list(summary["failed"]) == [1] + [0] * 11
    errors = replications().groupby(keys, sort=False)["error_1"]
    assert_allclose(
        summary[["bias_1", "bias_1_mcse", "bias_1_n"]], errors.agg(["mean", "sem", "count"])
    )


@pytest.mark.parametrize("command", ["summary", "anova"])
def test_tables_fit_the_terminal(run, command):
    text = raysim(command, run, columns=80).stdout
    assert "rmse_1" in text
    assert max(map(len, text.splitlines())) <= 80


def test_every_call_gives_the_same_digits(run):
    assert (
        len({raysim("summary", run, "--by", SHAPE, "--format", "json").stdout for _ in range(3)})
        == 1
    )


def test_anova_without_flags_gives_the_studys_tables_for_each_method(run):
    table = pd.DataFrame(json.loads(raysim("anova", run, "--format", "json").stdout))
    assert list(table[["outcome", "method", "term"]].itertuples(False, None)) == list(
        itertools.product(ANOVA["outcomes"], METHODS, [SHAPE, "value", "rate", "Residuals"])
    )


def test_anova_of_replications_crosses_the_studys_formula_with_method(run):
    result = raysim("anova", run, "--level", "replication")
    assert "value:method" in result.stdout
    assert "Note: 1 of 120 replications" in result.stderr


def test_sql_takes_a_query_a_file_or_a_name(run, tmp_path):
    query = 'SELECT sum(rep) AS total FROM replications WHERE "l\'été ""shape""" = \'d\'\'été\''
    (tmp_path / "mine.sql").write_text(query, encoding="utf-8")
    for given in [query, str(tmp_path / "mine.sql")]:
        assert raysim("sql", run, given, "--format", "csv").stdout == "total\n1260\n"
    assert "boom" in raysim("sql", run, "failures").stdout


@pytest.mark.parametrize("name", named_queries())
def test_every_named_query_runs(run, name):
    assert len(open_run(run).sql(name))


def test_the_headline_is_short(run):
    assert open_run(run).headline().names == ANOVA["outcomes"]


def test_a_summary_leads_with_the_outcomes_and_names_what_it_leaves_out(tmp_path):
    rows = replications()
    rows = rows.assign(**{f"extra_{k}": rows["mse_1"] for k in range(16)})
    many = stored(tmp_path, rows)
    brief = raysim("summary", many, "--format", "markdown")
    header = [name.strip() for name in brief.stdout.splitlines()[0].split("|")]
    assert header[-5:-1] == ["failed", "bias_1", "rmse_1", "rate"]
    assert "extra_15" in brief.stderr
    assert "extra_15" in raysim("summary", many, "--all").stdout
    assert "extra_15_mcse" in raysim("summary", many, "--format", "csv").stdout


def test_each_methods_tables_come_together_and_pdflatex_can_read_them(run):
    titles = [line for line in raysim("anova", run).stdout.splitlines() if "outcome:" in line]
    assert titles == [f"outcome: {y}, method: {m}" for m in METHODS for y in ANOVA["outcomes"]]
    assert not set("ηω²") & set(raysim("anova", run, "--format", "latex").stdout)


def test_a_parameter_of_one_method_has_no_term_for_method(tmp_path):
    rows = ["n,rep,method,parameter,estimate"] + [
        f"{n},{rep},{method},{parameter},{n * rep % 5 + len(method)}"
        for n, rep in itertools.product([1, 2, 3], [1, 2, 3])
        for method, parameter in [("a", "both"), ("bb", "both"), ("a", "own")]
    ]
    (tmp_path / "theirs.csv").write_text("\n".join(rows))
    flags = ["--factors", "n", "--truth", "both=0,own=0", "--outcome", "bias", "--format", "csv"]
    result = raysim("anova", str(tmp_path / "theirs.csv"), *flags)
    terms = pd.read_csv(io.StringIO(result.stdout)).groupby("parameter")["term"].agg(list)
    assert terms.to_dict() == {"both": ["n", "method", "n:method"], "own": ["n"]}
    assert "can't be estimated" not in result.stderr


def test_a_mistyped_run_gets_those_nearby(tmp_path):
    stored(tmp_path / "mine", replications())
    for given in (tmp_path, tmp_path / "mien"):
        with pytest.raises(RaysimError, match=f"such as {tmp_path / 'mine'}"):
            raysim("summary", str(given))


def test_diff_exits_with_1_only_if_something_differs(run, tmp_path):
    assert raysim("diff", run, run).exit_code == 0
    result = raysim("diff", run, stored(tmp_path, replications(shift=0.1)))
    assert result.exit_code == 1
    assert "bias_1" in result.stdout
    assert " paired comparisons differ" in result.stderr


def test_a_study_needs_no_factors(tmp_path):
    rows = pd.DataFrame({"rep": [1, 2, 3], "method": "only", "status": "ok", "y": [1.0, 2, 6]})
    run = open_run(write_run(tmp_path, [(rows, None)], methods=["only"], reps=3))
    assert list(run.headline().wide().loc[0, ["reps", "failed", "y"]]) == [3, 0, 3.0]
    assert not run.diff(run)["differs"].any()


def test_no_metric_takes_the_column_of_another_number(tmp_path):
    metrics = {"failed": 0.5, "y": 1.0, "y_n": 7.0}
    rows = pd.DataFrame({"rep": [1, 2, 3], "method": "only", "status": "ok", **metrics})
    run = open_run(write_run(tmp_path, [(rows, None)], methods=["only"], reps=3))
    row = run.summary().iloc[0]
    assert list(row[["failed", "mean_failed", "y_n", "mean_y_n"]]) == [0, 0.5, 3, 7]
    assert not open_run(run).diff(tmp_path)["differs"].any()


def test_a_file_is_described_by_flags(tmp_path):
    (tmp_path / "theirs.csv").write_text("n,set,b\n5,1,1\n5,2,3\n")
    flags = ["--factors", "n", "--columns", "rep=set,estimate=b", "--truth", "0.5"]
    text = raysim("summary", str(tmp_path / "theirs.csv"), *flags).stdout
    assert "1.5 (1.0)" in text
    assert "()" not in text.replace(" ", "")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["summary", "--by", "valeu"], "Did you mean 'value'"),
        (["summary", "--measure", "rmse1"], "Did you mean 'rmse_1'"),
        (["summary", "--versus", "fats"], "Did you mean 'fast'"),
        (["summary", "--truth", "1"], "only a file takes --truth"),
        (["anova", "--type", "4"], "Choose 1, 2 or 3"),
        (["anova", "--outcome", "empirical_se", "--level", "replication"], "Use --level cell"),
        (["sql", "failurs"], "Did you mean 'failures'"),
        (["sql", "absent.sql"], "Can't read absent.sql"),
        (["sql", "SELECT eror_1 FROM replications"], "error_1"),
    ],
)
def test_bad_input_is_explained(run, arguments, message):
    with pytest.raises(RaysimError, match=message):
        raysim(arguments[0], run, *arguments[1:])


@pytest.mark.parametrize("command", ["summary", "anova", "diff"])
def test_a_damaged_file_is_named(run, tmp_path, command):
    damaged = stored(tmp_path, replications())
    victim = next(tmp_path.glob("replications/fast/*.parquet"))
    victim.write_bytes(victim.read_bytes()[:200])
    with pytest.raises(RaysimError, match=f"Damaged.*{victim.name}"):
        raysim(command, damaged, *[run] * (command == "diff"))


def test_a_run_of_failures_has_a_summary_and_a_headline(tmp_path):
    rows = replications()[[*FACTORS, "rep", "method"]].assign(status="error")
    run = open_run(
        write_run(tmp_path, [(rows, None)], factors=FACTORS, methods=METHODS, reps=20, anova=ANOVA)
    )
    assert list(run.summary()["failed"]) == [20] * 12
    assert run.headline().wide()["failed"].sum() == 240


def test_diff_exits_with_1_for_a_lost_method_unless_told_otherwise(run, tmp_path):
    fewer = stored(tmp_path, replications().query("method == 'fast'"))
    result = raysim("diff", run, fewer)
    assert result.exit_code == 1
    assert "missing" in result.stdout
    assert "--intersection" in result.stderr
    assert raysim("diff", run, fewer, "--intersection").exit_code == 0
    assert raysim("diff", fewer, run).exit_code == 0


@pytest.mark.parametrize("wild", [["b"], ["b", "c"]])
def test_a_wild_method_does_not_round_the_others_away(tmp_path, wild):
    rows = pd.DataFrame(itertools.product("abc", [1, 2]), columns=["method", "rep"])
    rows["y"] = np.tile([0.011, 0.014], 3) * np.where(rows["method"].isin(wild), 1e9, 1)
    rows.to_csv(tmp_path / "theirs.csv", index=False)
    text = " ".join(raysim("summary", str(tmp_path / "theirs.csv")).stdout.split()).replace(
        "( ", "("
    )
    assert "a 2 0 0.0125 (0.0015)" in text
    assert "b 2 0 12500000 (1500000)" in text


@pytest.mark.parametrize("levels", [[0.00011, 0.00012], [1 / 3, 0.3333333], ["a b", "a\tb"]])
def test_distinct_levels_print_distinctly(tmp_path, levels):
    rows = pd.DataFrame(itertools.product(levels, [1, 2]), columns=["level", "rep"])
    chunks = [(rows.assign(method="m", status="ok", y=1.0), None)]
    run = str(write_run(tmp_path, chunks, factors={"level": levels}, methods=["m"], reps=2))
    query = "SELECT DISTINCT level FROM replications"
    for command, *flags in ["summary"], ["summary", "--long", "--measure", "y"], ["sql", query]:
        *_, first, second = raysim(command, run, *flags).stdout.splitlines()
        assert first != second


@pytest.mark.parametrize("truth", [0.5, np.nan])
def test_the_headline_of_a_power_study_has_its_rejection_rate(tmp_path, truth):
    rows = pd.DataFrame({"rep": [1, 2, 3, 4], "method": "t"})
    tests = rows.assign(parameter="d", truth=truth, estimate=rows["rep"] / 4, se=0.3)
    chunks = [(rows.assign(status="ok"), tests.assign(p=[0.5, 0.01, 0.01, 0.01]))]
    table = open_run(write_run(tmp_path, chunks, methods=["t"], reps=4)).headline().wide()
    assert table["rejection"].item() == 0.75


@pytest.mark.parametrize("flags", [[], ["--across", "method"]])
def test_a_latex_table_says_what_its_parentheses_hold(run, flags):
    table = raysim("summary", run, "--measure", "bias_1", "--format", "latex", *flags).stdout
    assert "Monte Carlo standard errors are in parentheses." in table


def test_a_table_of_metrics_alone_names_no_parameter(run):
    assert "parameter" not in raysim("diff", run, run, "--all", "--measure", "rate").stdout
    pages = CliRunner().invoke(app, ["summary", run, "--all"], env={"COLUMNS": "70"}).stdout
    assert "parameter: μ" in pages
    assert "nan" not in pages
