import os
from functools import partial

import pytest

from raysim import RaysimError
from raysim.runner.isolation import IsolatedReplicator
from raysim.store.records import Span


def test_a_child_that_dies_as_it_starts_condemns_no_replication(monkeypatch):
    monkeypatch.setattr("raysim.runner.isolation.STARTS", 2)
    with (
        IsolatedReplicator(partial(os._exit, 1), None) as isolated,
        pytest.raises(RaysimError, match="keep dying as they load"),
    ):
        next(isolated.outcomes(Span((), ("mean",), 1, 2)))
