"""What all students share in the dynamic model: the effects of skills, items and outcomes."""

from typing import NamedTuple, Self

import numpy as np
from numpy.random import Generator

from raysim.irt.arrays import Floats, Singles
from raysim.irt.kernels.lanes import LANES, aligned
from raysim.irt.kernels.states import LEVELS, OUTCOMES, PATTERNS, UNIT_EFFECTS, VARIANCE

# An effect that the model lacks has no variance, and its covariance matrix no inverse.
_JITTER = 1e-12


class Effects(NamedTuple):
    """Independent normal blocks. `[..., 0]` is a block's mean and `[..., 1:]` its covariance.

    The block of `skills[k]` or `items[j]` is its intercept, log slope and gain from practice, as
    departures from the hyperparameters. `outcomes[k, pattern]` is the one effect of the latest
    outcomes in a skill, and `attempts[pattern]` that of the attempts so far at any item.
    """

    skills: Singles
    items: Singles
    outcomes: Singles
    attempts: Singles

    @classmethod
    def of(cls, effects: Singles, patterns: Singles) -> Self:
        """From the first lane of the kernel's arrays, which begin with a row for overall."""
        _, skills, items = np.split(effects[..., 0].copy(), [1, len(patterns) - 1])
        patterns = patterns[:, :, None, :, 0].copy()
        return cls(skills, items, patterns[1:-1], patterns[-1])

    def in_lanes(self) -> tuple[Singles, Singles]:
        """The kernel's `effects` and `patterns`."""
        effects, patterns = _zeros(len(self.skills), len(self.items), LANES)
        effects[1:] = np.concatenate((self.skills, self.items))[..., None]
        patterns[1:] = np.concatenate((self.outcomes, [self.attempts]))[:, :, 0, :, None]
        return effects, patterns

    def times(self, prior: "Effects") -> "Effects":
        """The product of this density and a prior's, whose means are 0."""
        return Effects._make(
            (zero[..., 1:] @ np.linalg.solve(_covariance(own + zero), own)).astype(np.float32)
            for own, zero in zip(self, prior, strict=True)
        )

    def square_root(self) -> "Effects":
        """Of the density, which doubles the covariance."""
        return Effects._make(np.concatenate((x[..., :1], 2 * x[..., 1:]), axis=-1) for x in self)

    def drawn(self, rng: Generator) -> "Effects":
        """One value from each block, with no variance left."""
        values = Effects._make(map(np.zeros_like, self))
        for value, blocks in zip(values, self, strict=True):
            variances, axes = np.linalg.eigh(blocks[..., 1:])
            normal = np.sqrt(variances.clip(0)) * rng.standard_normal(variances.shape)
            value[..., :1] = blocks[..., :1] + axes @ normal[..., None]
        return values


def priors(rules: Singles, n_skills: int, n_items: int) -> tuple[Singles, Singles]:
    """The kernel's `effects` and `patterns` before any answer."""
    effects, patterns = _zeros(n_skills, n_items, rules.shape[-1])
    for level, units, tables in zip(
        LEVELS, *(np.split(x, [1, 1 + n_skills]) for x in (effects, patterns)), strict=True
    ):
        for effect in range(UNIT_EFFECTS):
            units[:, effect, 1 + effect] = rules[level, effect]
        tables[:, 1:, VARIANCE] = rules[level, OUTCOMES]
    return effects, patterns


def _zeros(n_skills: int, n_items: int, lanes: int) -> tuple[Singles, Singles]:
    effects = aligned(1 + n_skills + n_items, UNIT_EFFECTS, 1 + UNIT_EFFECTS, lanes)
    patterns = aligned(2 + n_skills, PATTERNS, 2, lanes)
    effects.fill(0)
    patterns.fill(0)
    return effects, patterns


def _covariance(blocks: Singles) -> Floats:
    return blocks[..., 1:] + _JITTER * np.eye(blocks.shape[-2])
