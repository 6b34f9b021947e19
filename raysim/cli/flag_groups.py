"""Flags that several commands share, and help that lists them under headings."""

from collections import defaultdict
from collections.abc import Callable, Mapping
from functools import wraps
from inspect import Parameter, signature
from typing import Any

from typer.core import TyperCommand

Command = Callable[..., None]


def with_flags(flags: Mapping[str, Any]) -> Callable[[Command], Command]:
    """Give a command more options, by name and annotation. It finds them in its context."""

    def extend(command: Command) -> Command:
        @wraps(command)
        def run(**values: Any) -> None:
            command(**{name: value for name, value in values.items() if name not in flags})

        own = signature(command)
        shared = (
            Parameter(name, Parameter.KEYWORD_ONLY, default=None, annotation=annotation)
            for name, annotation in flags.items()
        )
        vars(run)["__signature__"] = own.replace(parameters=[*own.parameters.values(), *shared])
        return run

    return extend


class Sectioned(TyperCommand):
    """Plain help with a section for each `rich_help_panel`, which Typer shows only in boxes."""

    def format_options(self, ctx: Any, formatter: Any) -> None:
        sections = defaultdict(list)
        for parameter in self.get_params(ctx):
            if record := parameter.get_help_record(ctx):
                panel = getattr(parameter, "rich_help_panel", None)
                sections[panel or f"{parameter.param_type_name.title()}s"].append(record)
        for title, records in sections.items():
            with formatter.section(title):
                formatter.write_dl(records)
