"""What may be added to a run: replications, levels and methods. Anything else is a difference."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from raysim.design.fingerprints import GENERATOR, SCORE, has_changed, input_part, method_part
from raysim.design.study import Factor, Study, canonical
from raysim.design.study_file import validated
from raysim.errors import listed


class Difference(NamedTuple):
    text: str
    methods: frozenset[str] | None
    """The methods whose rows it would change, or None if it makes this another design."""
    part: str | None = None
    """The part of the code or of its inputs that it is in, where a change may be harmless."""
    is_setting: bool = False
    """Whether it is in one method's settings."""

    @property
    def can_be_redone(self) -> bool:
        """Another seed or setting of the whole study is more likely a forgotten flag."""
        return bool(self.part) or self.is_setting


def differences(
    stored: Study, asked: Study, stored_code: Mapping[str, str], asked_code: Mapping[str, str]
) -> Iterator[Difference]:
    everyone = frozenset(stored.methods)
    if stored.name != asked.name:
        yield Difference(f"name: {stored.name} there, {asked.name} here", None)
    if stored.factors.keys() != asked.factors.keys():
        there, here = listed(stored.factors, 20), listed(asked.factors, 20)
        yield Difference(f"factors: {there} there; {here} here", None)
    for name in stored.factors.keys() & asked.factors.keys():
        for text in _factor_changes(name, stored.factors[name], asked.factors[name]):
            yield Difference(text, None)

    if stored.seed != asked.seed:
        yield Difference(f"seed: {stored.seed} there, {asked.seed} here", everyone)
    elif stored.seed_of_fixed != asked.seed_of_fixed:
        there, here = str(stored.seed_of_fixed), str(asked.seed_of_fixed)
        yield Difference(f"fixed_seed: {there} there, {here} here", everyone)
    if set(stored.common) != set(asked.common):
        there, here = listed(stored.common, 20), listed(asked.common, 20)
        yield Difference(f"common: {there} there; {here} here", everyone)
    for text in _changes(stored.settings, asked.settings):
        yield Difference(text, everyone)
    parts = {GENERATOR: everyone, SCORE: everyone}
    for name in [name for name in asked.methods if name in stored.methods]:
        parts[method_part(name)] = frozenset([name])
        was, now = (
            study.methods[name].model_dump(exclude={"function", "optional"})
            for study in (stored, asked)
        )
        for text in _changes(was, now):
            yield Difference(f"{name}.{text}", frozenset([name]), is_setting=True)
    for part, methods in parts.items():
        if has_changed(stored_code[part], asked_code[part]):
            is_own = "/" in asked_code[part]
            what = "its code has" if is_own else "its function, or raysim's results version, has"
            yield Difference(f"{part}: {what} changed", methods, part)
    for part in map(input_part, asked.inputs):
        if stored_code.get(part, asked_code[part]) != asked_code[part]:
            yield Difference(f"{part}: its content has changed", everyone, part)


def merged(stored: Study, asked: Study) -> Study:
    """The design that holds both. Factors keep the stored order, on which plans rely."""
    document = asked.model_dump()
    document["reps"] = max(stored.reps, asked.reps)
    document["methods"] = stored.model_dump()["methods"] | document["methods"]
    document["factors"] = {
        name: _merged_levels(factor, asked.factors[name]) for name, factor in stored.factors.items()
    }
    if (stored.table, stored.exclude) != (asked.table, asked.exclude):
        rows = [dict(zip(s.factors, c, strict=True)) for s in (stored, asked) for c in s.cells()]
        document["cells"] = list({frozenset(row.items()): row for row in rows}.values())
        document["exclude"] = []
    return validated(document, f"{asked.name}, together with the stored run")


def _merged_levels(stored: Factor, asked: Factor) -> Any:
    if set(stored.levels) <= set(asked.levels):
        levels = list(dict.fromkeys([*asked.levels, *stored.levels]))
    else:
        levels = list(dict.fromkeys([*stored.levels, *asked.levels]))
        if stored.kind is not str and stored.levels == sorted(stored.levels):
            levels.sort()
    if stored.named and asked.named:
        return {level: (stored.named | asked.named)[str(level)] for level in levels}
    return [float(level) for level in levels] if float in (stored.kind, asked.kind) else levels


def _factor_changes(name: str, stored: Factor, asked: Factor) -> Iterator[str]:
    if _kind(stored) != _kind(asked):
        yield f"{name}: {_kind(stored)} there, {_kind(asked)} here"
    elif stored.named and asked.named:
        for text in _changes(asked.named | stored.named, stored.named | asked.named):
            yield f"{name}.{text}"


def _kind(factor: Factor) -> str:
    if factor.named:
        return "named levels"
    return {str: "text", bool: "true or false"}.get(factor.kind, "numbers")


def _changes(stored: Mapping[str, object], asked: Mapping[str, object]) -> Iterator[str]:
    for key in {**stored, **asked}:
        there, here = (canonical(side[key]) if key in side else "unset" for side in (stored, asked))
        if there != here:
            yield f"{key}: {there} there, {here} here"
