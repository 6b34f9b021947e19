"""Information criteria."""

import math
from typing import NamedTuple


class Criteria(NamedTuple):
    """AIC, its small-sample correction, BIC, and BIC with Sclove's (1987) sample size."""

    aic: float
    aicc: float
    bic: float
    sabic: float

    @classmethod
    def of(cls, loglik: float, n_parameters: int, n_persons: int) -> "Criteria":
        k, deviance, spare = n_parameters, -2 * loglik, n_persons - n_parameters - 1
        return cls(
            aic=deviance + 2 * k,
            aicc=deviance + 2 * k * n_persons / spare if spare > 0 else math.nan,
            bic=deviance + k * math.log(n_persons),
            sabic=deviance + k * math.log((n_persons + 2) / 24),
        )
