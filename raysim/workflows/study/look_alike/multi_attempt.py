"""The study `multi-attempt`, shaped like a user's log."""

from typing import Any

import numpy as np

from raysim.irt.attempts.log import SKIPPED
from raysim.tables.logs import AttemptLog
from raysim.workflows.fit.estimates import Estimates
from raysim.workflows.fit.logs import FittedLog, fit_log

_NEVER = -30.0


def like_log(log: AttemptLog) -> dict[str, Any]:
    retries = _retries(log)
    # Without visits, attempts are the occasions, unless they are just retries of wrong answers.
    later = log.visit > 1 if log.has_visits or retries["until_correct"] else log.attempt > 1
    skips = ((log.correct == SKIPPED) & ~log.required).any()
    if later.any():
        fit = fit_log(log, "skip-aware" if skips else "growth")
    else:
        fit = fit_log(log, ability="constant", item_parameters="tied")
    items = Estimates.of(fit.model, fit.arrange).items.dropna(subset="slope")
    difficulty = -items["intercept"] / items["slope"]

    first = ~later & (log.attempt == 1)
    met = np.bincount(log.person[first & ~log.required])
    n_items = max(int(np.median(met[met > 0])) if met.any() else 0, 2)
    # The generator keeps a second visit's worth of items back, so a small bank is repeated.
    bank = max(len(items), 2 * n_items)
    returned = np.zeros(len(log.ids), bool)
    returned[log.person[later]] = True
    pair = log.person.astype(np.int64) * len(log.items) + log.item
    answered = pair[first & returned[log.person] & (log.correct != SKIPPED)]
    gain = round(float(fit.gain.mean), 3) if fit.gain else 0.0
    return {
        "proportion": [round(float(returned.mean()), 4)],
        "growth": {"none": [0, 0]} | ({"observed": [gain, gain]} if gain else {}),
        "n_persons": [len(log.ids)],
        "n_items": [n_items],
        "bank": bank,
        "slopes": np.resize(items["slope"].round(3), bank).tolist(),
        "difficulties": np.resize(difficulty.round(3), bank).tolist(),
        "reattempt_rule": "item",
        "reattempt_share": round(float(np.isin(answered, pair[later]).mean()), 3)
        if len(answered)
        else 0.0,
        **retries,
        **_skipping(log, fit),
    }


def _retries(log: AttemptLog) -> dict[str, Any]:
    """Whether students try again at once after a wrong answer, and only then."""
    most = int(np.clip(log.attempt.max(), 2, 5))
    rows = np.flatnonzero(log.correct != SKIPPED)
    rows = rows[np.lexsort((log.item[rows], log.person[rows]))]
    again = np.append(
        (np.diff([log.person[rows], log.item[rows], log.visit[rows]]) == 0).all(axis=0), False
    )
    wrong, could = log.correct[rows] == 0, log.attempt[rows] < log.attempt.max()
    if not again.any() or wrong[again].mean() < 0.9:
        return {"max_attempts": most, "until_correct": False}
    give_up = round(1 - float(again[wrong & could].mean()), 3)
    return {"max_attempts": most, "until_correct": True, "give_up": give_up}


def _skipping(log: AttemptLog, fit: FittedLog) -> dict[str, Any]:
    """The fitted skip model, with its intercepts as a straight line in difficulty."""
    rate = float(np.mean(log.correct[~log.required] == SKIPPED))
    slope, line = 0.0, [0.0, np.log(rate / (1 - rate)) if 0 < rate < 1 else _NEVER]
    if fit.found.kind.choices:
        items = Estimates.of(fit.model, fit.arrange).items.dropna()
        slope = items["skip_slope"].iloc[0]
        line = np.polyfit(-items["intercept"] / items["slope"], items["skip_intercept"], 1).tolist()
    names = ("skip_ability", "skip_difficulty", "skip_intercept")
    coefficients = {name: round(float(x), 3) for name, x in zip(names, (slope, *line), strict=True)}
    return coefficients | {"skip_rule": "threshold" if fit.found.holds_skip_slope else "bernoulli"}
