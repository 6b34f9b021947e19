"""A fitted model with two occasions, apart from its fitting, for scoring and predicting any log.

Such a log numbers the fitted items as the fit did, and any new ones after them.
"""

from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from raysim.irt.arrays import Bools, Floats, Ints
from raysim.irt.attempts.answers import Answers
from raysim.irt.attempts.covariance import SITES, SharedError, added_variances
from raysim.irt.attempts.log import SKIPPED, Log
from raysim.irt.attempts.models import AttemptModel
from raysim.irt.attempts.objective import reported_moments
from raysim.irt.attempts.parameters import Parameters, ability_covariance
from raysim.irt.attempts.roles import Roles, band_of, begins, sum_before
from raysim.irt.kernels import answers as kernels
from raysim.irt.kernels.forecasting import INTERCEPT, LASTING, NOISE, Events, forecast
from raysim.irt.kernels.pairs import hermite_rules
from raysim.irt.scoring.scores import Scores


class Forecast(NamedTuple):
    """Each row's probability of a right answer, and after the row, its occasion's ability."""

    p: Floats
    theta: Floats
    se: Floats


@dataclass(frozen=True, eq=False)
class OccasionModel:
    kind: AttemptModel
    parameters: Parameters

    def scores(self, log: Log, error: SharedError | None) -> Scores:
        """[person, (θ₁, θ₂, θ₂ − θ₁)], as in the fit. Without an `error`, all is taken as known."""
        answers = Answers.of(log, self.kind, self.parameters.repeats)
        moments = partial(self._moments, answers, answers.flat_sites())
        means, variances = moments(self.parameters)
        if error:
            centre, nearby, widened = error
            base = moments(centre)[0]
            rates = ((moments(each)[0] - base) / step for step, each in nearby)
            wider = moments(widened) if widened else None
            variances += added_variances(means, variances, rates, wider)
        known = np.column_stack((answers.has_rows, *[answers.has_rows & log.returned] * 2))
        return Scores(np.where(known, means, np.nan), np.where(known, np.sqrt(variances), np.nan))

    def forecast(self, log: Log, teaches: Bools | None = None) -> Forecast:
        """From each student's earlier rows. Intercepts learn from the rows marked `teaches`."""
        known, roles = self.parameters, Roles.of(log, self.kind)
        roles = roles.take(np.argsort(roles.source))
        curve, item, step = roles.curves(log)
        later, skipped = (log.visit > 1) & (self.kind.n_abilities > 1), log.correct == SKIPPED
        shown = roles.is_choice & ~later
        so_far = (sum_before(x, begins(log.person)) for x in (shown & skipped, shown))
        gain = later * (known.gain_mean + known.band_gains[band_of(*so_far)])

        # A row that could have been skipped is followed by that choice, as an event of its own.
        row = np.arange(len(curve)).repeat(1 + roles.is_choice)
        is_answer = begins(row)
        sign = (2 * log.correct - 1) * roles.is_answer
        events = Events(
            person=log.person[row].astype(np.int32),
            curve=np.where(is_answer, curve[row], len(item) + log.item[row]).astype(np.int32),
            later=later[row],
            shift=gain[row] + is_answer * known.practice[roles.levels(known.repeats)][row],
            sign=np.where(is_answer, sign[row], 2 * skipped[row] - 1).astype(np.int8),
            teaches=np.zeros(len(row), bool) if teaches is None else teaches[row],
        )
        curves = self._curves(known, item, step, len(log.items))[0]
        out, room = np.empty((len(row), 3)), np.empty((len(curves), 4))
        owner = np.full(len(curves), -1, np.int32)
        forecast(events, curves, self._covariance(known), hermite_rules(), owner, room, out)
        _, mean, variance = out[np.roll(is_answer, -1)].T
        scale = self._scale(known)
        return Forecast(out[is_answer, 0], scale * (mean + gain), scale * np.sqrt(variance.clip(0)))

    def _moments(self, answers: Answers, sites: Floats, known: Parameters) -> tuple[Floats, Floats]:
        curves, is_new = self._curves(known, answers.item, answers.step, answers.n_choices)
        # A new curve was not fitted to anyone's noise, so its error is one more lasting effect.
        values = kernels.Values(
            curves=curves[:, :NOISE].copy(),
            noise=curves[:, NOISE] * ~is_new,
            practice=known.practice,
            later_mean=known.gain_mean + known.band_gains[answers.band],
            covariance=self._covariance(known),
            lasting=curves[:, LASTING] + curves[:, NOISE] * is_new,
            n_lasting=answers.n_curves,
        )
        return reported_moments(answers.propagate(values, SITES, sites)[1], self._scale(known))

    def _curves(
        self, known: Parameters, item: Ints, step: Ints, n_items: int
    ) -> tuple[Floats, Bools]:
        """The table of `kernels.forecasting`, and which of its curves are new.

        A new item has the priors' parameters, and an attempt that the fit lacks has those of the
        latest earlier one. If the model has choices, a curve of skipping follows for each item.
        """
        n_steps = max(int(known.step.max()), int(step.max(initial=0))) + 1
        keys = known.item * n_steps + known.step
        order = np.argsort(keys)
        at = order[np.searchsorted(keys[order], item * n_steps + step, side="right") - 1]
        is_new = known.item[at] != item
        fitted = np.column_stack((known.slopes, known.intercepts, known.noise))[at]
        slope, intercept = known.slope_prior, known.intercept_prior
        fitted[is_new] = slope.mean, intercept.mean, intercept.sd**2 + slope.sd**2
        curves = np.column_stack((fitted, np.full(len(item), known.lasting_sd**2)))
        if not self.kind.choices:
            return curves, is_new
        of_skips = np.tile([known.skip_slope, np.nan, 0, 0], (n_items, 1))
        of_skips[: len(known.skip_intercepts), INTERCEPT] = known.skip_intercepts
        is_unmet = np.isnan(of_skips[:, INTERCEPT])
        met = of_skips[~is_unmet, INTERCEPT]
        of_skips[is_unmet, INTERCEPT], of_skips[is_unmet, NOISE] = met.mean(), met.var()
        return np.vstack((curves, of_skips)), np.append(is_new, is_unmet)

    def _covariance(self, known: Parameters) -> Floats:
        return ability_covariance(self.kind.ability, known.gain_slope, known.gain_sd**2)

    def _scale(self, known: Parameters) -> float:
        return known.slope_prior.mean if self.kind.rasch else 1.0
