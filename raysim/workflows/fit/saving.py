"""The JSON file that keeps a fit. That of a test holds no responses and no ids."""

from collections.abc import Sequence
from itertools import zip_longest
from os import PathLike
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator
from pydantic_core import from_json

from raysim.errors import RaysimError
from raysim.irt.arrays import Floats
from raysim.irt.model.coefficients import Coefficients
from raysim.irt.model.item_types import ITEM_TYPES, OWN_PARAMETERS
from raysim.irt.model.model import Model
from raysim.irt.model.populations import with_regression
from raysim.tables.background import Population
from raysim.tables.covariates import Term
from raysim.tables.layout import Layout
from raysim.tables.writing import write_whole
from raysim.workflows.fit.calibration import Calibration
from raysim.workflows.fit.following import LogCalibration
from raysim.workflows.fit.log_saving import LogFile
from raysim.workflows.fit.score_scale import Norm


class _Item(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False)

    name: str
    itemtype: str
    categories: list[int] = Field(min_length=2)
    """The values for its codes, which fall if it was reversed."""
    scale: list[int] | None = None
    """All of its values, if nobody chose some."""
    slopes: dict[str, float] = Field(min_length=1)
    parameters: dict[str, list[float]]
    """The values of each of its other kinds of parameter, such as `intercept`."""

    @model_validator(mode="after")
    def _suits_its_type(self) -> Self:
        if self.itemtype not in ITEM_TYPES:
            raise ValueError(f"{self.name!r} has the unknown type {self.itemtype!r}")
        kind = ITEM_TYPES[self.itemtype](len(self.categories))
        given = [(name, value) for name, values in self.parameters.items() for value in values]
        if (
            sorted(name for name, _ in given) != sorted(own.name for own in kind.own)
            or not set(self.categories) <= set(self.scale or self.categories)
            or (kind.categories > 2 and not kind.ordered)
            or any(
                OWN_PARAMETERS[name].is_probability and not 0 < value < 1 for name, value in given
            )
        ):
            raise ValueError(f"the parameters of {self.name!r} don't suit the model")
        return self


class _Layout(BaseModel):
    id: str | None = None
    item: str | None = None
    response: str | None = None
    ignore: list[str] = []
    missing: list[str] = []
    only: list[str] = []
    key: dict[str, list[str]] | None = None
    wrong: list[str] = []


class _Group(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False)

    group: str | None = None
    means: list[float]
    covariance: list[list[float]]
    regression: list[list[float]] = []
    """[term, factor]."""
    items: list[_Item]


class _Term(BaseModel):
    column: str
    levels: tuple[str, ...] = ()
    level: str | None = None
    centre: float = Field(0, allow_inf_nan=False)


class _File(_Group):
    """The reference group, and all that the groups share."""

    raysim_fit: Literal[2]
    factors: list[str]
    items: list[_Item] = Field(min_length=1)
    left_out: list[str]
    layout: _Layout = _Layout()
    norm: tuple[list[float], list[float]] | None = None
    """The means and SDs that define the scale of scores. By default they are the reference's."""
    group_column: str | None = None
    other_groups: list[_Group] = []
    """Each lists only the items in which it differs."""
    terms: list[_Term] = []

    @model_validator(mode="before")
    @classmethod
    def _from_format_1(cls, content: Any) -> Any:
        """There the test had one type, and an item had `intercepts` and perhaps `guessing`."""
        match content:
            case {"raysim_fit": 1, "itemtype": itemtype, "items": [*items]}:
                for item in (item for item in items if isinstance(item, dict)):
                    guessing = {"guessing": [item["guessing"]]} if "guessing" in item else {}
                    parameters = {"intercept": item.get("intercepts"), **guessing}
                    item |= {"itemtype": itemtype, "parameters": parameters}
                return content | {"raysim_fit": 2}
        return content

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        categories = {item.name: item.categories for item in self.items}
        groups: list[_Group] = [self, *self.other_groups]
        for own in groups:
            rows = [own.means, *own.covariance, *own.regression, *(self.norm or ())]
            is_square = {len(own.covariance), *map(len, rows)} == {len(self.factors)}
            if not is_square or np.linalg.eigvalsh(own.covariance)[0] < -1e-9:
                raise ValueError("the means and covariance matrix don't suit the factors")
            if len(own.regression) != len(self.terms):
                raise ValueError("the regression doesn't suit the terms")
            for item in own.items:
                is_known = categories.get(item.name) == item.categories
                if not (is_known and set(item.slopes) <= set(self.factors)):
                    raise ValueError(f"the parameters of {item.name!r} don't suit the model")
        if any(term.level not in (term.levels or [None]) for term in self.terms):
            raise ValueError("a term's level is none of its column's")
        return self


def save(calibration: Calibration | LogCalibration, path: str | PathLike[str]) -> None:
    write_whole(Path(path), as_text(calibration), replacing=[".json"])


def as_text(calibration: Calibration | LogCalibration) -> str:
    if isinstance(calibration, LogCalibration):
        return LogFile.of(calibration).model_dump_json(exclude_none=True) + "\n"
    return _file(calibration).model_dump_json(indent=1, exclude_defaults=True) + "\n"


def _group(calibration: Calibration, model: Model, label: str | None) -> _Group:
    scales = calibration.scales
    values, factors, types = Coefficients.of(model), list(model.factors), model.items.type_names
    items = [
        _Item(
            name=name,
            itemtype=types[j],
            categories=list(calibration.categories[j]),
            scale=None if scales[j] == calibration.categories[j] else list(scales[j]),
            slopes={
                f: a for f, a in zip(factors, values.slopes[j], strict=True) if not np.isnan(a)
            },
            parameters={
                kind: steps[j][~np.isnan(steps[j])].tolist()
                for kind, steps in values.own.items()
                if not np.isnan(steps[j, 0])
            },
        )
        for j, name in enumerate(model.items.names)
    ]
    return _Group(
        group=label,
        means=values.means.tolist(),
        covariance=values.covariance.tolist(),
        regression=values.regression.tolist(),
        items=items,
    )


def _file(calibration: Calibration) -> _File:
    layout, population = calibration.layout, calibration.population
    models = zip((calibration.model, *calibration.others), population.groups or [None], strict=True)
    first, *others = (_group(calibration, model, name) for model, name in models)
    for own in others:
        own.items = [a for a, b in zip(own.items, first.items, strict=True) if a != b]
    columns = {"id": layout.id, "item": layout.item, "response": layout.response}
    return _File(
        raysim_fit=2,
        factors=list(calibration.model.factors),
        **dict(first),
        norm=(calibration.norm.means.tolist(), calibration.norm.sds.tolist()),
        group_column=population.group,
        other_groups=others,
        terms=[_Term.model_validate(term._asdict()) for term in population.terms],
        left_out=list(calibration.left_out),
        layout=_Layout(
            **{role: str(name) for role, name in columns.items() if name},
            ignore=list(map(str, layout.ignore)),
            missing=list(map(str, layout.missing)),
            only=list(map(str, layout.only)),
            key=layout.key,
            wrong=list(map(str, layout.wrong)),
        ),
    )


def load_fit(path: str | PathLike[str]) -> Calibration | LogCalibration:
    """What `Fit.save` wrote. Its `.score(data)` scores new persons, or a new log."""
    try:
        content = from_json(Path(path).expanduser().read_bytes())
        if isinstance(content, dict) and "log" in content:
            return LogFile.model_validate(content).restored()
        return _calibration(_File.model_validate(content))
    except OSError as error:
        raise RaysimError(f"Can't read {path}: {error.strerror}.") from error
    except ValidationError as error:
        first = error.errors()[0]
        fault = f"{'.'.join(map(str, first['loc'])) or 'the file'}: {first['msg']}"
    except ValueError as error:
        fault = str(error)
    raise RaysimError(
        f"{path} is not a saved fit ({fault}). Make one with `raysim fit FILE --save FIT.json`."
    )


def _model(content: _File, own: _Group, terms: Sequence[Term]) -> Model:
    differing = {item.name: item for item in own.items}
    items = [differing.get(item.name, item) for item in content.items]
    kinds = [kind for kind in OWN_PARAMETERS if any(item.parameters.get(kind) for item in items)]
    values = Coefficients(
        slopes=np.array([[item.slopes.get(f, np.nan) for f in content.factors] for item in items]),
        own={kind: _padded([item.parameters.get(kind, []) for item in items]) for kind in kinds},
        means=np.array(own.means),
        covariance=np.array(own.covariance),
    )
    names, types = [item.name for item in items], [item.itemtype for item in items]
    model = values.model(names, types, content.factors)
    model = with_regression(model, {term.name: 1.0 for term in terms})
    where = model.entries.regression(model.entries.numbers).ravel()
    return model.having(model.table.fixed(where, np.ravel(own.regression)))


def _calibration(content: _File) -> Calibration:
    items, groups = content.items, (content, *content.other_groups)
    terms = tuple(Term(**dict(term)) for term in content.terms)
    model, *others = (_model(content, own, terms) for own in groups)
    names = tuple(own.group for own in groups if own.group is not None)
    return Calibration(
        model,
        [tuple(item.scale or item.categories) for item in items],
        [tuple(item.categories) for item in items],
        content.left_out,
        Layout(**content.layout.model_dump()),
        Norm(*np.array(content.norm)) if content.norm else Norm.of(model),
        Population(content.group_column, names, terms),
        others,
    )


def _padded(rows: list[list[float]]) -> Floats:
    return np.array(list(zip_longest(*rows, fillvalue=np.nan))).T
