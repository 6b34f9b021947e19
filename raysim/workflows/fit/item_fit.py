"""Items' fit and classical statistics as tables."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from raysim.errors import RaysimError, unknown
from raysim.irt.arrays import Floats
from raysim.irt.assessment import classical
from raysim.irt.assessment.item_fit import MOST_PAIRED_ITEMS, q3, residuals, sum_score_fit
from raysim.irt.estimation.estimate import Optimum
from raysim.irt.scoring.scores import score_fitted
from raysim.tables.key import Choices
from raysim.tables.scales import Scale

STATISTICS = ("proportion", "item_rest", "infit", "outfit", "rmsd", "s_x2")
LARGEST_PAIRS = 10


@dataclass(frozen=True, eq=False)
class ItemFit:
    """The model's categories of item j are the values `categories[j]` of its `scales[j]`."""

    optimum: Optimum
    scales: Sequence[Scale]
    categories: Sequence[Scale]
    choices: Choices | None

    def table(self, statistics: Sequence[str], *, by_group: bool) -> pd.DataFrame:
        for name in set(statistics).difference(STATISTICS):
            raise unknown("statistic", name, STATISTICS)
        optimum, model, found = self.optimum, self.optimum.model, {}
        if by_group and not model.groups:
            raise RaysimError("This fit has no groups. Fit with group=COL.")
        parts = optimum.likelihood.by_group if by_group else [optimum.likelihood]
        if "proportion" in statistics:
            found["proportion"] = np.array([classical.means(x.sample, self._shares) for x in parts])
        if "item_rest" in statistics:
            found["item_rest"] = np.array([classical.item_rest(model, x.sample) for x in parts])
        if wanted := [name for name in ("infit", "outfit", "rmsd") if name in statistics]:
            sums = residuals(optimum)
            figures = (sums if by_group else sums.pooled()).statistics()
            found |= {name: figures[name] for name in wanted}
        if "s_x2" in statistics:
            tests = sum_score_fit(optimum)
            frees = [own for own, _ in optimum.free.by_group] if by_group else [optimum.free]
            found |= (tests if by_group else tests.pooled()).statistics(frees)
        index: pd.Index[str] = pd.Index(list(model.items.names), dtype="str", name="item")
        if by_group:
            index = pd.MultiIndex.from_product([model.groups, index], names=["group", "item"])
        values = np.array(list(found.values())).reshape(len(found), -1).T
        return pd.DataFrame(values, index, list(found))

    def pairs(self, count: int) -> pd.DataFrame:
        """Those with the largest Q3."""
        names = np.array(self.optimum.model.items.names, object)
        if len(names) > MOST_PAIRED_ITEMS:
            raise RaysimError(f"Q3 takes up to {MOST_PAIRED_ITEMS:,} items. Fit fewer at once.")
        first, second = np.triu_indices(len(names), 1)
        values = q3(self.optimum, self._theta)[first, second]
        top = np.argsort(-values, kind="stable")[: min(count, np.isfinite(values).sum())]
        return pd.DataFrame(
            {"item_1": names[first[top]], "item_2": names[second[top]], "q3": values[top]}
        )

    def distractors(self) -> pd.DataFrame:
        """Each option's share, and the mean EAP score of those who chose it."""
        if (choices := self.choices) is None:
            raise RaysimError("Distractors need the options that persons chose. Add --key.")
        model, table = self.optimum.model, choices.options.copy()
        item = pd.Index(model.items.names).get_indexer(pd.Index(table["item"]))
        weights = self.optimum.sample.person_weights[choices.person]
        theta = self._theta[choices.person, model.items.loads[item, 0][choices.option]]
        counts, sums, n = (
            np.bincount(choices.option, x, len(table)) for x in (weights, weights * theta, None)
        )
        with np.errstate(invalid="ignore"):
            table = table.assign(n_persons=n, share=counts, mean_theta=sums / counts, order=item)
        table = table[(item >= 0) & (table["option"] != "")]
        table["share"] /= table.groupby("item")["share"].transform("sum")
        return table.sort_values(["order", "option"]).drop(columns="order").reset_index(drop=True)

    @cached_property
    def _theta(self) -> Floats:
        return score_fitted(self.optimum).theta

    @property
    def _shares(self) -> Floats:
        """Each row's share of its item's highest score."""
        pairs = zip(self.scales, self.categories, strict=True)
        return np.array([scale.index(v) / (len(scale) - 1) for scale, kept in pairs for v in kept])
