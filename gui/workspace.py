"""The handlers of the window's commands, and the objects that they operate on."""

import functools
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from PySide6.QtCore import QObject, Qt
from PySide6.QtWidgets import QApplication, QMainWindow

from geodbscan.errors import GeodbscanError
from geodbscan.project.state import PROJECT_SUFFIX
from geodbscan.settings import Settings
from geodbscan.settings.basemaps import TileServer
from geodbscan.settings.distances import build_distance_changes
from geodbscan_resources import Sample

from .files.basemaps import BasemapController
from .files.exports import ExportController
from .files.file_chooser import FileChooser
from .files.projects import ProjectController
from .files.settings_reuse import SettingsReusePrompt
from .panels.messages import MessageBar
from .panels.status import StatusBar
from .state.document import Document
from .state.overlays import Overlay
from .state.preferences import Preferences
from .theme import apply_theme, build_style_sheet
from .widgets import dialogs

if TYPE_CHECKING:
    from geodbscan.data.layer import Layer

    from .dock_layout import DockLayout
    from .map.canvas import MapCanvas


class Workspace(QObject):
    """The owner of a window's document, file dialogs, exports, map and panels."""

    def __init__(self, window: QMainWindow, preferences: Preferences) -> None:
        super().__init__(window)
        self.window = window
        self.preferences = preferences
        self.document = Document(window)
        self.message_bar = MessageBar(self.document)
        self.status_bar = StatusBar(self.document)
        self.file_chooser = FileChooser(window, preferences)
        self.basemaps = BasemapController(self.file_chooser, self.document)
        self.export_controller = ExportController(
            self.file_chooser, self.document, self.message_bar
        )
        self.project_controller = ProjectController(
            self.file_chooser, self.document, preferences, self.message_bar
        )
        self.export_controller.exported.connect(self.project_controller.mark_exported)
        self.document.tables_cancelled.connect(self._offer_to_build_tables)
        SettingsReusePrompt(self.document, self.export_controller, self.message_bar)
        QApplication.styleHints().colorSchemeChanged.connect(self.restore_theme)
        self.document.shapes_dropped.connect(self._prompt_to_add_or_cluster)

    @functools.cached_property
    def dock_layout(self) -> DockLayout:
        """The map and the panels, created on first use because their imports are slow."""
        from .dock_layout import DockLayout

        layout = DockLayout(
            self.window,
            self.document,
            self.preferences,
            self.prompt_to_add_layers,
            self.prompt_for_network,
        )
        layout.canvas.coordinates_changed.connect(self.status_bar.coordinates_label.setText)
        return layout

    @property
    def canvas(self) -> MapCanvas:
        return self.dock_layout.canvas

    def open_paths(self, paths: Sequence[Path], is_dropped: bool = False) -> None:
        """Open a project or input files, after asking about unsaved work."""
        projects = self.project_controller
        project_paths = [path for path in paths if path.suffix.lower() == PROJECT_SUFFIX]
        if not project_paths:
            self.document.open_files(paths, is_dropped=is_dropped, guard=projects.confirm_close)
        elif len(project_paths) == 1:
            projects.open_project(project_paths[0])
        else:
            self.message_bar.show_warning("Open one project at a time.")

    def open_sample(self, sample: Sample) -> None:
        """Open a bundled sample with its preset settings."""
        settings = Settings.from_mapping(sample.settings)
        guard = self.project_controller.confirm_close
        self.document.open_files(sample.path, settings=settings, guard=guard)

    def prompt_to_open(self) -> None:
        """Prompt for a project or input files, and open them."""
        self.file_chooser.prompt_for_input_paths(
            "Open a project, or one or several layers", self.open_paths, includes_projects=True
        )

    def prompt_to_replace_data(self) -> None:
        self.file_chooser.prompt_for_input_paths("Choose the new data", self.document.replace_data)

    def _offer_to_build_tables(self) -> None:
        self.message_bar.show_prompt(
            "Canceled, so the tables, outlines and labels of this result are missing.",
            "Build them",
            self.document.build_tables,
        )

    def prompt_to_add_layers(self) -> None:
        """Prompt for files and add them to the map as overlays."""
        self.file_chooser.prompt_for_input_paths("Add layers to the map", self.document.add_layers)

    def prompt_for_network(self) -> None:
        """Prompt for a line layer, add it as an overlay and measure distances along it."""

        def set_network(layer: Layer) -> None:
            self.document.update_settings(
                **build_distance_changes("network", Overlay.from_layer(layer, ()).reference)
            )

        add_network = functools.partial(self.document.add_layers, on_added=set_network)
        self.file_chooser.prompt_for_input_paths(
            "Choose a layer of lines", lambda paths: add_network(paths[:1])
        )

    def prompt_for_previous_result(self) -> None:
        """Prompt for a saved result to compare the current one with."""
        title = "Choose the GeoPackage of an earlier result"
        self.file_chooser.prompt_for_input_paths(
            title, lambda paths: self.document.update_settings(previous=paths[0])
        )

    def open_filter_editor(self) -> None:
        self.dock_layout.filter_editor.edit_filter()

    def _prompt_to_add_or_cluster(self, layer: Layer) -> None:
        """Ask whether a dropped line or polygon layer is an overlay or the new input."""
        document = self.document
        dialogs.ask_question(
            self.window,
            f"{layer.name} holds lines or polygons.",
            "Show them with the clusters, or cluster them in place of the open file?",
            {
                "Add as a layer": lambda: document.add_layers(layer.paths, layer.options),
                "Cluster them": lambda: document.open_files(
                    layer.paths, layer.options, guard=self.project_controller.confirm_close
                ),
            },
        )

    def restore_theme(self) -> None:
        """Apply the theme stored in the preferences."""
        self.set_theme(self.preferences.get_string("theme", "system"))

    def set_theme(self, name: str) -> None:
        """Apply and store the theme `name`: "system", "light" or "dark"."""
        self.preferences.set_value("theme", name)
        theme = apply_theme(name)
        self.document.set_theme(theme)
        self.window.setStyleSheet(build_style_sheet(theme))

    def set_street_map_visible(self, is_visible: bool) -> None:
        """Show or hide the street map, and store that state in the preferences."""
        self.preferences.set_value("street_map/on", is_visible)
        tile_url = self.preferences.get_string("street_map/address")
        attribution = self.preferences.get_string("street_map/attribution")
        try:
            self.canvas.set_tile_server(
                TileServer.from_url_template(tile_url, attribution) if is_visible else None
            )
        except GeodbscanError as error:
            self.document.show_error(error)

    def prompt_for_tile_source(self) -> None:
        """Prompt for the street map's XYZ URL template and attribution, and store them."""

        def save_tile_source(tile_url: str, attribution: str) -> None:
            # Raises if the URL is invalid, which keeps the dialog open.
            TileServer.from_url_template(tile_url)
            self.preferences.set_value("street_map/address", tile_url)
            self.preferences.set_value("street_map/attribution", attribution)
            self.set_street_map_visible(self.preferences.get_bool("street_map/on"))

        description = (
            "An XYZ address such as https://tiles.example.org/{z}/{x}/{y}.png. Leave it empty "
            "for OpenStreetMap."
        )
        initial_values = {
            "Address": self.preferences.get_string("street_map/address"),
            "Attribution": self.preferences.get_string("street_map/attribution"),
        }
        dialogs.prompt_for_fields(
            self.window, "Street map address", description, initial_values, save_tile_source
        )

    def prompt_for_read_options(self) -> None:
        """Prompt for read options, and reload the input with them."""
        if layer := self.document.layer:
            dialogs.prompt_for_read_options(
                self.window,
                layer.options,
                layer.attributes.column_names,
                self.document.reload_layer,
            )

    def focus_next_panel(self) -> None:
        """Move the keyboard focus to the next visible one of the map and the three docks."""
        layout = self.dock_layout
        focused_widget = self.window.focusWidget()
        focus_targets = [
            (panel, target)
            for panel, target in (
                (layout.canvas, layout.canvas),
                (layout.settings_panel, layout.settings_panel.min_samples_spin_box),
                (layout.bottom_tabs, layout.bottom_tabs),
                (layout.side_tabs, layout.side_tabs),
            )
            if panel.isVisible()
        ]
        focused_indices = (
            index
            for index, (panel, _) in enumerate(focus_targets)
            if focused_widget and panel.isAncestorOf(focused_widget)
        )
        current_index = next(focused_indices, -1)
        _, next_target = focus_targets[(current_index + 1) % len(focus_targets)]
        next_target.setFocus(Qt.FocusReason.TabFocusReason)
