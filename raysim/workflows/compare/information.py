"""A model's information as tidy tables, with its specific factors integrated out."""

from dataclasses import replace
from itertools import product

import numpy as np
import pandas as pd

from raysim.irt import precision
from raysim.irt.arrays import Floats
from raysim.irt.model import Model
from raysim.irt.reduction import reduce
from raysim.workflows.calibration import Calibration

AXIS = np.linspace(-4, 4, 33)


def curves(calibration: Calibration) -> pd.DataFrame:
    """Each primary factor's test information and standard error, with all of them at θ."""
    factors = _primary(calibration)
    matrices = precision.total_information(calibration.model, _diagonal(len(factors)))
    table = pd.DataFrame(product(AXIS, factors), columns=["theta", "factor"])
    amounts, errors = matrices.diagonal(axis1=1, axis2=2), precision.conditional_errors(matrices)
    return table.assign(information=amounts.ravel(), se=errors.ravel())


def item_curves(calibration: Calibration) -> pd.DataFrame:
    """Each item's information, at the same points, on the primary factors that it has."""
    factors = _primary(calibration)
    matrices = precision.item_information(calibration.model, _diagonal(len(factors)))
    amounts = matrices.diagonal(axis1=2, axis2=3)
    rows = product(AXIS, calibration.item_names, factors)
    table = pd.DataFrame(rows, columns=["theta", "item", "factor"])
    return table.assign(information=amounts.ravel())[np.tile(amounts.any(0).ravel(), len(AXIS))]


def surface(calibration: Calibration) -> pd.DataFrame:
    """The summed information on the first two primary factors, with any others at 0.

    With one primary factor, it is that factor's information where all specific ones are known and
    have the value θ2.
    """
    if len(calibration.factors) < 2:
        return pd.DataFrame()
    factors, model = _primary(calibration), calibration.model
    if not (both_primary := len(factors) > 1):
        factors, model = [factors[0], "specific factors"], _with_one_specific(calibration)
    points = np.zeros((len(AXIS) ** 2, len(factors)))
    points[:, :2] = list(product(AXIS, AXIS))
    matrices = precision.total_information(model, points)
    return pd.DataFrame(
        {
            "factor_1": factors[0],
            "factor_2": factors[1],
            "both_primary": both_primary,
            "theta_1": points[:, 0],
            "theta_2": points[:, 1],
            "information": matrices[:, 0, 0] + both_primary * matrices[:, 1, 1],
        }
    )


def _with_one_specific(calibration: Calibration) -> Model:
    """Any correlation makes the second factor primary, so that it is not integrated out."""
    slopes = np.nan_to_num(calibration.parameters.slopes)
    merged = replace(
        calibration.parameters,
        slopes=np.column_stack((slopes[:, 0], slopes[:, 1:].sum(axis=1))),
        means=np.zeros(2),
        covariance=(1 + np.eye(2)) / 2,
    )
    return replace(calibration, factors=("general", "specific"), parameters=merged).model


def _primary(calibration: Calibration) -> list[str]:
    return [calibration.factors[f] for f in reduce(calibration.model).primary]


def _diagonal(n_factors: int) -> Floats:
    return AXIS[:, None].repeat(n_factors, axis=1)
