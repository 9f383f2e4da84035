"""Export of results, tables and reports."""

import functools
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from PySide6.QtCore import QObject, Signal
from PySide6.QtWidgets import QApplication

from geodbscan.formatting import format_message
from geodbscan.runtime import Progress
from geodbscan.settings import code_generation
from geodbscan.settings.labels import format_as_label
from geodbscan.settings.report_options import ReportOptions, parse_extent
from geodbscan.write.output_file import AtomicOutputFile
from geodbscan.write.registry import OUTPUT_FORMATS, REPORT_FORMATS, TABLE_FORMATS
from geodbscan_resources import GEONAMES_CREDIT

from ..panels.messages import MessageBar
from ..state.document import Document
from ..state.tasks import TaskRunner
from .export_dialog import ExportDialog, ExportSubset, list_format_titles
from .file_chooser import FileChooser
from .qgis import find_qgis, open_in_qgis

if TYPE_CHECKING:
    from geodbscan.result import Result

    from ..map.canvas import MapCanvas
    from ..map.render_context import Scene


class ExportController(QObject):
    """The export commands. Files are written one at a time, on a worker thread."""

    exported = Signal(object)  # The `ProjectState` whose whole result was saved.

    def __init__(
        self, file_chooser: FileChooser, document: Document, message_bar: MessageBar
    ) -> None:
        super().__init__(file_chooser.window)
        self._file_chooser = file_chooser
        self._document = document
        self._message_bar = message_bar
        self.qgis_executable = find_qgis()
        self.exported_path: Path | None = None  # The GeoPackage that holds the current result.
        self._after_save_callback: Callable[[], object] | None = None
        self._has_failed = False
        self._preview_runner = TaskRunner(self)
        document.result_changed.connect(self._reset_exported_path)

    def call_after_save(self, callback: Callable[[], object]) -> None:
        """Call `callback` once no file is being written, unless the last write failed."""
        if self._document.export_runner.is_busy:
            self._after_save_callback = callback
        elif not self._has_failed:
            callback()

    def prompt_to_export(self) -> None:
        """Prompt for what to save, and then for a path."""
        if self._document.map_result:
            ExportDialog(self._file_chooser.window, self._document, self._prompt_for_subset_path)

    def _prompt_for_subset_path(
        self, subset: ExportSubset, suffix: str, suppress_below: int = 0
    ) -> None:
        map_result = self._document.map_result
        assert map_result
        result = map_result.result
        stem_suffix = {"all": "clusters", "visible": f"top{map_result.visible_mask.sum()}"}
        if subset not in ("visible", "table") and result.is_selection:
            result = result.without_top()
        if subset in ("selected", "noise"):
            selected_ids = map_result.store.cluster_ids[list(self._document.selected_clusters)]
            result = result.only(selected_ids if subset == "selected" else [-1])
        save_result = self._save_table if subset == "table" else self.export_result
        titles = list_format_titles(subset)
        if suppress_below and subset != "table":
            titles = {suffix: titles[suffix]}
        self._prompt_for_output_path(
            "Export",
            stem_suffix.get(subset, subset),
            {suffix: titles[suffix]} | titles,
            functools.partial(save_result, result, suppress_below=suppress_below),
        )

    def export_result(
        self, result: Result, path: Path, to_qgis: bool = False, suppress_below: int = 0
    ) -> None:
        """Write `result` to `path` in the background. With `to_qgis`, then open it in QGIS."""
        notices: list[str] = []
        input_paths = self._list_input_paths(result)
        state = self._document.state
        suffixes = (".kmz",) if suppress_below else OUTPUT_FORMATS

        def on_saved() -> None:
            if not (result.is_selection or suppress_below):
                self.exported.emit(state)
            current = self._document.result
            is_current = current and current.store is result.store and not result.is_selection
            if is_current and path.suffix.lower() == ".gpkg":
                self.exported_path = path
            keep_mask = result.cluster_table.compute_keep_mask(
                result.settings.top, result.settings.max_p, Progress()
            )
            saved_count = keep_mask.sum()
            if saved_count < result.store.cluster_count:
                self._message_bar.show_info(
                    f"Saved {path.name} with only the top {saved_count:,} clusters "
                    "and their points.",
                    "Export all…",
                    lambda: self._prompt_for_subset_path("all", path.suffix.lower()),
                )
            for notice in notices:
                self._message_bar.show_warning(format_message(notice, format_as_label))
            if to_qgis:
                self._launch_qgis(path)

        def write_output(progress: Progress) -> None:
            from geodbscan.write.export import export_output

            output_file = AtomicOutputFile(path, True, input_paths, suffixes)
            output = result.build_output(output_file.suffix, progress, suppress_below)
            notices.extend(export_output(output_file, output, progress))

        self._save_in_background(path, write_output, on_saved)

    def open_result_in_qgis(self) -> None:
        """Open the current result in QGIS. Prompt for an export first if it has no GeoPackage."""
        if self.exported_path and self.exported_path.exists():
            self._launch_qgis(self.exported_path)
        elif result := self._document.result:
            export_result = functools.partial(
                self.export_result, result.without_top(), to_qgis=True
            )
            titles = {".gpkg": OUTPUT_FORMATS[".gpkg"].title}
            self._prompt_for_output_path("Export", "clusters", titles, export_result)

    def _save_table(self, result: Result, path: Path, suppress_below: int) -> None:
        input_paths = self._list_input_paths(result)

        def write_table(progress: Progress) -> None:
            target = AtomicOutputFile(path, True, input_paths, TABLE_FORMATS)
            result.export_table(target, progress, suppress_below)

        self._save_in_background(path, write_table)

    def prompt_to_save_report(self, canvas: MapCanvas) -> None:
        """Preview a report of the scene on `canvas`, then prompt for a path and save it."""
        from ..report.saving import save_report
        from ..state.jobs import run_significance_test
        from .report_dialog import ReportDialog
        from .report_form import ReportForm

        current_scene = canvas.build_scene()
        if not (current_scene and current_scene.map_result):
            return
        map_result = current_scene.map_result
        input_paths = self._list_input_paths(map_result.result)

        def build_scene(progress: Progress) -> Scene:
            tested_result, tables = run_significance_test(map_result, progress)
            return current_scene._replace(map_result=tested_result, tables=tables)

        def write_report(options: ReportOptions, path: Path, progress: Progress) -> None:
            target = AtomicOutputFile(path, True, input_paths, REPORT_FORMATS)
            with target.stage_replacement() as staged_path:
                save_report(build_scene(progress), options, target.suffix, staged_path, progress)

        def prompt_for_path(options: ReportOptions, suffix: str) -> None:
            def start_writing(path: Path) -> None:
                self._save_in_background(path, functools.partial(write_report, options, path))

            self._document.set_report_options(options)
            titles = {suffix: REPORT_FORMATS[suffix]} | REPORT_FORMATS
            self._prompt_for_output_path("Save the report", "report", titles, start_writing)

        result = map_result.result
        form = ReportForm(
            self._document.report_options,
            result.settings,
            result.layer.attributes.column_names,
            parse_extent(canvas.compute_extent()),
        )
        window = self._file_chooser.window
        ReportDialog(window, self._preview_runner, build_scene, form, prompt_for_path)

    def prompt_to_save_plugin(self) -> None:
        """Prompt for a path and save the QGIS plugin as a ZIP archive."""
        from geodbscan.write.plugin import INSTALL_INSTRUCTIONS, write_plugin

        def save_plugin(path: Path) -> None:
            show_instructions = functools.partial(
                self._message_bar.show_info, f"Saved {path.name}. {INSTALL_INSTRUCTIONS}"
            )
            input_paths = self._document.list_open_files()
            self._save_in_background(
                path, lambda _: write_plugin(path, True, input_paths), show_instructions
            )

        self._file_chooser.prompt_for_output_path(
            "Save the QGIS plugin", "geodbscan-qgis", {".zip": "QGIS plugin"}, save_plugin
        )

    def copy_reproduction_code(self, as_python: bool) -> None:
        """Copy the Python code or shell command that reproduces the result to the clipboard."""
        result = self._document.result
        if not (result and result.layer.paths):
            return
        paths = result.layer.paths
        if saved_result := result.store.saved:
            paths = (Path(saved_result.metadata.source or "INPUT"),)
        generate_code = (
            code_generation.generate_python_code if as_python else code_generation.generate_command
        )
        QApplication.clipboard().setText(generate_code(paths, result.read_options, result.settings))
        description = "Python code" if as_python else "command"
        self._message_bar.show_info(f"Copied the {description} that gives this result.")

    def _list_input_paths(self, result: Result) -> list[Path]:
        """List the files that an export must not overwrite."""
        return [*result.input_files, *self._document.list_open_files()]

    def _reset_exported_path(self) -> None:
        result = self._document.result
        self.exported_path = result.layer.paths[0] if result and result.store.saved else None

    def _try_begin_save(self) -> bool:
        """Reset the state of the previous save, or warn and return False if it is still running."""
        if self._document.export_runner.is_busy:
            self._message_bar.show_warning(
                "Another file is still being written. Try again when it is done."
            )
            return False
        self._after_save_callback = None
        self._has_failed = False
        return True

    def _save_in_background(
        self,
        path: Path,
        write_file: Callable[[Progress], None],
        on_saved: Callable[[], object] | None = None,
    ) -> None:
        def on_success(_: None) -> None:
            # A CSV file cannot store the attribution, so the message includes it.
            tables = self._document.tables
            needs_attribution = path.suffix == ".csv" and tables and tables.attributions
            attribution = f" {GEONAMES_CREDIT}." if needs_attribution else ""
            if self.qgis_executable and path.suffix.lower() == ".gpkg":
                self._message_bar.show_info(
                    f"Saved {path.name}.", "Open in QGIS", lambda: self._launch_qgis(path)
                )
            else:
                self._message_bar.show_info(f"Saved {path.name} in {path.parent}.{attribution}")
            for callback in filter(None, (on_saved, self._after_save_callback)):
                callback()

        def on_error(error: Exception) -> None:
            self._has_failed = True
            self._document.show_error(error)

        if self._try_begin_save():
            self._document.export_runner.submit(write_file, on_success, on_error)

    def _launch_qgis(self, path: Path) -> None:
        try:
            open_in_qgis(self.qgis_executable or "qgis", path)
        except OSError as error:
            self._message_bar.show_warning(
                f"QGIS did not start ({error.strerror}). Open {path} from inside it."
            )

    def _prompt_for_output_path(
        self,
        title: str,
        stem_suffix: str,
        titles_by_suffix: dict[str, str],
        on_selected: Callable[[Path], object],
    ) -> None:
        assert self._document.layer
        input_stem = self._document.layer.paths[0].name.partition(".")[0]
        default_stem = f"{input_stem}_{stem_suffix}"
        self._file_chooser.prompt_for_output_path(
            title, default_stem, titles_by_suffix, on_selected
        )
