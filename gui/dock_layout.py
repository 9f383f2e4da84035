"""The layout of the map and the docked panels. Importing this module loads the slow libraries."""

from collections.abc import Callable

from PySide6.QtCore import QObject, Qt
from PySide6.QtGui import QAction
from PySide6.QtWidgets import QDockWidget, QMainWindow, QTabWidget, QWidget

from .map.canvas import MapCanvas
from .panels.attributes import AttributesPanel
from .panels.backtest import BacktestPanel
from .panels.clusters import ClustersPanel
from .panels.details import DetailsPanel
from .panels.edits import EditsPanel
from .panels.filter_chips import FilterChips
from .panels.filter_editor import FilterEditor
from .panels.layers import LayersPanel
from .panels.notices import NoticesPanel
from .panels.outliers import OutliersPanel
from .panels.radius_charts import RadiusChartsPanel
from .panels.settings import SettingsPanel
from .panels.style import StylePanel
from .panels.time_bar import TimeBar
from .state.document import Document
from .state.preferences import Preferences
from .widgets.factories import create_scroll_area, create_vbox

_DockArea = Qt.DockWidgetArea
_SETTINGS_WIDTH = 262
_SIDE_WIDTH = 250
_MIN_BOTTOM_HEIGHT = 170


class DockLayout(QObject):
    """The owner of the map canvas, the panels and the left, right and bottom docks."""

    def __init__(
        self,
        window: QMainWindow,
        document: Document,
        preferences: Preferences,
        prompt_to_add_layers: Callable[[], None],
        prompt_for_network: Callable[[], None],
    ) -> None:
        super().__init__(window)
        self._window = window
        self._document = document
        self.canvas = MapCanvas(document, preferences.cache_directory)
        self.time_bar = TimeBar(document)
        self.central_widget = QWidget()
        self.filter_editor = FilterEditor(window, document)
        self.filter_chips = FilterChips(document, self.filter_editor.edit_filter)
        central_layout = create_vbox(self.filter_chips, self.canvas, self.time_bar)
        self.central_widget.setLayout(central_layout)
        central_layout.setStretch(1, 1)
        central_layout.setSpacing(0)
        self.layers_panel = LayersPanel(document, prompt_to_add_layers)
        self.settings_panel = SettingsPanel(document, prompt_for_network)
        self.radius_panel = RadiusChartsPanel(document)
        self.details_panel = DetailsPanel(document)
        self.style_panel = StylePanel(document)
        self.clusters_panel = ClustersPanel(document)
        self.edits_panel = EditsPanel(document)
        self.backtest_panel = BacktestPanel(document)
        self.outliers_panel = OutliersPanel(document)
        self.attributes_panel = AttributesPanel(document)
        self.notices_panel = NoticesPanel(document)

        self.side_tabs = _create_tab_widget(
            "Details, style and layers",
            {"Details": self.details_panel, "Style": self.style_panel, "Layers": self.layers_panel},
        )
        self.bottom_tabs = _create_tab_widget(
            "Charts and tables",
            {
                "Choose radius": self.radius_panel,
                "Clusters": self.clusters_panel,
                "Edits": self.edits_panel,
                "Backtest": self.backtest_panel,
                "Outliers": self.outliers_panel,
                "Attributes": self.attributes_panel,
                "Notices": self.notices_panel,
            },
        )
        for panel in (self.edits_panel, self.backtest_panel):
            self.bottom_tabs.setTabVisible(self.bottom_tabs.indexOf(panel), False)
        self.bottom_tabs.setCornerWidget(self.clusters_panel.controls)
        self.clusters_panel.controls.hide()
        self.bottom_tabs.currentChanged.connect(self._update_corner_controls)
        settings_area = create_scroll_area(self.settings_panel, fit_width=True)
        settings_area.setMinimumWidth(_SETTINGS_WIDTH)
        self.side_tabs.setMinimumWidth(_SIDE_WIDTH)
        self.docks = [
            _create_dock("Settings", settings_area),
            _create_dock("Selection and style", self.side_tabs),
            _create_dock("Charts and tables", self.bottom_tabs),
        ]
        _, self.side_dock, bottom_dock = self.docks
        vertical_title = QDockWidget.DockWidgetFeature.DockWidgetVerticalTitleBar
        bottom_dock.setFeatures(bottom_dock.features() | vertical_title)
        self._is_side_dock_automatic = False  # Whether only a selection has opened it.
        self.details_panel.profile_changed.connect(self._show_details)
        document.selection_changed.connect(self._hide_empty_details)
        document.layer_added.connect(lambda: self.show_side_panel(self.layers_panel))
        self.edits_panel.counts_changed.connect(self._update_edits_tab)
        self.notices_panel.count_changed.connect(self._update_notices_tab_title)
        document.result_changed.connect(self._update_tab_visibility)

    def reset_layout(self) -> None:
        """Reset the docks to their default positions and sizes."""
        window = self._window
        left_dock, right_dock, bottom_dock = self.docks
        window.setCorner(Qt.Corner.BottomLeftCorner, _DockArea.LeftDockWidgetArea)
        window.setCorner(Qt.Corner.BottomRightCorner, _DockArea.RightDockWidgetArea)
        for dock, area in (
            (left_dock, _DockArea.LeftDockWidgetArea),
            (right_dock, _DockArea.RightDockWidgetArea),
            (bottom_dock, _DockArea.BottomDockWidgetArea),
        ):
            dock.setFloating(False)
            window.addDockWidget(area, dock)
            dock.setVisible(dock is not right_dock)
        window.resizeDocks([left_dock], [_SETTINGS_WIDTH], Qt.Orientation.Horizontal)
        bottom_height = max(_MIN_BOTTOM_HEIGHT, window.height() * 26 // 100)
        window.resizeDocks([bottom_dock], [bottom_height], Qt.Orientation.Vertical)

    def add_cluster_actions(self, actions: list[QAction]) -> None:
        """Offer `actions` by key and context menu, on the map and in the cluster table."""
        for widget in (self.canvas, self.canvas.context_menu, self.clusters_panel.view):
            widget.addActions(actions)

    def show_side_panel(self, panel: QWidget) -> None:
        self._is_side_dock_automatic = False
        self.side_tabs.setCurrentWidget(panel)
        self._set_side_dock_visible(True)

    def toggle_side_panel(self, title: str) -> None:
        """Show the "Style" or the "Layers" panel, or hide it if it is showing."""
        panel = self.style_panel if title == "Style" else self.layers_panel
        if panel.isVisible():
            self._set_side_dock_visible(False)
        else:
            self.show_side_panel(panel)

    def _show_details(self) -> None:
        is_automatic = self._is_side_dock_automatic or self.side_dock.isHidden()
        self.show_side_panel(self.details_panel)
        self._is_side_dock_automatic = is_automatic

    def _hide_empty_details(self) -> None:
        document = self._document
        is_empty = not len(document.selected_clusters) + len(document.selected_rows)
        if is_empty and self._is_side_dock_automatic and self.details_panel.isVisible():
            self._set_side_dock_visible(False)

    def _set_side_dock_visible(self, is_visible: bool) -> None:
        layout = self._window.layout()
        assert layout
        if self.side_dock.isHidden() == is_visible:
            with self.canvas.keep_content_in_place():
                self.side_dock.setVisible(is_visible)
                if is_visible:
                    self._window.resizeDocks(
                        [self.side_dock], [_SIDE_WIDTH], Qt.Orientation.Horizontal
                    )
                layout.activate()

    def _update_corner_controls(self) -> None:
        is_current = self.bottom_tabs.currentWidget() is self.clusters_panel
        self.clusters_panel.controls.setVisible(is_current)

    def _update_edits_tab(self, edit_count: int, lapsed_count: int) -> None:
        index = self.bottom_tabs.indexOf(self.edits_panel)
        count_text = f"{edit_count - lapsed_count:,} of " if lapsed_count else ""
        self.bottom_tabs.setTabText(index, f"Edits ({count_text}{edit_count:,})")
        if self.bottom_tabs.isTabVisible(index) != bool(edit_count):
            self.bottom_tabs.setTabVisible(index, bool(edit_count))

    def _update_notices_tab_title(self, notice_count: int) -> None:
        title = f"Notices ({notice_count})" if notice_count else "Notices"
        self.bottom_tabs.setTabText(self.bottom_tabs.indexOf(self.notices_panel), title)

    def _update_tab_visibility(self) -> None:
        """Hide the tabs whose option does not apply to the current settings."""
        settings = self._document.settings
        for panel, is_applicable in (
            (self.radius_panel, settings.is_applicable("eps")),
            (self.outliers_panel, settings.is_applicable("outlier_scores")),
            (self.backtest_panel, bool(settings.backtest)),
        ):
            tab_index = self.bottom_tabs.indexOf(panel)
            if self.bottom_tabs.isTabVisible(tab_index) != is_applicable:
                self.bottom_tabs.setTabVisible(tab_index, is_applicable)
                if panel is self.backtest_panel:
                    self.bottom_tabs.setCurrentWidget(
                        panel if is_applicable else self.clusters_panel
                    )


def _create_tab_widget(accessible_name: str, panels_by_title: dict[str, QWidget]) -> QTabWidget:
    tabs = QTabWidget(documentMode=True)
    tabs.setAccessibleName(accessible_name)
    tabs.tabBar().setAccessibleName(accessible_name)
    for title, panel in panels_by_title.items():
        tabs.addTab(panel, title)
    return tabs


def _create_dock(title: str, content: QWidget) -> QDockWidget:
    dock = QDockWidget(title)
    dock.setObjectName(title)
    dock.setWidget(content)
    return dock
