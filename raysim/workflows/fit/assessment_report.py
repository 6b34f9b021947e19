"""The tables behind the page of a fit of a test."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np
import pandas as pd

from raysim.errors import RaysimError
from raysim.irt.arrays import Floats
from raysim.irt.assessment.observed_curves import observed_curves
from raysim.irt.estimation.diagnosis import Problem
from raysim.irt.model.delta_method import difficulties
from raysim.irt.scoring.information import conditional_errors, total_information
from raysim.irt.scoring.scores import reliability, score_fitted
from raysim.report.assessment.findings import Findings
from raysim.report.assessment.page import assessment_page
from raysim.report.page import Page
from raysim.workflows.fit.item_fit import LARGEST_PAIRS, STATISTICS
from raysim.workflows.fit.score_scale import Line
from raysim.workflows.fit.tests import FittedTest

_BINS, _FEWEST_IN_BAND, _MOST_CURVES, _Z = 30, 5, 1000, 1.96


def report_of_test(
    fitted: FittedTest,
    facts: Mapping[str, str],
    problems: Sequence[Problem],
    draws: Floats,
    score_scale: Sequence[float] | None,
    cuts: Sequence[float],
) -> Page:
    """`draws` are plausible values of θ."""
    optimum, model, notes = fitted.optimum, fitted.model, fitted.notes
    line, sample = fitted.calibration.norm.line(score_scale), optimum.sample

    def attempted(table: Callable[[], pd.DataFrame]) -> pd.DataFrame:
        try:
            return table()
        except RaysimError as error:
            notes.append(str(error))
            return pd.DataFrame()

    has_key, statistics = fitted.test.responses.choices is not None, fitted.item_fit
    items = statistics.table(STATISTICS, by_group=False)
    estimates = fitted.estimates()
    return assessment_page(
        Findings(
            facts=facts,
            problems=[problem.message for problem in problems],
            notes=notes,
            scale_name="Ability θ" if score_scale is None else "Scale score",
            precision=_precision(fitted, line),
            items=items.assign(
                answers=sample.answers / sample.design_effect, direction=model.directions
            ),
            pairs=attempted(lambda: statistics.pairs(LARGEST_PAIRS)),
            distractors=statistics.distractors() if has_key else pd.DataFrame(),
            anchors=fitted.linkage.anchors if fitted.linkage else pd.DataFrame(),
            distribution=fitted.populations.distribution(line(draws), cuts),
            wright_map=_wright_map(fitted, draws, line),
            curves=_curves(fitted, draws[0], line),
            information=_information(fitted, draws[0], line),
            raw_scores=attempted(lambda: fitted.raw_scores(score_scale, cuts)),
            parameters={"items": estimates.items.join(estimates.difficulties)} | fitted.tables(),
        )
    )


def _primary(fitted: FittedTest) -> dict[str, int]:
    primary = fitted.optimum.likelihood.reduction.primary.tolist()
    return {fitted.model.factors[f]: f for f in primary}


def _precision(fitted: FittedTest, line: Line) -> pd.DataFrame:
    scores = score_fitted(fitted.optimum)
    columns = {
        "reliability": reliability(scores, "eap", fitted.optimum.sample.weights),
        "error": line.unit * np.nanmedian(scores.se, axis=0),
    }
    return pd.DataFrame(columns, list(fitted.model.factors)).loc[list(_primary(fitted))]


def _wright_map(fitted: FittedTest, draws: Floats, line: Line) -> pd.DataFrame:
    model, sample, tables = fitted.model, fitted.optimum.sample, []
    weights = np.tile(sample.person_weights * (sample.lists.lengths > 0), len(draws))
    lengths, is_alone = np.linalg.norm(model.slopes, axis=1), model.items.pattern.sum(axis=1) == 1
    for name, f in _primary(fitted).items():
        own, theta, factor = model.items.pattern[:, f], draws[:, :, f].ravel(), line.of(f)
        low, high = np.quantile(theta, [0.001, 0.999])
        shares, edges = np.histogram(theta, _BINS, (low, high), weights=weights / weights.sum())
        bins = {"low": factor(edges[:-1]), "high": factor(edges[1:]), "share": shares}
        # With its other factors at 0, an item's step lies further out along this one.
        steps = (
            difficulties(model)[own]
            * np.where(is_alone, 1, lengths / model.slopes[:, f].clip(1e-9))[own, None]
        )
        room = (high - low) / 4
        scores = pd.DataFrame(
            factor(steps.clip(low - room, high + room)), np.array(model.items.names)[own]
        )
        items = scores.rename_axis("item").melt(value_name="score", ignore_index=False)["score"]
        tables += [
            rows.assign(factor=name) for rows in (pd.DataFrame(bins), items.dropna().reset_index())
        ]
    return pd.concat(tables, ignore_index=True)


def _curves(fitted: FittedTest, draw: Floats, line: Line) -> pd.DataFrame:
    items, bands = fitted.model.items, observed_curves(fitted.model, fitted.optimum.sample, draw)
    columns = {
        "item": np.array(items.names, object)[:, None].repeat(bands.theta.shape[1], axis=1),
        "score": line.of(items.loads[:, :1])(bands.theta),
        "Observed": bands.observed,
        "Model": bands.expected,
        "lower": np.maximum(bands.observed - _Z * bands.se, 0),
        "upper": np.minimum(bands.observed + _Z * bands.se, items.categories[:, None] - 1),
    }
    shown = bands.persons >= min(_FEWEST_IN_BAND, np.nanmax(bands.persons))
    shown[_MOST_CURVES:] = False
    return pd.DataFrame({name: values[shown] for name, values in columns.items()})


def _information(fitted: FittedTest, draw: Floats, line: Line) -> pd.DataFrame:
    """Along each factor, with the others at the same number of SDs."""
    primary = _primary(fitted)
    theta = draw.mean(axis=0) + np.linspace(-3, 3, 31)[:, None] * draw.std(axis=0)
    matrices = total_information(fitted.calibration.model, theta[:, list(primary.values())])
    errors = conditional_errors(matrices)
    tables = [
        pd.DataFrame(
            {
                "factor": name,
                "score": line.of(f)(theta[:, f]),
                "information": matrices[:, k, k],
                "se": line.unit[f] * errors[:, k],
            }
        )
        for k, (name, f) in enumerate(primary.items())
    ]
    return pd.concat(tables, ignore_index=True)
