"""A paper's results beside a run's, where the run has the paper's design."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import pandas as pd

from raysim.analysis.anova import anova
from raysim.analysis.results import design_frame
from raysim.analysis.summary import summarise
from raysim.design.study import Anova, Study, canonical
from raysim.errors import RaysimError
from raysim.report.blocks import Block, Bullets, Notice, Table, Views
from raysim.report.charts import study as charts
from raysim.report.measured import Measured, Z, in_order, remarks
from raysim.report.notes import Check, Largest, Matters, Published, Smaller
from raysim.report.wording import Wording, in_sentence, joined, value_words

SOURCES = ["Published", "This run"]


def published_comparison(
    measured: Measured, study: Study, paper: Published, original: Study | None
) -> list[Block]:
    """`original` is the built-in study that the paper's results came with, if they did."""
    required = (_settings(original, paper.method) if original else {}) | paper.settings
    changed = {
        name: value
        for name, value in _settings(study, paper.method).items()
        if name in required and canonical(value) != canonical(required[name])
    }
    obstacles = list(_obstacles(study, paper, measured.words))
    obstacles += [
        f"{name} is {value_words(value)}, and not {value_words(required[name])}."
        for name, value in changed.items()
        if name not in paper.readings
    ]
    if obstacles:
        return [f"This run is not compared with {paper.source}:", Bullets(obstacles)]
    blocks: list[Block] = []
    with remarks(f"This run is not compared with {paper.source}.") as notes:
        found = _reproduce(measured, study, paper)
        method = measured.words.methods[paper.method]
        opening = f"This section compares the method “{method}” with {paper.source}."
        if changed:
            readings = joined(f"{name} = {value_words(value)}" for name, value in changed.items())
            opening += f" This run reads the paper with {readings}."
        exhibits = [*found.caution(), *found.findings(), *found.ranges(), *found.effects()]
        blocks = [f"{opening} {paper.remark}", *exhibits]
    return [*blocks, *notes]


def _settings(study: Study, method: str) -> dict[str, object]:
    """Every value that is the same in all cells."""
    fixed = {name: f.value(f.levels[0]) for name, f in study.factors.items() if len(f.levels) == 1}
    own = study.methods[method].settings if method in study.methods else {}
    return {**study.settings, **fixed, **own}


def _obstacles(study: Study, paper: Published, words: Wording) -> Iterator[str]:
    if paper.method not in study.methods:
        yield f"It lacks the paper's method, {paper.method}."
    for name, levels in paper.factors.items():
        factor = study.factors.get(name)
        own = {level: canonical(factor.value(level)) for level in factor.levels} if factor else {}
        pairs = levels.items() if isinstance(levels, dict) else zip(levels, levels, strict=True)
        if lacking := [str(level) for level, value in pairs if own.get(level) != canonical(value)]:
            label = in_sentence(words.name(name))
            yield f"It lacks the paper's levels of {label}: {joined(lacking)}."
    for name, factor in study.factors.items():
        if name not in paper.factors and len(factor.levels) > 1:
            yield f"It varies {in_sentence(words.name(name))}, which the paper doesn't."


@dataclass(frozen=True)
class _Reproduction:
    paper: Published
    words: Wording
    cells: pd.DataFrame
    """The `measure`, `value` and `mcse` of each cell, which is a `group`."""
    design: pd.DataFrame
    eta_sq: dict[str, dict[frozenset[str], tuple[str, float]]]

    def caution(self) -> list[Block]:
        if (fewest := self.cells["n"].min()) >= self.paper.reps:
            return []
        text = (
            f"The paper has {self.paper.reps:,} replications a cell, and this run has as few as "
            f"{fewest:,}. Monte Carlo error widens ranges and shrinks η², so verdicts may change."
        )
        return [Notice(text)]

    def findings(self) -> list[Block]:
        rows = []
        for finding in self.paper.findings:
            checked = [self._check(check) for check in finding.checks]
            verdicts = [verdict for some, _ in checked for verdict in some]
            rows.append((finding.claim, _verdict(verdicts), "\n".join(text for _, text in checked)))
        caption = (
            "The paper's findings in this run. Numbers in parentheses are η², and an effect "
            f"matters from {self.paper.threshold}. A difference within its 95% Monte Carlo "
            "interval is unclear."
        )
        table = pd.DataFrame(rows, columns=["Published finding", "Verdict", "In this run"])
        return [Table("published-findings", caption, table)] if rows else []

    def ranges(self) -> list[Block]:
        rows = [
            (self.words.outcome(name), *ends, *self._of(name)["value"].agg(["min", "max"]))
            for name, ends in self.paper.ranges.items()
        ]
        ends = [f"{source}, {end}" for source in SOURCES for end in ("lowest", "highest")]
        table = pd.DataFrame(rows, columns=["Outcome", *ends])
        shown = table.assign(**{end: table[end].map("{:z.2f}".format) for end in ends})
        caption = "The range of each outcome over the paper's cells."
        return [Table("published-ranges", caption, shown, numbers=table)] if rows else []

    def effects(self) -> list[Block]:
        rows = [
            (self.words.outcome(outcome), self.words.term(term), share, self._share(outcome, term))
            for outcome, shares in self.paper.eta_squared.items()
            for term, share in shares.items()
        ]
        if not rows:
            return []
        table = pd.DataFrame(rows, columns=["outcome", "term", *SOURCES])
        table["outcome"] = in_order(table["outcome"].tolist())
        terms = list(table["term"].unique())
        return [
            Views(
                "published-effects",
                "Effect sizes in the paper and in this run.",
                table.melt(["outcome", "term"], var_name="source", value_name="eta_sq"),
                {"Outcome": "outcome"},
                lambda rows, chosen: charts.beside_published(
                    rows, chosen["Outcome"], SOURCES, terms
                ),
            ),
            Table(
                "published-anova",
                "η² in the paper and in this run.",
                table.rename(columns={"outcome": "Outcome", "term": "Term"}),
                ["Outcome"],
            ),
        ]

    def _check(self, check: Check) -> tuple[list[bool | None], str]:
        """Whether each part of a check holds, or None where that is unclear, and the evidence."""
        subject = self.words.outcome(check.outcome)
        if isinstance(check, Smaller):
            return self._smaller(check, subject)
        if isinstance(check, Largest):
            own = self._share(check.outcome, check.largest)
            term, share = max(self.eta_sq[check.outcome].values(), key=lambda pair: pair[1])
            text = f"{subject}: the largest effect is {self._effect(term, share)}"
            if own < share:
                text += f", against {self._effect(check.largest, own)}"
            return [own == share], f"{text}."
        terms = check.matters if isinstance(check, Matters) else check.negligible
        shares = {term: self._share(check.outcome, term) for term in terms}
        verdicts: list[bool | None] = [
            (share >= self.paper.threshold) == isinstance(check, Matters)
            for share in shares.values()
        ]
        return verdicts, f"{subject}: {joined(self._effect(*pair) for pair in shares.items())}."

    def _smaller(self, check: Smaller, subject: str) -> tuple[list[bool | None], str]:
        cells, levels = self._of(check.outcome), [check.smaller_at, *check.than]
        if any(level not in self.paper.factors.get(check.factor, ()) for level in levels):
            raise RaysimError(f"A finding names a level of {check.factor} that the paper lacks.")
        by = self.design.loc[cells["group"], check.factor].to_numpy()
        size = cells["value"].abs().groupby(by).mean()
        variance = (cells["mcse"] ** 2).groupby(by).sum(skipna=False)
        variance /= cells.groupby(by).size() ** 2
        verdicts: list[bool | None] = []
        for level in check.than:
            gap = size.loc[level] - size.loc[check.smaller_at]
            error = (variance.loc[level] + variance.loc[check.smaller_at]) ** 0.5
            verdicts.append(bool(gap > 0) if abs(gap) > Z * error else None)
        sizes = joined(f"{size.loc[level]:.3f} at {level}" for level in levels)
        factor = in_sentence(self.words.factors[check.factor])
        verdict = False if False in verdicts else all(verdicts) or None
        return [verdict], f"{subject}: mean absolute value by {factor}, {sizes}."

    def _effect(self, term: str, share: float) -> str:
        names = map(in_sentence, self.words.term(term).split(" × "))
        return f"{' × '.join(names)} ({share:.3f})"

    def _share(self, outcome: str, term: str) -> float:
        if (found := self.eta_sq[outcome].get(frozenset(term.split(":")))) is None:
            raise RaysimError(f"Its ANOVA of {outcome} lacks the term {term}.")
        return found[1]

    def _of(self, measure: str) -> pd.DataFrame:
        return self.cells[self.cells["measure"] == measure]


def _reproduce(measured: Measured, study: Study, paper: Published) -> _Reproduction:
    """The paper's analysis of the paper's cells, whatever else the run has."""
    levels = {
        name: [level for level in factor.levels if level in paper.factors.get(name, [level])]
        for name, factor in study.factors.items()
    }
    cells = pd.MultiIndex.from_product(list(levels.values()), names=list(levels)).to_frame(False)
    results = replace(measured.extent.analysed, design=design_frame(cells, levels, [paper.method]))
    checked = [check.outcome for finding in paper.findings for check in finding.checks]
    outcomes = list(dict.fromkeys([*paper.eta_squared, *checked]))
    names = list(dict.fromkeys([*outcomes, *paper.ranges]))
    values = summarise(results, measures=names).measures.dropna(subset="value")
    complete = int((values.groupby("group")["measure"].nunique() == len(names)).sum())
    if complete < len(cells):
        raise RaysimError(f"It has results for {complete:,} of the paper's {len(cells):,} cells.")
    eta_sq: dict[str, dict[frozenset[str], tuple[str, float]]] = {name: {} for name in outcomes}
    if outcomes:
        terms = " + ".join(next(iter(paper.eta_squared.values()), {}))
        model = Anova(formula=terms, type=paper.anova_type) if terms else study.anova
        table = anova(results, model, outcomes=outcomes).dropna(subset="eta_sq")
        for outcome, term, share in table[["outcome", "term", "eta_sq"]].itertuples(index=False):
            eta_sq[outcome][frozenset(term.split(":"))] = term, share
    return _Reproduction(paper, measured.words, values, results.design, eta_sq)


def _verdict(verdicts: list[bool | None]) -> str:
    if all(verdicts):
        return "Holds"
    if False not in verdicts:
        return "Unclear"
    return "Holds in part" if any(verdicts) else "Does not hold"
