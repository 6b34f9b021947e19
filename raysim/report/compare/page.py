"""The page of a comparison, from its tidy tables."""

from collections.abc import Mapping, Sequence

import pandas as pd

from raysim.report.blocks import Block, Bullets, Facts, Notice, Section
from raysim.report.compare import choice, precision, scores
from raysim.report.page import Page

_NAMES = {
    "scope": ["Items"],
    "grouping": ["By"],
    "behind": ["Behind (SE)", "Behind"],
    "n_parameters": ["Parameters"],
    "n_persons": ["Persons"],
    "m2": ["M2*"],
    **{name: [f"Δ{title}"] for name, title in choice.CRITERIA.items()},
}
"""The page's words for the columns of the tidy tables."""


def compare_page(
    tables: Mapping[str, pd.DataFrame],
    on_models: Sequence[str],
    on_subscores: Sequence[str],
    recommended: str | None,
    facts: Mapping[str, str],
    sources: Sequence[str] = (),
) -> Page:
    verdict: list[Block] = [
        Notice(on_models[0]),
        Bullets(on_models[1:]),
        *map(Notice, on_subscores),
    ]
    sections: dict[str, list[Block]] = {
        "Verdict": verdict,
        "Data and models": [Facts(facts), *choice.structures(tables)],
        "Model choice": [*choice.ranking(tables["models"]), *choice.criteria(tables["fits"])],
        "Model fit": choice.model_fit(tables["fits"]),
        "Problems": choice.problems(tables["fits"]),
        "Added value": scores.added_value(tables["prmse"]),
        "Person fit": scores.person_fit(tables["misfit"], recommended),
        "Score correlations": scores.correlations(tables["correlations"], tables["reliability"]),
        "Reliability": scores.reliability(tables["reliability"]),
        "Information": precision.information(tables, recommended),
    }
    return Page(
        "Which model fits, and are the subscores worth reporting?",
        "The analysis of Yavuz Temel, Machunsky, Rietz and Okropiridze (2022), by raysim compare",
        [Section(title, blocks) for title, blocks in sections.items()],
        _NAMES,
        sources,
    )
