"""A vector of 16 floats as a numba value, with arithmetic, `exp` and `log`.

A grid has a few dozen points. numba's automatic vectoriser spends longer entering and leaving
such a loop than running it, and it has no vector `exp` or `log`. Kernels therefore step through
padded arrays `LANES` at a time. LLVM splits a vector into whatever registers the machine has.
"""

import math
import operator
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import lower_builtin, models, register_model
from numpy.typing import DTypeLike, NDArray

LANES = 16
Lanes: TypeAlias = Any
intrinsic: Callable[[Callable[..., Any]], Callable[..., Lanes]] = extending.intrinsic


def padded(count: int) -> int:
    """The next multiple of `LANES`."""
    return -(-count // LANES) * LANES


def aligned(*shape: int, dtype: DTypeLike = np.float32) -> NDArray[Any]:
    """An empty array that starts on a cache line, so that no vector straddles two."""
    memory = np.empty(math.prod(shape) + LANES, dtype)
    skip = -memory.ctypes.data % 64 // memory.itemsize
    return memory[skip : skip - LANES].reshape(shape)


class Buffers:
    """Aligned float32 arrays by name, whose memory serves every later request of that name."""

    def __init__(self) -> None:
        self._memory: dict[str, NDArray[Any]] = {}

    def empty(self, name: str, *shape: int) -> NDArray[Any]:
        memory, size = self._memory.get(name), math.prod(shape)
        if memory is None or memory.size < size:
            memory = self._memory[name] = aligned(*shape)
        return memory if memory.shape == shape else memory.ravel()[:size].reshape(shape)

    def zeros(self, name: str, *shape: int) -> NDArray[Any]:
        buffer = self.empty(name, *shape)
        buffer.fill(0)
        return buffer


class LanesType(types.Type):  # type: ignore[misc]
    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        super().__init__(f"Lanes({dtype})")


@register_model(LanesType)
class _LanesModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, kind: LanesType) -> None:
        element = manager.lookup(kind.dtype).get_value_type()
        super().__init__(manager, kind, ir.VectorType(element, LANES))


class _Emitter:
    """Writes LLVM instructions for vectors of one float type."""

    def __init__(self, context: Any, builder: Any, kind: LanesType) -> None:
        self.context, self.ir, self.kind = context, builder, kind
        self.single = kind.dtype == types.float32
        self.floats = context.get_value_type(kind)
        self.integers = ir.VectorType(ir.IntType(kind.dtype.bitwidth), LANES)
        self.mantissa_bits = self.integers([23 if self.single else 52] * LANES)

    def constant(self, value: float) -> Any:
        return self.floats([float(value)] * LANES)

    def vector(self, value: Any, kind: Any) -> Any:
        """A scalar in every lane, or a vector in this precision."""
        if kind == self.kind:
            return value
        if isinstance(kind, LanesType):
            return (self.ir.fptrunc if self.single else self.ir.fpext)(value, self.floats)
        value = self.context.cast(self.ir, value, kind, self.kind.dtype)
        first = self.ir.insert_element(self.floats(None), value, ir.IntType(32)(0))
        return self.shuffle(first, [0] * LANES)

    def shuffle(self, x: Any, order: list[int]) -> Any:
        return self.ir.shuffle_vector(x, x, ir.VectorType(ir.IntType(32), LANES)(order))

    def add(self, x: Any, y: Any) -> Any:
        return self.ir.fadd(x, y, flags=["contract"])

    def subtract(self, x: Any, y: Any) -> Any:
        return self.ir.fsub(x, y, flags=["contract"])

    def multiply(self, x: Any, y: Any) -> Any:
        return self.ir.fmul(x, y, flags=["contract"])

    def divide(self, x: Any, y: Any) -> Any:
        return self.ir.fdiv(x, y)

    def maximum(self, x: Any, y: Any) -> Any:
        return self.ir.select(self.ir.fcmp_ordered(">", x, y), x, y)

    def reduce(self, combine: Callable[[Any, Any], Any], x: Any) -> Any:
        for step in (8, 4, 2, 1):
            x = combine(x, self.shuffle(x, [lane ^ step for lane in range(LANES)]))
        return self.ir.extract_element(x, ir.IntType(32)(0))

    def polynomial(self, x: Any, coefficients: list[float]) -> Any:
        value = self.constant(coefficients[-1])
        for coefficient in reversed(coefficients[:-1]):
            value = self.add(self.multiply(value, x), self.constant(coefficient))
        return value

    def exp(self, x: Any) -> Any:
        """eˣ = 2ⁿ·eʳ with |r| ≤ ½ log 2, by Taylor series, for x that doesn't overflow.

        In float32 it is never below e⁻⁴⁰, so that products of two are not slow subnormals.
        """
        x = self.maximum(self.constant(-40 if self.single else -600), x)
        # Adding this rounds to an integer, which it leaves in the lowest bits.
        rounder = self.constant(1.5 * 2 ** (23 if self.single else 52))
        rounded = self.add(self.multiply(x, self.constant(1 / math.log(2))), rounder)
        n = self.subtract(rounded, rounder)
        r = self.subtract(x, self.multiply(n, self.constant(math.log(2))))
        terms = [1 / math.factorial(k) for k in range(7 if self.single else 11)]
        series = self.ir.bitcast(self.polynomial(r, terms), self.integers)
        exponent = self.ir.shl(self.ir.bitcast(rounded, self.integers), self.mantissa_bits)
        return self.ir.bitcast(self.ir.add(series, exponent), self.floats)

    def log(self, x: Any) -> Any:
        """log x = n log 2 + 2 artanh((m − 1) / (m + 1)) with √½ ≤ m < √2, for x > 0."""
        bits = self.ir.bitcast(x, self.integers)
        root = self.ir.bitcast(self.constant(math.sqrt(0.5)), self.integers)
        n = self.ir.ashr(self.ir.sub(bits, root), self.mantissa_bits)
        m = self.ir.bitcast(self.ir.sub(bits, self.ir.shl(n, self.mantissa_bits)), self.floats)
        s = self.divide(self.subtract(m, self.constant(1)), self.add(m, self.constant(1)))
        terms = [2 / (2 * k + 1) for k in range(5 if self.single else 8)]
        series = self.multiply(s, self.polynomial(self.multiply(s, s), terms))
        whole = self.multiply(self.ir.sitofp(n, self.floats), self.constant(math.log(2)))
        return self.add(whole, series)

    def address(self, kind: Any, array: Any, index_kind: Any, index: Any) -> Any:
        context, builder = self.context, self.ir
        parts = zip(cgutils.unpack_tuple(builder, index), index_kind, strict=True)
        place = [context.cast(builder, part, of, types.intp) for part, of in parts]
        array = context.make_array(kind)(context, builder, array)
        element = cgutils.get_item_pointer(context, builder, kind, array, place)
        return builder.bitcast(element, self.floats.as_pointer())


def _elementwise(function: Any, emit: Callable[..., Any], arity: int) -> None:
    """Give `function` a meaning for vectors. Scalars and later vectors follow the first vector."""

    @infer_global(function)
    class Typing(AbstractTemplate):  # type: ignore[misc]
        key = function

        def generic(self, arguments: tuple[Any, ...], keywords: Any) -> Any:
            vectors = [kind for kind in arguments if isinstance(kind, LanesType)]
            return vectors[0](*arguments) if vectors and len(arguments) == arity else None

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        emitter = _Emitter(context, builder, signature.return_type)
        return emit(emitter, *map(emitter.vector, arguments, signature.args))

    lower_builtin(function, *[LanesType] * arity)(lower)
    if arity == 2:
        lower_builtin(function, LanesType, types.Number)(lower)
        lower_builtin(function, types.Number, LanesType)(lower)


def exp(x: Lanes) -> Lanes:
    """eˣ in each lane."""
    return np.exp(x)


def log(x: Lanes) -> Lanes:
    """log x in each lane."""
    return np.log(x)


def maximum(x: Lanes, y: Lanes) -> Lanes:
    """The larger of x and y in each lane."""
    return np.maximum(x, y)


for _functions, _emit in (
    ((operator.add, operator.iadd), _Emitter.add),
    ((operator.sub, operator.isub), _Emitter.subtract),
    ((operator.mul, operator.imul), _Emitter.multiply),
    ((operator.truediv,), _Emitter.divide),
    ((maximum,), _Emitter.maximum),
):
    for _function in _functions:
        _elementwise(_function, _emit, arity=2)
_elementwise(operator.neg, lambda emitter, x: emitter.ir.fneg(x), arity=1)
_elementwise(exp, _Emitter.exp, arity=1)
_elementwise(log, _Emitter.log, arity=1)


def _intrinsic(result: Any, arguments: tuple[Any, ...], kind: LanesType, emit: Any) -> Any:
    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return emit(_Emitter(context, builder, kind), *values)

    return result(*arguments), lower


@intrinsic
def fill(typing: Any, array: Any, value: Any) -> Any:
    """`fill(array, value)`: the value in every lane, in the array's precision."""
    kind = LanesType(array.dtype)
    return _intrinsic(kind, (array, value), kind, lambda emit, _, x: emit.vector(x, value))


@intrinsic
def load(typing: Any, array: Any, index: Any) -> Any:
    """`load(array, (i, q))`: `array[i, q : q + LANES]`."""
    kind = LanesType(array.dtype)

    def read(emit: _Emitter, source: Any, at: Any) -> Any:
        return emit.ir.load(emit.address(array, source, index, at), align=4)

    return _intrinsic(kind, (array, index), kind, read)


@intrinsic
def store(typing: Any, array: Any, index: Any, value: Any) -> Any:
    """`store(array, (i, q), value)`: `array[i, q : q + LANES] = value`."""

    def write(emit: _Emitter, target: Any, at: Any, x: Any) -> None:
        emit.ir.store(emit.vector(x, value), emit.address(array, target, index, at), align=4)

    return _intrinsic(types.void, (array, index, value), LanesType(array.dtype), write)


@intrinsic
def total(typing: Any, x: Any) -> Any:
    """The sum of the lanes."""
    return _intrinsic(x.dtype, (x,), x, lambda emit, lanes: emit.reduce(emit.add, lanes))


@intrinsic
def largest(typing: Any, x: Any) -> Any:
    """The largest lane."""
    return _intrinsic(x.dtype, (x,), x, lambda emit, lanes: emit.reduce(emit.maximum, lanes))


@intrinsic
def pick(typing: Any, table: Any, row: Any, places: Any) -> Any:
    """`pick(table, i, places)`: t and `table[i, q - 1]` to `table[i, q + 2]`, for each place q + t.

    A place outside the row's inner points is moved to their end.
    """

    def read(emit: _Emitter, source: Any, i: Any, x: Any) -> Any:
        builder, array = emit.ir, emit.context.make_array(table)(emit.context, emit.ir, source)
        length = emit.vector(cgutils.unpack_tuple(builder, array.shape)[1], types.intp)
        x = emit.maximum(x, emit.constant(1))
        x = builder.fneg(emit.maximum(builder.fneg(x), emit.subtract(emit.constant(2.01), length)))
        whole = builder.fptosi(x, emit.integers)
        columns, four = [emit.floats(None)] * 4, ir.VectorType(emit.floats.element, 4)
        first = cgutils.get_item_pointer(emit.context, builder, table, array, [i, i.type(-1)])
        for lane in map(ir.IntType(32), range(LANES)):
            start = builder.gep(first, [builder.extract_element(whole, lane)])
            near = builder.load(builder.bitcast(start, four.as_pointer()), align=4)
            columns = [
                builder.insert_element(column, builder.extract_element(near, lane.type(k)), lane)
                for k, column in enumerate(columns)
            ]
        fraction = emit.subtract(x, builder.sitofp(whole, emit.floats))
        return cgutils.pack_array(builder, [fraction, *columns])

    return _intrinsic(types.UniTuple(places, 5), (table, types.intp, places), places, read)
