"""The JSON file that keeps a fit. That of a test holds no responses and no ids."""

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
from raysim.tables.layout import Layout
from raysim.tables.writing import write_whole
from raysim.workflows.fit.calibration import Calibration
from raysim.workflows.fit.following import LogCalibration
from raysim.workflows.fit.log_saving import LogFile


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


class _File(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False)

    raysim_fit: Literal[2]
    factors: list[str]
    means: list[float]
    covariance: list[list[float]]
    items: list[_Item] = Field(min_length=1)
    left_out: list[str]
    layout: _Layout = _Layout()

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
        sizes = {len(self.means), len(self.covariance), *map(len, self.covariance)}
        if sizes != {len(self.factors)} or np.linalg.eigvalsh(self.covariance)[0] < -1e-9:
            raise ValueError("the means and covariance matrix don't suit the factors")
        for item in self.items:
            if not set(item.slopes) <= set(self.factors):
                raise ValueError(f"the parameters of {item.name!r} don't suit the model")
        return self


def save(calibration: Calibration | LogCalibration, path: str | PathLike[str]) -> None:
    write_whole(Path(path), as_text(calibration), replacing=[".json"])


def as_text(calibration: Calibration | LogCalibration) -> str:
    if isinstance(calibration, LogCalibration):
        return LogFile.of(calibration).model_dump_json(exclude_none=True) + "\n"
    return _file(calibration).model_dump_json(indent=1, exclude_none=True) + "\n"


def _file(calibration: Calibration) -> _File:
    model, scales = calibration.model, calibration.scales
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
    layout = calibration.layout
    columns = {"id": layout.id, "item": layout.item, "response": layout.response}
    return _File(
        raysim_fit=2,
        factors=factors,
        means=values.means.tolist(),
        covariance=values.covariance.tolist(),
        items=items,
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


def _calibration(content: _File) -> Calibration:
    items = content.items
    kinds = [kind for kind in OWN_PARAMETERS if any(item.parameters.get(kind) for item in items)]
    values = Coefficients(
        slopes=np.array([[item.slopes.get(f, np.nan) for f in content.factors] for item in items]),
        own={kind: _padded([item.parameters.get(kind, []) for item in items]) for kind in kinds},
        means=np.array(content.means),
        covariance=np.array(content.covariance),
    )
    names, types = [item.name for item in items], [item.itemtype for item in items]
    return Calibration(
        values.model(names, types, content.factors),
        [tuple(item.scale or item.categories) for item in items],
        [tuple(item.categories) for item in items],
        content.left_out,
        Layout(**content.layout.model_dump()),
    )


def _padded(rows: list[list[float]]) -> Floats:
    return np.array(list(zip_longest(*rows, fillvalue=np.nan))).T
