import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from raysim.irt.data.lists import Lists

GROUP = np.array([0, 1, 0, 2, 1, 2, 0], np.int32)
ragged = st.lists(st.lists(st.integers(0, 6), unique=True), min_size=1, max_size=30)
quick = settings(max_examples=60, deadline=None, derandomize=True)


def build(plain):
    owners = np.repeat(range(len(plain)), [len(rows) for rows in plain])
    return Lists.of(owners, np.array([row for rows in plain for row in rows], int), len(plain))


def unbuild(lists):
    return [lists.rows[a:b].tolist() for a, b in zip(lists.starts, lists.starts[1:], strict=False)]


@quick
@given(ragged)
def test_split_and_take_keep_every_row_in_order(plain):
    expected = [[row for row in rows if GROUP[row] == g] for rows in plain for g in range(3)]
    assert unbuild(build(plain).split(GROUP, 3)) == expected
    assert unbuild(build(plain).take(np.arange(len(plain))[::-2])) == plain[::-2]


@quick
@given(ragged)
def test_patterns_are_distinct_and_rebuild_the_lists(plain):
    patterns, lists = map(unbuild, build(plain).patterns(GROUP, 3 * len(plain)))
    rebuilt = [sorted(row for number in rows for row in patterns[number]) for rows in lists]
    assert rebuilt == [sorted(rows) for rows in plain]
    assert len({frozenset(pattern) for pattern in patterns}) == len(patterns)
    assert all(len(set(GROUP[pattern])) == 1 for pattern in patterns)
