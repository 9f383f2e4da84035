"""Factories for small test inputs, and shared test utilities."""

import contextlib
import json
import re
import sqlite3
from xml.etree import ElementTree

import geopandas as gpd
import numpy as np
import pyproj
import pytest
import shapely

from geodbscan.errors import format_user_error
from geodbscan.formatting import format_as_flag
from geodbscan.read.load import read_layer
from geodbscan.runtime import Progress
from geodbscan.settings import ReadOptions
from geodbscan_resources import SAMPLES
from tests.reference import EARTH_RADIUS

SNOW_PATH, EARTHQUAKES_PATH, RINGS_PATH = (
    SAMPLES[name].path for name in ("snow", "earthquakes", "rings")
)
STREETS_PATH = SAMPLES["snow"].layers[0]
SPHERE = pyproj.Geod(a=EARTH_RADIUS, f=0)
ORIGINS = [
    (0, 90),
    (70, -90),
    (180, 0),
    (-180, -41),
    (0, 0),
    (12, 89.999),
    (-73.9, 40.7),
    (179.99, 80),
]


def offsets_to_lonlat(lon, lat, east, north):
    """Convert offsets in meters from (`lon`, `lat`) to longitudes and latitudes.

    The offsets are coordinates in the azimuthal equidistant projection at that origin.
    """
    east, north = np.broadcast_arrays(np.asarray(east, float), np.asarray(north, float))
    origin = np.full_like(east, lon), np.full_like(east, lat)
    return SPHERE.fwd(*origin, np.degrees(np.arctan2(east, north)), np.hypot(east, north))[:2]


def make_blob_offsets(rng, point_count, spread):
    """Generate (2, `point_count`) offsets in blobs of unequal density, with outliers and stacks."""
    centers = rng.normal(0, 3 * spread, (4, 2))
    xy = centers[rng.integers(0, 4, point_count)]
    xy += rng.normal(0, spread, (point_count, 2)) * rng.choice([0.2, 1, 4], (point_count, 1))
    duplicate_mask = rng.random(point_count) < 0.2
    xy[duplicate_mask] = xy[rng.integers(0, point_count, duplicate_mask.sum())]
    return xy.T


def make_point_frame(lon, lat, crs=4326, **columns):
    return gpd.GeoDataFrame(columns, geometry=shapely.points(lon, lat), crs=crs)


def write_geojson(path, rows, **members):
    """Write one Point feature per dict of properties in `rows`, and return `path`.

    A key that starts with @ sets a member of the feature. `members` are set on the collection.
    """
    features = [
        {
            "type": "Feature",
            "geometry": {"type": "Point", "coordinates": [10 + index * 1e-5, 50]},
            "properties": {key: value for key, value in row.items() if key[:1] != "@"},
            **{key[1:]: value for key, value in row.items() if key[:1] == "@"},
        }
        for index, row in enumerate(rows)
    ]
    path.write_text(json.dumps({"type": "FeatureCollection", "features": features, **members}))
    return path


def read_input(source, **options):
    return read_layer(source, ReadOptions(**options), Progress())


def raises_with_cli_message(error_type, match):
    """Assert like `pytest.raises`, matching the message with options formatted as CLI flags."""
    return pytest.raises(
        error_type,
        check=lambda error: bool(re.search(match, format_user_error(error, format_as_flag))),
    )


def edit_metadata(path, edit):
    """Update the JSON record of a GeoPackage with `edit`, which mutates it in place."""
    with contextlib.closing(sqlite3.connect(path)) as database, database:
        query = "SELECT id, metadata FROM gpkg_metadata WHERE instr(metadata, 'GEODBSCAN')"
        row_id, xml = database.execute(query).fetchone()
        root = ElementTree.fromstring(xml)
        item = root.find(".//MDI")
        record = json.loads(item.text)
        edit(record)
        item.text = json.dumps(record)
        xml = ElementTree.tostring(root, encoding="unicode")
        database.execute("UPDATE gpkg_metadata SET metadata = ? WHERE id = ?", [xml, row_id])
