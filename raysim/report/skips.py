"""The page of `raysim skips`."""

from collections.abc import Sequence

import pandas as pd

from raysim.report.blocks import Block, Figure, Notice, Section, Table
from raysim.report.charts.skips import autocorrelation, gelman_rubin_brooks
from raysim.report.page import Page

_HEADINGS = {
    "parameter": "Coefficient",
    "term": "Term",
    "mean": "Mean",
    "mcse": "MCSE",
    "sd": "SD",
    "lower": "2.5%",
    "median": "Median",
    "upper": "97.5%",
    "r_hat": "R-hat",
    "r_hat_upper": "Upper limit",
    "ess": "Effective size",
}
_SIMULATED = (
    "P(skip) = logistic(B1 × ability + B2 × difficulty), with the simulated data, priors and "
    "proposals of Li, Huggins-Manley, Leite, Miller & Wright (2022)."
)
_OF_A_LOG = (
    "P(skip) = logistic(B0 + B1 × ability + B2 × difficulty). Ability and difficulty come from a "
    "2PL fit of first attempts and are taken as known, so the intervals leave out their error."
)


def skips_page(
    summary: pd.DataFrame,
    shrink_factors: pd.DataFrame,
    autocorrelations: pd.DataFrame,
    notes: Sequence[str],
    warning: str | None,
    *,
    simulated: bool,
) -> Page:
    table = summary.assign(
        mcse=summary["mcse"].map("{:.2g}".format), ess=summary["ess"].round().astype(int)
    )
    posterior: list[Block] = [
        *([Notice(warning)] if warning else []),
        _SIMULATED if simulated else _OF_A_LOG,
        *notes,
        Table(
            "posterior",
            "The posterior of each coefficient.",
            table.rename(columns=_HEADINGS),
            numbers=summary.rename(columns=_HEADINGS),
        ),
    ]
    shrinking = [
        Figure(
            f"gelman-rubin-brooks-{str(name).lower()}",
            f"Gelman-Rubin-Brooks plot of {name}. Both lines settle at 1 when the chains agree.",
            gelman_rubin_brooks(rows),
        )
        for name, rows in shrink_factors.groupby("parameter")
    ]
    mixing = [
        Figure(
            f"autocorrelation-{str(name).lower()}",
            f"Autocorrelation of {name} in each chain, after burn-in.",
            autocorrelation(rows),
        )
        for name, rows in autocorrelations.groupby("parameter")
    ]
    return Page(
        "Skipping coefficients",
        "Random-walk Metropolis-Hastings on " + ("simulated data" if simulated else "a log"),
        [
            Section("Posterior", posterior),
            Section("Convergence", shrinking),
            Section("Autocorrelation", mixing),
        ],
    )
