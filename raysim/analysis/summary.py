"""Performance measures by cell, pooled over factors, or as differences between methods."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from raysim.analysis.measures import CONVERGENCE, KEPT, catalogue, choose
from raysim.analysis.pairing import weighted_sums
from raysim.analysis.results import Integers, Results, caveat, described, labelled, numbered
from raysim.analysis.terms import NO_PARAMETER, Drop, Terms
from raysim.errors import RaysimError, listed, unknown
from raysim.tables.spreading import spread

_ROUNDING = 1e-10
"""Methods that differ by less than this share of their MCSEs are the same, and differ by 0."""


@dataclass(frozen=True)
class Summary:
    """Measures for some groups of cells. The three frames share the groups' numbers."""

    labels: pd.DataFrame
    counts: pd.DataFrame
    """The replications that were used, that failed, and that another method's failure dropped."""
    measures: pd.DataFrame
    """The columns `group`, `parameter`, `position`, `measure`, `value`, `mcse` and `n`, and the
    number of `cells` that a value is the mean of."""

    @property
    def names(self) -> list[str]:
        """The measures that have a value, in order."""
        rows = self.measures.dropna(subset="value").sort_values("position")
        return list(rows["measure"].unique())

    def only(self, names: Sequence[str]) -> "Summary":
        """These measures, in this order."""
        rows = self.measures[self.measures["measure"].isin(names)]
        return replace(self, measures=rows.assign(position=rows["measure"].map(names.index)))

    def long(self) -> pd.DataFrame:
        """A row for each group, parameter and measure."""
        rows = self.measures.reset_index(drop=True)
        counts = self.counts.loc[rows["group"]].drop(columns="reps").reset_index(drop=True)
        numbers = rows[["measure", "value", "mcse", "n"]].rename(columns={"n": "reps"})
        return labelled(self._labels(rows), numbers.join(counts))

    def wide(self) -> pd.DataFrame:
        """A row for each group and parameter, with `X`, `X_mcse` and `X_n` for each measure X."""
        labels, counts, measures = self.blocks()
        columns = [
            numbers.set_axis([name, f"{name}_mcse", f"{name}_n"], axis=1)
            for name, numbers in measures.items()
        ]
        return labelled(labels, pd.concat([counts, *columns], axis=1))

    def spread(self, table: pd.DataFrame, across: Sequence[str]) -> pd.DataFrame:
        """One of this summary's tables, with columns for each level of some of its labels."""
        count = self._labels(self.measures).shape[1]
        labels = list(table.columns[: count + (list(table.columns[count:][:1]) == ["measure"])])
        for name in set(across).difference(labels):
            raise unknown("factor", name, labels)
        return spread(table, labels, list(dict.fromkeys(across)))

    def blocks(self) -> tuple[pd.DataFrame, pd.DataFrame, dict[str, pd.DataFrame]]:
        """The wide table in parts: labels, counts, and each measure's `value`, `mcse` and `n`."""
        keys = ["group", "parameter"]
        # Convergence belongs to a whole replication, so it is repeated for each parameter.
        rows = self.measures.loc[self.measures["measure"] != CONVERGENCE.name, keys]
        bare = pd.DataFrame({"group": self.labels.index.difference(pd.Index(rows["group"]))})
        bare = bare.assign(parameter=NO_PARAMETER).astype(rows.dtypes.to_dict())
        rows = pd.concat([rows, bare]).drop_duplicates().sort_values(keys, ignore_index=True)
        measures = {}
        for _, part in self.measures.groupby("position"):
            name = part["measure"].iloc[0]
            found = rows.merge(part, "left", on="group" if name == CONVERGENCE.name else keys)
            measures[name] = found[["value", "mcse"]].assign(n=found["n"].fillna(0).astype(int))
        return self._labels(rows), self.counts.loc[rows["group"]].reset_index(drop=True), measures

    def _labels(self, rows: pd.DataFrame) -> pd.DataFrame:
        labels = self.labels.loc[rows["group"]].reset_index(drop=True)
        named = rows["parameter"].astype("str").where(rows["parameter"] != NO_PARAMETER)
        return labels.assign(parameter=named) if named.notna().any() else labels


@dataclass(frozen=True)
class CellValues:
    """Measures by cell, from which several summaries can be made while `terms` is current."""

    terms: Terms
    cells: pd.DataFrame
    """Rows of `Terms.cells`."""
    counts: pd.DataFrame


def summarise(
    results: Results,
    *,
    by: Sequence[str] | None = None,
    measures: Sequence[str] | None = None,
    versus: str | None = None,
    drop: Drop = "method",
    required: bool = True,
) -> Summary:
    """The measures of each cell or, with `by`, their means over all the other factors."""
    by = None if by is None else results.checked("factor", by)
    return pooled(cell_values(results, measures, drop, required=required), by=by, versus=versus)


def cell_values(
    results: Results, measures: Sequence[str] | None, drop: Drop = "method", *, required: bool
) -> CellValues:
    """Unless the `measures` are `required`, one without a value gets no caveat."""
    chosen = choose(catalogue(results), measures)
    counted = [CONVERGENCE, KEPT] if drop == "all" else [CONVERGENCE]
    terms = Terms(results, list(dict.fromkeys([*chosen, *counted])), drop)
    cells = terms.cells()
    if cells.empty:
        raise RaysimError("There are no replications to summarise yet.")
    present = set(cells["measure"].unique())
    if required and (absent := [name for name in measures or [] if name not in present]):
        caveat(f"No replication has a value of {listed(absent)}.")
    return CellValues(terms, cells[cells["position"] < len(chosen)], _counts(cells, drop))


def pooled(values: CellValues, *, by: Sequence[str] | None, versus: str | None) -> Summary:
    """Means over the factors that are not in `by`, less those of the method `versus`."""
    terms, cells, counts = values.terms, values.cells.assign(weight=1.0), values.counts.copy()
    results, design = terms.results, terms.results.design
    kept = results.factors if by is None else by
    columns = [*(name for name in kept if name != "method"), "method"]
    groups = numbered(design, columns)
    if len(columns) < design.shape[1]:
        _name_gaps(cells, results)
        common = _in_common(cells, results, columns[:-1], pairwise=versus is not None)
        left_out = np.setdiff1d(measured_cells(cells), measured_cells(common), assume_unique=True)
        counts.loc[counts.index.isin(left_out), "reps"] = 0
        cells = common
        _name_lacking_errors(cells, results)
    counts = counts.groupby(groups[counts.index]).sum()
    if versus is not None:
        cells = _against(cells, results, versus)
        counts = counts.drop(groups[design["method"] == versus], errors="ignore")
    cells["group"] = groups[cells.get("compared", cells["cell"])]
    labels = design[columns].set_axis(groups)
    labels = labels[~labels.index.duplicated()].loc[counts.index]
    if versus is not None:
        labels["versus"] = versus
    return Summary(labels, counts, _means(cells, terms))


def _counts(cells: pd.DataFrame, drop: Drop) -> pd.DataFrame:
    tried = cells[cells["measure"] == CONVERGENCE.name].set_index("cell")
    converged = (tried["value"] * tried["n"]).round().astype(int)
    counts = pd.DataFrame({"reps": converged, "failed": tried["n"] - converged})
    if drop == "all":
        kept = cells[cells["measure"] == KEPT.name].set_index("cell")["n"]
        kept = kept.reindex(tried.index, fill_value=0)
        counts = counts.assign(reps=kept, dropped=converged - kept)
    return counts


def measured_cells(cells: pd.DataFrame) -> Integers:
    """The cells that have more than a rate of convergence."""
    return np.flatnonzero(np.bincount(cells["cell"][cells["measure"] != CONVERGENCE.name]))


def _in_common(
    cells: pd.DataFrame, results: Results, kept: Sequence[str], *, pairwise: bool
) -> pd.DataFrame:
    """The values of the conditions that every method has, among the methods that have any.

    A method that fails in the hard conditions would otherwise look best. Where no condition is
    left, `pairwise` differences can still be taken, each over the conditions of its two methods.
    """
    design, cells = results.design, cells.dropna(subset="value")
    number = cells["cell"].to_numpy()
    rows = cells[["parameter", "position"]].assign(
        group=numbered(design, kept)[number],
        condition=numbered(design, results.factors)[number],
        method=design["method"].cat.codes.to_numpy()[number],
    )
    mean = numbered(rows, ["group", "parameter", "position"])
    having = rows["method"].groupby([mean, rows["condition"]]).transform("size")
    common = having == rows["method"].groupby(mean).transform("nunique")
    if pairwise:
        common |= ~common.groupby(mean).transform("any")
    if not common.all():
        lacking = design.loc[number[~common], results.factors].drop_duplicates()
        names = listed(map(described, lacking.to_dict("records")))
        caveat(
            "Methods are averaged over the cells that all of them have, which for "
            f"{listed(cells.loc[~common, 'measure'].unique())} leaves out {names}."
        )
    return cells[common]


def _against(cells: pd.DataFrame, results: Results, reference: str) -> pd.DataFrame:
    """Each other method's rows with weight 1, and the reference's beside them with weight −1."""
    methods = results.design["method"]
    if reference not in methods.cat.categories:
        raise unknown("method", reference, methods.cat.categories)
    cells = cells.assign(condition=numbered(results.design, results.factors)[cells["cell"]])
    is_reference = (methods == reference).to_numpy()[cells["cell"]]
    keys = ["condition", "parameter", "position"]
    others = (
        cells[~is_reference].assign(compared=cells["cell"]).merge(cells.loc[is_reference, keys])
    )
    if others.empty:
        raise RaysimError(f"No other method has results to compare with those of {reference!r}.")
    references = cells[is_reference].merge(others[[*keys, "compared"]])
    return pd.concat([others, references.assign(weight=-1.0)], ignore_index=True)


def _means(cells: pd.DataFrame, terms: Terms) -> pd.DataFrame:
    """Cells weigh the same, whatever their numbers of replications."""
    keys = ["group", "parameter", "position"]
    if (cells["group"] == cells["cell"]).all() and (cells["weight"] == 1).all():
        return cells[[*keys, "measure", "value", "mcse", "n"]].assign(cells=1)
    parts = cells.assign(sum=numbered(cells, keys), stream=terms.results.streams[cells["cell"]])
    sides = parts.groupby(["sum", "weight"])["n"]
    sizes = sides.agg(n="sum", cells="size").groupby("sum").min()
    parts["weight"] /= sides.transform("size")
    rows = parts.groupby("sum")[[*keys, "measure"]].first()
    sums = weighted_sums(parts, [terms])
    noise = _ROUNDING * (parts["weight"] * parts["mcse"]).abs().groupby(parts["sum"]).sum()
    return rows.join(sums.mask(sums.abs().lt(noise, axis=0), 0.0)).join(sizes)


def _name_gaps(cells: pd.DataFrame, results: Results) -> None:
    """The means of two groups may be over different cells, so the reader must know of any gap."""
    design = results.design
    measured = measured_cells(cells)
    gaps = design[design["method"].isin(design["method"][measured])].drop(measured)
    if len(gaps):
        names = listed(map(described, gaps.to_dict("records")))
        caveat(f"The means leave out cells that have no results: {names}.")


def _name_lacking_errors(cells: pd.DataFrame, results: Results) -> None:
    """One such cell is enough to leave a mean over many without an MCSE."""
    lacking = cells["mcse"].isna() & (cells["n"] < 3)
    if lacking.any() and not lacking.all():
        few = results.design.loc[cells.loc[lacking, "cell"].unique()]
        names = listed(map(described, few.to_dict("records")))
        caveat(f"Some means have no MCSE, as these cells have too few replications: {names}.")
