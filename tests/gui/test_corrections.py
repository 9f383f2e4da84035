"""Merging, splitting and dropping clusters by mouse and key."""

import numpy as np
from PySide6.QtCore import QPointF, Qt
from PySide6.QtTest import QTest

from tests import reference
from tests.gui.driver import LEFT_BUTTON, AppDriver
from tests.results.test_edits import list_blob_ids, make_blobs


def open_blobs(driver: AppDriver):
    path = driver.directory / "blobs.gpkg"
    make_blobs((0, 0), (200, 0), (400, 0)).to_file(path)
    driver.open_file(path, eps="30m", min_samples=5)
    driver.window.activateWindow()
    driver.qtbot.waitUntil(driver.window.isActiveWindow)


def get_screen_positions(driver: AppDriver, indices):
    projected = driver.document.projected
    return driver.workbench.canvas.view.to_screen(projected.x[indices], projected.y[indices])


def press_key(driver: AppDriver, key):
    QTest.keyClick(driver.window.windowHandle(), key)
    driver.wait_until_idle()


def test_lasso_selects_and_keys_merge_and_drop(driver: AppDriver):
    open_blobs(driver)
    canvas = driver.workbench.canvas
    driver.trigger_action("Lasso")
    x, y = get_screen_positions(driver, np.arange(400))
    left, right, top, bottom = x.min() - 20, x.max() + 20, y.min() - 20, y.max() + 20
    corners = [(left, top), (right, top), (right, bottom), (left, bottom), (left, top + 1)]
    pixels = [QPointF(*corner).toPoint() for corner in corners]
    driver.qtbot.mousePress(canvas, LEFT_BUTTON, pos=pixels[0])
    for pixel in pixels[1:]:
        driver.qtbot.mouseMove(canvas, pixel)
    driver.qtbot.mouseRelease(canvas, LEFT_BUTTON, pos=pixels[-1])
    driver.wait_until_idle()
    assert list(driver.document.selected_clusters) == [0, 1]

    driver.workbench.settings_panel.min_samples_spin_box.setFocus()
    press_key(driver, Qt.Key.Key_M)
    assert not driver.document.settings.edit
    canvas.setFocus()
    press_key(driver, Qt.Key.Key_M)
    assert list_blob_ids(driver.document.result) == [[0], [0], [2]]
    assert driver.workbench.details_panel.significance_label.text() == "Edited by hand."
    press_key(driver, Qt.Key.Key_Delete)
    assert list_blob_ids(driver.document.result) == [[-1], [-1], [2]]
    driver.trigger_action("Undo")
    assert list_blob_ids(driver.document.result) == [[0], [0], [2]]


def test_context_menu_splits_along_drawn_line_or_polygon(driver: AppDriver):
    open_blobs(driver)
    canvas = driver.workbench.canvas
    position = driver.get_screen_position(0).toPoint()
    driver.qtbot.mouseClick(canvas, Qt.MouseButton.RightButton, pos=position)
    driver.wait_until_idle()
    assert canvas.context_menu.isVisible()
    assert [action.isEnabled() for action in canvas.context_menu.actions()] == [False, True, True]
    canvas.context_menu.close()

    for is_line in (True, False):
        driver.document.set_selection(clusters=[0])
        driver.trigger_action("Split clusters")
        x, y = get_screen_positions(driver, np.arange(200))
        middle = round(x.mean())
        top, bottom, left = round(y.min()) - 15, round(y.max()) + 15, round(x.min()) - 15
        if is_line:  # Its ends lie inside the cluster.
            driver.click_canvas(QPointF(middle, y.mean() - 20))
            driver.click_canvas(QPointF(middle, y.mean() + 20))
            driver.qtbot.mouseClick(canvas, Qt.MouseButton.RightButton)
        else:
            for corner in (
                (middle, top),
                (middle, bottom),
                (left, bottom),
                (left, top),
                (middle, top),
            ):
                driver.click_canvas(QPointF(*corner))
        driver.wait_until_idle()
        assert reference.is_same_partition(
            driver.document.map_result.labels[:200], 1 * (x < middle)
        )
        assert (canvas.tool, len(driver.document.selected_clusters)) == (canvas.tools["pan"], 2)
        driver.trigger_action("Undo")


def test_list_shows_which_edits_no_longer_apply_and_removes_them(driver: AppDriver):
    open_blobs(driver)
    for labels, action in (([0, 1], "Merge clusters"), ([1], "Drop clusters")):
        driver.document.set_selection(clusters=labels)
        driver.trigger_action(action)
    driver.document.update_settings(eps="25m")
    driver.wait_until_idle()
    assert list_blob_ids(driver.document.result) == [[0], [0], [-1]]

    driver.document.reload_layer(where="blob > 0")
    driver.wait_until_idle()
    panel = driver.workbench.edits_panel
    tabs = driver.workbench.bottom_tabs
    assert tabs.tabText(tabs.indexOf(panel)) == "Edits (1 of 2)"
    assert panel.view.model().table["Status"].to_pylist() == [
        "No longer applies: only one of its clusters is left",
        "Applies",
    ]
    panel.view.selectRow(1)
    panel.remove_button.click()
    driver.wait_until_idle()
    assert list_blob_ids(driver.document.result) == [[0], [1]]
