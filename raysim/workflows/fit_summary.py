"""A fit as text: one JSON object, one CSV table (of items, or of M2*), or tables to read."""

from typing import Any

import pandas as pd

from raysim.errors import listed
from raysim.tables.formats import Format
from raysim.tables.writing import as_json, render
from raysim.workflows.fit_result import Fit

_CRITERIA = ("loglik", "aic", "aicc", "bic", "sabic")


def rendered(fit: Fit, format: Format, *, se: bool = False, m2: bool = False) -> str:
    items = _item_table(fit, se)
    if format == Format.CSV:
        return render(pd.DataFrame([_overview(fit) | vars(fit.m2())]) if m2 else items, format)
    if format == Format.JSON:
        return as_json(_record(fit, items, se) | (_checks(fit) if m2 else {}), indent=1) + "\n"
    about = {name: value for name, value in _overview(fit).items() if name not in _CRITERIA}
    criteria = {name: round(getattr(fit, name), 2) for name in _CRITERIA}
    if fit.estimate.loglik_mcse:
        criteria["loglik_mcse"] = round(fit.estimate.loglik_mcse, 2)
    tables = [pd.DataFrame([about]), pd.DataFrame([criteria]), items.round(3)]
    if fit.estimate.parameters.is_latent.any():
        tables.append(fit.covariance.round(3).reset_index(names="covariance"))
        if se:
            tables.append(fit.se.covariance.round(3).reset_index(names="covariance_se"))
    if m2:
        tables += [pd.DataFrame([fit.m2()]), fit.reliability().round(3).reset_index()]
        tables += [fit.prmse().round(3)] if _has_subscores(fit) else []
    return "\n".join(render(table, format) for table in tables)


def notes(fit: Fit) -> list[str]:
    """What the user should know about their data and the fit."""
    said = [f"{problem.status}: {problem.message}" for problem in fit.problems]
    if fit.left_out:
        said.append(f"Left out, since all answers are alike or none: {listed(fit.left_out, 20)}.")
    if gaps := fit.responses.items_with_gaps:
        said.append(f"Nobody chose a middle value, so it is no category, in: {listed(gaps, 20)}.")
    if absent := len(fit.responses.ids) - fit.n_persons:
        said.append(f"Persons without responses, whose scores are empty: {absent:,}.")
    return said


def _overview(fit: Fit) -> dict[str, Any]:
    return {
        "status": fit.status,
        "model": fit.model,
        "itemtype": fit.itemtype,
        "n_persons": fit.n_persons,
        "n_items": len(fit.responses.items),
        "n_parameters": fit.n_parameters,
        "method": fit.estimate.method,
        "iterations": fit.estimate.iterations,
        **{name: getattr(fit, name) for name in _CRITERIA},
    }


def _record(fit: Fit, items: pd.DataFrame, se: bool) -> dict[str, Any]:
    record = {
        **_overview(fit),
        "loglik_mcse": fit.estimate.loglik_mcse,
        "problems": [vars(problem) for problem in fit.problems],
        "left_out": fit.left_out,
        "items": items.to_dict("records"),
        "factors": fit.calibration.factors,
        "means": fit.means.to_numpy(),
        "covariance": fit.covariance.to_numpy(),
    }
    return record | ({"covariance_se": fit.se.covariance.to_numpy()} if se else {})


def _checks(fit: Fit) -> dict[str, Any]:
    checks = {"m2": vars(fit.m2()), "reliability": fit.reliability().to_dict()}
    return checks | ({"prmse": fit.prmse().to_dict("records")} if _has_subscores(fit) else {})


def _has_subscores(fit: Fit) -> bool:
    return fit.item_map is not None and len(fit.item_map.domains) > 1


def _item_table(fit: Fit, se: bool) -> pd.DataFrame:
    """Each parameter's column, followed by those of its errors."""
    parts = {"": fit.items}
    if se:
        parts["_se"] = fit.se.items
    if fit.mcse:
        parts["_mcse"] = fit.mcse.items
    columns = {f"{name}{end}": part[name] for name in fit.items for end, part in parts.items()}
    return pd.DataFrame(columns).reset_index()
