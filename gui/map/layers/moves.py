"""The moves of tracks between clusters, as flow lines."""

import numpy as np
from PySide6.QtCore import QPointF, Qt
from PySide6.QtGui import QColor, QPainter, QPainterPath, QPen

from geodbscan.data.arrow import to_numpy
from geodbscan.results.track_statistics import find_move_labels, get_move_table

from ..colors import LegendEntry
from ..raster import DotStyle
from ..render_context import MapLayer, RenderContext, Scene, open_painter
from ..vector import apply_opacity
from .symbols import get_symbol_layout

_MAX_LINE_COUNT = 100  # Of those in view, the most frequent first.
_MIN_LENGTH_PIXELS = 14
_MAX_WIDTH_PIXELS = 5
_BEND = 0.12  # Of a line's length. The two directions between a pair then lie side by side.


class MoveLines(MapLayer):
    """Curved arrows from center to center, wider for more moves."""

    def paint(self, scene: Scene, context: RenderContext) -> None:
        map_result = scene.map_result
        if not (map_result and scene.tables and scene.display.show_moves):
            return
        moves = get_move_table(map_result.store, context.progress)
        if moves is None or not len(moves):
            return
        view = context.view
        symbols = get_symbol_layout(map_result, view, context.progress)
        labels = find_move_labels(map_result.store, moves)
        counts = to_numpy(moves["move_count"])
        ends = (symbols.x + 1j * symbols.y)[labels]
        is_in_view = (
            (ends.real > 0) & (ends.real < view.width) & (ends.imag > 0) & (ends.imag < view.height)
        )
        mask = is_in_view.any(axis=1) & map_result.visible_mask[labels].all(axis=1)
        mask &= np.abs(ends[:, 1] - ends[:, 0]) > _MIN_LENGTH_PIXELS
        if len(scene.selected_clusters):
            mask &= np.isin(labels, scene.selected_clusters).any(axis=1)
        indices = np.flatnonzero(mask)
        indices = indices[np.argsort(-counts[indices], kind="stable")[:_MAX_LINE_COUNT]]
        if not len(indices):
            return
        color = apply_opacity(scene.theme.text, 0.4)
        widths = 0.6 + (_MAX_WIDTH_PIXELS - 0.6) * (counts - 1) / max(counts.max() - 1, 9)
        with open_painter(context.image) as painter:
            for index in indices.tolist():
                _draw_arrow(painter, ends[index, 0], ends[index, 1], QColor(color), widths[index])
        entry = LegendEntry("Moves, wider if more", (DotStyle(1, color, color),), is_line=True)
        context.overlay_legend.insert(0, entry)


def _draw_arrow(
    painter: QPainter, start: complex, end: complex, color: QColor, width: float
) -> None:
    """Draw a curve between two screen positions, with an arrowhead at its middle."""

    def to_point(position: complex) -> QPointF:
        return QPointF(position.real, position.imag)

    offset = end - start
    path = QPainterPath(to_point(start))
    path.quadTo(to_point(start + offset * (0.5 + 2j * _BEND)), to_point(end))
    middle = start + offset * (0.5 + 1j * _BEND)
    direction = offset / abs(offset) * (3 + width)
    path.moveTo(to_point(middle + direction * (-1 + 0.6j)))
    path.lineTo(to_point(middle))
    path.lineTo(to_point(middle + direction * (-1 - 0.6j)))
    painter.strokePath(path, QPen(color, width, Qt.PenStyle.SolidLine, Qt.PenCapStyle.RoundCap))
