"""The window on a small screen: room for the map, readable tables, and visible filters."""

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely
from PySide6.QtCore import Qt

from geodbscan.settings import Settings
from geodbscan_gui.widgets.more_options import SECTION_OPTIONS
from geodbscan_resources import SAMPLES
from tests.factories import EARTHQUAKES_PATH, SNOW_PATH
from tests.gui.driver import AppDriver


def list_legend_texts(driver: AppDriver):
    return [entry.text for entry in driver.workbench.canvas.frame.foreground.legend]


def test_map_has_half_of_the_window_and_details_come_with_a_selection(driver: AppDriver):
    driver.window.resize(1366, 768)
    driver.window.workspace.open_sample(SAMPLES["snow"])
    driver.wait_until_idle()
    assert driver.document.settings.weight == "Count"
    canvas = driver.workbench.canvas
    assert canvas.width() * canvas.height() >= 1366 * 768 / 2
    assert not driver.workbench.details_panel.isVisible()
    point = driver.document.map_result.store.members.get_points(0)[0]
    position = driver.get_screen_position(point)
    driver.click_canvas(position)
    assert driver.workbench.details_panel.isVisible()
    assert (driver.get_screen_position(point) - position).manhattanLength() < 1
    driver.trigger_action("Deselect all")
    assert not driver.workbench.details_panel.isVisible()
    driver.trigger_action("Style")
    driver.trigger_action("Deselect all")
    assert driver.workbench.style_panel.isVisible()


def test_every_option_has_a_control():
    elsewhere = {
        "eps", "min_samples", "scale", "time_zone", "since", "until", "hours", "weekdays", "last",
        "max_snap", "join_crossings", "summarize", "min_ratio", "prospective", "previous",
        "name_from", "name_column", "name_at", "edit", "rank_by", "top",
    }  # fmt: skip
    in_sections = {name for names in SECTION_OPTIONS.values() for name in names}
    assert in_sections | elsewhere == {option.name for option in Settings.list_options()}


def test_table_has_titles_a_column_chooser_and_the_colors_of_the_map(driver: AppDriver):
    driver.open_file(EARTHQUAKES_PATH, eps="100km", min_samples=5, time="time", group="net")
    panel = driver.workbench.clusters_panel
    model = panel.view.model()
    index = model.table.column_names.index("dwell_hours")
    assert model.headerData(index, Qt.Orientation.Horizontal) == "Hours stayed"
    tooltip = model.headerData(index, Qt.Orientation.Horizontal, Qt.ItemDataRole.ToolTipRole)
    assert "dwell_hours" in tooltip
    assert "Core points" not in model.titles
    panel.columns_menu.aboutToShow.emit()
    next(
        action for action in panel.columns_menu.actions() if action.text() == "Core points"
    ).trigger()
    assert "Core points" in model.titles

    def get_swatch_color():
        icon = model.data(model.index(0, 0), Qt.ItemDataRole.DecorationRole)
        return icon and icon.pixmap(4, 4).toImage().pixelColor(0, 0).name()

    driver.open_file(SNOW_PATH, eps="30m", min_samples=10)
    swatch_colors = set()
    for color_by in ("\0cluster", "\0size"):
        driver.document.set_display(color_by=color_by)
        driver.wait_until_idle()
        assert driver.count_pixels(get_swatch_color()) > 500
        swatch_colors.add(get_swatch_color())
    assert len(swatch_colors) == 2
    driver.document.set_display(color_by="Count")
    assert get_swatch_color() is None


def test_filter_editor_counts_rows_and_each_filter_is_a_removable_chip(driver: AppDriver):
    driver.open_file(EARTHQUAKES_PATH, eps="100km", min_samples=5)
    rows = gpd.read_file(EARTHQUAKES_PATH)
    is_at_three = pd.to_datetime(rows["time"], unit="ms").dt.hour == 3
    driver.trigger_action("Filter")
    editor = driver.workbench.filter_editor
    time_editor = editor.time_filter_editor
    combo = time_editor.column_combo
    assert [combo.itemText(index) for index in range(combo.count())] == ["None", "time", "updated"]
    editor.sql_edit.setPlainText("mag BETWEEN 1 AND 4 AND net = 'ak'")
    driver.select_option(combo, "time")
    time_editor.hour_toggles.buttons[3].click()
    driver.wait_until_idle()
    expected_count = (rows["mag"].between(1, 4) & (rows["net"] == "ak") & is_at_three).sum()
    assert editor.row_count_label.text() == f"Keeps {expected_count} of 1,707 rows"
    editor.accept()
    driver.wait_until_idle()
    assert len(driver.document.result.layer) == expected_count

    bar = driver.workbench.filter_chips
    assert [chip.text for chip in bar.chips] == ["mag BETWEEN 1 AND 4", "net = 'ak'", "Hours 3"]
    for index, expected_mask in ((1, rows["mag"].between(1, 4) & is_at_three), (0, is_at_three)):
        bar.chips[index].remove_button.click()
        driver.wait_until_idle()
        assert len(driver.document.result.layer) == expected_mask.sum()
    bar.chips[0].remove_button.click()
    driver.wait_until_idle()
    assert (len(driver.document.result.layer), bar.isVisible()) == (1707, False)


def test_buildings_get_no_dots_no_chance_hint_and_no_empty_legend_rows(driver: AppDriver, tmp_path):
    x, y = np.random.default_rng(0).uniform(0, 1000, (2, 400)) + np.array([[500_000], [5_000_000]])
    buildings = gpd.GeoDataFrame(geometry=shapely.box(x, y, x + 15, y + 15), crs=32631)
    buildings.to_file(tmp_path / "buildings.gpkg")
    driver.open_file(tmp_path / "buildings.gpkg", eps="30m", min_samples=1)
    assert driver.document.result.hint is None
    assert list_legend_texts(driver) == ["Core"]
    assert "Features" in driver.workbench.clusters_panel.view.model().titles
    buildings.centroid.to_file(tmp_path / "points.gpkg")
    driver.open_file(tmp_path / "points.gpkg", eps="30m", min_samples=1)
    assert "chance" in driver.document.result.hint.problem


def test_canceled_tables_are_announced_and_can_be_built(driver: AppDriver):
    driver.open_file(SNOW_PATH, eps="30m", min_samples=10)
    document = driver.document
    document.update_settings(min_samples=11)
    document.settings_changed.connect(
        lambda: document.table_runner.is_busy and document.cancel_job(),
        Qt.ConnectionType.SingleShotConnection,
    )
    driver.wait_until_idle()
    assert document.tables is None
    assert "tables, outlines and labels of this result are missing" in driver.message_text
    driver.window.workspace.message_bar.action_button.click()
    driver.wait_until_idle()
    assert document.tables
