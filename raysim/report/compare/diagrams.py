"""Path diagrams as rows to draw: item blocks at height 0, and factors above and below them."""

from collections.abc import Iterator
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

# With more blocks than this, their names would run into each other.
_MOST_LABELS = 8


def diagram_rows(structures: pd.DataFrame) -> pd.DataFrame:
    """Rows of the shapes `block`, `factor`, `path` and `arc`, with x from 0 to 1."""
    rows = [
        row | {"structure": name}
        for name, loadings in structures.groupby("structure", sort=False)
        for row in _diagram(loadings)
    ]
    return pd.DataFrame(rows).assign(step=range(len(rows)))


def _diagram(loadings: pd.DataFrame) -> Iterator[dict[str, Any]]:
    """A block is a testlet's items in one domain, or the rest of that domain."""
    loadings = loadings.assign(block=loadings["testlet"].fillna(loadings["domain"]))
    blocks = loadings.groupby(["domain", "block"], sort=False)["item"].nunique().to_dict()
    order = {domain: k for k, domain in enumerate(loadings["domain"].unique())}
    keys: list[Any] = sorted(blocks, key=lambda key: order[key[0]])
    x = {key: (k + 0.5) / len(keys) for k, key in enumerate(keys)}
    labelled = len(keys) <= _MOST_LABELS
    for key in keys:
        edges = {"x": x[key] - 0.45 / len(keys), "x2": x[key] + 0.45 / len(keys), "middle": x[key]}
        label = f"{blocks[key]} items" if labelled else ""
        yield {"shape": "block", "name": key[1], "label": label, "y": 0, **edges}

    covered: set[str] = set()
    correlated = loadings.loc[loadings["correlated"], "factor"].unique().tolist()
    places = {}
    for factor, rows in loadings.groupby("factor", sort=False):
        counts = rows.groupby(["domain", "block"], sort=False).size()
        above = factor in correlated or covered.isdisjoint(rows["item"])
        covered.update(rows["item"])
        own = [key for key in counts.index if key[0] == factor] or list(counts.index)
        places[factor] = across = float(np.mean([x[key] for key in own]))
        y = 1 if above else -1
        label = ("general" if factor == "theta" else str(factor)) if above or labelled else ""
        yield {"shape": "factor", "name": factor, "label": label, "x": across, "y": y}
        for key, count in counts.items():
            ends = {"x": across, "y": y, "x2": x[key], "y2": 0.18 * y}
            yield {"shape": "path", "partly": bool(count < blocks[key]), **ends}

    for k, (one, other) in enumerate(combinations(correlated, 2)):
        for t in np.linspace(0, 1, 15):
            across = places[one] + t * (places[other] - places[one])
            yield {"shape": "arc", "name": str(k), "x": across, "y": 1 + 1.2 * t * (1 - t)}
