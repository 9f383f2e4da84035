"""The panel with the k-distance chart and the radius sweep chart."""

import math
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import QPointF, Qt
from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QWidget

from geodbscan.data.palette import CLUSTER_COLORS
from geodbscan.methods.dbscan import count_clusters_and_noise
from geodbscan.methods.suggestions import KDistanceCurve, get_k_distance_curve
from geodbscan.report.value_format import format_length
from geodbscan.settings import Length
from geodbscan.settings.configs import DbscanConfig

from ..qt_text import format_tooltip
from ..state.document import Document
from ..state.tasks import TaskRunner
from ..widgets.charts import Chart, LengthAxis, apply_chart_theme
from ..widgets.factories import create_hbox, create_label, create_vbox

_SWEEP_RADIUS_COUNT = 25
_NOISE_COLOR = CLUSTER_COLORS[5]
_K_DISTANCE_TOOLTIP = "Points under the line are core points. The knee is where dense places end."
_SWEEP_TOOLTIP = "A level stretch means that the clusters do not hang on the exact radius."
_DRAG_TOOLTIP = "Drag the line to set the radius."


class RadiusChartsPanel(QWidget):
    """Two charts of the effect of the radius, each with a draggable line at the current radius."""

    def __init__(self, document: Document) -> None:
        super().__init__()
        self._document = document
        self.runner = TaskRunner(self)
        self._cache_key: object = None  # The inputs that the charts were computed from.
        self._pending_radii: list[float] = []
        # (cluster count, noise fraction) by radius.
        self.sweep_results: dict[float, tuple[int, float]] = {}
        self._length_axes = (LengthAxis("left"), LengthAxis("bottom"))
        self.k_distance_chart = Chart("Sorted k-distances", left=self._length_axes[0])
        self.sweep_chart = Chart("Clusters and noise by radius", bottom=self._length_axes[1])
        self.k_distance_chart.getAxis("bottom").setTicks(
            [[(percentage, f"{percentage}%") for percentage in range(0, 101, 25)]]
        )
        self.k_distance_chart.setXRange(0, 100, 0.03)
        self.sweep_chart.showAxis("right")
        self._k_distance_curve = self.k_distance_chart.plot()
        self._cluster_count_curve = self.sweep_chart.plot()
        self._noise_curve = self.sweep_chart.plot()
        self._knee_marker = pg.ScatterPlotItem(size=9)
        self._knee_label = pg.TextItem(anchor=(1.1, 1.2))
        self._knee_label.setZValue(1)
        self.k_distance_chart.addItem(self._knee_marker)
        self.k_distance_chart.addItem(self._knee_label, ignoreBounds=True)
        self.radius_lines = (
            self._add_radius_line(self.k_distance_chart, is_vertical=False),
            self._add_radius_line(self.sweep_chart, is_vertical=True),
        )

        self._k_distance_title = create_label(wrap=False)
        sweep_title = create_label(
            "Clusters (left) and share of noise (dashed), by radius", wrap=False
        )
        self.k_distance_chart.setToolTip(format_tooltip(_K_DISTANCE_TOOLTIP, _DRAG_TOOLTIP))
        self.sweep_chart.setToolTip(format_tooltip(_SWEEP_TOOLTIP, _DRAG_TOOLTIP))
        for title in (self._k_distance_title, sweep_title):
            title.setMinimumWidth(1)
        layout = create_hbox(
            create_vbox(self._k_distance_title, self.k_distance_chart),
            create_vbox(sweep_title, self.sweep_chart),
            margin=6,
        )
        layout.setStretch(0, 1)
        layout.setStretch(1, 1)
        self.setLayout(layout)
        document.settings_changed.connect(self._update_charts)
        document.tables_changed.connect(self._update_charts)
        document.theme_changed.connect(self._apply_theme)
        self._apply_theme()

    def _add_radius_line(self, chart: Chart, is_vertical: bool) -> Any:
        """Add a line at the current radius to `chart`, and let a click or drag set the radius."""
        line = pg.InfiniteLine(angle=90 if is_vertical else 0)
        document = self._document
        chart.addItem(line, ignoreBounds=True)
        chart.setCursor(
            Qt.CursorShape.SizeHorCursor if is_vertical else Qt.CursorShape.SizeVerCursor
        )

        def on_dragged(position: QPointF, is_pressed: bool) -> None:
            if line.isVisible():
                log_min, log_max = chart.viewRange()[0 if is_vertical else 1]
                if is_pressed:
                    document.set_dragging(True)
                log_radius = position.x() if is_vertical else position.y()
                document.set_radius(10 ** min(max(log_radius, log_min), log_max))
                if not is_pressed:
                    document.set_dragging(False)

        chart.dragged.connect(on_dragged)
        return line

    def _apply_theme(self) -> None:
        theme = self._document.theme
        for chart in (self.k_distance_chart, self.sweep_chart):
            apply_chart_theme(chart, theme)
        for curve in (self._k_distance_curve, self._cluster_count_curve):
            curve.setPen(theme.accent, width=2)
        self._noise_curve.setPen(_NOISE_COLOR, width=2, style=Qt.PenStyle.DashLine)
        self.sweep_chart.getAxis("left").setTextPen(theme.accent)
        self.sweep_chart.getAxis("right").setTextPen(_NOISE_COLOR)
        self._knee_marker.setBrush(theme.base)
        self._knee_marker.setPen(theme.accent, width=2)
        self._knee_label.setColor(theme.muted_text)
        self._knee_label.fill = pg.mkBrush(theme.base)
        for line in self.radius_lines:
            line.setPen(theme.text, width=2)

    def showEvent(self, event: QShowEvent) -> None:
        self._update_charts()

    def _update_charts(self) -> None:
        """Move the radius lines, and start the next background computation if one is due."""
        document = self._document
        map_result = document.map_result
        if map_result is None or not document.is_result_current:
            self.runner.cancel()  # Frees the CPU for the clustering that the map is waiting for.
        requested_eps = document.settings.eps
        eps = (
            map_result
            and requested_eps
            and map_result.store.prepared.metric.to_units_unchecked(requested_eps)
        )
        for line in self.radius_lines:
            line.setVisible(bool(eps))
            if eps:
                line.setValue(math.log10(eps))
        if map_result is None:
            self._clear_charts()
        elif (
            document.is_result_current
            and document.tables
            and self.isVisible()
            and not self.runner.is_busy
        ):
            prepared = map_result.store.prepared
            settings = map_result.result.settings
            clustering_input = map_result.store.input
            if not (settings.eps and clustering_input.distance.is_available):
                self._clear_charts()
                return
            config = DbscanConfig.from_settings(settings)
            cache_key = prepared, replace(config, eps=Length(0))
            if cache_key != self._cache_key:
                self._clear_charts()
                in_meters = bool(prepared.metric.unit)
                plot_curve = partial(self._plot_k_distances, cache_key, in_meters, eps or 1)
                curve_task = partial(
                    get_k_distance_curve, clustering_input.search, config.min_samples
                )
                self.runner.submit(curve_task, plot_curve, document.show_error)
            elif self._pending_radii or (eps and eps not in self.sweep_results):
                if eps and eps not in (*self.sweep_results, *self._pending_radii[:1]):
                    # The curve must cross the radius line at the map's cluster count.
                    self._pending_radii.insert(0, eps)
                radius = self._pending_radii[0]
                sweep_task = partial(count_clusters_and_noise, clustering_input, config, radius)
                self.runner.submit(sweep_task, self._add_sweep_result, document.show_error)

    def _clear_charts(self, cache_key: object = None) -> None:
        self._cache_key = cache_key
        self._pending_radii = []
        self.sweep_results = {}
        for item in (
            self._k_distance_curve,
            self._cluster_count_curve,
            self._noise_curve,
            self._knee_marker,
        ):
            item.setData([], [])
        self._knee_label.setText("")

    def _plot_k_distances(
        self, cache_key: object, in_meters: bool, eps: float, curve: KDistanceCurve
    ) -> None:
        """Plot `curve` and its knee, and start the sweep over the plotted range of radii."""
        self._clear_charts(cache_key)
        self._k_distance_title.setText(
            f"Radius at which each point has {curve.min_samples:,} neighbors, sorted"
        )
        for axis in self._length_axes:
            axis.in_meters = in_meters
        distances = curve.distances
        unstacked_distances = curve.unstacked_distances
        log_min, log_max = np.log10(
            np.quantile(unstacked_distances, [0.01, 0.998])
            if len(unstacked_distances)
            else [eps, eps]
        )
        log_min = min(log_min, math.log10(eps) - 0.3)
        log_max = max(log_max, math.log10(eps) + 0.3)
        sample_indices = np.linspace(0, len(distances) - 1, 400).astype(int)
        log_distances = np.log10(
            np.clip(distances[sample_indices], 10 ** (log_min - 1), 10 ** (log_max + 1))
        )
        self._k_distance_curve.setData(100 * (sample_indices + 1) / len(distances), log_distances)
        self.k_distance_chart.setYRange(log_min, log_max, 0.04)
        self.sweep_chart.setXRange(log_min, log_max, 0.02)
        if knee := curve.knee:
            knee_x = 100 * np.searchsorted(distances, knee) / len(distances)
            knee_y = math.log10(knee)
            self._knee_marker.setData([knee_x], [knee_y])
            self._knee_label.setText(f"knee {format_length(knee, in_meters)}")
            self._knee_label.setPos(knee_x, knee_y)
        # Coarse to fine, so that the overall shape appears early.
        radii = np.logspace(log_min, log_max, _SWEEP_RADIUS_COUNT).tolist()
        self._pending_radii = list(dict.fromkeys(radii[::8] + radii[::4] + radii[::2] + radii))
        self._update_charts()

    def _add_sweep_result(self, sweep_result: tuple[int, float]) -> None:
        """Plot the cluster count and noise fraction of the first pending radius."""
        self.sweep_results[self._pending_radii.pop(0)] = sweep_result
        radii = sorted(self.sweep_results)
        cluster_counts, noise_fractions = np.array(
            [self.sweep_results[radius] for radius in radii]
        ).T
        y_max = max(cluster_counts.max(), 4)
        self._cluster_count_curve.setData(np.log10(radii), cluster_counts)
        self._noise_curve.setData(np.log10(radii), noise_fractions * y_max)
        self.sweep_chart.setYRange(0, y_max, 0.06)
        self.sweep_chart.getAxis("right").setTicks(
            [[(y_max * percentage / 100, f"{percentage}%") for percentage in (0, 50, 100)]]
        )
        self.sweep_chart.getAxis("left").setTicks(
            [[(count, f"{count:,}") for count in (0, int(y_max) // 2, int(y_max))]]
        )
        self._update_charts()
