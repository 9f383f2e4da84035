"""The backtest, tested changes, the limit on width and moves in the window."""

import numpy as np
import pandas as pd

import geodbscan
from tests.factories import make_point_frame
from tests.gui.driver import AppDriver
from tests.gui.map.test_drawing import wait_for_frame
from tests.results.test_change_significance import OPTIONS, make_hot_spot, make_rows


def list_overlay_legend(driver: AppDriver):
    return [entry.text for entry in wait_for_frame(driver).foreground.overlay_legend]


def write_rows(rows, path):
    make_point_frame(rows.x, rows.y, OPTIONS["crs"], date=rows.date).to_file(path)
    return path


def test_backtest_tab_appears_and_follows_top(driver: AppDriver, tmp_path):
    path = write_rows(make_rows(np.random.default_rng(0), 2000), tmp_path / "a.gpkg")
    driver.open_file(path, eps="150m", min_samples=12, time="date")
    panel = driver.workbench.backtest_panel
    assert not panel.isVisible()
    driver.document.update_settings(backtest="90d", top=3)
    driver.wait_until_idle()
    assert panel.chart.isVisible()
    assert panel.summary_label.text().startswith("These 3 hot spots cover ")
    assert not panel.chart.grab().isNull()


def test_only_tested_change_is_called_new(driver: AppDriver, tmp_path):
    rng = np.random.default_rng(2)
    geodbscan.cluster(make_rows(rng, 1500), **OPTIONS).write(tmp_path / "previous.gpkg")
    rows = pd.concat([make_rows(rng, 1500), make_hot_spot(rng, 25)], ignore_index=True)
    path = write_rows(rows, tmp_path / "a.gpkg")
    driver.open_file(path, eps="150m", min_samples=12, previous=tmp_path / "previous.gpkg")
    assert "Since previous.gpkg: 1 new, " in driver.workbench.settings_panel.summary_label.text()
    tables = driver.document.tables
    assert tables.clusters["change"].to_pylist().count("new") > 1
    assert [*filter(None, map(tables.format_news, range(len(tables.clusters))))] == ["(new)"]
    assert "A cluster that is gone" not in list_overlay_legend(driver)


def test_chaining_hint_limits_width(driver: AppDriver, tmp_path):
    path = write_rows(make_rows(np.random.default_rng(0), 1000), tmp_path / "a.gpkg")
    driver.open_file(path, eps="1km", min_samples=5)
    driver.workbench.settings_panel.alternative_button.click()
    driver.wait_until_idle()
    assert str(driver.document.settings.max_diameter) == "4km"
    assert driver.document.result.clusters.radius_m.max() <= 4000


def test_moves_are_drawn_until_hidden(driver: AppDriver, tmp_path):
    times = pd.date_range("2024", periods=60, freq="h")
    frame = make_point_frame(6 + np.arange(60) // 5 % 2, [53] * 60, time=times, bird=["a"] * 60)
    frame.to_file(tmp_path / "a.gpkg")
    driver.open_file(tmp_path / "a.gpkg", eps="50m", time="time", track="bird")
    assert "Moves, wider if more" in list_overlay_legend(driver)
    driver.document.set_display(show_moves=False)
    driver.wait_until_idle()
    assert "Moves, wider if more" not in list_overlay_legend(driver)
