"""`raysim.skips`: how skipping depends on ability and difficulty."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from raysim.errors import RaysimError
from raysim.interface import Public
from raysim.irt.arrays import Floats
from raysim.irt.attempts import mcmc
from raysim.irt.attempts.fitting import fit_attempts
from raysim.irt.attempts.models import AttemptModel
from raysim.irt.attempts.skipping import (
    CHAINS,
    ITERATIONS,
    PAPER_ROWS,
    SEED,
    Chains,
    Choices,
    sample_as_paper,
    sample_choices,
)
from raysim.tables.logs import AttemptLog, LogLayout
from raysim.tables.outcomes import SKIPPED
from raysim.workflows.fit.following import left_out
from raysim.workflows.fit.inputs import Table
from raysim.workflows.fit.logs import read_attempts
from raysim.workflows.fit.occasions import engine_log

if TYPE_CHECKING:
    from raysim.report.charts.theme import Chart
    from raysim.report.page import Page

FEWEST_ITERATIONS, MOST_DRAWS, MOST_CHAINS = 200, 10_000_000, 32
LEAST_SLOPE = 0.1
"""Difficulty is −intercept / slope, which means nothing for an item that is nearly flat."""

_TERMS = {"B0": "intercept", "B1": "ability", "B2": "difficulty"}
_HIGHEST_R_HAT, _FEWEST_EFFECTIVE = 1.1, 100
_LAGS = 100


@dataclass(frozen=True, eq=False)
class Skips(metaclass=Public, internal=["autocorrelations", "chains", "shrink_factors"]):
    """The posterior of B in P(skip) = logistic(B0 + B1·ability + B2·difficulty).

    `n_rows` counts the chances to skip, and `dropped` the rows of a log that were left out.
    """

    chains: Chains
    simulated: bool
    n_rows: int
    dropped: Mapping[str, int]

    @cached_property
    def summary(self) -> pd.DataFrame:
        """A row for each coefficient. `lower` and `upper` bound the central 95% of its draws."""
        rows = []
        for name, draws in self._each(self.chains.kept):
            lower, median, upper = np.quantile(draws, [0.025, 0.5, 0.975])
            r_hat, r_hat_upper = mcmc.shrink_factor(draws)
            rows.append(
                {
                    "parameter": name,
                    "term": _TERMS[name],
                    "mean": draws.mean(),
                    "mcse": mcmc.standard_error(draws),
                    "sd": draws.std(ddof=1),
                    "lower": lower,
                    "median": median,
                    "upper": upper,
                    "r_hat": r_hat,
                    "r_hat_upper": r_hat_upper,
                    "ess": mcmc.effective_size(draws),
                }
            )
        return pd.DataFrame(rows)

    @property
    def converged(self) -> bool:
        """Whether every R-hat is at most 1.1, and every effective sample size at least 100."""
        mixed = self.summary["r_hat"] <= _HIGHEST_R_HAT
        return bool((mixed & (self.summary["ess"] >= _FEWEST_EFFECTIVE)).all())

    @property
    def draws(self) -> pd.DataFrame:
        """The draws after burn-in, with their chain and iteration counted from 1."""
        chain, iteration = np.indices(self.chains.kept.shape[:2]).reshape(2, -1) + 1
        values = {name: draws.ravel() for name, draws in self._each(self.chains.kept)}
        return pd.DataFrame({"chain": chain, "iteration": iteration + self.chains.burn_in} | values)

    def shrink_factors(self) -> pd.DataFrame:
        """R-hat and its upper limit, had the chains ended at each `iteration`."""
        parts = []
        for name, draws in self._each(self.chains.draws):
            ends, factors = mcmc.shrink_path(draws)
            columns = {"iteration": ends, "r_hat": factors[:, 0], "r_hat_upper": factors[:, 1]}
            parts.append(pd.DataFrame({"parameter": name, **columns}))
        return pd.concat(parts, ignore_index=True)

    def autocorrelations(self) -> pd.DataFrame:
        """Of each chain after burn-in."""
        lags = min(_LAGS, self.chains.kept.shape[1] - 1)
        parts = [
            pd.DataFrame(
                {
                    "parameter": name,
                    "chain": number,
                    "lag": np.arange(lags + 1),
                    "autocorrelation": mcmc.autocorrelation(chain, lags),
                }
            )
            for name, draws in self._each(self.chains.kept)
            for number, chain in enumerate(draws, start=1)
        ]
        return pd.concat(parts, ignore_index=True)

    def notes(self) -> list[str]:
        """What was sampled, and what was left out."""
        n_chains, iterations, _ = self.chains.draws.shape
        source = "simulated rows" if self.simulated else "rows that could have been skipped"
        return [
            f"{n_chains} chains of {iterations:,} iterations on {self.n_rows:,} {source}. The "
            f"first {self.chains.burn_in:,} of each are discarded, and "
            f"{self.chains.acceptance:.1%} of later proposals were accepted.",
            *left_out(self.dropped),
        ]

    @property
    def warning(self) -> str | None:
        if self.converged:
            return None
        return (
            f"The chains have not converged: an R-hat is above {_HIGHEST_R_HAT} or an effective "
            f"sample size is below {_FEWEST_EFFECTIVE}. Raise --iterations."
        )

    def report(self) -> "Page":
        """The summary and the plots. `.save(path)` writes them as one HTML file."""
        from raysim.report.skips import skips_page

        tables = self.summary, self.shrink_factors(), self.autocorrelations()
        return skips_page(*tables, self.notes(), self.warning, simulated=self.simulated)

    def charts(self) -> "dict[str, Chart]":
        """Altair charts, named like `gelman-rubin-brooks-b1` and `autocorrelation-b1`."""
        return self.report().charts()

    def _each(self, draws: Floats) -> list[tuple[str, Floats]]:
        return list(zip(self.chains.names, np.moveaxis(draws, 2, 0), strict=True))


def skips(
    log: Table | None = None,
    *,
    chains: int = CHAINS,
    iterations: int = ITERATIONS,
    seed: int = SEED,
    **layout: Any,
) -> Skips:
    """Sample the posterior of the skipping coefficients by random-walk Metropolis-Hastings.

    Args:
        log: A log of attempts. Without one, the data and priors are those of Li et al. (2022).
        chains: At least two, so that they can be compared.
        iterations: Of each chain. The first half is discarded.
        seed: Fixes the draws, and the simulated data.
        layout: The log's flags, such as `id="student"` or `skipped="HINT"`.
    """
    if not (2 <= chains <= MOST_CHAINS and FEWEST_ITERATIONS <= iterations <= MOST_DRAWS / chains):
        raise RaysimError(
            f"--chains must be from 2 to {MOST_CHAINS}, and --iterations at least "
            f"{FEWEST_ITERATIONS}, with up to {MOST_DRAWS:,} draws in all."
        )
    if seed < 0:
        raise RaysimError(f"The seed must be 0 or more, not {seed}.")
    flags = LogLayout.of(layout, ["chains", "iterations", "seed"])
    if log is None:
        if flags != LogLayout():
            raise RaysimError("These flags describe a log. Name its file, or leave them out.")
        return Skips(sample_as_paper(seed, chains, iterations), True, PAPER_ROWS, {})
    choices, dropped = _choices(read_attempts(log, flags))
    sampled = sample_choices(choices, seed, chains, iterations)
    return Skips(sampled, False, len(choices.skipped), dropped)


def _choices(log: AttemptLog) -> tuple[Choices, dict[str, int]]:
    """The rows that could have been skipped, and the count of the others by reason."""
    skipped = log.correct == SKIPPED
    if not (skipped & ~log.required).any():
        raise RaysimError(
            "The log has no skips outside its required rows, so there is nothing to estimate. "
            "A skip is a row with an empty outcome, or one that --skipped names."
        )
    ability, slope, intercept = _first_attempts(log)
    flat = (slope < LEAST_SLOPE)[log.item] & ~log.required
    rows = ~(flat | log.required)
    if skipped[rows].all() or not skipped[rows].any():
        raise RaysimError(
            "The rows that could have been skipped must hold both skips and answers, on items "
            f"with a slope of at least {LEAST_SLOPE}. Check --required and --skipped."
        )
    reasons = {
        **log.dropped,
        "that were required": int(log.required.sum()),
        f"of items with a slope below {LEAST_SLOPE}, which have no difficulty": int(flat.sum()),
    }
    difficulty = np.where(slope < LEAST_SLOPE, 0, -intercept / np.maximum(slope, LEAST_SLOPE))
    choices = Choices(log.person[rows], log.item[rows], skipped[rows], ability, difficulty)
    return choices, {reason: count for reason, count in reasons.items() if count}


def _first_attempts(log: AttemptLog) -> tuple[Floats, Floats, Floats]:
    """EAP abilities, slopes and intercepts of a 2PL model with estimated priors."""
    first = (log.attempt == 1) & (log.correct != SKIPPED)
    if not first.any():
        raise RaysimError("The log has no first attempts to estimate abilities from.")
    rows = replace(engine_log(log), correct=np.where(first, log.correct, np.int32(SKIPPED)))
    fit = fit_attempts(rows, AttemptModel("constant"))
    if not fit.converged:
        raise RaysimError(
            "The 2PL model of first attempts did not converge. Check that --response and "
            "--item name the right columns."
        )
    known = fit.parameters
    slopes = np.full(len(log.items), known.slope_prior.mean)
    intercepts = np.full(len(log.items), known.intercept_prior.mean)
    slopes[known.item], intercepts[known.item] = known.slopes, known.intercepts
    return np.nan_to_num(fit.abilities.theta[:, 0]), slopes, intercepts
