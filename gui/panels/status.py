"""The status bar."""

from PySide6.QtCore import QTimer
from PySide6.QtWidgets import QProgressBar, QStatusBar

from geodbscan.runtime.compilation import COMPILATION_MESSAGE, is_compiling

from ..state.document import Document
from ..widgets.factories import create_button, create_label

_TICK_MILLISECONDS = 100
_PROGRESS_DELAY_TICKS = 2  # A shorter task would end before its progress could be read.


class StatusBar(QStatusBar):
    """The cursor's coordinates, the map's projection and the progress of the running task."""

    def __init__(self, document: Document) -> None:
        super().__init__()
        self._document = document
        self._busy_ticks = 0
        self.coordinates_label = create_label(wrap=False)
        self._projection_label = create_label(wrap=False, muted=True)
        self.stage_label = create_label(wrap=False)
        self.coordinates_label.setMinimumWidth(
            self.fontMetrics().horizontalAdvance("88.88888° N, 188.88888° W  ")
        )
        self._progress_bar = QProgressBar(textVisible=False)
        self._progress_bar.setAccessibleName("Progress")
        self._progress_bar.setFixedSize(150, 12)
        self.cancel_button = create_button("Cancel", document.cancel_job)
        self.addWidget(self.coordinates_label)
        self.addWidget(self._projection_label)
        for widget in (self.stage_label, self._progress_bar, self.cancel_button):
            self.addPermanentWidget(widget)
        self.setFixedHeight(self.cancel_button.sizeHint().height() + 6)
        self._poll_timer = QTimer(self, interval=_TICK_MILLISECONDS)
        self._poll_timer.timeout.connect(self._update_progress)
        self._poll_timer.start()
        document.layer_changed.connect(self.coordinates_label.clear)
        document.result_changed.connect(self._update_projection_label)
        self._update_progress()

    def _update_projection_label(self) -> None:
        if projected := self._document.projected:
            datum = "WGS 84 · " if projected.projection.is_georeferenced else ""
            self._projection_label.setText(datum + projected.projection.name)

    def _update_progress(self) -> None:
        runner = next((runner for runner in self._document.runners if runner.is_busy), None)
        self._busy_ticks = self._busy_ticks + 1 if runner else 0
        for widget in (self.stage_label, self._progress_bar, self.cancel_button):
            widget.setVisible(self._busy_ticks > _PROGRESS_DELAY_TICKS)
        self.cancel_button.setEnabled(
            runner is not self._document.warmup_runner or self._document.read_runner.is_busy
        )
        if runner:
            stage, fraction = (COMPILATION_MESSAGE, None) if is_compiling() else runner.stage
            self.stage_label.setText(f"{stage or 'Working'}…")
            self._progress_bar.setRange(0, 0 if fraction is None else 100)
            self._progress_bar.setValue(round(100 * (fraction or 0)))
