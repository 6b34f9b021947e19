"""The forms in which a table can be printed. The command line imports this, so it stays light."""

from enum import StrEnum
from typing import Literal


class Format(StrEnum):
    TABLE = "table"
    CSV = "csv"
    JSON = "json"
    MARKDOWN = "markdown"
    LATEX = "latex"


Duplicates = Literal["first", "last", "keep"]
"""Of a log's rows that stand for the same attempt: use the first, the last, or all of them."""
