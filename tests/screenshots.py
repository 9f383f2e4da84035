"""python -m tests.screenshots

Generate the screenshots in docs/images from the real window and from QGIS.
"""

import subprocess
import tempfile
import time
from pathlib import Path

from PySide6.QtCore import QPointF, Qt
from PySide6.QtGui import QImage
from PySide6.QtWidgets import QApplication

from geodbscan_gui.state.preferences import Preferences
from geodbscan_gui.state.tasks import TaskRunner
from geodbscan_gui.window import MainWindow
from tests.documentation import REPOSITORY_ROOT
from tests.factories import EARTHQUAKES_PATH

IMAGE_DIRECTORY = REPOSITORY_ROOT / "docs" / "images"
TOOL_DIRECTORY = REPOSITORY_ROOT / "tests" / "tools"


def main(directory):
    application = QApplication([])
    window = MainWindow(Preferences(directory))
    document = window.document

    def wait_until_idle():
        idle_poll_count = 0
        while idle_poll_count < 30:
            application.processEvents()
            time.sleep(0.01)
            idle_poll_count = (
                idle_poll_count + 1
                if all(runner.is_idle for runner in window.findChildren(TaskRunner))
                else 0
            )

    def save_screenshot(name):
        wait_until_idle()
        window.grab().save(str(IMAGE_DIRECTORY / name))

    window.workspace.set_theme("light")
    window.setWindowState(Qt.WindowState.WindowNoState)
    window.resize(1366, 768)
    window.show()
    window.welcome_page.sample_buttons["snow"].click()
    save_screenshot("first-result.png")

    window.workspace.dock_layout.settings_panel.more_options_button.click()
    window.workspace.dock_layout.bottom_tabs.setCurrentWidget(
        window.workspace.dock_layout.clusters_panel
    )
    document.set_selection(clusters=[document.tables.ranked_clusters[0]])
    save_screenshot("weighted.png")
    document.map_result.result.write(directory / "soho.gpkg")
    qgis_command = [
        TOOL_DIRECTORY / "with-qgis",
        "python",
        TOOL_DIRECTORY / "qgis_check.py",
        directory / "soho.gpkg",
        directory / "qgis.png",
    ]
    subprocess.run(qgis_command, check=True)
    QImage(str(directory / "qgis.png")).copy(200, 100, 1000, 640).save(
        str(IMAGE_DIRECTORY / "in-qgis.png")
    )

    window.workspace.dock_layout.settings_panel.more_options.distance_selector.select_distance(
        "network"
    )
    document.update_settings(join_crossings=True)
    wait_until_idle()
    window.workspace.canvas.zoom_view(1.8)
    save_screenshot("streets.png")

    window.workspace.dock_layout.settings_panel.more_options_button.click()
    window.workspace.dock_layout.bottom_tabs.setCurrentWidget(
        window.workspace.dock_layout.radius_panel
    )
    document.open_files(EARTHQUAKES_PATH)
    wait_until_idle()
    document.update_settings(eps="15km", min_samples=5, time="time")
    window.workspace.dock_layout.bottom_tabs.setCurrentWidget(
        window.workspace.dock_layout.clusters_panel
    )
    wait_until_idle()
    document.set_display(size_by="mag", point_size=0.7)
    window.workspace.dock_layout.show_side_panel(window.workspace.dock_layout.style_panel)
    (west, east), (south, north) = document.projected.projection.project_points(
        [-126, -108], [32.3, 41]
    )
    canvas = window.workspace.canvas
    canvas.pan_view(QPointF())  # Disables the automatic fit to the data.
    canvas.set_view(canvas.view.fit_bounds((west, south, east, north), 1, margin=0))
    save_screenshot("app.png")


if __name__ == "__main__":
    IMAGE_DIRECTORY.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory() as temporary_directory:
        main(Path(temporary_directory))
