"""The disk cache of compiled kernels, with one file for each signature and processor.

Numba's own cache numbers its files through an index, so two processes that compile different
signatures of one kernel at once can swap them.
"""

import contextlib
import functools
import hashlib
import pickle
from pathlib import Path
from typing import Any

from llvmlite import binding
from numba import __version__ as numba_version
from numba import config
from numba.core.caching import CompileResultCacheImpl, FunctionCache, InTreeCacheLocator
from numba.core.registry import cpu_target

from .dependency_hash import hash_dependencies

# The processors that installers ship kernels for, best first, with the features that each adds.
PORTABLE_PROCESSORS = {
    "x86-64-v3": ("avx", "avx2", "bmi", "bmi2", "f16c", "fma", "lzcnt", "movbe", "xsave"),
    "x86-64-v2": ("cx16", "popcnt", "sahf", "sse4.2"),
}
PORTABLE_FEATURES = "+sse2"  # It adds nothing, but an empty value would select the host's features.


def _hash_values(*values: object) -> str:
    return hashlib.sha256(repr(values).encode()).hexdigest()[:12]


@functools.cache
def _list_targets() -> list[tuple[str, str, str]]:
    """List the (triple, processor, features) of Numba's target, and of portable code that runs."""
    target = cpu_target.target_context.codegen().magic_tuple()
    if config.CPU_NAME:
        return [target]
    host_features = binding.get_host_cpu_features()
    return [target] + [
        (target[0], processor, PORTABLE_FEATURES)
        for processor, features in PORTABLE_PROCESSORS.items()
        if all(map(host_features.get, features))
    ]


class _ReadOnlyLocator(InTreeCacheLocator):  # type: ignore[misc]
    """The last resort where no directory is writable, so that shipped code still loads."""

    def ensure_cache_path(self) -> None:
        pass


class _CacheImplementation(CompileResultCacheImpl):  # type: ignore[misc]
    _locator_classes = (*CompileResultCacheImpl._locator_classes, _ReadOnlyLocator)


class KernelCache(FunctionCache):  # type: ignore[misc]
    """The cache of one kernel. A file name has hashes of source, target and signature."""

    _impl_class = _CacheImplementation

    @property
    def is_writable(self) -> bool:
        return not isinstance(self._impl.locator, _ReadOnlyLocator)

    def _list_path_prefixes(self) -> list[Path]:
        """List where each target's code is: in the writable cache, or shipped with the source."""
        function = self._py_func
        source_hash = _hash_values(hash_dependencies(function.__module__), numba_version)
        shipped_directory = Path(function.__code__.co_filename).with_name("__pycache__")
        return [
            Path(
                shipped_directory if index else self.cache_path,
                f"{self._name_prefix}{source_hash}.{_hash_values(target, config.BOUNDSCHECK)}.",
            )
            for index, target in enumerate(_list_targets())
        ]

    @property
    def _name_prefix(self) -> str:
        module_name, _, python_tag = self._impl.filename_base.split(".")
        return f"{module_name}.{self._py_func.__name__}.{python_tag}."

    def _list_paths(self, argument_types: Any) -> list[Path]:
        suffix = f"{_hash_values(*argument_types)}.nbc"
        return [prefix.with_name(prefix.name + suffix) for prefix in self._list_path_prefixes()]

    def has_entry(self) -> bool:
        """Check whether any signature is cached for the current source code."""
        return any(
            any(prefix.parent.glob(f"{prefix.name}*.nbc")) for prefix in self._list_path_prefixes()
        )

    def load_overload(self, argument_types: Any, context: Any) -> Any:
        """Load a signature, or return None. Numba would first refresh `context`, in 0.15 s."""
        for path in self._list_paths(argument_types):
            with contextlib.suppress(OSError, EOFError, pickle.UnpicklingError):
                return self._impl.rebuild(context, pickle.loads(path.read_bytes()))
        return None

    def save_overload(self, argument_types: Any, compiled: Any) -> None:
        """Save `compiled` if the disk permits, and remove the files of other source code."""
        path = self._list_paths(argument_types)[0]
        current_prefix = path.name.rsplit(".", 3)[0]
        with contextlib.suppress(OSError):
            if self._impl.check_cachable(compiled):
                with self._cache_file._open_for_write(path) as file:
                    file.write(self._cache_file._dump(self._impl.reduce(compiled)))
            for other_path in path.parent.glob(f"{self._name_prefix}*.nbc"):
                if not other_path.name.startswith(current_prefix):
                    other_path.unlink()
