"""The time bar below the map."""

from functools import partial

from PySide6.QtCore import QTimer
from PySide6.QtWidgets import QWidget

from geodbscan.settings import Settings

from ..state.document import Document
from ..state.histogram import BinRange, TimeHistogram
from ..state.tasks import TaskRunner
from ..theme import create_icon
from ..widgets.factories import create_hbox, create_label, create_tool_button
from ..widgets.time_histogram import TimeHistogramView

_PLAYBACK_INTERVAL_MILLISECONDS = 160


class TimeBar(QWidget):
    """A time histogram whose window sets `since` and `until`, by dragging or by playback."""

    def __init__(self, document: Document) -> None:
        super().__init__()
        self._document = document
        self.runner = TaskRunner(self)
        self._cache_key = object()  # The inputs that the histogram was computed from.
        self.histogram: TimeHistogram | None = None
        self.histogram_view = TimeHistogramView(document)
        self.window_label = create_label(wrap=False)
        self.window_label.setFixedWidth(
            self.fontMetrics().horizontalAdvance("to 2024-01-31 00:00 ")
        )
        self.play_button = create_tool_button("Play through time")
        self.reset_button = create_tool_button("Show all times", self._clear_window)
        self.play_button.setCheckable(True)
        layout = create_hbox(
            self.play_button, self.histogram_view, self.window_label, self.reset_button, margin=5
        )
        self.setLayout(layout)
        layout.setStretch(1, 1)
        self._playback_timer = QTimer(self, interval=_PLAYBACK_INTERVAL_MILLISECONDS)
        self._playback_timer.timeout.connect(self._advance_playback)
        self.play_button.toggled.connect(self._set_playing)
        self.histogram_view.pressed.connect(lambda: self.play_button.setChecked(False))
        self.histogram_view.window_changed.connect(self._apply_window)
        document.settings_changed.connect(self._update_histogram)
        document.theme_changed.connect(self._update_icons)
        self._update_icons()
        self.hide()

    def _update_icons(self) -> None:
        self.play_button.setIcon(
            create_icon("pause" if self.play_button.isChecked() else "play", self._document.theme)
        )
        self.reset_button.setIcon(create_icon("close", self._document.theme))

    def _update_histogram(self) -> None:
        pipeline = self._document.pipeline
        result = self._document.result
        settings = result.settings.with_changes(since=None, until=None) if result else Settings()
        cache_key = (pipeline, settings.time and settings.list_preparation_values())
        if cache_key != self._cache_key:
            self._cache_key = cache_key
            self.runner.cancel()
            self.play_button.setChecked(False)
            if pipeline and settings.time:
                self.runner.submit(
                    partial(TimeHistogram.from_pipeline, pipeline, settings),
                    self._show_histogram,
                    self._document.show_error,
                )
            else:
                self._show_histogram(None)
        self._show_current_window()

    def _show_histogram(self, histogram: TimeHistogram | None) -> None:
        self.histogram = histogram
        self.setVisible(histogram is not None)
        if histogram:
            # The last edge is exclusive, so subtract 1 ms.
            time_range = (histogram.edges[[0, -1]] - [0, 1]).astype("M8[ms]")
            first_date, last_date = time_range.astype("M8[D]").astype(str)
            self.histogram_view.counts = histogram.counts
            self.histogram_view.axis_labels = (first_date, last_date)
        self._show_current_window()

    def _show_current_window(self) -> None:
        if self.histogram:
            settings = self._document.settings
            self.histogram_view.span = self.histogram.find_bin_range(settings)
            self.histogram_view.update()
            lines = (settings.since, settings.until and f"to {settings.until}")
            self.window_label.setText("\n".join(filter(None, lines)) or "All times")
            self.reset_button.setEnabled(any(lines))

    def _apply_window(self, window: BinRange) -> None:
        """Set `since` and `until` from `window`, unless it has no rows to cluster."""
        if self.histogram and self.histogram.counts[slice(*window)].any():
            self._document.update_settings(**self.histogram.to_window_options(window))

    def _clear_window(self) -> None:
        self.play_button.setChecked(False)
        self._document.update_settings(since=None, until=None)

    def _set_playing(self, is_playing: bool) -> None:
        self._update_icons()
        self._document.set_dragging(is_playing)
        if not is_playing:
            self._playback_timer.stop()
            return
        start, stop = self.histogram_view.span
        bar_count = len(self.histogram_view.counts)
        if stop == bar_count:
            # Restart from the first bar. Without a window, use a tenth of the time range.
            window_size = stop - start if start else max(bar_count // 10, 1)
            self._seek_nonempty_window(0, window_size)
        self._playback_timer.start()

    def _advance_playback(self) -> None:
        if not self._document.cluster_runner.is_busy:
            start, stop = self.histogram_view.span
            self._seek_nonempty_window(start + 1, stop - start)

    def _seek_nonempty_window(self, min_start: int, window_size: int) -> None:
        """Apply the first window with rows that starts at or after `min_start`, or stop playing."""
        counts = self.histogram_view.counts
        for start in range(min_start, len(counts) - window_size + 1):
            if counts[start : start + window_size].any():
                self._apply_window((start, start + window_size))
                return
        self.play_button.setChecked(False)
