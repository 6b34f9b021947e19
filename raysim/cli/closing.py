"""How `raysim run` ends: a short table, the page, and what to try next."""

import shlex

from raysim.cli.printing import caveats, print_summary, say
from raysim.tables.formats import Format


def close_run(location: str, format: Format, *, report: bool) -> None:
    from raysim.workflows.analyse import open_run

    where = shlex.quote(location)
    try:
        with caveats():
            print_summary(open_run(location).headline(), format)
    finally:
        # The page is worth having even if the table could not be printed.
        if report:
            # The charting libraries are slow to import, and the table should not wait for them.
            from raysim.workflows.reporting import write_report

            say(f"\nReport: {write_report(location)}")
    commands = ["status {}", "summary {}", "anova {}", "sql {} 'FROM replications LIMIT 5'"]
    say("Next:" if report else f"\nNext:\n  raysim report {where}")
    for command in commands:
        say(f"  raysim {command.format(where)}")
