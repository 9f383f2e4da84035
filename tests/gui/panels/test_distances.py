import geopandas as gpd
import numpy as np
import shapely

import geodbscan
from geodbscan_gui.map.render_context import get_pixel_array
from tests.factories import EARTHQUAKES_PATH, SNOW_PATH, STREETS_PATH
from tests.gui.driver import AppDriver


def test_network_distance_on_sample_streets(driver: AppDriver):
    driver.open_file(SNOW_PATH, eps="30m", min_samples=10)
    panel = driver.workbench.settings_panel
    canvas = driver.workbench.canvas
    panel.more_options_button.click()
    driver.select_option(panel.more_options.distance_selector.distance_combo, "Along a network")
    assert driver.cluster_and_noise_counts == (7, 167)
    panel.remedy_button.click()
    driver.wait_until_idle()
    assert driver.document.settings.join_crossings
    assert "length_m" in driver.document.tables.clusters.column_names

    position = driver.get_screen_position(100)
    canvas.set_cursor_position(position)
    canvas.grab()
    driver.wait_until_idle()
    view, image = canvas.tool.radius_preview.rendered_streets
    y, x = np.nonzero(get_pixel_array(image))
    mercator_scale_factor = 1.607
    max_distance = (
        np.hypot(x - position.x(), y - position.y()).max() * view.scale / mercator_scale_factor
    )
    assert 20 < max_distance < 30 + driver.document.result.points.snap_m[100] + 5

    driver.select_option(panel.more_options.fields["method"], "HDBSCAN")
    assert driver.document.settings.method == "hdbscan"
    assert driver.document.result.clusters["length_m"].min() > 0
    driver.select_option(panel.more_options.fields["method"], "DBSCAN")
    driver.document.update_settings(eps="30m", min_samples=10)
    driver.select_option(panel.more_options.distance_selector.distance_combo, "In a straight line")
    assert driver.cluster_and_noise_counts == (6, 98)


def test_network_chosen_from_file_is_added_as_overlay(driver: AppDriver, tmp_path):
    points_path = tmp_path / "points.gpkg"
    gpd.read_file(SNOW_PATH).to_file(points_path)
    streets_path = tmp_path / "streets.gpkg"
    gpd.read_file(STREETS_PATH).to_file(streets_path)
    driver.open_file(points_path, eps="30m", min_samples=10)
    driver.workbench.settings_panel.more_options_button.click()
    driver.select_option(
        driver.workbench.settings_panel.more_options.distance_selector.distance_combo,
        "Along a network",
    )
    driver.select_option(
        driver.workbench.settings_panel.more_options.distance_selector.network_combo,
        "Choose a file…",
    )
    driver.submit_file_dialog(streets_path)
    assert driver.cluster_and_noise_counts == (7, 167)
    driver.document.result.write(tmp_path / "result.gpkg")
    driver.open_file(tmp_path / "result.gpkg")
    assert [overlay.title for overlay in driver.document.overlays] == ["streets"]


def test_saved_network_result_never_falls_back_to_straight_line_distance(
    driver: AppDriver, tmp_path
):
    geodbscan.cluster(SNOW_PATH, network=STREETS_PATH, eps=30, min_samples=10).write(
        tmp_path / "result.gpkg"
    )
    driver.open_file(tmp_path / "result.gpkg")
    assert driver.cluster_and_noise_counts == (7, 167)
    assert not driver.message_text
    driver.document.update_settings(eps="40m")
    driver.wait_until_idle()
    assert "Soho_streets.shp" in driver.message_text
    assert driver.cluster_and_noise_counts == (7, 167)


def test_polygon_layer_offers_edge_distance_button(driver: AppDriver, tmp_path):
    path = tmp_path / "lots.gpkg"
    x = 500_000 + 100 * np.arange(4)
    gpd.GeoDataFrame(geometry=shapely.box(x, 0, x + 99, 99), crs=32632).to_file(path)
    driver.open_file(path, eps="2m", min_samples=2)
    assert driver.cluster_and_noise_counts == (0, 4)
    driver.workbench.settings_panel.edge_distance_button.click()
    driver.wait_until_idle()
    assert driver.cluster_and_noise_counts == (1, 0)
    assert not driver.workbench.settings_panel.edge_distance_button.isVisible()


def test_depth_is_applied_only_after_unit_is_selected(driver: AppDriver):
    driver.open_file(EARTHQUAKES_PATH)
    distance_controls = driver.workbench.settings_panel.more_options.distance_selector
    assert not driver.workbench.settings_panel.edge_distance_button.isVisible()
    driver.workbench.settings_panel.more_options_button.click()
    driver.select_option(distance_controls.distance_combo, "With depth")
    driver.select_option(distance_controls.vertical_column_combo, "Z of the geometry")
    assert driver.document.settings.depth is None
    driver.select_option(distance_controls.vertical_unit_combo, "km")
    assert str(driver.document.result.settings.depth) == "Z:km"
    driver.select_option(distance_controls.distance_combo, "With height")
    assert driver.document.settings.is_straight_line_2d
    assert distance_controls.vertical_unit_combo.currentText() == "Choose one"
