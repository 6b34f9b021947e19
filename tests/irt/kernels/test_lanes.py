import numba
import numpy as np
import pytest

from raysim.irt.kernels.lanes import LANES, aligned, exp, largest, load, log, store, total


@numba.njit
def apply(x, out):
    for q in range(0, len(x), LANES):
        store(out, (0, q), exp(-load(x, (q,))))
        store(out, (1, q), log(load(x, (q,))))
    return total(load(x, (0,))), largest(load(x, (0,)))


@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float32, 4e-7), (np.float64, 1e-12)])
def test_vector_functions_match_numpy(dtype, tolerance):
    x = np.random.default_rng(1).permutation(np.geomspace(1e-12, 39, 4096)).astype(dtype)
    out = np.empty((2, len(x)), dtype)
    summed, peak = apply(x, out)
    np.testing.assert_allclose(out[0], np.exp(-x.astype(float)), rtol=tolerance)
    np.testing.assert_allclose(out[1], np.log(x.astype(float)), rtol=tolerance)
    assert summed == pytest.approx(x[:LANES].sum(dtype=float), rel=tolerance)
    assert peak == x[:LANES].max()


def test_aligned_arrays_start_on_a_cache_line():
    arrays = [aligned(n, LANES, dtype=dtype) for n in range(1, 9) for dtype in ("f4", "f8")]
    assert {array.ctypes.data % 64 for array in arrays} == {0}
