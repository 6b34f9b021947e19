"""The scale on which scores are reported, and the table from raw scores to it."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from raysim.errors import RaysimError, listed
from raysim.irt.arrays import Bools, Floats, Ints
from raysim.irt.data.sample import Sample
from raysim.irt.model.model import Model
from raysim.irt.model.reduction import reduce
from raysim.irt.scoring.scores import Scores
from raysim.irt.scoring.sum_scores import SumScores
from raysim.workflows.fit.estimates import suffixed
from raysim.workflows.fit.populations import checked_cuts, level_names

ALL_ITEMS = "all items"
_MOST_BOOKLETS, _LEAST_SHARE, _MOST_ITEMS = 50, 0.015, 500


class Line(NamedTuple):
    """A reported score is `offset` + `unit` · θ, for each factor."""

    offset: Floats
    unit: Floats

    def __call__(self, theta: Floats) -> Floats:
        return self.offset + self.unit * theta

    def of(self, factors: int | Ints) -> "Line":
        return Line(self.offset[factors], self.unit[factors])


class Norm(NamedTuple):
    """The means and SDs of θ in the population that defines the scale."""

    means: Floats
    sds: Floats

    @classmethod
    def of(cls, model: Model) -> "Norm":
        return cls(model.population.mean, np.abs(model.population.sd))

    def line(self, score_scale: Sequence[float] | None) -> Line:
        """The one that gives that population this mean and SD. Without them, θ itself."""
        if score_scale is None:
            return Line(np.zeros(len(self.sds)), np.ones(len(self.sds)))
        mean, sd = checked_scale(score_scale)
        unit = sd / self.sds.clip(1e-9)
        return Line(mean - unit * self.means, unit)


def checked_scale(score_scale: Sequence[float | str]) -> tuple[float, float]:
    try:
        mean, sd = map(float, score_scale)
    except (TypeError, ValueError):
        mean = sd = np.nan
    if not (np.isfinite(mean + sd) and sd > 0):
        given = listed(np.ravel(score_scale))
        raise RaysimError(f"--score-scale takes a mean and an SD, such as 500,100, not {given}.")
    return mean, sd


def with_scale_scores(
    table: pd.DataFrame, scores: Scores, factors: Sequence[str], line: Line
) -> pd.DataFrame:
    names = suffixed("scale_score", factors)
    values = np.stack((line(scores.theta), line.unit * scores.se), axis=-1).reshape(len(table), -1)
    return table.assign(
        **dict(zip((n + end for n in names for end in ("", "_se")), values.T, strict=True))
    )


def raw_score_table(
    model: Model, sample: Sample, line: Line, cuts: Sequence[float]
) -> pd.DataFrame:
    """The EAP score of each raw score, for each primary factor's items in each booklet."""
    limits, booklets, tables = checked_cuts(cuts), _booklets(sample), {}
    sums = SumScores(model, max(chosen.sum() for chosen in booklets.values()))
    for f in reduce(model).primary.tolist():
        for name, chosen in booklets.items():
            if not (own := chosen & model.items.pattern[:, f]).any():
                continue
            theta, se = sums.abilities(own, f)
            scores = line.of(f)(theta)
            table = pd.DataFrame({"raw_score": range(len(theta)), "scale_score": scores})
            table["se"] = line.unit[f] * se
            if len(limits):
                table["level"] = np.array(level_names(limits))[np.digitize(scores, limits)]
            tables[model.factors[f], name] = table.dropna()
    return pd.concat(tables, names=["factor", "booklet", None]).droplevel(2).reset_index()


def _booklets(sample: Sample) -> dict[str, Bools]:
    """All the items if anybody answered them all, or else the common sets of items."""
    sizes, whole = np.bincount(sample.booklets), np.ones(sample.n_items, bool)
    common = np.argsort(-sizes, kind="stable")[:_MOST_BOOKLETS]
    examples = np.unique(sample.booklets, return_index=True)[1][common]
    is_common = sizes[common] >= _LEAST_SHARE * sample.n_persons
    examples = examples[is_common & (sample.lists.lengths[examples] > 0)]
    if sample.lists.lengths.max() == sample.n_items or not len(examples):
        if sample.n_items > _MOST_ITEMS:
            raise RaysimError(
                f"A table of raw scores takes up to {_MOST_ITEMS} items, or booklets that many "
                "persons share. Use the persons' own scores."
            )
        return {ALL_ITEMS: whole}
    sets = sample.take(np.sort(examples)).matrix() >= 0
    # A booklet with some answers omitted is no booklet of its own.
    is_whole = (sets[:, None] <= sets).all(axis=2).sum(axis=1) == 1
    return {f"{k + 1}": chosen for k, chosen in enumerate(sets[is_whole])}
