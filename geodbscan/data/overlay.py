"""Reprojection between layers, and point-in-polygon joins."""

import numpy as np
import shapely

from .arrays import AnyArray, Float64Array, Int64Array
from .layer import Layer
from .projection import is_in_degrees


def reproject_coordinates(
    target: Layer, source: Layer, xy: tuple[Float64Array, Float64Array] | None = None
) -> tuple[Float64Array, Float64Array]:
    """Transform `xy` from the CRS of `source` to that of `target`.

    `xy` defaults to the rows of `source`. It is unchanged unless both layers are georeferenced.
    """
    x, y = xy or (source.geometry.x, source.geometry.y)
    if not (target.projection and source.projection):
        return x, y
    if target.crs != source.crs:
        x, y = target.projection.from_lonlat(*source.projection.to_lonlat(x, y))
    if is_in_degrees(target.crs):
        # Longitudes may span 0 to 360 in one, and -180 to 180 in the other.
        with np.errstate(invalid="ignore"):
            west = 0 if np.nanmax(target.geometry.x, initial=0) > 180 else -180
            x = x - 360 * np.floor((x - west) / 360)
    return x, y


def find_rows_in_polygons(
    polygon_layer: Layer, shapes: AnyArray, layer: Layer
) -> tuple[Int64Array, Int64Array]:
    """Find the rows of `layer` inside or on the boundary of each polygon among `shapes`.

    `shapes` are in the CRS of `polygon_layer`. Return parallel arrays of shape indices and rows.
    """
    x, y = reproject_coordinates(polygon_layer, layer)
    if polygon_layer.projection and is_in_degrees(polygon_layer.crs):
        # Polygons may extend past 180°.
        west = np.nanmin(shapely.bounds(shapes)[:, 0], initial=np.inf)
        with np.errstate(invalid="ignore"):
            x = x - 360 * np.floor((x - west) / 360)
    polygon_indices = np.flatnonzero(shapely.get_dimensions(shapes) == 2)
    polygons = shapes[polygon_indices]
    located_rows = np.flatnonzero(np.isfinite(x) & np.isfinite(y))
    if len(polygons) * 200 > len(located_rows):  # With this many, a tree is faster than a loop.
        tree = shapely.STRtree(shapely.points(x[located_rows], y[located_rows]))
        polygon_matches, point_matches = tree.query(polygons, predicate="intersects")
        return polygon_indices[polygon_matches], located_rows[point_matches]
    order = located_rows[np.argsort(x[located_rows])]
    x, y = x[order], y[order]
    shapely.prepare(polygons)
    row_chunks = [np.empty(0, np.int64)]
    for polygon, bounds in zip(polygons, shapely.bounds(polygons), strict=True):
        west, south, east, north = bounds
        start = x.searchsorted(west)
        stop = x.searchsorted(east, "right")
        candidates = start + np.flatnonzero((y[start:stop] >= south) & (y[start:stop] <= north))
        is_inside = shapely.intersects_xy(polygon, x[candidates], y[candidates])
        row_chunks.append(order[candidates[is_inside]])
    row_counts = [len(rows) for rows in row_chunks[1:]]
    return np.repeat(polygon_indices, row_counts), np.concatenate(row_chunks)


def reproject_shapes(target: Layer, source: Layer, shapes: AnyArray) -> AnyArray:
    """Transform `shapes` from the CRS of `source` to that of `target`."""
    source_projection = source.projection
    target_projection = target.projection
    if not (source_projection and target_projection) or target.crs == source.crs:
        return shapes

    def transform_vertices(xy: Float64Array) -> Float64Array:
        lon, lat = source_projection.to_lonlat(*xy.T)
        return np.column_stack(target_projection.from_lonlat(lon, lat))

    transformed: AnyArray = shapely.transform(shapes, transform_vertices)
    return transformed
