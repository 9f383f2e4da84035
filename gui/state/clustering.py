"""The jobs that keep the result, its tables and its test in step with the settings."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

from PySide6.QtCore import QObject

from geodbscan.errors import GeodbscanError, format_user_error
from geodbscan.settings import Length, Settings
from geodbscan.settings.labels import format_as_label

from .model import DocumentModel
from .settings_edits import (
    complete_changes,
    complete_method_changes,
    round_radius,
)

if TYPE_CHECKING:
    from geodbscan.pipeline import Pipeline
    from geodbscan.report.tables import ResultTables
    from geodbscan.result import Result

    from .jobs import EditRequest
    from .results import MapResult

# A drag lets clusterings this short finish, so that the map keeps moving.
_MAX_UNINTERRUPTED_SECONDS = 0.2


class ClusteringDocument(DocumentModel):
    """A document that clusters the layer that it has. `Document` adds reading and undo."""

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self._saved_result: Result | None = None
        self._is_minimum_user_set = False
        self._suggested_radius: Length | None = None
        self._last_radius_settings = Settings()  # To return to from the scan.

    def update_settings(self, **requested: Any) -> None:
        changes = complete_changes(self.settings, requested, self._suggested_radius)
        self._is_minimum_user_set |= changes.get("min_samples") is not None
        if self.settings.eps:
            self._last_radius_settings = self.settings
        changes = complete_method_changes(self.settings, changes, self._last_radius_settings)
        try:
            settings = self.settings.with_changes(**changes)
        except GeodbscanError as error:
            self.error_occurred.emit(format_user_error(error, format_as_label))
            self.settings_changed.emit()
            return
        if settings != self.settings or (
            self.map_result is None and not self.cluster_runner.is_busy
        ):
            self._request_result(settings)

    def set_radius(self, length: float) -> None:
        """Set eps to `length`, which is in metric units."""
        if self.projected is not None:
            metric = self.projected.prepared.metric
            self.update_settings(eps=round_radius(length, metric, self.settings.eps))

    def suggest_parameters(self, scale: str) -> None:
        minimum = self.settings.min_samples if self._is_minimum_user_set else None
        self.update_settings(eps=None, min_samples=minimum, scale=scale)

    def rename_cluster(self, cluster: int, text: str) -> None:
        """Name `cluster`. An empty `text` restores its generated name."""
        from .jobs import replace_user_name

        if (map_result := self.map_result) and self.is_result_current:
            run_job = partial(replace_user_name, map_result, cluster, text)
            self.cluster_runner.submit(
                run_job, lambda names: self.update_settings(name_at=names), self.show_error
            )

    def edit_clusters(self, request: EditRequest) -> None:
        """Merge, split or drop the selected clusters, and select what becomes of them."""
        from .jobs import edit_clusters

        def on_success(outcome: tuple[MapResult, list[int]]) -> None:
            edited, edited_labels = outcome
            self.significance_runner.cancel()
            self.table_runner.cancel()
            self._on_clustered(edited, edited_labels)

        if (map_result := self.map_result) and self.is_result_current:
            labels = [*map(int, self.selected_clusters)]
            run_job = partial(edit_clusters, map_result, request, labels)
            self.cluster_runner.submit(run_job, on_success, self.show_error)

    def build_tables(self) -> None:
        """Build the tables of the result in the background, and then start its test."""
        from .jobs import build_tables_after_drawing

        if self.map_result:
            run_job = partial(build_tables_after_drawing, self.map_result)
            self.table_runner.submit(run_job, self._on_tabulated, self.show_error)

    def start_significance_test(self) -> None:
        """Compute the p-values in the background, if the result still lacks them."""
        from .jobs import run_significance_test

        if (
            (map_result := self.map_result)
            and map_result.result.settings.simulations
            and map_result.nonsignificant_mask is None
        ):
            self.significance_runner.submit(
                partial(run_significance_test, map_result), self._on_tested, self.show_error
            )

    def set_dragging(self, is_dragging: bool) -> None:
        self.is_dragging = is_dragging
        if not is_dragging:
            self._request_result(self.settings)

    def _request_result(self, settings: Settings) -> None:
        from .jobs import drop_missing_layers, run_clustering

        pipeline = self._pipeline
        projected = self.projected
        should_inherit_colors = self.is_dragging
        if pipeline is None or projected is None:
            return
        if (saved := self._saved_result) and settings != saved.settings:
            settings = drop_missing_layers(settings, self.notices)
        self.settings = settings
        if self._pending_read_options:
            self.settings_changed.emit()
            return
        self.table_runner.cancel()
        self.significance_runner.cancel()

        def on_success(map_result: MapResult) -> None:
            if settings.eps is None:
                self._suggested_radius = map_result.result.settings.eps
            self._on_clustered(map_result)

        def on_failure(error: Exception) -> None:
            self._sync_with_result()
            self._on_error(error, lambda answer: self._on_answer(settings, answer))

        self.cluster_runner.submit(
            # The last result is looked up when the job starts, so that colors follow the newest.
            lambda progress: run_clustering(
                pipeline,
                settings,
                projected,
                self._get_last_result(pipeline),
                should_inherit_colors,
                saved,
                progress,
            ),
            on_success,
            on_failure,
            interrupt=not (
                should_inherit_colors
                and self.cluster_runner.last_duration_seconds < _MAX_UNINTERRUPTED_SECONDS
            ),
        )
        self.settings_changed.emit()

    def _get_last_result(self, pipeline: Pipeline) -> MapResult | None:
        map_result = self.map_result
        return (
            map_result
            if map_result and map_result.projected.unfiltered_layer is pipeline.layer
            else None
        )

    def _on_answer(self, settings: Settings, answer: Mapping[str, Any]) -> None:
        if answer.keys() <= vars(settings).keys():
            self._request_result(settings.with_changes(**answer))
        else:
            self._reread_layer(answer, settings)

    def _reread_layer(self, read_changes: Mapping[str, Any], settings: Settings) -> None:
        """Read the input again with other options, and cluster it with `settings`."""
        raise NotImplementedError

    def _on_clustered(self, map_result: MapResult, selected_labels: Sequence[int] = ()) -> None:
        from geodbscan.pipeline import PARTIAL_INPUT_NOTICE

        is_new = self.map_result is None or self.map_result.result is not map_result.result
        if self.map_result and is_new:
            old_result = self.map_result.result
            new_result = map_result.result
            if (
                old_result.settings.with_changes(name_at=new_result.settings.name_at)
                != new_result.settings
            ):
                self.selected_clusters = selected_labels
            if old_result.layer is not new_result.layer:
                self.selected_rows = ()
        self.map_result = map_result
        self.projected = map_result.projected
        if is_new:
            self.tables = None
        self._restore_presentation()
        self.display = self.display.reset_unavailable_columns(map_result.style_columns)
        self.result_changed.emit()
        if is_new:
            self.tables_changed.emit()
            self.selection_changed.emit()
        if is_new and map_result.result.layer.is_partial_result and not map_result.store.saved:
            self.error_occurred.emit(PARTIAL_INPUT_NOTICE)
        if self.is_result_current:
            self._sync_with_result()

    def _restore_presentation(self) -> None:
        """Take the style, layers and report options of the step that undo is moving to."""
        step = self.history.pending_step
        if step and self.result and self.result.settings == step.state.settings:
            self.display = step.state.display
            self.overlays = step.overlays
            self.report_options = step.state.report
            for signal in (
                self.overlays_changed,
                self.display_changed,
                self.report_options_changed,
            ):
                signal.emit()

    def _sync_with_result(self) -> None:
        if (
            (map_result := self.map_result)
            and map_result.has_inherited_colors
            and not self.is_dragging
        ):
            self._request_result(map_result.result.settings)  # Only for its own colors.
        elif map_result:
            self.settings = map_result.result.settings
            self.history.record_state(self.state, self.overlays)
            if self.tables is None:
                self.build_tables()
            else:
                self.start_significance_test()
        self.settings_changed.emit()

    def _on_tabulated(self, tables: ResultTables) -> None:
        self.tables = tables
        self.start_significance_test()
        self.tables_changed.emit()

    def _on_tested(self, outcome: tuple[MapResult, ResultTables]) -> None:
        self.map_result, self.tables = outcome
        self.result_changed.emit()
        self.tables_changed.emit()
