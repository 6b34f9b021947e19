"""How `raysim run` ends: a short table, the page, and what to try next."""

from raysim.cli.printing import caveats, print_summary, say
from raysim.errors import listed
from raysim.quoting import shell_word
from raysim.tables.formats import Format


def prepare_report() -> None:
    """Have the page's drawing library bundled while the run starts."""
    from raysim.report.vega import drawing_library

    drawing_library()


def close_run(location: str, format: Format, *, report: bool) -> None:
    from raysim.workflows.results.analyse import open_run

    run, where = open_run(location), shell_word(location)
    try:
        with caveats():
            print_summary(summary := run.headline(), format)
            varied = (name for name, factor in run.study.factors.items() if len(factor.levels) > 1)
            if pooled := [name for name in varied if name not in summary.labels]:
                say(f"These are means over the levels of {listed(pooled)}.")
    finally:
        # The page is worth having even if the table could not be printed.
        if report:
            # The charting libraries are slow to import, and the table should not wait for them.
            from raysim.workflows.results.reporting import write_report

            say(f"\nReport: {write_report(run.store)}")
    query = shell_word("FROM replications LIMIT 5")
    commands = ["status {}", "summary {}", "anova {}", f"sql {{}} {query}"]
    say("Next:" if report else f"\nNext:\n  raysim report {where}")
    for command in commands:
        say(f"  raysim {command.format(where)}")
