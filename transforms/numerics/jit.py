"""How kernels are compiled, and the few CPU instructions that numba does not expose."""

import inspect
import os
from collections.abc import Callable
from contextlib import ExitStack, suppress
from functools import cache
from pathlib import Path
from typing import Any

import numba
import numpy as np
from filelock import FileLock
from llvmlite import ir
from numba.extending import intrinsic
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Singles = NDArray[np.float32]
Ints = NDArray[np.int64]
Bools = NDArray[np.bool_]

# How many values `bits_below` compares at once. Arrays given to it must be padded to a multiple of this.
WORD = 32


@cache
def _compiling_lock(folder: str, process: int) -> FileLock:
    """Each process has a lock of its own, since a forked one must not share its parent's."""
    return FileLock(os.path.join(folder, "compiling.lock"))


def _compiled_by_one_process(dispatcher: Any) -> Any:
    """Makes processes take turns to compile a kernel. All but the first then find it in the cache."""
    compile_or_load = dispatcher.compile

    def in_turn(signature: Any) -> Any:
        with ExitStack() as stack:
            with suppress(OSError):  # Without the lock, the work is only done twice.
                stack.enter_context(_compiling_lock(dispatcher.stats.cache_path, os.getpid()))
            return compile_or_load(signature)

    dispatcher.compile = in_turn
    return dispatcher


def is_compiled(dispatcher: Any) -> bool:
    """Whether the cache holds this kernel, from its source as that is now."""
    source = Path(inspect.getfile(dispatcher.py_func))
    indexes = Path(dispatcher.stats.cache_path or "").glob(f"{source.stem}.{dispatcher.__name__}-*.nbi")
    return any(index.stat().st_mtime >= source.stat().st_mtime for index in indexes)


def _compiler(**options: Any) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """Returns a decorator that compiles a function with these numba options, cached on disk if possible."""

    def decorate(function: Callable[..., Any]) -> Callable[..., Any]:
        common = {"nogil": True, "error_model": "numpy", **options}
        try:
            return _compiled_by_one_process(numba.njit(function, cache=True, **common))
        except RuntimeError:  # No folder is writable, so each process compiles for itself.
            return numba.njit(function, **common)

    return decorate


# Reordered sums let loops vectorise. NaN and infinity keep their meaning.
_REORDER = {"reassoc", "contract", "nsz"}

kernel = _compiler(fastmath=_REORDER)
# This is for code that must round as NumPy does, because it decides on which side of an edge a point falls.
exact_kernel = _compiler()
# Helpers are called only from compiled code. They allocate nothing, so they can do without reference counts,
# which makes passing an array free. They must be inlined: otherwise a freshly compiled kernel and a cached
# one call different copies of a helper, whose results differ in the last bits.
_INLINED = {"_nrt": False, "no_cfunc_wrapper": True, "forceinline": True}
helper = _compiler(fastmath=_REORDER, **_INLINED)
# These helpers assume that all numbers are finite, which lets a search for the maximum vectorise too.
finite_helper = _compiler(fastmath=True, **_INLINED)


@intrinsic
def bits_below(context: Any, values: Any, start: Any, threshold: Any) -> Any:
    """Returns an integer whose bit i is set if `values[start + i] < threshold`, for each i below WORD."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        array = context.make_array(signature.args[0])(context, builder, arguments[0])
        vector_type = ir.VectorType(ir.DoubleType(), WORD)
        address = builder.bitcast(builder.gep(array.data, [arguments[1]]), vector_type.as_pointer())
        first_lane = builder.insert_element(vector_type(ir.Undefined), arguments[2], ir.IntType(32)(0))
        thresholds = builder.shuffle_vector(first_lane, first_lane, ir.VectorType(ir.IntType(32), WORD)(None))
        below = builder.fcmp_ordered("<", builder.load(address, align=8), thresholds)
        return builder.zext(builder.bitcast(below, ir.IntType(WORD)), ir.IntType(64))

    if values.dtype != numba.float64 or values.layout != "C":
        return None
    return numba.int64(values, numba.int64, numba.float64), build


@intrinsic
def count_bits(context: Any, bits: Any) -> Any:
    return numba.int64(numba.int64), lambda _, builder, __, args: builder.ctpop(args[0])


@intrinsic
def lowest_bit(context: Any, bits: Any) -> Any:
    """Returns the position of the lowest set bit."""
    return (numba.int64(numba.int64), lambda _, builder, __, args: builder.cttz(args[0], ir.IntType(1)(0)))
