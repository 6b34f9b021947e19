"""From a study's name and the user's changes to a program that has passed every check."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from raysim.design.imports import study_modules
from raysim.design.overrides import override
from raysim.design.program import Program
from raysim.design.study_file import read_study


def load(
    source: str | os.PathLike[str],
    changes: Mapping[str, Any] | None = None,
    *,
    reps: int | None = None,
    seed: int | None = None,
    methods: Sequence[str] | None = None,
) -> tuple[Program, Path | None]:
    """The program, and the folder of its modules unless it is built in."""
    study, folder = read_study(source)
    study_modules.use(folder)
    methods = [methods] if isinstance(methods, str) else methods
    program = Program(override(study, changes or {}, reps=reps, seed=seed, methods=methods))
    program.check_cells()
    return program, folder
