"""`raysim.dif`: which items work differently between groups."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from inspect import signature
from itertools import compress
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from raysim.analysis.multiplicity import benjamini_hochberg
from raysim.errors import RaysimError, listed
from raysim.interface import Public
from raysim.irt import progress
from raysim.irt.arrays import Bools
from raysim.irt.assessment import dif as engine
from raysim.irt.assessment.dif_effects import effects, item_curves
from raysim.irt.assessment.mantel import mantel
from raysim.irt.data.merging import with_common_categories
from raysim.irt.estimation.diagnosis import Problem, diagnose
from raysim.irt.model.structures import Structure
from raysim.irt.vocabulary import StructureName
from raysim.tables.background import Background
from raysim.tables.layout import Layout, as_tuple
from raysim.tables.names import matching
from raysim.workflows.fit.findings import on_left_out, refuse_unlinked_groups
from raysim.workflows.fit.information import AXIS
from raysim.workflows.fit.inputs import Map, Table, Test, read_test, with_background
from raysim.workflows.fit.populations import Populations
from raysim.workflows.fit.tests import model_of

if TYPE_CHECKING:
    from raysim.report.page import Page

# ETS's delta scale has this many points for each logit.
_DELTA = 2.35


@dataclass(frozen=True, eq=False, repr=False)
class Dif(metaclass=Public):
    """`table` has a row for each item."""

    table: pd.DataFrame
    notes: list[str]
    _found: engine.Dif

    def __repr__(self) -> str:
        return f"<DIF of {len(self.table)} items, with {len(self.anchors)} anchors>\n{self.table}"

    @property
    def anchors(self) -> list[str]:
        return list(self.table.loc[self.table["anchor"], "item"])

    @cached_property
    def problems(self) -> list[Problem]:
        """Those of the fit in which only the anchors are equal."""
        return diagnose(self._found.base)

    @property
    def groups(self) -> pd.DataFrame:
        """Their means and SDs in that fit, as `Fit.groups` has them."""
        return Populations(self._found.base, lambda table: table).groups()

    @property
    def curves(self) -> pd.DataFrame:
        """Each item's expected score in each group, with every primary factor at `theta`."""
        model = self._found.apart
        theta = AXIS * abs(model.population.sd[0])
        names = ["group", "item", "theta"]
        rows = pd.MultiIndex.from_product([model.groups, model.items.names, theta], names=names)
        scores = np.ravel([item_curves(own, theta) for own in model.by_group])
        return pd.DataFrame({"expected_score": scores}, rows).reset_index()

    def report(self) -> "Page":
        """The table and the curves. `.save(path)` writes the page."""
        from raysim.report.dif import dif_page

        notes = [*(problem.message for problem in self.problems), *self.notes]
        return dif_page(self.table, self.groups, self.curves, notes)


def dif(
    data: Table,
    *,
    group: str,
    reference: object = None,
    anchors: Sequence[str] = (),
    model: StructureName | Structure = "unidimensional",
    itemtype: str = "2pl",
    items: Map | None = None,
    weight: str | None = None,
    replicate_weights: Sequence[str] = (),
    jackknife: Sequence[str] = (),
    replicate_factor: float | None = None,
    covariates: Sequence[str] = (),
    frequency: str | None = None,
    quiet: bool = False,
    **layout: Any,
) -> Dif:
    """Test each item for differential item functioning between the groups of a column.

    Args:
        data: A data frame or file of responses.
        group: The column of groups.
        anchors: The items that are taken to be the same in all groups, by names or patterns. By
            default the data choose them.
        layout: What describes the table, such as `id`, `missing` and `key`. These and the other
            keywords are as for `raysim.fit`.
    """
    described = Layout.of(layout, signature(dif).parameters.keys() - {"data", "layout"})
    background = Background(
        group,
        reference,
        weight,
        replicate_weights,
        jackknife,
        replicate_factor,
        covariates,
        frequency,
    )
    if group is None:
        raise RaysimError("DIF is between groups. Name their column with --group.")
    with progress.shown("Fitting", quiet=quiet):
        test = read_test(*with_background(data, described, background), items, itemtype)
        sample, is_merged = with_common_categories(test.sample, len(test.population.groups))
        shared, names = model_of(test._replace(sample=sample), model, ()), test.responses.items
        given = _given(as_tuple(anchors), names, test.responses.left_out)
        refuse_unlinked_groups(shared, sample if given is None else sample.only(given))
        found = engine.dif(shared, sample, given, test.population.replicates)
        table = _table(found)
    return Dif(table, _notes(test, found, is_merged, are_given=given is not None), found)


def _given(patterns: Sequence[str], names: Sequence[str], left_out: Sequence[str]) -> Bools | None:
    if not patterns:
        return None
    return np.array(matching(patterns, [*names, *left_out], "--anchors")[: len(names)])


def _table(found: engine.Dif) -> pd.DataFrame:
    """With several focal groups, an item's effects are those of the one that differs most."""
    (lr, df, scaling, wald), model, sample = found.tests, found.apart, found.base.sample
    sizes, matched = effects(model), mantel(found.base.model, sample, found.anchors)
    p, each, focal = found.tests.p, np.arange(len(df)), sizes.unsigned.argmax(axis=0)
    is_tested = np.where(np.isnan(lr), np.nan, 1)
    columns: dict[str, Any] = {"item": list(model.items.names), "anchor": found.anchors, "lr": lr}
    if sample.weights is not None:
        columns["scaling"] = scaling
    columns |= {"df": df, "p": p, "p_adjusted": benjamini_hochberg(p)}
    columns |= {"wald": wald, "wald_p": found.tests.wald_p}
    columns |= {"mh": matched.statistic, "mh_p": matched.p}
    if len(model.groups) > 2:
        columns["focal"] = [model.groups[1 + k] for k in focal.tolist()]
    with np.errstate(divide="ignore"):
        columns["mh_delta"] = -_DELTA * np.log(matched.odds_ratios[each, 1 + focal])
    names = "signed", "unsigned", "difficulty_gap"
    columns |= {
        name: size[focal, each] * is_tested for name, size in zip(names, sizes, strict=True)
    }
    return pd.DataFrame(columns, copy=False)


def _notes(test: Test, found: engine.Dif, is_merged: Bools, *, are_given: bool) -> list[str]:
    names, left_out = test.responses.items, test.responses.left_out
    anchors, merged = list(compress(names, found.anchors)), list(compress(names, is_merged))
    untested = list(compress(names, np.isnan(found.tests.lr)))
    said = {
        f"The reference group is {test.population.groups[0]}.": True,
        f"The data chose {len(anchors)} anchors: {listed(anchors, 100)}.": not are_given,
        "About half of the items or more differ, so it is unsure which hold the scale. If you know "
        "sound items, name them with --anchors.": not are_given
        and len(anchors) < 0.55 * len(names) + 0.5,
        on_left_out(left_out): left_out,
        f"Categories that some group never chose were merged in {listed(merged, 20)}.": merged,
        "These have no test, as only one group answered them or they alone hold the scale: "
        f"{listed(untested, 20)}.": untested,
    }
    return [*(note for note, applies in said.items() if applies), *test.population.notes]
