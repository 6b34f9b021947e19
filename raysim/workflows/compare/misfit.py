"""The shares of persons who misfit and overfit, beside those that the model itself would give."""

import numpy as np
import pandas as pd

from raysim.irt.arrays import Floats, Ints
from raysim.irt.estimation import Estimate
from raysim.irt.person_fit import person_fit
from raysim.irt.responses import Responses
from raysim.irt.scoring import score
from raysim.irt.simulation import draw_abilities, draw_responses

LIMIT = 2.0
SIMULATED_PERSONS = 20_000
_SCORE_BANDS, _LENGTH_BANDS = 10, 3
EVERYONE = "everyone"


def expected_flags(fit: Estimate, rng: np.random.Generator) -> pd.DataFrame:
    """Each person's chance of a Zh below −2 and above 2, if the model is true.

    Zh at an estimated score is not standard normal, and depends on the score and on the number of
    answers. So simulated persons get real persons' gaps, and each real person gets the rates of
    the simulated ones who are like them in both. A weak group is then held to its own standard.
    """
    model, codes = fit.model, fit.likelihood.responses.matrix()
    answered = np.flatnonzero((codes >= 0).any(axis=1))
    drawn = draw_responses(model, draw_abilities(model, SIMULATED_PERSONS, rng), rng)
    drawn[codes[rng.choice(answered, SIMULATED_PERSONS)] < 0] = -1
    responses = Responses.from_matrix(drawn, model.categories)
    zh = person_fit(
        model, responses, score(fit.likelihood.of(responses), fit.values, "map").theta
    ).zh

    bands = _bands(np.concatenate((drawn, codes)), model.categories)
    flags = _flags(zh)
    rates = flags.groupby(bands[:SIMULATED_PERSONS]).mean().reindex(bands[SIMULATED_PERSONS:])
    return rates.fillna(flags.mean()).reset_index(drop=True).astype(np.float32)


def shares(zh: Floats, expected: pd.DataFrame, groups: pd.DataFrame) -> pd.DataFrame:
    """A row for everyone and for each group, over the persons who have a Zh."""
    known = np.isfinite(zh)
    flags = _flags(zh).join(expected.add_prefix("expected_").astype(float))[known]
    everyone = (EVERYONE, pd.Series(EVERYONE, groups.index))
    tables = []
    for grouping, labels in (everyone, *groups.items()):
        grouped = flags.groupby(labels.array[known])
        table = grouped.mean().assign(n_persons=grouped.size(), grouping=str(grouping))
        tables.append(table.reset_index(names="group"))
    columns = ["grouping", "group", "n_persons", "misfit", "expected_misfit"]
    return pd.concat(tables)[[*columns, "overfit", "expected_overfit"]]


def _flags(zh: Floats) -> pd.DataFrame:
    return pd.DataFrame({"misfit": zh < -LIMIT, "overfit": zh > LIMIT})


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
