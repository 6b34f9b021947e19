"""Fitting a model to a log: which terms it needs, and which integrator."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy.special import chdtri

from raysim.irt.attempts.answers import Answers
from raysim.irt.attempts.expansion import can_expand, expand
from raysim.irt.attempts.log import Log
from raysim.irt.attempts.maximisation import FINISH, SEARCH, Ascent, Maximum
from raysim.irt.attempts.models import AttemptModel
from raysim.irt.attempts.objective import Objective
from raysim.irt.attempts.preconditioning import Preconditioner
from raysim.irt.attempts.results import AttemptFit, Gain, GridFit, PropagatedFit
from raysim.irt.estimation.estimate import MOST_ITERATIONS, estimate

__all__ = ["Gain", "fit_attempts"]

# The level of the score test that brings in a further term. A pilot's must add little to it.
_ALPHA, _PILOT_ALPHA = 0.001, 1e-5
# A pilot has one student in so many, and at least these sizes.
_THINNING, _PILOT_ROWS, _PILOT_STUDENTS, _PILOT_STUDENTS_PER_ITEM = 6, 7000, 150, 15


def fit_attempts(
    log: Log, kind: AttemptModel, max_iterations: int | None = None, answers: Answers | None = None
) -> AttemptFit:
    """Fit `kind`, whose `answers` the caller may have already.

    A term that it leaves open is estimated if a gain depends on it and the log can tell it from the
    others. Failing that, it is estimated if a score test plainly asks for it.
    """
    most = max_iterations or MOST_ITERATIONS
    if can_expand(log, kind):
        return _on_grid(log, kind, most)
    answers = answers or Answers.of(log, kind)
    first, open_terms = _terms(kind, answers)
    ascent, found = _search(Objective.of(answers, first), open_terms, _ALPHA, most)
    if can_expand(log, found.objective.kind):
        return _on_grid(log, found.objective.kind, most)
    return PropagatedFit(log, found.objective.kind, ascent.through(FINISH, most))


def _search(
    objective: Objective, open_terms: list[str], alpha: float, most: int
) -> tuple[Ascent, Maximum]:
    """Come near the optimum, with the terms that the log needs. A large log starts from a pilot."""
    start = objective.start()
    if _affords_pilot(objective.answers):
        thinned = objective.on(objective.answers.thinned(_THINNING))
        pilot = _search(thinned, open_terms, _PILOT_ALPHA, most)[1]
        if pilot.converged:
            objective = pilot.objective.on(objective.answers)
            start = objective.start(pilot.at.x)
    ascent = Ascent(objective, start)
    found = ascent.through(SEARCH, most)
    for term in open_terms:
        if getattr(found.objective.kind, term) or not found.converged:
            continue
        added: dict[str, Any] = {term: True}
        objective = replace(found.objective, kind=replace(found.objective.kind, **added))
        if _is_needed(objective, found, alpha):
            further = Ascent(objective, objective.start(found.at.x), found.iterations)
            larger = further.through(SEARCH, most)
            if term != "practice" or not _mimics_selection(larger):
                ascent, found = further, larger
    return ascent, found


def _affords_pilot(answers: Answers) -> bool:
    """Whether a pilot would know the typical answer's item well enough to start from."""
    n_pairs = answers.n_pairs[: answers.n_curves]
    students_per_item = n_pairs @ n_pairs / max(n_pairs.sum(), 1)
    sizes = np.array([len(answers.source), len(answers.band), students_per_item]) / _THINNING
    return bool((sizes >= (_PILOT_ROWS, _PILOT_STUDENTS, _PILOT_STUDENTS_PER_ITEM)).all())


def _on_grid(log: Log, kind: AttemptModel, most_iterations: int) -> GridFit:
    return GridFit(log, kind, estimate(*expand(log, kind), max_iterations=most_iterations))


def _terms(kind: AttemptModel, answers: Answers) -> tuple[AttemptModel, list[str]]:
    """The model to begin with, and the terms that are to be tested."""
    is_growing = kind.ability == "growing"
    settled: dict[str, Any] = {"late_practice": kind.practice is None}
    open_terms = []
    # An attempt's own parameters hold whatever practice adds to it.
    shows_practice = len(answers.repeats) > 1 and (not kind.by_attempt or bool(kind.anchors))
    for term, is_possible, is_usual in (
        ("lasting_effect", answers.n_repeats > 0, is_growing),
        ("practice", shows_practice, is_growing and answers.repeats_successes),
        ("gain_by_skipping", kind.choices, False),
    ):
        asked = getattr(kind, term)
        settled[term] = is_possible and (is_usual if asked is None else asked)
        if is_possible and asked is None and not is_usual:
            open_terms.append(term)
    return replace(kind, **settled), open_terms


def _mimics_selection(found: Maximum) -> bool:
    """Where only wrong answers are retried, practice that harms is the lasting effect again."""
    practice = found.objective.parts(found.at.x).practice
    return not found.objective.answers.repeats_successes and bool(practice[1] < 0)


def _is_needed(larger: Objective, found: Maximum, alpha: float) -> bool:
    """Rao's test of the parameters that a larger model frees. A variance can only rise."""
    is_new = larger.is_free & ~found.objective.is_free
    score = found.at.gradient * is_new
    score[larger.variances] = np.maximum(score[larger.variances], 0)
    statistic = score @ Preconditioner.at(larger, found.at)(score)
    return bool(statistic > chdtri(max(is_new.sum(), 1), alpha))
