"""A model's information as a table, with its specific factors integrated out."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from raysim.errors import RaysimError, listed
from raysim.irt.model.model import Model
from raysim.irt.model.reduction import reduce
from raysim.irt.scoring.information import conditional_errors, item_information, total_information
from raysim.workflows.fit.estimates import suffixed

AXIS = np.linspace(-4, 4, 33)


def primary_factors(model: Model) -> list[str]:
    return [model.factors[factor] for factor in reduce(model).primary]


def information_table(
    model: Model, theta: ArrayLike | None = None, *, by_item: bool = False
) -> pd.DataFrame:
    """See `Calibration.information`."""
    names = primary_factors(model)
    points = np.asarray(AXIS if theta is None else theta, float)
    if points.ndim < 2:
        points = np.reshape(points, (-1, 1)).repeat(len(names), axis=1)
    if points.shape[1:] != (len(names),):
        raise RaysimError(f"Give theta a column for each of the factors {listed(names)}.")
    table = pd.DataFrame(points, columns=suffixed("theta", names))
    if by_item:
        matrices = item_information(model, points)
        table = table.merge(pd.Series(model.items.names, name="item"), how="cross")
    else:
        matrices = total_information(model, points)
    amounts = matrices.diagonal(axis1=-2, axis2=-1)
    table[suffixed("information", names)] = amounts.reshape(len(table), -1)
    if not by_item:
        table[suffixed("se", names)] = conditional_errors(matrices)
    return table
