"""GeoPackage exports, checked with QGIS, GDAL's validator and SQLite's `rtreecheck`."""

import contextlib
import shutil
import sqlite3
import subprocess
import sys
from pathlib import Path

import geopandas as gpd
import numpy as np
import pyogrio
import pytest
import shapely

import geodbscan
from tests.benchmarks import workloads
from tests.factories import (
    EARTHQUAKES_PATH,
    RINGS_PATH,
    SNOW_PATH,
    make_blob_offsets,
    make_point_frame,
    offsets_to_lonlat,
)

QGIS_CHECK_SCRIPT = Path(__file__).parents[1] / "tools" / "qgis_check.py"
FIJI = make_point_frame(
    *offsets_to_lonlat(180, -17, *make_blob_offsets(np.random.default_rng(4), 800, 20_000))
)
EXPORTS = {
    "snow": (SNOW_PATH, {"eps": 30, "min_samples": 10, "top": 4}),
    "earthquakes": (
        EARTHQUAKES_PATH,
        {"eps": "100km", "time": "time", "period": "day", "outlier_scores": True},
    ),
    "fiji": (FIJI.assign(fid="text", geom=1), {"eps": "10km"}),
    "polygons": (gpd.GeoDataFrame(geometry=FIJI.to_crs(3832).buffer(2000)), {"eps": "10km"}),
    "all noise": (make_point_frame([1, 2, np.nan, 999], [1, 2, np.nan, 999]), {"eps": 1}),
}


@pytest.fixture(params=EXPORTS)
def exported_path(request, tmp_path):
    source, options = EXPORTS[request.param]
    geodbscan.cluster(source, **options).write(tmp_path / "out.gpkg")
    return tmp_path / "out.gpkg"


def test_geopackage_opens_styled_in_qgis(qgis_command_prefix, exported_path):
    completed = subprocess.run(
        [*qgis_command_prefix, "python", QGIS_CHECK_SCRIPT, exported_path],
        capture_output=True,
        text=True,
    )
    assert "opens ready in QGIS" in completed.stdout, completed.stdout + completed.stderr
    assert completed.stdout.count("categorizedSymbol") == 3


@pytest.fixture(scope="module")
def run_validator():
    interpreters = ("python",) if sys.platform == "win32" else ("python3", "/usr/bin/python3")
    for interpreter in filter(None, map(shutil.which, interpreters)):
        if not subprocess.run(
            [interpreter, "-c", "import osgeo_utils"], capture_output=True
        ).returncode:
            command = [interpreter, "-m", "osgeo_utils.samples.validate_gpkg", "--extra"]
            return lambda path: subprocess.run([*command, path], capture_output=True, text=True)
    pytest.skip("GDAL's Python utilities are not installed")


def test_geopackage_passes_gdal_validator(run_validator, exported_path):
    completed = run_validator(exported_path)
    assert completed.returncode == 0, completed.stdout + completed.stderr


def test_geopackage_without_crs_or_with_mixed_dimensions_passes_gdal_validator(
    run_validator, tmp_path
):
    geodbscan.cluster(RINGS_PATH, metric="planar").write(tmp_path / "rings.gpkg")
    mixed = gpd.GeoDataFrame(geometry=[shapely.Point(1, 1), shapely.Point(1, 1, 5)], crs=4326)
    geodbscan.cluster(mixed, eps=1).write(tmp_path / "mixed.gpkg")
    assert [run_validator(path).returncode for path in tmp_path.iterdir()] == [0, 0]


@pytest.mark.parametrize("row_count", [2, 51, 52, 51 * 51 + 1, 30_000])
def test_spatial_index_is_valid_after_append(tmp_path, row_count):
    layer = workloads.generate_layer("world", row_count)
    path = tmp_path / "out.gpkg"
    layer.loc[1::7, "geometry"] = None
    result = geodbscan.cluster(layer, eps="100km", min_samples=1)
    result.write(path)
    pyogrio.write_dataframe(result.points[:1], path, layer="points", append=True)
    with contextlib.closing(sqlite3.connect(path)) as database:
        for name in ("points", "clusters", "centers"):
            assert database.execute(f"SELECT rtreecheck('rtree_{name}_geom')").fetchone() == ("ok",)
        boxes = np.array(database.execute("SELECT * FROM rtree_points_geom ORDER BY id").fetchall())
    assert list(boxes[:, 0]) == [*(np.flatnonzero(layer.geometry.notna()) + 1), row_count + 1]
    x, y = layer.get_coordinates().to_numpy().T
    assert (
        (boxes[:-1, 1] <= x) & (x <= boxes[:-1, 2]) & (boxes[:-1, 3] <= y) & (y <= boxes[:-1, 4])
    ).all()
    clusters_in_bbox = pyogrio.read_dataframe(path, layer="clusters", bbox=(0, 0, 90, 45))
    assert len(clusters_in_bbox) == result.clusters.intersects(shapely.box(0, 0, 90, 45)).sum()
