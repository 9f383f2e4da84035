"""The values and signals of a document. Everything on screen follows these signals."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from PySide6.QtCore import QObject, Signal

from geodbscan.errors import AmbiguousInputError, GeodbscanError, format_user_error
from geodbscan.project.display import DisplayOptions
from geodbscan.project.state import MapView, ProjectState
from geodbscan.settings import ReadOptions, Settings
from geodbscan.settings.labels import format_as_label
from geodbscan.settings.report_options import ReportOptions

from ..theme import LIGHT_THEME, Theme
from .history import History
from .overlays import Overlay
from .tasks import TaskRunner

if TYPE_CHECKING:
    from geodbscan.data.layer import Layer
    from geodbscan.pipeline import Pipeline
    from geodbscan.report.tables import ResultTables
    from geodbscan.result import Result

    from .projected_points import ProjectedPoints
    from .results import MapResult


class DocumentModel(QObject):
    """Use it on the GUI thread only. Outside a run, `settings` are those of the result."""

    project_closing = Signal()  # Another file is about to take the place of this one.
    layer_changed = Signal()
    settings_changed = Signal()
    result_changed = Signal()
    tables_changed = Signal()
    selection_changed = Signal()
    display_changed = Signal()
    report_options_changed = Signal()
    view_requested = Signal(object)  # A `MapView` for the map to show.
    tables_cancelled = Signal()
    overlays_changed = Signal()
    layer_added = Signal(object)
    theme_changed = Signal()
    zoom_requested = Signal()
    error_occurred = Signal(str)
    shapes_dropped = Signal(object)  # A layer, which the user may want to add or to cluster.
    # An `AmbiguousInputError`, and the callback for the answer's options.
    ambiguity_raised = Signal(object, object)

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self._pipeline: Pipeline | None = None
        self.projected: ProjectedPoints | None = None
        self.map_result: MapResult | None = None
        self.tables: ResultTables | None = None
        self.settings = Settings()
        self.display = DisplayOptions()
        self.overlays: tuple[Overlay, ...] = ()
        self.report_options = ReportOptions()
        self.view: MapView | None = None  # None while the map fits the data.
        self.theme = LIGHT_THEME
        self.history = History()
        self.notices: list[str] = []
        self.is_from_project = False  # Whether the state was opened from a project file.
        self.is_dragging = False
        self.selected_clusters: Sequence[int] = ()
        self.selected_rows: Sequence[int] = ()  # Of the layer.
        self._pending_read_options: ReadOptions | None = None  # While the file is read again.
        self.warmup_runner = TaskRunner(self)
        self.read_runner = TaskRunner(self)
        self.cluster_runner = TaskRunner(self)
        self.table_runner = TaskRunner(self)
        self.export_runner = TaskRunner(self)
        self.save_runner = TaskRunner(self)
        self.overlay_runner = TaskRunner(self)
        self.significance_runner = TaskRunner(self)

    @property
    def layer(self) -> Layer | None:
        return self._pipeline.layer if self._pipeline else None

    @property
    def result(self) -> Result | None:
        return self.map_result.result if self.map_result else None

    @property
    def pipeline(self) -> Pipeline | None:
        return self._pipeline

    @property
    def state(self) -> ProjectState:
        """The user's choices, as a serializable value."""
        layer = self.layer
        return ProjectState(
            tuple(layer.paths) if layer else (),
            layer.options if layer else ReadOptions(),
            self.settings,
            self.display,
            tuple(overlay.to_state() for overlay in self.overlays),
            self.report_options,
            self.view,
        )

    def list_open_files(self) -> list[Path]:
        """List the files of the input and of the map's layers, which no export may replace."""
        layers = filter(None, (self.layer, *(overlay.layer for overlay in self.overlays)))
        return [file for layer in layers for file in layer.files]

    @property
    def runners(self) -> tuple[TaskRunner, ...]:
        """The runners that the status bar reports on, most important first."""
        return (
            self.export_runner,
            self.save_runner,
            self.warmup_runner,
            self.read_runner,
            self.overlay_runner,
            self.cluster_runner,
            self.table_runner,
            self.significance_runner,
        )

    @property
    def is_result_current(self) -> bool:
        """Whether the result on screen is the one that the settings ask for."""
        is_changing = self.cluster_runner.is_busy or self.is_dragging or self._pending_read_options
        return self.map_result is not None and not is_changing

    @property
    def filter_expression(self) -> str | None:
        """The attribute filter that is in force or pending."""
        return (self._pending_read_options or self.layer.options).where if self.layer else None

    def set_selection(self, clusters: Sequence[int] = (), rows: Sequence[int] = ()) -> None:
        self.selected_clusters = clusters
        self.selected_rows = rows
        self.selection_changed.emit()

    def set_display(self, **changes: Any) -> None:
        self.display = self.display._replace(**changes)
        self._record_presentation()
        self.display_changed.emit()

    def set_overlays(self, overlays: Sequence[Overlay]) -> None:
        self.overlays = tuple(overlays)
        self._record_presentation()
        self.overlays_changed.emit()

    def set_report_options(self, options: ReportOptions) -> None:
        self.report_options = options
        self._record_presentation()
        self.report_options_changed.emit()

    def toggle_categorical(self, name: str) -> None:
        """Toggle a column's numbers between categories and amounts."""
        self.set_display(toggled_columns=self.display.toggled_columns ^ {name})

    def set_theme(self, theme: Theme) -> None:
        self.theme = theme
        self.theme_changed.emit()

    def show_error(self, error: Exception) -> None:
        """Show a user error as a message, and raise any other for the crash report."""
        if not isinstance(error, GeodbscanError | MemoryError):
            raise error
        self.error_occurred.emit(format_user_error(error, format_as_label))

    def _record_presentation(self) -> None:
        """Record an undo step now, unless a result is on its way, which will."""
        if self.is_result_current and not self.read_runner.is_busy:
            self.history.record_state(self.state, self.overlays)

    def _on_error(self, error: Exception, on_answer: Callable[[Mapping[str, Any]], None]) -> None:
        if isinstance(error, AmbiguousInputError):
            self.ambiguity_raised.emit(error, on_answer)
        else:
            self.show_error(error)
