"""Fitting a new form on the scale of a saved fit."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import compress
from typing import NamedTuple, get_args

import numpy as np
import pandas as pd

from raysim.errors import RaysimError, listed, unknown
from raysim.irt.arrays import Bools
from raysim.irt.assessment.linking import Link, on_scale, stocking_lord, with_fixed_anchors
from raysim.irt.data.sample import Sample
from raysim.irt.estimation.estimate import Optimum
from raysim.irt.model.model import Model
from raysim.irt.model.reduction import reduce
from raysim.irt.model.unused import Used, null_rows, without_unused
from raysim.irt.vocabulary import Linking
from raysim.tables.names import as_argument, matching, positions
from raysim.tables.scales import Scale
from raysim.workflows.fit.calibration import Calibration
from raysim.workflows.fit.score_scale import Norm

# An anchor's category that nobody chose now stays near its saved intercept.
_UNSEEN_SD = 2.0


class Linkage(NamedTuple):
    """`factors` has each primary factor's linking error, and `anchors` each anchor's drift."""

    method: Linking
    factors: pd.DataFrame
    anchors: pd.DataFrame

    @property
    def notes(self) -> list[str]:
        drifts = self.anchors["drifts"]
        if not drifts.any():
            return []
        steady = self.anchors.index[~drifts]
        return [
            f"These anchors have drifted: {listed(self.anchors.index[drifts], 20)}. "
            f"To link without them, pass --anchors {as_argument(steady)}."
        ]


@dataclass(frozen=True, eq=False)
class Anchoring:
    """A saved fit, and the patterns that name its anchors. By default all common items are."""

    saved: Calibration
    patterns: Sequence[str]
    method: Linking

    def __post_init__(self) -> None:
        if self.method not in get_args(Linking):
            raise unknown("way of linking", self.method, get_args(Linking))

    def known(self, items: Sequence[str]) -> list[tuple[str, Scale] | None]:
        """For each of these items that is an anchor, its saved type and scale."""
        types = self.saved.model.items.type_names
        return [j if j is None else (types[j], self.saved.scales[j]) for j in self._places(items)]

    def fit(
        self, model: Model, sample: Sample, estimate: Callable[[Model, Sample], Optimum]
    ) -> tuple[Optimum, Used, Linkage]:
        """The new form is first fitted on its own, which shows the anchors' drift."""
        places = self._places(model.items.names)
        anchors = np.array([j is not None for j in places])
        self._check(model, anchors)
        used = without_unused(self._with_priors(model, sample, places), sample)
        separate = estimate(used.model, used.sample)
        known = self._known(separate.model.by_group[0], places)
        link = stocking_lord(separate, known, anchors)
        if self.method == "fixed":
            linked = with_fixed_anchors(on_scale(separate, link), known, anchors)
        else:
            linked = on_scale(separate, link)
        return estimate(linked, used.sample), used, self._linkage(model, anchors, link)

    def norm(self, model: Model) -> Norm:
        """The saved one, for the factors that both forms have."""
        means, sds = (part.copy() for part in Norm.of(model))
        new, old = self._factors(model)
        means[new], sds[new] = self.saved.norm.means[old], self.saved.norm.sds[old]
        return Norm(means, sds)

    @cached_property
    def _eligible(self) -> Bools:
        """The saved items that have a parameter for every category and, unless they are named,
        the same ones in every group."""
        saved, items = self.saved, self.saved.model.items
        is_whole = np.array(list(map(tuple.__eq__, saved.scales, saved.categories)))
        is_whole[items.item_of_row[null_rows(saved.model)]] = False
        if not self.patterns:
            return np.asarray(is_whole & ~saved.differs)
        try:
            named = np.array(matching(self.patterns, items.names, "--anchors"))
        except RaysimError as error:
            raise RaysimError(f"The saved fit lacks an anchor. {error}") from None
        if lacking := list(compress(items.names, named & ~is_whole)):
            raise RaysimError(
                f"The saved fit lacks a category of {listed(lacking)}. Leave that out of --anchors."
            )
        return named

    def _places(self, items: Sequence[str]) -> list[int | None]:
        places = positions(items, self.saved.model.items.names)
        return [j if j is not None and self._eligible[j] else None for j in places]

    def _factors(self, model: Model) -> tuple[list[int], list[int]]:
        """The places of the common factors in the new and in the saved model."""
        places = positions(model.factors, self.saved.model.factors)
        return [f for f, at in enumerate(places) if at is not None], [
            at for at in places if at is not None
        ]

    def _check(self, model: Model, anchors: Bools) -> None:
        saved, names = self.saved.model, model.items.names
        named = [name for name in self.patterns if positions([name], saved.items.names) != [None]]
        if absent := [name for name in named if positions([name], names) == [None]]:
            raise RaysimError(
                f"The new form lacks the anchors {listed(absent)}, or everybody answered them "
                "alike. Leave them out of --anchors."
            )
        if not anchors.any():
            raise RaysimError(
                f"The new form ({listed(names, 3)}) has no item in common with the saved fit "
                f"({listed(saved.items.names, 3)}). Name the anchors alike in both."
            )
        new, old = self._factors(model)
        for j, at in enumerate(self._places(names)):
            if at is None:
                continue
            own, theirs = model.items.pattern[j], saved.items.pattern[at]
            if (own[new] != theirs[old]).any() or not own.sum() == own[new].sum() == theirs.sum():
                raise RaysimError(
                    f"The anchor {names[j]} is on {listed(compress(model.factors, own))}, but in "
                    f"the saved fit on {listed(compress(saved.factors, theirs))}. Give the "
                    "--model and --items that the saved fit had."
                )
        for f in reduce(model).primary.tolist():
            if not model.items.pattern[anchors, f].any():
                raise RaysimError(f"The factor {model.factors[f]} has no anchor. Give it some.")

    def _with_priors(self, model: Model, sample: Sample, places: list[int | None]) -> Model:
        items, table, saved = model.items, model.table, self.saved.model
        for row in np.flatnonzero(sample.counts == 0).tolist():
            j, step = items.item_of_row[row], max(items.category_of_row[row] - 1, 0)
            if (at := places[j]) is not None:
                where = model.entries.own(model.entries.numbers)[j, [step]]
                table = table.with_prior(
                    where, saved.entries.own(saved.values)[at, step], _UNSEEN_SD
                )
        return model.having(table)

    def _known(self, model: Model, places: list[int | None]) -> Model:
        """This model with the saved anchors and population."""
        saved, entries, values = self.saved.model, model.entries, model.values.copy()
        (new, old), slopes = self._factors(model), model.slopes
        width = min(model.items.n_own, saved.items.n_own)
        for j, at in enumerate(places):
            if at is not None:
                slopes[j, new] = saved.slopes[at, old]
                entries.own(values)[j, :width] = saved.entries.own(saved.values)[at, :width]
        entries.slopes(values)[:] = model.items.by_slope(slopes)
        entries.means(values)[new] = saved.population.mean[old]
        entries.sds(values)[new] = np.abs(saved.population.sd[old])
        return model.at(values)

    def _linkage(self, model: Model, anchors: Bools, link: Link) -> Linkage:
        primary = reduce(model).primary
        factors = pd.DataFrame(
            {
                "n_anchors": model.items.pattern[anchors].sum(axis=0),
                "shift": link.shift,
                "stretch": link.stretch,
                "linking_error": link.error,
            },
            pd.Index(model.factors, name="factor"),
        )
        drift = pd.DataFrame(
            {"drift": link.drift, "drift_se": link.drift_se, "drifts": link.drifts},
            pd.Index(list(compress(model.items.names, anchors)), name="anchor"),
        )
        return Linkage(self.method, factors.iloc[primary], drift)
