"""End-to-end tests of the main workflow, from the empty window to an export."""

import subprocess
import sys
import threading
from collections.abc import Callable

import numpy as np
import pyogrio
import pytest
from PySide6.QtCore import QMimeData, QPointF, Qt, QTimer, QUrl
from PySide6.QtGui import QDropEvent
from PySide6.QtWidgets import (
    QApplication,
    QComboBox,
    QLineEdit,
    QMessageBox,
    QTableWidget,
    QWidget,
)

import geodbscan
from geodbscan.data.palette import CLUSTER_COLORS
from geodbscan_gui import linux
from geodbscan_gui.files import exports
from geodbscan_gui.state import jobs
from tests.factories import EARTHQUAKES_PATH, RINGS_PATH, SNOW_PATH, make_point_frame
from tests.gui.driver import LEFT_BUTTON, AppDriver


def test_open_cluster_render_and_export(driver: AppDriver, tmp_path):
    assert not driver.window.menus.actions["Export"].isEnabled()
    driver.trigger_action("Open")
    driver.submit_file_dialog(SNOW_PATH)
    assert driver.window.windowTitle().startswith("SohoPeople.shp")
    assert driver.cluster_and_noise_counts[0] > 1

    driver.enter_text(driver.workbench.settings_panel.radius_control.value_edit, "30")
    driver.enter_text(driver.workbench.settings_panel.min_samples_spin_box, "10")
    assert (
        driver.cluster_and_noise_counts,
        driver.workbench.settings_panel.cluster_count_label.text(),
    ) == (
        (6, 98),
        "6 clusters",
    )
    driver.start_export()
    exported_points = pyogrio.read_dataframe(
        driver.submit_file_dialog(tmp_path / "snow.gpkg"), layer="points"
    )
    assert list(exported_points.cluster_id) == list(
        geodbscan.cluster(SNOW_PATH, eps=30, min_samples=10).points.cluster_id
    )
    assert driver.message_text.startswith("Saved snow.gpkg")
    drawn_color_ids = {
        color_id for color_id, color in enumerate(CLUSTER_COLORS) if driver.count_pixels(color)
    }
    assert drawn_color_ids == set(exported_points.color_id[exported_points.point_type == "core"])


def test_point_color_depends_on_point_type_and_cluster(driver: AppDriver, tmp_path):
    make_point_frame([1, 1.001, 1.002, 1.006, 1.009, 1.01, 1.011], [1] * 7).to_file(
        tmp_path / "line.geojson"
    )
    driver.open_file(tmp_path / "line.geojson", eps="120m", min_samples=3)
    driver.document.set_display(show_labels=False)
    driver.wait_until_idle()
    border, core, _, noise, _, other_core, _ = map(driver.get_point_color, range(7))
    assert [core, other_core] == [
        CLUSTER_COLORS[color_id] for color_id in driver.document.map_result.result.clusters.color_id
    ]
    assert len({border, core, noise, other_core, driver.document.theme.land}) == 5
    assert np.ptp(list(bytes.fromhex(noise[1:]))) < 12


def test_open_dropped_shapefile_and_samples(driver: AppDriver):
    mime_data = QMimeData()
    mime_data.setUrls(
        [QUrl.fromLocalFile(SNOW_PATH.with_suffix(suffix)) for suffix in (".prj", ".shp")]
    )
    driver.window.dropEvent(
        QDropEvent(
            QPointF(),
            Qt.DropAction.CopyAction,
            mime_data,
            LEFT_BUTTON,
            Qt.KeyboardModifier.NoModifier,
        )
    )
    driver.wait_until_idle()
    assert driver.document.layer.paths == (SNOW_PATH,)
    driver.trigger_action("Two rings")
    assert driver.cluster_and_noise_counts[0] == 2
    driver.trigger_action("A week of earthquakes")
    driver.enter_text(driver.workbench.settings_panel.radius_control.value_edit, "100 km")
    driver.enter_text(driver.workbench.settings_panel.min_samples_spin_box, "5")
    assert driver.cluster_and_noise_counts == (16, 155)


def test_ambiguity_dialog_shows_preview_and_preselects_best_option(driver: AppDriver):
    driver.open_file(RINGS_PATH)
    dialog = driver.get_dialog()
    assert dialog.findChild(QTableWidget).rowCount() == 5
    dialog.accept()
    driver.wait_until_idle()
    assert driver.document.layer.crs.to_epsg() == 4326


def test_successive_ambiguity_dialogs_resolve_columns_crs_and_date_order(
    driver: AppDriver, tmp_path
):
    (tmp_path / "a.csv").write_text(
        "a,b,day\n500000,5000000,01/02/2024\n500010,5000000,03/04/2024\n"
    )
    driver.open_file(tmp_path / "a.csv")
    assert [
        combo_box.currentText() for combo_box in driver.get_dialog().findChildren(QComboBox)
    ] == ["a", "b"]
    driver.get_dialog().accept()
    driver.wait_until_idle()
    driver.qtbot.keyClicks(driver.get_dialog().findChild(QLineEdit), "EPSG:32632")
    driver.get_dialog().accept()
    driver.wait_until_idle()
    assert driver.document.projected.prepared.positions.x[0] == pytest.approx(9)
    driver.document.update_settings(time="day")
    driver.wait_until_idle()
    driver.get_dialog().accept()
    driver.wait_until_idle()
    assert (driver.document.settings.time, driver.document.settings.date_order) == ("day", "dmy")


def test_invalid_file_or_setting_preserves_result(driver: AppDriver, tmp_path):
    driver.open_file(SNOW_PATH, eps="30m", min_samples=10)
    (tmp_path / "bad.geojson").write_text("{")
    driver.open_file(tmp_path / "bad.geojson")
    assert "damaged" in driver.message_text
    driver.enter_text(driver.workbench.settings_panel.radius_control.value_edit, "wide")
    assert "not a distance" in driver.message_text
    driver.document.update_settings(time="Id", time_eps="soon")
    assert "“Time gap”" in driver.message_text
    driver.document.update_settings(weight="nothing")
    driver.wait_until_idle()
    assert (driver.cluster_and_noise_counts, driver.document.settings) == (
        (6, 98),
        driver.document.map_result.result.settings,
    )
    assert driver.workbench.settings_panel.radius_control.value_edit.text() == "30"


def test_overwrite_requires_confirmation_and_refused_export_preserves_result(
    driver: AppDriver, tmp_path
):
    driver.open_file(SNOW_PATH)
    make_point_frame([1], [1]).to_file(tmp_path / "existing.gpkg")
    original_bytes = (tmp_path / "existing.gpkg").read_bytes()
    prompts = []

    def confirm_overwrite():
        message_box = QApplication.activeModalWidget()
        prompts.append(message_box.text())
        message_box.button(QMessageBox.StandardButton.Yes).click()

    driver.start_export()
    QTimer.singleShot(0, confirm_overwrite)
    driver.submit_file_dialog(tmp_path / "existing")
    assert "existing.gpkg already exists" in prompts[0]
    assert "did not write" in driver.message_text
    assert (tmp_path / "existing.gpkg").read_bytes() == original_bytes
    assert driver.window.menus.actions["Export"].isEnabled()


def test_opening_result_restores_settings_without_reapplying_swap_xy(driver: AppDriver, tmp_path):
    result = geodbscan.cluster(
        SNOW_PATH, eps="100ft", min_samples=7, weight="Count", swap_xy=True, top=3
    )
    result.write(tmp_path / "out.gpkg")
    driver.open_file(tmp_path / "out.gpkg")
    assert driver.document.settings == result.settings
    np.testing.assert_array_equal(driver.document.layer.geometry.x, result.points.geometry.x)
    assert "as it was saved" in driver.workbench.notices_panel.toPlainText()


def test_export_subsets_cluster_table_and_generated_code(driver: AppDriver, tmp_path):
    driver.open_file(SNOW_PATH, eps="30m", min_samples=10)
    driver.document.set_selection(clusters=[2])
    driver.start_export("selected")
    assert set(
        pyogrio.read_dataframe(driver.submit_file_dialog(tmp_path / "one.geojson")).cluster_id
    ) == {2}
    driver.start_export("noise")
    assert len(driver.submit_file_dialog(tmp_path / "noise.csv").read_text().splitlines()) == 99
    driver.start_export("table")
    assert len(driver.submit_file_dialog(tmp_path / "table.csv").read_text().splitlines()) == 7

    driver.trigger_action("Copy as Python")
    namespace = {}
    exec(QApplication.clipboard().text(), namespace)
    assert (
        namespace["result"].summary()["settings"] == driver.document.settings.to_non_default_dict()
    )
    driver.trigger_action("Copy as command")
    assert QApplication.clipboard().text().replace("'", "").endswith("--eps 30m --min-samples 10")


def test_open_in_qgis_exports_only_once(start_app: Callable[[], AppDriver], tmp_path, monkeypatch):
    opened_paths = []
    monkeypatch.setattr(exports, "find_qgis", lambda: "qgis")
    monkeypatch.setattr(exports, "open_in_qgis", lambda _, path: opened_paths.append(path))
    driver = start_app()
    driver.open_file(SNOW_PATH)
    driver.trigger_action("Open in QGIS")
    path = driver.submit_file_dialog(tmp_path / "out.gpkg")
    driver.trigger_action("Open in QGIS")
    assert opened_paths == [path, path]


@pytest.fixture
def block_clustering(monkeypatch):
    """A function that makes clustering block until canceled, and returns its start event."""
    started = threading.Event()

    def wait_for_cancellation(*arguments):
        started.set()
        while True:
            arguments[-1].report_fraction(0.5)
            threading.Event().wait(0.005)

    def patch_clustering():
        monkeypatch.setattr(jobs, "run_clustering", wait_for_cancellation)
        return started

    return patch_clustering


def test_long_clustering_shows_progress_and_can_be_canceled(driver: AppDriver, block_clustering):
    driver.open_file(SNOW_PATH, eps="30m", min_samples=10)
    block_clustering()
    driver.document.update_settings(eps="50m")
    driver.qtbot.waitUntil(driver.window.workspace.status_bar.cancel_button.isVisible)
    assert not driver.window.menus.actions["Export"].isEnabled()
    driver.window.workspace.status_bar.cancel_button.click()
    driver.wait_until_idle()
    assert (driver.cluster_and_noise_counts, str(driver.document.settings.eps)) == ((6, 98), "30m")


def test_closing_window_cancels_clustering(driver: AppDriver, block_clustering):
    driver.open_file(SNOW_PATH)
    started = block_clustering()
    driver.document.update_settings(eps="50m")
    assert started.wait(30)
    driver.window.close()
    driver.wait_until_idle()
    assert driver.document.cluster_runner.is_idle


def test_unexpected_exception_shows_bug_report_and_preserves_result(driver: AppDriver, monkeypatch):
    driver.open_file(SNOW_PATH, eps="30m", min_samples=10)
    monkeypatch.setattr(jobs, "run_clustering", lambda *_: 1 / 0)
    monkeypatch.setattr(sys, "excepthook", lambda _, error, __: driver.window.report_bug(error))
    driver.document.update_settings(eps="50m")
    driver.wait_until_idle()
    assert "ZeroDivisionError" in driver.get_dialog(QMessageBox).detailedText()
    assert driver.cluster_and_noise_counts == (6, 98)


def test_recent_files_layout_and_theme_persist_across_restarts(
    start_app: Callable[[], AppDriver], tmp_path
):
    (tmp_path / "a&b.geojson").write_bytes(EARTHQUAKES_PATH.read_bytes())
    first_driver = start_app()
    first_driver.open_file(tmp_path / "a&b.geojson")
    first_driver.trigger_action("Dark")
    first_driver.workbench.docks[1].close()
    first_driver.window.close()
    second_driver = start_app()
    second_driver.window.menus.update_recent_files_menu()
    (action,) = second_driver.window.menus.recent_files_menu.actions()
    assert action.text().endswith("a&&b.geojson")
    action.trigger()
    second_driver.wait_until_idle()
    assert second_driver.document.theme.is_dark
    assert [dock.isVisible() for dock in second_driver.workbench.docks] == [True, False, True]


def test_controls_are_accessible_and_window_fits_small_screen(driver: AppDriver):
    driver.open_file(EARTHQUAKES_PATH, time="time", period="day")
    driver.workbench.settings_panel.more_options_button.click()
    driver.document.set_selection(clusters=[0])
    driver.wait_until_idle()
    focusable_widgets = [
        widget
        for widget in driver.window.findChildren(QWidget)
        if widget.focusPolicy() & Qt.FocusPolicy.TabFocus
    ]
    controls = [
        widget
        for widget in focusable_widgets
        if not widget.objectName().startswith(("qt_", "Scroll"))
        and not widget.window().inherits("QComboBoxPrivateContainer")
    ]
    controls = [widget for widget in controls if widget.isVisibleTo(widget.parentWidget())]
    assert len(controls) > 40
    accessible_names = [widget.accessibleName() or widget.property("text") for widget in controls]
    assert [
        (type(widget), type(widget.parent()))
        for widget, name in zip(controls, accessible_names, strict=True)
        if not name
    ] == []
    assert (driver.window.width(), driver.window.height()) == (1280, 720)
    assert (
        driver.workbench.settings_panel.minimumSizeHint().width()
        <= driver.workbench.settings_panel.parent().width()
    )
    focused_widgets = set()
    for _ in range(4):
        driver.trigger_action("Next panel")
        focused_widgets.add(driver.window.focusWidget())
    assert len(focused_widgets) == 4


def test_window_shows_before_heavy_libraries_are_imported(tmp_path):
    script = """
import pathlib, sys
from PySide6.QtWidgets import QApplication
from geodbscan_gui import launch, window
from geodbscan_gui.state import preferences
application = QApplication([])
main_window = window.MainWindow(preferences.Preferences(pathlib.Path(sys.argv[1])))
main_window.show()
application.processEvents()
print(sorted(sys.modules.keys() & {"numba", "pandas", "pyarrow", "pyogrio", "pyqtgraph"}))
"""
    assert (
        subprocess.check_output([sys.executable, "-c", script, tmp_path], text=True).strip() == "[]"
    )


def test_missing_system_libraries_produce_install_command(monkeypatch):
    library_names = [
        "libxcb-icccm.so.4",
        "libxcb-keysyms.so.1",
        "libxkbcommon-x11.so.0",
        "libEGL.so.1",
        "libdbus-1.so.3",
    ]
    monkeypatch.setattr(linux, "find_missing_libraries", lambda _: library_names)
    monkeypatch.setattr(linux.shutil, "which", lambda _: None)
    monkeypatch.setattr(linux.sys, "platform", "linux")
    expected_command = (
        "sudo apt install libdbus-1-3 libegl1 libxcb-icccm4 libxcb-keysyms1 libxkbcommon-x11-0"
    )
    assert expected_command in linux.check_qt_requirements()
