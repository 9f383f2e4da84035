"""Chart widgets and their shared style."""

import math
from typing import Any

import pyqtgraph as pg
from PySide6.QtCore import QPointF, Qt, Signal
from PySide6.QtGui import QMouseEvent

from geodbscan.data.arrays import AnyArray
from geodbscan.report.value_format import format_length

from ..theme import Theme

pg.setConfigOptions(antialias=True)


class LengthAxis(pg.AxisItem):  # type: ignore[misc]
    """An axis whose values are the base-10 logarithms of lengths."""

    in_meters = True

    def tickValues(self, low: float, high: float, size: float) -> list[tuple[float, list[float]]]:
        decades = range(math.floor(low), math.ceil(high) + 1)
        pixels_per_tick = 25 if self.orientation == "left" else 60
        ticks_per_decade = size / max(high - low, 1e-9) / pixels_per_tick
        mantissas = (1, 2, 5) if ticks_per_decade > 3 else (1, 3) if ticks_per_decade > 2 else (1,)
        labeled_decades = decades[:: math.ceil(1 / max(ticks_per_decade, 0.01))]
        ticks = [
            decade + math.log10(mantissa) for decade in labeled_decades for mantissa in mantissas
        ]
        return [(1, [tick for tick in ticks if low <= tick <= high])]

    def tickStrings(self, values: list[float], scale: float, spacing: float) -> list[str]:
        return [format_length(10**value, self.in_meters) for value in values]


class Chart(pg.PlotWidget):  # type: ignore[misc]
    """A plot without pan or zoom that reports left-button presses, drags and releases."""

    dragged = Signal(QPointF, bool)  # The position in data units, and whether the button is down.

    def __init__(self, accessible_name: str, **axes: Any) -> None:
        super().__init__(axisItems=axes, enableMenu=False)
        self.setAccessibleName(accessible_name)
        for widget in (self, self.viewport()):
            widget.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.hideButtons()
        self.setMouseEnabled(False, False)
        self.setMinimumSize(120, 90)
        self.getPlotItem().setContentsMargins(2, 8, 10, 2)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        is_pressed = bool(event.buttons() & Qt.MouseButton.LeftButton)
        if is_pressed or event.button() == Qt.MouseButton.LeftButton:
            scene_position = self.mapToScene(event.position().toPoint())
            self.dragged.emit(self.getViewBox().mapSceneToView(scene_position), is_pressed)

    mousePressEvent = mouseReleaseEvent = mouseDoubleClickEvent = mouseMoveEvent


class BarChart(Chart):
    """A compact bar chart of counts."""

    def __init__(self, accessible_name: str) -> None:
        super().__init__(accessible_name)
        self._bars = pg.BarGraphItem(x=[], height=[], width=0.8)
        self.addItem(self._bars)
        self.setFixedHeight(92)

    def show_bars(self, bar_labels: list[str], counts: AnyArray, theme: Theme) -> None:
        """Plot one bar per count, and label up to three of them on the bottom axis."""
        apply_chart_theme(self, theme)
        bar_count = len(counts)
        max_count = counts.max()
        pen = pg.mkPen(theme.accent if bar_count > 100 else None)
        self._bars.setOpts(x=range(bar_count), height=counts, brush=theme.accent, pen=pen)
        tick_twelfths = (2, 6, 10) if len(bar_labels[0]) < 8 else (3, 9)
        tick_indices = {bar_count * twelfths // 12 for twelfths in tick_twelfths}
        self.getAxis("bottom").setTicks([[(index, bar_labels[index]) for index in tick_indices]])
        self.getAxis("left").setTicks([[(0, "0"), (max_count, f"{max_count:,}")]])
        self.setRange(
            xRange=(-0.5, bar_count - 0.5), yRange=(0, max(max_count, 1) * 1.1), padding=0.02
        )


def apply_chart_theme(chart: Any, theme: Theme) -> None:
    """Set the background and axis colors of `chart`."""
    chart.setBackground(theme.base)
    for side in ("left", "bottom", "right"):
        chart.getAxis(side).setPen(theme.border)
        chart.getAxis(side).setTextPen(theme.muted_text)
