"""`raysim.Bank`: items with known parameters, for a study to simulate from."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from numbers import Integral
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from raysim.errors import RaysimError, listed
from raysim.interface import Public
from raysim.irt.arrays import Floats
from raysim.irt.kernels.curves import LOG_P
from raysim.irt.model.curves import trace
from raysim.irt.model.simulation import draw_abilities, draw_responses
from raysim.irt.vocabulary import Scoring
from raysim.tables.layout import Layout
from raysim.tables.reading import read_table
from raysim.workflows.fit.calibration import Calibration
from raysim.workflows.fit.inputs import Table
from raysim.workflows.fit.known_items import KnownItems, as_table, known_items
from raysim.workflows.fit.named import by_name, chosen
from raysim.workflows.fit.score_scale import Norm

MOST_RESPONSES = 10**8

_LOCATIONS = {"intercept", "difficulty"}


@dataclass(frozen=True, eq=False, init=False, repr=False)
class Bank(metaclass=Public):
    """Items with known parameters, and a normal population. Responses count from 0.

    Args:
        items: A table like `fit.items` or `fit.difficulties`, a file of one, or a fit of a test.
        itemtype: Of all items or of each, as in `raysim.fit`. Binary items are 2PL or 3PL by
            default, and the table may have this as a column.
        means, covariance: Of the factors. By default they are independent and standard normal.
        columns: In place of a table or beside it: `slope`, `intercept` or `difficulty`, and
            `guessing`. Each is a number, a vector, or a matrix of items × steps or factors.
    """

    _known: KnownItems

    def __init__(
        self,
        items: Any = None,
        *,
        itemtype: str | Sequence[str] | None = None,
        means: ArrayLike | None = None,
        covariance: ArrayLike | None = None,
        **columns: Any,
    ) -> None:
        if hasattr(items, "optimum") or isinstance(items, Bank | Calibration):
            types = _model_of(items).items.type_names
            itemtype = types if itemtype is None else itemtype
            means = items.means if means is None else means
            covariance = items.covariance if covariance is None else covariance
            items = items.items
        table = _table(items, columns)
        object.__setattr__(self, "_known", known_items(table, itemtype, means, covariance))

    def __repr__(self) -> str:
        types, factors = dict.fromkeys(self._known.types), self._known.factors
        return f"<Bank of {len(self):,} {listed(types)} items on {listed(factors)}>"

    def __len__(self) -> int:
        return len(self._known.names)

    @property
    def items(self) -> pd.DataFrame:
        """Each item's slopes, intercepts and any guessing. The logit is slope · θ + intercept."""
        return self._calibration.items

    @property
    def difficulties(self) -> pd.DataFrame:
        return self._calibration.difficulties

    @property
    def itemtypes(self) -> "pd.Series[str]":
        return pd.Series(
            self._known.types, pd.Index(self._known.names, name="item"), name="itemtype"
        )

    @property
    def means(self) -> "pd.Series[float]":
        return self._calibration.means

    @property
    def covariance(self) -> pd.DataFrame:
        return self._calibration.covariance

    def abilities(self, n_persons: int, rng: np.random.Generator | int | None = None) -> Floats:
        """θ from the bank's population: a vector, or with several factors [person, factor]."""
        self._check_size(n_persons)
        theta = draw_abilities(self._calibration.model, n_persons, np.random.default_rng(rng))
        return theta if theta.shape[1] > 1 else theta[:, 0]

    def simulate(
        self, persons: ArrayLike, rng: np.random.Generator | int | None = None
    ) -> pd.DataFrame:
        """The responses of persons with these abilities, or of so many from the population."""
        rng = np.random.default_rng(rng)
        if isinstance(persons, Integral):
            persons = self.abilities(int(persons), rng)
        elif np.ndim(persons) == 0:
            raise RaysimError(
                f"Give a whole number of persons, or their abilities, not {persons!r}."
            )
        theta = self._points(persons)
        self._check_size(len(theta))
        codes = draw_responses(self._calibration.model, theta, rng).astype(np.int64)
        index = persons.index if isinstance(persons, pd.Series | pd.DataFrame) else None
        return pd.DataFrame(codes, index, self._known.names, copy=False)

    def probabilities(self, theta: ArrayLike) -> pd.DataFrame:
        """A row for each ability, and a column for each item and category."""
        model, points = self._calibration.model, self._points(theta)
        self._check_size(len(points))
        names = np.array(self._known.names)[model.items.item_of_row]
        columns = pd.MultiIndex.from_arrays(
            [names, model.items.category_of_row], names=["item", "category"]
        )
        return pd.DataFrame(np.exp(trace(model, points.T)[:, LOG_P]).T, columns=columns)

    def score(self, data: Table, method: Scoring = "eap", **layout: Any) -> pd.DataFrame:
        """Each person's score and standard error: "eap", "map", "ml" or "wle"."""
        if isinstance(data, np.ndarray) and data.shape[-1:] == (len(self),):
            data = pd.DataFrame(np.atleast_2d(data), columns=self._known.names)
        return self._calibration.score(data, method, **layout)

    def information(self, theta: ArrayLike | None = None, *, by_item: bool = False) -> pd.DataFrame:
        """As `Fit.information`."""
        return self._calibration.information(theta, by_item=by_item)

    def parameters(self, *names: str) -> dict[str, Any]:
        """The truth for `Fit.parameters`, under the same names. What an item lacks is 0."""
        named = by_name(self._calibration)
        named.setdefault("guessing", pd.Series(0.0, self.items.index, name="guessing"))
        named |= {k: x.fillna(0) for k, x in named.items() if k.startswith(("slope", "guessing"))}
        return chosen(named, names) if names else named

    @cached_property
    def _calibration(self) -> Calibration:
        names, types, factors, coefficients = self._known
        model = coefficients.model(names, types, factors)
        scales = [tuple(range(count)) for count in model.items.categories.tolist()]
        return Calibration(model, scales, scales, (), Layout(), Norm.of(model))

    def _points(self, theta: Any) -> Floats:
        factors = self._known.factors
        if isinstance(theta, pd.DataFrame) and set(theta) == set(factors):
            theta = theta[factors]
        try:
            points = np.array(theta, float)
        except (TypeError, ValueError):
            raise RaysimError("Abilities must be numbers.") from None
        points = points.reshape(-1, 1) if points.ndim < 2 else points
        if points.shape[1:] != (len(factors),) or not np.isfinite(points).all():
            raise RaysimError(
                f"Give finite abilities, with a column for each of {listed(factors)}."
            )
        return points

    def _check_size(self, n_persons: int) -> None:
        if not 0 < n_persons * len(self) <= MOST_RESPONSES:
            raise RaysimError(
                f"Persons × items may be 1 to {MOST_RESPONSES:,}, "
                f"not {n_persons:,} × {len(self):,}."
            )


def _model_of(source: Any) -> Any:
    if isinstance(source, Bank):
        return source._calibration.model
    return (source if isinstance(source, Calibration) else source._test("A bank").calibration).model


def _table(items: Any, columns: Mapping[str, Any]) -> pd.DataFrame:
    if isinstance(items, str | PathLike):
        items = read_table(Path(items))
    if isinstance(items, pd.DataFrame) and not columns:
        return items
    if isinstance(items, pd.DataFrame):
        # A keyword takes the place of the table's own values of its kind.
        kinds = {*columns, *(_LOCATIONS if _LOCATIONS & columns.keys() else ())}
        items = {k: x for k, x in items.items() if not {k, str(k).partition("_")[0]} & kinds}
    if not (items is None or isinstance(items, Mapping)):
        raise RaysimError(
            "Give the items as a data frame like `fit.items`, a file or a fit, or by keywords, "
            "as in Bank(slope=[1, 1.5], difficulty=[0, 1])."
        )
    return as_table({**(items or {}), **columns})
