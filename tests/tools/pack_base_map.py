"""python -m tests.tools.pack_base_map NATURAL_EARTH_10M.gpkg

Builds resources/base_map.parquet from a GeoPackage with the layers land, lakes and borders.
It has a row group for each layer and a row for each ring or line, with degrees in steps of 1e-4,
delta-encoded.
"""

import sys

import geopandas as gpd
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import shapely

from geodbscan.data.base_map import BASE_MAP_LAYERS
from geodbscan_resources import BASE_MAP_PATH


def read_rings(path, layer):
    """Read `layer` of the GeoPackage `path` as a table with one row for each ring or line."""
    parts = shapely.get_parts(gpd.read_file(path, layer=layer).geometry.values)
    parts = parts[~shapely.is_empty(parts)]
    if layer == "borders":
        lines = parts
        shape_indices = np.arange(len(parts))
    else:
        lines, shape_indices = shapely.get_rings(shapely.orient_polygons(parts), return_index=True)
    offsets = np.append(0, np.cumsum(shapely.get_num_coordinates(lines)))
    lon, lat = (
        pa.ListArray.from_arrays(offsets, np.rint(axis * 1e4).astype(np.int32))
        for axis in shapely.get_coordinates(lines).T
    )
    return pa.table({"layer": [layer] * len(lines), "shape": shape_indices, "lon": lon, "lat": lat})


def write_layers(tables):
    encodings = dict.fromkeys(
        ("shape", "lon.list.element", "lat.list.element"), "DELTA_BINARY_PACKED"
    )
    options = {"use_dictionary": ["layer"], "column_encoding": encodings, "compression": "zstd"}
    with pq.ParquetWriter(BASE_MAP_PATH, tables[0].schema, **options) as writer:
        for table in tables:
            writer.write_table(table)


if __name__ == "__main__":
    write_layers([read_rings(sys.argv[1], layer) for layer in BASE_MAP_LAYERS])
