"""Garbage collection on the GUI thread only.

By default, Python collects on whichever thread allocates, and destroying a Qt object on a worker
thread can crash the app.
"""

import gc

from PySide6.QtCore import QObject, QTimer

_INTERVAL_MILLISECONDS = 1000


class GarbageCollector(QObject):
    """A timer that replaces automatic garbage collection."""

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        gc.disable()
        self._timer = QTimer(self, interval=_INTERVAL_MILLISECONDS)
        self._timer.timeout.connect(gc.collect)

    def start(self) -> None:
        """Freeze the existing objects and start the timer.

        Call it after the libraries are imported, so that collections skip their objects.
        """
        gc.freeze()
        self._timer.start()
