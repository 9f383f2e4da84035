"""Row locations, skipped rows and the `where` filter."""

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import shapely

import geodbscan
from geodbscan.errors import AmbiguousInputError
from tests.factories import (
    EARTHQUAKES_PATH,
    SNOW_PATH,
    make_point_frame,
    raises_with_cli_message,
    read_input,
    write_geojson,
)


def make_frame_from_wkt(*wkts, **columns):
    return gpd.GeoDataFrame(columns, geometry=shapely.from_wkt(list(wkts)), crs=4326)


def test_invalid_locations_are_skipped_and_reported():
    layer = make_frame_from_wkt(
        "POINT (5 5)", None, "POINT EMPTY", "POINT (999 999)", "POINT (0 0)", "POINT (5 5)"
    )
    result = geodbscan.cluster(layer, eps=10, min_samples=2)
    assert list(result.points.point_type) == ["core", *["skipped"] * 4, "core"]
    assert list(result.points.cluster_id.isna()) == [False, *[True] * 4, False]
    assert result.summary()["skipped"] == 4
    assert result.notices == [
        "Skipped 2 rows without a location.",
        "Skipped 1 row with impossible coordinates, such as 999, 999.",
        "Skipped 1 row at exactly 0, 0 as failed geocodes.",
    ]


@pytest.mark.parametrize(
    ("neighbor_lon", "metric", "skipped_count"),
    [(0.89, "haversine", 0), (0.91, "haversine", 5), (9, "planar", 0)],
)
def test_null_island_is_skipped_without_neighbor_within_100_km(neighbor_lon, metric, skipped_count):
    result = geodbscan.cluster(
        make_point_frame([0] * 5 + [neighbor_lon], [0] * 6), eps=1, metric=metric
    )
    assert result.summary()["skipped"] == skipped_count


def test_swapped_axes_require_swap_xy():
    swapped = make_point_frame(np.linspace(30, 40, 9), np.linspace(130, 140, 9))
    with raises_with_cli_message(AmbiguousInputError, r"axes look swapped\. Add --swap-xy"):
        geodbscan.cluster(swapped, eps=1)
    assert geodbscan.cluster(swapped, eps=1, swap_xy=True).points.geometry[0] == shapely.Point(
        130, 30
    )


def test_projected_coordinates_in_geographic_crs_raise():
    layer = make_point_frame(500_000 + np.arange(9), [5_000_000] * 9)
    with pytest.raises(AmbiguousInputError, match="projected numbers"):
        geodbscan.cluster(layer, eps=3)
    assert geodbscan.cluster(layer, eps="3m", crs="EPSG:32632").summary()["clusters"] == 1
    assert geodbscan.cluster(layer, eps=3, metric="planar").summary()["clusters"] == 1


def test_eps_in_meters_with_crs_in_feet():
    layer = make_point_frame(1_000_000 + 100 * np.arange(5), [200_000] * 5, 2263)
    for metric in ("haversine", "planar"):
        cluster_counts = [
            geodbscan.cluster(layer, eps=eps, min_samples=2, metric=metric).store.cluster_count
            for eps in ("30m", "31m")
        ]
        assert cluster_counts == [0, 1]
    assert geodbscan.cluster(layer, eps=99, min_samples=2, metric="planar").store.cluster_count == 0


@pytest.mark.parametrize(
    ("layer", "cause"),
    [
        (SNOW_PATH, "off by more than 1%"),
        (make_point_frame([1], [1]), "in degrees"),
        (make_point_frame([1], [1], None), "no usable"),
    ],
)
def test_planar_metric_rejects_unit_for_unsuitable_crs(layer, cause):
    with raises_with_cli_message(geodbscan.SettingError, cause):
        geodbscan.cluster(layer, eps="30m", metric="planar")


def test_multipoint_is_split_and_weight_is_divided():
    layer = make_frame_from_wkt("MULTIPOINT (1 1, 1 1, 2 2, 3 3)", None, "POINT (2 2)", w=[8, 1, 1])
    result = geodbscan.cluster(layer, eps=1, min_samples=3, weight="w", summarize="w:sum")
    assert list(result.points.source_row) == [0, 0, 0, 0, 1, 2]
    assert list(result.clusters.weight_sum) == list(result.clusters.w_sum) == [4, 3]
    assert "Split 1 MultiPoint into 4 rows, one for each point." in result.notices


def test_lines_and_polygons_cluster_by_centroid_and_keep_geometry():
    layer = make_frame_from_wkt(
        "LINESTRING (179 0, 179 2)",
        "POLYGON ((178 0, 180 0, 180 2, 178 2, 178 0))",
        "MULTIPOLYGON (((177 0, 180 0, 180 2, 177 2, 177 0)), ((-180 0, -179 0, -179 2, -180 "
        "2, -180 0)))",
    )
    result = geodbscan.cluster(layer, eps=1, min_samples=3)
    assert list(result.points.cluster_id) == [0, 0, 0]
    assert result.points.geometry.equals(layer.geometry)
    assert "3 rows of lines or polygons" in result.notices[0]


@pytest.fixture
def incidents(tmp_path):
    rows = [
        {"kind": "theft", "KIND": "x", "n": 1, "at": "2024-01-01T23:00:00-05:00", "my col": None},
        {"kind": "fire", "KIND": "theft", "n": 5, "at": "2024-01-02T01:00:00+01:00", "my col": 1},
        {"kind": None, "KIND": "x", "n": 9, "at": None, "my col": 2},
    ]
    return write_geojson(tmp_path / "a.geojson", rows)


@pytest.mark.parametrize(
    ("where", "expected_rows"),
    [
        ("kind = 'theft'", [0]),
        ("\"KIND\" = 'theft'", [1]),
        ('N > 1 AND "my col" IN (1, 2)', [1, 2]),
        ("kind IS NULL OR kind ILIKE 'F%'", [1, 2]),
        ("\"at\" > '2024-01-02T02:00:00Z'", [0]),
        ("\"at\" < '2024-01-02 01:00'", [1]),
        ("true", [0, 1, 2]),
    ],
)
def test_where_selects_rows(incidents, where, expected_rows):
    assert list(geodbscan.cluster(incidents, eps=1, where=where).points.source_row) == expected_rows


@pytest.mark.parametrize(
    ("where", "message"),
    [
        ("knid = 'theft'", "no column 'knid'"),
        ('kind = "theft"', "single quotes"),
        ("n >", "--where"),
        ("n", "true or false"),
        ("n > 100", "None of the 3 rows"),
        ("true; SELECT 1", "--where"),
        ("(SELECT count(*) FROM read_text('{path}')) > 0", "disabled"),
    ],
)
def test_invalid_where_raises(incidents, where, message):
    with raises_with_cli_message(geodbscan.GeodbscanError, message):
        read_input(incidents, where=where.format(path=incidents))


def test_null_weight_is_skipped_and_invalid_weight_raises():
    layer = make_point_frame(
        [1] * 3, [1] * 3, w=[0, None, 5], bad=[1, -2, 1], text=["1", "many", "2"]
    )
    result = geodbscan.cluster(layer, eps=1, weight="w")
    assert list(result.points.point_type) == ["core", "skipped", "core"]
    for column, message in (("bad", "zero or more"), ("text", "'many'")):
        with raises_with_cli_message(geodbscan.DataError, message):
            geodbscan.cluster(layer, eps=1, weight=column)


@pytest.mark.parametrize(
    "groups",
    [
        ["a", None, "b", None, "a"],
        [1.5, np.nan, 2, None, 1.5],
        pd.Categorical(["a", None, "b", None, "a"]),
    ],
)
def test_missing_values_form_one_group(groups):
    result = geodbscan.cluster(
        make_point_frame([1] * 5, [1] * 5, g=groups), eps=1, min_samples=2, group="g"
    )
    assert list(result.points.cluster_id) == [0, 1, -1, 1, 0]
    assert result.clusters.group[0] == groups[0]
    assert pd.isna(result.clusters.group[1])


def test_null_time_is_skipped_only_with_time_eps():
    layer = make_point_frame([1] * 3, [1] * 3, t=["2024-01-01", None, "2024-01-02"])
    assert (
        geodbscan.cluster(layer, eps=1, min_samples=2, time="t", time_eps="1d").summary()["skipped"]
        == 1
    )
    clusters = geodbscan.cluster(layer, eps=1, min_samples=2, time="t").clusters
    assert (clusters["size"][0], clusters.distinct_days[0]) == (3, 2)


@pytest.mark.parametrize(
    ("lon_ranges", "crs", "expected_lon"),
    [
        ([(178, 180), (-180, -179)], 3857, 179.5),
        ([(178, 180.00000000000006), (-180, -179)], 4326, 179.5),
        ([(359, 360), (0, 2)], 4326, 0.5),
    ],
)
def test_centroid_of_multipolygon_split_at_longitude_wrap(lon_ranges, crs, expected_lon):
    shape = shapely.MultiPolygon([shapely.box(west, 1, east, 2) for west, east in lon_ranges])
    layer = read_input(gpd.GeoDataFrame(geometry=[shape], crs=4326).to_crs(crs))
    assert layer.lonlat.lon[0] == pytest.approx(expected_lon)


@pytest.mark.parametrize("wkt_template", ["ZM ({} 7 8)", "M ({} 8)", "Z ({} 7)"])
def test_swap_xy_keeps_z_and_m(wkt_template):
    result = geodbscan.cluster(
        make_frame_from_wkt("POINT " + wkt_template.format("50 10")), eps=1, swap_xy=True
    )
    assert result.points.geometry[0].wkt == "POINT " + wkt_template.format("10 50")


@pytest.mark.parametrize(
    ("where", "compute_expected_mask"),
    [
        (
            "rank() OVER (ORDER BY mag DESC) <= 100",
            lambda mag, net: mag.rank(method="min", ascending=False) <= 100,
        ),
        (
            "mag = max(mag) OVER (PARTITION BY net)",
            lambda mag, net: mag == mag.groupby(net).transform("max"),
        ),
    ],
)
def test_where_with_window_function_selects_source_rows(where, compute_expected_mask):
    rows = read_input(EARTHQUAKES_PATH).attributes.to_pandas()
    assert list(read_input(EARTHQUAKES_PATH, where=where).source_rows) == list(
        rows.index[compute_expected_mask(rows.mag, rows.net)]
    )
