"""Mouse, touchpad and keyboard input on the map, following QGIS conventions."""

from PySide6.QtCore import QEvent, QObject, QPointF, QRectF, Qt, Signal
from PySide6.QtGui import QKeyEvent, QMouseEvent, QNativeGestureEvent, QWheelEvent
from PySide6.QtWidgets import QApplication, QWidget

from .tools import PanTool

_Key = Qt.Key
_EventType = QEvent.Type
_PAN_DIRECTIONS = {
    _Key.Key_Left: (1, 0),
    _Key.Key_Right: (-1, 0),
    _Key.Key_Up: (0, 1),
    _Key.Key_Down: (0, -1),
}
_ZOOM_FACTORS = {_Key.Key_Plus: 2.0, _Key.Key_Equal: 2.0, _Key.Key_Minus: 0.5}


class GestureHandler(QObject):
    """A translator of the canvas's input events into pan, zoom and click signals."""

    panned = Signal(QPointF)  # The offset in logical pixels.
    zoomed = Signal(float, QPointF)  # The factor and the anchor.
    cursor_moved = Signal(object)  # The cursor position, or None.
    clicked = Signal(QPointF, bool)  # The position, and whether to add to the selection.
    right_clicked = Signal(QPointF)
    dragged = Signal(QPointF)  # A position of a drag that the tool draws with.
    tool: PanTool

    def __init__(self, canvas: QWidget) -> None:
        super().__init__(canvas)
        self._canvas = canvas
        self._drag_position: QPointF | None = None  # None unless a button is pressed.
        self.is_panning = False
        self._is_drawing = False

    def handle_event(self, event: QEvent) -> bool:
        """Handle `event`, and return whether it was consumed."""
        if isinstance(event, QMouseEvent):
            self._on_mouse_event(event)
        elif isinstance(event, QWheelEvent):
            self.zoomed.emit(1.5 ** (event.angleDelta().y() / 120), event.position())
        elif isinstance(event, QNativeGestureEvent):
            if event.gestureType() == Qt.NativeGestureType.ZoomNativeGesture:
                self.zoomed.emit(1 + event.value(), event.position())
        elif isinstance(event, QKeyEvent) and event.type() == _EventType.KeyPress:
            return self._on_key_press(event)
        else:
            if event.type() in (_EventType.Leave, _EventType.FocusOut):
                self.cursor_moved.emit(None)
            return False
        return True

    def _on_mouse_event(self, event: QMouseEvent) -> None:
        position = event.position()
        button = event.button()
        match event.type():
            case _EventType.MouseButtonPress if button == Qt.MouseButton.RightButton:
                self.right_clicked.emit(position)
            case _EventType.MouseButtonPress:
                self._drag_position = position
            case _EventType.MouseButtonDblClick if not self.tool.finish_interaction():
                self.zoomed.emit(2, position)
            case _EventType.MouseMove if self._drag_position is not None:
                offset = position - self._drag_position
                is_drag = offset.manhattanLength() >= QApplication.startDragDistance() / 2
                if self.tool.is_drawing_on_drag and event.buttons() == Qt.MouseButton.LeftButton:
                    self._is_drawing |= is_drag
                    if self._is_drawing:
                        self.dragged.emit(position)
                elif self.is_panning or is_drag:
                    self.is_panning = True
                    self._drag_position = position
                    self._canvas.setCursor(Qt.CursorShape.ClosedHandCursor)
                    self.panned.emit(offset)
            case _EventType.MouseButtonRelease:
                is_click = self._drag_position is not None and not self.is_panning
                is_additive = event.modifiers() != Qt.KeyboardModifier.NoModifier
                if self._is_drawing:
                    self.tool.finish_drag(is_additive)
                elif is_click and button == Qt.MouseButton.LeftButton:
                    self.clicked.emit(position, is_additive)
                self._is_drawing = False
                self._drag_position = None
                self.is_panning = False
                self._canvas.setCursor(self.tool.cursor)
        self.cursor_moved.emit(position)

    def _on_key_press(self, event: QKeyEvent) -> bool:
        key = _Key(event.key())
        center = QRectF(self._canvas.rect()).center()
        if key in _PAN_DIRECTIONS:
            step_pixels = 8 if event.modifiers() & Qt.KeyboardModifier.ShiftModifier else 80
            self.panned.emit(QPointF(*_PAN_DIRECTIONS[key]) * step_pixels)
        elif key in _ZOOM_FACTORS:
            self.zoomed.emit(_ZOOM_FACTORS[key], center)
        elif key in (_Key.Key_Return, _Key.Key_Enter):
            self.clicked.emit(center, False)
        elif key == _Key.Key_Menu:
            self.right_clicked.emit(center)
        elif key == _Key.Key_Escape:
            self.tool.reset_state()
        else:
            return False
        self.cursor_moved.emit(center)
        return True
