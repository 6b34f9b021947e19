"""A fit as text: one JSON object, one CSV table (of items, or of M2*), or tables to read."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Self

import pandas as pd

from raysim.errors import RaysimError
from raysim.tables.formats import Format
from raysim.tables.writing import as_json, render
from raysim.workflows.calibration import Calibration
from raysim.workflows.fit_result import Fit
from raysim.workflows.log_fit import LogFit, LogParameters

if TYPE_CHECKING:
    from raysim.irt.m2 import M2

_CRITERIA = ("loglik", "aic", "aicc", "bic", "sabic")


@dataclass
class Extras:
    """What was asked for besides the fit. One that can't be had costs neither the fit nor the
    others: it stays None, and `failures` says why."""

    se: Calibration | LogParameters | None = None
    m2: "M2 | None" = None
    reliability: "pd.Series[float] | None" = None
    prmse: pd.DataFrame | None = None
    failures: list[str] = field(default_factory=list)

    @classmethod
    def of(cls, fit: Fit | LogFit, *, se: bool, m2: bool) -> Self:
        extras = cls()
        if se:
            with extras.attempt():
                extras.se = fit.se
        if m2 and isinstance(fit, Fit):
            with extras.attempt():
                extras.m2 = fit.m2()
            with extras.attempt():
                extras.reliability = fit.reliability()
            if fit.item_map is not None and len(fit.item_map.domains) > 1:
                with extras.attempt():
                    extras.prmse = fit.prmse()
        return extras

    @contextmanager
    def attempt(self) -> Iterator[None]:
        try:
            yield
        except RaysimError as error:
            self.failures.append(str(error))


def rendered(fit: Fit | LogFit, extras: Extras, format: Format) -> str:
    if format == Format.JSON:
        return as_json(_record(fit, extras), indent=1) + "\n"
    if format != Format.CSV:
        return "\n".join(render(table, format) for table in _tables(fit, extras))
    if extras.m2:
        return render(pd.DataFrame([_overview(fit) | vars(extras.m2)]), format)
    return render(_item_table(fit, extras), format)


def _tables(fit: Fit | LogFit, extras: Extras) -> list[pd.DataFrame]:
    about = {name: value for name, value in _overview(fit).items() if name not in _CRITERIA}
    criteria = {name: round(getattr(fit, name), 2) for name in _CRITERIA}
    if fit.estimate.loglik_mcse:
        criteria["loglik_mcse"] = round(fit.estimate.loglik_mcse, 2)
    tables = [pd.DataFrame([about]), pd.DataFrame([criteria]), _item_table(fit, extras).round(3)]
    if fit.estimate.parameters.is_latent.any():
        tables.append(fit.covariance.round(3).reset_index(names="covariance"))
        if extras.se:
            tables.append(extras.se.covariance.round(3).reset_index(names="covariance_se"))
    if isinstance(fit, LogFit) and fit.gain:
        tables.append(pd.DataFrame([fit.gain]).add_prefix("gain_").round(3))
    if extras.m2:
        tables.append(pd.DataFrame([extras.m2]))
    if extras.reliability is not None:
        tables.append(extras.reliability.round(3).reset_index())
    if extras.prmse is not None:
        tables.append(extras.prmse.round(3))
    return tables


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


def _record(fit: Fit | LogFit, extras: Extras) -> dict[str, Any]:
    record = {
        **_overview(fit),
        "loglik_mcse": fit.estimate.loglik_mcse,
        "problems": [vars(problem) for problem in fit.problems],
        "items": _item_table(fit, extras).to_dict("records"),
        "factors": fit.covariance.index.tolist(),
        "means": fit.means.to_numpy(),
        "covariance": fit.covariance.to_numpy(),
    }
    if isinstance(fit, LogFit):
        record |= {"rows_left_out": fit.rows_left_out, "gain": fit.gain and fit.gain._asdict()}
    else:
        record["left_out"] = fit.left_out
    if extras.se:
        record["covariance_se"] = extras.se.covariance.to_numpy()
    if extras.m2:
        record["m2"] = vars(extras.m2)
    if extras.reliability is not None:
        record["reliability"] = extras.reliability.to_dict()
    if extras.prmse is not None:
        record["prmse"] = extras.prmse.to_dict("records")
    return record


def _item_table(fit: Fit | LogFit, extras: Extras) -> pd.DataFrame:
    """Each parameter's column, followed by those of its errors."""
    parts = {"": fit.items}
    if extras.se:
        parts["_se"] = extras.se.items
    if isinstance(fit, Fit) and fit.mcse:
        parts["_mcse"] = fit.mcse.items
    columns = {f"{name}{end}": part[name] for name in fit.items for end, part in parts.items()}
    return pd.DataFrame(columns).reset_index()
