"""File dialogs."""

from collections.abc import Callable
from pathlib import Path

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QFileDialog, QWidget

from geodbscan.project.state import PROJECT_SUFFIX
from geodbscan.read.registry import FORMATS

from ..state.preferences import Preferences


class FileChooser:
    """A source of non-blocking file dialogs that start in the most recently used directory."""

    def __init__(self, window: QWidget, preferences: Preferences) -> None:
        self.window = window
        self._preferences = preferences

    def prompt_for_input_paths(
        self,
        title: str,
        on_selected: Callable[[list[Path]], object],
        includes_projects: bool = False,
    ) -> None:
        """Prompt for one or more existing files, and pass their paths to `on_selected`."""
        format_patterns = {
            input_format.name: " ".join(f"*{suffix}" for suffix in input_format.suffixes)
            for input_format in FORMATS
        }
        if includes_projects:
            format_patterns = {"Projects": f"*{PROJECT_SUFFIX}"} | format_patterns
        name_filters = {
            "All that can be read": " ".join(format_patterns.values()),
            **format_patterns,
            "All files": "*",
        }
        dialog = self._create_dialog(title, on_selected)
        dialog.setFileMode(QFileDialog.FileMode.ExistingFiles)
        dialog.setNameFilters([f"{name} ({pattern})" for name, pattern in name_filters.items()])
        dialog.open()

    def prompt_for_input_path(
        self, title: str, titles_by_suffix: dict[str, str], on_selected: Callable[[Path], object]
    ) -> None:
        """Prompt for one existing file with any of the suffixes."""
        dialog = self._create_dialog(title, lambda paths: on_selected(paths[0]))
        dialog.setFileMode(QFileDialog.FileMode.ExistingFile)
        patterns = " ".join(f"*{suffix}" for suffix in titles_by_suffix)
        dialog.setNameFilter(f"{' or '.join(titles_by_suffix.values())} ({patterns})")
        dialog.open()

    def prompt_for_output_path(
        self,
        title: str,
        default_stem: str,
        titles_by_suffix: dict[str, str],
        on_selected: Callable[[Path], object],
    ) -> None:
        """Prompt for an output path, and pass it to `on_selected`.

        The first key of `titles_by_suffix` is the default format. The dialog asks for confirmation
        before it accepts an existing file.
        """
        suffixes_by_filter = {
            f"{format_title} (*{suffix})": suffix
            for suffix, format_title in titles_by_suffix.items()
        }
        dialog = self._create_dialog(title, lambda paths: on_selected(paths[0]))
        default_suffix = next(iter(titles_by_suffix))
        dialog.setAcceptMode(QFileDialog.AcceptMode.AcceptSave)
        dialog.setNameFilters(list(suffixes_by_filter))
        # The dialog appends the suffix, so that its overwrite confirmation checks the final path.
        dialog.setDefaultSuffix(default_suffix)
        dialog.filterSelected.connect(
            lambda name_filter: dialog.setDefaultSuffix(suffixes_by_filter[name_filter])
        )
        dialog.selectFile(default_stem + default_suffix)
        dialog.open()

    def _create_dialog(
        self, title: str, on_selected: Callable[[list[Path]], object]
    ) -> QFileDialog:
        def on_files_selected(file_names: list[str]) -> None:
            self._preferences.set_value("folder", str(Path(file_names[0]).parent))
            on_selected([*map(Path, file_names)])

        directory = self._preferences.get_string("folder", str(Path.home()))
        dialog = QFileDialog(self.window, title, directory)
        dialog.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        dialog.filesSelected.connect(on_files_selected)
        return dialog
