import inspect
import pydoc
import re
from pathlib import Path
from typing import get_args

import pytest

import raysim
from raysim.interface import Public

ROOT = Path(__file__).parents[1]
MANUAL = "".join(page.read_text("utf-8") for page in (ROOT / "docs").glob("*.md"))
NAMED = [getattr(raysim, name) for name in raysim.__all__ if name != "__version__"]
RETURNED = {
    kind: None
    for function in filter(inspect.isfunction, NAMED)
    for kind in get_args(function.__annotations__["return"]) or [function.__annotations__["return"]]
    if inspect.isclass(kind) and kind.__module__.startswith("raysim.") and kind not in NAMED
}
PUBLIC = [*NAMED, *RETURNED]
# Python gives these to every named tuple.
OF_TUPLES = {"_asdict", "_cls", "_field_defaults", "_fields", "_make", "_replace"}


def named(thing):
    return thing.__name__


@pytest.mark.parametrize("thing", [raysim, *PUBLIC], ids=named)
def test_help_names_nothing_private(thing):
    text = pydoc.render_doc(thing, renderer=pydoc.plaintext).partition("\nFILE\n")[0]
    assert set(re.findall(r"\b_[a-z]\w*", text)) <= OF_TUPLES
    assert not re.findall(r"(?::|->) [^,\n]*raysim\.\w+\.\w+.*", text.partition("\n")[2])


@pytest.mark.parametrize("kind", [*filter(inspect.isclass, PUBLIC)], ids=named)
def test_each_method_and_property_in_help_is_in_the_manual(kind):
    own = {n for base in kind.__mro__ if base.__module__.startswith("raysim.") for n in vars(base)}
    shown = own.intersection(dir(kind)).difference(inspect.signature(kind.__init__).parameters)
    assert [n for n in shown if n[0] != "_" and not re.search(rf"[`.]{n}\b", MANUAL)] == []


def test_an_internal_member_is_hidden_in_subclasses_too_and_still_works():
    class Base(metaclass=Public, internal=["inner"]):
        inner, outer = 1, 2

    class Derived(Base, internal=["own"]):
        own = 3

    assert dir(Derived) == ["outer"]
    assert (Derived().inner, Derived().own) == (1, 3)


def test_only_a_class_that_users_make_shows_how_to_call_it():
    assert list(inspect.signature(raysim.Prior).parameters)[:3] == ["parameter", "mean", "sd"]
    assert not inspect.signature(raysim.Fit).parameters
