from contextlib import nullcontext

import pytest

from raysim.runner.cluster import Cluster
from raysim.workflows.compare import compare
from tests.conftest import InlinePool


@pytest.fixture(scope="session")
def compare_inline():
    """`raysim.compare` without starting Ray, and with a small simulation of person fit."""

    def run(data, pool=InlinePool, **options):
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr("raysim.runner.pool.Pool", pool)
            here = nullcontext(Cluster("this process", 1))
            patch.setattr("raysim.workflows.compare.workflow.connect", lambda *_: here)
            patch.setattr("raysim.irt.assessment.misfit.SIMULATED_PERSONS", 4000)
            return compare(data, **{"quiet": True, "folds": 2, "workers": 2} | options)

    return run
