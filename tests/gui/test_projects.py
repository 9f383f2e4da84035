"""Projects in the app: saving, opening, recovery, the questions about them, and undo."""

import json
import shutil
import subprocess
import sys

import pandas as pd
import pytest
from PySide6.QtCore import QPointF
from PySide6.QtWidgets import QMessageBox

from geodbscan.settings.report_options import ReportOptions
from geodbscan_gui.state.jobs import EditRequest
from tests.factories import SNOW_PATH, STREETS_PATH
from tests.gui.driver import AppDriver


@pytest.fixture
def job_directory(tmp_path):
    """A directory with Snow's deaths and streets."""
    directory = tmp_path / "job"
    directory.mkdir()
    for path in SNOW_PATH.parent.glob("Soho[P_][es]*"):
        shutil.copyfile(path, directory / path.name)
    return directory


def do_some_work(driver: AppDriver, directory):
    """Change every part of a project's state, and return the state after each step."""
    document = driver.document
    driver.open_file(directory / SNOW_PATH.name)
    states = [document.state]

    def merge_clusters():
        document.set_selection(clusters=[0, 1])
        document.edit_clusters(EditRequest("merge"))

    for step in (
        lambda: document.update_settings(eps="30m", min_samples=5, weight="Count"),
        lambda: document.reload_layer(where="Count > 0"),
        lambda: document.add_layers([directory / STREETS_PATH.name]),
        lambda: document.set_overlays([document.overlays[0]._replace(color="#123456")]),
        lambda: document.set_display(show_noise=False, color_by="Count", size_by="Count"),
        lambda: document.rename_cluster(2, "Broad Street"),
        merge_clusters,
        lambda: document.set_report_options(ReportOptions(title="Cholera")),
    ):
        step()
        driver.wait_until_idle()
        states.append(document.state)
    assert len(set(states)) == len(states)
    driver.workbench.canvas.zoom_view(3, QPointF(100, 100))
    return states


def save_project(driver: AppDriver, path):
    driver.trigger_action("Save project")
    return driver.submit_file_dialog(path)


def list_questions(driver: AppDriver):
    return [box.text() for box in driver.window.findChildren(QMessageBox) if box.isVisible()]


def test_project_survives_quit_and_move_of_its_directory(start_app, job_directory):
    driver = start_app()
    do_some_work(driver, job_directory)
    expected_points = driver.document.result.points
    expected_state = driver.document.state
    driver.window.close()
    assert "Save your work" in driver.answer_question("Save project")
    driver.submit_file_dialog(job_directory / "cholera.geodbscan")
    driver.qtbot.waitUntil(driver.window.isHidden)
    text = (job_directory / "cholera.geodbscan").read_text()
    assert str(job_directory.parent) not in text
    assert len(text) < 2000

    moved = job_directory.rename(job_directory.with_name("moved"))
    files_before = {path: path.stat().st_mtime_ns for path in moved.iterdir()}
    driver = start_app()
    driver.drop_files(moved / "cholera.geodbscan")
    state = driver.document.state
    assert state == expected_state.map_paths(lambda path: moved / path.name)
    assert state.view == pytest.approx(expected_state.view)
    assert driver.document.result.points.equals(expected_points)
    assert "Broad Street" in driver.document.tables.clusters["name"].to_pylist()
    assert not driver.workbench.style_panel.visibility_check_boxes["noise"].isChecked()
    assert (driver.message_text, driver.window.isWindowModified()) == ("", False)
    assert {path: path.stat().st_mtime_ns for path in moved.iterdir()} == files_before

    driver.document.update_settings(eps="31m")
    driver.wait_until_idle()
    assert driver.window.isWindowModified()
    driver.trigger_action("Save project")
    assert json.loads((moved / "cholera.geodbscan").read_text())["settings"]["eps"] == "31m"
    assert driver.window.close()


def test_undo_and_redo_walk_through_every_part_of_the_state(driver: AppDriver, job_directory):
    states = do_some_work(driver, job_directory)
    for action, expected_states in (("Undo", states[-2::-1]), ("Redo", states[1:])):
        for expected_state in expected_states:
            driver.trigger_action(action)
            assert driver.document.state == expected_state
    for position in range(1, 6):
        driver.workbench.style_panel.point_size_slider.setValue(position)
    driver.trigger_action("Undo")
    assert driver.document.state == states[-1]


def test_only_unsaved_and_unexported_work_prompts(driver: AppDriver, job_directory, tmp_path):
    driver.open_file(job_directory / SNOW_PATH.name, eps="25m", min_samples=7)
    driver.workbench.canvas.zoom_view(2)
    driver.document.set_selection(clusters=[0])
    driver.drop_files(SNOW_PATH)
    assert (list_questions(driver), driver.document.layer.paths) == ([], (SNOW_PATH,))

    driver.document.set_report_options(ReportOptions(title="Cholera"))
    driver.document.update_settings(weight="Count")
    driver.drop_files(job_directory / SNOW_PATH.name)
    driver.answer_question("Cancel")
    assert (driver.document.layer.paths, driver.document.settings.weight) == ((SNOW_PATH,), "Count")

    driver.start_export()
    driver.submit_file_dialog(tmp_path / "result.gpkg")
    driver.drop_files(job_directory / SNOW_PATH.name)
    assert list_questions(driver) == []
    assert driver.document.report_options == ReportOptions()


KILLED_APP_SCRIPT = """
import os, pathlib, sys
from PySide6.QtCore import QTimer
from PySide6.QtWidgets import QApplication
from geodbscan_gui.state.preferences import Preferences
from geodbscan_gui.window import MainWindow
application = QApplication([])
preferences = Preferences(pathlib.Path(sys.argv[1]))
window = MainWindow(preferences)
window.document.open_files(pathlib.Path(sys.argv[2]))
def take_next_step():
    if any(preferences.recovery_directory.glob("*.geodbscan")):
        os._exit(9)
    if window.document.is_result_current:
        window.document.update_settings(weight="Count")
timer = QTimer(interval=20, timeout=take_next_step)
timer.start()
application.exec()
"""


def test_work_is_offered_back_after_a_kill(start_app, job_directory, tmp_path):
    arguments = [tmp_path, job_directory / SNOW_PATH.name]
    assert subprocess.call([sys.executable, "-c", KILLED_APP_SCRIPT, *arguments]) == 9
    (tmp_path / "recovery" / "damaged.geodbscan").touch()
    for answer in ("Later", "Restore"):
        driver = start_app()
        driver.window.workspace.project_controller.offer_recovery()
        assert "Restore your work on SohoPeople.shp" in driver.answer_question(answer)
    assert (driver.document.settings.weight, driver.window.isWindowModified()) == ("Count", True)

    other_driver = start_app()  # The first window still runs, and so keeps its copy.
    other_driver.window.workspace.project_controller.offer_recovery()
    assert list_questions(other_driver) == []
    driver.window.close()
    driver.answer_question("Discard")
    driver.qtbot.waitUntil(driver.window.isHidden)
    assert [path.name for path in (tmp_path / "recovery").iterdir()] == ["damaged.geodbscan"]


def test_missing_files_are_asked_for_and_changed_ones_named(start_app, job_directory, tmp_path):
    driver = start_app()
    do_some_work(driver, job_directory)
    path = save_project(driver, job_directory / "cholera.geodbscan")
    (tmp_path / "elsewhere").mkdir()
    for data_path in job_directory.glob("SohoPeople.*"):
        data_path.rename(tmp_path / "elsewhere" / data_path.name)
    with (tmp_path / "elsewhere" / "SohoPeople.prj").open("a") as file:
        file.write("\n")
    (job_directory / STREETS_PATH.name).unlink()

    driver = start_app()
    driver.drop_files(path)
    assert "needs SohoPeople.shp" in driver.answer_question("Find it…")
    driver.submit_file_dialog(tmp_path / "elsewhere" / "SohoPeople.shp")
    assert "needs Soho_streets.shp" in driver.answer_question("Open without it")
    assert (driver.document.settings.weight, driver.document.overlays) == ("Count", ())
    assert "SohoPeople.shp has changed" in driver.message_text
    assert driver.window.isWindowModified()


def test_foreign_project_asks_before_reading_outside(start_app, job_directory, tmp_path):
    driver = start_app()
    driver.open_file(job_directory / SNOW_PATH.name)
    (tmp_path / "mail").mkdir()
    own_path = save_project(driver, tmp_path / "mail" / "own.geodbscan")
    foreign_path = shutil.copy(own_path, own_path.with_name("foreign.geodbscan"))
    driver = start_app()
    driver.drop_files(foreign_path)
    assert str(job_directory / SNOW_PATH.name) in driver.answer_question("Cancel")
    assert driver.document.layer is None
    driver.drop_files(foreign_path)
    driver.answer_question("Read them")
    assert len(driver.document.layer) == 324
    driver.drop_files(own_path)
    assert list_questions(driver) == []
    assert driver.window.windowTitle().startswith("own.geodbscan")


def test_replacing_the_data_keeps_the_rest_and_can_be_undone(driver: AppDriver, job_directory):
    state = do_some_work(driver, job_directory)[-1]
    points = driver.document.result.points.to_crs(4326)[:-3]
    rows = pd.DataFrame({"lon": points.geometry.x, "lat": points.geometry.y})
    rows.to_csv(job_directory / "no_count.csv", index=False)
    rows.assign(Count=points["Count"]).to_csv(job_directory / "next.csv", index=False)

    driver.trigger_action("Replace the data")
    driver.submit_file_dialog(job_directory / "no_count.csv")
    assert "Count" in driver.message_text
    assert driver.document.state == state

    driver.trigger_action("Replace the data")
    driver.submit_file_dialog(job_directory / "next.csv")
    assert (
        driver.document.state.map_paths(
            lambda path: state.inputs[0] if path.name == "next.csv" else path
        )
        == state
    )
    assert len(driver.document.layer) == 130
    clusters = driver.document.tables.clusters.to_pydict()
    assert "Broad Street" in clusters["name"]
    assert sum(clusters["is_edited"]) == 1
    driver.trigger_action("Undo")
    assert (driver.document.state, len(driver.document.layer)) == (state, 133)


def test_reopening_and_rereading_keep_the_work(driver: AppDriver, job_directory):
    driver.open_file(job_directory / SNOW_PATH.name, eps="30m", min_samples=10)
    path = save_project(driver, job_directory / "a.geodbscan")
    driver.document.set_selection(clusters=[0, 1])
    driver.trigger_action("Merge clusters")
    settings = driver.document.settings
    driver.drop_files(path)
    driver.answer_question("Save project")
    assert driver.document.settings == settings
    driver.document.reload_layer(crs="EPSG:3857")
    driver.wait_until_idle()
    assert driver.document.settings == settings


def test_project_opens_although_its_files_no_longer_fit(start_app, tmp_path):
    rows = pd.DataFrame({"lon": [5.0] * 6, "lat": 50.0, "amount": 2})
    for name in ("rows.csv", "layer.csv", "original.csv"):
        rows.to_csv(tmp_path / name, index=False)
    driver = start_app()
    driver.open_file(tmp_path / "rows.csv", eps="9m", weight="amount", summarize=["amount:max"])
    driver.document.add_layers([tmp_path / "layer.csv"])
    driver.wait_until_idle()
    path = save_project(driver, tmp_path / "a.geodbscan")
    rows.drop(columns="amount").to_csv(tmp_path / "rows.csv", index=False)
    (tmp_path / "layer.csv").write_text("")

    driver = start_app()
    driver.drop_files(path)
    for expected_text in ("rows.csv has changed", "A layer is left out", "no column 'amount'"):
        assert expected_text in driver.message_text
    driver.trigger_action("Replace the data")
    driver.submit_file_dialog(tmp_path / "original.csv")
    assert driver.document.result.clusters["weight_sum"].tolist() == [12]
    assert driver.window.isWindowModified()
    driver.document.update_settings(weight=None)
    driver.wait_until_idle()
    driver.document.replace_data([tmp_path / "rows.csv"])
    driver.wait_until_idle()
    assert driver.document.result.layer.name == "original.csv"
