"""Background jobs, where the newest request supersedes older ones."""

import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from PySide6.QtCore import QObject, Qt, Signal

from geodbscan.errors import CancelledError
from geodbscan.runtime import Progress


@dataclass
class _Job:
    function: Callable[[Progress], Any]
    on_success: Callable[[Any], object]
    on_error: Callable[[Exception], object] | None
    progress: Progress


class TaskRunner(QObject):
    """A runner of one job at a time, on a worker thread.

    Call its methods on the GUI thread, where it also invokes the callbacks. A canceled job invokes
    no callback.
    """

    _job_finished = Signal(object)

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self.stage: tuple[str, float | None] = "", None  # Name and completed fraction.
        self.last_duration_seconds = 0.0
        self._running_job: _Job | None = None
        self._pending_job: _Job | None = None
        self._job_finished.connect(self._on_job_finished, Qt.ConnectionType.QueuedConnection)

    @property
    def is_busy(self) -> bool:
        """Whether a job is pending, or is running and not canceled."""
        job = self._running_job
        return bool(self._pending_job or (job and not job.progress.is_cancelled))

    @property
    def is_idle(self) -> bool:
        """Whether no job is running, including a canceled one."""
        return self._running_job is None

    def submit[Value](
        self,
        function: Callable[[Progress], Value],
        on_success: Callable[[Value], object],
        on_error: Callable[[Exception], object] | None = None,
        interrupt: bool = True,
    ) -> None:
        """Queue `function`, replacing any pending job.

        Without `on_error`, an exception is raised on the GUI thread. If `interrupt` is false, the
        running job still delivers its result, so that a drag shows intermediate results.
        """
        if interrupt:
            self.cancel()
        self._pending_job = _Job(function, on_success, on_error, Progress(self._record_stage))
        self._start_pending_job()

    def cancel(self) -> None:
        """Drop the pending job and cancel the running one."""
        self._pending_job = None
        if self._running_job:
            self._running_job.progress.cancel()

    def _record_stage(self, stage: str, fraction: float | None) -> None:
        self.stage = stage, fraction

    def _start_pending_job(self) -> None:
        if self._pending_job and not self._running_job:
            self._running_job = self._pending_job
            self._pending_job = None
            self.stage = "", None
            threading.Thread(
                target=self._run_job, args=[self._running_job], name="task-runner", daemon=True
            ).start()

    def _run_job(self, job: _Job) -> None:
        start_time = time.perf_counter()
        value = None
        error = None
        try:
            value = job.function(job.progress)
            self.last_duration_seconds = time.perf_counter() - start_time
        except CancelledError:
            pass
        except Exception as exception:
            error = exception
        self._job_finished.emit([value, error])

    def _on_job_finished(self, outcome: list[Any]) -> None:
        job = self._running_job
        self._running_job = None
        value, error = outcome
        outcome.clear()
        try:
            if job is None or job.progress.is_cancelled:
                return
            if error is None:
                job.on_success(value)
            elif job.on_error:
                job.on_error(error)
            else:
                raise error
        finally:
            self._start_pending_job()
