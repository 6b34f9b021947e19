"""Random streams that depend only on the seed, the factor values and the replication."""

import hashlib
from collections.abc import Mapping

import numpy as np

from raysim.design.study import Cell, Study, canonical

Key = tuple[int, int]


def stream_key(seed: int, values: Mapping[str, object], method: str | None = None) -> Key:
    """The Philox key of a cell's data, or of one method's own draws in that cell."""
    digest = hashlib.blake2b(canonical([seed, values, method]).encode(), digest_size=16).digest()
    return int.from_bytes(digest[:8], "little"), int.from_bytes(digest[8:], "little")


def cell_key(study: Study, cell: Cell, method: str | None = None) -> Key:
    """The key of a cell's data, or of a method's own draws there."""
    own = {name: value for name, value in study.values(cell).items() if name not in study.common}
    return stream_key(study.seed, own, method)


class Streams:
    """One generator that is moved to each stream in turn, which is far cheaper than a new one."""

    def __init__(self) -> None:
        self._philox = np.random.Philox(key=0)
        self._generator = np.random.Generator(self._philox)

    def at(self, key: Key, rep: int) -> np.random.Generator:
        """The start of a replication's stream. The counter's top word keeps streams apart."""
        self._philox.state = {
            "bit_generator": "Philox",
            "state": {"counter": (0, 0, 0, rep), "key": key},  # type: ignore[typeddict-item]
            "buffer": (0, 0, 0, 0),  # type: ignore[typeddict-item]
            "buffer_pos": 4,
            "has_uint32": 0,
            "uinteger": 0,
        }
        return self._generator

    def was_used(self) -> bool:
        """Whether anything has been drawn since `at`."""
        return bool(self._philox.state["state"]["counter"][0])
