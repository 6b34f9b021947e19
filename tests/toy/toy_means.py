"""A small study of a mean, with methods that misbehave in each way that a user's might."""

import os
import time
import warnings
from pathlib import Path

import numpy as np
from pydantic import BaseModel, Field

import raysim


class Cell(BaseModel):
    n: int = Field(ge=2)
    shape: tuple[float, float]
    pause: float = 0.0


def generate(cell: Cell, rng):
    time.sleep(cell.pause)
    return rng.normal(*cell.shape, cell.n), {"mu": cell.shape[0]}


def mean(data, *, shrink: float = 1.0):
    return {"mu": raysim.Estimate(shrink * data.mean(), se=data.std(ddof=1) / len(data) ** 0.5)}


def resampled(data, rng):
    return {"mu": raysim.Estimate(rng.choice(data, len(data)).mean())}


def fussy(data):
    if data[0] > 1:
        raise ValueError("too large")
    if data[0] < -1:
        raise raysim.NotConverged("too small")
    if data[1] > 1:
        warnings.warn("on the edge", stacklevel=1)
    return mean(data)


def peeking(data, *, known: bool = False, truth=None):
    return {"mu": raysim.Estimate(truth["mu"] if truth else data.mean())}


def fatal(data, *, crash_on: float, hang_on: float, cure: str):
    """Kills its process on one data set and hangs on another, until the file `cure` exists."""
    if not Path(cure).exists():
        if data[0] == crash_on:
            os._exit(1)
        if data[0] == hang_on:
            time.sleep(600)
    return mean(data)


def broken(data):
    return {"mu": np.mean(data) + undefined_name}  # noqa: F821


def score(estimates, truth):
    mu = estimates["mu"]
    return {"error_mean": mu.estimate - truth["mu"], "mu": mu._replace(truth=truth["mu"])}
