"""Validation and atomic replacement of an output file."""

import contextlib
import os
import secrets
import shutil
import sqlite3
import stat
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path

from ..data.sqlite import is_in_use, open_read_only, read_geopackage_contents
from ..errors import CancelledError, DataError, SettingError
from ..formatting import format_name_list, mention_option
from .registry import OUTPUT_FORMATS
from .transaction import OutputTransaction

_PROBE_BYTES = 2**20


class AtomicOutputFile:
    """An output path that is validated on construction, and again just before it is replaced.

    The path must end in one of `suffixes`, and must not be one of `inputs`.
    """

    def __init__(
        self,
        path: Path,
        overwrite: bool,
        inputs: Iterable[Path],
        suffixes: Collection[str] = OUTPUT_FORMATS,
        transaction: OutputTransaction | None = None,
    ) -> None:
        self.suffix = path.suffix.lower()
        if self.suffix not in suffixes:
            raise SettingError(f"{path.name} must end in {' or '.join(suffixes)}.")
        self.path = Path(os.path.realpath(path.expanduser()))
        self._overwrite = overwrite
        self._inputs = list(inputs)
        self._transaction = transaction
        self.check_writable()

    @contextlib.contextmanager
    def stage_replacement(self) -> Iterator[Path]:
        """Yield a temporary path, whose file replaces the target when the transaction commits.

        Without a transaction, that is at the end of the block.
        """
        with contextlib.ExitStack() as stack:
            transaction = self._transaction or stack.enter_context(OutputTransaction())
            staged_path = transaction.stage_file(self)
            with self.translate_os_errors():
                try:
                    yield staged_path
                except CancelledError:
                    raise
                except Exception:
                    _probe_free_space(staged_path)
                    raise
                with staged_path.open("r+b") as file:
                    os.fsync(file.fileno())
            with contextlib.suppress(OSError):  # The old file or mode support may be missing.
                shutil.copymode(self.path, staged_path)

    def check_writable(self) -> None:
        """Raise `DataError` if `path` cannot or must not be replaced."""
        with self.translate_os_errors():
            self._validate_path()

    @contextlib.contextmanager
    def translate_os_errors(self) -> Iterator[None]:
        """Convert an `OSError` in the block to a `DataError` with a remedy."""
        try:
            yield
        except OSError as error:
            cause = " ".join(str(error.strerror or error).split())[-200:].rstrip(".")
            if isinstance(error, PermissionError):
                remedy = "close it in other programs, or choose another name or folder"
            else:
                remedy = "check that the disk has room, or choose another folder"
            raise DataError(f"{self.path.name} was not written ({cause}): {remedy}.") from None

    def _validate_path(self) -> None:
        path = self.path
        name = path.name
        if not path.parent.is_dir():
            raise DataError(f"There is no folder {path.parent}: create it or choose another.")
        if not os.access(path.parent, os.W_OK):
            raise DataError(f"The folder {path.parent} is read-only: choose another.")
        # A leftover -wal or -journal file would be replayed into the new database.
        if self.suffix == ".gpkg" and is_in_use(path):
            raise DataError(
                f"{name} is open in another program, or one that crashed left its -wal or "
                "-journal file: close it there or open it once more, or choose another name."
            )
        if path.is_symlink():  # After `realpath`, only a symlink loop remains.
            raise DataError(f"{name} is a link that leads in a circle: choose another name.")
        if not path.exists():
            return
        if any(input_path.exists() and path.samefile(input_path) for input_path in self._inputs):
            raise DataError(
                f"{name} is the input or one of its layers, which are never replaced: choose "
                "another name."
            )
        if not path.is_file():
            raise DataError(f"{name} is not a plain file: choose another name.")
        if self.suffix == ".gpkg" and path.stat().st_size:
            _check_is_saved_result(path)
        if not self._overwrite:
            raise DataError(
                f"{name} already exists: add {mention_option('overwrite')}, or choose another name."
            )
        if not (path.stat().st_mode & stat.S_IWUSR and os.access(path, os.W_OK)):
            raise DataError(f"{name} is read-only: make it writable, or choose another name.")
        if self.suffix == ".gpkg":
            _check_is_unlocked(path)
            _check_is_not_open(path)


def _probe_free_space(staged_path: Path) -> None:
    """Raise `OSError` if the file cannot grow.

    GDAL and SQLite may swallow a failed write, and report only its consequences.
    """
    with staged_path.open("ab") as file:
        file.write(secrets.token_bytes(_PROBE_BYTES))  # Random bytes defeat disk compression.
        file.flush()
        os.fsync(file.fileno())


def _make_in_use_error(file_name: str, program: str = "") -> DataError:
    program_text = f"another program ({program})" if program else "another program"
    return DataError(
        f"{file_name} is open in {program_text}: close it there, or choose another name."
    )


def _check_is_saved_result(path: Path) -> None:
    """Raise unless `path` is a GeoPackage whose layers were all written by geodbscan."""
    try:
        with open_read_only(path) as database:
            tables, metadata = read_geopackage_contents(database)
    except sqlite3.Error:
        raise DataError(
            f"{path.name} exists and is not a GeoPackage of ours: choose another name."
        ) from None
    foreign_tables = [table for table in tables if metadata is None or table not in metadata.layers]
    if metadata is None or foreign_tables:
        raise DataError(
            f"{path.name} holds layers that geodbscan did not write "
            f"({format_name_list(foreign_tables)}), "
            "so it is never replaced: choose another name."
        )


def _check_is_unlocked(path: Path) -> None:
    with contextlib.closing(sqlite3.connect(path, timeout=0)) as database:
        try:
            database.execute("BEGIN EXCLUSIVE").execute("ROLLBACK")
        except sqlite3.OperationalError:
            raise _make_in_use_error(path.name) from None


def _check_is_not_open(path: Path) -> None:
    """Raise if a process has `path` open.

    A reader holds no lock, but would save later edits to the wrong rows of the new file.
    """
    if os.name == "nt":  # Windows itself refuses to replace a file that is open.
        return
    import psutil

    for process in psutil.process_iter():
        with contextlib.suppress(psutil.Error, OSError):
            if any(file.path == str(path) for file in process.open_files()):
                raise _make_in_use_error(path.name, process.name())
