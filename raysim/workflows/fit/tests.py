"""Fitting a test: responses in which a person answers an item at most once."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd

from raysim.errors import RaysimError, listed
from raysim.irt.arrays import Bools
from raysim.irt.assessment.suspects import Suspects, can_turn, suspects
from raysim.irt.data.sample import Sample
from raysim.irt.estimation.diagnosis import Problem
from raysim.irt.estimation.estimate import Optimum
from raysim.irt.model.constraints import Constraint, Tie, constrain
from raysim.irt.model.item_types import item_type
from raysim.irt.model.model import Model
from raysim.irt.model.populations import marginal, with_groups, with_regression
from raysim.irt.model.structures import Structure, build_model, named_structure
from raysim.irt.model.unused import without_unused
from raysim.irt.scoring.scores import score_fitted
from raysim.irt.vocabulary import Scoring, StructureName
from raysim.tables.names import as_argument
from raysim.tables.scales import Scale
from raysim.workflows.fit.calibration import Calibration
from raysim.workflows.fit.estimates import score_table
from raysim.workflows.fit.findings import (
    held_origin,
    on_left_out,
    opposed,
    refuse_unlinked_groups,
    unlinked,
)
from raysim.workflows.fit.fitted import Fitted
from raysim.workflows.fit.inputs import Test, as_sample, item_sets
from raysim.workflows.fit.item_fit import ItemFit
from raysim.workflows.fit.linking import Anchoring, Linkage
from raysim.workflows.fit.populations import Populations
from raysim.workflows.fit.score_scale import Norm, raw_score_table
from raysim.workflows.fit.subscores import prmse_table
from raysim.workflows.fit.thresholds import kept_values


@dataclass(frozen=True, eq=False)
class FittedTest(Fitted):
    """The model has those `rows` of the test's sample that it needs."""

    optimum: Optimum
    test: Test
    rows: Bools
    equivalent_groups: bool = False
    linkage: Linkage | None = None
    linked_norm: Norm | None = None

    @property
    def item_names(self) -> Sequence[str]:
        return self.test.responses.items

    @property
    def domains(self) -> tuple[str, ...]:
        return self.test.item_map.domains if self.test.item_map else ()

    @property
    def left_out(self) -> tuple[str, ...]:
        return self.test.responses.left_out

    def problems(self) -> list[Problem]:
        """A cause in the data comes before what it does to the estimates."""
        model, found = self.model.by_group[0], []
        if not self.equivalent_groups:
            found += unlinked(self.model, self.optimum.sample)
        if not can_turn(model).all():
            found += opposed(self.item_names, self._suspects, self.test.responses.scales)
        return [*found, *super().problems()]

    @property
    def notes(self) -> list[str]:
        names, scales, sample = self.item_names, self.test.responses.scales, self.test.sample
        unused = [
            f"{scales[j][row - sample.first_row[j]]} in {names[j]}"
            for row, j in enumerate(sample.item_of_row.tolist())
            if not sample.counts[row]
        ]
        turned = [name for name, scale in zip(names, scales, strict=True) if scale[0] > scale[-1]]
        unrelated = list(compress(names, self._suspects.unrelated))
        absent = sample.n_persons - sample.n_respondents
        said = {
            on_left_out(self.left_out): self.left_out,
            f"Reversed before fitting: {listed(turned, 20)}.": turned,
            f"Nobody chose these values: {listed(unused, 20)}.": unused,
            f"These measure nothing that the other items do: {listed(unrelated, 20)}. Check their "
            f"keys, or pass --ignore {as_argument(unrelated[:20])}.": unrelated,
            f"Persons without responses, whose scores are empty: {absent:,}.": absent,
        }
        notes = [note for note, applies in said.items() if applies]
        of_link = self.linkage.notes if self.linkage else held_origin(self.model)
        return [*notes, *self.test.population.notes, *of_link]

    def scores(self, method: Scoring, *, item_error: bool) -> pd.DataFrame:
        scores = score_fitted(self.optimum, method, item_error=item_error)
        return score_table(scores, self.ids, self.model.factors)

    def scale_scores(
        self, method: Scoring, score_scale: Sequence[float], *, item_error: bool
    ) -> pd.DataFrame:
        scores = score_fitted(self.optimum, method, item_error=item_error)
        return self.calibration.tabulated(scores, self.ids, score_scale)

    def raw_scores(
        self, score_scale: Sequence[float] | None, cuts: Sequence[float]
    ) -> pd.DataFrame:
        line = self.calibration.norm.line(score_scale)
        return raw_score_table(self._reference, self.optimum.sample, line, cuts)

    @cached_property
    def populations(self) -> Populations:
        return Populations(self.optimum, self.arrange)

    @cached_property
    def item_fit(self) -> ItemFit:
        return ItemFit(self.optimum, *self._scales, self.test.responses.choices)

    def items_by_group(self) -> pd.DataFrame:
        return self.populations.items_by_group(self.calibration.differs)

    def tables(self) -> dict[str, pd.DataFrame]:
        model, populations, tables = self.model, self.populations, {}
        if model.groups or self.linkage:
            tables["groups"] = populations.groups()
        if self.calibration.differs.any():
            tables["items_by_group"] = self.items_by_group()
        if model.covariates:
            tables["regression"] = populations.regression()
        if self.linkage:
            tables |= {"link": self.linkage.factors, "anchors": self.linkage.anchors}
        return tables

    @property
    def estimates_covariance(self) -> bool:
        model = self.model.by_group[0]
        return bool(
            (
                model.table.is_free & (model.entries.item < 0) & ~model.entries.are("regression")
            ).any()
        )

    def prmse(self) -> pd.DataFrame:
        return prmse_table(self.optimum, self.test)

    @property
    def ids(self) -> "pd.Index[Any]":
        return self.test.responses.ids

    def arrange(self, by_item: pd.DataFrame) -> pd.DataFrame:
        return self.calibration.arrange(by_item)

    @cached_property
    def calibration(self) -> Calibration:
        (first, *others), test = self.model.by_group, self.test
        norm = self.linked_norm or Norm.of(self._reference)
        return Calibration(
            first, *self._scales, self.left_out, test.layout, norm, test.population, others
        )

    @cached_property
    def _scales(self) -> tuple[Sequence[Scale], Sequence[Scale]]:
        """Each item's values, and those that the model has."""
        scales = self.test.responses.scales
        return scales, scales if self.rows.all() else kept_values(scales, self.rows)

    @property
    def _reference(self) -> Model:
        return marginal(self.model.by_group[0], self.optimum.likelihood.by_group[0].sample)

    @cached_property
    def _suspects(self) -> Suspects:
        return suspects(self.model.by_group[0], self.optimum.sample)


def with_tied_scales(test: Test, constraints: Sequence[Constraint]) -> Test:
    """Items whose intercepts are tied share a scale, though some may lack its top values."""
    scales = list(test.responses.scales)
    for rule in constraints:
        if isinstance(rule, Tie) and rule.parameter == "intercept" and rule.groups is None:
            tied = [
                j
                for j, name in enumerate(test.responses.items)
                if (rule.items is None or name in rule.items) and item_type(test.types[j]).ordered
            ]
            longest = max((scales[j] for j in tied), key=len, default=())
            for j in tied:
                scales[j] = longest if longest[: len(scales[j])] == scales[j] else scales[j]
    if tuple(scales) == test.responses.scales:
        return test
    responses = replace(test.responses, scales=tuple(scales))
    coded = as_sample(responses)
    sample = replace(test.sample, lists=coded.lists, first_row=coded.first_row)
    return test._replace(responses=responses, sample=sample)


def model_of(
    test: Test, structure: StructureName | Structure, constraints: Sequence[Constraint]
) -> Model:
    names, left_out = test.responses.items, test.responses.left_out
    if not isinstance(structure, Structure):
        structure = named_structure(structure, names, *item_sets(test.item_map, names))
    elif left_out:
        kept = {
            k: [item for item in of if item not in left_out] for k, of in structure.factors.items()
        }
        structure = replace(structure, factors=kept)
    if lost := [name for rule in constraints for name in rule.items or () if name in left_out]:
        raise RaysimError(
            f"Everyone answered {listed(lost)} alike, so they are left out. "
            "Take them out of the constraints."
        )
    model = build_model(structure, test.types, names, np.diff(test.sample.first_row))
    model = with_regression(model, {term.name: term.unit for term in test.population.terms})
    return constrain(with_groups(model, test.population.groups), constraints)


def fit_test(
    test: Test,
    structure: StructureName | Structure,
    constraints: Sequence[Constraint],
    anchoring: Anchoring | None,
    estimate: Callable[[Model, Sample], Optimum],
    *,
    equivalent_groups: bool,
) -> FittedTest:
    test = with_tied_scales(test, constraints)
    model, linkage, norm = model_of(test, structure, constraints), None, None
    refuse_unlinked_groups(model, test.sample)
    if anchoring is None:
        used = without_unused(model, test.sample)
        optimum = estimate(used.model, used.sample)
    else:
        optimum, used, linkage = anchoring.fit(model, test.sample, estimate)
        norm = anchoring.norm(optimum.model)
    if test.population.replicates is not None:
        optimum = replace(optimum, replicates=test.population.replicates)
    return FittedTest(optimum, test, used.rows, equivalent_groups, linkage, norm)
