"""Short vectors as Numba values. One is a cache line: sixteen 32-bit numbers or eight doubles.

LLVM maps a vector to whatever registers the processor has. Operators work lane by lane and broadcast a
scalar on the right. Loads and stores take an offset in elements into a contiguous array. Only the checked build
looks whether they stay inside it.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core.cgutils import get_or_insert_function
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from widefit._core.arrays import Array
from widefit._core.bounds_checks import check_vector

WIDTH = 16
DOUBLES = 8
FIELDS = 4


def padded(count: int) -> int:
    """The least multiple of WIDTH that holds `count` numbers."""
    return -(-count // WIDTH) * WIDTH


def aligned_zeros(size: int, dtype: Any = np.float64) -> Array:
    """An array that starts on a cache line, so that no vector straddles two."""
    spacious = np.zeros(size + 64, dtype)
    return spacious[-spacious.__array_interface__["data"][0] % 64 // spacious.itemsize :][:size]


class Vector(types.Type):
    def __init__(self, dtype: Any, width: int | None = None) -> None:
        self.dtype, self.width = dtype, width or WIDTH * 32 // dtype.bitwidth
        super().__init__(f"Vector({dtype}, {self.width})")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        element = ir.IntType(1) if vector.dtype == types.boolean else manager.lookup(vector.dtype).get_value_type()
        super().__init__(manager, vector, ir.VectorType(element, vector.width))


def _pick(builder: Any, value: Any, lanes: list[int], following: Any = None) -> Any:
    chosen = ir.Constant(ir.VectorType(ir.IntType(32), len(lanes)), lanes)
    return builder.shuffle_vector(value, following or value, chosen)


def _as_vector(context: Any, builder: Any, value: Any, given: types.Type, wanted: Vector) -> Any:
    if isinstance(given, Vector):
        return value
    scalar = context.cast(builder, value, given, wanted.dtype)
    first = builder.insert_element(ir.Constant(context.get_value_type(wanted), None), scalar, ir.IntType(32)(0))
    return _pick(builder, first, [0] * wanted.width)


def _address(context: Any, builder: Any, signature: Any, args: Any, vector: Vector, checked: bool = True) -> Any:
    array = context.make_array(signature.args[0])(context, builder, args[0])
    offset = context.cast(builder, args[1], signature.args[1], types.intp)
    if checked:
        check_vector(context, builder, array, offset, vector.width * vector.dtype.bitwidth // 8)
    return builder.bitcast(builder.gep(array.data, [offset]), context.get_value_type(vector).as_pointer())


def _loader(width: int | None, first: int = 0, every: int = 1) -> Any:
    @intrinsic
    def load(_: Any, array: Any, offset: Any) -> Any:
        whole = Vector(array.dtype, width)
        lanes = range(first, whole.width, every)

        def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            address = _address(context, builder, signature, args, whole)
            return _pick(builder, builder.load(address, align=1), list(lanes))

        return Vector(array.dtype, len(lanes))(array, offset), generate

    return load


load = _loader(None)
# A record is FIELDS adjacent numbers. Each of these loads one field of WIDTH consecutive records.
load_record = _loader(FIELDS)
load_first, load_second, load_third, load_fourth = (_loader(WIDTH * FIELDS, field, FIELDS) for field in range(FIELDS))


@intrinsic
def store(_: Any, array: Any, offset: Any, vector: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        builder.store(args[2], _address(context, builder, signature, args, vector), align=1)

    return types.void(array, offset, vector), generate


@intrinsic
def broadcast(_: Any, scalar: Any) -> Any:
    vector = Vector(scalar)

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


@intrinsic
def multiply_add(_: Any, left: Any, right: Any, addend: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        kind, name = args[0].type, f"llvm.fmuladd.v{left.width}f{left.dtype.bitwidth}"
        fused = get_or_insert_function(builder.module, ir.FunctionType(kind, [kind] * 3), name)
        return builder.call(fused, [args[0], _as_vector(context, builder, args[1], right, left), args[2]])

    return left(left, right, addend), generate


@intrinsic
def zeros_for(_: Any, array: Any) -> Any:
    vector = Vector(array.dtype)

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return ir.Constant(context.get_value_type(vector), None)

    return vector(array), generate


@intrinsic
def totals(_: Any, a: Any, b: Any, c: Any, d: Any) -> Any:
    """The sum of the lanes of each of four vectors. Folding them together takes half the instructions."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        def fold(x: Any, y: Any, run: int) -> Any:
            """Halve each run of lanes that belongs to one sum, and put y's after x's."""
            width = x.type.count * (1 if y is None else 2)
            halves = ([k for k in range(width) if k % run // (run // 2) == half] for half in range(2))
            return builder.fadd(*(_pick(builder, x, lanes, y) for lanes in halves))

        folded = fold(fold(args[0], args[1], a.width), fold(args[2], args[3], a.width), a.width // 2)
        while folded.type.count > 4:
            folded = fold(folded, None, folded.type.count // 4)
        sums = [builder.extract_element(folded, ir.IntType(32)(k)) for k in range(4)]
        return context.make_tuple(builder, signature.return_type, sums)

    return types.UniTuple(a.dtype, 4)(a, b, c, d), generate


@intrinsic
def highest(_: Any, vector: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        value = args[0]
        while (count := value.type.count) > 1:
            low, high = (_pick(builder, value, list(range(start, start + count // 2))) for start in (0, count // 2))
            value = builder.select(_compare(builder, ">", low, high, isinstance(vector.dtype, types.Float)), low, high)
        return builder.extract_element(value, ir.IntType(32)(0))

    return vector.dtype(vector), generate


def _chooser(relation: str) -> Any:
    @intrinsic
    def choose(_: Any, one: Any, other: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            real = isinstance(one.dtype, types.Float)
            return builder.select(_compare(builder, relation, args[0], args[1], real), *args)

        return one(one, other), generate

    return choose


# Where either lane is NaN, both give the second.
larger = _chooser(">")
smaller = _chooser("<")


@intrinsic
def absolute(_: Any, floats: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        kind, name = args[0].type, f"llvm.fabs.v{floats.width}f{floats.dtype.bitwidth}"
        return builder.call(get_or_insert_function(builder.module, ir.FunctionType(kind, [kind]), name), args)

    return floats(floats), generate


@intrinsic
def load_word(_: Any, array: Any, offset: Any) -> Any:
    """The four bytes at an offset, aligned or not, as one unsigned number."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        word = builder.load(_address(context, builder, signature, args, Vector(types.uint32, 1)), align=1)
        return builder.extract_element(word, ir.IntType(32)(0))

    return types.uint32(array, offset), generate


@intrinsic
def prefetch(_: Any, array: Any, offset: Any) -> Any:
    """Ask for an element's cache line without waiting for it. An offset outside the array does no harm."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        address = _address(context, builder, signature, args, Vector(types.uint8, 1), checked=False)
        kind = ir.FunctionType(ir.VoidType(), [address.type, *[ir.IntType(32)] * 3])
        for_reading, second_level, of_data = map(ir.IntType(32), (0, 2, 1))
        fetch = get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(fetch, [address, for_reading, second_level, of_data])

    return types.void(array, offset), generate


def _network(comparators: str) -> Any:
    """A function that orders eight vectors of an int32 array in each lane, by a fixed list of exchanges.

    It takes the vectors at low, low + step, ... and at high, high + step, ..., four of each. These count vectors,
    and a position past `last` means `last`.
    """

    @intrinsic
    def exchange(_: Any, array: Any, low: Any, high: Any, step: Any, last: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            keys = context.make_array(array)(context, builder, args[0])
            # Eight whole vectors would leave AVX2 no register to work in, so it takes half of the lanes at a time.
            parts = 1 if "+avx512f" in context.codegen().magic_tuple()[2] else 2
            pieces = builder.bitcast(keys.data, ir.VectorType(ir.IntType(32), WIDTH // parts).as_pointer())
            number = args[3].type
            places = [builder.add(start, builder.mul(args[3], number(k))) for start in args[1:3] for k in range(4)]
            places = [builder.select(builder.icmp_signed("<", at, args[4]), at, args[4]) for at in places]
            for at in places:
                check_vector(context, builder, keys, builder.mul(at, number(WIDTH)), WIDTH * 4)
            for part in range(parts):
                slots = [
                    builder.gep(pieces, [builder.add(builder.mul(at, number(parts)), number(part))]) for at in places
                ]
                values = [builder.load(slot, align=1) for slot in slots]
                for i, j in (map(int, pair) for pair in comparators.split()):
                    one, other = values[i], values[j]
                    values[i] = builder.select(builder.icmp_signed("<", one, other), one, other)
                    values[j] = builder.select(builder.icmp_signed(">", one, other), one, other)
                for value, slot in zip(values, slots):
                    builder.store(value, slot, align=1)

        return types.void(array, *[types.intp] * 4), generate

    return exchange


_LAST_TWO_STAGES = " 02 13 46 57 01 23 45 67"
sort_eight = _network("02 13 46 57 04 15 26 37 01 23 45 67 24 35 14 36 12 34 56")
merge_fours = _network("07 16 25 34" + _LAST_TWO_STAGES)  # for two sorted fours
sort_bitonic = _network("04 15 26 37" + _LAST_TWO_STAGES)  # for eight that rise and then fall, or a rotation of that


def _define(symbols: list[Any], emit: Callable[[Any, Any, Any, bool], Any], compares: bool = False) -> None:
    def result(left: Any, right: Any) -> Any:
        if not isinstance(left, Vector):
            return None
        return Vector(types.boolean, left.width) if compares else left

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        left, right = signature.args
        other = _as_vector(context, builder, args[1], right, left)
        return emit(builder, args[0], other, isinstance(left.dtype, types.Float))

    for symbol in symbols:
        type_callable(symbol)(lambda context: result)
        for right in (Vector, types.Number):
            lower_builtin(symbol, Vector, right)(generate)


def _compare(builder: Any, relation: str, left: Any, right: Any, real: bool) -> Any:
    return (builder.fcmp_ordered if real else builder.icmp_signed)(relation, left, right)


_define([operator.add, operator.iadd], lambda b, x, y, real: b.fadd(x, y) if real else b.add(x, y))
_define([operator.sub], lambda b, x, y, real: b.fsub(x, y) if real else b.sub(x, y))
_define([operator.mul], lambda b, x, y, real: b.fmul(x, y) if real else b.mul(x, y))
_define([operator.truediv], lambda b, x, y, real: b.fdiv(x, y))
_define([operator.and_], lambda b, x, y, real: b.and_(x, y))
_define([operator.or_], lambda b, x, y, real: b.or_(x, y))
_define([operator.lshift], lambda b, x, y, real: b.shl(x, y))
_define([operator.rshift], lambda b, x, y, real: b.ashr(x, y))
_define([operator.le], lambda b, x, y, real: _compare(b, "<=", x, y, real), compares=True)
_define([operator.eq], lambda b, x, y, real: _compare(b, "==", x, y, real), compares=True)
_define([operator.gt], lambda b, x, y, real: _compare(b, ">", x, y, real), compares=True)
