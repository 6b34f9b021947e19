"""Searches whose answers are known exactly, on replications that are drawn in memory."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from scipy import integrate, optimize, special, stats

from raysim.analysis.solving import Goal, Range, Search


@dataclass
class Problem:
    range: Range
    target: float
    truth: Callable[[float], float]
    """The measure at a level."""
    draw: Callable[[np.random.Generator, float, int], np.ndarray]
    """The terms of some replications at a level."""
    is_root: bool = False
    """Whether the measure is the root of the terms' mean."""

    @cached_property
    def answer(self):
        return optimize.brentq(
            lambda level: self.truth(level) - self.target, self.range.low, self.range.high
        )

    @cached_property
    def least_cost(self):
        """The variance of one replication at the answer, over the squared slope there."""
        answer = self.answer
        slope = (self.truth(1.001 * answer) - self.truth(0.999 * answer)) / (0.002 * answer)
        _, mcse, n = self._measure(self.draw(np.random.default_rng(0), answer, 10**6))
        return n * (mcse / slope) ** 2

    def search(self, seed, max_reps=10_000, precision=0.01):
        rng, terms = np.random.default_rng(seed), {}
        search = Search(Goal(self.range, self.target, max_reps, precision))
        while not search.is_done:
            for level, count in search.counts.items():
                known = terms.get(level, [])
                terms[level] = np.append(known, self.draw(rng, level, count - len(known)))
            rows = [self._measure(own) for own in terms.values()]
            measured = pd.DataFrame(rows, list(terms), ["value", "mcse", "n"])
            search.update(measured)
        return search

    def _measure(self, terms):
        mean, mcse = terms.mean(), terms.std(ddof=1) / len(terms) ** 0.5
        if self.is_root:
            return mean**0.5, mcse / (2 * mean**0.5), len(terms)
        return mean, mcse, len(terms)


def t_power(n, d):
    df, shift = 2 * n - 2, d * (n / 2) ** 0.5
    return stats.ncf.sf(stats.f.isf(0.05, 1, df), 1, df, max(shift**2, 1e-9))


def t_rejects(rng, n, d, reps):
    """The two-sample t statistic, from its sufficient statistics."""
    df = 2 * n - 2
    t = rng.normal(d * (n / 2) ** 0.5, 1, reps) / np.sqrt(rng.chisquare(df, reps) / df)
    return abs(t) > special.stdtrit(df, 0.975)


def correlation_power(n, rho):
    """Given the first variable's sum of squares, the statistic has a noncentral distribution."""
    critical, odds = stats.f.isf(0.05, 1, n - 2), rho**2 / (1 - rho**2)
    return integrate.fixed_quad(
        lambda q: stats.ncf.sf(critical, 1, n - 2, odds * stats.chi2.ppf(q, n - 1)), 0, 1, n=400
    )[0]


def correlation_rejects(rng, n, rho, reps):
    shift = np.sqrt(rng.chisquare(n - 1, reps) * rho**2 / (1 - rho**2))
    t = rng.normal(shift) / np.sqrt(rng.chisquare(n - 2, reps) / (n - 2))
    return abs(t) > special.stdtrit(n - 2, 0.975)


def z_coverage(n):
    return 2 * special.stdtr(n - 1, 1.96) - 1


def _sizes(low, high):
    return Range(low, high, is_whole=True)


PROBLEMS = {
    "t test, d = 0.5, power 0.8": Problem(
        _sizes(10, 500), 0.8, lambda n: t_power(n, 0.5), lambda g, n, k: t_rejects(g, n, 0.5, k)
    ),
    "Correlation 0.3, power 0.8": Problem(
        _sizes(10, 500),
        0.8,
        lambda n: correlation_power(n, 0.3),
        lambda g, n, k: correlation_rejects(g, n, 0.3, k),
    ),
    "t test, d = 0.2, power 0.95": Problem(
        _sizes(2, 100_000), 0.95, lambda n: t_power(n, 0.2), lambda g, n, k: t_rejects(g, n, 0.2, k)
    ),
    "Correlation 0.7, power 0.9": Problem(
        _sizes(4, 200),
        0.9,
        lambda n: correlation_power(n, 0.7),
        lambda g, n, k: correlation_rejects(g, n, 0.7, k),
    ),
    "t test, n = 50, the d for power 0.8": Problem(
        Range(0.0, 3.0, is_whole=False),
        0.8,
        lambda d: t_power(50, d),
        lambda g, d, k: t_rejects(g, 50, d, k),
    ),
    "A z interval's coverage of 0.93": Problem(
        _sizes(3, 200), 0.93, z_coverage, lambda g, n, k: abs(g.standard_t(n - 1, k)) < 1.96
    ),
    "An RMSE of 0.1, exponential errors": Problem(
        _sizes(5, 5_000),
        0.1,
        lambda n: 1.5 / n**0.5,
        lambda g, n, k: (1.5 * (g.exponential(size=k) - 1)) ** 2 / n,
        is_root=True,
    ),
    "A bias of −0.05": Problem(
        _sizes(3, 300),
        -0.05,
        lambda n: -1.3 / n,
        lambda g, n, k: 1.3 * (g.chisquare(n - 1, k) / n - 1),
    ),
    "A lognormal mean of 3": Problem(
        Range(-2.0, 4.0, is_whole=False),
        3,
        lambda mu: np.exp(mu + 0.5),
        lambda g, mu, k: g.lognormal(mu, 1, k),
    ),
}
