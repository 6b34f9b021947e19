"""The sections of the page of a test."""

import pandas as pd

from raysim.report.assessment import verdict
from raysim.report.assessment.findings import Findings
from raysim.report.blocks import Block, Bullets, Facts, Folded, Notice, Section, Table, Views
from raysim.report.charts import items as charts
from raysim.report.page import Page

_MOST_NAMED, _MOST_ROWS = 8, 5000
_MOMENTS = ("mean", "gap", "sd")
_FIT = {
    "proportion": "Share of the top score",
    "item_rest": "Item-rest correlation",
    "infit": "Infit",
    "outfit": "Outfit",
    "rmsd": "RMSD",
    "s_x2": "S-X²",
    "s_x2_df": "df",
    "s_x2_p": "p",
}


def assessment_page(found: Findings) -> Page:
    concerns = verdict.on_items(found)
    sections: dict[str, list[Block]] = {
        "In short": _summary(found, concerns),
        "Persons and items": _wright_map(found),
        "Item curves": _curves(found, list(concerns)),
        "Precision": _information(found),
        "From raw score to scale score": _raw_scores(found),
        "The population": _population(found.distribution),
        "Item statistics": _statistics(found),
        "The fit": [
            Facts(found.facts),
            *found.notes,
            *(_table(name, f"The {name}.", rows) for name, rows in found.parameters.items()),
        ],
    }
    subtitle = f"{found.facts['Persons']} persons and {found.facts['Items']} items"
    return Page("A test", subtitle, [Section(*each) for each in sections.items()])


def _summary(found: Findings, concerns: dict[str, str]) -> list[Block]:
    blocks: list[Block] = [*map(Notice, found.problems), *verdict.on_reliability(found)]
    lines = [f"{item}: {reasons}." for item, reasons in concerns.items()]
    if lines:
        blocks += [
            f"Look at {len(lines)} of the {len(found.items):,} items:",
            Bullets(lines[:_MOST_NAMED]),
        ]
    else:
        blocks.append("No item stands out as needing a look.")
    if len(lines) > _MOST_NAMED:
        blocks.append(Folded("The other items to look at", lines[_MOST_NAMED:]))
    if gaps := verdict.on_groups(found):
        blocks += ["How the groups differ, with 95% margins:", Bullets(gaps)]
    return blocks


def _wright_map(found: Findings) -> list[Block]:
    rows = found.wright_map
    n_items = int(rows.groupby("factor")["item"].nunique().max())
    caption = (
        "The Wright map. A person level with an item's point is as likely to take that step as "
        "not. Items beyond the map are drawn at its edge."
    )
    return [
        Views(
            "wright-map",
            caption,
            rows,
            _selectors(rows, "factor"),
            lambda rows, _: charts.wright_map(rows, found.scale_name, n_items),
        )
    ]


def _curves(found: Findings, first: list[str]) -> list[Block]:
    order = list(dict.fromkeys([*first, *found.curves["item"]]))
    rows = found.curves.assign(item=pd.Categorical(found.curves["item"], order))
    caption = (
        "The model's curve, and the observed means with their 95% intervals, in bands of plausible "
        "values. The items to look at come first."
    )
    return [
        Views(
            "item-curve",
            caption,
            rows,
            {"Item": "item"},
            lambda rows, _: charts.item_curve(rows, found.scale_name),
        )
    ]


def _information(found: Findings) -> list[Block]:
    rows = found.information
    return [
        Views(
            "information",
            "Where the test measures well, for a person who answers all of its items.",
            rows,
            _selectors(rows, "factor"),
            lambda rows, _: charts.information(rows, found.scale_name),
        )
    ]


def _raw_scores(found: Findings) -> list[Block]:
    if found.raw_scores.empty:
        return []
    rows = found.raw_scores.rename(columns=lambda name: name.replace("_", " ").capitalize())
    selectors = [name for name in ("Factor", "Booklet") if rows[name].nunique() > 1]
    rows = rows.drop(columns=list({"Factor", "Booklet"}.difference(selectors)))
    caption = (
        "The expected score of a person from the reference group with each raw score. An item that "
        "runs against the others counts the other way round."
    )
    return [Table("raw-scores", caption, rows.rename(columns={"Se": "Standard error"}), selectors)]


def _population(rows: pd.DataFrame) -> list[Block]:
    selectors = _selectors(rows, "factor")
    blocks: list[Block] = [
        _table("distribution", "From plausible values. A gap is to the reference group.", rows)
    ]
    shares = rows[~rows["statistic"].isin(_MOMENTS)]
    if len(shares):
        groups, names = (list(shares[name].unique()) for name in ("group", "statistic"))
        shares = shares.rename(columns={"statistic": "level", "estimate": "share"})
        figure = Views(
            "levels",
            "The share of each group at each level.",
            shares.assign(order=shares["level"].map(names.index)),
            selectors,
            lambda rows, _: charts.levels(rows, groups, names),
        )
        blocks.insert(0, figure)
    return blocks


def _statistics(found: Findings) -> list[Block]:
    fit = found.items[list(_FIT)].astype({"s_x2_df": "Int64"}).rename(columns=_FIT)
    tables = {
        "item-fit": ("Infit and outfit are near 1, and RMSD near 0, if an item fits.", fit),
        "pairs": ("The pairs whose residuals correlate most: Q3, less its mean.", found.pairs),
        "distractors": ("Who chose each option.", found.distractors),
        "anchors": ("How much harder each anchor has become than the typical one.", found.anchors),
    }
    return [_table(name, caption, rows) for name, (caption, rows) in tables.items() if len(rows)]


def _table(name: str, caption: str, rows: pd.DataFrame) -> Table:
    if len(rows) > _MOST_ROWS:
        caption += f" These are the first {_MOST_ROWS:,} rows of {len(rows):,}."
    rows = rows.reset_index(drop=rows.index.names == [None]).head(_MOST_ROWS)
    return Table(name.replace(" ", "-"), caption, rows)


def _selectors(rows: pd.DataFrame, column: str) -> dict[str, str]:
    return {column.capitalize(): column} if rows[column].nunique() > 1 else {}
