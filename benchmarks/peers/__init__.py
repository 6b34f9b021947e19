"""Other IRT packages, timed on the same jobs as raysim.

They live in environments of their own, named by two variables:

    RAYSIM_RSCRIPT       an Rscript that has the packages in conda-packages.txt
    RAYSIM_PEER_PYTHON   a Python that has the packages in requirements.txt
"""

import json
import os
import subprocess
import tempfile
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pandas as pd

from benchmarks.measuring import THREAD_LIMITS

R_PEERS = ("R mirt", "TAM")
PYTHON_PEERS = ("PyPI mirt", "theta-irt", "girth")
PEERS = R_PEERS + PYTHON_PEERS


@dataclass(frozen=True)
class Job:
    """`responses` is a CSV with a column for each item, coded from 0, with blanks for missing.

    For the model `sequential` it is a log of attempts, the task `fit` includes EAP scores, and
    `scores` names a file for them. A bifactor model's specific factors are the map's domains.
    The task `whole` is a fit with standard errors from the observed information, and EAP scores.
    `groups` and `dif` take a last column `group`, and `regression` columns `weight` and `x…`.
    The tasks `eap`, `map`, `m2` and `s_x2` are timed on everyone, with parameters from an untimed
    fit of the first `calibration_persons`. A task is repeated while its runs total less than
    `repeat_seconds`, 100 times at most.
    """

    responses: Path
    item_map: Path | None = None
    model: str = "unidimensional"
    itemtype: str = "2pl"
    task: Literal["fit", "whole", "eap", "map", "m2", "s_x2", "groups", "dif", "regression"] = "fit"
    scores: Path | None = None
    calibration_persons: int = 2000
    repeat_seconds: float = 2.0


@dataclass(frozen=True)
class Timing:
    """The best time. For a fit, also the log-likelihood on the peer's own grid."""

    seconds: float
    loglik: float | None = None
    n_parameters: int | None = None
    bifactor: list[list[float]] | None = None
    """General slopes, specific slopes and intercepts, where the peer's own grid is too coarse."""


def time_peer(peer: str, job: Job, timeout: float | None = None) -> Timing | None:
    """Run `job` in another process, on one core. None means that the peer can't do it."""
    variable, script = (
        ("RAYSIM_RSCRIPT", "r_peers.R")
        if peer in R_PEERS
        else ("RAYSIM_PEER_PYTHON", "python_peers.py")
    )
    request = json.dumps({"peer": peer, **asdict(job)}, default=str)
    answer = _run(variable, script, request, timeout=timeout)
    return None if answer == "unsupported" else Timing(**answer)


def logistic_regression(log: pd.DataFrame) -> tuple[float, np.ndarray]:
    """Its seconds, and its predictions of the held-out rows. See logistic_regression.py."""
    with tempfile.TemporaryDirectory() as folder:
        rows, predictions = Path(folder, "log.csv"), Path(folder, "p.npy")
        log.to_csv(rows, index=False)
        seconds = _run("RAYSIM_PEER_PYTHON", "logistic_regression.py", rows, predictions)
        return seconds, np.load(predictions)


def _run(variable: str, script: str, *arguments: str | Path, timeout: float | None = None) -> Any:
    """The JSON on the last line that a script prints."""
    if variable not in os.environ:
        raise RuntimeError(f"Set {variable} to run {script}. See {__file__}.")
    finished = subprocess.run(
        [os.environ[variable], Path(__file__).with_name(script), *arguments],
        env=os.environ | dict.fromkeys(THREAD_LIMITS, "1"),
        preexec_fn=_keep_to_one_core,
        capture_output=True,
        text=True,
        timeout=timeout,
    )
    if finished.returncode:
        raise RuntimeError(f"{script} failed on {arguments}:\n{finished.stderr}")
    return json.loads(finished.stdout.splitlines()[-1])


def _keep_to_one_core() -> None:
    """JAX sizes its thread pools by the cores that it may use, whatever the variables say."""
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
