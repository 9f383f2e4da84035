"""The labels, insets and basemaps of a report's maps."""

import sqlite3
from contextlib import closing

import numpy as np
import pytest
import shapely
from PySide6.QtCore import QBuffer
from PySide6.QtGui import QColor, QImage

import geodbscan
from geodbscan.errors import DataError, SettingError
from geodbscan.read.basemaps.street_map import build_sea
from geodbscan.runtime import Progress
from geodbscan.settings.report_options import ReportOptions
from geodbscan_gui.map.render_context import get_pixel_array
from geodbscan_gui.report.briefing import ReportLayout
from geodbscan_gui.report.standalone import build_scene
from tests.factories import (
    SNOW_PATH,
    make_blob_offsets,
    make_point_frame,
    offsets_to_lonlat,
    raises_with_cli_message,
)
from tests.read.formats.test_osm import write_extract
from tests.report.models import extract_page_texts


def lay_out_first_figure(east, north, **options):
    result = geodbscan.cluster(make_point_frame(*offsets_to_lonlat(6, 53, east, north)), **options)
    layout = ReportLayout(build_scene(result, [], None, Progress()), ReportOptions(), Progress())
    return layout.figures[0], layout.model.overview.ranking.labels


def compute_color_share(path, color):
    image = QImage(str(path)).convertToFormat(QImage.Format.Format_RGB32)
    channels = get_pixel_array(image).view(np.uint8).reshape(-1, 4)[::7, 2::-1].astype(int)
    return (np.abs(channels - QColor(color).getRgb()[:3]).max(axis=1) < 25).mean()


@pytest.mark.parametrize("seed", range(4))
def test_each_listed_cluster_has_label_that_covers_none(qapp, seed):
    offsets = make_blob_offsets(np.random.default_rng(seed), 1500, 500)
    figure, listed_labels = lay_out_first_figure(*offsets, eps=60, min_samples=4)
    labeled = []
    for _, marks, labels in figure.views:
        boxes = [shapely.box(*label.rect) for label in labels]
        labeled += [label.mark.label for label in labels]
        assert not any(box.intersects(mark.footprint) for box in boxes for mark in marks)
        assert shapely.union_all(boxes).area == pytest.approx(sum(box.area for box in boxes))
    assert sorted(labeled) == sorted(listed_labels)


def test_far_apart_groups_get_insets(qapp):
    east = np.repeat([0, 300, 600] * 2, 6)
    figure, _ = lay_out_first_figure(east, np.repeat([0, 80_000], 18), eps=30)
    assert [len(labels) for _, _, labels in figure.views] == [0, 3, 3]


def test_extract_gives_streets_corner_and_credit(driver, tmp_path):
    nodes = {1: (24.9, 60), 2: (24.9, 60.01), 3: (24.89, 60.005), 4: (24.91, 60.005)}
    nodes |= {5: (24.892, 60.001), 6: (24.898, 60.001), 7: (24.898, 60.004), 8: (24.892, 60.004)}
    ways = {
        1: ([1, 2], {"highway": "primary", "name": "Long St"}),
        2: ([3, 4], {"highway": "residential", "name": "Cross St"}),
        3: ([5, 6, 7, 8, 5], {"natural": "water"}),
    }
    extract_path = write_extract(tmp_path / "town.osm.pbf", nodes, ways)
    lon = [24.9] * 9 + [24.89, 24.91]
    rows = make_point_frame(lon, [*(60.0048 + 1e-4 * np.arange(9)), 60, 60.01])
    rows.to_file(tmp_path / "rows.gpkg")
    result = geodbscan.cluster(tmp_path / "rows.gpkg", eps=50)
    result.write_report(tmp_path / "a.pdf", basemap=extract_path)
    first_page = extract_page_texts(tmp_path / "a.pdf")[0].replace("\xa0", " ")
    assert "Long St at Cross St" in first_page
    assert "OpenStreetMap" in first_page

    driver.open_file(tmp_path / "rows.gpkg", eps=50)
    plain_image = driver.workbench.canvas.grab().toImage()
    driver.trigger_action("Basemap file")
    driver.submit_file_dialog(extract_path)
    driver.wait_until_idle()
    assert "OpenStreetMap" in str(driver.workbench.canvas.frame.background.attributions)
    driver.trigger_action("Remove the basemap")
    assert driver.workbench.canvas.grab().toImage() == plain_image


def test_sea_lies_right_of_coastline():
    (sea,) = build_sea([shapely.LineString([(1, 0.1), (1, 1.9)])], shapely.box(0, 0, 3, 2))
    assert sea.bounds == pytest.approx((1, 0, 3, 2), abs=1e-6)


def test_mbtiles_rows_count_from_south(qapp, tmp_path):
    with closing(sqlite3.connect(tmp_path / "a.mbtiles")) as database, database:
        database.execute("CREATE TABLE metadata (name, value)")
        database.execute("INSERT INTO metadata VALUES ('attribution', '<a>Tile maker</a>')")
        database.execute("CREATE TABLE tiles (zoom_level, tile_column, tile_row, tile_data)")
        for row, color in enumerate(["white", "black"]):
            image = QImage(256, 256, QImage.Format.Format_RGB32)
            image.fill(QColor(color))
            image.save(buffer := QBuffer(), "PNG")
            database.execute("INSERT INTO tiles VALUES (1, 1, ?, ?)", (row, buffer.data().data()))
    result = geodbscan.cluster(make_point_frame([20] * 5 + [60], [20] * 5 + [50]), eps=9)
    for name in ("a.png", "a.pdf"):
        result.write_report(tmp_path / name, basemap=tmp_path / "a.mbtiles")
    assert compute_color_share(tmp_path / "a.png", "#4b4b4b") > 0.15  # Black, as it is muted.
    assert "Tile maker" in extract_page_texts(tmp_path / "a.pdf")[0]


def test_each_tile_is_requested_once_and_its_address_is_not_published(tile_server, tmp_path):
    result = geodbscan.cluster(SNOW_PATH, eps=30, min_samples=10, top=2)
    result.write_report(tmp_path / "a.html", basemap=f"{tile_server.url_template}?key=s3cret")
    paths = [path for path, _ in tile_server.requests]
    assert 0 < len(paths) == len({*paths}) < 200
    assert "s3cret" not in (tmp_path / "a.html").read_text("utf-8")
    tile_server.status = 403
    with raises_with_cli_message(DataError, "^--basemap: 127.0.0.1 gave no tile"):
        result.write_report(tmp_path / "b.pdf", basemap=tile_server.url_template)
    assert not (tmp_path / "b.pdf").exists()


def test_openstreetmap_tiles_are_refused_as_basemap():
    with raises_with_cli_message(SettingError, "tile policy"):
        ReportOptions(basemap="https://tile.openstreetmap.org/{z}/{x}/{y}.png")
