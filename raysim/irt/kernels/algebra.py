"""Linear algebra on problems too small to be worth a call to LAPACK each."""

from raysim.irt.arrays import Floats, Ints, Singles
from raysim.irt.kernels.compiling import inlined, kernel
from raysim.irt.kernels.lanes import LANES, fill, load, total


@kernel
def invert(matrices: Floats, pivots: Floats) -> None:
    """Invert each symmetric `matrices[:, :, i]` in place, by Gauss-Jordan elimination.

    A matrix is positive definite if its `pivots[:, i]` are positive; their product is its
    determinant. The inner loops run across matrices, so they vectorise.
    """
    size, count = pivots.shape
    for k in range(size):
        for i in range(count):
            pivots[k, i], matrices[k, k, i] = matrices[k, k, i], 1.0
        for c in range(size):
            for i in range(count):
                matrices[k, c, i] /= pivots[k, i]
        for r in range(size):
            if r != k:
                for c in range(size):
                    if c != k:
                        for i in range(count):
                            matrices[r, c, i] -= matrices[r, k, i] * matrices[k, c, i]
                for i in range(count):
                    matrices[r, k, i] *= -matrices[k, k, i]


@kernel
def expanded_em_step(
    targets: Ints,
    information: Floats,
    places: Ints,
    diagonal: Floats,
    directions: Floats,
    resistances: Floats,
    blocks: Floats,
    vectors: Floats,
    x: Floats,
) -> None:
    """Replace x by B⁻¹x + Σ v (v·x) / r, over the `directions` v and their `resistances` r.

    B is block diagonal. Each number of the flat `information` is added to `blocks[slot, slot,
    block]` at its row of `targets`, unless that is negative, and the `diagonal` at the `places`
    (slot, block) of x. `vectors[slot, block]` is scratch space, and `blocks` comes in as zeros.
    """
    for k in range(len(information)):
        if targets[k, 2] >= 0:
            blocks[targets[k, 0], targets[k, 1], targets[k, 2]] += information[k]
    for i in range(len(x)):
        blocks[places[i, 0], places[i, 0], places[i, 1]] += diagonal[i]
    for slot in range(len(blocks)):
        for block in range(blocks.shape[2]):
            blocks[slot, slot, block] += 0.01
    invert(blocks, vectors)

    for slot in range(len(blocks)):
        for block in range(blocks.shape[2]):
            vectors[slot, block] = 0
    for i in range(len(x)):
        vectors[places[i, 0], places[i, 1]] = x[i]
        x[i] = 0
    for v in range(len(directions)):
        along = 0.0
        for i in range(len(x)):
            along += directions[v, i] * vectors[places[i, 0], places[i, 1]]
        for i in range(len(x)):
            x[i] += directions[v, i] * along / resistances[v]
    for i in range(len(x)):
        for slot in range(len(blocks)):
            x[i] += blocks[places[i, 0], slot, places[i, 1]] * vectors[slot, places[i, 1]]


@inlined
def _dot(vectors: Floats, k: int, x: Floats) -> float:
    product = 0.0
    for i in range(len(x)):
        product += vectors[k, i] * x[i]
    return product


@kernel
def deflate(steps: Floats, changes: Floats, count: int, x: Floats, shares: Floats) -> None:
    """The first loop of L-BFGS, from the newest of `count` pairs back.

    Pair k is at row k modulo the memory, and is scaled so that step · change = 1.
    """
    for pair in range(count - 1, max(count - len(steps), 0) - 1, -1):
        k = pair % len(steps)
        shares[k] = share = _dot(steps, k, x)
        for i in range(len(x)):
            x[i] -= share * changes[k, i]


@kernel
def inflate(steps: Floats, changes: Floats, count: int, x: Floats, shares: Floats) -> None:
    """The second loop of L-BFGS, from the oldest pair on."""
    for pair in range(max(count - len(steps), 0), count):
        k = pair % len(steps)
        share = shares[k] - _dot(changes, k, x)
        for i in range(len(x)):
            x[i] += share * steps[k, i]


@kernel
def add_symmetric_products(left: Singles, right: Singles, pairs: Ints, half: Floats) -> None:
    """For pairs p = (a, b) and r = (c, d), add to `half` + `half`′ the sum over persons of
    L[a, c] R[b, d] + L[b, d] R[a, c] + L[a, d] R[b, c] + L[b, c] R[a, d].

    L and R are symmetric matrices [row, column, person], padded with zeros to whole vectors.
    """
    for p in range(len(pairs)):
        for r in range(p + 1):
            a, b, c, d, lanes = pairs[p, 0], pairs[p, 1], pairs[r, 0], pairs[r, 1], fill(left, 0.0)
            for q in range(0, left.shape[2], LANES):
                straight = load(left, (a, c, q)) * load(right, (b, d, q))
                straight += load(left, (b, d, q)) * load(right, (a, c, q))
                crossed = load(left, (a, d, q)) * load(right, (b, c, q))
                lanes += straight + crossed + load(left, (b, c, q)) * load(right, (a, d, q))
            half[p, r] += total(lanes) / (2 if p == r else 1)
