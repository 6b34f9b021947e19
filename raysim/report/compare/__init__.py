"""The report of `raysim compare`."""
