"""The bundled land, lakes and borders, from Natural Earth."""

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from geodbscan_resources import BASE_MAP_PATH

from .arrays import Float64Array
from .arrow import to_numpy

BASE_MAP_LAYERS = ("land", "lakes", "borders")  # One row group each.


def load_base_map_layer(name: str) -> tuple[pa.Table, Float64Array, Float64Array]:
    """Load a table with a row for each ring or line, and the degrees of all their vertices."""
    with pq.ParquetFile(BASE_MAP_PATH) as file:
        table = file.read_row_group(BASE_MAP_LAYERS.index(name))
    lon, lat = (to_numpy(pc.list_flatten(table[axis])) / 1e4 for axis in ("lon", "lat"))
    return table, lon, lat
