"""The search on replications in memory. `benchmarks/sample_size` measures its coverage."""

import math

import numpy as np
import pytest
from scipy import special

from benchmarks.sample_size.problems import PROBLEMS, Problem
from raysim.analysis.solving import Range


def rate(curve, span, target=0.8):
    return Problem(span, target, curve, lambda rng, level, reps: rng.random(reps) < curve(level))


def test_the_known_answers_are_those_of_the_textbooks():
    # R: power.t.test(delta = 0.5, power = 0.8, strict = TRUE), and G*Power's exact test.
    assert PROBLEMS["t test, d = 0.5, power 0.8"].answer == pytest.approx(63.7656, abs=1e-3)
    assert math.ceil(PROBLEMS["Correlation 0.3, power 0.8"].answer) == 84


@pytest.mark.parametrize("name", PROBLEMS)
def test_intervals_cover_and_are_little_wider_than_they_must_be(name):
    problem = PROBLEMS[name]
    searches = [problem.search(seed, max_reps=4000) for seed in range(8)]
    assert sum(s.levels.lower <= problem.answer <= s.levels.upper for s in searches) >= 6
    widths = [(s.levels.upper - s.levels.lower) * s.counts.total() ** 0.5 for s in searches]
    assert np.median(widths) < 2.5 * 3.92 * problem.least_cost**0.5
    for search in searches:
        assert search.counts.total() <= 4000
        assert problem.range.low == min(search.counts) < max(search.counts) == problem.range.high
        assert {type(level) for level in search.counts} == {type(problem.range.low)}


@pytest.mark.parametrize(
    ("curve", "status", "trend"),
    [
        (lambda n: 0.5 * n / 100, "outside", 1),
        (lambda n: 0.55 - 0.5 * n / 100, "outside", -1),
        (lambda n: 1.0, "outside", 0),
        (lambda n: 0.0, "outside", 0),
        (lambda n: 1.0 - 0.9 * math.exp(-(math.log(n / 10) ** 2)), "several", 0),
    ],
)
def test_a_target_without_one_crossing_gets_no_level(curve, status, trend):
    search = rate(curve, Range(1, 100, True), 0.6 if status == "several" else 0.8).search(1)
    assert (search.status, search.trend) == (status, trend)
    assert math.isnan(search.levels.place)
    assert search.counts.total() < 2000


def test_a_crossing_at_the_end_has_an_open_interval():
    search = rate(lambda n: special.ndtr(0.8416 + math.log(n / 100)), Range(10, 100, True)).search(
        2
    )
    assert 90 < search.levels.lower <= 100
    assert search.levels.upper == math.inf


@pytest.mark.parametrize("curve", [lambda x: 1 / x, lambda x: math.exp(-x), lambda x: 3 - x])
def test_a_measure_without_noise_is_solved_to_the_precision(curve):
    problem = Problem(Range(0.1, 50.0, False), 0.3, curve, lambda _, x, n: np.full(n, curve(x)))
    levels = problem.search(0, precision=0.001).levels
    assert levels.lower <= problem.answer <= levels.upper < 1.002 * levels.lower


@pytest.mark.parametrize("span", [Range(1, 1000, True), Range(7, 8, True)])
def test_a_jump_is_found_between_its_two_levels(span):
    levels = rate(lambda n: 0.98 if n > 7 else 0.1, span).search(0).levels
    assert 7 <= levels.lower < levels.place < levels.upper <= 8
