"""What `raysim.compare` returns."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, fields
from itertools import combinations
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from raysim.errors import RaysimError, listed
from raysim.interface import Public
from raysim.tables.destinations import check_outputs, data_files, not_as_written, receipt
from raysim.tables.writing import write, write_whole
from raysim.workflows.compare import misfit
from raysim.workflows.compare.persons import Persons
from raysim.workflows.compare.ranking import fit_table, model_table
from raysim.workflows.compare.verdict import Verdict, judge
from raysim.workflows.compare.worker import ALL, Job, Outcome, Task
from raysim.workflows.compare_folder import ALL_SCORES, ARCHIVE, MARK, SCORES, packed
from raysim.workflows.fit.estimates import suffixed, with_id_column
from raysim.workflows.fit.subscores import on_keying, sum_prmse

if TYPE_CHECKING:
    from raysim.report.page import Page

REPORT = "report.html"


@dataclass(frozen=True, eq=False, repr=False)
class Comparison(metaclass=Public):
    """The verdict, and tidy tables. `persons` has each model's scores and fit, by its name."""

    verdict: Verdict
    facts: Mapping[str, str]
    groups: pd.DataFrame
    persons: Mapping[str, pd.DataFrame]

    models: pd.DataFrame
    left_out: pd.DataFrame
    fits: pd.DataFrame
    prmse: pd.DataFrame
    reliability: pd.DataFrame
    misfit: pd.DataFrame
    correlations: pd.DataFrame
    information: pd.DataFrame
    item_information: pd.DataFrame
    surfaces: pd.DataFrame
    parameters: pd.DataFrame
    structures: pd.DataFrame

    def __repr__(self) -> str:
        return f"<Comparison of {len(self.models)} models>\n{self.verdict}"

    @property
    def tables(self) -> dict[str, pd.DataFrame]:
        return {name: getattr(self, name) for name in TABLES}

    def report(self) -> "Page":
        from raysim.report.compare.page import compare_page

        return compare_page(self.tables, **self._words)

    @property
    def _words(self) -> dict[str, Any]:
        verdict = self.verdict
        return {
            "on_models": verdict.on_models,
            "on_subscores": [*verdict.on_subscores, *verdict.on_keying],
            "recommended": verdict.recommended,
            "facts": dict(self.facts),
            "sources": data_files(),
        }

    def save(self, folder: str | PathLike[str]) -> None:
        """Write every table, every person's scores, and the report."""
        out = Path(folder).expanduser()
        check_folder(out)
        for name, table in self.tables.items():
            write(table, out / f"{name}.csv")
        choice = self.persons.get(self.verdict.recommended or "", pd.DataFrame())
        write(self._with_persons([choice.astype(float).round(4)]), out / SCORES)
        named = [table.add_prefix(f"{model}: ") for model, table in self.persons.items()]
        write(self._with_persons(named), out / ALL_SCORES)
        self.report().save(out / REPORT)
        write_whole(out / ARCHIVE, packed(self.tables, self._words))
        write_whole(out / MARK, receipt(out / name for name in FILES))

    def _with_persons(self, tables: list[pd.DataFrame]) -> pd.DataFrame:
        parts = (table.reset_index(drop=True) for table in (self.groups, *tables))
        return with_id_column(pd.concat(parts, axis=1).set_axis(self.groups.index))


TABLES = [field.name for field in fields(Comparison)][4:]
FILES = [REPORT, SCORES, ALL_SCORES, ARCHIVE, *(f"{name}.csv" for name in TABLES)]


def check_folder(folder: Path, inputs: Iterable[object] = ()) -> None:
    """Only an earlier comparison's files may be replaced."""
    check_outputs((folder / name for name in FILES), inputs)
    if present := not_as_written((folder / name for name in FILES), folder / MARK):
        raise RaysimError(
            f"The comparison would replace {listed(present)} in {folder}. Choose another folder."
        )


def assemble(
    persons: Persons, job: Job, outcomes: Mapping[Task, Outcome], left_out: Mapping[str, str]
) -> Comparison:
    fitted = [
        (candidate, tables)
        for k, candidate in enumerate(job.candidates)
        if (tables := outcomes[Task(k, ALL)].tables)
    ]
    weights = persons.test.sample.person_weights
    for _, tables in fitted:
        zh = tables["persons"]["zh"].to_numpy()
        tables["misfit"] = misfit.shares(zh, tables["expected_flags"], persons.groups, weights)

    def stacked(name: str) -> pd.DataFrame:
        parts = {(c.scope, c.name): tables[name] for c, tables in fitted if len(tables[name])}
        if not parts:
            return pd.DataFrame(columns=["scope", "model"])
        return pd.concat(parts, names=["scope", "model"]).droplevel(2).reset_index()

    by_sums = sum_prmse(persons.test, job.item_map, job.keys)
    if turned := on_keying(by_sums):
        turned.append("Models whose slopes can't change sign, such as Rasch's, take them so too.")
    prmse = pd.DataFrame(columns=["domain"])
    if len(job.item_map.domains) > 1:
        by_model = [t["prmse"].assign(model=c.name) for c, t in fitted if "prmse" in t]
        prmse = pd.concat([by_sums, *by_model], ignore_index=True)
    models = model_table(job.candidates, outcomes, int(job.fold.max()))
    ids = persons.test.responses.ids
    scores = {c.name: tables["persons"].set_axis(ids) for c, tables in fitted}
    reliability = stacked("reliability")
    return Comparison(
        verdict=judge(models, prmse, turned),
        facts=_facts(persons, job),
        groups=persons.groups,
        persons=scores,
        models=models,
        left_out=pd.DataFrame(left_out.items(), columns=["model", "reason"]),
        fits=fit_table(job.candidates, outcomes),
        prmse=prmse,
        reliability=reliability,
        misfit=stacked("misfit"),
        correlations=_correlations(scores, reliability),
        information=stacked("information"),
        item_information=stacked("item_information"),
        surfaces=stacked("surfaces"),
        parameters=stacked("parameters"),
        structures=_structures(job),
    )


def _correlations(persons: Mapping[str, pd.DataFrame], factors: pd.DataFrame) -> pd.DataFrame:
    """Pearson's, for each pair of scores, over the persons who have both."""
    scores = {
        (model, factor): persons[str(model)][column].to_numpy()
        for model, rows in factors.groupby("model", sort=False)
        for factor, column in zip(rows["factor"], suffixed("theta", [*rows["factor"]]), strict=True)
    }
    matrix, names = pd.DataFrame(dict(enumerate(scores.values()))).corr().to_numpy(), list(scores)
    rows = [(*names[i], *names[j], matrix[i, j]) for i, j in combinations(range(len(names)), 2)]
    return pd.DataFrame(rows, columns=["model_1", "factor_1", "model_2", "factor_2", "correlation"])


def _structures(job: Job) -> pd.DataFrame:
    """A row for each factor of each item, in each structure of the whole test."""
    item_map = job.item_map
    testlets = [*item_map.testlets, None]
    places = {
        item: (item_map.domains[item_map.in_domain[j].argmax()], testlets[item_map.testlet[j]])
        for j, item in enumerate(job.items)
    }
    structures = {c.model: c.structure for c in job.candidates if c.domain is None}
    rows = [
        (name, factor, factor in structure.correlated, item, *places[item])
        for name, structure in structures.items()
        for factor, members in structure.factors.items()
        for item in members
    ]
    columns = ["structure", "factor", "correlated", "item", "domain", "testlet"]
    return pd.DataFrame(rows, columns=columns)


def _facts(persons: Persons, job: Job) -> dict[str, str]:
    item_map, answered = job.item_map, job.fold > 0
    domains = zip(item_map.domains, item_map.in_domain.sum(axis=0), strict=True)
    testlets = ((name, (item_map.testlet == k).sum()) for k, name in enumerate(item_map.testlets))
    absent = (~answered).sum()
    facts = {
        "Persons": f"{answered.sum():,}" + f", and {absent:,} without responses" * bool(absent),
        "Items": f"{len(job.items):,}",
        "Items left out": ", ".join(persons.test.responses.left_out),
        "Missing responses": f"{(job.codes[answered] < 0).mean():.1%}",
        "Domains (items)": ", ".join(f"{name} ({count})" for name, count in domains),
        "Testlets (items)": ", ".join(f"{name} ({count})" for name, count in testlets) or "none",
        "Weights": "" if job.weights is None else "Every figure is weighted",
        "Cross-validation": f"{job.fold.max()} folds, seed {job.seed}",
    }
    return {name: text for name, text in facts.items() if text}
