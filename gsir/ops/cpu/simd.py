"""A vector of float32 lanes for Numba kernels, and the decorator of their helpers.

LLVM does not vectorise gathers of rows or selections by itself. These intrinsics emit its generic
vector instructions, which it lowers to AVX-512, AVX2 or NEON. Arrays must be C-contiguous, and
positions count elements from an array's start.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import config, njit, types
from numba.core import cgutils
from numba.core.codegen import get_host_cpu_features
from numba.extending import intrinsic, models, overload, register_model

_FEATURES = get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES
# Two registers a vector, so that a loop over one vector has two independent chains.
LANES = 32 if "+avx512f" in _FEATURES else 16
# One instruction multiplies twice as many 16-bit integers as floats.
HAS_PAIR_PRODUCTS = ("+avx512bw" if LANES == 32 else "+avx2") in _FEATURES

_INT = ir.IntType(32)
_FLOATS = ir.VectorType(ir.FloatType(), LANES)
_INTS = ir.VectorType(_INT, LANES)
_FLAGS = ir.VectorType(ir.IntType(1), LANES)

helper = njit(inline="always")
# Compiled once for all of its callers. It allocates nothing, and so counts no references.
routine = njit(error_model="numpy", _nrt=False)
# The same, but LLVM copies it into each caller, whose constants then shape its loops.
inlined_routine = njit(error_model="numpy", _nrt=False, forceinline=True)


class _Lanes(types.Type):
    def __init__(self, name: str, llvm_type: ir.Type) -> None:
        super().__init__(name)
        self.llvm_type = llvm_type


@register_model(_Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: _Lanes) -> None:
        super().__init__(manager, lanes, lanes.llvm_type)


vector, mask = _Lanes("gsir_vector", _FLOATS), _Lanes("gsir_mask", _FLAGS)


def _emits(signature: Any, emit: Callable[..., Any]) -> tuple[Any, Any]:
    return signature, lambda _context, builder, _signature, values: emit(builder, *values)


def _call(builder: Any, name: str, result: ir.Type, *values: Any) -> Any:
    kind = ir.FunctionType(result, [value.type for value in values])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), values)


def _broadcast(builder: Any, value: Any) -> Any:
    lanes = ir.VectorType(value.type, LANES)(ir.Undefined)
    first = builder.insert_element(lanes, value, _INT(0))
    return builder.shuffle_vector(first, lanes, ir.VectorType(_INT, LANES)(None))


def _address(context: Any, builder: Any, kind: Any, array: Any, at: Any) -> Any:
    return builder.gep(context.make_array(kind)(context, builder, array).data, [at])


def _first_lanes(builder: Any, count: Any) -> Any:
    numbers = ir.VectorType(_INT, LANES)([_INT(lane) for lane in range(LANES)])
    return builder.icmp_signed("<", numbers, _broadcast(builder, builder.trunc(count, _INT)))


@intrinsic
def splat(_typing: Any, value: Any) -> Any:
    return _emits(vector(types.float32), _broadcast)


@intrinsic
def item(_typing: Any, array: Any, at: Any) -> Any:
    """Read one element, without Numba's handling of negative indices."""

    def emit(context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        return builder.load(_address(context, builder, array, *values))

    return array.dtype(array, types.intp), emit


@intrinsic
def prefetch(_typing: Any, array: Any, at: Any) -> Any:
    """Start fetching a vector into the cache. It may lie past the array's end."""

    def emit(context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        for line in range(0, LANES, 16):
            at = builder.add(values[1], values[1].type(line))
            address = _address(context, builder, array, values[0], at)
            _call(builder, "llvm.prefetch.p0", ir.VoidType(), address, _INT(0), _INT(3), _INT(1))
        return context.get_dummy_value()

    return types.none(array, types.intp), emit


@intrinsic
def load(_typing: Any, array: Any, at: Any, count: Any) -> Any:
    """Read `count` elements, or LANES if there are more; other lanes are zero."""

    def emit(context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        address = _address(context, builder, array, *values[:2])
        address = builder.bitcast(address, _FLOATS.as_pointer())
        result = cgutils.alloca_once(builder, _FLOATS)
        with builder.if_else(builder.icmp_signed(">=", values[2], values[2].type(LANES))) as cases:
            with cases[0]:
                builder.store(builder.load(address, align=4), result)
            with cases[1]:
                rest = _INT(4), _first_lanes(builder, values[2]), _FLOATS(None)
                name = f"llvm.masked.load.v{LANES}f32.p0"
                builder.store(_call(builder, name, _FLOATS, address, *rest), result)
        return builder.load(result)

    return vector(array, types.intp, types.intp), emit


@intrinsic
def store(_typing: Any, array: Any, at: Any, count: Any, lanes: Any) -> Any:
    """Write the first `count` lanes, or all of them."""

    def emit(context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        address = _address(context, builder, array, *values[:2])
        address = builder.bitcast(address, _FLOATS.as_pointer())
        with builder.if_else(builder.icmp_signed(">=", values[2], values[2].type(LANES))) as cases:
            with cases[0]:
                builder.store(values[3], address, align=4)
            with cases[1]:
                rest = _INT(4), _first_lanes(builder, values[2])
                name = f"llvm.masked.store.v{LANES}f32.p0"
                _call(builder, name, ir.VoidType(), values[3], address, *rest)
        return context.get_dummy_value()

    return types.none(array, types.intp, types.intp, vector), emit


@intrinsic
def fma(_typing: Any, a: Any, b: Any, c: Any) -> Any:
    """a · b + c."""
    name = f"llvm.fmuladd.v{LANES}f32"
    return _emits(vector(a, b, c), lambda builder, *values: _call(builder, name, _FLOATS, *values))


@intrinsic
def where(_typing: Any, condition: Any, a: Any, b: Any) -> Any:
    return _emits(vector(mask, vector, vector), ir.IRBuilder.select)


@intrinsic
def minimum(_typing: Any, a: Any, b: Any) -> Any:
    """The smaller of each pair of lanes, or b's where either is NaN."""
    return _emits(
        vector(a, b), lambda builder, x, y: builder.select(builder.fcmp_ordered("<", x, y), x, y)
    )


@intrinsic
def maximum(_typing: Any, a: Any, b: Any) -> Any:
    """The larger of each pair of lanes, or b's where either is NaN."""
    return _emits(
        vector(a, b), lambda builder, x, y: builder.select(builder.fcmp_ordered(">", x, y), x, y)
    )


@intrinsic
def largest(_typing: Any, lanes: Any) -> Any:
    name = f"llvm.vector.reduce.fmax.v{LANES}f32"
    return _emits(types.float32(vector), lambda builder, x: _call(builder, name, ir.FloatType(), x))


@intrinsic
def total(_typing: Any, lanes: Any) -> Any:
    def emit(builder: Any, x: Any) -> Any:
        name = f"llvm.vector.reduce.fadd.v{LANES}f32"
        result = _call(builder, name, ir.FloatType(), ir.FloatType()(0), x)
        result.fastmath.add("reassoc")  # by halves, not lane after lane
        return result

    return _emits(types.float32(vector), emit)


@intrinsic
def sqrt(_typing: Any, lanes: Any) -> Any:
    name = f"llvm.sqrt.v{LANES}f32"
    return _emits(vector(vector), lambda builder, x: _call(builder, name, _FLOATS, x))


@intrinsic
def shift_bits(_typing: Any, lanes: Any, places: Any) -> Any:
    """Shift each lane's bit pattern left."""

    def emit(builder: Any, x: Any, count: Any) -> Any:
        shifted = builder.shl(builder.bitcast(x, _INTS), _broadcast(builder, count))
        return builder.bitcast(shifted, _FLOATS)

    return _emits(vector(vector, types.int32), emit)


@intrinsic
def join_halves(_typing: Any, a: Any, b: Any) -> Any:
    """The low 16 bits of each lane of a, below those of b."""

    def emit(builder: Any, *both: Any) -> Any:
        low, high = (builder.bitcast(x, _INTS) for x in both)
        low = builder.and_(low, _broadcast(builder, _INT(0xFFFF)))
        high = builder.shl(high, _broadcast(builder, _INT(16)))
        return builder.bitcast(builder.or_(low, high), _FLOATS)

    return _emits(vector(vector, vector), emit)


@intrinsic
def pair_fma(_typing: Any, a: Any, b: Any, c: Any) -> Any:
    """a₀ · b₀ + a₁ · b₁ + c, on lanes whose bits are two int16, or for c and the result an int32.

    Without HAS_PAIR_PRODUCTS it is a trap.
    """
    half = LANES // 2
    name = "llvm.x86.avx512.pmaddw.d.512" if LANES == 32 else "llvm.x86.avx2.pmadd.wd"

    def emit(builder: Any, x: Any, y: Any, sums: Any) -> Any:
        if not HAS_PAIR_PRODUCTS:
            _call(builder, "llvm.trap", ir.VoidType())
            return sums

        def register(lanes: Any, first: int) -> Any:
            places = ir.VectorType(_INT, half)([_INT(first + lane) for lane in range(half)])
            part = builder.shuffle_vector(lanes, lanes, places)
            return builder.bitcast(part, ir.VectorType(ir.IntType(16), LANES))

        low, high = (
            _call(builder, name, ir.VectorType(_INT, half), register(x, first), register(y, first))
            for first in (0, half)
        )
        products = builder.shuffle_vector(low, high, _INTS([_INT(lane) for lane in range(LANES)]))
        return builder.bitcast(builder.add(products, builder.bitcast(sums, _INTS)), _FLOATS)

    return _emits(vector(vector, vector, vector), emit)


@intrinsic
def tally(_typing: Any, counts: Any, condition: Any) -> Any:
    """Add one where the condition holds, to lanes whose bits are an int32."""

    def emit(builder: Any, x: Any, flags: Any) -> Any:
        added = builder.sub(builder.bitcast(x, _INTS), builder.sext(flags, _INTS))
        return builder.bitcast(added, _FLOATS)

    return _emits(vector(vector, mask), emit)


@intrinsic
def from_integers(_typing: Any, lanes: Any) -> Any:
    """Convert lanes whose bits are an int32."""
    return _emits(
        vector(vector), lambda builder, x: builder.sitofp(builder.bitcast(x, _INTS), _FLOATS)
    )


@intrinsic
def bits(_typing: Any, condition: Any) -> Any:
    """A mask as an integer, lane 0 lowest."""
    return _emits(
        types.int64(mask),
        lambda builder, x: builder.zext(builder.bitcast(x, ir.IntType(LANES)), ir.IntType(64)),
    )


@intrinsic
def count_bits(_typing: Any, word: Any) -> Any:
    return _emits(types.int64(types.int64), ir.IRBuilder.ctpop)


@intrinsic
def lowest_bit(_typing: Any, word: Any) -> Any:
    """The position of the lowest set bit, or 64."""
    return _emits(types.int64(types.int64), lambda builder, x: builder.cttz(x, cgutils.false_bit))


def _define(symbol: Any, result: _Lanes, emit: Callable[..., Any]) -> None:
    operation = intrinsic(lambda _typing, a, b: _emits(result(vector, vector), emit))

    @overload(symbol, jit_options={"forceinline": True})
    def _(a, b):  # type: ignore[no-untyped-def]  # Numba wants the same signature as the lambda's
        return (lambda a, b: operation(a, b)) if a == b == vector else None


_define(operator.add, vector, ir.IRBuilder.fadd)
_define(operator.sub, vector, ir.IRBuilder.fsub)
_define(operator.mul, vector, ir.IRBuilder.fmul)
_define(operator.truediv, vector, ir.IRBuilder.fdiv)
_define(operator.lt, mask, lambda builder, a, b: builder.fcmp_ordered("<", a, b))
_define(operator.le, mask, lambda builder, a, b: builder.fcmp_ordered("<=", a, b))
_define(operator.eq, mask, lambda builder, a, b: builder.fcmp_ordered("==", a, b))


@helper
def accumulate(array: Any, at: int, count: int, lanes: Any) -> None:
    store(array, at, count, load(array, at, count) + lanes)
