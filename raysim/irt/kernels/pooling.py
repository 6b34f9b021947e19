"""Pearson's statistic for items' tables of sum score × category, with sparse cells pooled."""

from raysim.irt.arrays import Floats, Ints
from raysim.irt.kernels.compiling import inlined, kernel

_OBSERVED, _EXPECTED = range(2)
_LEAST_EXPECTED = 1.0


@inlined
def _total(table: Floats, level: int) -> float:
    persons = 0.0
    for cell in range(table.shape[1]):
        persons += table[_OBSERVED, cell, level]
    return persons


@inlined
def _neighbour(table: Floats, level: int, step: int) -> int:
    """The next level in that direction that has persons, or −1."""
    level += step
    while 0 <= level < table.shape[2] and _total(table, level) == 0:
        level += step
    return level if level < table.shape[2] else -1


@inlined
def _pour(table: Floats, source: int, target: int) -> None:
    for kind in range(2):
        for cell in range(table.shape[1]):
            table[kind, cell, target] += table[kind, cell, source]
            table[kind, cell, source] = 0


@inlined
def _sparsest(table: Floats, level: int) -> tuple[int, int]:
    """A level's cell with the fewest expected if those are too few, else −1; and its cells."""
    sparsest, least, n_cells = -1, _LEAST_EXPECTED, 0
    for cell in range(table.shape[1]):
        if table[_EXPECTED, cell, level] > 0:
            n_cells += 1
            if table[_EXPECTED, cell, level] < least:
                sparsest, least = cell, table[_EXPECTED, cell, level]
    return sparsest, n_cells


@inlined
def _pool_cells(table: Floats, level: int) -> None:
    """Down to two cells, a sparse one joins its smaller neighbour and the later ones close up."""
    cell, n_cells = _sparsest(table, level)
    while cell >= 0 and n_cells > 2:
        if cell == n_cells - 1 or (
            cell > 0 and table[_EXPECTED, cell - 1, level] <= table[_EXPECTED, cell + 1, level]
        ):
            cell -= 1
        for kind in range(2):
            table[kind, cell, level] += table[kind, cell + 1, level]
            for later in range(cell + 1, n_cells - 1):
                table[kind, later, level] = table[kind, later + 1, level]
            table[kind, n_cells - 1, level] = 0
        cell, n_cells = _sparsest(table, level)


@kernel
def pearson(tables: Floats, first_row: Ints, statistics: Floats, df: Floats) -> None:
    """From the observed and expected `tables[:, row, sum score]`, which it overwrites.

    The lowest and highest sums say nothing, and sums that rule out a category join the first that
    doesn't (Kang & Chen, 2008). So does the sum of a single person. Then categories are pooled
    within a sum, and a sum that is still sparse joins its smaller neighbour.
    """
    top = tables.shape[2] - 1
    for item in range(len(statistics)):
        table = tables[:, first_row[item] : first_row[item + 1]]
        reach = table.shape[1] - 1
        if top < 2 * reach + 1:
            continue
        for kind in range(2):
            for cell in range(reach + 1):
                table[kind, cell, 0] = table[kind, cell, top] = 0
        for level in range(1, reach):
            _pour(table, level, reach)
            _pour(table, top - level, top - reach)
        for level in range(top):
            if 0 < _total(table, level) < 1.5:
                other = _neighbour(table, level, 1)
                other = other if other >= 0 else _neighbour(table, level, -1)
                if other >= 0:
                    _pour(table, level, other)
        for level in range(top):
            _pool_cells(table, level)
        level = 0
        while level < top:
            below, above = _neighbour(table, level, -1), _neighbour(table, level, 1)
            if _sparsest(table, level)[0] < 0 or max(below, above) < 0:
                level += 1
                continue
            if below < 0 or (above >= 0 and _total(table, above) < _total(table, below)):
                below = above
            _pour(table, level, below)
            level = min(level, below)
        for level in range(top):
            df[item] += max(_sparsest(table, level)[1] - 1, 0)
            for cell in range(reach + 1):
                expected = table[_EXPECTED, cell, level]
                if expected > 0:
                    statistics[item] += (table[_OBSERVED, cell, level] - expected) ** 2 / expected
