"""The report of a run, finished or not."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace

import pandas as pd

from raysim.analysis.results import ALPHA, Results, natural
from raysim.analysis.slips import slips
from raysim.analysis.terms import named_queries
from raysim.design.study import Study
from raysim.report import account, performance
from raysim.report.blocks import Block, Bullets, Notice, Section, Table, Views
from raysim.report.choosing import Names
from raysim.report.contrasts import method_comparison
from raysim.report.effects import HEADINGS, effects
from raysim.report.intervals import zip_plots
from raysim.report.measured import Measured, measure
from raysim.report.notes import Notes
from raysim.report.page import Page
from raysim.report.published import published_comparison
from raysim.report.wording import Wording, counted, measure_parts
from raysim.store.reading import Store

MOST_MESSAGES = 100
LONGEST_MESSAGE = 500

_COLUMNS = [
    ("measure", "Outcome"),
    ("parameter", "Estimand"),
    ("parameter", "Outcome"),
    ("estimand", "Outcome"),
    ("reps", "Converged"),
]


def run_page(
    store: Store, results: Results, notes: Notes, original: Study | None, *, abridge: bool
) -> Page:
    """`original` is the built-in study that the notes came with, if they did."""
    study, progress = store.study, _progress(results, store.revision.total)
    provenance = Section("Provenance", [account.provenance(store)])
    if not results.connection.execute("SELECT rep FROM replications LIMIT 1").fetchall():
        overview = _overview(study, Wording(study, notes, []), progress)
        return Page(study.name, study.description, [Section("Overview", overview), provenance])
    measured = measure(study, notes, results, abridge=abridge)
    anova = effects(measured, study.anova)
    paper = notes.published
    reversals, comparison = method_comparison(measured)
    overview = [*_overview(study, measured.words, progress), *_omissions(measured)]
    overview += [*map(Notice, slips(results)), *reversals, *anova.headline]
    sections = [
        Section("Overview", overview),
        Section("Performance", performance.performance_figures(measured)),
        Section("Effect sizes", anova.details),
        Section("Comparison of methods", comparison),
        Section("Intervals", zip_plots(measured)),
        Section(
            "Published results",
            published_comparison(measured, study, paper, original) if paper else [],
        ),
        Section("Summary by cell", performance.summary_tables(measured)),
        Section("Convergence and time", [*_messages(measured), *performance.effort(measured)]),
        Section("Draft methods paragraph", [_methods_paragraph(study, notes, measured, results)]),
        provenance,
    ]
    if results.alpha != ALPHA:
        sections = [_at_level(section, results.alpha) for section in sections]
    return Page(study.name, study.description, sections, _names(measured))


def _at_level(section: Section, alpha: float) -> Section:
    """Figures and tables leave their page, so each must name a level that is not the usual one."""
    remark = f"Rejection rates and coverage are for α = {alpha:g}."
    if section.title in ("Convergence and time", "Provenance"):
        return section
    blocks = [
        replace(block, caption=f"{block.caption} {remark}")
        if isinstance(block, Table | Views) and block.name != "status"
        else block
        for block in section.blocks
    ]
    return Section(section.title, blocks)


def _names(measured: Measured) -> Names:
    """The words for each factor, method, measure and parameter, and for the analyses' columns."""
    words, names = measured.words, defaultdict[str, list[str]](list)
    pairs = [*words.factors.items(), *words.methods.items(), *HEADINGS.items(), *_COLUMNS]
    outcomes = measured.summary.measures[["measure", "parameter"]].drop_duplicates()
    for name, parameter in outcomes.itertuples(index=False):
        kind, subject = measure_parts(name)
        outcome, estimand = words.outcome(name, parameter), parameter or subject
        pairs += [(name, outcome), (name, words.outcome(name))]
        pairs += [(kind, outcome), (kind, words.outcome(kind))] if kind else []
        pairs += [(name, words.outcome(kind, subject))] if subject else []
        pairs += [(estimand, outcome), (estimand, words.estimand(estimand))] if estimand else []
    for name, word in pairs:
        names[name].append(word)
    return dict(names)


def _progress(results: Results, total: Callable[[str], int]) -> pd.DataFrame:
    """The replications of each method. `total` gives those that are planned."""
    found = results.connection.execute(
        "SELECT method, count(*) AS done, count(*) FILTER (status <> 'ok') AS failed, "
        "count(message) FILTER (status = 'ok') AS warned FROM replications GROUP BY method"
    ).df()
    methods = pd.Index(results.design["method"].cat.categories, name="method")
    return (
        found.set_index("method")
        .reindex(methods, fill_value=0)
        .reset_index()
        .assign(total=list(map(total, methods)))
    )


def _overview(study: Study, words: Wording, progress: pd.DataFrame) -> list[Block]:
    total, done, failed = (int(progress[name].sum()) for name in ("total", "done", "failed"))
    failures = f"{failed:,} failed ({100 * failed / done:.3g}%)" if failed else "none failed"
    blocks: list[Block] = [
        f"{counted(study.n_cells, 'cell')} and {counted(len(study.methods), 'method')}. "
        f"Of {counted(total, 'replication')} in all, {done:,} ran and {failures}."
    ]
    if done < total:
        blocks.append(
            Notice(
                "This run is unfinished, and the page shows what it has so far. "
                "Repeat its “raysim run” command to finish it."
            )
        )
    if failed and failed == done:
        blocks.append(Notice("Every replication failed. “Convergence and time” gives the reasons."))
    headings = {"total": "Planned", "done": "Run", "failed": "Failed", "warned": "With a warning"}
    table = progress[list(headings)].rename(columns=headings)
    table.insert(0, "Method", progress["method"].map(words.methods))
    caption = "Replications by method. Measures leave out those that failed."
    return [*blocks, account.design_facts(study, words), Table("status", caption, table)]


def _omissions(measured: Measured) -> list[Block]:
    if not measured.extent.omissions:
        return []
    notice = (
        "The run is too large for one page, so this page leaves some of it out. “raysim summary”, "
        "“raysim anova” and “raysim export” leave nothing out."
    )
    return [Notice(notice), Bullets(measured.extent.omissions)]


def _messages(measured: Measured) -> list[Block]:
    query = f"{named_queries()['messages']} LIMIT {MOST_MESSAGES}"
    rows = measured.extent.analysed.connection.execute(query).df()
    if rows.empty:
        return []
    columns = {
        "Method": rows["method"].map(measured.words.methods),
        "Status": rows["status"].replace("ok", "warning").str.replace("_", " "),
        "Replications": rows["replications"],
        "Message": rows["message"].astype("str").str[:LONGEST_MESSAGE],
    }
    caption = f"Errors, then warnings, commonest first. At most {MOST_MESSAGES} are listed."
    return [Table("messages", caption, pd.DataFrame(columns))]


def _methods_paragraph(study: Study, notes: Notes, measured: Measured, results: Results) -> str:
    counts = measured.counts["tried"]
    least = counts.min() if len(counts) == len(results.design) else 0
    reps = counted(counts.max(), "replication")
    level = f" Tests and intervals were at α = {results.alpha:g}." * (results.alpha != ALPHA)
    paragraph = account.methods_paragraph(
        study,
        notes,
        measured.words,
        measured.measures,
        sorted(results.parameter_names(), key=natural),
        reps if least == counts.max() else f"from {least:,} to {reps}",
    )
    return paragraph + level
