"""A time histogram with a draggable selection window."""

import math

import numpy as np
from PySide6.QtCore import QRectF, Qt, Signal
from PySide6.QtGui import QColor, QKeyEvent, QMouseEvent, QPainter, QPaintEvent
from PySide6.QtWidgets import QWidget

from ..qt_text import format_tooltip
from ..state.document import Document
from ..theme import derive_font

_HANDLE_PIXELS = 6  # A drag that starts this close to an end of the window moves that end.


class TimeHistogramView(QWidget):
    """A histogram on which `span` selects a half-open range of bars.

    A drag creates the window, moves it or moves one of its ends. The arrow keys move it, and
    resize it with Shift.
    """

    pressed = Signal()
    window_changed = Signal(object)  # The requested (start, stop) bar indices.

    def __init__(self, document: Document) -> None:
        super().__init__(mouseTracking=True, focusPolicy=Qt.FocusPolicy.StrongFocus)
        self.setAccessibleName("Window of time")
        self.setToolTip(
            format_tooltip(
                "Drag across the bars to cluster only that time, and drag the window to move it."
            )
        )
        self.setMinimumSize(120, 54)
        self._document = document
        self.counts = np.ones(1, np.int64)
        self.span = (0, 1)
        self.axis_labels = ("", "")
        # While resizing, the fixed edge. While moving, the cursor's offset from the window's start.
        self._drag_anchor = 0
        self._is_moving_window = False

    def _find_nearest_edge(self, event: QMouseEvent) -> int:
        """Return the index of the bar edge nearest to the cursor."""
        bar_count = len(self.counts)
        return int(np.clip(round(event.position().x() / self.width() * bar_count), 0, bar_count))

    def _find_drag_handle(self, x: float) -> str:
        """Return "start", "end" or "middle" for the part of the window at `x`, or else "new"."""
        bar_count = len(self.counts)
        left, right = (edge * self.width() / bar_count for edge in self.span)
        if self.span == (0, bar_count) or not left - _HANDLE_PIXELS < x < right + _HANDLE_PIXELS:
            return "new"
        handle_width = min(_HANDLE_PIXELS, (right - left) / 4)
        if x < left + handle_width:
            return "start"
        return "end" if x > right - handle_width else "middle"

    def mousePressEvent(self, event: QMouseEvent) -> None:
        handle = self._find_drag_handle(event.position().x())
        edge = self._find_nearest_edge(event)
        start, stop = self.span
        anchors = {"new": edge, "start": stop, "end": start, "middle": edge - start}
        self._drag_anchor = anchors[handle]
        self._is_moving_window = handle == "middle"
        self.pressed.emit()
        self._document.set_dragging(True)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        edge = self._find_nearest_edge(event)
        if not event.buttons():
            cursors = {"new": Qt.CursorShape.IBeamCursor, "middle": Qt.CursorShape.OpenHandCursor}
            handle = self._find_drag_handle(event.position().x())
            self.setCursor(cursors.get(handle, Qt.CursorShape.SizeHorCursor))
        elif self._is_moving_window:
            self.shift_window(edge - self._drag_anchor - self.span[0])
        elif edge != self._drag_anchor:
            self.window_changed.emit((min(edge, self._drag_anchor), max(edge, self._drag_anchor)))

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        self._document.set_dragging(False)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        offset = {Qt.Key.Key_Left: -1, Qt.Key.Key_Right: 1}.get(Qt.Key(event.key()))
        start, stop = self.span
        if offset is None:
            super().keyPressEvent(event)
        elif event.modifiers() & Qt.KeyboardModifier.ShiftModifier:
            self.window_changed.emit((start, min(max(stop + offset, start + 1), len(self.counts))))
        else:
            self.shift_window(offset)

    def shift_window(self, offset: int) -> None:
        """Request the window shifted by `offset` bars, clamped to the histogram."""
        start, stop = self.span
        offset = min(max(offset, -start), len(self.counts) - stop)
        self.window_changed.emit((start + offset, stop + offset))

    def paintEvent(self, event: QPaintEvent) -> None:
        theme = self._document.theme
        start, stop = self.span
        bar_pitch = self.width() / len(self.counts)
        with QPainter(self) as painter:
            painter.setFont(derive_font(self.font(), 0.85))
            axis_y = self.height() - painter.fontMetrics().height() - 1
            relative_heights = self.counts / max(int(self.counts.max()), 1)
            for index, relative_height in enumerate(relative_heights.tolist()):
                height = math.ceil(relative_height * (axis_y - 3))
                left = round(index * bar_pitch)
                width = max(round((index + 1) * bar_pitch) - left - 1, 1)
                color = theme.accent if start <= index < stop else theme.coast
                painter.fillRect(left, axis_y - height, width, height, QColor(color))
            painter.setPen(QColor(theme.muted_text))
            alignments = (Qt.AlignmentFlag.AlignLeft, Qt.AlignmentFlag.AlignRight)
            for text, alignment in zip(self.axis_labels, alignments, strict=True):
                painter.drawText(self.rect(), alignment | Qt.AlignmentFlag.AlignBottom, text)
            if self.span != (0, len(self.counts)):
                painter.setPen(QColor(theme.text))
                painter.setBrush(QColor(f"#20{theme.accent[1:]}"))
                window_width = (stop - start) * bar_pitch - 1
                painter.drawRect(QRectF(start * bar_pitch, 0, window_width, axis_y))
