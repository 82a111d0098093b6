"""SciPy's BLAS and LAPACK from inside kernels, on matrices that lie within flat arrays.

Our matrices are in C order and lower triangular, which Fortran reads as transposed and upper.
The routines are linked by name, not by address, so that kernels that call them can be cached.
"""

from typing import Any

from llvmlite import binding, ir
from numba import types
from numba.core import cgutils
from numba.extending import get_cython_function_address, intrinsic

from discrim.compute.jit import lean_step

for _library, _names in {"blas": ("dsyrk", "dtrmm"), "lapack": ("dpotrf", "dtrtri")}.items():
    for _name in _names:
        _address = get_cython_function_address(f"scipy.linalg.cython_{_library}", _name)
        binding.add_symbol(f"discrim_{_name}", _address)

_UPPER, _LEFT, _RIGHT, _NO, _TRANSPOSED = map(ord, "ULRNT")


def _routine(name: str) -> Any:
    """Call `name` with a tuple of arguments, all by reference. Returns the last, LAPACK's info."""

    def define(_: Any, arguments: Any) -> Any:
        def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            slots = []
            for kind, value in zip(arguments, cgutils.unpack_tuple(builder, args[0]), strict=True):
                if isinstance(kind, types.Array):
                    slots.append(context.make_array(kind)(context, builder, value).data)
                    continue
                if isinstance(kind, types.Integer):
                    value = context.cast(builder, value, kind, types.int32)
                slots.append(cgutils.alloca_once_value(builder, value))
            shape = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t] * len(slots))
            function = cgutils.get_or_insert_function(builder.module, shape, f"discrim_{name}")
            builder.call(function, [builder.bitcast(slot, cgutils.voidptr_t) for slot in slots])
            return builder.load(slots[-1])

        return types.int32(arguments), build

    define.__name__ = define.__qualname__ = name
    return intrinsic(define)


_dsyrk, _dtrmm, _dpotrf, _dtrtri = map(_routine, ("dsyrk", "dtrmm", "dpotrf", "dtrtri"))


@lean_step
def add_outer_products(block: Any, pitch: int, size: int, p: int, lower: Any) -> None:
    """lower += block @ block.T, for a block of p x size."""
    _dsyrk((_UPPER, _TRANSPOSED, p, size, 1.0, block, pitch, 1.0, lower, p))


@lean_step
def premultiply(lower: Any, p: int, block: Any, pitch: int, size: int, transposed: bool) -> None:
    """block = lower @ block, or lower.T @ block, for a block of p x size."""
    form = _TRANSPOSED if transposed else _NO
    _dtrmm((_RIGHT, _UPPER, form, _NO, size, p, 1.0, lower, p, block, pitch))


@lean_step
def postmultiply(square: Any, lower: Any, p: int, transposed: bool) -> None:
    """square = square @ lower, or square @ lower.T."""
    form = _TRANSPOSED if transposed else _NO
    _dtrmm((_LEFT, _UPPER, form, _NO, p, p, 1.0, lower, p, square, p))


@lean_step
def cholesky(square: Any, p: int) -> bool:
    """Replace the lower triangle by its Cholesky factor, if it is positive definite."""
    return bool(_dpotrf((_UPPER, p, square, p, 0)) == 0)


@lean_step
def invert_lower(lower: Any, p: int) -> None:
    _dtrtri((_UPPER, _NO, p, lower, p, 0))
