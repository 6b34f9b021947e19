"""The JSON that keeps a fit of a log. It holds the log too: students' ids, answers and times."""

import math
from datetime import timedelta
from typing import Annotated, Any, Literal, Self

import numpy as np
import pandas as pd
from pydantic import BaseModel, ConfigDict, Field

from raysim.errors import RaysimError
from raysim.irt.arrays import Singles
from raysim.irt.attempts.calibration import OccasionModel
from raysim.irt.attempts.covariance import SharedError
from raysim.irt.attempts.models import AttemptModel, Normal
from raysim.irt.attempts.parameters import Parameters
from raysim.irt.attempts.roles import N_BANDS
from raysim.irt.dynamic.effects import Effects
from raysim.irt.dynamic.hyperparameters import HYPERPARAMETERS
from raysim.irt.dynamic.model import ITEM_TYPE_NAMES, DynamicModel, Uncertainty
from raysim.tables.layout import as_tuple
from raysim.tables.logs import AttemptLog, LogLayout
from raysim.workflows.fit.dynamic import DynamicLogModel
from raysim.workflows.fit.following import LogCalibration
from raysim.workflows.fit.occasions import OccasionLogModel

_Count = Annotated[int, Field(ge=0, lt=2**31)]
_OF_CURVES = ("item", "step", "noise", "repeats")


class _Part(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False)


class _Log(_Part):
    """The fields of `AttemptLog`. Kernels check no index, so every one is checked here."""

    id_column: str
    ids: list[str]
    items: list[str]
    skill_sets: list[list[str]]
    has_visits: bool
    has_dates: bool
    person: list[_Count] = Field(min_length=1)
    item: list[_Count]
    visit: list[_Count]
    attempt: list[_Count]
    correct: list[Literal[-1, 0, 1]]
    required: list[bool]
    time: list[float] | None = None
    skill_set: list[_Count] | None = None
    visit_label: list[_Count] | None = None

    @classmethod
    def of(cls, log: AttemptLog) -> "_Log":
        return cls.model_construct(
            id_column=str(log.ids.name),
            ids=list(map(str, log.ids.tolist())),
            items=list(log.items),
            skill_sets=list(map(list, log.skill_sets)),
            has_visits=log.has_visits,
            has_dates=log.has_dates,
            **{name: column.tolist() for name, column in log.columns.items() if name != "row"},
        )

    def restored(self) -> AttemptLog:
        whole = ("person", "item", "visit", "attempt", "correct", "skill_set", "visit_label")
        numbers: dict[str, Any] = {
            name: np.array(x, np.int32) for name in whole if (x := getattr(self, name)) is not None
        }
        log = AttemptLog(
            ids=pd.Index(self.ids, name=self.id_column),
            items=tuple(self.items),
            skill_sets=tuple(map(tuple, self.skill_sets)),
            has_visits=self.has_visits,
            has_dates=self.has_dates,
            dropped={},
            required=np.array(self.required, bool),
            time=None if self.time is None else np.array(self.time),
            **numbers,
        )
        if (
            len(set(map(len, log.columns.values()))) > 1
            or (np.diff(log.person) < 0).any()
            or log.person.max() >= len(log.ids)
            or log.item.max() >= len(log.items)
            or min(log.visit.min(), log.attempt.min()) < 1
            or (log.skill_set is not None and log.skill_set.max() >= len(log.skill_sets))
        ):
            raise ValueError("the log's columns don't suit each other")
        return log


class _Dynamic(_Part):
    """`effects` has each array of `Effects`, flattened."""

    kind: Literal["dynamic"]
    itemtype: str
    pause: float = Field(gt=0)
    hyperparameters: dict[str, float]
    covariance: list[list[float]]
    n_persons: int = Field(ge=1)
    effects: dict[str, list[float]]

    @classmethod
    def of(cls, fitted: DynamicLogModel) -> Self:
        model = fitted.model
        assert model.uncertainty
        return cls(
            kind="dynamic",
            itemtype=model.itemtype,
            pause=fitted.pause,
            hyperparameters=dict(model.hyperparameters),
            covariance=model.uncertainty.covariance.tolist(),
            n_persons=model.uncertainty.n_persons,
            effects={name: x.ravel().tolist() for name, x in model.effects._asdict().items()},
        )

    def restored(self, log: AttemptLog) -> DynamicLogModel:
        values, covariance = self.hyperparameters, np.array(self.covariance)
        if (
            self.itemtype not in ITEM_TYPE_NAMES
            or not {"intercept", "ability_sd"} <= values.keys() <= HYPERPARAMETERS.keys()
            or any(x < 0 for name, x in values.items() if HYPERPARAMETERS[name].kind != "mean")
            or covariance.shape != (len(values),) * 2
            or self.effects.keys() != set(Effects._fields)
        ):
            raise ValueError("the parameters don't suit the dynamic model")
        np.linalg.cholesky(covariance)
        prior = DynamicModel.from_prior(self.itemtype, values, len(log.skills), len(log.items))
        effects = Effects._make(
            _blocks(self.effects[name], like) for name, like in prior.effects._asdict().items()
        )
        uncertainty = Uncertainty(covariance, self.n_persons)
        return DynamicLogModel(
            DynamicModel(self.itemtype, values, effects, uncertainty), self.pause
        )


def _blocks(values: list[float], like: Singles) -> Singles:
    blocks = np.array(values, np.float32).reshape(like.shape)
    if (np.diagonal(blocks[..., 1:], axis1=-2, axis2=-1) < 0).any():
        raise ValueError("an effect has a negative variance")
    return blocks


class _Values(_Part):
    """The fields of `Parameters` that have an error."""

    slopes: list[float]
    intercepts: list[float]
    slope_prior: tuple[float, float]
    intercept_prior: tuple[float, float]
    gain_mean: float
    gain_slope: float
    gain_sd: float
    band_gains: list[float]
    lasting_sd: float
    practice: list[float]
    skip_slope: float
    skip_intercepts: list[float | None]

    @classmethod
    def of(cls, known: Parameters) -> Self:
        values = {name: np.asarray(getattr(known, name)).tolist() for name in cls.model_fields}
        met = [None if math.isnan(x) else x for x in values["skip_intercepts"]]
        return cls(**values | {"skip_intercepts": met})

    def restored(self, model: "_Occasions", log: AttemptLog) -> Parameters:
        n_curves, choices = len(model.item), model.terms.choices
        if (
            {len(self.slopes), len(self.intercepts), len(model.step), len(model.noise)}
            != {n_curves}
            or max(model.item) >= len(log.items)
            or model.repeats != sorted({0, *model.repeats})
            or not len(self.practice) == len(model.repeats) < 256
            or len(self.band_gains) != (N_BANDS if choices else 1)
            or len(self.skip_intercepts) != len(log.items) * choices
            or (choices and set(self.skip_intercepts) == {None})
        ):
            raise ValueError("the parameters don't suit the model")
        values: dict[str, Any] = {
            name: np.array(x, float) if isinstance(x, list) else x for name, x in self
        }
        values |= {name: Normal(*x) for name, x in self if isinstance(x, tuple)}
        values |= {name: np.array(getattr(model, name)) for name in _OF_CURVES}
        return Parameters(**values)


class _Error(_Part):
    centre: _Values
    nearby: list[tuple[Annotated[float, Field(gt=0)], _Values]]
    widened: _Values | None = None

    @classmethod
    def of(cls, error: SharedError) -> Self:
        return cls(
            centre=_Values.of(error.centre),
            nearby=[(step, _Values.of(each)) for step, each in error.nearby],
            widened=_Values.of(error.widened) if error.widened else None,
        )

    def restored(self, model: "_Occasions", log: AttemptLog) -> SharedError:
        return SharedError(
            self.centre.restored(model, log),
            [(step, each.restored(model, log)) for step, each in self.nearby],
            self.widened.restored(model, log) if self.widened else None,
        )


class _Occasions(_Part):
    kind: Literal["occasions"]
    terms: AttemptModel
    item: list[_Count] = Field(min_length=1)
    step: list[_Count]
    noise: list[Annotated[float, Field(ge=0)]]
    repeats: list[_Count]
    values: _Values
    error: _Error | None = None

    @classmethod
    def of(cls, fitted: OccasionLogModel) -> Self:
        known, error = fitted.model.parameters, fitted.error()
        return cls(
            kind="occasions",
            terms=fitted.model.kind,
            **{name: getattr(known, name).tolist() for name in _OF_CURVES},
            values=_Values.of(known),
            error=_Error.of(error) if error else None,
        )

    def restored(self, log: AttemptLog) -> OccasionLogModel:
        error = self.error.restored(self, log) if self.error else None
        model = OccasionModel(self.terms, self.values.restored(self, log))
        return OccasionLogModel(model, lambda: error)


class LogFile(_Part):
    raysim_fit: Literal[3]
    layout: dict[str, str | int | float | list[str]]
    model: _Dynamic | _Occasions = Field(discriminator="kind")
    log: _Log

    @classmethod
    def of(cls, calibration: LogCalibration) -> Self:
        flags, model = vars(calibration.layout.for_other_files()), calibration.model
        assert isinstance(model, DynamicLogModel | OccasionLogModel)
        return cls(
            raysim_fit=3,
            layout={name: _plain(x) for name, x in flags.items() if x is not False and as_tuple(x)},
            model=_Dynamic.of(model)
            if isinstance(model, DynamicLogModel)
            else _Occasions.of(model),
            log=_Log.of(calibration.log),
        )

    def restored(self) -> LogCalibration:
        """Raises ValueError if the parts don't suit each other."""
        log = self.log.restored()
        if not self.layout.keys() <= LogLayout.keywords() - {"key"}:
            raise ValueError("the layout has an unknown flag")
        try:
            layout = LogLayout.of(self.layout)
        except (RaysimError, TypeError) as error:
            raise ValueError(f"the layout is faulty: {error}") from error
        return LogCalibration(self.model.restored(log), log, layout)


def _plain(flag: Any) -> Any:
    if isinstance(flag, timedelta):
        return f"{flag.total_seconds():f}s"
    return list(map(str, flag)) if isinstance(flag, tuple) else flag
