"""The tables of the GeoPackage writer, compared with those that GDAL writes."""

import contextlib
import datetime as dt
import sqlite3

import numpy as np
import pyarrow as pa
import pyogrio
import pytest
import shapely

from geodbscan.data.arrow import DATETIME_METADATA
from geodbscan.data.output import OutputLayer
from geodbscan.data.result_metadata import ResultMetadata
from geodbscan.runtime import Progress
from geodbscan.settings import Settings
from geodbscan.write.geopackage import write_geopackage

VALUES_BY_TYPE = {
    pa.bool_(): [True, False],
    pa.int8(): [-128, 5],
    pa.int16(): [-300, 0],
    pa.int32(): [2**31 - 1, 0],
    pa.int64(): [-(2**63), 2**53 + 1],
    pa.float32(): [0.1, float("inf")],
    pa.float64(): [float("nan"), 1e-320, 3.0],
    pa.string(): ["", "007", "é'\"𝄞"],
    pa.large_string(): [""],
    pa.binary(): [b"", b"\0\xff"],
    pa.date32(): [dt.date(1, 1, 1), dt.date(2024, 2, 29)],
    pa.timestamp("ms"): [dt.datetime(1854, 9, 1), dt.datetime(2024, 1, 2, 3, 4, 5, 6000)],
}
TIMES = [
    f"2024-01-02T03:04:05{part}{zone}" for part in ("", ".5", ".25", ".125") for zone in ("", "Z")
]
WKT_BY_GEOMETRY_TYPE = {
    "Point": ["POINT (1 2)", "POINT (-3.5 4)"],
    "Point Z": ["POINT Z (1 2 3)"],
    "MultiPolygon": ["MULTIPOLYGON (((0 0, 5 0, 0 7, 0 0)))"],
    "Unknown": ["LINESTRING (0 0, -1 1)", "POLYGON ((0 0, 5 0, 0 7, 0 0))"],
}


def dump_tables(path):
    queries = (
        "SELECT * FROM points",
        "SELECT name, type FROM pragma_table_info('points')",
        "SELECT * FROM gpkg_geometry_columns",
        "SELECT feature_count FROM gpkg_ogr_contents WHERE table_name = 'points'",
        "SELECT min_x, min_y, max_x, max_y, srs_id FROM gpkg_contents WHERE table_name = 'points'",
        "SELECT id FROM rtree_points_geom ORDER BY id",
        "SELECT name FROM sqlite_master WHERE tbl_name = 'points' ORDER BY name",
        "SELECT seq FROM sqlite_sequence WHERE name = 'points'",
        "SELECT rtreecheck('rtree_points_geom')",
    )
    with contextlib.closing(sqlite3.connect(path)) as database:
        return [database.execute(query).fetchall() for query in queries]


@pytest.mark.parametrize("row_count", [9, 1000, 45_001])
@pytest.mark.parametrize("geometry_type", WKT_BY_GEOMETRY_TYPE)
def test_geopackage_tables_match_gdal(geometry_type, row_count, tmp_path):
    def cycle_values(values, dtype):
        return pa.array([*values, None], dtype).take(np.arange(row_count) % (len(values) + 1))

    table = pa.table(
        {f'a "{dtype}"': cycle_values(values, dtype) for dtype, values in VALUES_BY_TYPE.items()}
    )
    table = table.append_column(
        pa.field("t", pa.string(), metadata=DATETIME_METADATA), cycle_values(TIMES, pa.string())
    )
    wkb = pa.chunked_array(
        [
            cycle_values(
                shapely.to_wkb(shapely.from_wkt(WKT_BY_GEOMETRY_TYPE[geometry_type]), flavor="iso"),
                pa.binary(),
            )
        ]
    )
    record = ResultMetadata("", Settings().to_full_dict(), {}, [], [])
    table = table.append_column("color_id", cycle_values([0], pa.int32()))
    layer = OutputLayer("points", table, wkb, geometry_type, "EPSG:27700")
    write_geopackage(tmp_path / "actual.gpkg", [layer], lambda: record, "", Progress())
    pyogrio.write_arrow(
        table.append_column("geom", wkb),
        tmp_path / "expected.gpkg",
        layer="points",
        geometry_name="geom",
        geometry_type=geometry_type,
        crs="EPSG:27700",
        dataset_options={"VERSION": "1.2"},
    )
    for actual, expected in zip(
        dump_tables(tmp_path / "actual.gpkg"), dump_tables(tmp_path / "expected.gpkg"), strict=True
    ):
        assert actual[:20] == expected[:20]
        assert actual == expected
