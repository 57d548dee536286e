"""Arithmetic on short tuples of floats in the processor's vector registers, for use in kernels.

Numba leaves such code scalar.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic


def _vector(builder: Any, values: Any) -> Any:
    vector = ir.VectorType(ir.DoubleType(), values.type.count)(ir.Undefined)
    for at, value in enumerate(cgutils.unpack_tuple(builder, values)):
        vector = builder.insert_element(vector, value, cgutils.int32_t(at))
    return vector


def _tuple(builder: Any, vector: Any) -> Any:
    places = map(cgutils.int32_t, range(vector.type.count))
    return cgutils.pack_array(builder, [builder.extract_element(vector, at) for at in places])


def _address(context: Any, builder: Any, signature: Any, arguments: Any, vector_type: Any) -> Any:
    """Of `array[at]`, for a call whose first arguments are those."""
    array = context.make_array(signature.args[0])(context, builder, arguments[0])
    return builder.bitcast(builder.gep(array.data, [arguments[1]]), vector_type.as_pointer())


def _loader(count: int) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        kind = ir.VectorType(ir.DoubleType(), count)
        return _tuple(
            builder, builder.load(_address(context, builder, signature, arguments, kind), align=8, typ=kind)
        )

    return intrinsic(lambda typing, array, at: (types.UniTuple(types.float64, count)(array, at), generate))


def _elementwise(operation: str) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        first, second = (_vector(builder, values) for values in arguments)
        return _tuple(builder, getattr(builder, operation)(first, second, flags=["contract"]))

    return intrinsic(lambda typing, first, second: (first(first, first), generate))


def picker(*places: int) -> Any:
    """A function from `values` to `tuple(values[at] for at in places)`."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vector, mask = (
            _vector(builder, arguments[0]),
            ir.VectorType(cgutils.int32_t, len(places))(list(places)),
        )
        return _tuple(builder, builder.shuffle_vector(vector, vector, mask))

    return intrinsic(lambda typing, values: (types.UniTuple(types.float64, len(places))(values), generate))


load_two, load_four = _loader(2), _loader(4)
times, plus = _elementwise("fmul"), _elementwise("fadd")


@intrinsic
def store(typing: Any, array: Any, at: Any, values: Any) -> Any:
    """`array[at : at + len(values)] = values`, with no check of bounds."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        vector = _vector(builder, arguments[2])
        builder.store(vector, _address(context, builder, signature, arguments, vector.type), align=8)

    return types.void(array, at, values), generate


@intrinsic
def any_below(typing: Any, values: Any, limits: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        below = builder.fcmp_ordered("<", *(_vector(builder, part) for part in arguments))
        return cgutils.is_true(builder, builder.bitcast(below, ir.IntType(below.type.count)))

    return types.boolean(values, values), generate
