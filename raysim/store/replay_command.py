"""What to type to compute one of a run's replications again."""

import json

from raysim.design import notebook
from raysim.design.study import Cell, Level, Study, spelled
from raysim.quoting import shell_word


def replay_command(location: str, study: Study, cell: Cell, rep: int, method: str) -> str:
    """A shell command, or a line of Python if only a notebook has the study's functions."""
    levels = dict(zip(study.factors, cell, strict=True))
    if notebook.references(study):
        return f"raysim.replay({location!r}, set={levels!r}, rep={rep}, methods=[{method!r}])"
    flags = [word for k, level in levels.items() for word in ("--set", f"{k}={_typed(level)}")]
    words = ["raysim", "replay", location, *flags, "--rep", str(rep), "--method", method]
    return " ".join(map(shell_word, words))


def _typed(level: Level) -> str:
    """`--set` drops the spaces around a value, unless it is in quotes."""
    text = spelled(level)
    return text if text and text == text.strip() else json.dumps(text, ensure_ascii=False)
