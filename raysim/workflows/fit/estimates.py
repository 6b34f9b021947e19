"""Parameters and scores as tables."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd

from raysim.irt.arrays import Floats
from raysim.irt.model.coefficients import Coefficients
from raysim.irt.model.delta_method import Uncertainty, difficulties
from raysim.irt.model.model import Model
from raysim.irt.scoring.scores import Scores

Arrangement = Callable[[pd.DataFrame], pd.DataFrame]
"""From a table with a row for each of a model's items, to the table that the user reads."""


@dataclass(frozen=True, eq=False)
class Estimates:
    """A model's parameters, or their errors. The logit is slope · θ + intercept."""

    model: Model
    coefficients: Coefficients
    difficulty: Callable[[], Floats]
    arrange: Arrangement | None = None

    @classmethod
    def of(cls, model: Model, arrange: Arrangement | None = None) -> "Estimates":
        return cls(model, Coefficients.of(model), lambda: difficulties(model), arrange)

    @classmethod
    def errors(cls, uncertainty: Uncertainty, arrange: Arrangement | None = None) -> "Estimates":
        return cls(
            uncertainty.free.model, uncertainty.errors(), uncertainty.difficulty_errors, arrange
        )

    @property
    def items(self) -> pd.DataFrame:
        """Each item's slopes, intercepts and any guessing."""
        own = self.coefficients.own
        names = [name for stem, steps in own.items() for name in by_step(stem, steps.shape[1])]
        values = np.hstack((self.coefficients.slopes, *own.values()))
        return self._by_item(values, [*suffixed("slope", self.model.factors), *names])

    @property
    def difficulties(self) -> pd.DataFrame:
        """The θ at which each step of an item is as likely taken as not."""
        values = self.difficulty()
        return self._by_item(values, by_step("difficulty", values.shape[1]))

    @property
    def means(self) -> "pd.Series[float]":
        return pd.Series(self.coefficients.means, self._factors, name="mean")

    @property
    def covariance(self) -> pd.DataFrame:
        return pd.DataFrame(self.coefficients.covariance, self._factors, list(self.model.factors))

    @property
    def _factors(self) -> "pd.Index[str]":
        return pd.Index(self.model.factors, name="factor")

    def _by_item(self, values: Floats, columns: list[str]) -> pd.DataFrame:
        index = _header(*self.model.items.names).rename("item")
        table = pd.DataFrame(values, index, _header(*columns).view(), copy=False)
        return self.arrange(table) if self.arrange else table


def labelled_covariance(uncertainty: Uncertainty, arrange: Arrangement | None) -> pd.DataFrame:
    """The covariance of the estimates, each labelled by its column and row in their tables."""
    model, (estimated, covariance) = uncertainty.free.model, uncertainty.reported_covariance()
    entries, places = model.entries, np.full(len(model.entries), np.nan)
    places[estimated] = np.arange(len(estimated))
    ties, labels = entries.by_group(model.table.ties), {}
    of_items = entries.of_group.column(True, True, False, False, False, True)
    # A label names its group unless every group has that parameter.
    is_apart = ((ties != ties[0]).any(axis=0) | ~of_items) & bool(model.groups)
    for group, own in enumerate(model.by_group):
        for label, place in _labels(own, entries.by_group(places)[group], arrange).items():
            apart = is_apart[estimated[int(place)] % len(is_apart)]
            labels[f"{label[:-1]}, {model.groups[group]}]" if apart else label] = place
    order = np.array(list(labels.values()), int)
    index = pd.Index(list(labels), name="parameter")
    return pd.DataFrame(covariance[np.ix_(order, order)], index, list(labels))


def _labels(model: Model, places: Floats, arrange: Arrangement | None) -> dict[str, Any]:
    laid_out = Coefficients.laid_out(model, places, absent=np.nan)
    tables = Estimates(model, laid_out, lambda: places, arrange)
    upper = tables.covariance.where(np.tri(len(model.factors), dtype=bool).T)
    labels: dict[str, Any] = {}
    for (*row, column), place in tables.items.stack().dropna().items():  # type: ignore[misc]
        labels[f"{column}[{', '.join(map(str, row))}]"] = place
    labels |= {f"mean[{factor}]": place for factor, place in tables.means.dropna().items()}
    terms = pd.DataFrame(laid_out.regression.T, list(model.factors), list(model.covariates))
    for name, table in (("covariance", upper), ("regression", terms)):
        for (one, other), place in table.stack().dropna().items():  # type: ignore[misc]
            labels[f"{name}[{one}, {other}]"] = place
    return labels


def score_table(scores: Scores, ids: "pd.Index[Any]", factors: Sequence[str]) -> pd.DataFrame:
    values = np.stack(scores, axis=-1).reshape(len(ids), -1)
    pairs = zip(suffixed("theta", factors), suffixed("se", factors), strict=True)
    return pd.DataFrame(values, ids, _header(*chain(*pairs)).view(), copy=False)


def beside(parts: Mapping[str, pd.DataFrame]) -> pd.DataFrame:
    """Each column of the first table, followed by that of each other under its suffix."""
    names = next(iter(parts.values()))
    return pd.DataFrame({f"{name}{end}": x[name] for name in names for end, x in parts.items()})


def with_id_column(table: pd.DataFrame) -> pd.DataFrame:
    """The index as a first column. Without ids, a person is known by their row below the header."""
    if table.index.name is None and table.index.dtype.kind in "iu":
        table = table.set_axis(pd.RangeIndex(1, len(table) + 1, name="row"))
    return table.reset_index(allow_duplicates=True)


def suffixed(stem: str, names: Sequence[str]) -> list[str]:
    """Column names: the stem alone if there is just one."""
    return [f"{stem}_{name}" for name in names] if len(names) > 1 else [stem]


def by_step(stem: str, n_steps: int) -> list[str]:
    return suffixed(stem, [str(step + 1) for step in range(n_steps)])


@lru_cache
def _header(*names: str) -> "pd.Index[str]":
    """An index of text takes as long to make as a small sample takes to score."""
    return pd.Index(list(names), dtype="str")
