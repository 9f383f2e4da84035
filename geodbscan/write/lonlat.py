"""Reprojection of a layer's geometry to WGS 84, for the formats that store no CRS."""

import numpy as np
import pyarrow as pa
import shapely
import shapely.affinity

from ..data.arrays import AnyArray, Float64Array
from ..data.arrow import to_numpy
from ..data.output import OutputLayer
from ..data.projection import Projection
from ..data.wkb import decode_wkb_points

# In projected meters. A narrower geometry cannot span 180° of longitude.
_MIN_HEMISPHERE_WIDTH = 15e6


def reproject_to_wgs84(layer: OutputLayer) -> tuple[Float64Array | None, AnyArray]:
    """Reproject `layer` to WGS 84. A layer without a CRS keeps its coordinates.

    Return coordinates of shape (2 or 3, rows) and an empty array if all rows are plain points, and
    otherwise None and the Shapely geometries.
    """
    projection = layer.projection
    wkb = pa.chunked_array(layer.wkb)
    with np.errstate(invalid="ignore"):
        if points := decode_wkb_points(wkb):
            coordinates, type_code = points
            has_z = type_code in (1001, 3001)
            coordinates = coordinates[: 2 + has_z]
            if projection:
                coordinates[:2] = projection.to_lonlat(coordinates[0], coordinates[1])
                coordinates[0] += _compute_wrap_offsets(coordinates[0], coordinates[0])
            return coordinates, np.empty(0)
        shapes = shapely.from_wkb(to_numpy(wkb))
        return None, _reproject_shapes(shapes, projection) if projection else shapes


def _compute_wrap_offsets(west: Float64Array, east: Float64Array) -> Float64Array:
    """Compute the offset of 0 or ±360° that wraps each longitude range lying wholly past ±180°.

    Invalid ranges, past ±360°, get 0.
    """
    east_mask = (west >= 180) & (east > 180) & (east <= 360)
    west_mask = (east <= -180) & (west < -180) & (west >= -360)
    return 360.0 * west_mask - 360.0 * east_mask


def _reproject_shapes(shapes: AnyArray, projection: Projection) -> AnyArray:
    """Reproject `shapes`. One that crosses the antimeridian stays whole, with longitudes > 180°."""
    coordinates, shape_indices = shapely.get_coordinates(shapes, include_z=True, return_index=True)
    lon, lat = projection.to_lonlat(*coordinates[:, :2].T)
    coordinates[:, 1] = lat
    starts = np.flatnonzero(np.diff(shape_indices, prepend=-1))
    vertex_counts = np.diff(starts, append=len(shape_indices))

    def reduce_by_shape(ufunc: np.ufunc, values: Float64Array) -> Float64Array:
        """Reduce `values` within each shape, and broadcast the result to its vertices."""
        return np.repeat(ufunc.reduceat(values, starts), vertex_counts)

    crossing_mask = reduce_by_shape(np.maximum, lon) - reduce_by_shape(np.minimum, lon) > 180
    x = coordinates[:, 0]
    width = reduce_by_shape(np.maximum, x) - reduce_by_shape(np.minimum, x)
    if projection.crs.is_projected:
        meters_per_unit = projection.crs.axis_info[0].unit_conversion_factor
        crossing_mask &= width * meters_per_unit < _MIN_HEMISPHERE_WIDTH
    else:
        crossing_mask &= width < 180
    lon = np.where(crossing_mask & (lon < 0), lon + 360, lon)
    west = reduce_by_shape(np.minimum, lon)
    east = reduce_by_shape(np.maximum, lon)
    coordinates[:, 0] = lon + _compute_wrap_offsets(west, east)
    reprojected: AnyArray = shapely.set_coordinates(shapes, coordinates)
    return reprojected


def split_at_antimeridian(shapes: AnyArray) -> AnyArray:
    """Split the WGS 84 `shapes` that cross ±180°, and shift each part into that range."""
    west, _, east, _ = shapely.bounds(shapes).T
    split_shapes = shapes.copy()
    for index in np.flatnonzero((west < -180) | (east > 180)):
        valid_shape = shapely.make_valid(shapes[index])
        parts = []
        for shift in (-360, 0, 360):
            clipped = shapely.intersection(
                shapely.affinity.translate(valid_shape, shift), shapely.box(-180, -90, 180, 90)
            )
            parts += [part for part in shapely.get_parts(clipped) if not part.is_empty]
        split_shapes[index] = shapely.GeometryCollection(parts)
    return split_shapes
