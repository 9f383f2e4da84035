"""Layer geometry, and its reduction to one representative point per row."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyproj
import shapely

from ..errors import DataError
from ..formatting import format_count
from ..runtime.garbage_collection import pause_garbage_collection
from .arrays import AnyArray, BoolArray, Float64Array, Int64Array
from .arrow import Column, set_null_where, to_numpy
from .projection import is_in_degrees
from .wkb import (
    decode_wkb_points,
    get_geometry_type_name,
    is_plain_linework,
    points_to_wkb,
    shapes_to_wkb,
    transform_xy,
)

_CONVERSION_REMEDY = "convert it to plain points, lines or polygons."
# Only a shape that is split at the antimeridian of a world projection is wider than this.
_MAX_UNSPLIT_WIDTH_METERS = 25e6


@dataclass(frozen=True)
class Geometry:
    """The geometry of a layer. `x` and `y` are in its CRS, and NaN for a row without a location."""

    x: Float64Array
    y: Float64Array
    geometry_type: str = "Point"  # pyogrio's name for the geometry type.
    stored_wkb: Column | None = None  # WKB. None if `x` and `y` describe the points completely.
    has_mixed_dimensions: bool = False
    parent_rows: Int64Array | None = (
        None  # If MultiPoints were split: the original row of each part.
    )
    notices: list[str] = field(default_factory=list)
    is_line_or_polygon: BoolArray | None = (
        None  # Per row: whether it is a line or polygon. None if none is.
    )

    def to_wkb(self) -> Column:
        return points_to_wkb(self.x, self.y) if self.stored_wkb is None else self.stored_wkb

    def take(self, rows: Int64Array) -> Geometry:
        """Select `rows` by index."""
        return replace(
            self,
            stored_wkb=None if self.stored_wkb is None else self.stored_wkb.take(rows),
            parent_rows=None if self.parent_rows is None else self.parent_rows[rows],
            is_line_or_polygon=None
            if self.is_line_or_polygon is None
            else self.is_line_or_polygon[rows],
            x=self.x[rows],
            y=self.y[rows],
        )

    def compute_z(self) -> Float64Array:
        """Compute the mean Z of the vertices of each row. It is NaN for a row without Z."""
        row_count = len(self.x)
        decoded = None if self.stored_wkb is None else decode_wkb_points(self.stored_wkb)
        if decoded:
            coordinates, type_code = decoded
            return coordinates[2] if type_code in (1001, 3001) else np.full(row_count, np.nan)
        shapes = (
            parse_shapes(shapely.from_wkb, self.stored_wkb)
            if self.stored_wkb
            else np.empty(0, object)
        )
        vertices, rows = shapely.get_coordinates(shapes, include_z=True, return_index=True)
        with np.errstate(invalid="ignore"):
            z_sums = np.bincount(rows, vertices[:, 2], row_count)
            return z_sums / np.bincount(rows, minlength=row_count)

    @property
    def has_only_points(self) -> bool:
        return "Point" in self.geometry_type


def parse_shapes(parser: Callable[..., AnyArray], column: Column) -> AnyArray:
    """Parse `column` with Shapely's `from_wkb` or `from_wkt`. Invalid values become None."""
    try:
        with np.errstate(invalid="ignore", over="ignore"):
            return parser(to_numpy(column), on_invalid="fix")
    except NotImplementedError:
        raise DataError(f"The layer has curved geometry: {_CONVERSION_REMEDY}") from None


def wkb_to_wkt(wkb: Column) -> pa.Array:
    """Convert `wkb` to WKT at full precision."""
    return pa.array(shapely.to_wkt(parse_shapes(shapely.from_wkb, wkb), -1), pa.large_string())


@pause_garbage_collection()
def from_wkb(wkb: Column, swap_xy: bool, crs: pyproj.CRS | None) -> Geometry:
    """Build a `Geometry` from a WKB column. Raise `DataError` if any value is invalid."""
    decoded = decode_wkb_points(wkb)
    if decoded is None:
        shapes = parse_shapes(shapely.from_wkb, wkb)
        invalid_count = int(shapely.is_missing(shapes).sum()) - wkb.null_count
        if invalid_count:
            raise DataError(
                f"The geometry of {format_count(invalid_count, 'row')} is damaged: "
                f"{_CONVERSION_REMEDY}"
            )
        is_unchanged = not swap_xy and is_plain_linework(wkb, shapes)
        return from_shapes(shapes, swap_xy, crs, wkb if is_unchanged else None)
    coordinates, type_code = decoded
    x, y, *extra_axes = coordinates
    if swap_xy:
        swapped_wkb = points_to_wkb(y, x, *extra_axes, type_code=type_code)
        return Geometry(y, x, get_geometry_type_name(type_code), swapped_wkb)
    return Geometry(x, y, get_geometry_type_name(type_code), set_null_where(np.isnan(x), wkb))


def from_shapes(
    shapes: AnyArray, swap_xy: bool, crs: pyproj.CRS | None, wkb: Column | None = None
) -> Geometry:
    """Build a `Geometry` from Shapely objects, with one row for each part of a MultiPoint.

    `wkb` is the encoding of the result, if that is known.
    """
    if swap_xy:
        shapes = transform_xy(shapes, np.flipud)
    shapes, parent_rows, notices = _split_multipoints(shapes)
    shapes, type_code = _unify_geometry_type(shapes)
    is_present = ~(shapely.is_missing(shapes) | shapely.is_empty(shapes))
    x, y = np.full((2, len(shapes)), np.nan)
    with np.errstate(invalid="ignore", over="ignore"):
        x[is_present], y[is_present] = _compute_centroids(shapes[is_present], crs)
    has_z = shapely.has_z(shapes[is_present])
    has_m = shapely.has_m(shapes[is_present])
    type_code += 1000 * int(has_z.any()) + 2000 * int(has_m.any())
    # Programs encode an empty geometry differently, but all agree on null.
    shapes = np.where(is_present, shapes, np.array(None))
    wkb = shapes_to_wkb(shapes) if wkb is None else wkb.cast(pa.large_binary())
    is_mixed = bool(is_present.any() and (has_z.any() != has_z.all() or has_m.any() != has_m.all()))
    is_extended = is_present & (shapely.get_type_id(shapes) > 0)
    return Geometry(
        x, y, get_geometry_type_name(type_code), wkb, is_mixed, parent_rows, notices, is_extended
    )


def _split_multipoints(shapes: AnyArray) -> tuple[AnyArray, Int64Array | None, list[str]]:
    """Split MultiPoints into Points.

    Return the new shapes, their original rows (None if no row was added), and notices.
    """
    is_multipoint = shapely.get_type_id(shapes) == shapely.GeometryType.MULTIPOINT
    if not is_multipoint.any():
        return shapes, None, []
    part_counts = np.where(is_multipoint, shapely.get_num_geometries(shapes), 0)
    parent_rows = np.repeat(np.arange(len(shapes)), np.maximum(part_counts, 1))
    split_shapes = np.where(is_multipoint, shapely.Point(), shapes)[parent_rows]
    split_shapes[part_counts[parent_rows] > 0] = shapely.get_parts(shapes[is_multipoint])
    if len(parent_rows) == len(shapes):
        return split_shapes, None, []
    count_text = format_count(int((part_counts > 0).sum()), "MultiPoint")
    notice = f"Split {count_text} into {part_counts.sum():,} rows, one for each point."
    return split_shapes, parent_rows, [notice]


def _unify_geometry_type(shapes: AnyArray) -> tuple[AnyArray, int]:
    """Promote single-part shapes that are mixed with their multi-part type.

    Return the shapes and their common WKB type code, which is 0 if the types still differ.
    """
    type_ids = shapely.get_type_id(shapes)
    distinct_ids = set(np.unique(type_ids[type_ids >= 0]).tolist())
    promotions = ((1, 5, shapely.multilinestrings), (3, 6, shapely.multipolygons))
    for single_id, multi_id, build_multipart in promotions:
        if distinct_ids == {single_id, multi_id}:
            is_single = type_ids == single_id
            shapes = shapes.copy()
            shapes[is_single] = build_multipart(shapes[is_single][:, None])
            return shapes, multi_id
    if len(distinct_ids) != 1:
        return shapes, 0 if distinct_ids else 1
    type_id = distinct_ids.pop()
    return shapes, type_id + 1 if type_id < 2 else type_id


def _compute_centroids(
    shapes: AnyArray, crs: pyproj.CRS | None
) -> tuple[Float64Array, Float64Array]:
    """Compute the x and y of each centroid, allowing for shapes split at the antimeridian."""
    x, y = shapely.bounds(shapely.centroid(shapes))[:, :2].T.copy()
    west, south, east, north = shapely.bounds(shapes).T
    # The signed areas of a self-intersecting ring can cancel, which puts its centroid anywhere.
    is_outside_bounds = (x < west) | (x > east) | (y < south) | (y > north)
    x[is_outside_bounds] = (west + east)[is_outside_bounds] / 2
    y[is_outside_bounds] = (south + north)[is_outside_bounds] / 2
    if crs is None:
        return x, y
    widths = east - west
    if is_in_degrees(crs):
        is_split = widths > 180
        world_widths = np.full(len(shapes), 360.0)
    else:
        is_wide = widths * crs.axis_info[0].unit_conversion_factor > _MAX_UNSPLIT_WIDTH_METERS
        is_split = is_wide & (shapely.get_num_geometries(shapes) > 1)
        world_widths = widths
    for row in np.flatnonzero(is_split):
        if centroid := _compute_unwrapped_centroid(shapes[row], world_widths[row]):
            x[row], y[row] = centroid
    return x, y


def _compute_unwrapped_centroid(shape: Any, world_width: float) -> tuple[float, float] | None:
    """Compute the centroid of a shape split at the antimeridian, or None if it is merely wide."""
    west, _, east, _ = shape.bounds
    middle_x = (west + east) / 2
    unwrapped = shapely.transform(
        shape, lambda xy: xy + np.outer(xy[:, 0] < middle_x, [world_width, 0])
    )
    if not world_width * 1e-9 < unwrapped.bounds[2] - unwrapped.bounds[0] < world_width / 2:
        return None
    centroid = unwrapped.centroid
    return centroid.x - world_width * (centroid.x > middle_x + world_width / 2), centroid.y
