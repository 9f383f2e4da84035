"""Charts that the window and the report both paint: the backtest's curves and the week grid."""

from collections.abc import Callable

import numpy as np
from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QPainter, QPaintEvent, QPen
from PySide6.QtWidgets import QWidget

from geodbscan.data.arrays import Int64Array
from geodbscan.data.backtest import Backtest
from geodbscan.formatting import POINT_NOUN, Noun
from geodbscan.report.news import format_zone_area

from ..theme import Theme, derive_font

type ChartPainter = Callable[[QPainter, QRectF], None]

_Align = Qt.AlignmentFlag
_WEEKDAY_INITIALS = "MTWTFSS"


class PaintedChart(QWidget):
    """A widget that a `ChartPainter` fills. It is hidden without one."""

    def __init__(self, accessible_name: str, min_height: int) -> None:
        super().__init__()
        self.setAccessibleName(accessible_name)
        self.setMinimumHeight(min_height)
        self._paint_chart: ChartPainter | None = None

    def show_chart(self, paint_chart: ChartPainter | None) -> None:
        self._paint_chart = paint_chart
        self.setVisible(paint_chart is not None)
        self.update()

    def paintEvent(self, event: QPaintEvent) -> None:
        if self._paint_chart:
            with QPainter(self) as painter:
                painter.setRenderHint(QPainter.RenderHint.Antialiasing)
                self._paint_chart(painter, QRectF(self.rect()))


def _draw_label(painter: QPainter, x: float, y: float, alignment: _Align, text: str) -> None:
    """Draw `text` centered on `y`, with the side that `alignment` names at `x`."""
    width = 400
    left = (
        x - width * {_Align.AlignLeft: 0, _Align.AlignHCenter: 0.5, _Align.AlignRight: 1}[alignment]
    )
    painter.drawText(QRectF(left, y - 20, width, 40), alignment | _Align.AlignVCenter, text)


def paint_week_grid(
    counts: Int64Array, color: str, theme: Theme, painter: QPainter, rect: QRectF
) -> None:
    """Paint `counts` (weekdays, hours), darker where they are higher."""
    painter.setFont(derive_font(painter.font(), 0.72))
    painter.setPen(QColor(theme.muted_text))
    text_height = painter.fontMetrics().height()
    grid = rect.adjusted(text_height, 0, 0, -text_height)
    width = grid.width() / 24
    height = grid.height() / 7
    fill = QColor(color)
    for (weekday, hour), count in np.ndenumerate(counts):
        fill.setAlphaF(0.06 + 0.94 * count / max(int(counts.max()), 1))
        left = grid.left() + hour * width
        painter.fillRect(
            QRectF(left, grid.top() + weekday * height, width - 0.5, height - 0.5), fill
        )
    for weekday, initial in enumerate(_WEEKDAY_INITIALS):
        y = grid.top() + (weekday + 0.5) * height
        _draw_label(painter, rect.left() + text_height / 2, y, _Align.AlignHCenter, initial)
    for hour in (0, 6, 12, 18):
        y = grid.bottom() + text_height / 2
        _draw_label(painter, grid.left() + hour * width, y, _Align.AlignLeft, f"{hour}:00")


def paint_backtest_curves(
    backtest: Backtest,
    is_in_meters: bool,
    theme: Theme,
    painter: QPainter,
    rect: QRectF,
    noun: Noun = POINT_NOUN,
) -> None:
    """Paint the share of later points against the area, for the clusters and for the grid."""
    areas = np.array([step.area_km2 for step in backtest.steps])
    shares = np.array([(step.hits, step.grid_hits) for step in backtest.steps]) / backtest.test_rows
    max_area = areas.max() or 1.0
    max_share = shares.max() or 1.0
    painter.setFont(derive_font(painter.font(), 0.9))
    text_height = painter.fontMetrics().height()
    plot = rect.adjusted(3.4 * text_height, text_height / 2, -4, -1.3 * text_height)
    for fraction in (0, 0.5, 1):
        y = plot.bottom() - fraction * plot.height()
        painter.setPen(QPen(QColor(theme.border), 0.6))
        painter.drawLine(QPointF(plot.left(), y), QPointF(plot.right(), y))
        painter.setPen(QColor(theme.muted_text))
        _draw_label(painter, plot.left() - 4, y, _Align.AlignRight, f"{fraction * max_share:.1%}")
    label_y = plot.bottom() + 0.75 * text_height
    _draw_label(painter, plot.left(), label_y, _Align.AlignLeft, "0")
    axis_title = "Area covered, down the ranking"
    _draw_label(painter, plot.center().x(), label_y, _Align.AlignHCenter, axis_title)
    area_text = format_zone_area(max_area, is_in_meters)
    _draw_label(painter, plot.right(), label_y, _Align.AlignRight, area_text)
    x = plot.left() + areas / max_area * plot.width()
    curves = (
        (f"Later {noun.plural} in the hot spots", QPen(QColor(theme.accent), 2)),
        ("In a plain grid", QPen(QColor(theme.muted_text), 1.4, Qt.PenStyle.DashLine)),
    )
    for index, (title, pen) in enumerate(curves):
        y_values = plot.bottom() - shares[:, index] / max_share * plot.height()
        painter.setPen(pen)
        painter.drawPolyline([*map(QPointF, x, y_values, strict=True)])
        legend_y = plot.bottom() - (2 - index) * text_height
        legend_x = plot.right() - 22
        painter.drawLine(QPointF(legend_x, legend_y), QPointF(plot.right(), legend_y))
        _draw_label(painter, legend_x - 5, legend_y, _Align.AlignRight, title)
