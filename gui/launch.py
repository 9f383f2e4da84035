"""The entry point of the desktop app."""

import argparse
import contextlib
import ctypes
import signal
import sys
import threading
from pathlib import Path

from geodbscan import __version__
from geodbscan.runtime import Progress
from geodbscan.runtime.startup import end_process, tune_interpreter

from .linux import check_qt_requirements

_PRECOMPILATION_DELAY_SECONDS = 5  # The first result has the processor until then.


def main() -> None:
    """Parse the command line, show the main window and run the event loop."""
    parser = argparse.ArgumentParser(prog="geodbscan-gui", description="Cluster points on a map.")
    parser.add_argument(
        "file", nargs="?", type=Path, metavar="FILE", help="a layer or a project to open"
    )
    parser.add_argument("--version", action="version", version=f"geodbscan {__version__}")
    input_path = parser.parse_args().file
    if error_message := check_qt_requirements():
        sys.exit(error_message)
    tune_interpreter()
    signal.signal(signal.SIGINT, signal.SIG_DFL)

    if sys.platform == "win32":  # Without an app ID, the taskbar shows Python's name and icon.
        ctypes.windll.shell32.SetCurrentProcessExplicitAppUserModelID("geodbscan")

    from PySide6.QtWidgets import QApplication

    from .state.preferences import Preferences
    from .window import MainWindow

    application = QApplication(["geodbscan"])
    window = MainWindow(Preferences())
    sys.excepthook = lambda error_type, error, traceback: window.report_bug(error)
    window.show()
    application.processEvents()
    window.finish_startup(input_path)
    timer = threading.Timer(_PRECOMPILATION_DELAY_SECONDS, _compile_while_idle)
    timer.daemon = True
    timer.start()
    end_process(application.exec())


def _compile_while_idle() -> None:
    from geodbscan.precompilation import compile_missing_kernels

    with contextlib.suppress(OSError):  # Each kernel is then compiled at its first use.
        compile_missing_kernels(Progress())
