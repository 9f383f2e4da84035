import operator
import os
import threading
import time

import psutil
import pytest

from geodbscan.errors import CancelledError, DataError
from geodbscan.runtime import Progress
from geodbscan.runtime.worker import WorkerProcess, call_in_worker


def run_in_worker(function, *arguments):
    return call_in_worker(function, *arguments, progress=Progress())


class FailsOnUnpickle:
    def __reduce__(self):
        return int, ("no number",)


def echo_value(value, progress):
    progress.report_fraction(0.5)
    return value


def raise_data_error(progress):
    raise DataError("No good.")


def return_fails_on_unpickle(progress):
    return FailsOnUnpickle()


def exit_process(progress):
    os._exit(1)


def sleep_until_killed(progress):
    time.sleep(600)


def test_calls_run_in_order_and_report_progress():
    fractions = []
    with WorkerProcess() as worker:
        worker.submit(echo_value, "first")
        worker.submit(echo_value, "last")
        assert worker.wait(Progress(lambda _, fraction: fractions.append(fraction))) == "last"
    assert fractions == [0.5, 0.5]


@pytest.mark.parametrize(
    ("call_arguments", "error_type", "message"),
    [
        ((raise_data_error,), DataError, "No good"),
        ((operator.truediv, 1), RuntimeError, "TypeError"),
        ((return_fails_on_unpickle,), ValueError, "no number"),
        ((echo_value, threading.Lock()), TypeError, "cannot pickle"),
        ((echo_value, FailsOnUnpickle()), ChildProcessError, "ended early"),
        ((exit_process,), ChildProcessError, "ended early"),
    ],
)
def test_worker_failure_raises_in_caller(call_arguments, error_type, message):
    with pytest.raises(error_type, match=message):
        run_in_worker(*call_arguments)


def test_cancel_kills_worker():
    progress = Progress()
    threading.Timer(0.2, progress.cancel).start()
    with pytest.raises(CancelledError):
        call_in_worker(sleep_until_killed, progress=progress)
    assert not psutil.Process().children()
