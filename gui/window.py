"""The main window. It appears before NumPy, Numba and GDAL load, and the map is added later."""

import functools
import traceback
from pathlib import Path

from PySide6.QtCore import QMargins, QSize, Qt, QTimer
from PySide6.QtGui import QCloseEvent, QDragEnterEvent, QDropEvent, QIcon
from PySide6.QtWidgets import QApplication, QMainWindow, QMessageBox, QStackedWidget, QWidget

from geodbscan.runtime import Progress
from geodbscan_resources import ICON_PATH, RESOURCE_DIRECTORY

from .menus import MenuController
from .panels.welcome import WelcomePage
from .state.garbage_collection import GarbageCollector
from .state.preferences import Preferences
from .state.tasks import TaskRunner
from .widgets import dialogs
from .widgets.factories import create_vbox, get_dropped_paths
from .workspace import Workspace

_DEFAULT_SIZE = QSize(1440, 900)
_FRAME_MARGINS = QMargins(8, 40, 8, 8)


class MainWindow(QMainWindow):
    """The top-level window, which shows the welcome page until the first layer is opened."""

    def __init__(self, preferences: Preferences) -> None:
        QApplication.setStyle("Fusion")
        super().__init__()
        self.setWindowIcon(QIcon(str(ICON_PATH)))
        self.setAcceptDrops(True)
        self.setWindowTitle("geodbscan")
        self.workspace = Workspace(self, preferences)
        self.preferences = preferences
        self._is_quit_confirmed = False
        self.document = self.workspace.document
        self.menus = MenuController(self.workspace)
        self.welcome_page = WelcomePage(self.workspace.open_sample, self.workspace.prompt_to_open)
        self._pages = QStackedWidget()
        central_widget = QWidget()
        self._pages.addWidget(self.welcome_page)
        layout = create_vbox(self._pages)
        central_widget.setLayout(layout)
        layout.insertWidget(0, self.workspace.message_bar)
        layout.setStretch(1, 1)
        layout.setSpacing(0)
        self.setCentralWidget(central_widget)
        self.setStatusBar(self.workspace.status_bar)
        self.workspace.restore_theme()
        if not self.restoreGeometry(preferences.get_bytes("window/geometry")):
            self._fit_to_screen()

        self.document.layer_changed.connect(self._on_layer_changed)
        self.workspace.project_controller.status_changed.connect(self._update_title)
        self.document.ambiguity_raised.connect(
            functools.partial(dialogs.prompt_to_resolve_ambiguity, self)
        )

    def _fit_to_screen(self) -> None:
        """Take the default size, or all of a smaller screen, with room for the window's frame."""
        available_size = self.screen().availableSize()
        self.resize(available_size.boundedTo(_DEFAULT_SIZE))
        outer_size = _DEFAULT_SIZE.grownBy(_FRAME_MARGINS)
        if outer_size.boundedTo(available_size) != outer_size:
            self.setWindowState(Qt.WindowState.WindowMaximized)

    def finish_startup(self, path: Path | None) -> None:
        """Open `path`, if any, and load and compile in the background what a first result needs."""
        collector = GarbageCollector(self)  # Before any job, which could enable collection again.
        if path:
            self.workspace.open_paths([path])
        self.workspace.project_controller.offer_recovery()

        def on_warmed_up(_: None) -> None:
            self.workspace.canvas.ensurePolished()  # Builds the panels before a file needs them.
            collector.start()

        self.document.warmup_runner.submit(_run_warm_up, on_warmed_up)

    def report_bug(self, error: BaseException) -> None:
        """Print the traceback of `error`, and show it unless another bug report is open."""
        traceback.print_exception(error)
        if not any(box.detailedText() for box in self.findChildren(QMessageBox)):
            dialogs.show_bug_report(self, error)

    def _update_title(self) -> None:
        if layer := self.document.layer:
            projects = self.workspace.project_controller
            name = projects.path.name if projects.path else layer.name
            self.setWindowTitle(f"{name.replace('[*]', '[*][*]')}[*] – geodbscan")
            self.setWindowModified(projects.has_unsaved_work)

    def _on_layer_changed(self) -> None:
        assert self.document.layer
        layer = self.document.layer
        self._update_title()
        if len(layer.paths) == 1 and not layer.paths[0].is_relative_to(RESOURCE_DIRECTORY):
            self.preferences.add_recent_file(layer.paths[0])
        if self._pages.currentWidget() is self.welcome_page:
            self._pages.setCurrentIndex(
                self._pages.addWidget(self.workspace.dock_layout.central_widget)
            )
            self._pages.removeWidget(self.welcome_page)
            self.workspace.dock_layout.reset_layout()
            self.restoreState(self.preferences.get_bytes("window/layout"))
            self.workspace.dock_layout.side_dock.hide()
            self.workspace.dock_layout.add_cluster_actions(self.menus.cluster_actions)
            self.menus.panels_menu.addActions(
                [dock.toggleViewAction() for dock in self.workspace.dock_layout.docks]
            )
            self.workspace.set_street_map_visible(self.preferences.get_bool("street_map/on"))
            self.workspace.canvas.setFocus()
            self.document.layer_changed.emit()  # Panels created by this call missed the signal.

    def dragEnterEvent(self, event: QDragEnterEvent) -> None:
        if get_dropped_paths(event):
            event.acceptProposedAction()

    def dropEvent(self, event: QDropEvent) -> None:
        self.workspace.open_paths(get_dropped_paths(event), is_dropped=True)

    def _quit_after_export(self) -> None:
        """Close the window once the export succeeds. On failure it stays open to show the error."""
        self.workspace.export_controller.call_after_save(lambda: QTimer.singleShot(0, self.close))

    def _cancel_export_and_quit(self) -> None:
        self.document.export_runner.cancel()
        QTimer.singleShot(0, self.close)

    def quit_without_saving(self) -> None:
        self._is_quit_confirmed = True
        QTimer.singleShot(0, self, self.close)

    def closeEvent(self, event: QCloseEvent) -> None:
        if self.document.export_runner.is_busy:
            event.ignore()
            dialogs.ask_question(
                self,
                "A file is still being written.",
                "If you quit now, it is not saved. An older file of that name is kept.",
                {
                    "Finish, then quit": self._quit_after_export,
                    "Quit now": self._cancel_export_and_quit,
                },
            )
            return
        projects = self.workspace.project_controller
        if projects.has_unsaved_work and not self._is_quit_confirmed:
            event.ignore()
            projects.confirm_close(self.quit_without_saving)
            return
        projects.discard_work()
        for runner in self.findChildren(TaskRunner):
            runner.cancel()
        self.preferences.set_value("window/geometry", self.saveGeometry())
        if self.document.layer:
            self.preferences.set_value("window/layout", self.saveState())
        self.preferences.save()


def _run_warm_up(progress: Progress) -> None:
    progress.begin_stage("Starting")
    from geodbscan.warmup import warm_up_kernels

    from .map.render_context import warm_up_rendering

    warm_up_kernels(progress)
    warm_up_rendering(progress)
