"""A worker process for library calls that hold the GIL, so that they can overlap and be killed.

It is started with `python -m`, since `multiprocessing` would run a user's unguarded script again.
"""

import atexit
import contextlib
import os
import pickle
import queue
import signal
import subprocess
import sys
import tempfile
import threading
import traceback
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import IO, Any, Self

from ..errors import GeodbscanError
from .progress import Progress
from .startup import tune_interpreter
from .temporary_files import create_temporary_directory, remove_path


class WorkerProcess:
    """A subprocess that runs calls in submission order. Leaving the `with` block kills it.

    It imports `preload_modules` at startup.
    """

    def __init__(self, *preload_modules: str) -> None:
        # A worker that is killed cannot remove its temporary files, so this process owns them.
        self._exit_stack = contextlib.ExitStack()
        temporary_directory = self._exit_stack.enter_context(create_temporary_directory())
        # -P keeps the user's working directory off the module search path.
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__, str(temporary_directory), *preload_modules],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env=os.environ | {"PYTHONPATH": os.pathsep.join(_build_python_path())},
            creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
        )
        self._calls: queue.SimpleQueue[Any] = queue.SimpleQueue()
        self._replies: queue.SimpleQueue[tuple[str, Any]] = queue.SimpleQueue()
        self._pending_count = 0
        self._threads = [
            threading.Thread(target=target, daemon=True)
            for target in (self._send_calls, self._receive_replies)
        ]
        for thread in self._threads:
            thread.start()

    def submit(self, function: Callable[..., object], *arguments: Any) -> None:
        """Start `function(*arguments, progress)` without waiting for it."""
        self._pending_count += 1
        self._calls.put((function, arguments))

    def remove_if_orphaned(self, path: Path) -> None:
        """Register `path` for removal by the worker if this process dies without terminating it."""
        self.submit(_remove_at_exit, path)

    def wait(self, progress: Progress) -> Any:
        """Wait for all submitted calls, and return the result of the last one."""
        value = None
        while self._pending_count:
            progress.raise_if_cancelled()
            try:
                reply_type, value = self._replies.get(timeout=0.05)
            except queue.Empty:
                continue
            if reply_type == "error":
                raise value
            if reply_type == "progress":
                progress.report_fraction(value)
            else:
                self._pending_count -= 1
        return value

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._process.kill()
        self._process.wait()
        self._calls.put(None)
        for thread in self._threads:
            thread.join()
        self._exit_stack.close()

    def _send_calls(self) -> None:
        assert self._process.stdin
        with contextlib.suppress(OSError), self._process.stdin as stream, self._forward_errors():
            while call := self._calls.get():
                _send_message(stream, call)

    def _receive_replies(self) -> None:
        assert self._process.stdout
        with self._process.stdout as stream, self._forward_errors():
            while True:
                self._replies.put(pickle.load(stream))

    @contextlib.contextmanager
    def _forward_errors(self) -> Iterator[None]:
        """Forward any exception in an I/O thread to `wait`, which would otherwise never return."""
        try:
            yield
        except EOFError, OSError, pickle.UnpicklingError, MemoryError:
            message = "a helper process ended early, perhaps for lack of memory or disk space"
            self._replies.put(("error", ChildProcessError(message)))
        except Exception as error:
            self._replies.put(("error", error))


def call_in_worker[Value](
    function: Callable[..., Value], *arguments: Any, progress: Progress
) -> Value:
    """Call `function(*arguments, progress)` in a new worker process, and return its result."""
    with WorkerProcess() as worker:
        worker.submit(function, *arguments)
        value: Value = worker.wait(progress)
        return value


def _remove_at_exit(path: Path, progress: Progress) -> None:
    atexit.register(remove_path, path)


def _build_python_path() -> list[str]:
    """Build the worker's PYTHONPATH, with this package's parent unless that is a site directory."""
    package_parent = Path(__file__).parents[2]
    entries = [entry for entry in os.environ.get("PYTHONPATH", "").split(os.pathsep) if entry]
    if package_parent.name in ("site-packages", "dist-packages"):
        return entries
    return [str(package_parent), *entries]


def _send_message(stream: IO[bytes], message: object) -> None:
    pickle.dump(message, stream, protocol=5)  # Protocol 5 avoids copying Arrow buffers.
    stream.flush()


def _serve_calls() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent decides what Ctrl-C means.
    tune_interpreter()
    reply_stream = os.fdopen(os.dup(sys.stdout.fileno()), "wb")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # A stray print must not corrupt a reply.
    tempfile.tempdir = sys.argv[1]
    preload_modules = sys.argv[2:]
    atexit.register(remove_path, Path(tempfile.gettempdir()))
    for module in preload_modules:
        __import__(module)
    progress = Progress(lambda _, fraction: _send_message(reply_stream, ("progress", fraction)))
    while True:
        function, arguments = pickle.load(sys.stdin.buffer)
        try:
            reply: tuple[str, object] = "value", function(*arguments, progress)
        except (GeodbscanError, MemoryError, OSError) as error:
            reply = "error", error
        except Exception:
            reply = "error", RuntimeError(traceback.format_exc())
        _send_message(reply_stream, reply)


if __name__ == "__main__":
    _serve_calls()
