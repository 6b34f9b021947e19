"""The names of models and methods. It imports nothing heavy, so that `--help` can list them."""

from typing import Literal

StructureName = Literal[
    "unidimensional", "uncorrelated", "correlated", "within", "bifactor", "testlet", "two-tier"
]
AttemptModelName = Literal["sequential", "growth", "skip-aware"]
LogModelName = Literal[AttemptModelName, "dynamic"]
Ability = Literal["constant", "separate", "additive", "growing"]
ItemParameters = Literal["tied", "free"]
Integration = Literal["auto", "quadrature", "ep"]
Method = Literal[Integration, "mhrm"]
Linking = Literal["fixed", "stocking-lord"]
Scoring = Literal["eap", "map", "ml", "wle"]
