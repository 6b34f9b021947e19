"""Groups, regressions and plausible values as tables."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import compress, pairwise
from typing import Any

import numpy as np
import pandas as pd

from raysim.errors import RaysimError, listed
from raysim.irt.arrays import Bools, Floats
from raysim.irt.estimation.estimate import Optimum
from raysim.irt.model.coefficients import Coefficients
from raysim.irt.model.delta_method import Uncertainty
from raysim.irt.model.free import MOST_DENSE
from raysim.irt.scoring.plausible import distribution, plausible_values
from raysim.workflows.fit.estimates import Arrangement, Estimates, beside, suffixed

EVERYONE = "everyone"
USUAL_DRAWS, MOST_DRAWS, _MOST_VALUES = 20, 1000, 10**9


@dataclass(frozen=True, eq=False)
class Populations:
    """What a fit says about its persons as a whole."""

    optimum: Optimum
    arrange: Arrangement

    @property
    def names(self) -> Sequence[str]:
        return self.optimum.model.groups or [EVERYONE]

    def groups(self) -> pd.DataFrame:
        """With the factors' means and SDs, each beside its error."""
        factors, table = self.optimum.model.factors, {"n_persons": self._sizes}
        records = self.records()
        figures = {name: np.array([row[name] for row in records]) for name in _FIGURES}
        for stem in ("mean", "sd"):
            for f, name in enumerate(suffixed(stem, factors)):
                table |= {
                    name: figures[f"{stem}s"][:, f],
                    f"{name}_se": figures[f"{stem}s_se"][:, f],
                }
        return pd.DataFrame(table, pd.Index(self.names, name="group"))

    def records(self) -> list[dict[str, Any]]:
        records = []
        for name, size, (values, se) in zip(self.names, self._sizes, self._by_group, strict=True):
            sds = np.sqrt(values.covariance.diagonal())
            figures = values.means, se.means, sds, se.covariance.diagonal() / (2 * sds.clip(1e-9))
            about = {"group": name, "n_persons": size}
            records.append(
                about
                | dict(zip(_FIGURES, figures, strict=True))
                | {"covariance": values.covariance}
            )
        return records

    def covariances(self) -> pd.DataFrame:
        parts = [Estimates.of(model).covariance for model in self.optimum.model.by_group]
        return pd.concat(parts, keys=self.names, names=["group"])

    def items_by_group(self, chosen: Bools) -> pd.DataFrame:
        model, tables = self.optimum.model, []
        for own, uncertainty in zip(model.by_group, self._uncertainty.by_group, strict=True):
            parts = Estimates.of(own, self.arrange), Estimates.errors(uncertainty, self.arrange)
            values, errors = (part.items.join(part.difficulties) for part in parts)
            tables.append(beside({"": values, "_se": errors}))
        table = pd.concat(tables, keys=self.names, names=["group"]).swaplevel()
        return table.loc[list(compress(model.items.names, chosen))]

    def regression(self) -> pd.DataFrame:
        """With a column `group` if the terms differ between groups."""
        model, entries, rows = self.optimum.model, self.optimum.model.entries, []
        ties = entries.regression(entries.by_group(model.table.ties))
        n_groups = len(ties) if (ties != ties[0]).any() else 1
        for name, (values, se) in zip(self.names[:n_groups], self._by_group, strict=False):
            for f, c in np.argwhere(entries.regression(model.table.is_free).T).tolist():
                about = name, model.factors[f], list(model.covariates)[c]
                rows.append((*about, values.regression[c, f], se.regression[c, f]))
        table = pd.DataFrame(rows, columns=["group", "factor", "term", "estimate", "se"])
        return table if n_groups > 1 else table.drop(columns="group")

    def draws(self, count: int, seed: int) -> Floats:
        """[draw, person, factor]."""
        model, sample = self.optimum.model, self.optimum.sample
        most = min(MOST_DRAWS, _MOST_VALUES // (sample.n_persons * len(model.factors)))
        if not (isinstance(count, int | np.integer) and 1 <= count <= most):
            raise RaysimError(f"Ask for 1 to {most:,} plausible values, not {count}.")
        if (count, seed) not in self._drawn:
            self._drawn.clear()
            self._drawn[count, seed] = plausible_values(model, sample, count, seed)
        return self._drawn[count, seed]

    def distribution(self, draws: Floats, cuts: Sequence[float]) -> pd.DataFrame:
        """For each primary factor and group, from draws on the same scale as the cuts."""
        optimum, limits, tables = self.optimum, checked_cuts(cuts), {}
        if len(draws) < 2:
            raise RaysimError("Rubin's rules need two plausible values or more.")
        statistics = ["mean", "gap", "sd", *level_names(limits)]
        rows = pd.MultiIndex.from_product([self.names, statistics], names=["group", "statistic"])
        for f in optimum.likelihood.reduction.primary.tolist():
            found = distribution(
                draws[:, :, f], optimum.sample, len(self.names), limits, optimum.replicates
            )
            columns = {"estimate": found.estimates.ravel(), "se": found.errors.ravel()}
            table = pd.DataFrame(columns, rows).drop([(self.names[0], "gap")])
            tables[optimum.model.factors[f]] = table
        return pd.DataFrame(pd.concat(tables, names=["factor"]).reset_index())

    @cached_property
    def _drawn(self) -> dict[tuple[int, int], Floats]:
        return {}

    @cached_property
    def _sizes(self) -> Any:
        return [part.sample.n_respondents for part in self.optimum.likelihood.by_group]

    @cached_property
    def _uncertainty(self) -> Uncertainty:
        """A model that is too large for errors still has its estimates."""
        free = self.optimum.free
        if free.size <= MOST_DENSE:
            return self.optimum.covariance.uncertainty
        return Uncertainty(free, self.optimum.x, np.broadcast_to(np.nan, (free.size,) * 2))

    @cached_property
    def _by_group(self) -> list[tuple[Coefficients, Coefficients]]:
        groups = zip(self.optimum.model.by_group, self._uncertainty.by_group, strict=True)
        return [(Coefficients.of(model), uncertainty.errors()) for model, uncertainty in groups]


_FIGURES = ("means", "means_se", "sds", "sds_se")


def draw_table(draws: Floats, ids: "pd.Index[Any]", factors: Sequence[str]) -> pd.DataFrame:
    names = [f"{stem}_{k + 1}" for stem in suffixed("pv", factors) for k in range(len(draws))]
    return pd.DataFrame(draws.transpose(1, 2, 0).reshape(len(ids), -1), ids, names, copy=False)


def checked_cuts(cuts: Sequence[float | str]) -> Floats:
    try:
        limits = np.unique(np.array(cuts, float))
    except ValueError:
        limits = np.array([np.nan])
    if not np.isfinite(limits).all() or len(limits) > 50:
        raise RaysimError(
            f"--cuts takes up to 50 numbers, such as 400,475,550, not {listed(cuts)}."
        )
    return limits


def level_names(cuts: Floats) -> list[str]:
    if not len(cuts):
        return []
    inner = (f"{low:g} to {high:g}" for low, high in pairwise(cuts))
    return [f"below {cuts[0]:g}", *inner, f"{cuts[-1]:g} and above"]
