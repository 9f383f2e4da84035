"""Round trips of exported values, read with SQLite to avoid GDAL's implicit conversions."""

import contextlib
import csv
import datetime
import decimal
import json
import sqlite3
import subprocess
import sys
import warnings

import geopandas as gpd
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pyogrio
import pytest
import shapely

import geodbscan
from geodbscan.data import arrow
from geodbscan.settings import Settings
from tests.factories import EARTHQUAKES_PATH, SNOW_PATH, make_point_frame, read_input, write_geojson


def run_query(path, sql):
    with contextlib.closing(sqlite3.connect(path)) as database:
        return database.execute(sql).fetchall()


def read_column(path, name):
    """Read the declared SQL type and the values of column `name` in the points table."""
    (sql_type,) = run_query(
        path, f"SELECT type FROM pragma_table_info('points') WHERE name = '{name}'"
    )[0]
    return sql_type, [
        value for (value,) in run_query(path, f"SELECT [{name}] FROM points ORDER BY _rowid_")
    ]


@pytest.fixture
def export_result(tmp_path):
    """A function that clusters a source and returns the output path. It sets `.result`."""

    def export_result(source, name="out.gpkg", **options):
        if isinstance(source, list):
            source = write_geojson(tmp_path / "in.geojson", source)
        export_result.result = geodbscan.cluster(source, **{"eps": 100, "min_samples": 2} | options)
        export_result.result.write(tmp_path / name)
        return tmp_path / name

    return export_result


@pytest.mark.parametrize(
    "name", ["fid", "FID", "geom", "geometry", "OGC_FID", "wkb_geometry", 'a "b" c', "名前"]
)
@pytest.mark.parametrize("values", [[7, 7, 7], [3, 1, 2], ["a", None, "b"]])
def test_special_column_name_keeps_values_in_row_order(export_result, name, values):
    output_path = export_result(
        [{name: value, "order": index} for index, value in enumerate(values)]
    )
    assert read_column(output_path, name)[1] == values
    attributes = read_input(output_path).attributes
    assert attributes.to_pydict() == {name: values, "order": [0, 1, 2]}
    assert export_result.result.points[name].isna().tolist() == [value is None for value in values]


def test_conflicting_column_names_are_renamed_with_notice(export_result):
    output_path = export_result(
        [{"name": "a", "NAME": "b", "NAME_1": "c", "CLUSTER_ID": 9, "color_id": "red"}] * 2
    )
    rows = run_query(
        output_path, "SELECT name, NAME_2, NAME_1, CLUSTER_ID_1, color_id_1, cluster_id FROM points"
    )
    assert rows == [("a", "b", "c", 9, "red", 0)] * 2
    assert len(export_result.result.notices) == 3
    assert "'CLUSTER_ID' is named 'CLUSTER_ID_1'" in export_result.result.notices[1]


@pytest.mark.parametrize(
    ("values", "sql_type", "stored_values"),
    [
        ([9007199254740993, None], "INTEGER", None),
        ([True, None, False], "BOOLEAN", [1, None, 0]),
        ([0.1 + 0.2, None], "REAL", None),
        (["2024-02-29", None], "DATE", None),
        (
            [
                "2024-01-01T10:00:00.000+02:00",
                "2024-01-01T10:00:00.250-05:30",
                "2024-01-01T10:00:00.000Z",
                None,
            ],
            "TEXT",
            None,
        ),
        (["2024-01-01T10:00:00.000"], "DATETIME", None),
        (["2024-01-01T10:00:00.123456"], "TEXT", None),
        (["007", "2024/01/02", ""], "TEXT", None),
        ([1.5, 9007199254740993, True], "TEXT", ["1.5", "9007199254740993", "true"]),
        ([2**64], "TEXT", [str(2**64)]),
        ([None, None], "TEXT", None),
    ],
)
def test_values_keep_type(export_result, values, sql_type, stored_values):
    output_path = export_result([{"v": value} for value in values])
    assert read_column(output_path, "v") == (sql_type, stored_values or values)
    assert read_column(export_result(output_path, "again.gpkg"), "v") == (
        sql_type,
        stored_values or values,
    )


def test_lists_and_objects_are_written_as_json(export_result):
    values = [[1, "a", None], {"k": {"é": [True]}}, "text", None]
    output_path = export_result([{"v": value} for value in values])
    assert [text and json.loads(text) for text in read_column(output_path, "v")[1]] == values
    features = json.loads(export_result(output_path, "out.geojson").read_text("utf-8"))["features"]
    assert [feature["properties"]["v"] for feature in features] == values


@pytest.mark.parametrize("ids", [[0, 1, 2], [5, 5, 2], ["x", "y", None]])
def test_geojson_feature_ids_are_preserved(export_result, ids):
    assert read_column(export_result([{"@id": feature_id} for feature_id in ids]), "id")[1] == ids
    both_ids_path = export_result(
        [{"@id": feature_id, "id": "own"} for feature_id in ids], "both.gpkg"
    )
    assert (read_column(both_ids_path, "id")[1], read_column(both_ids_path, "id_1")[1]) == (
        ["own"] * 3,
        ids,
    )


@pytest.mark.parametrize(
    ("key", "values"), [("fid", [1, 2, 3]), ("fid", [4, 40, 41]), ("parcel", [1, 2, 3])]
)
def test_geopackage_primary_key_is_preserved(export_result, tmp_path, key, values):
    make_point_frame([1] * 3, [1] * 3, **{key: values}).to_file(tmp_path / "in.gpkg", FID=key)
    output_path = export_result(tmp_path / "in.gpkg")
    assert read_column(output_path, key)[1] == values
    assert run_query(output_path, "SELECT nearest_fid FROM centers") == [(1,)]
    second_path = export_result(output_path, "again.gpkg")
    assert read_input(second_path).attributes.equals(read_input(output_path).attributes)


def test_arrow_types_unsupported_by_geopackage(export_result, tmp_path):
    noon = datetime.datetime(2024, 1, 1, 12, 0, 0, 123456)
    cases = {
        "huge": (pa.array([2**64 - 1], pa.uint64()), str(2**64 - 1)),
        "money": (pa.array([decimal.Decimal("19.99")]), 19.99),
        "exact": (pa.array([decimal.Decimal("1.23456789012345678901")]), "1.23456789012345678901"),
        "fine": (pa.array([noon]), "2024-01-01T12:00:00.123456"),
        "zoned": (
            pa.array([noon.replace(microsecond=0)], pa.timestamp("s", "Asia/Tokyo")),
            "2024-01-01T21:00:00.000+09:00",
        ),
        "utc": (pa.array([0], pa.timestamp("s", "UTC")), "1970-01-01T00:00:00.000Z"),
        "clock": (pa.array([datetime.time(8, 30)]), "08:30:00.000000"),
        "span": (pa.array([datetime.timedelta(hours=2)]), "2:00:00"),
        "kind": (pa.array(["a"]).dictionary_encode(), "a"),
        "nested": (pa.array([{"a": [1, 2]}]), '{"a":[1,2]}'),
        "blob": (pa.array([b"\0\xff"]), b"\0\xff"),
        "small": (pa.array([-3], pa.int8()), -3),
        "nothing": (pa.nulls(1), None),
    }
    table = pa.table({"lon": [1], "lat": [2]} | {name: array for name, (array, _) in cases.items()})
    pq.write_table(table, tmp_path / "in.parquet")
    output_path = export_result(tmp_path / "in.parquet")
    assert {name: read_column(output_path, name)[1][0] for name in cases} == {
        name: stored_value for name, (_, stored_value) in cases.items()
    }
    assert (
        pq.read_table(export_result(tmp_path / "in.parquet", "out.parquet"))
        .select(list(cases))
        .to_pylist()
        == table.select(list(cases)).to_pylist()
    )
    for name in ("out.csv", "out.geojson"):
        assert set(cases) < set(
            read_input(export_result(tmp_path / "in.parquet", name)).attributes.column_names
        )


def test_points_dataframe_uses_nullable_dtypes(export_result):
    export_result([{"n": 9007199254740993, "b": True}, {"n": None, "b": None}])
    points = export_result.result.points
    assert (points.n[0], points.n.dtype, points.b.dtype) == (9007199254740993, "Int64", "boolean")


def test_shapefile_mixed_polygons_are_written_as_multipolygon(export_result, tmp_path):
    shapes = [
        shapely.box(0, 0, 1, 1),
        shapely.MultiPolygon([shapely.box(2, 2, 3, 3), shapely.box(5, 5, 6, 6)]),
    ]
    gpd.GeoDataFrame(geometry=shapes, crs=4326).to_file(tmp_path / "in.shp")
    output_path = export_result(tmp_path / "in.shp")
    assert pyogrio.read_info(output_path, "points")["geometry_type"] == "MultiPolygon"
    assert (
        gpd.read_file(output_path, layer="points")
        .geom_equals(gpd.GeoSeries(shapes, crs=4326))
        .all()
    )


@pytest.mark.parametrize("name", ["out.gpkg", "out.geojson", "out.parquet"])
def test_z_values_and_attributes_round_trip(export_result, name):
    expected = read_input(EARTHQUAKES_PATH)
    actual = read_input(export_result(EARTHQUAKES_PATH, name))
    assert actual.geometry.to_wkb().to_pylist() == expected.geometry.to_wkb().to_pylist()
    assert actual.geometry.geometry_type == "Point Z"
    assert (
        actual.attributes.select(expected.attributes.column_names).to_pylist()
        == expected.attributes.to_pylist()
    )


def test_output_crs_by_format(export_result):
    snow = gpd.read_file(SNOW_PATH)
    for written in (
        gpd.read_file(export_result(SNOW_PATH), layer="points"),
        gpd.read_parquet(export_result(SNOW_PATH, "out.parquet")),
    ):
        assert written.crs == snow.crs
        assert written.geometry.equals(snow.geometry)
    expected = snow.to_crs(4326).get_coordinates()
    np.testing.assert_allclose(
        gpd.read_file(export_result(SNOW_PATH, "out.geojson")).get_coordinates(), expected
    )
    np.testing.assert_allclose(
        pd.read_csv(export_result(SNOW_PATH, "out.csv"))[["longitude", "latitude"]], expected
    )
    with pytest.raises(geodbscan.DataError, match="no CRS"):
        export_result(make_point_frame([1], [1], None), "planar.geojson", metric="planar")


def test_csv_escapes_formulas_but_not_numbers(export_result):
    texts = ["=1+1", "+A1", "-2+3", "@SUM(A1)", "\t=1", " =1", "-5", "plain"]
    output_path = export_result([{"=name": text, "n": -1.5} for text in texts], "out.csv")
    with output_path.open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    assert [row["'=name"] for row in rows] == ["'" + text for text in texts[:6]] + texts[6:]
    assert ",-1.5," in output_path.read_text("utf-8")


def test_reclustering_replaces_output_columns(export_result):
    first_path = export_result(SNOW_PATH, eps="30m", outlier_scores=True, where="Count > 0")
    second_path = export_result(first_path, "again.gpkg", eps="60m")
    names = [
        name for (name,) in run_query(second_path, "SELECT name FROM pragma_table_info('points')")
    ]
    assert names == [
        "fid",
        "geom",
        "Id",
        "Count",
        "cluster_id",
        "cluster_size",
        "point_type",
        "color_id",
    ]
    assert export_result.result.notices == []


def test_record_stores_settings_without_absolute_path(export_result, tmp_path):
    source = write_geojson(tmp_path / "in.geojson", [{}] * 2)
    output_path = export_result(source, swap_xy=True, eps="0.5mi", border="noise")
    layer = read_input(output_path)
    stored_settings = layer.result_metadata.settings
    assert Settings(**stored_settings) == Settings(eps="0.5mi", min_samples=2, border="noise")
    assert list(stored_settings) == [option.name for option in Settings.list_options()]
    assert (stored_settings["rank_by"], stored_settings["metric"]) == ("size", "haversine")
    assert (layer.result_metadata.reading["swap_xy"], layer.result_metadata.source) == (
        True,
        "in.geojson",
    )
    assert layer.geometry.x[0] == 50
    assert str(tmp_path).encode() not in output_path.read_bytes()
    assert run_query(output_path, "PRAGMA user_version") == [(10200,)]
    assert "GEODBSCAN" in pyogrio.read_info(output_path, "points")["layer_metadata"]


def test_selection_export_keeps_row_references(tmp_path):
    result = geodbscan.cluster(SNOW_PATH, eps=30, min_samples=10)
    result.only([4, 1]).write(tmp_path / "two.gpkg")
    join_query = (
        "SELECT c.cluster_id, p.cluster_id FROM centers c JOIN points p ON p.fid = c.nearest_fid"
    )
    assert run_query(tmp_path / "two.gpkg", join_query) == [(1, 1), (4, 4)]
    rows = read_column(tmp_path / "two.gpkg", "source_row")[1]
    assert rows == list(np.flatnonzero(result.points.cluster_id.isin([1, 4])))
    result.only([-1]).write(tmp_path / "noise.gpkg")
    assert read_column(tmp_path / "noise.gpkg", "point_type")[1] == ["noise"] * 98
    assert run_query(tmp_path / "noise.gpkg", "SELECT * FROM clusters") == []


@pytest.mark.parametrize("name", ["out.csv", "out.geojson", "out.parquet"])
def test_output_columns_are_replaced_in_all_formats_and_dataframes(export_result, name):
    first_path = export_result(SNOW_PATH, name, outlier_scores=True)
    for source in (first_path, export_result.result.points):
        assert [
            column_name
            for column_name in geodbscan.cluster(source, eps=9).points
            if column_name.endswith(("_1", "_m"))
        ] == []


@pytest.mark.parametrize("name", ["out.gpkg", "out.csv", "out.geojson", "out.parquet"])
def test_uncommon_pandas_dtypes_are_exported(export_result, name):
    zones = [datetime.timezone(datetime.timedelta(hours=hours)) for hours in (1, -5)]
    layer = make_point_frame(
        [1, 1],
        [1, 1],
        month=pd.period_range("2020-01", periods=2, freq="M"),
        band=pd.cut([1, 5], [0, 2, 9]),
        sparse=pd.arrays.SparseArray([0, 3]),
        wave=[1j, 2j],
        half=np.float16([1, 2]),
        counts=[[np.int64(1)], {"at": pd.Timestamp(0)}],
        seen=pd.Series(
            [datetime.datetime(2020, 1, 1, tzinfo=zone) for zone in zones], dtype=object
        ),
    )
    written = read_input(
        export_result(layer.rename_axis("geometry"), name, summarize="half:median")
    ).attributes
    last_row = {key: str(value) for key, value in written.to_pylist()[1].items()}
    assert last_row["month"].startswith("2020-02-01")
    assert last_row["seen"].endswith("-05:00")
    assert [last_row[key] for key in ("band", "sparse", "wave", "geometry")] == [
        "(2, 9]",
        "3",
        "2j",
        "1",
    ]


def test_points_index_matches_input_dataframe():
    layer = make_point_frame([1, 2, 1], [1, 2, 1], v=[1, 2, 3]).set_axis([50, 40, 30])
    result = geodbscan.cluster(layer, eps=1, min_samples=2)
    assert list(layer.assign(cluster=result.points.cluster_id).cluster) == [0, -1, 0]
    assert list(result.only([0]).points.index) == [50, 30]


@pytest.mark.parametrize("crs", [4326, 3832])
def test_geojson_does_not_split_polygon_at_antimeridian(export_result, crs):
    shapes = gpd.GeoDataFrame(
        geometry=[shapely.box(179, 0, 181, 1), shapely.box(190, 0, 191, 1)], crs=4326
    )
    written = gpd.read_file(export_result(shapes.to_crs(crs), "out.geojson"))
    np.testing.assert_allclose(written.bounds[["minx", "maxx"]], [[179, 181], [-170, -169]])


def test_csv_contains_actual_coordinates(export_result, tmp_path):
    stale = make_point_frame([1, 999, 1], [2, 999, 2], longitude=[7, 7, 7], latitude=[8, 8, 8])
    assert list(read_input(export_result(stale, "stale.csv")).geometry.x) == [1, 999, 1]
    (tmp_path / "in.csv").write_text("lon,lat\n50,190\n")
    assert list(
        pd.read_csv(export_result(tmp_path / "in.csv", "swapped.csv", swap_xy=True)).longitude
    ) == [-170]
    (tmp_path / "in.csv").write_text("lon,lat\n190,50\n")
    assert "longitude" not in pd.read_csv(export_result(tmp_path / "in.csv", "plain.csv"))


def test_geojson_winding_order_follows_rfc_7946(export_result):
    clockwise = shapely.Polygon(
        [(0, 1), (1, 1), (1, 0.5), (0, 0.5)], [[(0.2, 0.6), (0.8, 0.6), (0.5, 0.9)]]
    )
    output_path = export_result(gpd.GeoDataFrame(geometry=[clockwise], crs=4326), "out.geojson")
    shape = shapely.geometry.shape(json.loads(output_path.read_text())["features"][0]["geometry"])
    assert (shape.exterior.is_ccw, shape.interiors[0].is_ccw) == (True, False)


@pytest.mark.parametrize(
    "times",
    [["2024-01-01T10:00:00+02:00", "2024-01-01T10:00:00Z"], ["2024-01-01T10:00:00.123456Z"] * 2],
)
def test_utc_offsets_and_microseconds_round_trip_without_gdal_warning(
    export_result, tmp_path, times
):
    output_path = export_result(
        write_geojson(tmp_path / "in.geojson", [{"t": time} for time in times])
    )
    with warnings.catch_warnings(action="error"):
        assert list(pyogrio.read_dataframe(output_path, layer="points").t) == times
    assert len(read_input(output_path, where="t > TIMESTAMPTZ '2024-01-01 09:00Z'")) == 1 + (
        times[0] == times[1]
    )


def test_sparse_table_gives_compact_lossless_geojson(export_result, tmp_path):
    rows = [{f"tag{index % 300}": index, "name": "x"} for index in range(3000)]
    source = write_geojson(tmp_path / "in.geojson", rows)
    output_path = export_result(source, "out.geojson")
    assert read_input(output_path).attributes == read_input(source).attributes
    assert output_path.stat().st_size < 2 * source.stat().st_size


def test_long_text_column_uses_large_string(tmp_path, monkeypatch):
    monkeypatch.setattr(arrow, "MAX_32_BIT_OFFSET_BYTES", 1000)
    source = write_geojson(tmp_path / "in.geojson", [{"v": "x" * 500, "n": n} for n in range(9)])
    result = geodbscan.cluster(source, eps=100, where="n > 1", top=1)
    assert result.layer.attributes["v"].type == pa.large_string()
    result.write(tmp_path / "out.gpkg")
    assert read_input(tmp_path / "out.gpkg").attributes["v"].to_pylist() == ["x" * 500] * 7


@pytest.mark.parametrize("suffix", [".gpkg", ".csv", ".geojson"])
def test_cli_preserves_nanoseconds(tmp_path, suffix):
    ticks = pa.array([1_500_000_001])
    timestamps = ticks.cast(pa.timestamp("ns"))
    table = {"lon": [1], "lat": [2], "took": ticks.cast(pa.duration("ns")), "at": timestamps}
    pq.write_table(
        pa.table(table | {"all": pa.ListArray.from_arrays([0, 1], timestamps)}),
        tmp_path / "in.parquet",
    )
    command = [sys.executable, "-m", "geodbscan", "cluster", "in.parquet", "-o", f"out{suffix}"]
    subprocess.run(command, cwd=tmp_path, check=True)
    written = read_input(tmp_path / f"out{suffix}").attributes
    assert written["took"][0].as_py() == "0:00:01.500000001"
    assert str(written["at"][0]).endswith("00:00:01.500000001")
