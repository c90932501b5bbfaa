"""Short vectors as Numba values, so that a kernel can try sixteen features with each instruction.

LLVM maps a vector to whatever registers the processor has. Operators work lane by lane and broadcast a
scalar on the right. Loads and stores take an offset in elements into a contiguous array, unchecked.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic, models, overload, register_model

WIDTH = 16
FIELDS = 4


class Vector(types.Type):
    def __init__(self, dtype: types.Type, width: int) -> None:
        self.dtype, self.width = dtype, width
        super().__init__(f"Vector({dtype}, {width})")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        element = ir.IntType(1) if vector.dtype == types.boolean else manager.lookup(vector.dtype).get_value_type()
        super().__init__(manager, vector, ir.VectorType(element, vector.width))


def _pick(builder: Any, value: Any, lanes: list[int]) -> Any:
    return builder.shuffle_vector(value, value, ir.Constant(ir.VectorType(ir.IntType(32), len(lanes)), lanes))


def _as_vector(context: Any, builder: Any, value: Any, given: types.Type, wanted: Vector) -> Any:
    if isinstance(given, Vector):
        return value
    scalar = context.cast(builder, value, given, wanted.dtype)
    first = builder.insert_element(ir.Constant(context.get_value_type(wanted), None), scalar, ir.IntType(32)(0))
    return _pick(builder, first, [0] * wanted.width)


def _address(context: Any, builder: Any, signature: Any, args: Any, vector: Vector) -> Any:
    data = context.make_array(signature.args[0])(context, builder, args[0]).data
    offset = context.cast(builder, args[1], signature.args[1], types.intp)
    return builder.bitcast(builder.gep(data, [offset]), context.get_value_type(vector).as_pointer())


def _loader(width: int, lanes: range) -> Any:
    @intrinsic
    def load(_: Any, array: Any, offset: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            address = _address(context, builder, signature, args, Vector(array.dtype, width))
            return _pick(builder, builder.load(address, align=1), list(lanes))

        return Vector(array.dtype, len(lanes))(array, offset), generate

    return load


load = _loader(WIDTH, range(WIDTH))
# A record is FIELDS adjacent numbers. Each of these loads one field of WIDTH consecutive records.
load_record = _loader(FIELDS, range(FIELDS))
load_first, load_second, load_third, load_fourth = (
    _loader(WIDTH * FIELDS, range(field, WIDTH * FIELDS, FIELDS)) for field in range(FIELDS)
)


@intrinsic
def store(_: Any, array: Any, offset: Any, vector: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        builder.store(args[2], _address(context, builder, signature, args, vector), align=1)

    return types.void(array, offset, vector), generate


@intrinsic
def broadcast(_: Any, scalar: Any) -> Any:
    vector = Vector(scalar, WIDTH)

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _as_vector(context, builder, args[0], scalar, vector)

    return vector(scalar), generate


@intrinsic
def to_float(_: Any, integers: Any) -> Any:
    floats = Vector(types.float32, integers.width)

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.sitofp(args[0], context.get_value_type(floats))

    return floats(integers), generate


@intrinsic
def where(_: Any, mask: Any, chosen: Any, otherwise: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.select(args[0], args[1], _as_vector(context, builder, args[2], otherwise, chosen))

    return chosen(mask, chosen, otherwise), generate


def _define(symbols: list[Any], emit: Callable[[Any, Any, Any, bool], Any], compares: bool = False) -> None:
    @intrinsic
    def apply(_: Any, left: Any, right: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            other = _as_vector(context, builder, args[1], right, left)
            return emit(builder, args[0], other, isinstance(left.dtype, types.Float))

        return (Vector(types.boolean, left.width) if compares else left)(left, right), generate

    def implement(left: Any, right: Any) -> Any:
        def operate(left: Any, right: Any) -> Any:
            return apply(left, right)

        return operate if isinstance(left, Vector) else None

    for symbol in symbols:
        overload(symbol, jit_options={"_nrt": False})(implement)


def _compare(builder: Any, relation: str, left: Any, right: Any, real: bool) -> Any:
    return (builder.fcmp_ordered if real else builder.icmp_signed)(relation, left, right)


_define([operator.add, operator.iadd], lambda b, x, y, real: b.fadd(x, y) if real else b.add(x, y))
_define([operator.sub], lambda b, x, y, real: b.fsub(x, y) if real else b.sub(x, y))
_define([operator.mul], lambda b, x, y, real: b.fmul(x, y) if real else b.mul(x, y))
_define([operator.truediv], lambda b, x, y, real: b.fdiv(x, y))
_define([operator.and_], lambda b, x, y, real: b.and_(x, y))
_define([operator.rshift], lambda b, x, y, real: b.ashr(x, y))
_define([operator.le], lambda b, x, y, real: _compare(b, "<=", x, y, real), compares=True)
_define([operator.gt], lambda b, x, y, real: _compare(b, ">", x, y, real), compares=True)
