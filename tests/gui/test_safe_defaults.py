"""Tests of the app and its report under default settings."""

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import shapely

import geodbscan
from geodbscan.settings import ReadOptions
from tests.factories import SNOW_PATH, make_point_frame
from tests.gui.driver import AppDriver
from tests.report.models import extract_page_texts


def extract_report_text(result, tmp_path):
    result.write_report(tmp_path / "a.pdf")
    return " ".join(extract_page_texts(tmp_path / "a.pdf"))


def test_report_omits_values_in_fewer_than_ten_cluster_rows(qapp, tmp_path):
    suspects = ["Rare Name"] * 9 + ["Common Value"] * 10 + ["withheld"] * 60 + [None] * 21
    times = ["Shifted Cell"] + ["31/01/2024"] * 99
    points = make_point_frame([4.9] * 100, [52.37] * 100, suspect=suspects, time=times)
    text = extract_report_text(geodbscan.cluster(points, eps=100, time="time"), tmp_path)
    assert "Common Value" in text
    assert "is not a time in 1 row" in text
    assert "Rare Name" not in text
    assert "Shifted Cell" not in text


def test_report_card_distinguishes_weight_from_point_count(qapp, tmp_path):
    points = make_point_frame([5.0] * 4, [50.0] * 4, deaths=[2, 1, 1, 1])
    area = gpd.GeoDataFrame(geometry=[shapely.box(4.99, 49.99, 5.01, 50.01)], crs=4326)
    result = geodbscan.cluster(points, eps=300, weight="deaths", study_area=area, simulations=0)
    assert "4 points. Its zone holds a total “deaths” of 5 where" in extract_report_text(
        result, tmp_path
    )


def test_export_never_overwrites_overlay_file(driver: AppDriver, tmp_path):
    path = tmp_path / "pumps.geojson"
    make_point_frame([-0.137], [51.513]).to_file(path)
    expected = path.read_bytes()
    driver.open_file(SNOW_PATH)
    driver.document.add_layers([path])
    driver.wait_until_idle()
    driver.window.workspace.export_controller.export_result(driver.document.result, path)
    driver.wait_until_idle()
    assert "never replaced" in driver.message_text
    assert path.read_bytes() == expected


def test_reusing_settings_preserves_coordinate_columns(driver: AppDriver, tmp_path):
    table = pd.DataFrame({"lon": 4.4, "lat": 51.9, "home_e": 4.7, "home_n": 52.1}, range(6))
    for name in ("first.csv", "second.csv"):
        table.to_csv(tmp_path / name, index=False)
    driver.document.open_files(
        tmp_path / "first.csv", ReadOptions(x="home_e", y="home_n", crs="4326")
    )
    driver.wait_until_idle()
    driver.open_file(tmp_path / "second.csv")
    driver.window.workspace.message_bar.action_button.click()
    driver.wait_until_idle()
    assert driver.document.layer.name == "second.csv"
    assert driver.document.layer.location_columns == ("home_e", "home_n")


def test_radius_chart_equals_cluster_count_at_marker(driver: AppDriver):
    driver.open_file(SNOW_PATH, eps="30m", min_samples=10)
    panel = driver.workbench.radius_panel
    driver.workbench.bottom_tabs.setCurrentWidget(panel)
    for eps in ("30m", "37m"):
        driver.document.update_settings(eps=eps)
        driver.wait_until_idle()
        log_radii, counts = panel._cluster_count_curve.getData()
        assert np.interp(panel.radius_lines[1].value(), log_radii, counts) == pytest.approx(
            driver.cluster_and_noise_counts[0]
        )


def test_changing_distance_updates_only_suggested_radius(driver: AppDriver, tmp_path):
    x = np.arange(40) * 105.0 + np.arange(40) // 10 * 900
    buildings = gpd.GeoDataFrame(geometry=shapely.box(x, 0, x + 100, 100), crs=32631)
    buildings.to_file(tmp_path / "a.gpkg")
    driver.open_file(tmp_path / "a.gpkg")
    driver.document.update_settings(between="edges")
    driver.wait_until_idle()
    expected = geodbscan.cluster(buildings, between="edges").settings.eps
    assert driver.document.settings.eps == expected != geodbscan.cluster(buildings).settings.eps
    for changes in ({"eps": "77m"}, {"between": "centroids"}):
        driver.document.update_settings(**changes)
        driver.wait_until_idle()
    assert str(driver.document.settings.eps) == "77m"


def test_split_date_columns_are_offered_as_time_field(driver: AppDriver, tmp_path):
    (tmp_path / "a.csv").write_text("lon,lat,YEAR,MONTH,DAY\n" + "5,50,2021,3,7\n" * 6)
    driver.open_file(tmp_path / "a.csv")
    assert (
        driver.workbench.settings_panel.more_options.fields["time"].findText("YEAR,MONTH,DAY") > 0
    )
    driver.document.update_settings(time="YEAR,MONTH,DAY")
    driver.wait_until_idle()
    assert str(driver.document.tables.clusters["start"][0]).startswith("2021-03-07")
