"""Weighted sums of measures whose replications may share random numbers.

Pooling, comparing two methods and comparing two runs are all such sums. Each replication's term
is centred, and scaled so that the squares add up to its cell's MCSE². Terms that share random
numbers are added before they are squared. For independent cells this gives √Σ(weight × MCSE)²,
and for the difference of two means on the same data it gives sd(differences) / √n.
"""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from raysim.analysis.results import Floats, Integers, numbered
from raysim.analysis.terms import Terms

MOST_SUMS_AT_ONCE = 40_000_000

_MEMBER = ["bundle", "source", "cell", "parameter", "term", "term_mean", "term_sd", "n", "mcse"]


def weighted_sums(parts: pd.DataFrame, sources: Sequence[Terms]) -> pd.DataFrame:
    """The `value` and `mcse` of each sum, indexed by its number.

    `parts` holds rows of `Terms.cells`, each with the number of the `sum` that it belongs to, its
    `weight` there, its `stream` of random numbers, and optionally its position in `sources`.
    """
    parts = parts.assign(
        source=parts.get("source", 0),
        bundle=numbered(parts, ["sum", "stream"]),
        value=parts["weight"] * parts["value"],
        mcse=parts["weight"] * parts["mcse"],
    )
    bundles = parts.groupby("bundle").agg(
        sum=("sum", "first"),
        size=("sum", "size"),
        cell=("cell", "first"),
        first=("first_rep", "min"),
        last=("last_rep", "max"),
    )
    variance = (parts["mcse"] ** 2).groupby(parts["bundle"]).sum(skipna=False)
    # In the order of the cells, each portion reads only its own files.
    paired = bundles[(bundles["size"] > 1) & (variance > 0)].sort_values("cell", kind="stable")
    lengths = paired["last"] - paired["first"] + 1
    n_portions = lengths.sum() // MOST_SUMS_AT_ONCE + 1
    portions = lengths.groupby((lengths.cumsum() - 1) * n_portions // max(1, lengths.sum()))
    # Fresh memory takes longer to touch than the sums take to add.
    room = np.empty(max(portions.sum(), default=0))
    for _, portion in portions:
        starts = portion.cumsum() - portion
        members = parts.loc[parts["bundle"].isin(portion.index) & (parts["mcse"] != 0), _MEMBER]
        members = members.assign(offset=members["bundle"].map(starts - paired["first"]).astype(int))
        totals = room[: portion.sum()]
        totals.fill(0)
        for position, source in enumerate(sources):
            _add_terms(totals, members[members["source"] == position], source)
        variance.loc[portion.index] = np.add.reduceat(
            np.square(totals, out=totals), starts.to_numpy()
        )
    return pd.DataFrame(
        {
            "value": parts.groupby("sum")["value"].sum(skipna=False),
            "mcse": variance.groupby(bundles["sum"]).sum(skipna=False) ** 0.5,
        }
    )


def _add_terms(totals: Floats, parts: pd.DataFrame, source: Terms) -> None:
    """Add each replication's scaled term to `totals`, at its part's offset plus its number."""
    if parts.empty:
        return
    parts = parts.assign(
        key=numbered(parts, ["cell", "parameter"]),
        scale=parts["mcse"] / (parts["term_sd"] * np.sqrt(parts["n"] - 1)),
    )
    keys = parts.drop_duplicates("key").sort_values("key")
    # One cell's term can belong to several sums. Within a layer it belongs to at most one.
    layers = [
        (layer["term"].iloc[0], *_by_key(layer, len(keys)))
        for _, layer in parts.groupby([parts["term"], parts.groupby(["term", "key"]).cumcount()])
    ]
    for batch in source.batches(keys, list(parts["term"].unique())):
        for term, offset, mean, scale in layers:
            scaled = batch.terms[term] - mean.take(batch.key)
            scaled *= scale.take(batch.key)
            places = offset.take(batch.key)
            places += batch.rep
            if not (used := np.isfinite(scaled)).all():
                places, scaled = places[used], scaled[used]
            np.add.at(totals, places, scaled)


def _by_key(layer: pd.DataFrame, n_keys: int) -> tuple[Integers, Floats, Floats]:
    """Each key's offset, mean and scale. A key that the layer lacks has the scale NaN."""
    offset, mean, scale = np.zeros(n_keys, np.int64), np.zeros(n_keys), np.full(n_keys, np.nan)
    key = layer["key"].to_numpy()
    offset[key], mean[key], scale[key] = layer["offset"], layer["term_mean"], layer["scale"]
    return offset, mean, scale
