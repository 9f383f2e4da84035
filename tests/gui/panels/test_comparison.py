import geopandas as gpd
import numpy as np
import pytest
import shapely
from PySide6.QtCore import Qt

from tests.factories import make_point_frame
from tests.gui.driver import AppDriver
from tests.significance import synthetic_data


@pytest.fixture
def comparison_panel(driver: AppDriver, tmp_path):
    """The comparison controls, with a case-control layer open."""
    rows = synthetic_data.make_case_control_trial(np.random.default_rng(0), True).rows
    make_point_frame(rows.x, rows.y, synthetic_data.CRS, ill=rows.ill).to_file(
        tmp_path / "rows.gpkg"
    )
    driver.open_file(tmp_path / "rows.gpkg", eps="300m", min_samples=4)
    driver.workbench.settings_panel.more_options_button.click()
    return driver.workbench.settings_panel.more_options.null_model_selector


def get_top_cluster_verdict(driver: AppDriver):
    driver.document.set_selection(clusters=[int(driver.document.tables.ranked_clusters[0])])
    driver.wait_until_idle()
    return driver.workbench.details_panel.significance_label.text()


def test_case_control_verdict_text(driver: AppDriver, comparison_panel):
    driver.select_option(comparison_panel.null_model_combo, "Other rows")
    driver.enter_text(comparison_panel.form.fields["cases"], "ill")
    clusters = driver.document.result.clusters
    top_cluster = clusters[clusters["rank"] == 1].iloc[0]
    assert get_top_cluster_verdict(driver) == (
        f"{top_cluster.observed:.0f} cases where {top_cluster.expected:.1f} were expected. "
        "Chance gives a cluster this strong in at most 1 of 1,000 maps."
    )
    assert list(driver.document.map_result.nonsignificant_mask) == list(clusters["rank"] > 1)
    assert "1 with p of 0.05 or less" in driver.workbench.settings_panel.summary_label.text()

    driver.select_option(comparison_panel.null_model_combo, "Nothing")
    assert driver.document.settings.rank_by == "size"
    assert get_top_cluster_verdict(driver) == ""


def test_canceled_significance_test_preserves_clusters_and_can_restart(
    driver: AppDriver, comparison_panel
):
    document = driver.document
    panel = driver.workbench.settings_panel
    document.update_settings(cases="ill", simulations=999_999)
    driver.qtbot.waitUntil(lambda: document.significance_runner.is_busy, timeout=60_000)
    document.cancel_job()
    driver.wait_until_idle()
    assert get_top_cluster_verdict(driver).endswith("were expected.")
    assert "Not tested for chance" in panel.summary_label.text()
    assert panel.significance_test_button.isVisible()
    panel.significance_test_button.click()
    assert "Testing for chance" in panel.summary_label.text()
    document.cancel_job()
    driver.wait_until_idle()


def test_overlay_provides_population_or_study_area(driver: AppDriver, comparison_panel, tmp_path):
    west, south = np.mgrid[0:10_000:1000, 0:10_000:1000].reshape(2, -1)
    squares = shapely.box(west, south, west + 1000, south + 1000)
    gpd.GeoDataFrame({"people": [50] * 100}, geometry=squares, crs=synthetic_data.CRS).to_file(
        tmp_path / "wards.gpkg"
    )
    driver.document.add_layers([tmp_path / "wards.gpkg"])
    driver.wait_until_idle()
    driver.select_option(comparison_panel.null_model_combo, "A population")
    driver.select_option(comparison_panel.layer_combo, "wards")
    driver.select_option(comparison_panel.population_combo, "people")
    unit_counts = driver.document.result.clusters.expected.to_numpy() / (925 / 100)
    assert unit_counts == pytest.approx(unit_counts.round())

    driver.select_option(comparison_panel.null_model_combo, "An even spread")
    driver.select_option(comparison_panel.layer_combo, "wards")
    assert driver.document.settings.null_model == "study_area"
    assert "points where" in get_top_cluster_verdict(driver)


def test_case_list_selects_scan_and_one_click_restores_radius(driver: AppDriver, comparison_panel):
    document = driver.document
    panel = driver.workbench.settings_panel
    case_selector = comparison_panel.case_selector
    driver.select_option(comparison_panel.null_model_combo, "Other rows")
    driver.select_option(case_selector.column_combo, "ill")
    driver.qtbot.waitUntil(lambda: case_selector.value_editor is not None)
    case_selector.value_editor.value_list.item(1).setCheckState(Qt.CheckState.Checked)
    driver.wait_until_idle()
    assert (document.settings.cases, document.settings.method) == ('"ill" = true', "scan")
    assert not panel.radius_control.isVisible()
    assert driver.count_pixels(document.theme.case_point) > 500

    panel.method_button.click()
    driver.wait_until_idle()
    assert panel.radius_control.isVisible()
    assert (str(document.settings.eps), document.settings.min_samples) == ("300m", 4)
    assert document.settings.null_model == "cases"


def test_undefined_null_models_are_disabled(driver: AppDriver, comparison_panel):
    def list_enabled():
        combo = comparison_panel.null_model_combo
        items = map(combo.model().item, range(combo.count()))
        return [item.text() for item in items if item.isEnabled()]

    assert list_enabled() == ["Nothing", "Other rows", "A population", "An even spread"]
    driver.document.update_settings(weight="ill")
    driver.wait_until_idle()
    assert list_enabled() == ["Nothing", "A population", "An even spread"]
