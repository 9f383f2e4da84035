"""Tests of the panels that tune and inspect a result."""

import gc
import threading

import numpy as np
import pytest
from PySide6.QtCore import QPoint, QPointF, Qt
from PySide6.QtGui import QKeySequence
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication

import geodbscan
from geodbscan.data.palette import CLUSTER_COLORS
from geodbscan.pipeline import Pipeline
from geodbscan.project.display import COLOR_BY_OUTLIER_SCORE
from geodbscan.result import Result
from geodbscan.results.store import ResultStore
from geodbscan_gui.map.renderer import Frame
from tests import reference
from tests.benchmarks import workloads
from tests.factories import EARTHQUAKES_PATH, SNOW_PATH, read_input
from tests.gui.driver import LEFT_BUTTON, AppDriver, index_facts


def assert_result_matches_settings(driver: AppDriver):
    document = driver.document
    expected = geodbscan.cluster(document.layer.paths, **document.settings.to_non_default_dict())
    assert driver.workbench.canvas.frame.scene.map_result is document.map_result
    np.testing.assert_array_equal(document.map_result.labels, expected.points.cluster_id)
    np.testing.assert_array_equal(document.map_result.color_indices, expected.clusters.color_id)
    assert len(document.tables.clusters) == len(expected.clusters)


def test_slider_drag_keeps_colors_stable_and_ends_on_color_id(driver: AppDriver, tmp_path):
    workloads.generate_layer("city", 20_000).to_parquet(tmp_path / "city.parquet")
    driver.open_file(tmp_path / "city.parquet", eps="150m", min_samples=15)
    slider = driver.workbench.settings_panel.radius_control.slider
    distinct_counts = set()

    def get_point_color_ids():
        map_result = driver.workbench.canvas.frame.scene.map_result
        return np.append(map_result.color_indices, -1)[map_result.labels]

    slider.setSliderDown(True)
    for _ in range(10):
        previous_colors = get_point_color_ids()
        slider.setValue(slider.value() + 1)
        driver.wait_until_idle()
        current_colors = get_point_color_ids()
        assert (previous_colors == current_colors)[previous_colors >= 0].mean() > 0.85
        distinct_counts.add(driver.cluster_and_noise_counts)
    assert len(distinct_counts) == 10
    slider.setSliderDown(False)
    driver.wait_until_idle()
    assert str(driver.document.settings.eps) == "191m"
    assert_result_matches_settings(driver)
    driver.trigger_action("Undo")
    assert str(driver.document.settings.eps) == "150m"
    driver.trigger_action("Redo")
    assert driver.workbench.settings_panel.radius_control.value_edit.text() == "191"


def test_latest_request_supersedes_pending_requests(driver: AppDriver):
    driver.open_file(EARTHQUAKES_PATH)
    for kilometers in range(300, 99, -10):
        driver.document.update_settings(eps=f"{kilometers}km", min_samples=5)
    driver.wait_until_idle()
    assert driver.cluster_and_noise_counts == (16, 155)
    assert_result_matches_settings(driver)


def test_radius_charts_are_populated_and_markers_track_radius(driver: AppDriver):
    driver.open_file(SNOW_PATH, eps="30m", min_samples=10)
    panel = driver.workbench.radius_panel
    assert len(panel.sweep_results) == 25 + 1  # The sweep radii and the current radius.
    radius = sorted(panel.sweep_results)[12]
    summary = geodbscan.cluster(SNOW_PATH, eps=radius, min_samples=10).summary()
    assert panel.sweep_results[radius] == pytest.approx(
        (summary["clusters"], summary["noise"] / 324)
    )
    for chart, chart_coordinates in (
        (panel.k_distance_chart, (50, np.log10(45))),
        (panel.sweep_chart, (np.log10(22), 1)),
    ):
        position = chart.mapFromScene(
            chart.getViewBox().mapViewToScene(QPointF(*chart_coordinates))
        )
        driver.qtbot.mousePress(chart.viewport(), LEFT_BUTTON, pos=position + QPoint(9, 9))
        assert driver.document.is_dragging
        driver.qtbot.mouseRelease(chart.viewport(), LEFT_BUTTON, pos=position)
        driver.wait_until_idle()
        meters = driver.document.settings.eps.meters
        assert meters == pytest.approx(
            10 ** chart_coordinates[chart is panel.k_distance_chart], rel=0.05
        )
        assert [10 ** marker.value() for marker in panel.radius_lines] == pytest.approx(
            [meters] * 2
        )
        assert_result_matches_settings(driver)


def test_hint_remedy_and_region_suggestion_set_different_radii(driver: AppDriver):
    driver.open_file(SNOW_PATH, eps="5km")
    panel = driver.workbench.settings_panel
    assert "chains 100%" in panel.hint_label.text()
    panel.remedy_button.click()
    driver.wait_until_idle()
    assert not panel.remedy_button.isVisible()
    remedy_radius = driver.document.settings.eps.meters
    panel.radius_control.regions_button.click()
    driver.wait_until_idle()
    assert remedy_radius < driver.document.settings.eps.meters < 100


def test_advanced_options_apply_immediately_and_hide_when_inapplicable(driver: AppDriver):
    driver.open_file(SNOW_PATH, eps="30m", min_samples=10)
    driver.workbench.settings_panel.more_options_button.click()
    fields = driver.workbench.settings_panel.more_options.fields
    assert not fields["time_eps"].isVisible()
    driver.select_option(fields["weight"], "Count")
    assert driver.cluster_and_noise_counts == (4, 98)
    driver.document.reload_layer(where="Count > 0")
    driver.wait_until_idle()
    assert (len(driver.document.layer), driver.document.settings.weight) == (133, "Count")
    driver.select_option(fields["method"], "HDBSCAN")
    assert not any(
        widget.isVisible()
        for widget in (
            fields["weight"],
            fields["border"],
            driver.workbench.settings_panel.radius_control,
        )
    )
    assert "probability" in driver.document.tables.output_columns
    driver.select_option(fields["method"], "DBSCAN")
    assert driver.document.settings.eps


def click_table_row(driver: AppDriver, view, row_index):
    position = QPoint(20, view.rowViewportPosition(row_index) + 5)
    driver.qtbot.mouseClick(view.viewport(), LEFT_BUTTON, pos=position)
    driver.wait_until_idle()
    return position


def test_cluster_table_and_map_selections_are_synchronized(driver: AppDriver):
    driver.open_file(SNOW_PATH, eps="30m", min_samples=10)
    driver.workbench.bottom_tabs.setCurrentWidget(driver.workbench.clusters_panel)
    view = driver.workbench.clusters_panel.view
    store = driver.document.map_result.store
    driver.click_canvas(driver.get_screen_position(store.members.get_points(4)[0]))
    assert list(view.get_selected_rows()) == [4]
    assert (
        driver.workbench.details_panel.title_label.text()
        == f"Cluster #{driver.document.tables.clusters['rank'][4]}"
    )
    driver.document.set_display(show_labels=False)  # Each label has a border of its own color.
    driver.wait_until_idle()
    drawn_colors = [color for color in CLUSTER_COLORS if driver.count_pixels(color) > 100]
    assert drawn_colors == [CLUSTER_COLORS[driver.document.map_result.color_indices[4]]]

    view.sort_by_column(view.model().table.column_names.index("size"))
    driver.wait_until_idle()
    view.scrollToTop()
    position = click_table_row(driver, view, 0)
    scale = driver.workbench.canvas.view.scale
    assert list(driver.document.selected_clusters) == [store.members.sizes.argmin()]
    driver.qtbot.mouseDClick(view.viewport(), LEFT_BUTTON, pos=position)
    assert driver.workbench.canvas.view.scale < scale / 2
    view.copy_selected_rows()
    driver.wait_until_idle()
    header, data_line = QApplication.clipboard().text().splitlines()
    assert dict(zip(header.split("\t"), data_line.split("\t"), strict=True))["size"] == "9"


def test_identify_tool_and_attribute_table_select_rows(driver: AppDriver):
    driver.open_file(EARTHQUAKES_PATH, eps="100km", min_samples=5)
    driver.workbench.bottom_tabs.setCurrentWidget(driver.workbench.attributes_panel.view)
    positions = driver.document.projected.prepared.positions
    driver.workbench.attributes_panel.view.sort_by_column(
        driver.workbench.attributes_panel.view.model().table.column_names.index("mag")
    )
    driver.wait_until_idle()
    click_table_row(driver, driver.workbench.attributes_panel.view, 0)
    (row,) = driver.document.selected_rows
    assert row == driver.document.map_result.result.points.mag.idxmin()
    neighbor_count = (
        reference.compute_distance_matrix(positions.x, positions.y, "haversine")[row] <= 100_000
    ).sum()
    profile = driver.workbench.details_panel.profile
    assert index_facts(profile.statistics)["Neighbors"] == f"{neighbor_count}, itself included"
    assert index_facts(profile.attributes)["mag"] == "-0.8"

    driver.trigger_action("Identify")
    most_isolated_row = np.sort(
        reference.compute_distance_matrix(positions.x, positions.y, "haversine")
    )[:, 1].argmax()
    driver.click_canvas(driver.get_screen_position(most_isolated_row))
    assert list(driver.workbench.attributes_panel.view.get_selected_rows()) == [most_isolated_row]
    assert driver.workbench.details_panel.title_label.text() == "Noise point"


def test_summary_ranking_and_top_n_update_cluster_details(driver: AppDriver):
    driver.open_file(EARTHQUAKES_PATH, eps="100km", min_samples=5, time="time", period="day")
    panel = driver.workbench.clusters_panel
    driver.workbench.bottom_tabs.setCurrentWidget(panel)
    panel.summaries_menu.aboutToShow.emit()
    (magnitude_action,) = [
        action for action in panel.summaries_menu.actions() if action.text() == "mag"
    ]
    next(action for action in magnitude_action.menu().actions() if action.text() == "max").trigger()
    driver.wait_until_idle()
    driver.select_option(panel.rank_by_combo, "Highest mag")
    driver.enter_text(panel.top_spin_box, "3")
    points = driver.document.map_result.result.points
    assert (
        panel.view.model().rowCount()
        == points.cluster_id.nunique()
        == driver.document.map_result.visible_mask.sum()
        == 3
    )

    click_table_row(driver, panel.view, 0)
    members = points[points.cluster_id == driver.document.selected_clusters[0]]
    assert members.mag.max() == 6.4
    profile = driver.workbench.details_panel.profile
    assert index_facts(profile.attributes)["mag"] == f"mean {members.mag.mean():.4g}"
    assert index_facts(profile.attributes)["net"] == "us (100%)"
    assert index_facts(profile.statistics)["Highest mag"] == "6.4"
    assert [chart.counts.sum() for chart in (*profile.charts, profile.week_grid)] == [
        len(members)
    ] * 2


def test_outlier_table_is_sorted_by_descending_score(driver: AppDriver):
    driver.open_file(EARTHQUAKES_PATH, eps="100km", min_samples=5)
    panel = driver.workbench.outliers_panel
    driver.workbench.bottom_tabs.setCurrentWidget(panel)
    panel.score_button.click()
    driver.wait_until_idle()
    assert panel.view.model().rowCount() == 155
    click_table_row(driver, panel.view, 0)
    assert list(driver.document.selected_rows) == [
        driver.document.map_result.result.points.outlier_score.idxmax()
    ]
    panel.color_by_score_button.click()
    driver.wait_until_idle()
    assert driver.document.display.color_by == COLOR_BY_OUTLIER_SCORE
    assert driver.get_point_color(driver.document.selected_rows[0]) == "#440154"


def test_color_by_and_size_by_options(driver: AppDriver):
    driver.open_file(EARTHQUAKES_PATH, eps="100km", min_samples=5)
    style = driver.workbench.style_panel
    driver.workbench.show_side_panel(style)
    for index in range(style.color_by_combo.count()):
        name = style.color_by_combo.itemText(index)
        driver.select_option(style.color_by_combo, name)
        title = driver.workbench.canvas.frame.foreground.legend[0].text
        assert index < 3 or title.startswith(name.removeprefix("Cluster: "))
    driver.select_option(style.color_by_combo, "Cluster")
    max_magnitude_row = driver.document.map_result.result.points.query(
        "cluster_id < 0"
    ).mag.idxmax()
    unscaled_color = driver.get_point_color(max_magnitude_row)
    driver.select_option(style.size_by_combo, "mag")
    assert driver.get_point_color(max_magnitude_row) < unscaled_color
    style.visibility_check_boxes["noise"].click()
    driver.wait_until_idle()
    assert driver.count_pixels(driver.document.theme.noise) == 0


def test_keyboard_pans_zooms_and_changes_radius(driver: AppDriver):
    driver.open_file(SNOW_PATH, eps="30m")
    canvas = driver.workbench.canvas
    initial_view = driver.workbench.canvas.view
    for key in (Qt.Key.Key_Right, Qt.Key.Key_Plus):
        driver.qtbot.keyClick(canvas, key)
    assert (canvas.view.x > initial_view.x, canvas.view.scale) == (True, initial_view.scale / 2)
    driver.qtbot.keyClick(driver.workbench.settings_panel.radius_control.slider, Qt.Key.Key_Right)
    driver.wait_until_idle()
    assert 31 < driver.document.settings.eps.meters < 32


def test_repeated_open_and_export_has_no_leaks_or_stale_results(driver: AppDriver, tmp_path):
    def run_iteration(iteration):
        driver.document.open_files((SNOW_PATH, EARTHQUAKES_PATH)[iteration % 2])
        driver.qtbot.waitUntil(
            lambda: not driver.document.read_runner.is_busy and driver.document.is_result_current,
            timeout=60_000,
        )
        slider = driver.workbench.settings_panel.radius_control.slider
        slider.setSliderDown(True)
        for step in (5, 9, -4):
            slider.setValue(slider.value() + step + iteration % 7)
            QApplication.processEvents()
        slider.setSliderDown(False)
        if iteration % 3:
            driver.document.cancel_job()
        driver.wait_until_idle()
        assert driver.document.settings == driver.document.map_result.result.settings
        if iteration % 20 < 2:
            assert_result_matches_settings(driver)
        driver.window.workspace.export_controller.export_result(
            driver.document.map_result.result, tmp_path / "out.gpkg"
        )
        driver.wait_until_idle()
        assert driver.message_text.startswith("Saved")

    def measure_resources():
        gc.collect()
        counted_types = Pipeline, Result, ResultStore, Frame
        instance_count = sum(type(instance) in counted_types for instance in gc.get_objects())
        return threading.active_count(), instance_count, len(QApplication.allWidgets())

    driver.open_file(SNOW_PATH)
    driver.workbench.bottom_tabs.setCurrentWidget(driver.workbench.clusters_panel)
    for iteration in range(6):
        run_iteration(iteration)
    thread_count, instance_count, widget_count = measure_resources()
    for iteration in range(6, 30):
        run_iteration(iteration)
    final_resources = measure_resources()
    assert final_resources[0] <= thread_count + 2  # The pool starts its threads lazily.
    assert final_resources[1] <= instance_count + 2  # A cancelled job may or may not be cached.
    assert final_resources[2] == widget_count


def test_undo_shortcut_works_in_focused_field(driver: AppDriver):
    driver.open_file(SNOW_PATH, eps="30m", min_samples=10)
    driver.workbench.settings_panel.more_options_button.click()
    driver.window.activateWindow()
    driver.qtbot.waitUntil(driver.window.isActiveWindow)
    for field, text in (
        (driver.workbench.settings_panel.min_samples_spin_box, "4"),
        (driver.workbench.settings_panel.radius_control.value_edit, "9"),
    ):
        field.setFocus()
        driver.enter_text(field, text)
        assert driver.cluster_and_noise_counts != (6, 98)
        QTest.keySequence(driver.window.windowHandle(), QKeySequence(QKeySequence.StandardKey.Undo))
        driver.wait_until_idle()
        assert driver.cluster_and_noise_counts == (6, 98)


def test_rank_by_resets_when_its_column_is_removed(driver: AppDriver):
    driver.open_file(EARTHQUAKES_PATH, eps="100km", time="time", rank_by="distinct_days")
    for changes, rank_by in (({"period": "day"}, "distinct_days"), ({"time": None}, "size")):
        driver.document.update_settings(**changes)
        driver.wait_until_idle()
        assert (driver.document.settings.rank_by, driver.message_text) == (rank_by, "")


def test_export_saves_all_rows_unless_top_is_chosen(driver: AppDriver, tmp_path):
    driver.open_file(SNOW_PATH, eps="30m", min_samples=10, top=2)
    assert driver.workbench.settings_panel.cluster_count_label.text() == "Top 2 of 6 clusters"
    driver.start_export()
    assert len(read_input(driver.submit_file_dialog(tmp_path / "whole.gpkg"))) == 324
    assert driver.window.workspace.export_controller.exported_path == tmp_path / "whole.gpkg"
    driver.start_export("visible")
    assert len(read_input(driver.submit_file_dialog(tmp_path / "top.gpkg"))) == 153 + 21
    assert "only the top 2" in driver.message_text
    driver.window.workspace.message_bar.action_button.click()
    assert len(read_input(driver.submit_file_dialog(tmp_path / "all.gpkg"))) == 324


def test_theme_change_applies_to_tables(driver: AppDriver):
    driver.open_file(SNOW_PATH)
    table = driver.workbench.attributes_panel.view
    driver.workbench.bottom_tabs.setCurrentWidget(table)
    for theme_name, is_dark in (("Dark", True), ("Light", False)):
        driver.trigger_action(theme_name)
        assert (table.viewport().grab().toImage().pixelColor(2, 2).lightness() < 100) == is_dark
