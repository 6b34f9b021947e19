"""numba loops over arrays."""
