"""Fitting, scoring and M2*, through the Python API, beside the peers that could be the fastest."""

import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

import raysim
from benchmarks import inputs
from benchmarks.measuring import Row, best_time, command, isolated
from benchmarks.peers import PEERS, Job, time_peer
from raysim.studies.multi_attempt.methods import INTERCEPT_PRIOR, SLOPE_PRIOR, sequential

R, PYPI, THETA = ("R mirt",), ("PyPI mirt",), ("theta-irt",)


@dataclass(frozen=True)
class Case:
    work: str
    data: Callable[[], pd.DataFrame]
    peers: tuple[str, ...]
    target: float | None
    model: str = "unidimensional"
    itemtype: str = "2pl"
    task: str = "fit"
    item_map: Callable[[], pd.DataFrame] = inputs.battery_map


def _sample(**options):
    return partial(inputs.one_factor, 10_000, 30, **options)


def _questionnaire(work, n_persons, n_factors, each, peers=(), target=None):
    data = partial(inputs.questionnaire, n_persons, n_factors, each)
    item_map = partial(inputs.questionnaire_map, n_factors, each)
    return Case(work, data, peers, target, "correlated", "graded", item_map=item_map)


SMALL = partial(inputs.one_factor, 1000, 20)
FIVE = _questionnaire("Five graded factors, 3,000 × 50", 3000, 5, 10, R, 1000)
TWENTY = _questionnaire("Twenty graded factors, 5,000 × 120", 5000, 20, 6)
BY_TESTLET = partial(inputs.battery_map, "testlet")
SMALL_BATTERY = partial(inputs.battery, 2000)
CASES = [
    Case("Whole answer, 2PL, 1,000 × 20", SMALL, PYPI, 8, task="whole"),
    Case("Whole answer, 2PL, battery", inputs.battery, PYPI, 60, task="whole"),
    FIVE,
    Case("2PL, 1,000 × 20", SMALL, PEERS, 10),
    Case("2PL, battery", inputs.battery, PYPI + THETA + ("TAM",), 40),
    Case("Correlated, battery", inputs.battery, PYPI, 100, "correlated"),
    Case("Bifactor, battery", inputs.battery, PYPI, 200, "bifactor"),
    Case(
        "Five specific factors, battery", inputs.battery, PYPI, 200, "bifactor", item_map=BY_TESTLET
    ),
    Case("Testlet, 2,000 × 44", SMALL_BATTERY, R, 100, "testlet"),
    Case("Two-tier, 2,000 × 44", SMALL_BATTERY, R, 100, "two-tier"),
    Case("Within, 2,000 × 44", SMALL_BATTERY, R, 100, "within"),
    Case("2PL, 10,000 × 30, 30% missing", _sample(missing=0.3), PEERS, 5),
    Case("3PL, 10,000 × 30", _sample(itemtype="3pl"), PEERS, 5, itemtype="3pl"),
    Case("Graded, 10,000 × 30", _sample(itemtype="graded"), R + PYPI, 5, itemtype="graded"),
    Case("GPCM, 10,000 × 30", _sample(itemtype="gpcm"), R + PYPI + ("TAM",), 5, itemtype="gpcm"),
    Case(
        "2PL, 5,000 × 200, skewed",
        partial(inputs.one_factor, 5000, 200, skewed=True),
        PYPI + THETA,
        None,
    ),
    Case("EAP scores, 2PL, battery", inputs.battery, PYPI + THETA, 5, task="eap"),
    Case("MAP scores, 2PL, battery", inputs.battery, PYPI + THETA, 10, task="map"),
    Case("M2*, 2PL, battery", inputs.battery, PYPI, 2, task="m2"),
    Case("M2*, bifactor, battery", inputs.battery, R + PYPI, 2, "bifactor", task="m2"),
    Case("M2*, bifactor, battery, beside R", inputs.battery, R, 50, "bifactor", task="m2"),
]
# These have their whole answer set beside their own fit.
WHOLE = [
    Case("2PL, 5,000 × 300", partial(inputs.one_factor, 5000, 300), (), None),
    _questionnaire("Four graded factors, 3,000 × 40", 3000, 4, 10),
    TWENTY,
    *(case for case in CASES if case.task == "fit"),
]
COMPARISON = "`raysim compare`: battery, two cores"
PEER_TIMINGS = {}
SEQUENTIAL_SIZES = [(500, 5), (1000, 15), (5000, 30)]


def rows(wanted: Callable[[str], bool], with_peers: bool) -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as name:
        data = Path(name, "responses.csv")
        for size in SEQUENTIAL_SIZES:
            if wanted(work := "`sequential` fit and scores, {:,} × {}".format(*size)):
                log = inputs.attempts(*size)[0].to_frame().dropna()
                log.drop(columns="required").to_csv(data, index=False)
                job = Job(data, model="sequential")
                yield peer_row(work, isolated(_time_sequential, *size), job, R * with_peers, 4000)
        for case in CASES:
            if wanted(case.work):
                job, peers = _job(case, Path(name)), case.peers * with_peers
                yield peer_row(case.work, isolated(_time, job), job, peers, case.target)
        if wanted(TWENTY.work):
            (five, _), ((twenty, _), megabytes) = (
                isolated(_time, _job(case, Path(name))) for case in (FIVE, TWENTY)
            )
            yield Row(TWENTY.work, twenty, megabytes, "five factors", five[0], 20, at_most=True)
        for case in WHOLE:
            if wanted(work := f"With errors and scores: {case.work}"):
                (fit, whole), megabytes = isolated(_time_both, _job(case, Path(name)))
                yield Row(work, whole, megabytes, "its fit", fit, 4, at_most=True)
        if wanted(COMPARISON):
            yield _comparison(Path(name))


def _job(case, folder):
    data, item_map = folder / "responses.csv", folder / "items.csv"
    case.data().to_csv(data, index=False, float_format="%g")
    case.item_map().to_csv(item_map, index=False)
    mapped = None if case.model == "unidimensional" else item_map
    return Job(data, mapped, case.model, case.itemtype, case.task)


def _comparison(folder):
    """The whole command on two cores, beside the peer's one bifactor fit of the same data."""
    rng, data = np.random.default_rng(0), inputs.battery()
    data.assign(group=rng.integers(2, size=len(data))).to_csv(folder / "all.csv", index=False)
    inputs.battery_map().to_csv(folder / "items.csv", index=False)
    flags = "--items", "items.csv", "--groups", "group", "--workers", 2, "--address", "local"
    measured = command("compare", "all.csv", *flags, cwd=folder)
    if peer := PEER_TIMINGS.get("Bifactor, battery", {}).get("PyPI mirt"):
        return Row(COMPARISON, *measured, "PyPI mirt, one bifactor fit", peer.seconds, 1)
    return Row(COMPARISON, *measured)


def _time(job):
    frame, items = pd.read_csv(job.responses), job.item_map and pd.read_csv(job.item_map)
    options = {"model": job.model, "itemtype": job.itemtype, "items": items, "quiet": True}
    fit = partial(raysim.fit, frame, **options)
    if job.task in ("fit", "whole"):
        seconds, found = best_time(fit if job.task == "fit" else lambda: _whole(fit()))
        assert found.optimum.converged
        return seconds, found.loglik
    found = fit()
    return best_time(found.m2 if job.task == "m2" else partial(found.scores, job.task))[0], None


def _whole(fit):
    _ = fit.status, fit.se.items, fit.scores()
    return fit


def _time_both(job):
    return tuple(_time(replace(job, task=task))[0] for task in ("fit", "whole"))


def _time_sequential(n_persons, n_items):
    log, _ = inputs.attempts(n_persons, n_items)
    seconds = best_time(partial(sequential, log))[0]
    as_timed = {"slope_prior": SLOPE_PRIOR, "intercept_prior": INTERCEPT_PRIOR}
    return seconds, raysim.fit(log.to_frame(), model="sequential", **as_timed).loglik


def _exact_loglik(job, general, specific, intercepts):
    """A coarse grid can overstate a log-likelihood, so integrate at the peer's estimates."""
    slopes = [slope for pair in zip(general, specific, strict=True) for slope in pair]
    fixed = [raysim.Fix("slope", slopes), raysim.Fix("intercept", intercepts)]
    return raysim.fit(job.responses, model="bifactor", items=job.item_map, constraints=fixed).loglik


def peer_row(work, measured, job, peers, target):
    (seconds, loglik), megabytes = measured
    timings = {peer: timing for peer in peers if (timing := time_peer(peer, job))}
    PEER_TIMINGS[work] = timings
    if not timings:
        return Row(work, seconds, megabytes)
    fastest = min(timings, key=lambda peer: timings[peer].seconds)
    best = timings[fastest]
    theirs = _exact_loglik(job, *best.bifactor) if best.bifactor else best.loglik
    gain = None if None in (loglik, theirs) else loglik - theirs
    return Row(work, seconds, megabytes, fastest, best.seconds, target, loglik_gain=gain)
