"""The charts of a printed card."""

import numpy as np
from PySide6.QtCore import QRectF, Qt
from PySide6.QtGui import QColor, QPainter, QPen

from geodbscan.data.arrays import Int64Array
from geodbscan.report.profile import BarChart

from ..theme import LIGHT_THEME
from ..widgets.painted_charts import paint_week_grid
from .pages import TextBlock, to_html

CHART_WIDTH = 170
CHART_SPACING = 92  # From the top of one chart to that of the next.

_BAR_HEIGHT = 48


def paint_week_chart(counts: Int64Array, color: str, painter: QPainter) -> None:
    title = f"By day and hour, up to {counts.max():,}"
    TextBlock(f'<p class="faint small">{title}</p>', CHART_WIDTH).paint(painter)
    paint_week_grid(counts, color, LIGHT_THEME, painter, QRectF(0, 14, CHART_WIDTH, 78))


def paint_bar_chart(chart: BarChart, color: str, painter: QPainter) -> None:
    """Paint `chart`. A suppressed count is a hollow bar up to the threshold."""
    max_count = max(int(chart.counts.max()), chart.threshold, 1)
    title = f"{to_html(chart.title[:40])}, up to {max_count:,}"
    TextBlock(f'<p class="faint small">{title}</p>', CHART_WIDTH).paint(painter)
    painter.translate(0, 16)
    bar_spacing = CHART_WIDTH / len(chart.counts)
    bar_width = max(0.85 * bar_spacing, 0.4)
    painter.setPen(QPen(QColor(color), 0.6))
    painter.setBrush(Qt.BrushStyle.NoBrush)
    for index in np.flatnonzero(chart.counts).tolist():
        count = chart.counts[index]
        bar_height = _BAR_HEIGHT * (count if count > 0 else chart.threshold) / max_count
        bar = QRectF(index * bar_spacing, _BAR_HEIGHT - bar_height, bar_width, bar_height)
        if count > 0:
            painter.fillRect(bar, QColor(color))
        else:
            painter.drawRect(bar)
    painter.fillRect(QRectF(0, _BAR_HEIGHT, CHART_WIDTH, 0.6), QColor(LIGHT_THEME.muted_text))
    painter.translate(0, _BAR_HEIGHT + 2)
    for alignment, name in (("left", chart.names[0]), ("right", chart.names[-1])):
        TextBlock(f'<p class="faint small" align="{alignment}">{name}</p>', CHART_WIDTH).paint(
            painter
        )
    if (chart.counts < 0).any():
        note = f"<br>Hollow: fewer than {chart.threshold:,}"
        TextBlock(f'<p class="faint small">{note}</p>', CHART_WIDTH).paint(painter)
