"""The choice of the user's basemap, for the map and its reports."""

from dataclasses import replace
from pathlib import Path

from PySide6.QtCore import QObject

from geodbscan.settings.basemaps import BASEMAP_SUFFIXES, BasemapSource, parse_basemap

from ..state.document import Document
from ..state.tasks import TaskRunner
from ..widgets.dialogs import prompt_for_fields
from .file_chooser import FileChooser

_ADDRESS_DESCRIPTION = (
    "An XYZ address such as https://tiles.example.org/{z}/{x}/{y}.png, whose terms allow a "
    "report to store its tiles. The server learns which areas you look at."
)


class BasemapController(QObject):
    def __init__(self, file_chooser: FileChooser, document: Document) -> None:
        super().__init__(file_chooser.window)
        self._file_chooser = file_chooser
        self._document = document
        self._runner = TaskRunner(self)

    def prompt_for_file(self) -> None:
        self._file_chooser.prompt_for_input_path("Basemap", BASEMAP_SUFFIXES, self.load_basemap)

    def prompt_for_address(self) -> None:
        prompt_for_fields(
            self._file_chooser.window,
            "Basemap address",
            _ADDRESS_DESCRIPTION,
            {"Address": ""},
            lambda address: self.set_basemap(parse_basemap(address.strip())),
        )

    def load_basemap(self, path: Path) -> None:
        """Read the file in the background, and make it the basemap if it is valid."""
        from geodbscan.read.basemaps.loading import load_basemap

        self._runner.submit(
            lambda progress: load_basemap(parse_basemap(path), progress),
            lambda _: self.set_basemap(parse_basemap(path)),
            self._document.show_error,
        )

    def set_basemap(self, source: BasemapSource | None) -> None:
        options = self._document.report_options
        self._document.set_report_options(replace(options, basemap=source))
