"""The document: its input, its filters, its layers and its undo."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from geodbscan.project.display import COLOR_BY_CLUSTER
from geodbscan.runtime import Progress
from geodbscan.settings import ReadOptions, Settings
from geodbscan.settings.report_options import ReportOptions

from .clustering import ClusteringDocument
from .history import History
from .overlays import Overlay, add_overlay_layers
from .settings_edits import apply_time_filters

if TYPE_CHECKING:
    from geodbscan.data.layer import Layer
    from geodbscan.project.files import Project
    from geodbscan.read.reading_template import ReadingTemplate

    from .jobs import OpenedLayer

# Takes the function that goes on to replace the open project, and calls it or not.
type CloseGuard = Callable[[Callable[[], None]], None]


def _proceed_at_once(proceed: Callable[[], None]) -> None:
    proceed()


class Document(ClusteringDocument):
    """The state of one window."""

    def open_files(
        self,
        inputs: Path | Sequence[Path],
        read_options: ReadOptions | None = None,
        settings: Settings | None = None,
        is_dropped: bool = False,
        template: ReadingTemplate | None = None,
        keeps_project: bool = False,
        guard: CloseGuard = _proceed_at_once,
    ) -> None:
        """Open `inputs` in the background. `settings` take precedence over stored ones.

        With `keeps_project`, the layers, style and history stay. `guard` runs after the reading.
        """
        paths = [inputs] if isinstance(inputs, Path) else list(inputs)
        options = read_options or ReadOptions()
        initial_settings = settings or Settings()
        may_be_added = is_dropped and self.layer and len(paths) == 1

        def run_job(progress: Progress) -> OpenedLayer | Layer:
            progress.begin_stage("Starting")
            from geodbscan.read.reading_template import read_layer_like

            from .jobs import open_layer

            layer = read_layer_like(paths, options, template, progress)
            if may_be_added and not layer.geometry.has_only_points:
                return layer
            opened = open_layer(layer, initial_settings, settings is None, progress)
            if template:  # New data replaces the old only if the settings work on it.
                opened.pipeline.run(opened.settings, progress)
            return opened

        def show_opened(opened: OpenedLayer) -> None:
            if not keeps_project:
                self._start_project(opened)
            self._show_layer(opened)

        def on_success(outcome: OpenedLayer | Layer) -> None:
            if isinstance(outcome, tuple):
                guard(partial(show_opened, outcome))
            else:
                self.shapes_dropped.emit(outcome)

        def on_answer(answer: Mapping[str, Any]) -> None:
            new_settings = Settings.from_mapping(vars(initial_settings) | dict(answer))
            new_options = ReadOptions.from_mapping(vars(options) | dict(answer))
            self.open_files(
                paths,
                new_options,
                settings if new_settings == initial_settings else new_settings,
                is_dropped,
                template,
                keeps_project,
                guard,
            )

        def on_failure(error: Exception) -> None:
            self._abandon_pending_read()
            self._on_error(error, on_answer)

        self._abandon_pending_read()
        self.read_runner.submit(run_job, on_success, on_failure)

    def open_project(self, project: Project, on_opened: Callable[[], object]) -> None:
        """Read the files of `project` in the background, and restore all of its state."""
        from .project_loading import open_project

        def on_success(outcome: tuple[OpenedLayer, tuple[Overlay, ...]]) -> None:
            opened, overlays = outcome
            state = project.state
            self._start_project(opened)
            self.is_from_project = True
            self.overlays = overlays
            self.display = state.display
            self.report_options = state.report
            self._show_layer(opened)
            self._is_minimum_user_set = state.settings.min_samples is not None
            if state.view:
                self.view_requested.emit(state.view)
            on_opened()

        def on_answer(answer: Mapping[str, Any]) -> None:
            state = replace(
                project.state,
                read_options=ReadOptions.from_mapping(
                    {**vars(project.state.read_options), **answer}
                ),
                settings=Settings.from_mapping({**vars(project.state.settings), **answer}),
            )
            self.open_project(project._replace(state=state), on_opened)

        self._abandon_pending_read()
        self.read_runner.submit(
            partial(open_project, project),
            on_success,
            lambda error: self._on_error(error, on_answer),
        )

    def replace_data(self, paths: Sequence[Path]) -> None:
        """Read `paths` in place of the input, and keep the rest of the project."""
        from geodbscan.read.reading_template import ReadingTemplate

        if layer := self.layer:
            result = self.result
            template = ReadingTemplate(layer.options, layer.overridden_crs, lambda: layer)
            template = result.reading_template if result else template
            row_filters = ReadOptions(where=template.options.where, within=template.options.within)
            self.open_files(
                paths, row_filters, self.settings, template=template, keeps_project=True
            )

    def reload_layer(self, **changes: Any) -> None:
        """Read the same file with other options, and keep the settings that still make sense."""
        if self.layer:
            paths = self.layer.paths
            read_options = replace(self._pending_read_options or self.layer.options, **changes)
            if changes.keys() <= {"where", "within", "encoding", "decimal"}:
                self._reload_rows(paths, read_options, self.settings)
            elif "layer" in changes:  # Another layer has other columns and positions.
                self.open_files(paths, read_options, keeps_project=True)
            else:
                settings = self.settings
                if (
                    self.projected
                    and not self.projected.prepared.is_georeferenced
                    and read_options.crs
                ):
                    settings = settings.with_changes(metric=None, eps=None)
                self.open_files(paths, read_options, settings, keeps_project=True)

    def update_filters(
        self, read_options: Mapping[str, Any], time_filters: Mapping[str, Any]
    ) -> None:
        """Change both kinds of filter in one step."""
        if self.layer:
            settings = apply_time_filters(self.settings, time_filters)
            options = replace(self.layer.options, **read_options)
            if options == (self._pending_read_options or self.layer.options):
                self._request_result(settings)
            else:
                self._reload_rows(self.layer.paths, options, settings)

    def add_layers(
        self,
        paths: Sequence[Path],
        read_options: ReadOptions | None = None,
        on_added: Callable[[Layer], None] = lambda _: None,
    ) -> None:
        """Add each of `paths` as an overlay, and call `on_added` with the first."""
        from .jobs import read_overlay

        if not (paths and (input_layer := self.layer)):
            return
        options = read_options or ReadOptions()

        def on_success(layer: Layer) -> None:
            if layer.paths not in (
                overlay.layer.paths for overlay in self.overlays if overlay.layer.options == options
            ):
                self.set_overlays(add_overlay_layers(self.overlays, [layer]))
            self.layer_added.emit(layer)
            on_added(layer)
            self.add_layers(paths[1:])

        def on_answer(answer: Mapping[str, Any]) -> None:
            self.add_layers(paths, ReadOptions.from_mapping(vars(options) | dict(answer)), on_added)

        run_job = partial(read_overlay, paths[0], options, input_layer)
        self.overlay_runner.submit(
            run_job, on_success, lambda error: self._on_error(error, on_answer)
        )

    def _reload_rows(
        self, paths: Sequence[Path], read_options: ReadOptions, settings: Settings
    ) -> None:
        """Read the rows again. Settings that change meanwhile take effect with them."""
        if read_options != self._pending_read_options:
            self._pending_read_options = None
            self.cluster_runner.cancel()
            self.open_files(paths, read_options, settings, keeps_project=True)
            self._pending_read_options = read_options
        self._request_result(settings)

    def _abandon_pending_read(self) -> None:
        """Keep the current rows, and apply to them what the user changed meanwhile."""
        if self._pending_read_options:
            self._pending_read_options = None
            if self.map_result and (
                self.history.is_move_pending or self.map_result.result.settings == self.settings
            ):
                self._sync_with_result()
            else:
                self._request_result(self.settings)

    def can_undo(self, steps: int) -> bool:
        return self.history.can_move(-steps) and not self.is_dragging

    def undo(self, steps: int = 1) -> None:
        """Undo `steps` changes of the project. A negative number redoes."""
        if self.layer and self.can_undo(steps):
            state = self.history.move_position(-steps)
            if (state.inputs, state.read_options) == (self.layer.paths, self.layer.options):
                self.read_runner.cancel()
                self._pending_read_options = None
                self._request_result(state.settings)
            else:
                self._pending_read_options = None
                self._reload_rows(state.inputs, state.read_options, state.settings)

    def cancel_job(self) -> None:
        """Cancel the most important job that is running."""
        runner = next(
            (
                runner
                for runner in self.runners
                if runner.is_busy and runner is not self.warmup_runner
            ),
            None,
        )
        if runner:
            runner.cancel()
        if runner is self.cluster_runner:
            self._sync_with_result()
        elif runner is self.read_runner:
            self._abandon_pending_read()
        elif runner is self.table_runner:
            self.tables_cancelled.emit()
        elif runner is self.significance_runner:
            self.tables_changed.emit()

    def _reread_layer(self, read_changes: Mapping[str, Any], settings: Settings) -> None:
        if layer := self.layer:
            options = replace(layer.options, **read_changes)
            self.open_files(layer.paths, options, settings, keeps_project=True)

    def _start_project(self, opened: OpenedLayer) -> None:
        """Forget all that belongs to the open file. The map's style stays, where it fits."""
        layer = opened.pipeline.layer
        self.project_closing.emit()
        self._is_minimum_user_set = False
        self.history = History()
        self.is_from_project = False
        self.overlays = add_overlay_layers((), opened.overlay_layers)
        self.report_options = ReportOptions()
        if not (self.layer and self.layer.attributes.schema == layer.attributes.schema):
            self.display = self.display.reset_missing_columns(())._replace(
                color_by=COLOR_BY_CLUSTER, size_by="", toggled_table_columns=frozenset()
            )

    def _show_layer(self, opened: OpenedLayer) -> None:
        column_names = opened.pipeline.layer.attributes.column_names
        self.display = self.display.reset_missing_columns(column_names)
        self._pipeline = opened.pipeline
        self._saved_result = opened.saved_result
        self.projected = opened.projected
        self.notices = opened.notices
        if not self._pending_read_options:
            self.settings = opened.settings
        self._pending_read_options = None
        self._last_radius_settings = Settings()
        self.map_result = self.tables = None
        self.significance_runner.cancel()
        self.is_dragging = False
        self.selected_clusters = self.selected_rows = ()
        for signal in (
            self.layer_changed,
            self.overlays_changed,
            self.result_changed,
            self.tables_changed,
            self.selection_changed,
        ):
            signal.emit()
        self._request_result(self.settings)
