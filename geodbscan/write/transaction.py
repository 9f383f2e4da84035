"""All-or-nothing replacement of several output files."""

import contextlib
import secrets
from pathlib import Path
from typing import Protocol, Self

from ..runtime.temporary_files import CLEANUP_LOCK, register_temporary_path


class Destination(Protocol):
    """An output file that a transaction can replace."""

    path: Path

    def check_writable(self) -> None:
        """Raise if `path` must not be replaced."""

    def translate_os_errors(self) -> contextlib.AbstractContextManager[None]:
        """Convert an `OSError` in the block to a `DataError` that names `path`."""


def _make_temporary_path(path: Path) -> Path:
    return path.with_name(f".geodbscan-{secrets.token_hex(4)}{path.suffix.lower()}")


class OutputTransaction:
    """A set of staged files, all committed when the `with` block ends without an error."""

    def __init__(self) -> None:
        self._temporary_files = contextlib.ExitStack()
        self._staged_paths: dict[Destination, Path] = {}

    def stage_file(self, destination: Destination) -> Path:
        """Get a temporary path, whose file will replace that of `destination`."""
        staged_path = _make_temporary_path(destination.path)
        self._staged_paths[destination] = self._temporary_files.enter_context(
            register_temporary_path(staged_path)
        )
        return staged_path

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error_type: type[BaseException] | None, *_: object) -> None:
        with self._temporary_files:
            if error_type is None:
                self._commit_files()

    def _commit_files(self) -> None:
        """Rename the staged files, and undo all renames if one fails.

        Windows refuses to replace a file that is open, which is detected only by trying. The last
        rename needs no backup, so a single file is replaced atomically.
        """
        for destination in self._staged_paths:
            destination.check_writable()
        backups = []
        with CLEANUP_LOCK, contextlib.ExitStack() as rollback:
            for number, (destination, staged_path) in enumerate(self._staged_paths.items(), 1):
                with destination.translate_os_errors():
                    if number < len(self._staged_paths) and destination.path.exists():
                        backup = destination.path.replace(_make_temporary_path(destination.path))
                        rollback.callback(backup.replace, destination.path)
                        backups.append(backup)
                    staged_path.replace(destination.path)
                    rollback.callback(destination.path.unlink)
            rollback.pop_all()
            for backup in backups:
                with contextlib.suppress(OSError):
                    backup.unlink()
