"""Sixteen floats as one value, for compiled code. LLVM maps it to the registers the CPU has.

Vectors take + - * / with each other and with scalars. Every row that they are loaded from is
padded to a multiple of LANES, so no loop has a remainder, and an element is computed by the same
instructions wherever it stands.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model
from numpy.typing import NDArray

from classifyd.network.compiling import inlined

LANES = 16
FLOATS = ir.VectorType(ir.FloatType(), LANES)
INTEGERS = ir.VectorType(ir.IntType(32), LANES)

Vector = Any
"""Exists only inside compiled functions."""


def padded(count: int) -> int:
    return -(-count // LANES) * LANES


def aligned_zeros(*shape: int) -> NDArray[np.float32]:
    """Zeros that start on a cache line, so that no vector straddles two."""
    size = math.prod(shape)
    spare = np.zeros(size + LANES, np.float32)
    start = -spare.ctypes.data // spare.itemsize % LANES
    return spare[start : start + size].reshape(shape)


_VECTOR = type("VectorType", (types.Type,), {})("vector")
register_model(type(_VECTOR))(lambda manager, kind: models.PrimitiveModel(manager, kind, FLOATS))


def broadcast(builder: Any, scalar: Any) -> Any:
    empty = ir.VectorType(scalar.type, LANES)(ir.Undefined)
    first = builder.insert_element(empty, scalar, cgutils.int32_t(0))
    return builder.shuffle_vector(first, empty, INTEGERS([0] * LANES))


def call_llvm(builder: Any, name: str, *arguments: Any, flags: tuple[str, ...] = ()) -> Any:
    result = ir.FloatType() if "reduce" in name else FLOATS
    kind = ir.FunctionType(result, [argument.type for argument in arguments])
    function = cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}.v{LANES}f32")
    return builder.call(function, arguments, fastmath=flags)


def vector_pointer(builder: Any, floats: Any, offset: Any) -> Any:
    return builder.bitcast(builder.gep(floats, [offset]), FLOATS.as_pointer())


def _operation(emit: Callable[..., Any], result: Any = _VECTOR) -> Any:
    """A compiled function from `emit(builder, *vectors)`. Scalar arguments fill every lane."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        values = cgutils.unpack_tuple(builder, arguments[0])
        vectors = [
            value
            if kind == _VECTOR
            else broadcast(builder, context.cast(builder, value, kind, types.float32))
            for value, kind in zip(values, signature.args[0], strict=True)
        ]
        return emit(builder, *vectors)

    return intrinsic(lambda _, *kinds: (result(types.StarArgTuple.from_types(kinds)), generate))


def _define_operator(symbol: Any, instruction: str) -> None:
    apply = _operation(lambda ir_, a, b: getattr(ir_, instruction)(a, b, flags=("contract",)))
    overload(symbol, inline="always")(
        lambda a, b: (lambda a, b: apply(a, b)) if _VECTOR in (a, b) else None
    )


_define_operator(operator.add, "fadd")
_define_operator(operator.sub, "fsub")
_define_operator(operator.mul, "fmul")
_define_operator(operator.truediv, "fdiv")


def _power_of_two(builder: Any, whole: Any) -> Any:
    exponent = builder.add(builder.fptosi(whole, INTEGERS), INTEGERS([127] * LANES))
    return builder.bitcast(builder.shl(exponent, INTEGERS([23] * LANES)), FLOATS)


def _choose(comparison: str) -> Callable[..., Any]:
    return lambda ir_, a, b, yes, no: ir_.select(ir_.fcmp_ordered(comparison, a, b), yes, no)


splat = _operation(lambda _, value: value)
lane_numbers = _operation(
    lambda ir_, first: ir_.fadd(first, FLOATS(list(map(float, range(LANES)))))
)
sqrt = _operation(lambda ir_, x: call_llvm(ir_, "sqrt", x))
absolute = _operation(lambda ir_, x: call_llvm(ir_, "fabs", x))
_round = _operation(lambda ir_, x: call_llvm(ir_, "rint", x))
_two_to_the = _operation(_power_of_two)
if_greater = _operation(_choose(">"))
"""`if_greater(a, b, yes, no)`: in each lane, yes where a > b, and otherwise no."""
if_equal = _operation(_choose("=="))
lane_sum = _operation(
    lambda ir_, x: call_llvm(ir_, "vector.reduce.fadd", ir.FloatType()(0), x, flags=("reassoc",)),
    types.float32,
)
lane_max = _operation(
    lambda ir_, x: call_llvm(ir_, "vector.reduce.fmax", x, flags=("nnan",)), types.float32
)
"""No lane may be NaN."""


def _address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    array = context.make_array(signature.args[0])(context, builder, arguments[0])
    return vector_pointer(builder, array.data, arguments[1])


def _type_load(_: Any, array: Any, at: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_address(context, builder, signature, arguments), align=4)

    return _VECTOR(array, types.intp), generate


def _type_store(_: Any, array: Any, at: Any, vector: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.store(arguments[2], _address(context, builder, signature, arguments), align=4)

    return types.void(array, types.intp, _VECTOR), generate


def _type_prefetch(_: Any, array: Any, at: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        address = builder.bitcast(
            _address(context, builder, signature, arguments), cgutils.voidptr_t
        )
        read, to_keep, data = map(cgutils.int32_t, (0, 3, 1))
        kind = ir.FunctionType(ir.VoidType(), [address.type, *[read.type] * 3])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(function, [address, read, to_keep, data])

    return types.void(array, types.intp), generate


def _type_noise(_: Any, key: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        bits = builder.add(broadcast(builder, arguments[0]), INTEGERS(list(range(LANES))))
        for factor in (0x2C1B3C6D, 0x297A2D39, 0x45D9F3B5):
            bits = builder.mul(bits, INTEGERS([factor] * LANES))
            bits = builder.xor(bits, builder.lshr(bits, INTEGERS([15] * LANES)))
        top = builder.sitofp(builder.lshr(bits, INTEGERS([8] * LANES)), FLOATS)
        return builder.fmul(top, FLOATS([2.0**-24] * LANES))

    return _VECTOR(types.uint32), generate


load = intrinsic(_type_load)
"""`load(array, at)`: the vector at a flat position of a contiguous float32 array, unchecked."""
store = intrinsic(_type_store)
prefetch = intrinsic(_type_prefetch)
"""`prefetch(array, at)`: starts to bring an element of any contiguous array into the cache."""
noise = intrinsic(_type_noise)
"""`noise(key)`: the numbers key, key + 1, ... each hashed to a uniform value in [0, 1)."""


@inlined
def clip(x: Vector, low: Vector, high: Vector) -> Vector:
    """NaN passes through, so that divergence shows."""
    raised = if_greater(low, x, low, x)
    return if_greater(raised, high, high, raised)


@inlined
def exp(x: Vector) -> Vector:
    """To float32 precision. It saturates at +-60, which keeps infinities and denormals away."""
    x = clip(x, -60.0, 60.0)
    twos = _round(x * 1.4426950408889634)
    # log(2) in two parts, the first short enough that its product is exact.
    rest = x - twos * 0.693359375 + twos * 2.1219444005469057e-4
    series = 1 / 24 + rest * (1 / 120 + rest * (1 / 720 + rest * (1 / 5040)))
    series = 1.0 + rest * (1.0 + rest * (1 / 2 + rest * (1 / 6 + rest * series)))
    return series * _two_to_the(twos)
