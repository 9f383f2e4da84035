"""Kernels and intrinsics. Only this, `compiler` and `kernel_cache` use Numba's private API.

Kernels are serial, release the GIL and allocate nothing. Without Numba's runtime, passing an
array costs no atomic reference count, and compiling takes far less time. An index in a variable
must not be negative: omitting the wraparound check saves a tenth of the run time. With
`NUMBA_BOUNDSCHECK=1` and an empty `NUMBA_CACHE_DIR`, such an index raises `IndexError`.
"""

import contextlib
from collections.abc import Callable, Iterator
from typing import Any, cast

import numba
import numpy as np
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from .compiler import InlineKernelCompiler, KernelCompiler
from .kernel_cache import KernelCache

# Widens an index, so that a callee is compiled for one integer type only.
to_int64 = cast(Callable[[Any], int], np.int64)


_KERNELS: list[Any] = []
_COMPILER_OPTIONS = {"error_model": "numpy", "no_cfunc_wrapper": True, "_nrt": False}


def kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile, on first use, a function that Python calls."""
    decorator = numba.njit(nogil=True, pipeline_class=KernelCompiler, **_COMPILER_OPTIONS)
    dispatcher = decorator(function)
    with contextlib.suppress(RuntimeError):  # It has no source file: compile in each process.
        dispatcher._cache = KernelCache(function)
    _KERNELS.append(dispatcher)
    return cast(Function, dispatcher)


def inline_kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a function that only kernels call, and inline it there."""
    decorator = numba.njit(
        forceinline=True,
        no_cpython_wrapper=True,
        pipeline_class=InlineKernelCompiler,
        **_COMPILER_OPTIONS,
    )
    return cast(Function, decorator(function))


def has_cache(function: Any) -> bool:
    """Check whether the kernel `function` has a writable cache directory."""
    return isinstance(function._cache, KernelCache) and function._cache.is_writable


def is_cached(function: Any) -> bool:
    """Check whether the kernel `function` can run without being compiled first."""
    cache = function._cache
    return bool(function.signatures or (isinstance(cache, KernelCache) and cache.has_entry()))


def list_uncached_kernels() -> list[str]:
    """List the qualified names of the imported kernels that have yet to be compiled."""
    return [f"{item.__module__}.{item.__name__}" for item in _KERNELS if not is_cached(item)]


def define_intrinsic(return_type: Any) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """Create a decorator that makes `emit_ir(builder, *arguments)` callable from kernels.

    An array argument arrives as a structure with `data` and `shape`, a tuple as a list of LLVM
    values, and an integer widened to 64 bits.
    """

    def wrap_emitter(emit_ir: Callable[..., Any]) -> Callable[..., Any]:
        def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            def convert_argument(numba_type: Any, value: Any) -> Any:
                if isinstance(numba_type, types.Array):
                    return context.make_array(numba_type)(context, builder, value)
                if isinstance(numba_type, types.Integer):
                    return context.cast(builder, value, numba_type, types.int64)
                if isinstance(numba_type, types.BaseTuple):
                    return cgutils.unpack_tuple(builder, value)
                return value

            values = cgutils.unpack_tuple(builder, arguments[0])
            return emit_ir(builder, *map(convert_argument, signature.args[0], values, strict=True))

        def infer_signature(context: Any, *argument_types: Any) -> Any:
            return return_type(types.StarArgTuple.from_types(argument_types)), generate_code

        infer_signature.__name__ = emit_ir.__name__
        infer_signature.__doc__ = emit_ir.__doc__
        infer_signature.__module__ = emit_ir.__module__  # `hash_dependencies` follows it.
        return cast(Callable[..., Any], intrinsic(infer_signature))

    return wrap_emitter


def allocate_variable(builder: Any, initial_value: Any) -> Any:
    """Emit a stack variable that holds `initial_value`, and return its pointer."""
    return cgutils.alloca_once_value(builder, initial_value)


@contextlib.contextmanager
def emit_range_loop(builder: Any, start: Any, stop: Any, step: Any) -> Iterator[Any]:
    """Emit the `with` block as a loop over `range(start, stop, step)`, and yield its index."""
    with cgutils.for_range_slice(builder, start, stop, step) as (index, _):
        yield index
