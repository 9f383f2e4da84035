"""Reuse of the previous file's settings for a file with the same columns."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from PySide6.QtCore import QObject

from geodbscan.settings import Settings

from ..panels.messages import MessageBar
from ..state.document import Document
from ..state.overlays import Overlay
from .exports import ExportController

if TYPE_CHECKING:
    from geodbscan.data.layer import Layer
    from geodbscan.read.reading_template import ReadingTemplate


class _FileSnapshot(NamedTuple):
    """The state of a file at the time that another one replaced it."""

    column_names: set[str]
    settings: Settings
    template: ReadingTemplate
    overlays: tuple[Overlay, ...]
    exported_path: Path | None


def _get_comparable_column_names(layer: Layer) -> set[str]:
    return {name.casefold() for name in layer.attributes.column_names} - {"fid", "original_wkt"}


class SettingsReusePrompt(QObject):
    """A prompt to apply the previous file's settings, filter and overlays to a matching file."""

    def __init__(
        self, document: Document, export_controller: ExportController, message_bar: MessageBar
    ) -> None:
        super().__init__(document)
        self._document = document
        self._export_controller = export_controller
        self._message_bar = message_bar
        self._snapshot: _FileSnapshot | None = None
        document.project_closing.connect(self._take_snapshot)
        document.result_changed.connect(self._prompt_to_reuse_settings)

    def _take_snapshot(self) -> None:
        self._snapshot = None
        if result := self._document.result:
            self._snapshot = _FileSnapshot(
                _get_comparable_column_names(result.layer),
                result.settings,
                result.reading_template,
                self._document.overlays,
                self._export_controller.exported_path,
            )

    def _prompt_to_reuse_settings(self) -> None:
        snapshot = self._snapshot
        result = self._document.result
        if not (snapshot and result):
            return
        self._snapshot = None
        is_plain_file = not (result.layer.result_metadata or self._document.is_from_project)
        has_same_columns = snapshot.column_names == _get_comparable_column_names(result.layer)
        if has_same_columns and is_plain_file:
            exported_path = snapshot.exported_path
            comparison = f", and compare with {exported_path.name}" if exported_path else ""
            question = (
                f"This file has the same columns. Keep the settings, filter and layers{comparison}?"
            )
            apply_snapshot = partial(self._apply_snapshot, snapshot, result.layer)
            self._message_bar.show_prompt(question, "Keep them", apply_snapshot)

    def _apply_snapshot(self, snapshot: _FileSnapshot, layer: Layer) -> None:
        previous_options = snapshot.template.options
        read_options = replace(
            layer.options, where=previous_options.where, within=previous_options.within
        )
        self._document.set_overlays(snapshot.overlays)
        # The previous file's date range would exclude exactly the new rows.
        settings = snapshot.settings.with_changes(
            previous=snapshot.exported_path, since=None, until=None
        )
        self._document.open_files(
            layer.paths, read_options, settings, template=snapshot.template, keeps_project=True
        )
