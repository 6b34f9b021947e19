"""Weighted sums of measures whose replications may share random numbers.

Pooling, comparing two methods and comparing two runs are all such sums. Each replication's term
is centred, and scaled so that the squares add up to its cell's MCSE². Terms that share random
numbers are added before they are squared. For independent cells this gives √Σ(weight × MCSE)²,
and for the difference of two means on the same data it gives sd(differences) / √n.
"""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from raysim.analysis.results import Floats, numbered
from raysim.analysis.terms import Terms

MOST_SUMS_AT_ONCE = 40_000_000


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
        first=("first_rep", "min"),
        last=("last_rep", "max"),
    )
    variance = (parts["mcse"] ** 2).groupby(parts["bundle"]).sum(skipna=False)
    paired = bundles[(bundles["size"] > 1) & (variance > 0)]
    lengths = paired["last"] - paired["first"] + 1
    for _, portion in lengths.groupby(lengths.cumsum() // MOST_SUMS_AT_ONCE):
        starts = portion.cumsum() - portion
        members = parts[parts["bundle"].isin(portion.index) & (parts["mcse"] != 0)]
        members = members.assign(offset=members["bundle"].map(starts - paired["first"]).astype(int))
        totals = np.zeros(portion.sum())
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
        (
            layer["term"].iloc[0],
            layer.set_index("key")[["offset", "term_mean", "scale"]]
            .reindex(keys["key"])
            .to_numpy()
            .T,
        )
        for _, layer in parts.groupby([parts["term"], parts.groupby(["term", "key"]).cumcount()])
    ]
    for batch in source.batches(keys, list(parts["term"].unique())):
        for term, (offset, mean, scale) in layers:
            scaled = (batch.terms[term] - mean[batch.key]) * scale[batch.key]
            used = np.isfinite(scaled)
            np.add.at(totals, offset[batch.key[used]].astype(int) + batch.rep[used], scaled[used])
