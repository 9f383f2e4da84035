"""Preservation of input values during reading."""

import csv
import json
import subprocess
import sys

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import shapely

import geodbscan
from geodbscan.errors import DataError, GeodbscanError
from tests.factories import make_point_frame, raises_with_cli_message, read_input, write_geojson


@pytest.mark.parametrize(
    "template",
    [
        "LINESTRING ZM ({0} 30 7, {1} 31 8)",
        "LINESTRING M ({0} 7, {1} 8)",
        "GEOMETRYCOLLECTION ZM (POINT ZM ({0} 1 2), "
        "POLYGON ZM (({0} 1 2, {1} 3 4, 0 0 5 6, {0} 1 2)))",
    ],
)
def test_transforming_a_second_input_keeps_z_and_m(template):
    first = gpd.GeoDataFrame(geometry=[shapely.LineString([(0, 0, 5), (1, 1, 6)])], crs=4326)
    shape = shapely.from_wkt(template.format("111319.4908 0", "222638.9816 0"))
    second = gpd.GeoDataFrame(geometry=[shape, None, shape], crs=3857)
    actual, expected = (
        shapely.get_coordinates(geometry, include_z=True, include_m=True)
        for geometry in (
            read_input([first, second]).to_shapes()[3],
            shapely.from_wkt(template.format("1 0", "2 0")),
        )
    )
    np.testing.assert_allclose(actual, expected, atol=1e-6)


def test_swap_xy_keeps_m():
    line = gpd.GeoDataFrame(geometry=[shapely.from_wkt("LINESTRING M (1 2 7, 3 4 8)")], crs=4326)
    assert read_input(line, swap_xy=True).to_shapes()[0].wkt == "LINESTRING M (2 1 7, 4 3 8)"


def test_integer_and_float_groups_match(tmp_path):
    units = np.repeat([12_345_678_901, 12_345_678_902], 5)
    options = {"eps": 100, "group": "unit"}
    geodbscan.cluster(make_point_frame([5] * 10, [52] * 10, unit=units), **options).write(
        tmp_path / "a.gpkg"
    )
    floats = make_point_frame([5] * 10, [52] * 10, unit=units.astype(float))
    user_defined_name = "5,52,1.2345678902e%2B10=Second"
    result = geodbscan.cluster(
        floats, previous=tmp_path / "a.gpkg", name_at=user_defined_name, **options
    )
    assert result.clusters.change.tolist() == ["continued", "continued"]
    assert result.clusters.name[1] == "Second"
    assert (
        geodbscan.load(tmp_path / "a.gpkg").assign(floats).cluster_id.tolist() == [0] * 5 + [1] * 5
    )


@pytest.mark.parametrize(
    ("cells", "expected_max", "expected_sum"),
    [
        (["900.00K", "25.00M", "2.01K", "0"], 25e6, 25_902_010),
        (["$900K", "$1.5B", "$12"], 1.5e9, 1_500_900_012),
        (["9k", "10k"], 1e4, 19_000),
        (["9KG", "10KG"], 10, 19),
    ],
)
def test_amounts_with_a_suffix_are_numbers(cells, expected_max, expected_sum):
    points = make_point_frame([5] * len(cells), [50] * len(cells), damage=cells)
    options = {"summarize": "damage:max", "weight": "damage"}
    clusters = geodbscan.cluster(points, eps=10, **options).clusters
    assert (clusters.damage_max[0], clusters.weight_sum[0]) == (expected_max, expected_sum)


@pytest.mark.parametrize("cells", [["900KB", "2.5MB"], ["900K", "2m"], ["9 km", "10 m"]])
def test_amounts_in_mixed_units_raise(cells):
    with raises_with_cli_message(GeodbscanError, "in one unit"):
        points = make_point_frame([5, 5], [50, 50], size=cells)
        _ = geodbscan.cluster(points, eps=10, min_samples=2, summarize="size:max").clusters


@pytest.mark.parametrize("separator", [",", ";"])
@pytest.mark.parametrize("name", ["Room\nnice{0} cosy", "a\n7{0}b{0}1.5{0}2.5\nc"])
def test_rfc_4180_multiline_cells_are_preserved(tmp_path, name, separator):
    names = ["Room", name.format(separator), "Flat"]
    with (tmp_path / "a.csv").open("w", newline="") as file:
        writer = csv.writer(file, delimiter=separator)
        writer.writerows(
            [("id", "name", "lat", "lon"), *((1, text, 35.6, -82.5) for text in names)]
        )
    assert read_input(tmp_path / "a.csv").attributes["name"].to_pylist() == names


@pytest.mark.parametrize("names", ["XGCSWGS84;YGCSWGS84", "X_WGS84;Y_WGS84", "wgs84x;wgs84y"])
def test_wgs84_xy_columns_are_detected_as_lon_lat(tmp_path, names):
    path = tmp_path / "a.csv"
    path.write_text(f"MAX;MAY;LINREFX;LINREFY;{names}\n1;2;559681,56;5928313,07;9,8997;53,5003\n")
    assert read_input(path).lonlat[:2] == ([9.8997], [53.5003])
    assert read_input(path, crs="EPSG:25832").location_columns == ("LINREFX", "LINREFY")


@pytest.mark.parametrize("time", ["YEAR,MONTH,DAY", "day, month, year", "YEAR,month name,DAY"])
def test_date_parts_match_pandas(time):
    dates = pd.date_range("1969-11-28", periods=900, freq="37D")
    columns = {"YEAR": dates.year, "MONTH": dates.month, "DAY": dates.day, "HOUR": 14, "MINUTE": 5}
    points = make_point_frame(
        np.arange(900) / 10, [50] * 900, **columns, **{"month name": dates.month_name()}
    )
    options = {"eps": 1, "min_samples": 1}
    assert geodbscan.cluster(points, time=time, **options).clusters.start.tolist() == list(dates)
    starts = geodbscan.cluster(points, time=f"{time},HOUR,MINUTE", **options).clusters.start
    assert starts.tolist() == list(dates + pd.Timedelta("14h5min"))


def test_invalid_date_parts_are_reported():
    points = make_point_frame([5] * 3, [50] * 3, a=[2021] * 3, b=[1, 2, 3], c=[30] * 3)
    assert "not a date in 1 row" in " ".join(geodbscan.cluster(points, time="a,b,c").notices)
    with raises_with_cli_message(DataError, "as YEAR,MONTH,DAY"):
        geodbscan.cluster(points, time="c,b,a")


@pytest.mark.parametrize("plain_count", [0, 2000])
@pytest.mark.parametrize("prefix", ["", "@"])
def test_geojson_with_unique_keys_has_bounded_memory(tmp_path, plain_count, prefix):
    rows = [{"a": 1}] * plain_count + [{f"{prefix}k{index}": 1} for index in range(20_000)]
    code = (
        "import contextlib, json, sys, pyarrow, geodbscan, tests.factories\n"
        "with contextlib.suppress(geodbscan.DataError): tests.factories.read_input(sys.argv[1])\n"
        "print(pyarrow.default_memory_pool().max_memory())"
    )
    command = [sys.executable, "-c", code, write_geojson(tmp_path / "a.geojson", rows)]
    assert json.loads(subprocess.check_output(command)) < 100e6
