"""An estimate that is an array, such as a slope for each item, matched with its truth."""

from collections.abc import Sequence
from functools import lru_cache
from itertools import compress, product
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from raysim.design.scoring import Estimate
from raysim.errors import listed

MOST_ELEMENTS = 1_000_000

Axis = tuple[str, ...] | int
"""The labels along one axis of an array, or only its length."""


class Elements(NamedTuple):
    """The estimates of one parameter. `values[field, element]` has the fields of `Estimate`."""

    labels: Sequence[str]
    values: NDArray[np.float64]


class _Array(NamedTuple):
    values: NDArray[np.float64]
    axes: tuple[Axis, ...]


def number(name: object, value: Any) -> float | None:
    if isinstance(value, np.ndarray) and value.ndim == 0:
        value = value.item()
    if value is not None and not isinstance(value, Real | np.bool_):
        hint = ". Give an array as raysim.Estimate(array, truth=...)" * _is_array(value)
        raise TypeError(f"{name!r} must be a number or None, not {type(value).__name__}{hint}")
    return None if value is None else float(value)


def checked(name: object, given: Estimate) -> Estimate | Elements:
    """An estimate of plain numbers or, if it has arrays, its elements. A number serves them all.

    An element is labelled as its truth is. One that has no value but its truth is left out.
    """
    arrays = {k: _array(name, value) for k, value in enumerate(given) if _is_array(value)}
    if not arrays:
        return Estimate(*(number(name, value) for value in given))
    of_truth, first = Estimate._fields.index("truth"), min(arrays)
    axes = labelled = arrays[first].axes
    if first == of_truth:
        if arrays[first].values.size == 1:
            return checked(name, given._replace(truth=arrays[first].values.item()))
        raise TypeError(f"{name!r} is one number, and its truth has {arrays[first].values.size}")
    values = np.empty((len(given), *arrays[first].values.shape))
    for k, field in enumerate(Estimate._fields):
        if k in arrays:
            values[k], own = _matched(f"the {field} of {name!r}", arrays[k], axes)
            labelled = own if k == of_truth else labelled
        else:
            values[k] = number(name, given[k])
    values, labels = values.reshape(len(given), -1), _labels(labelled)
    present = np.asarray(~np.isnan(values[:of_truth]).all(axis=0))
    if present.all():
        return Elements(labels, values)
    return Elements(list(compress(labels, present)), values[:, present])


def _is_array(value: Any) -> bool:
    return isinstance(value, list | tuple) or getattr(value, "ndim", 0) > 0


def _array(name: object, value: Any) -> _Array:
    """Without the axes of length 1, so that a matrix of one column is a vector."""
    is_pandas = hasattr(value, "axes")
    try:
        if is_pandas:
            parts = value.dtypes if value.ndim > 1 else [value.dtype]
            kinds, values = {kind.kind for kind in parts}, value.to_numpy(float, na_value=np.nan)
        else:
            plain = np.asarray(value)
            if plain.dtype.hasobject:
                plain = np.reshape([np.nan if x is None else x for x in plain.flat], plain.shape)
            kinds, values = {plain.dtype.kind}, np.real(plain).astype(float)
    except (TypeError, ValueError):
        kinds = {"O"}
    if not kinds <= set("biuf"):
        raise TypeError(f"{name!r} must be a number, or a rectangular array of numbers")
    if values.size > MOST_ELEMENTS:
        raise ValueError(
            f"{name!r} has {values.size:,} elements, and the limit is {MOST_ELEMENTS:,}. "
            "Reduce it to a few numbers in `score`"
        )
    axes = list(map(_axis, value.axes)) if is_pandas else list(values.shape)
    wide = [k for k, length in enumerate(values.shape) if length != 1] or [0]
    return _Array(values.reshape([values.shape[k] for k in wide]), tuple(axes[k] for k in wide))


def _axis(index: Any) -> Axis:
    """The index that pandas gives by default says nothing, and nor does one with repeats."""
    labels = index.tolist()
    if not index.is_unique or labels == list(range(len(labels))):
        return len(labels)
    return tuple(", ".join(map(str, x)) if isinstance(x, tuple) else str(x) for x in labels)


def _matched(
    subject: str, array: _Array, wanted: tuple[Axis, ...]
) -> tuple[NDArray[np.float64], tuple[Axis, ...]]:
    """An array's values for the elements of another, and its own labels for those.

    Axes that share labels are matched by label, and any others by position.
    """
    if array.axes == wanted:
        return array
    shapes = [" × ".join(str(_length(axis)) for axis in axes) for axes in (array.axes, wanted)]
    mismatch = ValueError(
        f"{subject} has {shapes[0]} values, and its estimate {shapes[1]}. "
        "Give them one shape, or the same labels"
    )
    if len(array.axes) != len(wanted):
        raise mismatch
    values, axes = array.values, []
    for k, (own, other) in enumerate(zip(array.axes, wanted, strict=True)):
        places = {label: place for place, label in enumerate(_as_in_pandas(own))}
        labels = _as_in_pandas(other)
        strangers = [label for label in labels if label not in places]
        if isinstance(own, tuple) and isinstance(other, tuple) and len(strangers) < len(labels):
            if strangers:
                raise ValueError(f"{subject} has no {listed(strangers)}. Give both the same labels")
        elif strangers or isinstance(own, int) == isinstance(other, int):
            if len(places) != len(labels):
                raise mismatch
            axes.append(own)
            continue
        order = [places[label] for label in labels]
        values, names = values.take(order, axis=k), _labels((own,))
        axes.append(tuple(names[place] for place in order))
    return values, tuple(axes)


def _length(axis: Axis) -> int:
    return axis if isinstance(axis, int) else len(axis)


def _as_in_pandas(axis: Axis) -> Sequence[str]:
    """A default index that has been sorted or filtered still holds the positions, from 0."""
    return tuple(map(str, range(axis))) if isinstance(axis, int) else axis


@lru_cache(32)
def _labels(axes: tuple[Axis, ...]) -> tuple[str, ...]:
    """Positions count from 1."""
    each = (map(str, range(1, axis + 1)) if isinstance(axis, int) else axis for axis in axes)
    return tuple(map(", ".join, product(*each)))
