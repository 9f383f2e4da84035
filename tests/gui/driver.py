"""A test driver that operates the real window through simulated user input."""

import time
from pathlib import Path

import numpy as np
from PySide6.QtCore import QEvent, QMimeData, QPoint, QPointF, Qt, QUrl
from PySide6.QtGui import QColor, QDropEvent, QImage
from PySide6.QtWidgets import QApplication, QDialog, QFileDialog, QMessageBox

from geodbscan_gui.dock_layout import DockLayout
from geodbscan_gui.files.export_dialog import ExportDialog
from geodbscan_gui.state.document import Document
from geodbscan_gui.state.preferences import Preferences
from geodbscan_gui.state.tasks import TaskRunner
from geodbscan_gui.widgets.folding_section import FoldingSection
from geodbscan_gui.window import MainWindow

LEFT_BUTTON = Qt.MouseButton.LeftButton


class AppDriver:
    """A window with its preferences in `directory`. Each action waits for its background tasks."""

    def __init__(self, qtbot, directory: Path):
        QApplication.setAttribute(Qt.ApplicationAttribute.AA_DontUseNativeDialogs)
        self.qtbot = qtbot
        self.directory = directory
        self.window: MainWindow = MainWindow(Preferences(directory))
        self.document: Document = self.window.document
        self.window.setWindowState(Qt.WindowState.WindowNoState)
        self.window.resize(1280, 720)
        self.window.show()

    @property
    def workbench(self) -> DockLayout:
        return self.window.workspace.dock_layout

    @property
    def cluster_and_noise_counts(self) -> tuple[int, int]:
        summary = self.document.map_result.summary
        return summary["clusters"], summary["noise"]

    @property
    def message_text(self) -> str:
        """The text of the message bar, or an empty string if it is hidden."""
        message_bar = self.window.workspace.message_bar
        return message_bar.text_label.text() if message_bar.isVisible() else ""

    def wait_until_idle(self):
        """Process events until every task runner of the window is idle."""

        def is_idle():
            QApplication.processEvents()
            QApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)
            runners: list[TaskRunner] = self.window.findChildren(TaskRunner)
            return all(runner.is_idle for runner in runners)

        # `qtbot.waitUntil` disconnects a timer at each poll. That takes a pooled Qt mutex and then
        # the GIL, and so can deadlock with a worker that lays out text and takes them in reverse.
        deadline = time.monotonic() + 120
        while not is_idle():
            assert time.monotonic() < deadline, "a task runner is still busy after 120 s"
            time.sleep(0.005)

    def open_file(self, path, **settings):
        """Open `path`, then apply `settings` as a separate change."""
        self.document.open_files(path)
        self.wait_until_idle()
        if settings:
            self.document.update_settings(**settings)
            self.wait_until_idle()

    def drop_files(self, *paths):
        mime_data = QMimeData()
        mime_data.setUrls([QUrl.fromLocalFile(path) for path in paths])
        action = Qt.DropAction.CopyAction
        modifier = Qt.KeyboardModifier.NoModifier
        self.window.dropEvent(QDropEvent(QPointF(), action, mime_data, LEFT_BUTTON, modifier))
        self.wait_until_idle()

    def trigger_action(self, name):
        """Trigger the menu action `name`, which must be enabled."""
        action = self.window.menus.actions[name]
        assert action.isEnabled()
        action.trigger()
        self.wait_until_idle()

    def enter_text(self, field, text):
        """Replace the contents of `field` with `text`, and press Return."""
        field.selectAll()
        self.qtbot.keyClicks(field, text)
        self.qtbot.keyClick(field, Qt.Key.Key_Return)
        self.wait_until_idle()

    def select_option(self, combo_box, text):
        self.unfold_sections(combo_box)
        assert combo_box.isVisible()
        assert combo_box.findText(text) >= 0
        combo_box.setCurrentText(text)
        combo_box.activated.emit(combo_box.currentIndex())
        self.wait_until_idle()

    def unfold_sections(self, widget):
        while widget := widget.parentWidget():
            if isinstance(widget, FoldingSection):
                widget.button.setChecked(True)

    def answer_question(self, button_text):
        """Click a button of the open message box, and return the box's text."""
        box = self.get_dialog(QMessageBox)
        text = f"{box.text()} {box.informativeText()}"
        (button,) = [button for button in box.buttons() if button.text() == button_text]
        button.click()
        self.wait_until_idle()
        return text

    def start_export(self, subset="all"):
        """Choose `subset` in the export dialog, and go on to the file dialog."""
        self.trigger_action("Export")
        dialog = self.get_dialog(ExportDialog)
        assert dialog.subset_buttons[subset].isEnabled()
        dialog.subset_buttons[subset].click()
        dialog.accept()
        self.wait_until_idle()

    def get_dialog(self, dialog_type=QDialog):
        """Return the only visible dialog of `dialog_type`."""
        (dialog,) = [child for child in self.window.findChildren(dialog_type) if child.isVisible()]
        return dialog

    def submit_file_dialog(self, path):
        """Enter `path` in the open file dialog, accept the dialog, and return `path`."""
        dialog = self.get_dialog(QFileDialog)
        line_edit_type = type(self.workbench.settings_panel.radius_control.value_edit)
        dialog.findChild(line_edit_type, "fileNameEdit").setText(str(path))
        dialog.accept()
        self.wait_until_idle()
        return path

    def get_screen_position(self, point_index) -> QPointF:
        """Return the position of a point in canvas pixels."""
        projected = self.document.projected
        view = self.workbench.canvas.view
        return QPointF(*view.to_screen(projected.x[point_index], projected.y[point_index]))

    def click_canvas(self, position, modifier=Qt.KeyboardModifier.NoModifier):
        pixel = QPointF(position).toPoint()
        self.qtbot.mouseClick(self.workbench.canvas, LEFT_BUTTON, modifier, pixel)
        self.wait_until_idle()

    def get_point_color(self, point_index) -> str:
        """Return the canvas color at a point, as `#rrggbb`."""
        position = self.get_screen_position(point_index)
        image = self.workbench.canvas.grab().toImage()
        return image.pixelColor(QPoint(int(position.x()), int(position.y()))).name()

    def count_pixels(self, color) -> int:
        """Count the pixels of exactly `color` in the foreground image of the current frame."""
        image = self.workbench.canvas.frame.foreground.image.convertToFormat(
            QImage.Format.Format_ARGB32
        )
        return int((np.frombuffer(image.constBits(), np.uint32) == QColor(color).rgba()).sum())


def index_facts(facts):
    """Map the title of each of a profile's `facts` to its text."""
    return {fact.title: fact.text for fact in facts}
