"""The study `subscores`, shaped like a user's test."""

from typing import Any

import numpy as np

from raysim.errors import RaysimError
from raysim.irt.data.sample import Sample
from raysim.irt.estimation.estimate import estimate
from raysim.irt.model.coefficients import Coefficients
from raysim.studies.subscores.generator import LEAST_PERSONS, Booklet
from raysim.tables.background import Background
from raysim.tables.item_map import ItemMap
from raysim.tables.layout import Layout
from raysim.workflows.fit.inputs import Map, Table, as_frame, read_test
from raysim.workflows.fit.subscores import domains_of

# A weak prior keeps a slope that runs off in the data out of the study's true values.
_SLOPE_PRIOR_SD = 2.0


def like_test(data: Table, items: Map, layout: Layout) -> dict[str, Any]:
    """Factor levels and settings, from a two-tier 2PL fit, or a correlated one without testlets.

    The sample sizes are the data's own, a third and a ninth of it.
    """
    test = read_test(as_frame(data, layout), layout, Background(), items, "2pl")
    if not test.item_map or set(test.types) != {"2pl"}:
        raise RaysimError("The subscores study has 2PL items. Take the types out of the item map.")
    order, sizes = _arranged(test.item_map)
    codes = test.sample.matrix()[:, order]
    sample = Sample.from_matrix(codes[(codes >= 0).any(axis=1)], 2)
    if sample.n_persons < LEAST_PERSONS:
        raise RaysimError(f"Give the responses of {LEAST_PERSONS} persons or more.")

    booklet = Booklet.of(sizes)
    model = booklet.model("two-tier" if booklet.testlets else "correlated", _SLOPE_PRIOR_SD)
    found, n_domains = Coefficients.of(estimate(model, sample).model), len(sizes)
    slopes = np.nan_to_num(found.slopes)
    correlation = found.covariance[np.triu_indices(n_domains, 1)].mean()
    counts = (sample.n_persons // part for part in (1, 3, 9))
    return {
        "structure": ["two-tier", "correlated", "testlet"]
        if booklet.testlets
        else ["correlated", "unidimensional"],
        "correlation": [round(float(np.clip(correlation, 0, 1)), 3)],
        "n_persons": [count for count in counts if count >= LEAST_PERSONS],
        "domains": sizes,
        "missing": round(min(1 - sample.density, 0.999), 3),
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
    wholes = domains_of(item_map).are_one_testlet
    for domain, members, whole in zip(item_map.domains, in_domain.T, wholes, strict=True):
        parts: dict[int, list[int]] = {}
        for item in np.flatnonzero(members).tolist():
            testlet = item_map.testlet[item]
            parts.setdefault(-1 - item if whole or testlet < 0 else testlet, []).append(item)
        order += [item for part in parts.values() for item in part]
        sizes[domain] = [len(part) for part in parts.values()]
    return order, sizes
