"""What a fit of a log knows, as plain data."""

from dataclasses import dataclass

import numpy as np

from raysim.irt.arrays import Floats, Ints
from raysim.irt.attempts.models import Normal
from raysim.irt.vocabulary import Ability


@dataclass(frozen=True, eq=False)
class Parameters:
    """On the scale where θ₁ ~ N(0, 1), an answer's logit is slope · (θ + practice) + intercept + u.

    Slope and intercept c are those of item `item[c]` at the attempt `step[c]`, counted from 0, and
    their error gives a logit the variance `noise[c]`. `practice[l]` holds from `repeats[l]` earlier
    answers to the item on the same visit. The lasting effect u of a student and item has the SD
    `lasting_sd`. Skipping has the logit `skip_slope` · θ + `skip_intercepts[item]`. θ₂ − θ₁ is
    normal with `gain_sd`, around `gain_mean` + `gain_slope` · θ₁ + `band_gains[band]`, for the
    bands of `Answers`. The priors describe an item that the log lacks.
    """

    item: Ints
    step: Ints
    slopes: Floats
    intercepts: Floats
    noise: Floats
    slope_prior: Normal
    intercept_prior: Normal
    gain_mean: float
    gain_slope: float
    gain_sd: float
    band_gains: Floats
    lasting_sd: float
    repeats: Ints
    practice: Floats
    skip_slope: float
    skip_intercepts: Floats


def ability_covariance(ability: Ability, gain_slope: float, gain_variance: float) -> Floats:
    """Of θ₁ and θ₂, where θ₂ − θ₁ has this slope on θ₁ and this variance given it."""
    fixed = {"constant": (0.0, 0.0), "separate": (-1.0, 1.0), "additive": (0.0, 1.0)}
    slope, variance = fixed.get(ability, (gain_slope, gain_variance))
    return np.array([[1, 1 + slope], [1 + slope, (1 + slope) ** 2 + variance]])
