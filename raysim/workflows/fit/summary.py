"""A fit as text: one JSON object, one CSV table (of items, M2* or --holdout), or tables to read."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Self

import pandas as pd

from raysim.errors import RaysimError
from raysim.irt.vocabulary import Scoring
from raysim.tables.formats import Format
from raysim.tables.writing import as_json, render
from raysim.workflows.fit.estimates import beside
from raysim.workflows.fit.fitted import Parameters
from raysim.workflows.fit.result import Fit

if TYPE_CHECKING:
    from raysim.irt.assessment.m2 import M2
    from raysim.workflows.fit.holdout import Holdout

_CRITERIA = ("loglik", "aic", "aicc", "bic", "sabic")


@dataclass
class Extras:
    """What was asked for besides the fit. One that can't be had costs neither the fit nor the
    others: it stays None, and `failures` says why."""

    scoring: Scoring
    """The kind of score whose reliability is given."""
    se: Parameters | None = None
    m2: "M2 | None" = None
    reliability: "pd.Series[float] | None" = None
    prmse: pd.DataFrame | None = None
    holdout: "Holdout | None" = None
    item_fit: pd.DataFrame | None = None
    tables: dict[str, pd.DataFrame] = field(default_factory=dict)
    failures: list[str] = field(default_factory=list)

    @classmethod
    def of(cls, fit: Fit, *, se: bool, m2: bool, scoring: Scoring, holdout: bool = False) -> Self:
        extras = cls(scoring)
        if se:
            with extras.attempt():
                extras.se = fit.se
        if m2:
            with extras.attempt():
                extras.m2 = fit.m2()
            with extras.attempt():
                extras.reliability = fit.reliability(scoring)
            if len(fit.domains) > 1:
                with extras.attempt():
                    extras.prmse = fit.prmse()
        if holdout:
            with extras.attempt():
                extras.holdout = fit.holdout()
        return extras

    def add_item_fit(self, fit: Fit, *, has_key: bool) -> None:
        with self.attempt():
            self.item_fit = fit.item_fit().astype({"s_x2_df": "Int64"})
        with self.attempt():
            self.tables["q3"] = fit.q3()
        if has_key:
            self.tables["distractors"] = fit.distractors()

    @contextmanager
    def attempt(self) -> Iterator[None]:
        try:
            yield
        except RaysimError as error:
            self.failures.append(str(error))


def rendered(fit: Fit, extras: Extras, format: Format) -> str:
    if format == Format.JSON:
        return as_json(_record(fit, extras), indent=1) + "\n"
    if format != Format.CSV:
        return "\n".join(render(table, format) for table in _tables(fit, extras))
    if extras.holdout:
        return render(extras.holdout.table, format)
    if extras.m2:
        return render(pd.DataFrame([_overview(fit) | vars(extras.m2)]), format)
    return render(_item_table(fit, extras), format)


def _tables(fit: Fit, extras: Extras) -> list[pd.DataFrame]:
    about = {name: value for name, value in _overview(fit).items() if name not in _CRITERIA}
    criteria = {name: round(getattr(fit, name), 2) for name in _CRITERIA}
    if fit.loglik_mcse:
        criteria["loglik_mcse"] = round(fit.loglik_mcse, 2)
    tables = [pd.DataFrame([about]), pd.DataFrame([criteria]), _item_table(fit, extras).round(3)]
    if extras.item_fit is not None:
        tables[-1:] = (
            tables[-1].drop(columns=extras.item_fit.columns),
            extras.item_fit.round(3).reset_index(),
        )
    if fit.estimates_covariance:
        tables.append(fit.covariance.round(3).reset_index(names="covariance"))
        if extras.se:
            tables.append(extras.se.covariance.round(3).reset_index(names="covariance_se"))
    if fit.gain:
        tables.append(pd.DataFrame([fit.gain._asdict()]).add_prefix("gain_").round(3))
    tables += [
        x if name == "regression" else x.round(3) for name, x in _others(fit, extras).items()
    ]
    if extras.holdout:
        tables.append(extras.holdout.table)
    if extras.m2:
        tables.append(pd.DataFrame([extras.m2]))
    if extras.reliability is not None:
        tables.append(extras.reliability.round(3).reset_index().assign(scoring=extras.scoring))
    if extras.prmse is not None:
        tables.append(extras.prmse.loc[:, :"adds_value"].round(3))
    return tables


def _overview(fit: Fit) -> dict[str, Any]:
    return {
        "status": fit.status,
        "model": fit.model,
        "itemtype": fit.itemtype,
        "n_persons": fit.n_persons,
        "n_items": len(fit.item_names),
        "n_parameters": fit.n_parameters,
        "method": fit.method,
        "iterations": fit.iterations,
        **{name: getattr(fit, name) for name in _CRITERIA},
    }


def _record(fit: Fit, extras: Extras) -> dict[str, Any]:
    record = {
        **_overview(fit),
        "loglik_mcse": fit.loglik_mcse,
        "problems": [vars(problem) for problem in fit.problems],
        "notes": fit.notes,
        "items": _item_table(fit, extras).to_dict("records"),
        "factors": fit.covariance.index.tolist(),
        "means": fit.means.to_numpy(),
        "covariance": fit.covariance.to_numpy(),
    }
    if fit.rows_left_out is not None:
        record |= {"rows_left_out": fit.rows_left_out, "gain": fit.gain and fit.gain._asdict()}
    else:
        record["left_out"] = fit.left_out
    record |= {name: table.to_dict("records") for name, table in _others(fit, extras).items()}
    if "groups" in record:
        record["groups"] = fit._test("That").populations.records()
    if extras.holdout:
        record["holdout"] = extras.holdout.table.to_dict("records")
    if extras.se:
        record["covariance_se"] = extras.se.covariance.to_numpy()
    if extras.m2:
        record["m2"] = vars(extras.m2)
    if extras.reliability is not None:
        record |= {"reliability": extras.reliability.to_dict(), "scoring": extras.scoring}
    if extras.prmse is not None:
        record["prmse"] = extras.prmse.to_dict("records")
    return record


def _item_table(fit: Fit, extras: Extras) -> pd.DataFrame:
    """Each parameter's column, followed by its errors', then the difficulties and any fit."""
    sources: dict[str, Parameters | None] = {"": fit, "_se": extras.se, "_mcse": fit.mcse}
    parts = {end: part.items.join(part.difficulties) for end, part in sources.items() if part}
    table = beside(parts)
    return (table if extras.item_fit is None else table.join(extras.item_fit)).reset_index()


def _others(fit: Fit, extras: Extras) -> dict[str, pd.DataFrame]:
    tables = fit.tables | extras.tables
    return {name: x.reset_index(drop=x.index.names == [None]) for name, x in tables.items()}
