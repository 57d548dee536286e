"""A few floats in one of the processor's vector registers, as a type that kernels can do arithmetic on.

Numba vectorises only long loops, and leaves the rest scalar. The operators and the functions here take
vectors and floats alike, so that one formula serves both. Loads and stores check no bounds.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

type Vector = Any

_MANTISSA_BITS, _EXPONENT_BIAS = 52, 1023
_ROOT_HALF_BITS = 0x3FE6A09E667F3BCD


class _VectorType(types.Type):
    def __init__(self, width: int) -> None:
        self.width = width
        super().__init__(f"Vector{width}")


@register_model(_VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: _VectorType) -> None:
        super().__init__(manager, kind, ir.VectorType(ir.DoubleType(), kind.width))


def _common(*kinds: Any) -> Any:
    return next((kind for kind in kinds if isinstance(kind, _VectorType)), types.float64)


def _shuffled(builder: Any, vector: Any, places: list[int]) -> Any:
    return builder.shuffle_vector(vector, vector, ir.VectorType(cgutils.int32_t, len(places))(places))


def _alike(context: Any, builder: Any, signature: Any, arguments: Any) -> list[Any]:
    """The arguments in their common type, with a number in every place."""
    common = _common(*signature.args)

    def widened(value: Any, kind: Any) -> Any:
        value = context.cast(builder, value, kind, types.float64)
        if common == types.float64:
            return value
        first = builder.insert_element(
            context.get_value_type(common)(ir.Undefined), value, cgutils.int32_t(0)
        )
        return _shuffled(builder, first, [0] * common.width)

    return [
        x if kind == common else widened(x, kind) for x, kind in zip(arguments, signature.args, strict=True)
    ]


def _define_operator(operation: Callable[..., Any], instruction: str) -> None:
    @type_callable(operation)
    def typing(context: Any) -> Any:
        return lambda left, right: None if (common := _common(left, right)) == types.float64 else common

    @lower_builtin(operation, _VectorType, _VectorType)
    @lower_builtin(operation, _VectorType, types.Number)
    @lower_builtin(operation, types.Number, _VectorType)
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return getattr(builder, instruction)(
            *_alike(context, builder, signature, arguments), flags=["contract"]
        )


for _name, _instruction in {"add": "fadd", "sub": "fsub", "mul": "fmul", "truediv": "fdiv"}.items():
    _define_operator(getattr(operator, _name), _instruction)


def _elementwise(build: Callable[..., Any]) -> Any:
    """A function for kernels from `build(builder, *values)`, which takes one value or four."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return build(builder, *_alike(context, builder, signature, arguments))

    def of_one(typing: Any, a: Any) -> Any:
        return _common(a)(a), generate

    def of_four(typing: Any, a: Any, b: Any, c: Any, d: Any) -> Any:
        return _common(a, b, c, d)(a, b, c, d), generate

    return intrinsic(of_one if build.__code__.co_argcount == 2 else of_four)


def _whole(value: Any, bits: int) -> Any:
    """The integer type with as many elements as `value`."""
    whole = ir.IntType(bits)
    return ir.VectorType(whole, value.type.count) if isinstance(value.type, ir.VectorType) else whole


def _llvm(builder: Any, name: str, value: Any) -> Any:
    width = f"v{value.type.count}" if isinstance(value.type, ir.VectorType) else ""
    kind = ir.FunctionType(value.type, [value.type])
    return builder.call(
        cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}.{width}f64"), [value]
    )


@_elementwise
def sqrt(builder: Any, value: Any) -> Any:
    return _llvm(builder, "sqrt", value)


@_elementwise
def zero_like(builder: Any, value: Any) -> Any:
    return value.type(0.0)


@_elementwise
def rounded(builder: Any, value: Any) -> Any:
    return _llvm(builder, "rint", value)


@_elementwise
def if_below(builder: Any, value: Any, limit: Any, then: Any, otherwise: Any) -> Any:
    return builder.select(builder.fcmp_ordered("<", value, limit), then, otherwise)


@_elementwise
def nearest_exponent(builder: Any, value: Any) -> Any:
    """`round(log2(value))`."""
    bits = _whole(value, 64)
    above = builder.sub(builder.bitcast(value, bits), bits(_ROOT_HALF_BITS))
    return builder.sitofp(
        builder.trunc(builder.ashr(above, bits(_MANTISSA_BITS)), _whole(value, 32)), value.type
    )


@_elementwise
def power_of_two(builder: Any, exponent: Any) -> Any:
    """For a whole exponent from -1023, which gives 0, to 1024, which gives infinity."""
    bits = _whole(exponent, 64)
    # The sum leaves the biased exponent in the lowest bits.
    biased = builder.fadd(exponent, exponent.type(2.0**_MANTISSA_BITS + _EXPONENT_BIAS))
    return builder.bitcast(builder.shl(builder.bitcast(biased, bits), bits(_MANTISSA_BITS)), exponent.type)


@intrinsic
def width_of(typing: Any, vector: Any) -> Any:
    return types.uint64(vector), lambda *_: ir.IntType(64)(getattr(vector, "width", 1))


def picker(*places: int) -> Any:
    """A function that gives the elements at `places`, or a float for one place."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        if signature.args[0] == types.float64:
            return arguments[0]
        if len(places) == 1:
            return builder.extract_element(arguments[0], cgutils.int32_t(places[0]))
        return _shuffled(builder, arguments[0], list(places))

    result = types.float64 if len(places) == 1 else _VectorType(len(places))
    return intrinsic(lambda typing, vector: (result(vector), generate))


def _address(context: Any, builder: Any, signature: Any, arguments: Any, vector_type: Any) -> Any:
    """Of `array[at]`, for a call whose first arguments are those."""
    array = context.make_array(signature.args[0])(context, builder, arguments[0])
    return builder.bitcast(builder.gep(array.data, [arguments[1]]), vector_type.as_pointer())


def _load(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    kind = context.get_value_type(signature.return_type)
    return builder.load(_address(context, builder, signature, arguments, kind), align=8, typ=kind)


def loader(width: int) -> Any:
    """A function of `(array, at)` that gives `width` floats, counting through a contiguous array of any shape."""
    return intrinsic(lambda typing, array, at: (_VectorType(width)(array, at), _load))


@intrinsic
def load_like(typing: Any, array: Any, at: Any, vector: Any) -> Any:
    return vector(array, at, vector), _load


@intrinsic
def summed(typing: Any, vector: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        if vector == types.float64:
            return arguments[0]
        kind = ir.FunctionType(ir.DoubleType(), [ir.DoubleType(), arguments[0].type])
        function = cgutils.get_or_insert_function(
            builder.module, kind, f"llvm.vector.reduce.fadd.v{vector.width}f64"
        )
        return builder.call(function, [ir.DoubleType()(-0.0), arguments[0]], fastmath=["reassoc"])

    return types.float64(vector), generate


@intrinsic
def store(typing: Any, array: Any, at: Any, vector: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.store(
            arguments[2], _address(context, builder, signature, arguments, arguments[2].type), align=8
        )

    return types.void(array, at, vector), generate


@intrinsic
def any_below(typing: Any, vector: Any, limit: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        below = builder.fcmp_ordered("<", *_alike(context, builder, signature, arguments))
        return cgutils.is_true(builder, builder.bitcast(below, ir.IntType(below.type.count)))

    return types.boolean(vector, limit), generate
