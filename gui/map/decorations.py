"""Map decorations: the legend, the scale bar, the north arrow and the attribution."""

import math
from typing import NamedTuple

from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QFont, QFontMetricsF, QPainter, QPen

from geodbscan.report.value_format import format_length

from ..state.projections import MapProjection
from ..theme import Theme, derive_font
from .colors import LegendEntry
from .viewport import ScreenRect, Viewport, compute_ground_resolution, round_down_step

_PADDING = 8
_LEGEND_DOT_SPACING = 11.0  # From center to center.
_ALIGN_LEFT = Qt.AlignmentFlag.AlignVCenter | Qt.AlignmentFlag.AlignLeft


class _LegendLayout(NamedTuple):
    """The dimensions of the legend, in logical pixels."""

    text_indent: float
    width: float
    row_heights: list[float]


def _paint_background(painter: QPainter, rect: QRectF, theme: Theme) -> None:
    """Paint a translucent rounded rectangle, and set the pen to the text color."""
    background_color = QColor(theme.base)
    background_color.setAlpha(222)
    painter.setPen(QPen(QColor(theme.border), 1))
    painter.setBrush(background_color)
    painter.drawRoundedRect(rect, 4, 4)
    painter.setPen(QColor(theme.text))


def paint_text_box(painter: QPainter, top_left: QPointF, text: str, theme: Theme) -> None:
    """Paint one line of `text` in a rounded box."""
    metrics = QFontMetricsF(painter.font())
    width = metrics.horizontalAdvance(text) + 12
    rect = QRectF(top_left.x(), top_left.y(), width, metrics.height() + 4)
    _paint_background(painter, rect, theme)
    painter.drawText(rect, Qt.AlignmentFlag.AlignCenter, text)


def _compute_legend_layout(entries: list[LegendEntry], font: QFont) -> _LegendLayout:
    regular_metrics = QFontMetricsF(font)
    bold_metrics = QFontMetricsF(derive_font(font, bold=True))
    diameters = [
        max((2 * dot.radius + 2 for dot in entry.dot_styles), default=0) for entry in entries
    ]
    max_dot_count = max(len(entry.dot_styles) for entry in entries)
    text_indent = max(_LEGEND_DOT_SPACING * max_dot_count, *diameters) + 6
    row_widths = (
        text_indent + regular_metrics.horizontalAdvance(entry.text)
        if entry.dot_styles
        else bold_metrics.horizontalAdvance(entry.text)
        for entry in entries
    )
    row_heights = [max(bold_metrics.height() + 2, diameter) for diameter in diameters]
    return _LegendLayout(text_indent, max(row_widths) + 2 * _PADDING, row_heights)


def compute_decoration_rects(view: Viewport, entries: list[LegendEntry]) -> list[ScreenRect]:
    """Compute the rectangles of the scale bar and the legend, which labels must not overlap."""
    rects: list[ScreenRect] = [(view.width - 230.0, view.height - 50.0, view.width, view.height)]
    if entries:
        layout = _compute_legend_layout(entries, QFont())
        top = view.height - sum(layout.row_heights) - 3 * _PADDING
        rects.append((0, top, layout.width + 2 * _PADDING, view.height))
    return rects


def paint_legend(
    painter: QPainter, view: Viewport, entries: list[LegendEntry], theme: Theme
) -> None:
    """Paint `entries` in the bottom left corner of `view`."""
    if not entries:
        return
    regular_font = painter.font()
    bold_font = derive_font(regular_font, bold=True)
    text_indent, width, row_heights = _compute_legend_layout(entries, regular_font)
    top = view.height - sum(row_heights) - 2 * _PADDING
    _paint_background(painter, QRectF(_PADDING, top, width, sum(row_heights) + _PADDING), theme)
    top += _PADDING / 2
    for entry, height in zip(entries, row_heights, strict=True):
        left = (
            2 * _PADDING + (text_indent - 6 - _LEGEND_DOT_SPACING * (len(entry.dot_styles) - 1)) / 2
        )
        for index, dot in enumerate(entry.dot_styles):
            painter.setPen(QPen(QColor(dot.edge_color), 1))
            painter.setBrush(QColor(dot.fill_color))
            radius = max(dot.radius - 0.5, 3.5 if dot.opacity == 1 else 2)
            if len(entry.dot_styles) > 1:
                radius = min(radius, _LEGEND_DOT_SPACING / 2)
            center = QPointF(left + index * _LEGEND_DOT_SPACING, top + height / 2)
            if entry.is_line:
                pen = QPen(QColor(dot.fill_color), 2, c=Qt.PenCapStyle.FlatCap)
                pen.setDashPattern([1.7, 1] if entry.is_dashed else [])
                painter.setPen(pen)
                painter.drawLine(center - QPointF(7, 0), center + QPointF(7, 0))
            else:
                painter.drawEllipse(center, radius, radius)
        painter.setPen(QColor(theme.text))
        painter.setFont(regular_font if entry.dot_styles else bold_font)
        text_left = 2 * _PADDING + (text_indent if entry.dot_styles else 0)
        painter.drawText(QRectF(text_left, top, width, height), _ALIGN_LEFT, entry.text)
        top += height
    painter.setFont(regular_font)


def paint_scale_bar(
    painter: QPainter,
    view: Viewport,
    projection: MapProjection,
    theme: Theme,
    max_bar_width: int = 130,
    bottom_margin: float | None = None,
) -> None:
    """Paint a scale bar that is accurate at the center of `view`.

    `max_bar_width` and `bottom_margin` are in logical pixels. The default `bottom_margin` leaves
    space for the attribution.
    """
    resolution = compute_ground_resolution(view, projection)
    metrics = QFontMetricsF(painter.font())
    ground_distance = round_down_step(max_bar_width * resolution)
    text = format_length(ground_distance, projection.is_georeferenced)
    bar_width = ground_distance / resolution
    width = bar_width + metrics.horizontalAdvance(text) + 3 * _PADDING
    height = metrics.height() + 6
    rect = QRectF(0, 0, width, height)
    rect.moveBottomRight(QPointF(view.width - _PADDING, view.height - (bottom_margin or height)))
    _paint_background(painter, rect, theme)
    painter.drawText(rect.adjusted(_PADDING, 0, 0, 0), _ALIGN_LEFT, text)
    right = rect.right() - _PADDING
    left = right - bar_width
    y = rect.center().y() + 3
    painter.setPen(QPen(QColor(theme.text), 1.4))
    vertices = (left, y - 6), (left, y), (right, y), (right, y - 6)
    painter.drawPolyline([QPointF(*vertex) for vertex in vertices])


def paint_north_arrow(
    painter: QPainter, view: Viewport, projection: MapProjection, theme: Theme
) -> None:
    """Paint an arrow in the top right corner that points to true north at that position."""
    center = QPointF(view.width - 24, 34)
    lon, lat = projection.unproject_point(*view.to_map(center))
    x, y = view.to_screen(*projection.project_points([lon, lon], [lat - 1e-4, lat + 1e-4]))
    painter.save()
    painter.translate(center)
    painter.rotate(math.degrees(math.atan2(x[1] - x[0], y[0] - y[1])))
    painter.setPen(QColor(theme.text))
    painter.drawText(QRectF(-10, -28, 20, 16), Qt.AlignmentFlag.AlignCenter, "N")
    for side, fill_color in ((-1, theme.text), (1, theme.base)):
        painter.setBrush(QColor(fill_color))
        painter.drawPolygon([QPointF(0, -10), QPointF(6 * side, 12), QPointF(0, 7)])
    painter.restore()


def paint_attribution(painter: QPainter, view: Viewport, text: str, theme: Theme) -> None:
    """Paint `text` in the bottom right corner of `view`."""
    if not text:
        return
    original_font = painter.font()
    small_font = derive_font(original_font, 0.85)
    metrics = QFontMetricsF(small_font)
    rect = QRectF(0, 0, metrics.horizontalAdvance(text) + 12, metrics.height() + 2)
    rect.moveBottomRight(QPointF(view.width, view.height))
    background_color = QColor(theme.base)
    background_color.setAlpha(190)
    painter.fillRect(rect, background_color)
    painter.setFont(small_font)
    painter.setPen(QColor(theme.muted_text))
    painter.drawText(rect, Qt.AlignmentFlag.AlignCenter, text)
    painter.setFont(original_font)
