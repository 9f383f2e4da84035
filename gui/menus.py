"""The menus and the toolbar."""

from collections.abc import Callable
from functools import partial
from typing import Any, Literal

from PySide6.QtCore import QObject, QSize, Qt
from PySide6.QtGui import QAction, QActionGroup, QKeySequence
from PySide6.QtWidgets import QMenu

from geodbscan import __version__
from geodbscan.report import definitions
from geodbscan_resources import SAMPLES

from .qt_text import escape_menu_text, format_tooltip
from .theme import create_icon
from .widgets import dialogs
from .workspace import Workspace

_StandardKey = QKeySequence.StandardKey

_ABOUT_PARAGRAPHS = (
    f"geodbscan {__version__}",
    "Exact DBSCAN and HDBSCAN in real meters, anywhere on Earth.",
    "Base map by Natural Earth. Place names from GeoNames (CC BY 4.0). Earthquakes by the USGS. "
    "Snow's map as digitized in PySAL.",
)
_HELP_PARAGRAPHS = (
    "Two points are neighbors when they lie within the radius of each other, along the ground.",
    definitions.CORE_POINT,
    definitions.BORDER_POINT,
    definitions.NOISE,
    definitions.SMALL_CLUSTERS,
    "On the map, drag to pan and scroll to zoom. With the keyboard, arrows pan, plus and minus "
    "zoom, Enter clicks at the center and Escape clears. F6 moves on to the next panel.",
)
_MAP_TOOLS = (  # (menu text, icon name, tooltip)
    (
        "&Pan",
        "hand-back-right-outline",
        "Drag to move the map. Click to select a cluster, and Shift-click to add one.",
    ),
    ("&Identify", "information-outline", "Click a point to see its attributes and neighbors."),
    ("&Measure", "ruler", "Click along a path to measure it on the ground. Right-click to end."),
    (
        "&Lasso",
        "lasso",
        "Drag around clusters to select them. Right-click to merge, split or drop.",
    ),
)
_STREET_MAP_TOOLTIP = (
    "Show OpenStreetMap under the points. The tile server learns which area you look at."
)


class MenuController(QObject):
    """The window's actions. `actions` is keyed by menu text, without ampersands or ellipses."""

    def __init__(self, workspace: Workspace) -> None:
        window = workspace.window
        document = workspace.document
        super().__init__(window)
        self._workspace = workspace
        self._document = document
        self.actions: dict[str, QAction] = {}
        self._enabled_predicates: dict[QAction, Callable[[], object]] = {}
        self._icon_names: dict[QAction, str] = {}
        menu_bar = window.menuBar()
        self._populate_file_menu(menu_bar.addMenu("&File"))
        self._populate_edit_menu(menu_bar.addMenu("&Edit"))
        self._populate_view_menu(menu_bar.addMenu("&View"))
        self._populate_layer_menu(menu_bar.addMenu("&Layer"))
        self._populate_help_menu(menu_bar.addMenu("&Help"))

        toolbar = window.addToolBar("Tools")
        toolbar.setObjectName("Tools")
        toolbar.setMovable(False)
        toolbar.setIconSize(QSize(18, 18))
        toolbar.setToolButtonStyle(Qt.ToolButtonStyle.ToolButtonTextBesideIcon)
        for action_names in (
            ("Open", "Save project", "Export", "Report"),
            ("Undo", "Redo"),
            ("Pan", "Identify", "Measure", "Lasso"),
            ("Filter", "Style", "Layers"),
            ("Zoom to all", "Street map"),
        ):
            toolbar.addActions([self.actions[name] for name in action_names])
            toolbar.addSeparator()
        for signal in (
            document.settings_changed,
            document.tables_changed,
            document.selection_changed,
            document.display_changed,
            document.overlays_changed,
            document.report_options_changed,
        ):
            signal.connect(self._update_enabled_states)
        document.theme_changed.connect(self._update_icons)
        self._update_enabled_states()

    def _add_action(
        self,
        menu: QMenu,
        text: str,
        callback: Callable[[], object],
        shortcut: Any = "",
        icon_name: str = "",
        enabled_if: Callable[[], object] | None = None,
    ) -> QAction:
        action = menu.addAction(text)
        name = text.replace("&", "").rstrip("…")
        self.actions[name] = action
        action.setShortcuts(
            shortcut if isinstance(shortcut, _StandardKey) else [QKeySequence(shortcut)]
        )
        action.setIconText(name)
        action.triggered.connect(lambda: callback())
        if icon_name:
            self._icon_names[action] = icon_name
        if enabled_if:
            self._enabled_predicates[action] = enabled_if
        return action

    def _has_layer(self) -> bool:
        return self._document.layer is not None

    def _has_current_result(self) -> bool:
        return self._document.is_result_current

    def _has_selected_clusters(self) -> bool:
        return self._document.is_result_current and bool(len(self._document.selected_clusters))

    def _populate_file_menu(self, menu: QMenu) -> None:
        workspace = self._workspace
        document = self._document
        export_controller = workspace.export_controller
        projects = workspace.project_controller
        add_action = partial(self._add_action, menu, enabled_if=self._has_current_result)
        add_action(
            "&Open…",
            workspace.prompt_to_open,
            _StandardKey.Open,
            "folder-open-outline",
            enabled_if=None,
        )
        self.recent_files_menu = menu.addMenu("Open &recent")
        menu.aboutToShow.connect(self.update_recent_files_menu)
        samples_menu = menu.addMenu("Open a &sample")
        for sample in SAMPLES.values():
            self._add_action(samples_menu, sample.title, partial(workspace.open_sample, sample))
        menu.addSeparator()
        add_project_action = partial(add_action, enabled_if=self._has_layer)
        save_action = add_project_action(
            "Sa&ve project", projects.save_project, _StandardKey.Save, "content-save-outline"
        )
        save_action.setIconText("Save")
        add_project_action("Save project &as…", projects.prompt_to_save_project, "Ctrl+Shift+S")
        add_project_action("Replace the &data…", workspace.prompt_to_replace_data)
        add_action("Co&mpare with an earlier result…", workspace.prompt_for_previous_result)
        add_action(
            "Stop compar&ing",
            partial(document.update_settings, previous=None),
            enabled_if=lambda: document.settings.previous,
        )
        menu.addSeparator()
        add_action("&Export…", export_controller.prompt_to_export, "Ctrl+E", "tray-arrow-down")
        add_action(
            "Re&port…",
            lambda: export_controller.prompt_to_save_report(workspace.canvas),
            "Ctrl+P",
            "file-document-outline",
            enabled_if=lambda: document.is_result_current and document.tables,
        )
        qgis_action = add_action("Open in Q&GIS", export_controller.open_result_in_qgis)
        qgis_action.setVisible(bool(export_controller.qgis_executable))
        add_action(
            "Save the QGIS p&lugin…", export_controller.prompt_to_save_plugin, enabled_if=None
        )
        menu.addSeparator()
        quit_action = add_action("&Quit", workspace.window.close, "Ctrl+Q", enabled_if=None)
        quit_action.setMenuRole(QAction.MenuRole.QuitRole)

    def _populate_edit_menu(self, menu: QMenu) -> None:
        document = self._document
        copy_code = self._workspace.export_controller.copy_reproduction_code
        redo = partial(document.undo, -1)
        add_action = partial(self._add_action, menu)
        add_action("&Undo", document.undo, _StandardKey.Undo, "undo", lambda: document.can_undo(1))
        add_action("&Redo", redo, _StandardKey.Redo, "redo", lambda: document.can_undo(-1))
        menu.addSeparator()
        add_edit_action = partial(add_action, enabled_if=self._has_selected_clusters)
        self.cluster_actions = [
            add_edit_action(
                "&Merge clusters",
                partial(self._edit_clusters, "merge"),
                "M",
                enabled_if=lambda: (
                    self._has_selected_clusters() and len(document.selected_clusters) > 1
                ),
            ),
            add_edit_action("&Split clusters…", partial(self._activate_tool, "split"), "S"),
            add_edit_action("Dr&op clusters", partial(self._edit_clusters, "drop"), "Delete"),
        ]
        for action in self.cluster_actions:  # The map and the cluster table add them.
            action.setShortcutContext(Qt.ShortcutContext.WidgetShortcut)
        menu.addSeparator()
        add_copy_action = partial(add_action, enabled_if=self._has_current_result)
        add_copy_action("Copy as &command", partial(copy_code, False), "Ctrl+Shift+C")
        add_copy_action("Copy as &Python", partial(copy_code, True), "Ctrl+Shift+P")
        menu.addSeparator()
        add_action(
            "&Deselect all", document.set_selection, "Ctrl+Shift+A", enabled_if=self._has_layer
        )
        add_action("Cancel the &work", document.cancel_job, "Ctrl+.")

    def _populate_view_menu(self, menu: QMenu) -> None:
        workspace = self._workspace
        document = self._document
        tool_group = QActionGroup(self)
        add_action = partial(self._add_action, menu, enabled_if=self._has_layer)
        for number, (text, icon_name, tooltip_text) in enumerate(_MAP_TOOLS, 1):
            activate_tool = partial(self._activate_tool, text[1:].lower())
            action = add_action(text, activate_tool, f"Ctrl+{number}", icon_name)
            _set_checkable(tool_group.addAction(action), number == 1, tooltip_text)
        menu.addSeparator()
        add_action("Zoom i&n", lambda: workspace.canvas.zoom_view(2), _StandardKey.ZoomIn)
        add_action("Zoom &out", lambda: workspace.canvas.zoom_view(0.5), _StandardKey.ZoomOut)
        add_action(
            "Zoom to &all",
            lambda: workspace.canvas.zoom_to_all(),
            "Ctrl+0",
            "fit-to-screen-outline",
        )
        add_action(
            "&Zoom to the selection",
            document.zoom_requested.emit,
            "Ctrl+J",
            enabled_if=lambda: len(document.selected_clusters) + len(document.selected_rows),
        )
        menu.addSeparator()
        street_map_action: QAction = add_action(
            "&Street map",
            lambda: workspace.set_street_map_visible(street_map_action.isChecked()),
            "Ctrl+B",
            "map-outline",
        )
        is_street_map_enabled = workspace.preferences.get_bool("street_map/on")
        _set_checkable(street_map_action, is_street_map_enabled, _STREET_MAP_TOOLTIP)
        add_action("Street map a&ddress…", workspace.prompt_for_tile_source, enabled_if=None)
        add_action("&Basemap file…", lambda: workspace.basemaps.prompt_for_file())
        add_action("Basemap addr&ess…", lambda: workspace.basemaps.prompt_for_address())
        add_action(
            "Remo&ve the basemap",
            lambda: workspace.basemaps.set_basemap(None),
            enabled_if=lambda: document.report_options.basemap,
        )
        menu.addSeparator()
        theme_menu = menu.addMenu("&Theme")
        theme_group = QActionGroup(self)
        current_theme = workspace.preferences.get_string("theme", "system")
        for name in ("system", "light", "dark"):
            action = self._add_action(
                theme_menu, f"&{name.capitalize()}", partial(workspace.set_theme, name)
            )
            _set_checkable(theme_group.addAction(action), name == current_theme)
        for text, shortcut, icon_name in (
            ("St&yle", "Ctrl+5", "palette-outline"),
            ("Laye&rs", "Ctrl+6", "layers-outline"),
        ):
            toggle_panel = partial(self._toggle_side_panel, text.replace("&", ""))
            add_action(text, toggle_panel, shortcut, icon_name)
        self.panels_menu = menu.addMenu("Pan&els")
        add_panel_action = partial(self._add_action, self.panels_menu, enabled_if=self._has_layer)
        add_panel_action("&Next panel", workspace.focus_next_panel, "F6")
        add_panel_action("&Reset the layout", lambda: workspace.dock_layout.reset_layout())
        self.panels_menu.addSeparator()

    def _populate_layer_menu(self, menu: QMenu) -> None:
        workspace = self._workspace
        document = self._document
        add_action = partial(self._add_action, menu, enabled_if=self._has_layer)
        add_suggest_action = partial(
            add_action, enabled_if=lambda: document.layer and document.settings.is_applicable("eps")
        )
        add_suggest_action(
            "Suggest &regions", partial(document.suggest_parameters, "regions"), "Ctrl+G"
        )
        add_suggest_action(
            "Suggest &hot spots", partial(document.suggest_parameters, "hotspots"), "Ctrl+Shift+G"
        )
        menu.addSeparator()
        add_action("&Filter…", workspace.open_filter_editor, "Ctrl+F", "filter-outline")
        add_action("A&dd a layer…", workspace.prompt_to_add_layers, "Ctrl+L", "layers-plus")
        menu.addSeparator()
        add_action("Reading &options…", workspace.prompt_for_read_options)
        add_action(
            "&Another layer of this file…",
            partial(document.reload_layer, layer=None),
            enabled_if=lambda: document.layer and document.layer.options.layer,
        )
        add_action("Re&load", document.reload_layer, _StandardKey.Refresh)

    def _populate_help_menu(self, menu: QMenu) -> None:
        show_help = partial(self._show_message_box, "How it works", _HELP_PARAGRAPHS)
        show_about = partial(self._show_message_box, "About geodbscan", _ABOUT_PARAGRAPHS)
        self._add_action(menu, "&How it works", show_help, _StandardKey.HelpContents)
        self._add_action(menu, "&About", show_about)

    def _toggle_side_panel(self, title: str) -> None:
        self._workspace.dock_layout.toggle_side_panel(title)

    def _edit_clusters(self, operation: Literal["merge", "drop"]) -> None:
        from .state.jobs import EditRequest

        self._document.edit_clusters(EditRequest(operation))

    def _activate_tool(self, tool_name: str) -> None:
        self._workspace.canvas.set_tool(tool_name)

    def update_recent_files_menu(self) -> None:
        """Rebuild the menu of recent files from the preferences."""
        self.recent_files_menu.clear()
        for path in self._workspace.preferences.recent_files:
            self.recent_files_menu.addAction(
                escape_menu_text(str(path)), partial(self._workspace.open_paths, [path])
            )
        self.recent_files_menu.setEnabled(not self.recent_files_menu.isEmpty())

    def _update_enabled_states(self) -> None:
        for action, is_enabled in self._enabled_predicates.items():
            action.setEnabled(bool(is_enabled()))

    def _update_icons(self) -> None:
        for action, icon_name in self._icon_names.items():
            action.setIcon(create_icon(icon_name, self._document.theme))

    def _show_message_box(self, title: str, paragraphs: tuple[str, ...]) -> None:
        dialogs.create_message_box(
            self._workspace.window, title, format_tooltip(*paragraphs)
        ).open()


def _set_checkable(action: QAction, is_checked: bool, tooltip_text: str = "") -> None:
    action.setCheckable(True)
    action.setChecked(is_checked)
    action.setToolTip(format_tooltip(tooltip_text) if tooltip_text else "")
