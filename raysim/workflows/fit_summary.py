"""A fit as text: one JSON object, one CSV table (of items, or of M2*), or tables to read."""

from typing import Any

import pandas as pd

from raysim.tables.formats import Format
from raysim.tables.writing import as_json, render
from raysim.workflows.fit_result import Fit
from raysim.workflows.log_fit import LogFit

_CRITERIA = ("loglik", "aic", "aicc", "bic", "sabic")


def rendered(fit: Fit | LogFit, format: Format, *, se: bool = False, m2: bool = False) -> str:
    items, checked = _item_table(fit, se), fit if m2 and isinstance(fit, Fit) else None
    if format == Format.CSV:
        return render(
            pd.DataFrame([_overview(fit) | vars(checked.m2())]) if checked else items, format
        )
    if format == Format.JSON:
        return (
            as_json(_record(fit, items, se) | (_checks(checked) if checked else {}), indent=1)
            + "\n"
        )
    about = {name: value for name, value in _overview(fit).items() if name not in _CRITERIA}
    criteria = {name: round(getattr(fit, name), 2) for name in _CRITERIA}
    if fit.estimate.loglik_mcse:
        criteria["loglik_mcse"] = round(fit.estimate.loglik_mcse, 2)
    tables = [pd.DataFrame([about]), pd.DataFrame([criteria]), items.round(3)]
    if fit.estimate.parameters.is_latent.any():
        tables.append(fit.covariance.round(3).reset_index(names="covariance"))
        if se:
            tables.append(fit.se.covariance.round(3).reset_index(names="covariance_se"))
    if isinstance(fit, LogFit) and fit.gain:
        tables.append(pd.DataFrame([fit.gain]).add_prefix("gain_").round(3))
    if checked:
        tables += [pd.DataFrame([checked.m2()]), checked.reliability().round(3).reset_index()]
        tables += [checked.prmse().round(3)] if _has_subscores(checked) else []
    return "\n".join(render(table, format) for table in tables)


def _overview(fit: Fit | LogFit) -> dict[str, Any]:
    return {
        "status": fit.status,
        "model": fit.model,
        "itemtype": fit.itemtype,
        "n_persons": fit.n_persons,
        "n_items": len(fit.item_names),
        "n_parameters": fit.n_parameters,
        "method": fit.estimate.method,
        "iterations": fit.estimate.iterations,
        **{name: getattr(fit, name) for name in _CRITERIA},
    }


def _record(fit: Fit | LogFit, items: pd.DataFrame, se: bool) -> dict[str, Any]:
    record = {
        **_overview(fit),
        "loglik_mcse": fit.estimate.loglik_mcse,
        "problems": [vars(problem) for problem in fit.problems],
        "items": items.to_dict("records"),
        "factors": fit.covariance.index.tolist(),
        "means": fit.means.to_numpy(),
        "covariance": fit.covariance.to_numpy(),
    }
    if isinstance(fit, LogFit):
        record |= {"rows_left_out": fit.rows_left_out, "gain": fit.gain and fit.gain._asdict()}
    else:
        record["left_out"] = fit.left_out
    return record | ({"covariance_se": fit.se.covariance.to_numpy()} if se else {})


def _checks(fit: Fit) -> dict[str, Any]:
    checks = {"m2": vars(fit.m2()), "reliability": fit.reliability().to_dict()}
    return checks | ({"prmse": fit.prmse().to_dict("records")} if _has_subscores(fit) else {})


def _has_subscores(fit: Fit) -> bool:
    return fit.item_map is not None and len(fit.item_map.domains) > 1


def _item_table(fit: Fit | LogFit, se: bool) -> pd.DataFrame:
    """Each parameter's column, followed by those of its errors."""
    parts = {"": fit.items}
    if se:
        parts["_se"] = fit.se.items
    if isinstance(fit, Fit) and fit.mcse:
        parts["_mcse"] = fit.mcse.items
    columns = {f"{name}{end}": part[name] for name in fit.items for end, part in parts.items()}
    return pd.DataFrame(columns).reset_index()
