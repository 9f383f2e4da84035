"""The map tools for corrections: a lasso that selects clusters, and a cut that splits them."""

import math
from functools import partial

import numpy as np
import shapely
from PySide6.QtCore import QLineF, QPointF, Qt
from PySide6.QtGui import QColor, QPainter, QPen
from PySide6.QtWidgets import QWidget

from geodbscan.data.arrays import Float64Array
from geodbscan.results.edits.creation import build_cut
from geodbscan.runtime import Progress

from ..state.document import Document
from ..state.jobs import EditRequest
from ..state.results import MapResult
from .decorations import paint_text_box
from .tools import HIT_TOLERANCE_PIXELS, PanTool
from .viewport import Viewport, to_screen_polyline

_MAX_SAMPLE_SIZE = 100_000
_SPLIT_INSTRUCTIONS = (
    "Click along the cut. Double-click to end a line, or click the first corner to close a "
    "polygon. Esc cancels."
)


def find_enclosed_clusters(
    map_result: MapResult, vertices: Float64Array, progress: Progress
) -> list[int]:
    """Find the visible clusters with at least half of their members in a polygon of map units."""
    members = map_result.store.members
    step = len(members.order) // _MAX_SAMPLE_SIZE + 1
    points = np.union1d(members.order[::step], members.first_points)
    projected = map_result.projected
    polygon = shapely.Polygon(vertices)
    is_inside = shapely.intersects_xy(polygon, projected.x[points], projected.y[points])
    labels = map_result.labels[points]
    is_enclosed = 2 * np.bincount(labels, is_inside) >= np.bincount(labels)
    return [*map(int, np.flatnonzero(is_enclosed & map_result.visible_mask))]


class LassoTool(PanTool):
    """A tool whose drag selects the clusters that it encircles."""

    cursor = Qt.CursorShape.CrossCursor
    is_drawing_on_drag = True

    def __init__(self, parent: QWidget, document: Document) -> None:
        super().__init__(parent, document)
        self._vertices: list[tuple[float, float]] = []

    def handle_drag(self, view: Viewport, position: QPointF) -> None:
        self._vertices.append(view.to_map(position))

    def finish_drag(self, is_additive: bool) -> None:
        vertices = np.array(self._vertices)
        self._vertices = []
        document = self._document
        map_result = document.map_result

        def select_clusters(labels: list[int]) -> None:
            if document.map_result is map_result:
                kept_labels = document.selected_clusters if is_additive else ()
                document.set_selection(clusters=sorted({*kept_labels, *labels}))

        if map_result and len(vertices) >= 3:
            self._runner.submit(
                partial(find_enclosed_clusters, map_result, vertices), select_clusters
            )

    def paint(self, painter: QPainter, view: Viewport, cursor_position: QPointF | None) -> None:
        if self._vertices:
            color = QColor(self._document.theme.accent)
            painter.setPen(QPen(color, 1.6))
            color.setAlpha(40)
            painter.setBrush(color)
            painter.drawPolygon(to_screen_polyline(view, *np.array(self._vertices).T))


class SplitTool(PanTool):
    """A tool whose clicks draw the line or the polygon that splits the selected clusters."""

    cursor = Qt.CursorShape.CrossCursor

    def __init__(self, parent: QWidget, document: Document) -> None:
        super().__init__(parent, document)
        self._vertices: list[tuple[float, float]] = []
        document.selection_changed.connect(self._cancel_without_selection)

    def handle_click(self, view: Viewport, position: QPointF, is_additive: bool) -> None:
        vertex = view.to_map(position)
        tolerance = HIT_TOLERANCE_PIXELS * view.scale
        if len(self._vertices) >= 3 and math.dist(vertex, self._vertices[0]) <= tolerance:
            self._split_clusters([*self._vertices, self._vertices[0]], False)
        elif self._vertices and math.dist(vertex, self._vertices[-1]) <= view.scale:
            self.finish_interaction()  # A second Enter at one position is a double click.
        else:
            self._vertices.append(vertex)

    def finish_interaction(self) -> bool:
        if len(self._vertices) >= 2:
            self._split_clusters(self._vertices, True)
        return True

    def reset_state(self) -> None:
        self._vertices = []
        self.finished.emit()

    def _cancel_without_selection(self) -> None:
        if not len(self._document.selected_clusters):
            self.reset_state()

    def _split_clusters(self, vertices: list[tuple[float, float]], is_line: bool) -> None:
        assert self._document.projected
        projection = self._document.projected.projection
        to_lonlat = (
            np.vectorize(projection.unproject_point) if projection.is_georeferenced else None
        )
        cut = build_cut([np.array(vertices)], is_line, to_lonlat)
        self.reset_state()
        self._document.edit_clusters(EditRequest("split", cut))

    def paint(self, painter: QPainter, view: Viewport, cursor_position: QPointF | None) -> None:
        """Paint the cut up to the cursor, and the extensions that it would have as a line."""
        theme = self._document.theme
        paint_text_box(painter, QPointF(8, 8), _SPLIT_INSTRUCTIONS, theme)
        corners = [QPointF(*view.to_screen(*vertex)) for vertex in self._vertices]
        path = list(corners)
        if corners and cursor_position and cursor_position != corners[-1]:
            path.append(cursor_position)
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        if len(path) >= 2:
            painter.setPen(QPen(QColor(theme.muted_text), 1, Qt.PenStyle.DashLine))
            for extension in (QLineF(path[1], path[0]), QLineF(path[-2], path[-1])):
                extension.setLength(extension.length() + view.width + view.height)
                painter.drawLine(extension)
            painter.setPen(QPen(QColor(theme.text), 2))
            painter.drawPolyline(path)
        painter.setPen(QPen(QColor(theme.text), 1.6))
        painter.setBrush(QColor(theme.base))
        for corner in corners:
            painter.drawEllipse(corner, 3.5, 3.5)
