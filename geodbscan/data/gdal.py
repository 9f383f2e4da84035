"""Path handling and GDAL configuration shared by the pyogrio readers and writers."""

import contextlib
import re
import shutil
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, cast

import pyogrio
from pyogrio.errors import DataLayerError, DataSourceError
from pyogrio.util import vsi_path

from ..runtime.temporary_files import create_temporary_directory

GDAL_ERRORS = (DataSourceError, DataLayerError)
# GDAL warns about its internal operations. Problems that affect the user are reported as notices
# or errors instead.
_WARNING_FILTERS = (
    ("ignore", None, RuntimeWarning, re.compile(r"pyogrio|.*\.ogr$|contextlib"), 0),
    ("ignore", re.compile(r"Measured \(M\)|'crs' was not provided"), Warning, None, 0),
)
_CONFIG = {
    "GDAL_PAM_ENABLED": False,  # It would write an .aux.xml beside a GeoPackage that it reads.
    "OGR_SQLITE_SYNCHRONOUS": False,  # It would sync with the GIL held. Writers sync at the end.
}
_CONFIG_LOCK = threading.Lock()
_CONFIG_RESTORER = contextlib.ExitStack()
_active_context_count = 0


@contextmanager
def _ignore_gdal_warnings() -> Iterator[None]:
    """Add `_WARNING_FILTERS` to the active list in place, and remove them afterward.

    `warnings.catch_warnings` swaps the whole list. If it overlaps with that of another thread,
    such as Numba's while it compiles, the last one to exit restores the other's filters.
    """
    active_filters = cast(list[Any], warnings.filters)
    active_filters[:0] = _WARNING_FILTERS
    try:
        yield
    finally:
        for warning_filter in _WARNING_FILTERS:
            with contextlib.suppress(ValueError):  # The host has reset its filters.
                active_filters.remove(warning_filter)


@contextmanager
def _apply_config() -> Iterator[None]:
    """Set `_CONFIG`, which is process-wide: the first thread sets it, and the last restores it."""
    global _active_context_count
    with _CONFIG_LOCK:
        if not _active_context_count:
            host_config = {name: pyogrio.get_gdal_config_option(name) for name in _CONFIG}
            _CONFIG_RESTORER.callback(pyogrio.set_gdal_config_options, host_config)
            pyogrio.set_gdal_config_options(_CONFIG)
        _active_context_count += 1
    try:
        yield
    finally:
        with _CONFIG_LOCK:
            _active_context_count -= 1
            if not _active_context_count:
                _CONFIG_RESTORER.close()


def _survives_url_parsing(path: str) -> bool:
    """Check that pyogrio does not split `path` like a URL, as it does at "!" or ";"."""
    return bool(vsi_path(path) == path)


def link_or_copy(source: Path, alias: Path) -> None:
    """Make the file `source` readable as `alias`. Windows lets few users create links."""
    with contextlib.suppress(OSError):
        alias.symlink_to(source.absolute())
    if not alias.exists():  # Wine creates no link, and raises no error.
        shutil.copyfile(source, alias)


@contextmanager
def prepare_gdal_path(path: Path, is_immutable: bool = False) -> Iterator[str]:
    """Yield a name under which pyogrio opens exactly `path`.

    With `is_immutable`, GDAL puts the name into an SQLite URI, where it leaves "%" unescaped.
    """
    has_uri_escape = is_immutable and "%" in str(path)
    with _ignore_gdal_warnings(), _apply_config():
        if _survives_url_parsing(str(path)) and not has_uri_escape:
            yield str(path)
            return
        with create_temporary_directory() as scratch_directory:
            if path.is_dir():
                (scratch_directory / f"layer{path.suffix}").symlink_to(path.absolute(), True)
            elif not is_immutable and _survives_url_parsing(f"/{path.name}"):
                (scratch_directory / "parent").symlink_to(path.absolute().parent, True)
                yield str(scratch_directory / "parent" / path.name)
                return
            else:
                siblings = (file for file in path.parent.iterdir() if file.stem == path.stem)
                for file in [path] if is_immutable else siblings:
                    link_or_copy(file, scratch_directory / f"layer{file.suffix}")
            yield str(scratch_directory / f"layer{path.suffix}")
