"""What `help()` shows of the public classes and functions."""

import inspect
from abc import ABCMeta
from collections.abc import Iterable
from typing import Any


class Public(ABCMeta):
    """The type of a class whose help lists only what a user may rely on.

    `internal` names the members that are there for raysim's other modules. They stay usable.
    """

    _internal: frozenset[str] = frozenset()

    def __new__(
        cls, name: str, bases: tuple[type, ...], body: dict[str, Any], internal: Iterable[str] = ()
    ) -> "Public":
        made = super().__new__(cls, name, bases, body)
        made._internal = made._internal.union(internal)
        for member in body.values():
            present(member)
        return made

    def __dir__(cls) -> list[str]:
        return [n for n in super().__dir__() if not n.startswith("_") and n not in cls._internal]

    @property
    def __signature__(cls) -> inspect.Signature:
        """A class that is made from private parts is not for users to call."""
        _, *parameters = _plain(inspect.signature(cls.__init__)).parameters.values()  # type: ignore[misc]
        is_private = any(p.name.startswith("_") or p.name in cls._internal for p in parameters)
        return inspect.Signature([] if is_private else parameters)


def present(member: Any) -> None:
    """Leave out of a function's help the annotations that spell out private modules."""
    if inspect.isfunction(member):
        member.__signature__ = _plain(inspect.signature(member))  # type: ignore[attr-defined]


def _plain(signature: inspect.Signature) -> inspect.Signature:
    def shown(annotation: object) -> object:
        text = inspect.formatannotation(annotation)
        return signature.empty if "raysim." in text or "._" in text else annotation

    return signature.replace(
        parameters=[
            p.replace(annotation=shown(p.annotation)) for p in signature.parameters.values()
        ],
        return_annotation=shown(signature.return_annotation),
    )
