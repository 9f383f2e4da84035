"""XLSX, KMZ and CSV table exports, read back with third-party libraries."""

import zipfile
from datetime import datetime

import openpyxl
import pandas as pd
import pyogrio
import pytest
import shapely

import geodbscan
from geodbscan import DataError
from geodbscan.write import workbook
from geodbscan.write.registry import OUTPUT_FORMATS
from tests.factories import EARTHQUAKES_PATH, RINGS_PATH, make_point_frame, raises_with_cli_message


@pytest.fixture(scope="module")
def result():
    return geodbscan.cluster(
        EARTHQUAKES_PATH, eps="20km", time="time", period="day", summarize="net:mode"
    )


def test_xlsx_table_has_only_clusters_and_periods(result, tmp_path):
    path = tmp_path / "a.xlsx"
    result.write_table(path)
    sheets = pd.read_excel(path, sheet_name=None, engine="openpyxl")
    ranked = result.clusters.sort_values("rank")
    assert list(sheets) == ["Clusters", "Periods"]
    assert list(sheets["Clusters"]["Area (m²)"]) == pytest.approx(list(ranked.area_m2), rel=1e-15)
    assert list(sheets["Clusters"]["Commonest net"]) == list(ranked.net_mode)
    assert sheets["Periods"].groupby("Rank").Points.sum().tolist() == list(ranked["size"])
    sheet = openpyxl.load_workbook(path)["Clusters"]
    first_row = {heading.value: cell for heading, cell in zip(sheet[1], sheet[2], strict=True)}
    assert (sheet.freeze_panes, first_row["Area (m²)"].number_format) == ("A2", "#,##0")
    assert first_row["First"].value == ranked.start.iloc[0]


def test_xlsx_writes_unrepresentable_values_as_text(tmp_path):
    columns = {
        "=text": ["=1+1", "00123"],
        "link": ["https://example.org", None],
        "big": [2**60 + 1, 1],
        "old": [datetime(1854, 9, 1), datetime(2000, 1, 1)],
        "new": [datetime(2024, 9, 1, 8), None],
        "flag": [True, False],
    }
    points = make_point_frame([5, 5], [50, 50], **columns, endless=[float("inf"), 0.5])
    geodbscan.cluster(points, eps=9, min_samples=2, summarize="endless:max").write(
        tmp_path / "a.xlsx"
    )
    sheet = openpyxl.load_workbook(tmp_path / "a.xlsx")["Points"]
    assert [cell.value for cell in sheet[2]][:6] == [
        "=1+1", "https://example.org", str(2**60 + 1), "1854-09-01T00:00:00.000",
        datetime(2024, 9, 1, 8), True,
    ]  # fmt: skip
    assert [(cell.value, cell.data_type) for cell in sheet["A"]] == [
        (text, "s") for text in ("=text", "=1+1", "00123")
    ]


def test_xlsx_row_limit_raises_and_writes_no_file(result, tmp_path, monkeypatch):
    monkeypatch.setattr(workbook, "MAX_SHEET_ROWS", 1700)
    with raises_with_cli_message(DataError, "points have 1,707 rows.*--top"):
        result.write(tmp_path / "a.xlsx")
    assert list(tmp_path.iterdir()) == []


def test_csv_table_omits_insignificant_digits(tmp_path):
    points = make_point_frame(
        [5, 5.0001], [50, 50], t=pd.to_datetime(["2024-01-01 08:00"] * 2), n=[1e7, 0.1]
    )
    result = geodbscan.cluster(points, eps=30, min_samples=2, time="t", summarize="n:sum")
    result.write_table(tmp_path / "a.csv")
    row = pd.read_csv(tmp_path / "a.csv", dtype=str).iloc[0]
    assert list(row[["radius_m", "start", "n_sum", "longitude"]]) == [
        "3.574", "2024-01-01 08:00:00", "10000000.1", "5.00005"
    ]  # fmt: skip


def test_kmz_is_readable_by_gdal(result, tmp_path, monkeypatch):
    path = tmp_path / "a.kmz"
    result.write(path)
    outlines = pyogrio.read_dataframe(path, layer="Outlines")
    ranked = result.clusters.sort_values("rank")
    assert list(outlines.Name) == list("#" + ranked["rank"].astype(str) + " · " + ranked.name)
    assert shapely.hausdorff_distance(outlines.geometry.array, ranked.geometry.array).max() < 1e-6
    assert len(pyogrio.read_dataframe(path, layer="Points")) == 1707

    monkeypatch.setitem(
        OUTPUT_FORMATS, ".kmz", OUTPUT_FORMATS[".kmz"]._replace(max_point_count=1700)
    )
    result.write(path, overwrite=True)
    assert list(pyogrio.list_layers(path)[:, 0]) == ["Clusters", "Outlines"]
    assert b"points are left out" in zipfile.ZipFile(path).read("doc.kml")


def test_kmz_escapes_html_and_requires_crs(tmp_path):
    points = make_point_frame([5, 5], [50, 50], note=["<img src=x>\x01", None])
    geodbscan.cluster(points, eps=9, min_samples=2).write(tmp_path / "a.kmz")
    assert (
        "&lt;img src=x&gt;"
        in pyogrio.read_dataframe(tmp_path / "a.kmz", layer="Points").description[0]
    )
    with raises_with_cli_message(DataError, "Google Earth needs a place"):
        geodbscan.cluster(RINGS_PATH, metric="planar", eps=0.1).write(tmp_path / "b.kmz")
