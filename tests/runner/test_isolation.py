import os
from functools import partial

import pytest

from raysim import RaysimError
from raysim.runner.isolation import NO_MEMORY, IsolatedReplicator
from raysim.store.records import Span


def test_a_child_that_dies_as_it_starts_condemns_no_replication(monkeypatch):
    monkeypatch.setattr("raysim.runner.isolation.STARTS", 2)
    with (
        IsolatedReplicator(partial(os._exit, 1), None) as isolated,
        pytest.raises(RaysimError, match="keep dying as they load"),
    ):
        next(isolated.outcomes(Span((), ("mean",), 1, 2)))


def test_a_replication_that_has_twice_exhausted_memory_alone_is_not_run_again():
    span = Span((), ("mean",), 1, 2)
    with IsolatedReplicator(partial(os._exit, 1), None, True, [span, span]) as isolated:
        [[outcome]] = isolated.outcomes(span)
    assert (outcome.status, outcome.message) == ("crashed", NO_MEMORY)
