"""The JSON file that keeps a fit's parameters. It holds no responses and no ids."""

from os import PathLike
from pathlib import Path
from typing import Literal, Self

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from raysim.errors import RaysimError
from raysim.irt.natural import Natural
from raysim.irt.vocabulary import ItemType
from raysim.tables.layout import Layout
from raysim.tables.writing import write_whole
from raysim.workflows.calibration import Calibration


class _Item(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False)

    name: str
    categories: list[int] = Field(min_length=2)
    slopes: dict[str, float] = Field(min_length=1)
    intercepts: list[float]
    guessing: float | None = Field(default=None, gt=0, lt=1)


class _Layout(BaseModel):
    id: str | None = None
    item: str | None = None
    response: str | None = None
    ignore: list[str] = []
    missing: list[str] = []


class _File(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False)

    raysim_fit: Literal[1]
    itemtype: ItemType
    factors: list[str]
    means: list[float]
    covariance: list[list[float]]
    items: list[_Item] = Field(min_length=1)
    left_out: list[str]
    layout: _Layout = _Layout()

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        sizes = {len(self.means), len(self.covariance), *map(len, self.covariance)}
        if sizes != {len(self.factors)} or np.linalg.eigvalsh(self.covariance)[0] < -1e-9:
            raise ValueError("the means and covariance matrix don't suit the factors")
        for item in self.items:
            if (
                len(item.intercepts) != len(item.categories) - 1
                or not set(item.slopes) <= set(self.factors)
                or (item.guessing is None) == (self.itemtype == "3pl")
            ):
                raise ValueError(f"the parameters of {item.name!r} don't suit the model")
        return self


def save(calibration: Calibration, path: str | PathLike[str]) -> None:
    values, factors = calibration.parameters, list(calibration.factors)
    items = [
        _Item(
            name=name,
            categories=list(calibration.categories[j]),
            slopes={
                f: a for f, a in zip(factors, values.slopes[j], strict=True) if not np.isnan(a)
            },
            intercepts=values.intercepts[j, : len(calibration.categories[j]) - 1].tolist(),
            guessing=None if values.guessing is None else values.guessing[j],
        )
        for j, name in enumerate(calibration.item_names)
    ]
    layout = calibration.layout
    columns = {"id": layout.id, "item": layout.item, "response": layout.response}
    content = _File(
        raysim_fit=1,
        itemtype=calibration.itemtype,
        factors=factors,
        means=values.means.tolist(),
        covariance=values.covariance.tolist(),
        items=items,
        left_out=list(calibration.left_out),
        layout=_Layout(
            **{role: str(name) for role, name in columns.items() if name},
            ignore=list(map(str, layout.ignore)),
            missing=list(map(str, layout.missing)),
        ),
    )
    text = content.model_dump_json(indent=1, exclude_none=True) + "\n"
    write_whole(Path(path), text, replacing=[".json"])


def load_fit(path: str | PathLike[str]) -> Calibration:
    """The parameters that `Fit.save` wrote. Their `.score(data)` scores new persons."""
    try:
        content = _File.model_validate_json(Path(path).expanduser().read_bytes())
    except OSError as error:
        raise RaysimError(f"Can't read {path}: {error.strerror}.") from error
    except ValidationError as error:
        first = error.errors()[0]
        where = ".".join(map(str, first["loc"])) or "the file"
        raise RaysimError(
            f"{path} is not a saved fit ({where}: {first['msg']}). "
            "Make one with `raysim fit FILE --save FIT.json`."
        ) from None
    items = content.items
    steps = max(len(item.intercepts) for item in items)
    values = Natural(
        slopes=np.array([[item.slopes.get(f, np.nan) for f in content.factors] for item in items]),
        intercepts=np.array([(item.intercepts + [np.nan] * steps)[:steps] for item in items]),
        guessing=np.array([item.guessing for item in items]) if content.itemtype == "3pl" else None,
        means=np.array(content.means),
        covariance=np.array(content.covariance),
    )
    names, categories = [item.name for item in items], [item.categories for item in items]
    layout = Layout(**content.layout.model_dump())
    return Calibration(
        content.itemtype, names, categories, content.left_out, content.factors, values, layout
    )
