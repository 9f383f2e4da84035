"""The report dialog, and disclosure control in the app's exports."""

import pandas as pd
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QLabel

from tests.factories import EARTHQUAKES_PATH
from tests.report.models import extract_page_texts


def test_switch_lists_and_extent_reach_file_and_next_dialog(driver, tmp_path):
    driver.open_file(EARTHQUAKES_PATH, eps="50km", cases="mag > 2", simulations=19, top=3)
    driver.workbench.canvas.zoom_view(2)
    driver.trigger_action("Report")
    form = driver.get_dialog().form
    assert form.suppression_switch.isChecked()
    form.suppression_switch.click()
    driver.wait_until_idle()
    (item,) = form.lists["report_column"].findItems("Area", Qt.MatchFlag.MatchExactly)
    item.setCheckState(Qt.CheckState.Checked)
    driver.select_option(form.extent_combo, "The present view")
    driver.get_dialog().accept()
    first_page = extract_page_texts(driver.submit_file_dialog(tmp_path / "a.pdf"))[0]
    assert "Area" in first_page
    assert "fewer than" not in first_page
    assert driver.document.report_options.extent.count(",") == 3

    driver.trigger_action("Report")
    dialog = driver.get_dialog()
    assert not dialog.form.suppression_switch.isChecked()
    driver.select_option(dialog.format_combo, "Web page, for phones too")
    dialog.accept()
    driver.submit_file_dialog(tmp_path / "b")
    assert (tmp_path / "b.html").read_text("utf-8").lstrip().startswith("<!doctype html>")


def test_preview_names_invalid_option(driver):
    driver.open_file(EARTHQUAKES_PATH, eps="20km", top=1)
    driver.trigger_action("Report")
    dialog = driver.get_dialog()
    driver.enter_text(dialog.form.option_form.fields["noun"], "a,b,c")
    assert "SINGULAR,PLURAL" in dialog.preview_area.findChild(QLabel).text()


def test_table_export_can_be_suppressed(driver, tmp_path):
    driver.open_file(EARTHQUAKES_PATH, eps="20km", min_samples=3)
    driver.trigger_action("Export")
    dialog = driver.get_dialog()
    assert not dialog.suppression_switch.isVisible()
    dialog.subset_buttons["table"].click()
    dialog.suppression_switch.click()
    dialog.accept()
    sizes = pd.read_csv(driver.submit_file_dialog(tmp_path / "a.csv"))["size"]
    assert {"fewer than 5", "5"} <= {*sizes}
    assert not {"3", "4"} & {*sizes}
