"""The names of models and methods. It imports nothing heavy, so that `--help` can list them."""

from typing import Literal

ItemType = Literal["rasch", "1pl", "2pl", "3pl", "graded", "gpcm"]
StructureName = Literal[
    "unidimensional", "uncorrelated", "correlated", "within", "bifactor", "testlet", "two-tier"
]
AttemptModelName = Literal["sequential", "growth", "skip-aware"]
Ability = Literal["constant", "separate", "additive", "growing"]
ItemParameters = Literal["tied", "free"]
Method = Literal["auto", "quadrature", "mhrm"]
Scoring = Literal["eap", "map", "ml", "wle"]

ORDERED: tuple[ItemType, ...] = ("graded", "gpcm")
