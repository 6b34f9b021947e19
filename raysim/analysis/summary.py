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


@dataclass(frozen=True)
class Summary:
    """Measures for some groups of cells. The three frames share the groups' numbers."""

    labels: pd.DataFrame
    counts: pd.DataFrame
    """The replications that were used, that failed, and that another method's failure dropped."""
    measures: pd.DataFrame
    """The columns `group`, `parameter`, `position`, `measure`, `value`, `mcse` and `n`."""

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


def summarise(
    results: Results,
    *,
    by: Sequence[str] | None = None,
    measures: Sequence[str] | None = None,
    versus: str | None = None,
    drop: Drop = "method",
) -> Summary:
    """The measures of each cell or, with `by`, their means over all the other factors."""
    design = results.design
    kept = results.factors if by is None else results.checked("factor", by)
    columns = [*(name for name in kept if name != "method"), "method"]
    chosen = choose(catalogue(results), measures)
    counted = [CONVERGENCE, KEPT] if drop == "all" else [CONVERGENCE]
    terms = Terms(results, list(dict.fromkeys([*chosen, *counted])), drop)
    cells = terms.cells()
    if cells.empty:
        raise RaysimError("There are no replications to summarise yet.")
    groups = numbered(design, columns)
    counts = _counts(cells, groups, drop)
    cells = cells[cells["position"] < len(chosen)].assign(weight=1.0)
    if absent := [name for name in measures or [] if name not in cells["measure"].unique()]:
        caveat(f"No replication has a value of {listed(absent)}.")
    if versus is not None:
        cells = _against(cells, results, versus)
        counts = counts.drop(groups[design["method"] == versus], errors="ignore")
    cells["group"] = groups[cells.get("compared", cells["cell"])]
    labels = design[columns].set_axis(groups)
    labels = labels[~labels.index.duplicated()].loc[counts.index]
    if versus is not None:
        labels["versus"] = versus
    if len(columns) < design.shape[1]:
        _name_gaps(cells, results)
    return Summary(labels, counts, _pooled(cells, terms))


def spread(results: Results, measure: str) -> pd.DataFrame:
    """Each cell's `spread` of a measure: n replications give it an MCSE of spread / √n.

    A rate counts two more successes and two more failures (Agresti and Coull), so that a short
    pilot in which every interval covers does not promise an MCSE of zero.
    """
    cells = Terms(results, choose(catalogue(results), [measure])).cells()
    n, value = cells["n"], cells["value"]
    spreads = cells["mcse"] * n**0.5
    # A metric that is always 0 or 1 is a rate too. Only those have the largest possible variance.
    binary = np.isclose(cells["term_sd"] ** 2 * (n - 1) / n, value * (1 - value), rtol=1e-9, atol=0)
    adjusted = (n * value + 2) / (n + 4)
    is_rate = (cells["rule"] == "rate") | (binary & (cells["rule"] == "mean"))
    spreads = spreads.mask(is_rate, (adjusted * (1 - adjusted)).abs() ** 0.5)
    numbers = cells[["parameter"]].astype("str").assign(spread=spreads, reps=n)
    return labelled(results.design.loc[cells["cell"]], numbers)


def _counts(cells: pd.DataFrame, groups: Integers, drop: Drop) -> pd.DataFrame:
    tried = cells[cells["measure"] == CONVERGENCE.name].set_index("cell")
    converged = (tried["value"] * tried["n"]).round().astype(int)
    counts = pd.DataFrame({"reps": converged, "failed": tried["n"] - converged})
    if drop == "all":
        kept = cells[cells["measure"] == KEPT.name].set_index("cell")["n"]
        kept = kept.reindex(tried.index, fill_value=0)
        counts = counts.assign(reps=kept, dropped=converged - kept)
    return counts.groupby(groups[counts.index]).sum()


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


def _pooled(cells: pd.DataFrame, terms: Terms) -> pd.DataFrame:
    """Cells weigh the same, whatever their numbers of replications."""
    keys = ["group", "parameter", "position"]
    parts = cells.assign(sum=numbered(cells, keys), stream=terms.results.streams[cells["cell"]])
    sides = parts.groupby(["sum", "weight"])["n"]
    n = sides.sum().groupby("sum").min()
    parts["weight"] /= sides.transform("size")
    rows = parts.groupby("sum")[[*keys, "measure"]].first()
    return rows.join(weighted_sums(parts, [terms])).assign(n=n)


def _name_gaps(cells: pd.DataFrame, results: Results) -> None:
    """Means over different cells can't be compared, so the reader must know of any gap."""
    design = results.design
    measured = cells.loc[cells["measure"] != CONVERGENCE.name, "cell"]
    gaps = design[design["method"].isin(design["method"][measured])].drop(measured.unique())
    if len(gaps):
        names = listed(map(described, gaps.to_dict("records")))
        caveat(f"The means leave out cells that have no results: {names}.")
