import geopandas as gpd
import pandas as pd
import pytest
import shapely
from PySide6.QtCore import QPoint, Qt
from PySide6.QtGui import QColor
from PySide6.QtWidgets import QApplication, QColorDialog, QMessageBox

from tests.factories import EARTHQUAKES_PATH, SNOW_PATH
from tests.gui.driver import LEFT_BUTTON, AppDriver


@pytest.fixture
def soho_halves_path(tmp_path):
    """The path of two polygons that split Soho. `east.geojson` beside it has the eastern one."""
    boxes = shapely.box([-0.15, -0.135], 51.5, [-0.135, -0.12], 51.52)
    gpd.GeoDataFrame({"name": ["West", "East"]}, geometry=boxes, crs=4326).to_crs(27700).to_file(
        tmp_path / "halves.gpkg"
    )
    gpd.GeoDataFrame({"name": ["East"]}, geometry=boxes[1:], crs=4326).to_file(
        tmp_path / "east.geojson"
    )
    return tmp_path / "halves.gpkg"


def get_layer_titles(driver: AppDriver):
    layer_list = driver.workbench.layers_panel.layer_list
    return [layer_list.item(index).text() for index in range(layer_list.count())]


def click_message_box_button(driver: AppDriver, text):
    (matching_button,) = (
        button for button in driver.get_dialog(QMessageBox).buttons() if button.text() == text
    )
    matching_button.click()
    driver.wait_until_idle()


def get_top_cluster_title(driver: AppDriver):
    return driver.document.tables.format_cluster_title(driver.document.tables.ranked_clusters[0])


def test_snow_sample_top_cluster_contains_broad_street_pump(driver: AppDriver):
    driver.trigger_action("Snow's cholera map")
    assert get_layer_titles(driver) == ["Soho pumps", "Clusters", "Soho streets"]
    pumps = gpd.read_file(driver.document.overlays[1].layer.paths[0])
    clusters = driver.document.result.clusters
    pump = pumps[pumps.name == "Broad Street pump"].to_crs(clusters.crs).geometry.iloc[0]
    assert clusters[clusters["rank"] == 1].contains(pump).all()


def test_dropped_polygons_can_be_added_as_overlay_and_name_clusters(
    driver: AppDriver, soho_halves_path, tmp_path
):
    driver.open_file(SNOW_PATH, eps="30m", min_samples=10)
    driver.drop_files(soho_halves_path)
    click_message_box_button(driver, "Add as a layer")
    assert (driver.cluster_and_noise_counts, get_layer_titles(driver)) == (
        (6, 98),
        ["Soho pumps", "Clusters", "halves", "Soho streets"],
    )
    panel = driver.workbench.layers_panel
    assert panel.layer_list.currentItem().text() == "halves"
    driver.select_option(panel.name_column_combo, "name")
    assert get_top_cluster_title(driver) == "#1 · Soho, West"
    driver.document.result.write(tmp_path / "out.gpkg")
    panel.buttons["minus"].click()
    driver.wait_until_idle()
    assert (get_top_cluster_title(driver), len(get_layer_titles(driver))) == ("#1 · Soho", 3)
    driver.open_file(tmp_path / "out.gpkg")
    assert get_top_cluster_title(driver) == "#1 · Soho, West"
    driver.drop_files(soho_halves_path)
    click_message_box_button(driver, "Cluster them")
    assert len(driver.document.layer) == 2


def test_overlays_can_be_reordered_hidden_and_recolored(driver: AppDriver):
    driver.open_file(SNOW_PATH)
    panel = driver.workbench.layers_panel
    color = driver.document.overlays[1].color
    driver.workbench.show_side_panel(panel)
    assert driver.count_pixels(color) > 100
    panel.layer_list.setCurrentRow(0)
    panel.buttons["arrow-down"].click()
    assert [(overlay.title, overlay.is_above_clusters) for overlay in driver.document.overlays] == [
        ("Soho streets", False),
        ("Soho pumps", False),
    ]
    panel.color_button.click()
    driver.get_dialog(QColorDialog).setCurrentColor(QColor("#123456"))
    driver.get_dialog(QColorDialog).accept()
    driver.wait_until_idle()
    assert (driver.count_pixels(color), driver.count_pixels("#123456") > 100) == (0, True)
    panel.layer_list.item(1).setCheckState(Qt.CheckState.Unchecked)
    driver.wait_until_idle()
    assert driver.count_pixels("#123456") == 0


def test_user_defined_name_persists_and_selection_filters_attribute_table(driver: AppDriver):
    driver.open_file(SNOW_PATH, eps="30m", min_samples=10)
    driver.document.set_selection(clusters=[driver.document.tables.ranked_clusters[0]])
    driver.wait_until_idle()
    size = driver.document.map_result.store.members.sizes.max()
    assert driver.workbench.attributes_panel.view.model().rowCount() == size
    driver.enter_text(driver.workbench.details_panel.name_edit, "<b>Pump</b>")
    assert (
        driver.workbench.attributes_panel.row_count_label.text()
        == f"{size} rows in #1 · <b>Pump</b>"
    )
    driver.document.update_settings(eps="34m")
    driver.wait_until_idle()
    assert (
        get_top_cluster_title(driver),
        driver.workbench.attributes_panel.view.model().rowCount(),
    ) == (
        "#1 · <b>Pump</b>",
        324,
    )
    driver.trigger_action("Copy as command")
    assert "=<b>Pump</b>" in QApplication.clipboard().text()
    driver.document.set_selection(clusters=[driver.document.tables.ranked_clusters[0]])
    driver.wait_until_idle()
    driver.workbench.details_panel.name_edit.selectAll()
    driver.qtbot.keyClick(driver.workbench.details_panel.name_edit, Qt.Key.Key_Delete)
    driver.enter_text(driver.workbench.details_panel.name_edit, "")
    assert get_top_cluster_title(driver) == "#1 · Soho"


def test_filter_editor_generates_where_expression_and_hours(driver: AppDriver):
    driver.open_file(EARTHQUAKES_PATH)
    driver.trigger_action("Filter")
    editor = driver.workbench.filter_editor
    for name in ("net", "mag"):
        driver.select_option(editor.add_condition_combo, name)
    networks, magnitudes = editor.condition_editors
    assert networks.value_list.item(0).text() == "ci  (386)"
    networks.value_list.item(0).setCheckState(Qt.CheckState.Checked)
    magnitudes.min_edit.setText("one")
    editor.accept()
    assert editor.isVisible()
    magnitudes.min_edit.setText("1")
    driver.select_option(editor.time_filter_editor.column_combo, "time")
    driver.select_option(editor.time_filter_editor.time_zone_combo, "America/Los_Angeles")
    for hour in (23, 0, 1, 2):
        editor.time_filter_editor.hour_toggles.buttons[hour].click()
    editor.accept()
    driver.wait_until_idle()
    assert (driver.document.filter_expression, driver.document.settings.hours) == (
        """"net" = 'ci' AND "mag" >= 1""",
        "23-2",
    )
    quakes = gpd.read_file(EARTHQUAKES_PATH)
    hours = (
        pd.to_datetime(quakes.time, unit="ms", utc=True)
        .dt.tz_convert("America/Los_Angeles")
        .dt.hour
    )
    expected_count = ((quakes.net == "ci") & (quakes.mag >= 1) & hours.isin([23, 0, 1, 2])).sum()
    assert driver.workbench.settings_panel.layer_description_label.text().startswith(
        f"{expected_count} of 1,707 rows"
    )
    driver.trigger_action("Filter")
    assert len(editor.condition_editors) == 2
    editor.reject()
    driver.trigger_action("Undo")
    assert len(driver.document.result.layer) == 1707


def test_filter_editor_keeps_rows_inside_overlay(driver: AppDriver, soho_halves_path):
    driver.open_file(SNOW_PATH)
    driver.document.add_layers([soho_halves_path.with_name("east.geojson")])
    driver.wait_until_idle()
    driver.trigger_action("Filter")
    driver.select_option(driver.workbench.filter_editor.within_combo, "east")
    driver.workbench.filter_editor.accept()
    driver.wait_until_idle()
    assert (
        len(driver.document.layer)
        == (gpd.read_file(SNOW_PATH).to_crs(4326).geometry.x >= -0.135).sum()
    )


def test_time_range_drag_and_playback_do_not_reread_layer(driver: AppDriver):
    driver.open_file(EARTHQUAKES_PATH, time="time")
    time_bar = driver.workbench.time_bar
    strip = driver.workbench.time_bar.histogram_view
    layer = driver.document.layer
    assert time_bar.histogram.counts.sum() == 1707
    driver.qtbot.mousePress(strip, LEFT_BUTTON, pos=QPoint(strip.width() // 4, 10))
    driver.qtbot.mouseMove(strip, QPoint(strip.width() * 9 // 10, 10))
    driver.qtbot.mouseRelease(strip, LEFT_BUTTON)
    driver.wait_until_idle()
    settings = driver.document.settings
    times = pd.to_datetime(gpd.read_file(EARTHQUAKES_PATH).time, unit="ms")
    assert (
        0
        < len(driver.document.result.layer)
        == ((times >= settings.since) & (times < settings.until)).sum()
        < 1707
    )
    time_bar.play_button.click()
    driver.qtbot.waitUntil(lambda: not time_bar.play_button.isChecked(), timeout=60_000)
    driver.wait_until_idle()
    assert strip.span[1] == len(time_bar.histogram.counts)
    assert driver.document.layer is layer
    driver.trigger_action("Undo")
    assert driver.document.settings == settings
    time_bar.reset_button.click()
    driver.wait_until_idle()
    assert len(driver.document.result.layer) == 1707
