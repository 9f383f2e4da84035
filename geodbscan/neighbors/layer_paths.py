"""The vertices of a layer's shapes, in the coordinates of a metric."""

import numpy as np
import pyarrow as pa

from ..data.arrays import Int64Array
from ..data.layer import Layer
from ..data.overlay import reproject_coordinates
from ..data.wkb import get_binary_buffers
from ..engine.surfaces import MAX_COORDINATE
from ..engine.wkb_paths import Paths, read_paths
from ..errors import DataError


def extract_paths(layer: Layer, rows: Int64Array | None, plane_layer: Layer | None) -> Paths:
    """Extract the `rows` of `layer` in the CRS of `plane_layer`, or without one in degrees."""
    wkb = layer.geometry.to_wkb().cast(pa.large_binary())
    if rows is not None:
        wkb = wkb.take(rows)
    offsets, content = get_binary_buffers(wkb.combine_chunks())
    paths = read_paths(content, offsets)
    x, y = paths.x, paths.y
    max_x = max_y = MAX_COORDINATE
    if plane_layer and plane_layer.crs != layer.crs:
        x, y = reproject_coordinates(plane_layer, layer, (x, y))
    elif layer.projection and not plane_layer:
        x, y = layer.projection.to_lonlat(x, y)
        max_x, max_y = 720.0, 90.001
    invalid_vertices = np.flatnonzero(~((np.abs(x) <= max_x) & (np.abs(y) <= max_y)))
    if len(invalid_vertices):
        vertex = invalid_vertices[0]
        raise DataError(
            f"{layer.name} has a shape with an impossible vertex, at {paths.x[vertex]:.10g}, "
            f"{paths.y[vertex]:.10g}: correct it in a GIS."
        )
    return paths._replace(x=x, y=y)
