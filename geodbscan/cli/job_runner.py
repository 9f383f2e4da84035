"""Job execution: progress on stderr, errors without tracebacks, and a fast exit on Ctrl-C."""

import contextlib
import logging
import os
import re
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future, wait

import typer

from ..errors import GeodbscanError, SettingError, format_user_error
from ..formatting import OptionFormatter, format_as_flag
from ..runtime import Progress
from ..runtime.compilation import LOGGER
from ..runtime.startup import end_process
from ..settings.labels import format_as_label

_CANCEL_TIMEOUT_SECONDS = 0.5


def get_option_formatter() -> OptionFormatter:
    """Return the formatter for option names: flags, or form labels for the QGIS plugin."""
    return format_as_label if os.environ.get("GEODBSCAN_SPELLING") == "labels" else format_as_flag


def print_escaped(text: str, *, to_stderr: bool = False) -> None:
    """Print `text` with control characters escaped, so that data cannot control the terminal."""
    escaped_text = re.sub(
        r"[\x00-\x09\x0b-\x1f\x7f-\x9f]", lambda match: repr(match[0])[1:-1], text
    )
    print(escaped_text, file=sys.stderr if to_stderr else sys.stdout, flush=True)


class _NoteHandler(logging.Handler):
    """A handler that prints a log record as a note, above any progress bar."""

    def emit(self, record: logging.LogRecord) -> None:
        print_escaped(f"Note: {record.getMessage()}", to_stderr=True)


_NOTE_HANDLER = _NoteHandler()


def run_in_background[Value](function: Callable[[], Value]) -> Future[Value]:
    """Call `function` on a daemon thread, which does not keep the process alive."""
    future: Future[Value] = Future()

    def resolve_future() -> None:
        try:
            future.set_result(function())
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=resolve_future, daemon=True).start()
    return future


def run_job[Value](job: Callable[[Progress], Value]) -> Value:
    """Run `job` on a background thread, so that the main thread can always handle a signal.

    Exits with status 1 on a data or memory error, 2 on a `SettingError` and 130 on cancellation.
    """
    LOGGER.addHandler(_NOTE_HANDLER)
    previous_handler = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with _display_progress() as progress:
            future = run_in_background(lambda: job(progress))
            try:
                while not future.done():
                    wait([future], 0.1)
            except KeyboardInterrupt:
                progress.cancel()
                wait([future], _CANCEL_TIMEOUT_SECONDS)
                raise
            return future.result()
    except KeyboardInterrupt:
        print_escaped("Cancelled.", to_stderr=True)
        end_process(130)
    except (GeodbscanError, MemoryError) as error:
        print_escaped(f"Error: {format_user_error(error, get_option_formatter())}", to_stderr=True)
        raise typer.Exit(2 if isinstance(error, SettingError) else 1) from None
    finally:
        signal.signal(signal.SIGTERM, previous_handler)


@contextlib.contextmanager
def _display_progress() -> Iterator[Progress]:
    """Yield a `Progress` that draws a bar on a terminal, and otherwise prints plain lines."""
    if not sys.stderr.isatty():

        def report_progress(stage: str, fraction: float | None) -> None:
            sys.stderr.write(f"Progress: {fraction or 0:.0%} {stage}\n")

        is_verbose = os.environ.get("GEODBSCAN_PROGRESS") == "lines"
        yield Progress(report_progress if is_verbose else None)
        return
    from rich import console, progress

    columns = (
        progress.SpinnerColumn(),
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
    )
    with progress.Progress(
        *columns, console=console.Console(stderr=True), transient=True
    ) as display:
        task = display.add_task("Starting", total=1)
        yield Progress(
            lambda stage, fraction: display.update(task, description=stage, completed=fraction or 0)
        )
