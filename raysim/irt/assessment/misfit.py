"""How often the model itself would make a person look like a misfit or an overfit."""

import numpy as np

from raysim.irt.arrays import Bools, Floats, Ints
from raysim.irt.assessment.person_fit import person_fit
from raysim.irt.data.sample import Sample
from raysim.irt.estimation.estimate import Optimum
from raysim.irt.model.simulation import draw_abilities, draw_responses
from raysim.irt.scoring.scores import score

LIMIT = 2.0
SIMULATED_PERSONS = 20_000
_SCORE_BANDS, _LENGTH_BANDS = 10, 3


def flags(zh: Floats) -> Bools:
    """[person, 2]: whether Zh shows misfit, and whether it shows overfit."""
    return np.column_stack((zh < -LIMIT, zh > LIMIT))


def expected_flags(optimum: Optimum, rng: np.random.Generator) -> Floats:
    """Each person's chances of the two `flags`, if the model is true.

    Zh at an estimated score is not standard normal, and depends on the score and on the number of
    answers. So simulated persons get real persons' gaps, and each real person gets the rates of
    the simulated ones who are like them in both. A weak group is then held to its own standard.
    """
    model, codes = optimum.model, optimum.sample.matrix()
    answered = np.flatnonzero((codes >= 0).any(axis=1))
    drawn = draw_responses(model, draw_abilities(model, SIMULATED_PERSONS, rng), rng)
    drawn[codes[rng.choice(answered, SIMULATED_PERSONS)] < 0] = -1
    simulated = Sample.from_matrix(drawn, model.items.categories)
    flagged = flags(person_fit(model, simulated, score(model, simulated, "map").theta).zh)

    bands = _bands(np.concatenate((drawn, codes)), model.items.categories)
    in_band = bands[:SIMULATED_PERSONS] == np.arange(bands.max() + 1)[:, None]
    in_band[~in_band.any(axis=1)] = True
    rates = in_band @ flagged.astype(float) / in_band.sum(axis=1, keepdims=True)
    return np.asarray(rates[bands[SIMULATED_PERSONS:]])


def _bands(codes: Ints, categories: Ints) -> Ints:
    """By the share of possible points and the number of answers, cut at the simulated quantiles."""
    given = codes >= 0
    possible = np.einsum("pj,j->p", given, categories - 1)
    share = np.maximum(codes, 0).sum(axis=1) / np.maximum(possible, 1)
    bands = np.zeros(len(codes), int)
    for values, count in ((share, _SCORE_BANDS), (given.sum(axis=1), _LENGTH_BANDS)):
        cuts = np.quantile(values[:SIMULATED_PERSONS], np.arange(1, count) / count)
        bands = bands * count + np.digitize(values, cuts)
    return bands
