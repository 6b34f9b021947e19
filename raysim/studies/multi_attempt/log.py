"""What the multiple-attempt generator makes."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from raysim.irt.arrays import Floats
from raysim.irt.attempts.log import SKIPPED, Log

if TYPE_CHECKING:
    import pandas as pd


class SimulatedLog(Log):
    def to_frame(self) -> "pd.DataFrame":
        import pandas as pd

        correct = pd.arrays.IntegerArray(np.array(self.correct), self.correct == SKIPPED)
        ids = {name: getattr(self, name) for name in ("person", "item", "visit", "attempt")}
        return pd.DataFrame({**ids, "correct": correct, "required": self.required})


@dataclass(frozen=True)
class Truth:
    """`theta[person, visit]`, which is NaN for a visit that did not happen, and the item bank."""

    theta: Floats
    slope: Floats
    difficulty: Floats
    mnar_rate: float
