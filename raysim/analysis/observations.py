"""What an ANOVA is run on: the measures of cells, or the terms of replications."""

import math
from collections.abc import Sequence

import numpy as np
import pandas as pd

from raysim.analysis.formula import Product, evaluate
from raysim.analysis.results import Floats, Integers, caveat, described, numbered
from raysim.analysis.strata import Observations
from raysim.analysis.terms import NO_PARAMETER, Terms
from raysim.errors import RaysimError, listed


class Grid:
    """Each measure's values as units × places. Units are independent, and places share data.

    For cells, a unit is a cell and has one place. For replications, a unit is one draw of random
    numbers, with a place for each method and each level of a factor with common random numbers.
    That takes eight bytes a value, and no design matrix has a row for each.

    Each cell has a `stream` and a `place`. The units of a stream lie together, `lengths` of them.
    """

    def __init__(
        self, terms: Terms, cells: pd.DataFrame, *, of_replications: bool, crossed: bool = True
    ) -> None:
        """Unless the places are `crossed`, as `observations` needs, only those that occur count."""
        self._design = design = terms.results.design
        self._within = [
            name for name in design.columns if name in terms.results.shared and of_replications
        ]
        self.stream = terms.results.streams if of_replications else np.arange(len(design))
        self._shape = [len(design[name].cat.categories) for name in self._within]
        self.place = np.zeros(len(design), np.int64)
        for name, size in zip(self._within, self._shape, strict=True):
            self.place = self.place * size + design[name].cat.codes.to_numpy()
        if not crossed:
            self.place = numbered(design, self._within)
            self._shape = [self.place.max() + 1]
        self.lengths = np.ones(self.stream.max() + 1, np.int64)
        self._values: dict[tuple[str, str], Floats] = {}
        self._of_replications = of_replications
        if of_replications:
            self._fill_replications(terms, cells)
            return
        for _, rows in cells.groupby(["measure", "parameter"]):
            values = np.full((len(design), 1), np.nan)
            values[rows["cell"], 0] = rows["value"]
            self._values[rows["measure"].iloc[0], rows["parameter"].iloc[0]] = values

    def observations(
        self, outcome: str, parameter: str, methods: Sequence[str], products: Sequence[Product]
    ) -> Observations:
        """The units that have the outcome and every covariate, at every place of these methods."""
        design = self._design[self._design["method"].isin(methods)]
        y = self.column(outcome, parameter)
        if np.isinf(y).any():
            raise RaysimError(f"{outcome} is infinite in some cells, so it has no ANOVA.")
        seen = np.logical_or.reduceat(~np.isnan(y), np.cumsum(self.lengths) - self.lengths)
        filled = seen[self.stream[design.index], self.place[design.index]]
        if not filled.all():
            gaps = listed(map(described, design[~filled].to_dict("records")))
            subject = f"{outcome} of {parameter}" if parameter else outcome
            caveat(f"These cells have no {subject} to analyse: {gaps}.")
        design = design[filled]
        within = {name: np.unique(design[name].cat.codes) for name in self._within}
        places = np.ravel(np.arange(y.shape[1]).reshape(self._shape)[np.ix_(*within.values())])
        names = {covariate.name for product in products for covariate in product}
        columns = {name: self.column(name, parameter)[:, places] for name in names}
        covariates = {product: evaluate(product, columns) for product in products}

        streams, first = np.unique(self.stream[design.index], return_index=True)
        stream = np.repeat(np.arange(len(self.lengths)), self.lengths)
        y = y[:, places]
        started = ~np.isnan(y).all(axis=1) & np.isin(stream, streams)
        complete = started.copy()
        for values in [y, *covariates.values()]:
            complete &= ~np.isnan(values).any(axis=1)
        units = "replications" if self._of_replications else "cells"
        if complete.sum() < 2:
            raise RaysimError(
                f"An ANOVA of {outcome} needs at least two {units} with all its values."
            )
        if lost := int(started.sum() - complete.sum()):
            caveat(
                f"{lost:,} of {started.sum():,} {units} lack a value that the ANOVA "
                f"of {outcome} needs, and are left out."
            )
        n = np.bincount(stream[complete], minlength=len(self.lengths))[streams]
        sizes = {name: len(levels) for name, levels in within.items() if len(levels) > 1}
        return Observations(
            design.iloc[first[n > 0]].drop(columns=list(sizes)),
            n[n > 0],
            sizes,
            y[complete],
            {key: _one_a_unit(values[complete], key) for key, values in covariates.items()},
        )

    def column(self, name: str, parameter: str) -> Floats:
        """Units × places of a measure, or of a numeric factor."""
        for key in (name, parameter), (name, NO_PARAMETER):
            if key in self._values:
                return self._values[key]
        if name not in self._design:
            raise RaysimError(f"There are no values of {name} for this ANOVA.")
        if self._design[name].cat.categories.dtype.kind not in "iuf":
            raise RaysimError(f"The levels of {name} aren't numbers, so it can't be a covariate.")
        values = np.full((len(self.lengths), math.prod(self._shape)), np.nan)
        values[self.stream, self.place] = self._design[name].astype(float)
        return np.repeat(values, self.lengths, axis=0)

    def _fill_replications(self, terms: Terms, cells: pd.DataFrame) -> None:
        streams = cells.groupby(self.stream[cells["cell"]])
        everywhere = np.arange(len(self.lengths))
        first = streams["first_rep"].min().reindex(everywhere, fill_value=0).to_numpy()
        last = streams["last_rep"].max().reindex(everywhere, fill_value=0).to_numpy()
        self.lengths = last - first + 1
        keys = cells[["cell", "parameter"]].drop_duplicates()
        offset = (np.cumsum(self.lengths) - self.lengths - first)[self.stream[keys["cell"]]]
        place = self.place[keys["cell"]]
        stacks: dict[str, tuple[Floats, Integers]] = {}
        for term, rows in cells.groupby("term"):
            parameters = pd.Index(rows["parameter"].astype("str").unique())
            stack = np.full((len(parameters), self.lengths.sum(), math.prod(self._shape)), np.nan)
            stacks[str(term)] = (
                stack,
                parameters.get_indexer(pd.Index(keys["parameter"].astype("str"))),
            )
            for measure in rows["measure"].unique():
                self._values |= {
                    (measure, name): layer for name, layer in zip(parameters, stack, strict=True)
                }
        for batch in terms.batches(keys, list(stacks)):
            for name, (stack, layer) in stacks.items():
                found = ~np.isnan(batch.terms[name])
                key = batch.key[found]
                stack[layer[key], offset[key] + batch.rep[found], place[key]] = batch.terms[name][
                    found
                ]


def _one_a_unit(values: Floats, product: Product) -> Floats:
    if values.shape[1] > 1 and not np.allclose(values, values[:, :1], rtol=1e-9, atol=0):
        raise RaysimError(
            f"The covariate {':'.join(covariate.name for covariate in product)} differs within a "
            "replication. Analyse one method at a time, or use --level cell."
        )
    return values[:, 0]
