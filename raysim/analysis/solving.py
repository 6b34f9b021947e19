"""The search for the level of a factor at which a measure reaches a target.

A scan of the range comes first. Each further stage has more replications than all before it, on
both sides of the crossing as it is known so far. So nearly all are spent where they say most. This
knows nothing of runs: it asks for replications, and is told the measure.
"""

import math
from collections import Counter
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd

from raysim.analysis.crossing import CLEAR, Crossing, Curve, crossing
from raysim.analysis.results import Floats

SCAN_LEVELS, SCAN_REPS = 9, 30
GROWTH = 2.5
"""The most by which a stage multiplies a search's replications."""
STRADDLE = 0.7
"""A stage's two levels lie so many half-widths of the interval from the crossing."""
FEWEST_REPS = 1000
"""No interval is taken as narrow enough before a search has so many."""

Number = int | float
Status = Literal["found", "outside", "unclear", "several", "no_results"]


@dataclass(frozen=True)
class Range:
    """The levels to search. Their places run from 0 to 1, by ratios if all are positive."""

    low: Number
    high: Number
    is_whole: bool

    def place(self, level: Floats) -> Floats:
        scale = np.log if self.low > 0 else np.positive
        low, high = scale([float(self.low), float(self.high)])
        return np.asarray((scale(level) - low) / (high - low))

    def level(self, place: float) -> float:
        if math.isinf(place):
            return place
        if self.low > 0:
            return float(self.low * (self.high / self.low) ** place)
        return float(self.low + place * (self.high - self.low))

    def rounded(self, place: float, within: float, toward: int = 0) -> Number:
        """A short number within about that much of a place. A whole one is rounded `toward`."""
        if not 0 < place < 1:
            return self.low if place <= 0 else self.high
        level = self.level(place)
        if self.is_whole:
            return int((round, math.ceil, math.floor)[toward](round(level, 6)))
        digits = -math.floor(math.log10(self.level(place + within) - level or 1e-300))
        return min(max(round(level, digits) + 0.0, self.low), self.high)


@dataclass(frozen=True)
class Goal:
    range: Range
    target: float
    max_reps: int
    precision: float
    """The half-width that will do, as a share of the level or, if that can be 0, of the range."""


class Search:
    """Until `is_done`, give `update` the measure from the replications 1 to `counts`."""

    def __init__(self, goal: Goal) -> None:
        self.goal = goal
        places = np.linspace(0, 1, SCAN_LEVELS).tolist()
        scan = [goal.range.rounded(place, 0.2 / SCAN_LEVELS) for place in places]
        reps = min(SCAN_REPS, goal.max_reps // (2 * SCAN_LEVELS))
        self.counts = Counter[Number](dict.fromkeys(scan, reps))
        self.is_done = False
        self.failed = 0
        self.status: Status = "no_results"
        self.levels = Crossing(math.nan, math.nan, math.nan)
        """The crossing and its interval, as levels."""
        self.measured = pd.DataFrame()
        """The rows of the last update that have a value."""

    def update(self, measured: pd.DataFrame, failed: int = 0) -> None:
        """`measured` has the `value`, `mcse` and `n` of each level, which is its index."""
        usable = np.isfinite(measured["value"] + measured["mcse"]) & (measured["n"] > 1)
        self.failed = failed
        self.measured = measured[usable].sort_index()
        wanted = self._judge(self._curve()) if usable.sum() > 1 else []
        for level, reps in wanted:
            self.counts[level] += reps
        self.is_done = not wanted

    def _curve(self) -> Curve:
        # The last digits of a sum follow the order of the files, and must not steer the search.
        columns = self.measured[["value", "mcse", "n"]].to_numpy(float).T
        value, mcse, n = np.char.mod("%.10g", columns).astype(float)
        place = self.goal.range.place(self.measured.index.to_numpy(float))
        # Terms that are all 0 or 1 have exactly this variance, over n or over n − 1.
        variance = value * (1 - value)
        is_rate = any(np.allclose(mcse**2 * df, variance, 1e-6, 1e-12) for df in (n, n - 1))
        if is_rate and 0 < self.goal.target < 1:
            return Curve(place, value, mcse, n, is_rate=True)
        # A measure without noise still leaves the error of interpolating.
        least = 1e-4 * (np.median(abs(value - self.goal.target)) or 1)
        return Curve(place, value, mcse.clip(least), n, is_rate=False)

    def _judge(self, curve: Curve) -> list[tuple[Number, int]]:
        """Set the status, and give the further replications that are worth having."""
        goal, done = self.goal, self.counts.total()
        sides, left = curve.sides(goal.target), goal.max_reps - done
        self.levels = Crossing(math.nan, math.nan, math.nan)
        turns = np.count_nonzero(np.diff(sides[sides != 0]))
        if turns > 1 or (not turns and sides[0] and sides[-1]):
            self.status = "several" if turns else "outside"
            return []

        found = crossing(curve, goal.target)
        self.levels = Crossing(*map(goal.range.level, (found.place, found.lower, found.upper)))
        self.status = "found" if math.isfinite(found.place) else "unclear"
        excess = self._excess() if done >= FEWEST_REPS else math.inf
        if excess <= 1 or left < 4:
            return []
        stages = math.ceil(math.log(goal.max_reps / done, GROWTH) - 0.01) or 1
        growth = min((goal.max_reps / done) ** (1 / stages), max(1.3, 1.2 * excess**2))
        reps = max(2, min(left, round(done * (growth - 1))) // 2)
        return [(level, reps) for level in self._straddling(curve, found)]

    def _excess(self) -> float:
        """How many times too wide the interval is."""
        span, levels = self.goal.range, self.levels
        if math.isinf(levels.lower) or math.isinf(levels.upper):
            return math.inf
        if span.is_whole and math.ceil(levels.upper) - math.floor(levels.lower) <= 1:
            return 0
        scale = levels.place if span.low > 0 else span.high - span.low
        return (levels.upper - levels.lower) / 2 / (self.goal.precision * scale)

    def _straddling(self, curve: Curve, found: Crossing) -> list[Number]:
        first, last = curve.place[[0, -1]].tolist()
        if math.isinf(found.place) and not curve.sides(self.goal.target)[[0, -1]].any():
            return self.measured.index[[0, -1]].tolist()
        centre = min(max(found.place, first), last)
        width = min(found.upper, last) - max(found.lower, first)
        step = min(max(STRADDLE * width / 2, 1e-6), 1 / (SCAN_LEVELS - 1))
        return [
            self.goal.range.rounded(min(max(centre + way * step, first), last), step / 5, way)
            for way in (-1, 1)
        ]

    @property
    def trend(self) -> int:
        """1 if the measure is clearly nearer the target at the highest level, −1 at the lowest."""
        first, last = self.measured.iloc[0], self.measured.iloc[-1]
        gain = abs(first["value"] - self.goal.target) - abs(last["value"] - self.goal.target)
        return int(np.sign(gain) * (abs(gain) > CLEAR * math.hypot(first["mcse"], last["mcse"])))
