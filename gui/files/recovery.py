"""Copies of unsaved work, which outlast a crash."""

import uuid
from collections.abc import Iterator
from pathlib import Path

from PySide6.QtCore import QLockFile

from geodbscan.project.state import PROJECT_SUFFIX


class RecoveryFile:
    """The path of one window's copy. A lock tells other windows that its owner still runs."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._lock = QLockFile(str(path.with_suffix(".lock")))
        self._lock.setStaleLockTime(0)  # Only the death of its process makes a lock stale.

    @classmethod
    def create(cls, directory: Path) -> RecoveryFile:
        return cls(directory / f"{uuid.uuid4().hex}{PROJECT_SUFFIX}")

    @classmethod
    def claim_orphans(cls, directory: Path) -> Iterator[RecoveryFile]:
        """Lock and yield each copy whose window is gone, the newest first."""
        paths = sorted(directory.glob(f"*{PROJECT_SUFFIX}"), key=lambda path: path.stat().st_mtime)
        return filter(cls.acquire_lock, map(cls, reversed(paths)))

    def acquire_lock(self) -> bool:
        self.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        return self._lock.isLocked() or self._lock.tryLock(0)

    def release_lock(self) -> None:
        self._lock.unlock()

    def remove_file(self) -> None:
        if self._lock.isLocked():
            self.path.unlink(missing_ok=True)
            self.release_lock()
