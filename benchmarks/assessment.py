"""Groups, DIF, S-X² and plausible values, beside their fastest peers and at scale."""

import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import pandas as pd

import raysim
from benchmarks import inputs
from benchmarks.fitting import peer_row
from benchmarks.measuring import Row, best_time, command, isolated
from benchmarks.peers import Job

TWO_GROUPS = partial(inputs.in_groups, 2000, 30, 2)
CASES = {
    "Two groups, 2,000 × 30": ("groups", TWO_GROUPS, "PyPI mirt", 30),
    "Likelihood-ratio DIF for all 30 items": ("dif", TWO_GROUPS, "PyPI mirt", 20),
    "S-X², 2,000 × 30": ("s_x2", partial(inputs.one_factor, 2000, 30), "PyPI mirt", 2),
    "Weighted 2PL with 10 covariates and 10 plausible values, 20,000 × 60 in booklets": (
        "regression",
        partial(inputs.survey, 20_000, 60, 10),
        "TAM",
        100,
    ),
}
LARGE = "`raysim fit`: 500,000 persons in 50 groups, 100 items in booklets"


def rows(wanted: Callable[[str], bool], with_peers: bool) -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as name:
        path = Path(name, "responses.csv")
        for work, (task, data, peer, target) in CASES.items():
            if wanted(work):
                data().to_csv(path, index=False, float_format="%g")
                job = Job(path, task=task)
                yield peer_row(work, isolated(_time, job), job, (peer,) * with_peers, target)
        if wanted(LARGE):
            flags, measured = ("--group", "group", "--scores", Path(name, "scores.parquet")), []
            for n_persons in (5000, 50_000, 500_000):
                data = inputs.in_booklets(inputs.in_groups(n_persons, 100, 50), 100)
                data.to_csv(path, index=False, float_format="%g")
                measured.append(command("fit", path, *flags))
            yield Row(LARGE, *measured[2], "a tenth of it", measured[1][0], 12, at_most=True)


def _time(job):
    frame = pd.read_csv(job.responses)
    if job.task == "dif":
        return best_time(partial(raysim.dif, frame, group="group"))[0], None
    if job.task == "s_x2":
        return best_time(partial(raysim.fit(frame).item_fit, "s_x2"))[0], None
    work = partial(raysim.fit, group="group") if job.task == "groups" else _with_plausible_values
    seconds, fit = best_time(partial(work, frame))
    return seconds, fit.loglik


def _with_plausible_values(frame):
    fit = raysim.fit(frame, weight="weight", covariates="x*")
    fit.plausible_values(10)
    return fit
