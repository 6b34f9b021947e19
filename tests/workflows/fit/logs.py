"""Logs with a known truth, and fits of them."""

import numpy as np
import pandas as pd
from scipy.special import expit

from raysim.tables.log_layout import LogLayout
from raysim.workflows.fit.logs import fit_log, read_attempts
from raysim.workflows.fit.result import Fit

PAPER_PRIORS = {"slope_prior": (1.5, 0.5), "intercept_prior": (0, 3)}


def fitted(data, model="growth", max_attempts=None, **options):
    log = read_attempts(data, LogLayout(max_attempts=max_attempts))
    return Fit(fit_log(log, model, **options), model, options.get("itemtype", "2pl"))


class Platform:
    """Students, items and lasting effects, whose `gains` are 0 on the first visit."""

    def __init__(self, seed, n_students, n_items, slope=1.2, gain=(0, 0), lasting_sd=0):
        self.rng = rng = np.random.default_rng(seed)
        self.theta, self.gains = rng.normal(size=n_students), rng.normal(*gain, n_students)
        self.slope, self.intercepts = slope, rng.normal(size=n_items)
        self.lasting = lasting_sd * rng.normal(size=(n_students, n_items))

    def answers(self, visit, added=0):
        """Everyone answers every item once, with something `added` to their ability."""
        ability = self.theta + self.gains * (visit > 1) + added
        p = expit(self.slope * ability[:, None] + self.intercepts + self.lasting)
        person, item = np.indices(p.shape).reshape(2, -1)
        correct = (self.rng.random(p.shape) < p).ravel().astype(int)
        return pd.DataFrame({"person": person, "item": item, "visit": visit, "correct": correct})

    def log(self, *rounds):
        """Each round is a visit and what it adds. By default there are two plain visits."""
        rows = pd.concat(self.answers(*each) for each in rounds or [(1,), (2,)])
        return rows.assign(attempt=rows.groupby(["person", "item"]).cumcount().to_numpy() + 1)

    def retries(self, most, learning=0):
        """A log without visits, in which an item is tried until it is right."""
        rows = self.log((1,), *((2, learning * k) for k in range(most - 1))).reset_index(drop=True)
        solved = rows.groupby(["person", "item"]).correct.cumsum() - rows.correct
        return rows[solved == 0].drop(columns="visit")

    def covered(self, fit):
        """The share of 95% intervals that hold θ₁, θ₂ and the growth."""
        scores = fit.scores().rename(index=int).sort_index().to_numpy()
        truth = np.c_[self.theta, self.theta + self.gains, self.gains]
        return (np.abs(scores[:, ::2] - truth) < 1.96 * scores[:, 1::2]).mean(axis=0)
