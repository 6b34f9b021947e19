"""Fitting a test: responses in which a person answers an item at most once."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from raysim.errors import RaysimError, listed
from raysim.irt.estimation.estimate import Optimum
from raysim.irt.model.constraints import Constraint
from raysim.irt.model.model import Model
from raysim.irt.model.structures import Structure, build_model, named_structure
from raysim.irt.scoring.scores import score_fitted
from raysim.irt.vocabulary import Scoring, StructureName
from raysim.tables.item_map import ItemMap
from raysim.tables.layout import Layout
from raysim.tables.responses import Responses
from raysim.workflows.fit.calibration import Calibration
from raysim.workflows.fit.estimates import score_table
from raysim.workflows.fit.inputs import Test, item_sets
from raysim.workflows.fit.result import Fitted


@dataclass(frozen=True, eq=False)
class FittedTest(Fitted):
    optimum: Optimum
    responses: Responses
    layout: Layout
    item_map: ItemMap | None = None

    @property
    def item_names(self) -> Sequence[str]:
        return self.responses.items

    @property
    def left_out(self) -> tuple[str, ...]:
        return self.responses.left_out

    @property
    def notes(self) -> list[str]:
        gaps = self.responses.items_with_gaps
        absent = len(self.responses.ids) - self.optimum.sample.n_respondents
        said = {
            f"Left out, as no two answers differ: {listed(self.left_out, 20)}.": self.left_out,
            f"Nobody chose a middle value, so it is no category, in: {listed(gaps, 20)}.": gaps,
            f"Persons without responses, whose scores are empty: {absent:,}.": absent,
        }
        return [note for note, applies in said.items() if applies]

    def scores(self, method: Scoring, *, item_error: bool) -> pd.DataFrame:
        scores = score_fitted(self.optimum, method, item_error=item_error)
        return score_table(scores, self.responses.ids, self.model.factors)

    @property
    def ids(self) -> "pd.Index[Any]":
        return self.responses.ids

    @property
    def calibration(self) -> Calibration:
        layout = replace(self.layout, encoding=None, sheet=None)  # Those belong to one file.
        return Calibration(self.model, self.responses.categories, self.left_out, layout)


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
    return build_model(structure, test.types, names, np.diff(test.sample.first_row), constraints)
