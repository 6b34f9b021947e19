"""The generators that code draws from without being handed one: NumPy's, Python's and its own."""

import hashlib
import random
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any, Literal, NamedTuple
from unittest.mock import patch

import numpy as np
from numpy.random import mtrand

from raysim.design.seeds import Key


class Compiled(NamedTuple):
    """numba's own generator behind `np.random` or `random` in compiled code."""

    library: Literal["np", "py"]

    def seed(self, content: bytes) -> None:
        self._call("seed", content)

    def getstate(self) -> Any:
        return self._call("get_state")

    def setstate(self, saved: Any) -> None:
        self._call("set_state", saved)

    def _call(self, action: str, *arguments: Any) -> Any:
        from numba import _helperlib

        pointer = getattr(_helperlib, f"rnd_get_{self.library}_state_ptr")()
        return getattr(_helperlib, f"rnd_{action}")(pointer, *arguments)


COMPILED_GENERATORS = (Compiled("np"), Compiled("py"))

Held = np.random.BitGenerator | np.random.RandomState | random.Random | Compiled
"""A generator that a study keeps in a module, a default argument or a closure, or compiles in."""

GLOBAL_GENERATORS: tuple[Held, ...] = (mtrand._rand, random.random.__self__)  # type: ignore[attr-defined]


class GlobalStreams:
    """Seeds the global generators, or tells cheaply that nothing has used them.

    Seeding takes longer than a trivial replication does. Parked generators run in step with a twin
    that nothing else can reach, so one draw from each shows whether any code has moved them.
    """

    def __init__(self) -> None:
        self._mersenne = np.random.MT19937(0)
        self._twin = random.Random(0)

    @contextmanager
    def borrowed(self, held: Sequence[Held] = ()) -> Iterator[None]:
        """Parks the generators, and gives them back as they were."""
        with restored(held), ExitStack() as stack:
            # This is where `default_rng()` gets its seed when it is given none.
            stack.enter_context(
                patch.object(np.random.bit_generator, "randbits", random.getrandbits)
            )
            for module, name in ((np.random, "get_state"), (random, "getstate")):
                stack.enter_context(patch.object(module, name, self._noticed(module, name)))
            self.park()
            yield

    def seed(self, key: Key, rep: int, held: Sequence[Held] = ()) -> None:
        """Give each generator a stream of its own, which follows from a replication's."""
        content = hashlib.shake_128(b"%d %d %d" % (*key, rep)).digest(16 * (2 + len(held)))
        for_numpy, for_python, *others = np.frombuffer(content, "<u4").reshape(-1, 4)
        self._seed_globals(for_numpy, int.from_bytes(for_python.tobytes()))
        for generator, words in zip(held, others, strict=True):
            if isinstance(generator, np.random.BitGenerator):
                generator.state = type(generator)(words).state
            elif isinstance(generator, np.random.RandomState):
                generator.seed(words)
            else:
                generator.seed(words.tobytes())

    def park(self) -> None:
        self._seed_globals([0], 0)
        self._twin.seed(0)

    def are_parked(self) -> bool:
        """Both libraries use the Mersenne Twister, and get the same numbers from one state."""
        return np.random.random() == self._twin.random() == random.random()  # noqa: NPY002

    def _seed_globals(self, for_numpy: Any, for_python: int) -> None:
        mtrand.set_bit_generator(self._mersenne)
        np.random.seed(for_numpy)  # noqa: NPY002
        random.seed(for_python)

    def _noticed(self, module: object, name: str) -> Callable[..., Any]:
        """Code that reads a state can draw from it and leave no trace, so reading counts as use."""
        read = getattr(module, name)

        def read_state(*arguments: Any, **options: Any) -> Any:
            self._twin.random()
            return read(*arguments, **options)

        return read_state


global_streams = GlobalStreams()


@contextmanager
def restored(held: Sequence[Held] = ()) -> Iterator[None]:
    """Puts the global generators, and these, back as they are now."""
    with ExitStack() as stack:
        for generator in [*held, *GLOBAL_GENERATORS]:
            stack.callback(_set_state, generator, state(generator))
        stack.callback(mtrand.set_bit_generator, mtrand.get_bit_generator())
        yield


def state(generator: Held) -> Any:
    if isinstance(generator, np.random.BitGenerator):
        return generator.state
    if isinstance(generator, np.random.RandomState):
        return generator.get_state(legacy=False)
    return generator.getstate()


def _set_state(generator: Held, saved: Any) -> None:
    if isinstance(generator, np.random.BitGenerator):
        generator.state = saved
    elif isinstance(generator, np.random.RandomState):
        generator.set_state(saved)
    else:
        generator.setstate(saved)
