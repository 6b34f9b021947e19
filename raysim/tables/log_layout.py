"""Which column of a log of attempts is which, and which of its rows count."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import timedelta
from typing import Any, Self, get_args

from raysim.errors import RaysimError, listed, unknown
from raysim.tables.formats import Duplicates
from raysim.tables.layout import ITEM_NAMES, PERSON_NAMES, RESPONSE_NAMES, Layout, as_flags
from raysim.tables.names import column_position, letters, positions, usual_column

USUAL_NAMES = {
    "id": PERSON_NAMES,
    "item": ITEM_NAMES,
    "response": RESPONSE_NAMES,
    "attempt": {"attempt", "attemptno", "attemptnumber"},
    "time": {"time", "timestamp", "datetime", "date"},
    "visit": {"visit"},
    "required": {"required"},
    "skill": {"skill", "skillid"},
}
_LONG_ONLY = ("gap", "min_interval", "max_interval", "right", "wrong", "skipped", "drop_outcome")
_TESTS_ONLY = ("only", "key", "reverse", "scale")

Codes = Sequence[str | float]
Duration = str | float | timedelta


@dataclass(frozen=True, kw_only=True)
class LogLayout(Layout):
    """What the user says about a log. Each field is the flag of the same name."""

    attempt: str | None = None
    time: str | None = None
    visit: str | None = None
    required: str | None = None
    skill: str | None = None
    gap: Duration | None = None
    min_interval: Duration | None = None
    max_interval: Duration | None = None
    max_attempts: int | None = None
    right: Codes = ()
    wrong: Codes = ()
    skipped: Codes = ()
    drop_outcome: Codes = ()
    pass_mark: float | None = None
    duplicates: Duplicates | None = None
    date_format: str | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if of_tests := [name for name in _TESTS_ONLY if getattr(self, name)]:
            raise RaysimError(
                f"A log of attempts takes no {as_flags(of_tests)}. That is for tests."
            )
        if self.max_attempts is not None and self.max_attempts < 1:
            raise RaysimError(f"--max-attempts must be at least 1, not {self.max_attempts}.")
        if self.pass_mark is not None and not self.pass_mark > 0:
            raise RaysimError(f"--pass-mark must be above 0, not {self.pass_mark:g}.")
        if self.duplicates not in (None, *get_args(Duplicates)):
            raise unknown("choice for --duplicates", str(self.duplicates), get_args(Duplicates))
        if self.visit and self.gap is not None:
            raise RaysimError("--visit and --gap both number the visits. Pass one of them.")

    @property
    def label_columns(self) -> tuple[str | None, ...]:
        return self.item, self.skill

    def within(self, columns: Sequence[str]) -> Self:
        named = {role: str(name) for role in USUAL_NAMES if (name := getattr(self, role))}
        found = zip(named, positions(named.values(), columns), strict=True)
        lacking: dict[str, Any] = {role: None for role, at in found if at is None}
        return replace(super().within(columns), **lacking)

    def roles(self, columns: Sequence[str]) -> dict[str, int]:
        """The position of the column for each flag. A table of counts has at most an `id`."""
        named = {role: name for role in USUAL_NAMES if (name := getattr(self, role))}
        found = {role: column_position(name, columns) for role, name in named.items()}
        if len(set(found.values())) < len(found):
            raise RaysimError(
                f"{listed((f'--{r}' for r in found), 8)} must name different columns."
            )
        taken = {*found.values(), *(column_position(name, columns) for name in self.ignore)}
        free = ["" if position in taken else name for position, name in enumerate(columns)]
        usual = {
            role: [name for name in free if letters(name) in names]
            for role, names in USUAL_NAMES.items()
            if role not in found and not (role == "visit" and self.gap is not None)
        }
        if len(usual.get("skill", ())) > 1:
            del usual["skill"]  # Most models need none, so a doubt is no reason to stop.
        signs = [*usual.get("item", ()), *usual.get("response", ())]
        asked = set(named) - {"id"} or any(getattr(self, f) not in (None, ()) for f in _LONG_ONLY)
        long = bool(signs or asked or self.pass_mark)
        for role, names in usual.items():
            needed = long and role in ("id", "item", "response")
            if not needed and not (names and (long or role == "id")):
                continue
            try:
                found[role] = usual_column(USUAL_NAMES[role], free, f"--{role}")
            except RaysimError as error:
                if asked or len(signs) != 1:
                    raise
                raise RaysimError(
                    f"Column {signs[0]!r} suggests a log. {error} "
                    f"If it is a table of attempt counts, rename {signs[0]!r} or --ignore it."
                ) from error
        return found
