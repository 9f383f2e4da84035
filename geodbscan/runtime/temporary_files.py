"""Temporary files, registered so that a process can remove them before an immediate exit."""

import contextlib
import shutil
import tempfile
import threading
from collections.abc import Iterator
from pathlib import Path

_TEMPORARY_PATHS: set[Path] = set()
CLEANUP_LOCK = threading.RLock()  # Held for steps that `remove_temporary_paths` must not interrupt.


@contextlib.contextmanager
def register_temporary_path(path: Path) -> Iterator[Path]:
    """Register `path` as temporary, and remove it when the block ends."""
    _TEMPORARY_PATHS.add(path)
    try:
        yield path
    finally:
        remove_path(path)
        _TEMPORARY_PATHS.discard(path)


def create_temporary_directory() -> contextlib.AbstractContextManager[Path]:
    """Create a temporary directory, which is removed when its `with` block ends."""
    return register_temporary_path(Path(tempfile.mkdtemp(prefix="geodbscan-")))


def remove_path(path: Path) -> None:
    """Remove a directory, or a file and its GDAL and SQLite sidecar files. Ignore errors."""
    with contextlib.suppress(OSError):
        if path.is_dir():
            shutil.rmtree(path)
        else:
            for file in path.parent.glob(f"{path.name}*"):
                file.unlink()


def remove_temporary_paths() -> None:
    """Remove all paths that are registered as temporary."""
    with CLEANUP_LOCK:
        for path in list(_TEMPORARY_PATHS):
            remove_path(path)
