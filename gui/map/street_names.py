"""Street names, each along a straight stretch of its street."""

import math
from collections import defaultdict
from typing import Any

import numpy as np
import pyarrow as pa
import shapely
from PySide6.QtCore import QPointF
from PySide6.QtGui import QColor, QFont, QFontMetricsF, QPainterPath, QPen

from geodbscan.data.arrays import AnyArray

from ..state.shapes import ShapeArray
from ..theme import Theme, derive_font
from .label_placement import truncate_label
from .render_context import RenderContext, open_painter
from .vector import apply_opacity

MAX_STREET_NAME_RESOLUTION = 8.0  # Meters per pixel.

_MAX_ROAD_COUNT = 4000
_SQUARE_PIXELS_PER_NAME = 7000
_MIN_STRAIGHTNESS = 0.97  # The chord under a name, over the street's length there.
_POSITIONS = 0.5, 0.2, 0.8, 0.0, 1.0  # Along the stretch, in order of preference.


def paint_street_names(
    roads: ShapeArray,
    names: pa.ChunkedArray,
    priorities: AnyArray,
    resolution: float,
    theme: Theme,
    context: RenderContext,
) -> None:
    """Paint each name once, by descending `priorities`. A road with priority 0 gets none."""
    if resolution > MAX_STREET_NAME_RESOLUTION:
        return
    view = context.view
    font = derive_font(QFont(), 0.78)
    metrics = QFontMetricsF(font)
    obstacles = [shapely.box(*rect) for rect in context.occupied_rects]
    max_count = len(obstacles) + max(view.width * view.height // _SQUARE_PIXELS_PER_NAME, 4)
    halo_pen = QPen(QColor(apply_opacity(theme.land, 0.85)), 2.5)
    with open_painter(context.image) as painter:
        for name, stretch in _list_stretches(roads, names, priorities, context):
            text = truncate_label(name)
            width = metrics.horizontalAdvance(text)
            chord = _find_free_chord(stretch, width + 6, metrics.height(), obstacles)
            if chord is None:
                continue
            (left, left_y), (right, right_y) = sorted(chord.coords)
            path = QPainterPath()
            path.addText(QPointF(-width / 2, metrics.capHeight() / 2), font, text)
            painter.save()
            painter.translate((left + right) / 2, (left_y + right_y) / 2)
            painter.rotate(math.degrees(math.atan2(right_y - left_y, right - left)))
            painter.strokePath(path, halo_pen)
            painter.fillPath(path, QColor(theme.muted_text))
            painter.restore()
            if len(obstacles) >= max_count:
                break


def _list_stretches(
    roads: ShapeArray, names: pa.ChunkedArray, priorities: AnyArray, context: RenderContext
) -> list[tuple[str, Any]]:
    """List each name in view with its longest unbranched line, in screen coordinates."""
    view = context.view
    rows = np.flatnonzero(roads.compute_visible_sizes(view.bounds) * priorities)
    rows = rows[np.argsort(-priorities[rows].astype(int), kind="stable")[:_MAX_ROAD_COUNT]]
    lines_by_name = defaultdict(list)
    priority_by_name: dict[str, int] = {}
    for row, name in zip(rows.tolist(), names.take(rows).to_pylist(), strict=True):
        if name and roads.shape_offsets[row + 1] - roads.shape_offsets[row] == 1:
            lines_by_name[name].append(np.column_stack(view.to_screen(*roads.get_vertices(row))))
            priority_by_name.setdefault(name, int(priorities[row]))
    stretches = []
    for name, lines in lines_by_name.items():
        merged = shapely.line_merge(shapely.MultiLineString(lines))
        parts = shapely.get_parts(
            shapely.clip_by_rect(merged, 8, 8, view.width - 8, view.height - 8)
        )
        if len(parts):
            stretches.append((name, parts[shapely.length(parts).argmax()]))
    return sorted(stretches, key=lambda entry: (-priority_by_name[entry[0]], -entry[1].length))


def _find_free_chord(stretch: Any, width: float, height: float, obstacles: list[Any]) -> Any:
    """Find a chord of `stretch` that can carry a text, and add its box to `obstacles`."""
    if stretch.length < width:
        return None
    for position in _POSITIONS:
        start = position * (stretch.length - width)
        chord = shapely.LineString(shapely.line_interpolate_point(stretch, [start, start + width]))
        box = chord.buffer(height / 2 + 1, cap_style="flat")
        if (
            chord.length >= _MIN_STRAIGHTNESS * width
            and not shapely.intersects(box, obstacles).any()
        ):
            obstacles.append(box)
            return chord
    return None
