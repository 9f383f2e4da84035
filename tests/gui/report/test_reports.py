"""Tests of saved results, comparison with a previous result, and reports."""

import os
import shlex
import subprocess
import sys

import geopandas as gpd
import pytest
from PySide6.QtGui import QImage
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QLabel

import geodbscan
from geodbscan.settings import Settings
from tests.factories import EARTHQUAKES_PATH, RINGS_PATH, SNOW_PATH, make_point_frame
from tests.gui.driver import AppDriver
from tests.report.models import extract_page_texts


def test_cli_writes_report_without_display_and_report_lists_command(tmp_path):
    command = [
        sys.executable,
        "-m",
        "geodbscan",
        "cluster",
        SNOW_PATH,
        "-o",
        "a.gpkg",
        "--eps",
        "30m",
    ]
    pumps = SNOW_PATH.with_name("Soho_pumps.geojson")
    title = "Cholera <b>& " + "more " * 40
    command += ["--name-from", pumps, "--show", pumps, "--top", "2", "--report", "a.pdf"]
    display_variables = ("DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM")
    headless_environment = {
        name: value for name, value in os.environ.items() if name not in display_variables
    }
    command += ["--min-samples", "10", "--title", title, "--note", "After John Snow"]
    process = subprocess.run(
        command, cwd=tmp_path, env=headless_environment, capture_output=True, text=True
    )
    assert process.returncode == 0, process.stderr
    assert "Q" not in process.stderr  # Every Qt warning contains a "Q".
    first_page, last_page = extract_page_texts(tmp_path / "a.pdf")
    for expected_text in (
        title.strip(),
        "Top 2 of",
        "Soho pumps",
        "Points in a listed cluster",
        "Broad Street pump",
    ):
        assert expected_text in first_page
    assert "After John Snow" in last_page
    assert str(SNOW_PATH.parent) not in first_page + last_page
    arguments = shlex.split(
        last_page[last_page.index("geodbscan cluster") :]
        .removesuffix("2 / 2")
        .replace("\\ ", "")
        .replace("` ", "")
    )
    assert arguments[5:] == [
        "--eps",
        "30m",
        "--min-samples",
        "10",
        "--name-from",
        "Soho_pumps.geojson",
        "--top",
        "2",
    ]


@pytest.mark.parametrize(
    ("source", "options", "expected_text"),
    [
        (SNOW_PATH, {"eps": 0.1, "min_samples": 99}, "0 clusters in 324 points"),
        (RINGS_PATH, {"metric": "planar", "method": "hdbscan"}, "(HDBSCAN)"),
        (EARTHQUAKES_PATH, {"eps": "9km", "min_samples": 2, "top": 70}, "#70"),
        (EARTHQUAKES_PATH, {"eps": "50km", "cases": "mag > 2", "simulations": 19}, "were expected"),
        (make_point_frame([5] * 5, [50] * 5), {"eps": 9}, "One location"),
    ],
)
def test_report_renders_any_result_without_truncating_long_note(
    qapp, tmp_path, source, options, expected_text
):
    note = "\n".join(f"Line {number}" for number in range(150))
    geodbscan.cluster(source, **options).write_report(tmp_path / "a.pdf", note=note)
    text = " ".join(extract_page_texts(tmp_path / "a.pdf"))
    assert expected_text in text
    assert all(f"{line} " in text for line in note.splitlines())


def test_report_is_landscape_only_for_wide_table(qapp, tmp_path):
    result = geodbscan.cluster(EARTHQUAKES_PATH, eps="20km", time="time", period="day")
    for name, columns in {
        "wide": list(result.clusters.drop(columns="color_id"))[:13],
        "narrow": ["size"],
    }.items():
        result.write_report(tmp_path / f"{name}.png", report_column=columns)
        image = QImage(str(tmp_path / f"{name}.png"))
        assert (image.width() > image.height()) == (name == "wide")


def test_saved_top_n_result_is_restored_until_setting_changes(driver: AppDriver, tmp_path):
    result = geodbscan.cluster(EARTHQUAKES_PATH, eps="20km", top=3, outlier_scores=True)
    result.write(tmp_path / "top.gpkg")
    driver.open_file(tmp_path / "top.gpkg")
    columns = ["cluster_id", "name", "size", "area_m2"]
    assert (
        driver.document.tables.clusters.select(columns).to_pandas().equals(result.clusters[columns])
    )
    assert driver.message_text == ""
    driver.document.set_selection(rows=[0])
    driver.wait_until_idle()
    driver.document.set_selection(clusters=[2])
    driver.start_export("selected")
    exported = gpd.read_file(driver.submit_file_dialog(tmp_path / "one.geojson"))
    assert set(exported.cluster_id) == {result.clusters.cluster_id[2]}

    driver.document.update_settings(min_samples=6)
    driver.wait_until_idle()
    assert "only part of the data" in driver.message_text
    driver.trigger_action("Undo")
    assert driver.document.result.store.saved


def test_compare_with_previous_export_and_write_titled_report(driver: AppDriver, tmp_path):
    rows = gpd.read_file(EARTHQUAKES_PATH)
    rows[rows.net != "nc"].to_file(tmp_path / "one.gpkg")
    rows[rows.net != "hv"].to_file(tmp_path / "two.gpkg")
    driver.open_file(tmp_path / "one.gpkg", eps="20km", min_samples=8)
    driver.document.add_layers([SNOW_PATH.with_name("Soho_pumps.geojson")])
    driver.wait_until_idle()
    driver.start_export()
    previous_path = driver.submit_file_dialog(tmp_path / "last.gpkg")

    driver.open_file(tmp_path / "two.gpkg")
    assert "compare with last.gpkg" in driver.message_text
    driver.window.workspace.message_bar.action_button.click()
    driver.wait_until_idle()
    assert driver.document.settings == Settings(eps="20km", min_samples=8, previous=previous_path)
    assert len(driver.document.overlays) == 1
    assert "A cluster that is gone" in [
        entry.text for entry in driver.workbench.canvas.frame.foreground.overlay_legend
    ]

    driver.trigger_action("Report")
    dialog = driver.get_dialog()
    preview_count = len(dialog.preview_area.findChildren(QLabel))
    QTest.keyClicks(dialog.form.option_form.fields["title"], "This week\t")
    dialog.accept()
    pages = extract_page_texts(driver.submit_file_dialog(tmp_path / "week.pdf"))
    assert len(pages) == preview_count
    assert pages[0].startswith("This week")
    assert "Gone: " in " ".join(pages)

    driver.open_file(SNOW_PATH)
    assert driver.message_text == ""


def test_report_card_lists_categories_but_not_personal_names(qapp, tmp_path):
    people = [f"Person {number // 3}" for number in range(30)]
    rows = make_point_frame([5] * 30, [50] * 30, patient=people, kind=["flu", "cold"] * 15)
    geodbscan.cluster(rows, eps=9).write_report(tmp_path / "a.pdf")
    text = " ".join(extract_page_texts(tmp_path / "a.pdf"))
    assert "flu (50%)" in text
    assert "Person" not in text
