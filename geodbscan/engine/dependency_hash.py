"""A hash of the code and constants that are compiled into a module's kernels."""

import functools
import hashlib
import sys
from pathlib import Path
from types import FunctionType, ModuleType
from typing import Any

import numpy as np

_EXCLUDED_PACKAGES = ("numba", "numpy", "typing", "collections")


@functools.cache
def hash_dependencies(module_name: str) -> str:
    """Hash the source and the constants of `module_name` and of all modules that it compiles in.

    Call it only once the module is fully imported.
    """
    pending_names = [module_name]
    dependency_names = {module_name}
    while pending_names:
        new_names = _list_direct_dependencies(sys.modules[pending_names.pop()]) - dependency_names
        dependency_names |= new_names
        pending_names += new_names
    module_hashes = (_hash_module(sys.modules[name]) for name in sorted(dependency_names))
    return hashlib.sha256(b"".join(module_hashes)).hexdigest()


def _get_python_function(value: object) -> Any:
    """Get the function behind a kernel, an inline kernel or an intrinsic, or else None."""
    if not type(value).__module__.startswith("numba"):
        return None
    return getattr(value, "__wrapped__", None)


def _list_direct_dependencies(module: ModuleType) -> set[str]:
    """List the modules that define the compiled functions, named tuples and decorators in use."""
    names = {f"{__package__}.jit", f"{__package__}.compiler"}
    for value in vars(module).values():
        if function := _get_python_function(value):
            names.add(function.__module__)
        elif isinstance(value, type) and issubclass(value, tuple):
            names.add(value.__module__)
        elif isinstance(value, FunctionType) and value.__module__ == f"{__package__}.simd":
            names.add(value.__module__)  # It emits code for an intrinsic.
    return {name for name in names if not name.startswith(_EXCLUDED_PACKAGES)}


@functools.cache
def _hash_module(module: ModuleType) -> bytes:
    """Hash the file of `module`, and the constants that its compiled functions read."""
    module_hash = hashlib.sha256(Path(module.__file__ or "").read_bytes())
    functions = filter(None, map(_get_python_function, vars(module).values()))
    for name in sorted({name for function in functions for name in function.__code__.co_names}):
        value = vars(module).get(name)
        if isinstance(value, np.ndarray):
            module_hash.update(value.tobytes())
        elif isinstance(value, int | float | str | tuple | np.number):
            module_hash.update(repr(value).encode())
    return module_hash.digest()
