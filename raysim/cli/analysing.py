"""`raysim summary`, `anova`, `sql` and `diff`."""

from typing import Annotated, Literal

import typer

from raysim.cli import results_options as results
from raysim.cli.flag_groups import Sectioned
from raysim.cli.options import AcrossOption, AlphaOption, FormatOption, MethodOption, names
from raysim.cli.printing import (
    FOR_PROGRAMS,
    caveats,
    print_pages,
    print_summary,
    print_table,
    say,
    width,
)
from raysim.errors import listed
from raysim.tables.formats import Format

app = typer.Typer()

MOST_MEASURES = 16
"""With more than this, a summary for reading shows only the main ones unless asked."""

Source = Annotated[
    str, typer.Argument(metavar="RUN", help="A run, or a file of results from other software.")
]
Measures = Annotated[
    list[str] | None, typer.Option("--measure", metavar="M1,M2", help="Only these measures.")
]
Parameters = Annotated[
    list[str] | None, typer.Option(metavar="P1,P2", help="Only these named estimates.")
]
ByElement = Annotated[
    bool, typer.Option("--by-element", help="Treat each element of an array as a parameter.")
]
Drop = Annotated[
    Literal["method", "all"],
    typer.Option(help="Leave a failed replication out for its own method, or for all methods."),
]


@app.command(cls=Sectioned)
@results.flags
def summary(
    context: typer.Context,
    run: Source,
    by: Annotated[
        list[str] | None, typer.Option(metavar="F1,F2", help="Average over all other factors.")
    ] = None,
    measure: Measures = None,
    method: MethodOption = None,
    parameter: Parameters = None,
    by_element: ByElement = False,
    versus: Annotated[
        str | None, typer.Option(metavar="METHOD", help="Paired differences from this method.")
    ] = None,
    drop: Drop = "method",
    across: AcrossOption = None,
    alpha: AlphaOption = 0.05,
    long: Annotated[bool, typer.Option("--long", help="Give each measure a row.")] = False,
    everything: Annotated[bool, typer.Option("--all", help="Show every measure.")] = False,
    format: FormatOption = Format.TABLE,
) -> None:
    """Bias, RMSE and the other measures, with their Monte Carlo standard errors."""
    with caveats():
        source = results.opened(run, context)
        found = source.summarise(
            names(by),
            measures=names(measure),
            versus=versus,
            drop=drop,
            methods=names(method),
            parameters=names(parameter),
            by_element=by_element,
            alpha=alpha,
        )
        spanned = names(across) or []
        if long:
            table = found.spread(found.long(), spanned) if spanned else found.long()
            print_table(table, format, source.factors)
        elif measure or format in FOR_PROGRAMS:
            print_summary(found, format, spanned)
        else:
            main = source.main_measures(found.names)
            others = [name for name in found.names if name not in (*main, "convergence")]
            brief = len(found.names) > MOST_MEASURES and not everything
            print_summary(found.only(main if brief else main + others), format, spanned)
            if brief:
                say(f"--all or --measure also gives: {listed(others, 50)}.")


@app.command(cls=Sectioned)
@results.flags
def anova(
    context: typer.Context,
    run: Source,
    outcome: Annotated[
        list[str] | None, typer.Option(metavar="Y1,Y2", help="The measures to explain.")
    ] = None,
    formula: Annotated[str | None, typer.Option(help="Such as 'a * b + covariate'.")] = None,
    type: Annotated[
        int | None, typer.Option(metavar="1|2|3", help="The type of the sums of squares.")
    ] = None,
    level: Annotated[
        Literal["cell", "replication"], typer.Option(help="What one observation is.")
    ] = "cell",
    error: Annotated[
        Literal["monte-carlo", "residual"] | None,
        typer.Option(help="What to test against. Default: with a formula, the residual."),
    ] = None,
    method: MethodOption = None,
    parameter: Parameters = None,
    by_element: ByElement = False,
    drop: Drop = "method",
    alpha: AlphaOption = 0.05,
    format: FormatOption = Format.TABLE,
) -> None:
    """Factorial ANOVA with effect sizes. Without flags, the tables that the study asks for."""
    from raysim.analysis.display import anova_pages

    with caveats():
        table = results.opened(run, context).anova(
            names(outcome),
            formula=formula,
            type=type,
            level=level,
            methods=names(method),
            parameters=names(parameter),
            by_element=by_element,
            drop=drop,
            error=error,
            alpha=alpha,
        )
        if format in FOR_PROGRAMS:
            print_table(table, format)
        else:
            print_pages(anova_pages(table, width(format)), format)
            if "p_adjusted" in table:
                say("Terms are tested against Monte Carlo error. Adjusted p allows for all tests.")


@app.command(cls=Sectioned)
@results.flags
def sql(
    context: typer.Context,
    run: Source,
    query: Annotated[
        str,
        typer.Argument(help="SQL, a .sql file, or a name: summary, failures, messages or timing."),
    ],
    format: FormatOption = Format.TABLE,
) -> None:
    """Query the views `replications` and `estimates` with DuckDB."""
    with caveats():
        source = results.opened(run, context)
        print_table(source.sql(query), format, source.factors)


@app.command()
def diff(
    before: Annotated[str, typer.Argument(metavar="RUN", help="The baseline.")],
    after: Annotated[str, typer.Argument(metavar="RUN", help="The run to compare with it.")],
    measure: Measures = None,
    alpha: Annotated[float, typer.Option(help="The chance of any false alarm.")] = 0.05,
    intersection: Annotated[
        bool, typer.Option("--intersection", help="Compare only what both runs have.")
    ] = False,
    everything: Annotated[bool, typer.Option("--all", help="Also show what agrees.")] = False,
    format: FormatOption = Format.TABLE,
) -> None:
    """What differs beyond Monte Carlo error, or is missing. Then the exit status is 1."""
    from raysim.analysis.display import diff_page
    from raysim.workflows.results.analyse import open_run

    with caveats():
        tests = open_run(before).diff(
            after, measures=names(measure), alpha=alpha, intersection=intersection
        )
        shown = tests if everything else tests[tests["differs"]]
        if format in FOR_PROGRAMS:
            print_table(shown, format)
        elif len(shown):
            print_pages([diff_page(shown)], format)
    pairing = "paired" if tests["paired"].all() else "unpaired"
    made = tests.loc[~tests["missing"], "differs"]
    say(f"{made.sum():,} of {len(made):,} {pairing} comparisons differ beyond Monte Carlo error.")
    if lacking := tests["missing"].sum():
        say(
            f"{after} lacks {lacking:,} of the baseline's values. "
            "To compare only what both have, add --intersection."
        )
    raise typer.Exit(int(tests["differs"].any()))
