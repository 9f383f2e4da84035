"""The map tools, which handle clicks on the canvas."""

import itertools
from collections.abc import Callable
from functools import partial

from PySide6.QtCore import QObject, QPointF, Qt, Signal
from PySide6.QtGui import QColor, QPainter, QPen
from PySide6.QtWidgets import QWidget

from geodbscan.report.value_format import format_length
from geodbscan.runtime import Progress

from ..state.document import Document
from ..state.tasks import TaskRunner
from .decorations import paint_text_box
from .radius_preview import RadiusPreview
from .viewport import Viewport, to_screen_polyline

HIT_TOLERANCE_PIXELS = 9


class PanTool(QObject):
    """The default tool and base class, whose click selects a cluster."""

    cursor = Qt.CursorShape.OpenHandCursor
    is_drawing_on_drag = False  # Whether a drag with the left button goes to `handle_drag`.
    finished = Signal()  # The tool has done its one task, and the previous tool takes over.
    menu_requested = Signal(QPointF)  # For the selected clusters.

    def __init__(self, parent: QWidget, document: Document) -> None:
        super().__init__(parent)
        self._document = document
        self._runner = TaskRunner(self)
        self.radius_preview = RadiusPreview(parent)

    def handle_click(self, view: Viewport, position: QPointF, is_additive: bool) -> None:
        """Handle a click at `position`. If `is_additive`, the current selection is kept."""
        self._find_hit(view, position, partial(self._update_selection, is_additive=is_additive))

    def handle_right_click(self, view: Viewport, position: QPointF) -> None:
        """End the tool's path, or offer the menu of the clicked or the selected clusters."""

        def request_menu(label: int, _: list[int]) -> None:
            if label >= 0 and label not in self._document.selected_clusters:
                self._document.set_selection(clusters=[label])
            self.menu_requested.emit(position)

        if not self.finish_interaction():
            self._find_hit(view, position, request_menu)

    def handle_drag(self, view: Viewport, position: QPointF) -> None:
        """Handle a position of a drag, if the tool `is_drawing_on_drag`."""

    def finish_drag(self, is_additive: bool) -> None:
        """Handle the end of that drag."""

    def _find_hit(
        self, view: Viewport, position: QPointF, on_hit: Callable[[int, list[int]], object]
    ) -> None:
        """Pass `on_hit` the label and the stack rows of the point at `position`, or -1 and none."""
        map_result = self._document.map_result
        if map_result is None:
            return

        def find_hit(_: Progress) -> tuple[int, list[int]]:
            projected = map_result.projected
            tolerance = HIT_TOLERANCE_PIXELS * view.scale
            point = projected.find_nearest_point(*view.to_map(position), tolerance)
            if point is None:
                return -1, []
            return int(map_result.labels[point]), projected.find_stack_rows(point).tolist()

        def report_hit(hit: tuple[int, list[int]]) -> None:
            if self._document.map_result is map_result:
                on_hit(*hit)

        self._runner.submit(find_hit, report_hit)

    def _update_selection(self, label: int, stack_rows: list[int], is_additive: bool) -> None:
        selected_clusters = set(self._document.selected_clusters) if is_additive else set()
        self._document.set_selection(clusters=sorted((selected_clusters ^ {label}) - {-1}))

    def finish_interaction(self) -> bool:
        """Handle a double click or a right click, and return whether the tool consumed it."""
        return False

    def reset_state(self) -> None:
        """Discard the selection or the measurement."""
        self._document.set_selection()

    def paint(self, painter: QPainter, view: Viewport, cursor_position: QPointF | None) -> None:
        """Paint eps to scale at `cursor_position`, or at the center while a setting is dragged."""
        document = self._document
        position = (
            QPointF(view.width / 2, view.height / 2) if document.is_dragging else cursor_position
        )
        if position and document.map_result:
            self.radius_preview.paint(painter, document.map_result, view, position, document.theme)


class IdentifyTool(PanTool):
    """A tool whose click selects a row. Repeated clicks on a stack cycle through its rows."""

    cursor = Qt.CursorShape.CrossCursor

    def _update_selection(self, label: int, stack_rows: list[int], is_additive: bool) -> None:
        selected_rows = self._document.selected_rows
        next_index = 0
        if len(selected_rows) and selected_rows[0] in stack_rows:
            next_index = stack_rows.index(selected_rows[0]) + 1
        self._document.set_selection(
            rows=[stack_rows[next_index % len(stack_rows)]] if stack_rows else []
        )


class MeasureTool(PanTool):
    """A tool whose clicks add the vertices of a great-circle path."""

    cursor = Qt.CursorShape.CrossCursor

    def __init__(self, parent: QWidget, document: Document) -> None:
        super().__init__(parent, document)
        self._vertices: list[tuple[float, float]] = []
        self._is_finished = False
        document.layer_changed.connect(self.reset_state)

    def handle_click(self, view: Viewport, position: QPointF, is_additive: bool) -> None:
        if self._is_finished:
            self.reset_state()
        self._vertices.append(view.to_map(position))

    def finish_interaction(self) -> bool:
        self._is_finished = True
        return True

    def reset_state(self) -> None:
        self._vertices = []
        self._is_finished = False

    def compute_path_length(self, *extra_vertices: tuple[float, float]) -> float:
        """Compute the ground length of the path, extended by `extra_vertices` in map units."""
        assert self._document.projected
        segments = itertools.pairwise([*self._vertices, *extra_vertices])
        return sum(
            itertools.starmap(self._document.projected.projection.compute_ground_distance, segments)
        )

    def paint(self, painter: QPainter, view: Viewport, cursor_position: QPointF | None) -> None:
        """Paint the path and its length. An unfinished path extends to `cursor_position`."""
        if not (self._vertices and self._document.projected):
            return
        theme = self._document.theme
        projection = self._document.projected.projection
        extra_vertices = []
        if cursor_position and not self._is_finished:
            extra_vertices.append(view.to_map(cursor_position))
        vertices = [*self._vertices, *extra_vertices]
        painter.setPen(QPen(QColor(theme.text), 1.6))
        painter.setBrush(QColor(theme.base))
        for a, b in itertools.pairwise(vertices):
            painter.drawPolyline(to_screen_polyline(view, *projection.build_line(a, b)))
        for vertex in vertices:
            painter.drawEllipse(QPointF(*view.to_screen(*vertex)), 3.5, 3.5)
        text = format_length(
            self.compute_path_length(*extra_vertices), projection.is_georeferenced, digits=4
        )
        paint_text_box(
            painter, QPointF(*view.to_screen(*vertices[-1])) + QPointF(12, 10), text, theme
        )
