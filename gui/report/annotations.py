"""The listed clusters on a printed map: outlines, dots, and labels that cover none of them."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import shapely
from PySide6.QtCore import QLineF, QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QFont, QFontMetricsF, QPainter, QPainterPath, QPen, QPolygonF

from ..map.label_placement import truncate_label
from ..map.vector import apply_opacity
from ..map.viewport import ScreenRect, Viewport
from ..theme import LIGHT_THEME
from .maps import ReportMaps

DOT_RADIUS = 4.5  # Of the dot that stands for a cluster too small for its outline to show.

_MIN_OUTLINE_PIXELS = 12
_LABEL_HEIGHT = 15
_MAX_NAMED_COUNT = 12
_NAME_OFFSETS = np.array([4, 10, 18, 28])  # From the cluster, in pixels.
_NUMBER_OFFSETS = np.array([2, 6, 12, 20, 30, 42, 56, 74, 96, 130, 180, 260])
_ANGLES = np.radians([-30, -150, 30, 150, 0, 180, -90, 90, -60, -120, 60, 120, -15, -165, 15, 165])
_LEADER_CROSSING_COST = 25


class ClusterMark(NamedTuple):
    label: int
    color: str
    is_significant: bool
    center: QPointF
    rings: list[Any]  # Screen coordinates (n, 2). Empty if it is drawn as a dot.
    footprint: Any  # The polygon that no label may touch.


class PlacedLabel(NamedTuple):
    mark: ClusterMark
    text: str
    rect: ScreenRect


def create_label_font() -> QFont:
    font = QFont()
    font.setPixelSize(10)
    font.setBold(True)
    return font


def build_marks(
    maps: ReportMaps, view: Viewport, labels: Sequence[int], chance_labels: set[int]
) -> list[ClusterMark]:
    """Build the mark of each of the clusters `labels` that lies in `view`."""
    outlines = maps.outlines
    sizes = outlines.compute_visible_sizes(view.bounds) / view.scale
    marks = []
    for label in labels:
        x, y = view.to_screen(float(maps.x[label]), float(maps.y[label]))
        rings = []
        footprint = shapely.Point(x, y).buffer(DOT_RADIUS + 1, quad_segs=3)
        if sizes[label] >= _MIN_OUTLINE_PIXELS:
            rings = [np.column_stack(view.to_screen(*ring)) for ring in outlines.list_rings(label)]
            polygons = shapely.make_valid([*map(shapely.Polygon, rings)])
            footprint = shapely.union_all(
                shapely.buffer(shapely.simplify(polygons, 0.5), 2, quad_segs=1)
            )
        elif not (0 <= x <= view.width and 0 <= y <= view.height):
            continue
        marks.append(
            ClusterMark(
                label,
                maps.colors[label],
                label not in chance_labels,
                QPointF(x, y),
                rings,
                footprint,
            )
        )
    return marks


def place_labels(
    marks: Sequence[ClusterMark],
    titles: Mapping[int, tuple[str, str]],
    view: Viewport,
    reserved_rects: Sequence[ScreenRect] = (),
) -> list[PlacedLabel]:
    """Label each mark in `titles` with its number and name if all fit, and else by number."""
    labeled_marks = [mark for mark in marks if mark.label in titles]
    obstacles = [
        *(mark.footprint for mark in marks),
        *(shapely.box(*rect) for rect in reserved_rects),
    ]
    if len(labeled_marks) <= _MAX_NAMED_COUNT:
        texts = [
            " · ".join(filter(None, map(truncate_label, titles[mark.label])))
            for mark in labeled_marks
        ]
        labels = _place_texts(labeled_marks, texts, _NAME_OFFSETS, obstacles, view)
        if len(labels) == len(labeled_marks):
            return labels
    texts = [titles[mark.label][0] for mark in labeled_marks]
    return _place_texts(labeled_marks, texts, _NUMBER_OFFSETS, obstacles, view)


def _place_texts(
    marks: Sequence[ClusterMark],
    texts: Sequence[str],
    offsets: Any,
    obstacles: list[Any],
    view: Viewport,
) -> list[PlacedLabel]:
    """Place each text at the nearest free position, in order. One without any is left out."""
    metrics = QFontMetricsF(create_label_font())
    obstacles = list(obstacles)
    directions = np.array([np.cos(_ANGLES), np.sin(_ANGLES)])
    labels = []
    for mark, text in zip(marks, texts, strict=True):
        half_size = (
            np.array([[max(metrics.horizontalAdvance(text) + 8, _LABEL_HEIGHT)], [_LABEL_HEIGHT]])
            / 2
        )
        visible_part = shapely.clip_by_rect(mark.footprint, 0, 0, view.width, view.height)
        vertices = shapely.get_coordinates(visible_part)
        if not len(vertices):
            continue
        # In each direction, the label starts from the cluster's outermost vertex.
        origins = vertices[(vertices @ directions).argmax(axis=0)].T
        clearances = (half_size / np.maximum(np.abs(directions), 1e-9)).min(axis=0)
        centers = (
            origins[:, None] + directions[:, None] * (offsets[:, None] + clearances)
        ).reshape(2, -1)
        rects = np.vstack([centers - half_size, centers + half_size])
        is_free = (
            (rects[:2] >= 1).all(axis=0)
            & (rects[2] < view.width - 1)
            & (rects[3] < view.height - 1)
        )
        tree = shapely.STRtree(obstacles)
        boxes = shapely.box(*rects)
        is_free[tree.query(boxes, "intersects")[0]] = False
        if not is_free.any():
            continue
        leaders = shapely.shortest_line(boxes[is_free], mark.footprint)
        crossing_counts = np.bincount(tree.query(leaders, "crosses")[0], minlength=len(leaders))
        best = (shapely.length(leaders).round() + _LEADER_CROSSING_COST * crossing_counts).argmin()
        left, top, right, bottom = rects[:, is_free][:, best].tolist()
        obstacles += [shapely.box(left - 1, top - 1, right + 1, bottom + 1), leaders[best]]
        labels.append(PlacedLabel(mark, text, (left, top, right, bottom)))
    return labels


def paint_marks(painter: QPainter, marks: Sequence[ClusterMark], is_filled: bool) -> None:
    """Paint `marks`, the first on top. One that is not significant is hollow, or dashed."""
    for mark in reversed(marks):
        color = QColor(mark.color)
        if mark.rings:
            path = QPainterPath()
            for ring in mark.rings:
                path.addPolygon(QPolygonF([QPointF(x, y) for x, y in ring.tolist()]))
            opacity = (0.4 if is_filled else 0.12) * (1 if mark.is_significant else 0.3)
            painter.fillPath(path, QColor(apply_opacity(mark.color, opacity)))
            style = Qt.PenStyle.SolidLine if mark.is_significant else Qt.PenStyle.DashLine
            painter.strokePath(
                path, QPen(color.darker(115), 1.4, style, j=Qt.PenJoinStyle.RoundJoin)
            )
        else:
            painter.setPen(QPen(QColor("white") if mark.is_significant else color, 1.4))
            painter.setBrush(color if mark.is_significant else QColor("white"))
            painter.drawEllipse(mark.center, DOT_RADIUS, DOT_RADIUS)


def paint_labels(painter: QPainter, labels: Sequence[PlacedLabel]) -> None:
    painter.setFont(create_label_font())
    for mark, _, rect in labels:
        painter.setPen(QPen(QColor(LIGHT_THEME.text), 0.7))
        leader = shapely.shortest_line(shapely.box(*rect), mark.footprint.buffer(-1))
        if leader is not None:
            painter.drawLine(QLineF(*shapely.get_coordinates(leader).ravel().tolist()))
    for mark, text, (left, top, right, bottom) in labels:
        box = QRectF(left, top, right - left, bottom - top)
        painter.setPen(QPen(QColor(mark.color), 1.1))
        painter.setBrush(QColor("white"))
        painter.drawRoundedRect(box, _LABEL_HEIGHT / 2, _LABEL_HEIGHT / 2)
        painter.setPen(QColor(LIGHT_THEME.text))
        painter.drawText(box.adjusted(-9, 0, 9, 0), Qt.AlignmentFlag.AlignCenter, text)
