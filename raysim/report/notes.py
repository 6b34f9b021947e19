"""What a study's `report.toml` adds to its report: words for its names, and published results."""

from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, JsonValue, ValidationError

from raysim.design.documents import explain, parse_toml, read_toml
from raysim.design.study import Level
from raysim.errors import RaysimError

NOTES = "report.toml"


class _Part(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


class Text(_Part):
    """Sentences for the methods paragraph."""

    aims: str = ""
    generation: str = ""


class Largest(_Part):
    """No term of the ANOVA explains more of the outcome than this one."""

    outcome: str
    largest: str


class Matters(_Part):
    """Each of these terms has at least the threshold's η²."""

    outcome: str
    matters: list[str]


class Negligible(_Part):
    """Each of these terms has less than the threshold's η²."""

    outcome: str
    negligible: list[str]


class Smaller(_Part):
    """The outcome's mean absolute value is smaller at one level than at each of some others."""

    outcome: str
    factor: str
    smaller_at: Level
    than: list[Level]


Check = Largest | Matters | Negligible | Smaller


class Finding(_Part):
    claim: str
    checks: Annotated[list[Check], Field(min_length=1)]


class Published(_Part):
    """A paper's results for one method in one design."""

    source: str
    remark: str = ""
    method: str
    reps: int = 1
    factors: dict[str, list[Level] | dict[str, JsonValue]]
    settings: dict[str, JsonValue] = {}
    """The values that the run must have, for the generator or the method."""
    readings: list[str] = []
    """Settings on which the paper is unclear, so that any value is a fair reading of it."""
    threshold: float = 0.06
    ranges: dict[str, tuple[float, float]] = {}
    eta_squared: dict[str, dict[str, float]] = {}
    """By outcome and term. The terms of the first outcome, in order, are the paper's model."""
    anova_type: Literal[1, 2, 3] = 2
    findings: list[Finding] = []


class Notes(_Part):
    labels: dict[str, str] = {}
    """For factors, settings, methods and measures."""
    estimands: dict[str, str] = {}
    """For parameters, and for the X of `error_X`, `mse_X` and `cover_X`."""
    methods: dict[str, str] = {}
    """A phrase that says what each method is."""
    text: Text = Text()
    published: Published | None = None


def read_notes(path: Path) -> Notes:
    return _validated(read_toml(path), str(path))


def parse_notes(content: bytes, origin: str) -> Notes:
    return _validated(parse_toml(content, origin), origin)


def _validated(document: dict[str, Any], origin: str) -> Notes:
    try:
        return Notes.model_validate(document)
    except ValidationError as error:
        raise RaysimError(f"{origin}: {explain(error, Notes)}") from None
