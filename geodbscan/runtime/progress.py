"""Progress reporting and cancellation for long-running operations."""

import threading
from collections.abc import Callable

from ..errors import CancelledError


class Progress:
    """A thread-safe progress reporter and cancellation token.

    `listener` is called with the stage's name and its completed fraction, or None if unknown.
    """

    def __init__(self, listener: Callable[[str, float | None], None] | None = None) -> None:
        self._listener = listener
        self._stage = ""
        self._cancel_event = threading.Event()
        self._parent: Progress | None = None

    @property
    def is_cancelled(self) -> bool:
        """Whether this object or one of its ancestors was canceled."""
        return self._cancel_event.is_set() or bool(self._parent and self._parent.is_cancelled)

    def create_silent_child(self) -> Progress:
        """Create a child for a nested step, which inherits cancellation but reports nothing."""
        child = Progress()
        child._parent = self
        return child

    def create_child(self) -> Progress:
        """Create a child for another thread, which reports here and can be canceled separately."""
        child = Progress(lambda _, fraction: self.report_fraction(fraction))
        child._parent = self
        return child

    def begin_stage(self, stage: str) -> None:
        """Start the stage named `stage`, with an unknown fraction."""
        self._stage = stage
        self.report_fraction(None)

    def report_fraction(self, fraction: float | None) -> None:
        """Report the completed `fraction` of the current stage. Raise if canceled."""
        self.raise_if_cancelled()
        if self._listener:
            self._listener(self._stage, fraction)

    def raise_if_cancelled(self) -> None:
        if self.is_cancelled:
            raise CancelledError

    def cancel(self) -> None:
        self._cancel_event.set()
