"""Tests that the window's text and controls are consistent with the document state."""

import threading

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from PySide6.QtCore import QUrl
from PySide6.QtWidgets import QMessageBox, QTableWidget, QTextBrowser

from geodbscan.result import Result
from geodbscan_gui.state import jobs
from geodbscan_gui.state.projected_points import estimate_count_in_bounds
from tests.factories import (
    EARTHQUAKES_PATH,
    SNOW_PATH,
    make_point_frame,
    offsets_to_lonlat,
    read_input,
)
from tests.gui.driver import LEFT_BUTTON, AppDriver, index_facts


def get_cluster_details(driver: AppDriver, cluster_id):
    driver.document.set_selection(clusters=[cluster_id])
    driver.wait_until_idle()
    profile = driver.workbench.details_panel.profile
    return index_facts(profile.statistics + profile.attributes)


def test_clicking_row_in_layer_dialog_selects_layer(driver: AppDriver, tmp_path):
    for name, count in (("plots", 9), ("buildings", 4)):
        make_point_frame([1] * count, [1] * count).to_file(tmp_path / "town.gpkg", layer=name)
    driver.open_file(tmp_path / "town.gpkg")
    table = driver.get_dialog().findChild(QTableWidget)
    assert table.item(1, 0).text() == "buildings"
    driver.qtbot.mouseClick(
        table.viewport(), LEFT_BUTTON, pos=table.visualItemRect(table.item(1, 1)).center()
    )
    driver.get_dialog().accept()
    driver.wait_until_idle()
    assert driver.document.layer.sublayer == "buildings"


def block_function(monkeypatch, owner, name):
    """Patch `owner.name` to block until the returned event is set or its task is canceled."""
    resume_event = threading.Event()
    original_function = getattr(owner, name)

    def wait_and_call(*arguments, **options):
        while not resume_event.wait(0.005):
            (options.get("progress") or arguments[-1]).raise_if_cancelled()
        return original_function(*arguments, **options)

    monkeypatch.setattr(owner, name, wait_and_call)
    return resume_event


@pytest.mark.parametrize(
    ("button_text", "is_saved", "stays_open"),
    [("Finish, then quit", True, False), ("Quit now", False, False), ("Cancel", True, True)],
)
def test_closing_during_export_prompts_for_confirmation(
    driver: AppDriver, tmp_path, monkeypatch, button_text, is_saved, stays_open
):
    driver.open_file(SNOW_PATH)
    resume_event = block_function(monkeypatch, Result, "write")
    driver.window.workspace.export_controller.export_result(
        driver.document.map_result.result, tmp_path / "out.gpkg"
    )
    assert not driver.window.close()
    buttons = {
        button.text().replace("&", ""): button
        for button in driver.get_dialog(QMessageBox).buttons()
    }
    buttons[button_text].click()
    if is_saved:
        resume_event.set()
    driver.wait_until_idle()
    driver.qtbot.waitUntil(lambda: driver.window.isVisible() == stays_open)
    assert (tmp_path / "out.gpkg").exists() == is_saved


def test_repeated_undo_across_filter_preserves_history(driver: AppDriver, monkeypatch):
    driver.open_file(SNOW_PATH, eps="30m")
    document = driver.document
    steps = []
    for change in ({"eps": "31m"}, {"where": "Count > 0"}, {"eps": "32m"}, {"eps": "33m"}):
        apply_change = document.reload_layer if "where" in change else document.update_settings
        apply_change(**change)
        driver.wait_until_idle()
        steps.append((document.filter_expression, str(document.settings.eps)))
    resume_event = block_function(monkeypatch, jobs, "open_layer")
    for _ in range(4):
        document.undo()
    driver.qtbot.waitUntil(
        lambda: document.cluster_runner.is_idle
    )  # Pending clustering finishes first.
    resume_event.set()
    driver.wait_until_idle()
    assert (len(document.layer), str(document.settings.eps)) == (324, "30m")
    for step in steps:
        driver.trigger_action("Redo")
        assert (document.layer.options.where, str(document.settings.eps)) == step


def test_canceled_undo_preserves_history(driver: AppDriver, monkeypatch):
    driver.open_file(SNOW_PATH, eps="30m")
    driver.document.reload_layer(where="Count > 0")
    driver.wait_until_idle()
    driver.document.update_settings(eps="31m")
    driver.wait_until_idle()
    driver.trigger_action("Undo")
    block_function(monkeypatch, jobs, "open_layer")
    driver.document.undo()
    driver.document.cancel_job()
    driver.wait_until_idle()
    driver.trigger_action("Redo")
    assert (driver.document.filter_expression, str(driver.document.settings.eps)) == (
        "Count > 0",
        "31m",
    )


def test_setting_changed_while_filter_loads_takes_effect(driver: AppDriver, monkeypatch):
    driver.open_file(SNOW_PATH, eps="30m")
    resume_event = block_function(monkeypatch, jobs, "open_layer")
    driver.document.reload_layer(where="Count > 0")
    driver.document.update_settings(eps="44m")
    resume_event.set()
    driver.wait_until_idle()
    result = driver.document.map_result.result
    assert (len(result.layer), str(result.settings.eps)) == (133, "44m")
    assert "133 of 324 rows" in driver.workbench.settings_panel.layer_description_label.text()


def test_all_panels_identify_cluster_by_rank(driver: AppDriver):
    driver.open_file(EARTHQUAKES_PATH, eps="100km", min_samples=5, outlier_scores=True)
    result = driver.document.map_result.result
    top_cluster_id = result.clusters["rank"].idxmin()
    assert top_cluster_id != 1
    get_cluster_details(driver, top_cluster_id)
    assert driver.workbench.details_panel.title_label.text() == "Cluster #1"
    assert driver.workbench.clusters_panel.view.model().format_cell(0, 0) == "1"
    member_row = result.points.index[result.points.cluster_id == top_cluster_id][0]
    assert driver.workbench.attributes_panel.view.model().format_cell(member_row, 0) == "1"
    nearby_noise_row = result.points.index[
        result.points.nearest_cluster_id.fillna(-1) == top_cluster_id
    ][0]
    for row, title in ((member_row, "Cluster"), (nearby_noise_row, "Nearest cluster")):
        driver.document.set_selection(rows=[row])
        driver.wait_until_idle()
        assert (
            index_facts(driver.workbench.details_panel.profile.statistics)[title].split()[0] == "#1"
        )


def test_numeric_codes_are_categorical_until_toggled(driver: AppDriver, tmp_path):
    lon, lat = offsets_to_lonlat(5, 50, np.arange(90), 0)
    make_point_frame(lon, lat, bird=[5515867, 5515868, 5515879] * 30).to_file(
        tmp_path / "birds.gpkg"
    )
    driver.open_file(tmp_path / "birds.gpkg", eps="5m")
    style = driver.workbench.style_panel
    driver.workbench.show_side_panel(style)
    driver.select_option(style.color_by_combo, "bird")
    legend = [entry.text for entry in driver.workbench.canvas.frame.foreground.legend]
    assert legend == ["bird", "5515867", "5515868", "5515879"]
    assert style.categories_check_box.isChecked()
    assert get_cluster_details(driver, 0)["bird"].splitlines()[0] == "5515867 (33%)"
    driver.workbench.details_panel.findChild(QTextBrowser).anchorClicked.emit(QUrl("#0"))
    assert get_cluster_details(driver, 0)["bird"] == "mean 5,515,871"
    assert len(driver.workbench.canvas.frame.foreground.legend) == 6
    assert not style.categories_check_box.isChecked()


def test_filter_that_empties_viewport_zooms_to_remaining_points(driver: AppDriver):
    driver.open_file(EARTHQUAKES_PATH)
    canvas = driver.workbench.canvas
    driver.document.reload_layer(where="net = 'hv'")
    driver.wait_until_idle()
    canvas.zoom_to_all()
    driver.document.reload_layer(where="net = 'pr'")
    driver.wait_until_idle()
    projected = driver.document.projected
    assert estimate_count_in_bounds(projected.x, projected.y, canvas.view.bounds) == len(
        read_input(EARTHQUAKES_PATH, where="net = 'pr'")
    )


def test_noise_share_is_not_rounded_to_100_percent_when_cluster_exists(driver: AppDriver, tmp_path):
    make_point_frame([0.5] * 5 + list(np.linspace(1, 9, 2000)), [1] * 2005).to_file(
        tmp_path / "a.gpkg"
    )
    driver.open_file(tmp_path / "a.gpkg", eps="100m", min_samples=5)
    assert driver.workbench.settings_panel.cluster_count_label.text() == "1 cluster"
    assert driver.workbench.settings_panel.summary_label.text().startswith("Over 99% noise")
    details = get_cluster_details(driver, 0)
    assert (details["Extent"], "Area" in details, "Radius" in details) == (
        "One location",
        False,
        False,
    )


def test_weight_affects_form_ranking_and_density(driver: AppDriver, tmp_path):
    make_point_frame([1] * 9 + [2] * 2, [1] * 11, w=[1] * 9 + [50] * 2).to_file(tmp_path / "a.gpkg")
    driver.open_file(tmp_path / "a.gpkg", eps="1km", min_samples=2, weight="w")
    panel = driver.workbench.settings_panel
    assert panel.min_samples_label.text() == "&Min. weight"
    assert get_cluster_details(driver, 1)["Density"] == f"{100 / np.pi:.4g} w per km²"
    assert driver.workbench.details_panel.title_label.text() == "Cluster #1"
    driver.enter_text(panel.min_samples_spin_box, "0.25")
    assert (driver.document.settings.min_samples, panel.min_samples_spin_box.text()) == (
        0.25,
        "0.25",
    )
    driver.document.update_settings(weight=None)
    driver.wait_until_idle()
    assert (panel.min_samples_label.text(), driver.document.settings.rank_by) == (
        "&Min. points",
        "size",
    )


def test_dropped_files_are_concatenated_and_time_of_day_column_is_offered(
    driver: AppDriver, tmp_path
):
    for month in (1, 2):
        rows = "".join(
            f"1.5,2.5,2024-0{month}-01,{time_of_day}\n" for time_of_day in ("0405", "1830")
        )
        (tmp_path / f"{month}.csv").write_text(f"lon,lat,day,acq_time\n{rows}")
    driver.drop_files(*tmp_path.glob("*.csv"))
    assert set(driver.document.layer.attributes["source_file"].to_pylist()) == {
        "1.csv",
        "2.csv",
    }
    driver.document.update_settings(time="day", min_samples=2)
    driver.wait_until_idle()
    driver.workbench.settings_panel.remedy_button.click()
    driver.wait_until_idle()
    assert str(driver.document.map_result.result.clusters.end[0]) == "2024-02-01 18:30:00"


def test_tables_display_nanosecond_timestamps_and_negative_years(driver: AppDriver, tmp_path):
    timestamps = pa.array([1_500_000_001] * 5).cast(pa.timestamp("ns"))
    table = pa.table(
        {"lon": [1] * 5, "lat": [2] * 5, "at": timestamps, "year": [-250, 365, 1204, 1530, 1995]}
    )
    pq.write_table(table, tmp_path / "a.parquet")
    driver.open_file(tmp_path / "a.parquet", eps="1m", min_samples=5, time="year")
    assert driver.document.tables.attributes["at"].type.unit == "us"
    details = get_cluster_details(driver, 0)
    assert (details["First"], details["at"].splitlines()[0]) == (
        "-0250-01-01",
        "from 1970-01-01 00:00:01.500",
    )
