"""Times one job, given as JSON, in a Python peer. Runs in the peers' environment.

Each peer keeps its default grid and tolerance, and skips the standard errors of items unless the
task is the whole answer.
"""

import json
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from types import SimpleNamespace
from typing import Any

import numpy as np
import pandas as pd

# The Beta distribution nearest to raysim's prior on guessing, N(-1.4, 0.5²) on the logit.
GUESSING_PRIOR = (5, 19)


@dataclass(frozen=True)
class Route:
    """A peer's ways to fit a model, of which the fastest counts. `uses` take a fit and data."""

    data: np.ndarray
    fits: list[Callable[[np.ndarray], Any]]
    describe: Callable[[Any], tuple[float, int]]
    uses: dict[str, Callable[[Any, np.ndarray], object]] = field(default_factory=dict)


def pypi_mirt(job: SimpleNamespace, frame: pd.DataFrame) -> Route | None:
    import mirt
    from mirt.estimation.priors import BetaPrior

    family = {"2pl": "2PL", "3pl": "3PL", "graded": "GRM", "gpcm": "GPCM"}.get(job.itemtype)
    errors = {"compute_standard_errors": job.task == "whole", "se_method": "oakes"}
    fit = partial(mirt.fit_mirt, model=family, **errors)
    if family is None or job.model in {"testlet", "two-tier"}:
        return None
    if job.model == "unidimensional":
        priors = {"guessing": BetaPrior(*GUESSING_PRIOR)} if family == "3PL" else None
        # Acceleration bypasses the native loop, so which is faster depends on the data.
        fits = [partial(fit, priors=priors, accelerate=way) for way in ("squarem", "none")]
    elif job.model == "bifactor" and family == "2PL":
        specific = domains(job, frame)
        fits = [partial(mirt.bfactor, specific_factors=specific, compute_standard_errors=False)]
    elif job.model != "bifactor" and family != "3PL":
        fits = [partial(fit, spec=syntax(job.model, domains(job, frame)), accelerate="squarem")]
    else:
        return None
    uses = {
        "eap": partial(mirt.fscores, method="EAP"),
        "map": partial(mirt.fscores, method="MAP"),
        "m2": mirt.compute_m2,
        "s_x2": partial(mirt.itemfit, statistics=["S_X2"]),
    }
    data = frame.fillna(-1).to_numpy(int)
    return Route(data, fits, lambda found: (found.log_likelihood, found.n_parameters), uses)


def domains(job: SimpleNamespace, frame: pd.DataFrame) -> np.ndarray:
    item_map = pd.read_csv(job.item_map, dtype=str).set_index("item")
    return pd.factorize(item_map.loc[frame.columns, "domain"])[0]


def syntax(model: str, domain: np.ndarray) -> str:
    """Under `within`, each domain's first item is its anchor and the rest load on every factor."""
    shared = pd.Series(domain).duplicated().to_numpy() & (model == "within")
    factors = {f"F{k}": np.flatnonzero((domain == k) | shared) + 1 for k in np.unique(domain)}
    lines = [f"{name} = {', '.join(map(str, items))}" for name, items in factors.items()]
    return "\n".join(lines if model == "uncorrelated" else [*lines, "COV = " + "*".join(factors)])


def theta_irt(job: SimpleNamespace, frame: pd.DataFrame) -> Route | None:
    import theta
    from theta.priors import Priors

    if job.model != "unidimensional" or job.itemtype not in {"1pl", "2pl", "3pl"}:
        return None

    def score(method: str, found: Any, data: np.ndarray) -> object:
        # JAX returns before it has finished, unless the values are asked for.
        return [np.asarray(part) for part in found.score(data, method=method)]

    priors = Priors(c_a=GUESSING_PRIOR[0], c_b=GUESSING_PRIOR[1])
    return Route(
        frame.to_numpy(float),
        [partial(theta.fit, model=job.itemtype.upper(), priors=priors)],
        lambda found: (found.loglik, found.n_params),
        {"eap": partial(score, "EAP"), "map": partial(score, "MAP")},
    )


def girth(job: SimpleNamespace, frame: pd.DataFrame) -> Route | None:
    import girth

    fits = {"2pl": girth.twopl_mml, "graded": girth.grm_mml, "gpcm": girth.pcm_mml}
    if job.model != "unidimensional" or job.itemtype not in fits:
        return None

    def describe(found: Any) -> tuple[float, int]:
        # It reports no log-likelihood, but AIC and BIC together determine it.
        aic, bic = found["AIC"]["final"], found["BIC"]["final"]
        counted = (bic - aic) / (np.log(len(frame)) - 2)
        return counted - aic / 2, frame.nunique().sum()

    def score(method: Callable[..., object], found: Any, data: np.ndarray) -> object:
        return method(data.T, found["Difficulty"], found["Discrimination"])

    uses = {"eap": partial(score, girth.ability_eap), "map": partial(score, girth.ability_map)}
    return Route(
        frame.fillna(girth.INVALID_RESPONSE).to_numpy(int),
        [lambda data: fits[job.itemtype](data.T)],
        describe,
        uses if job.itemtype == "2pl" else {},
    )


def best_time(task: Callable[[], Any], job: SimpleNamespace) -> tuple[float, Any]:
    if job.peer == "theta-irt":
        task()  # JAX compiles on the first call with each shape.
    times: list[float] = []
    while not times or (len(times) < 100 and sum(times) < job.repeat_seconds):
        start = time.perf_counter()
        result = task()
        times.append(time.perf_counter() - start)
    return min(times), result


def in_groups(job: SimpleNamespace) -> dict[str, Any]:
    import mirt

    table = pd.read_csv(job.responses).to_numpy(int)
    data, groups = np.ascontiguousarray(table[:, :-1]), table[:, -1]
    if job.task == "dif":
        return {"seconds": best_time(partial(mirt.dif, data, groups), job)[0]}
    seconds, found = best_time(partial(mirt.fit_multigroup, data, groups, invariance="scalar"), job)
    return {"seconds": seconds, "loglik": float(found.log_likelihood)}


def run(job: SimpleNamespace) -> dict[str, Any] | str:
    if job.task in ("groups", "dif"):
        return in_groups(job) if job.peer == "PyPI mirt" else "unsupported"
    peer = {"PyPI mirt": pypi_mirt, "theta-irt": theta_irt, "girth": girth}[job.peer]
    route = None if job.model == "sequential" else peer(job, pd.read_csv(job.responses))
    tasks = {"fit", "whole"} if job.peer == "PyPI mirt" else {"fit"}
    if route is None or job.task not in {*tasks, *route.uses}:
        return "unsupported"

    def answer(fit: Callable[[np.ndarray], Any]) -> Any:
        found = fit(route.data)
        if job.task == "whole":
            route.uses["eap"](found, route.data)
        return found

    if job.task in tasks:
        timed = [best_time(partial(answer, fit), job) for fit in route.fits]
        seconds, found = min(timed, key=lambda pair: pair[0])
        loglik, n_parameters = route.describe(found)
        timing = {"seconds": seconds, "loglik": float(loglik), "n_parameters": int(n_parameters)}
        if (job.peer, job.model) == ("PyPI mirt", "bifactor"):
            names = ("general_loadings", "specific_loadings", "intercepts")
            timing["bifactor"] = [found.model.parameters[name].tolist() for name in names]
        return timing
    found = route.fits[0](route.data[: job.calibration_persons])
    return {"seconds": best_time(partial(route.uses[job.task], found, route.data), job)[0]}


if __name__ == "__main__":
    print(json.dumps(run(SimpleNamespace(**json.loads(sys.argv[1])))))
