"""Further primitives for kernels that search: unchecked access, lane shifts and bit masks."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.np.arrayobj import populate_array

from discrim.compute.jit import inline_step
from discrim.compute.simd import Vec, VectorType, _address, _operation, _widened, absolute, fma


@_operation
def put(_: Any, array: Any, index: Any, value: Any) -> Any:
    """`array.flat[index] = value`, with no test for a negative index."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> None:
        cast = context.cast(builder, args[2], value, array.dtype)
        builder.store(cast, _address(context, builder, signature, args, array.dtype))

    return types.none(array, index, value), build


@_operation
def load_like(_: Any, array: Any, index: Any, like: Any) -> Any:
    """As `load`, for as many lanes as the vector `like` has."""
    vector = VectorType(array.dtype, like.lanes)

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(_address(context, builder, signature, args, vector), align=1)

    return vector(array, index, like), build


@_operation
def shifted(_: Any, first: Any, vector: Any) -> Any:
    """The number `first`, then all lanes of `vector` but its last."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        lanes = vector.lanes
        picks = ir.VectorType(ir.IntType(32), lanes)(list(range(lanes - 1, 2 * lanes - 1)))
        front = _widened(context, builder, args[0], first, vector)
        return builder.shuffle_vector(front, args[1], picks)

    return vector(first, vector), build


@_operation
def narrowed(_: Any, vector: Any) -> Any:
    """Float64 lanes rounded to float32."""
    narrow = VectorType(types.float32, vector.lanes)
    return narrow(vector), lambda c, b, _, args: b.fptrunc(args[0], c.get_value_type(narrow))


@_operation
def lowest_bit(_: Any, mask: Any) -> Any:
    """The place of the lowest set bit of an int64 that is not 0."""
    return types.int64(types.int64), lambda c, b, _, args: b.cttz(args[0], cgutils.true_bit)


@_operation
def scratch(_: Any, size: Any, dtype: Any) -> Any:
    """A small uninitialised array on the stack, of constant size, that starts on a cache line."""
    if not isinstance(size, types.IntegerLiteral):
        return None
    kind = types.Array(dtype.instance_type, 1, "C")

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        element = context.get_data_type(kind.dtype)
        with builder.goto_entry_block():
            data = builder.alloca(element, size.literal_value)
        data.align = 64
        array = context.make_array(kind)(context, builder)
        length, width = (
            context.get_constant(types.intp, value)
            for value in (size.literal_value, context.get_abi_sizeof(element))
        )
        populate_array(array, data, [length], [width], width, meminfo=None)
        return array._getvalue()

    return kind(size, dtype), build


@_operation
def borrowed(_: Any, value: Any) -> Any:
    """A kernel's argument (an array, or a tuple with arrays) without its reference counts.

    Numba counts references, atomically, whenever an array is handed to a step, and threads that
    share the array then fight over the count. The caller keeps an argument alive anyway.
    """

    def strip(context: Any, builder: Any, kind: Any, held: Any) -> Any:
        if isinstance(kind, types.Array):
            array = context.make_array(kind)(context, builder, held)
            array.meminfo = cgutils.get_null_value(array.meminfo.type)
            return array._getvalue()
        for index, member in enumerate(kind if isinstance(kind, types.BaseTuple) else ()):
            part = strip(context, builder, member, builder.extract_value(held, index))
            held = builder.insert_value(held, part, index)
        return held

    return value(value), lambda c, b, _, args: strip(c, b, value, args[0])


@inline_step
def add_term(step: Vec, reduced: Vec, manhattan: bool) -> Vec:
    """A reduced distance with one more column's scaled difference in it."""
    return reduced + absolute(step) if manhattan else fma(step, step, reduced)
