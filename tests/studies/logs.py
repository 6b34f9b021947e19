"""Logs of the study multi-attempt, with some of its settings changed."""

import tomllib
from importlib.resources import files

import numpy as np

from raysim.studies.multi_attempt.cell import Cell
from raysim.studies.multi_attempt.generator import generate

STUDY = tomllib.loads((files("raysim.studies.multi_attempt") / "study.toml").read_text())


def generated(seed=0, **changes):
    cell = {"proportion": 0.6, "growth": (0.5, 1), "n_persons": 400, "n_items": 5}
    streams = np.random.default_rng(seed), np.random.default_rng(99)
    return generate(Cell(**STUDY["settings"] | cell | changes), *streams)
