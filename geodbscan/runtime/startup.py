"""Process-wide setup and exit, only for geodbscan's own processes: the CLI, the app and workers."""

import contextlib
import gc
import os
import sys
import traceback
from typing import NoReturn

from .temporary_files import remove_temporary_paths

# At import time, the probing modules import these optional packages if they are installed, which
# adds 0.5 s to every start. They work without them, and all other code can still import them.
_OPTIONAL_PACKAGES = ("geopandas", "pandas", "scipy")
_PROBING_MODULES = ("numba", "pyogrio", "geodbscan.data.arrow")


class _OptionalImportBlocker:
    """A meta path finder that hides `_OPTIONAL_PACKAGES` while a probing module is imported."""

    def find_spec(self, name: str, path: object, target: object = None) -> None:
        if name in _OPTIONAL_PACKAGES and any(
            frame.f_code.co_name == "<module>"
            and frame.f_globals["__name__"].startswith(_PROBING_MODULES)
            for frame, _ in traceback.walk_stack(sys._getframe())
        ):
            raise ModuleNotFoundError(f"{name} is hidden from a library that loads", name=name)


def tune_interpreter() -> None:
    """Tune garbage collection, thread switching and imports for the whole process."""
    # Imports and parsers allocate millions of live objects, which trigger useless collections.
    gc.set_threshold(200_000)
    sys.setswitchinterval(0.001)  # The GUI thread or a writer thread reacquires the GIL sooner.
    sys.meta_path.insert(0, _OptionalImportBlocker())


def end_process(exit_code: int) -> NoReturn:
    """Flush the output, remove temporary files, and exit without interpreter shutdown.

    Finalizing Numba and GDAL takes 0.2 s, and a thread may still be inside a native call.
    """
    for stream in filter(None, (sys.stdout, sys.stderr)):  # They are None without a console.
        with contextlib.suppress(OSError, ValueError):
            stream.flush()
    remove_temporary_paths()
    if sys.platform == "win32":  # `os._exit` would unload DLLs while their threads are running.
        import _winapi

        _winapi.TerminateProcess(_winapi.GetCurrentProcess(), exit_code)
    os._exit(exit_code)
