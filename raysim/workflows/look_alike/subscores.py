"""The study `subscores`, shaped like a user's test."""

from typing import Any

import numpy as np

from raysim.errors import RaysimError
from raysim.irt.estimation import estimate
from raysim.irt.natural import Natural
from raysim.irt.responses import Responses
from raysim.studies.subscores.generator import LEAST_PERSONS, SLOPE_PRIOR_SD, Booklet
from raysim.tables.item_map import ItemMap
from raysim.tables.layout import Layout
from raysim.tables.responses import code_responses
from raysim.workflows.inputs import Map, Table, as_frame, engine_responses, mapped_items
from raysim.workflows.subscores import is_one_testlet


def like_test(data: Table, items: Map, layout: Layout) -> dict[str, Any]:
    """Factor levels and settings, from a two-tier 2PL fit, or a correlated one without testlets.

    The sample sizes are the data's own, a third and a ninth of it.
    """
    coded = code_responses(as_frame(data, layout), layout)
    order, sizes = _arranged(mapped_items(items, coded.items, layout.encoding))
    codes = engine_responses(coded).matrix()[:, order]
    responses = Responses.from_matrix(codes[(codes >= 0).any(axis=1)], 2)
    if responses.n_persons < LEAST_PERSONS:
        raise RaysimError(f"Give the responses of {LEAST_PERSONS} persons or more.")

    booklet = Booklet.of(sizes)
    model = booklet.model("two-tier" if booklet.testlets else "correlated", SLOPE_PRIOR_SD)
    found, n_domains = Natural.of(estimate(model, responses).model), len(sizes)
    slopes = np.nan_to_num(found.slopes)
    correlation = found.covariance[np.triu_indices(n_domains, 1)].mean()
    counts = (responses.n_persons // part for part in (1, 3, 9))
    return {
        "structure": ["two-tier", "correlated", "testlet"]
        if booklet.testlets
        else ["correlated", "unidimensional"],
        "correlation": [round(float(np.clip(correlation, 0, 1)), 3)],
        "n_persons": [count for count in counts if count >= LEAST_PERSONS],
        "domains": sizes,
        "missing": round(min(1 - responses.density, 0.999), 3),
        "slopes": slopes[:, :n_domains].sum(axis=1).round(3).tolist(),
        "intercepts": found.intercepts[:, 0].round(3).tolist(),
        "testlet_slopes": slopes[:, n_domains:].sum(axis=1).round(3).tolist(),
    }


def _arranged(item_map: ItemMap) -> tuple[list[int], dict[str, list[int]]]:
    """The items' order in the study, and the sizes of each domain's testlets.

    A testlet that is a whole domain can't be told from it, so its items count as separate.
    """
    in_domain = item_map.in_domain
    if in_domain.shape[1] < 2 or in_domain.sum(axis=0).min() < 3 or in_domain.sum(axis=1).max() > 1:
        raise RaysimError(
            "The subscores study needs two domains or more, of three items or more, and one domain "
            "for each item. Change the item map."
        )
    order, sizes = [], {}
    wholes = is_one_testlet(item_map)
    for domain, members, whole in zip(item_map.domains, in_domain.T, wholes, strict=True):
        parts: dict[int, list[int]] = {}
        for item in np.flatnonzero(members).tolist():
            testlet = item_map.testlet[item]
            parts.setdefault(-1 - item if whole or testlet < 0 else testlet, []).append(item)
        order += [item for part in parts.values() for item in part]
        sizes[domain] = [len(part) for part in parts.values()]
    return order, sizes
