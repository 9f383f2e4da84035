"""Lines and polygons as flat arrays of map coordinates."""

import itertools
from typing import NamedTuple

import numpy as np
import shapely

from geodbscan.data.arrays import AnyArray, BoolArray, Float64Array, Int64Array
from geodbscan.data.projection import Projection

from .projections import MapBounds, MapProjection

_MAX_HIT_TEST_COUNT = 200


class ShapeArray(NamedTuple):
    """A ragged array of shapes, each with zero or more rings. An open ring is a line.

    Shape `i` has the rings from `shape_offsets[i]` up to `shape_offsets[i + 1]`. Holes have the
    opposite winding order to their shells.
    """

    x: Float64Array
    y: Float64Array
    ring_offsets: Int64Array  # (rings + 1,): the index of each ring's first vertex.
    shape_offsets: Int64Array  # (shapes + 1,): the index of each shape's first ring.
    is_closed: BoolArray  # (rings,): whether the ring bounds an area.
    bounds: Float64Array  # (shapes, 4): west, south, east and north. NaN for an empty shape.

    @classmethod
    def from_rings(
        cls,
        x: Float64Array,
        y: Float64Array,
        ring_offsets: Int64Array,
        shape_indices: AnyArray,
        shape_count: int,
        is_closed: BoolArray | bool,
    ) -> ShapeArray:
        """Group rings into shapes. `shape_indices` holds each ring's shape, in ascending order."""
        shape_offsets = np.searchsorted(shape_indices, np.arange(shape_count + 1))
        bounds = np.full((shape_count, 4), np.nan)
        nonempty_shapes = np.flatnonzero(np.diff(ring_offsets[shape_offsets]))
        vertex_offsets = ring_offsets[shape_offsets[nonempty_shapes]]
        reductions = itertools.product((np.minimum, np.maximum), (x, y))
        for side, (ufunc, coordinates) in enumerate(reductions):
            bounds[nonempty_shapes, side] = ufunc.reduceat(coordinates, vertex_offsets)
        bounds[~np.isfinite(bounds).all(axis=1)] = np.nan
        x, y = np.array(x), np.array(y)
        closed_mask = np.full(len(shape_indices), is_closed)
        return cls(x, y, ring_offsets.astype(np.int64), shape_offsets, closed_mask, bounds)

    @classmethod
    def from_geometries(
        cls,
        geometries: AnyArray,
        source_projection: Projection | None,
        map_projection: MapProjection,
    ) -> ShapeArray:
        """Convert Shapely `geometries` to map coordinates. A point gives an empty shape.

        `source_projection` transforms the CRS of `geometries` to WGS 84.
        """
        parts = geometries
        shape_indices = np.arange(len(geometries))
        while (shapely.get_type_id(parts) > 3).any():  # Multipart types and collections.
            parts, parent_indices = shapely.get_parts(parts, return_index=True)
            shape_indices = shape_indices[parent_indices]
        dimensions = np.where(shapely.is_empty(parts), -1, shapely.get_dimensions(parts))
        polygon_mask = dimensions == 2
        line_mask = dimensions == 1
        rings, polygon_indices = shapely.get_rings(
            shapely.orient_polygons(parts[polygon_mask]), return_index=True
        )
        shape_indices = np.append(
            shape_indices[polygon_mask][polygon_indices], shape_indices[line_mask]
        )
        order = np.argsort(shape_indices, kind="stable")
        lines = np.append(rings, parts[line_mask])[order]
        ring_offsets = np.append(0, np.cumsum(shapely.get_num_coordinates(lines)))
        x, y = shapely.get_coordinates(lines).T
        if source_projection and map_projection.is_georeferenced:
            with np.errstate(invalid="ignore"):
                x, y = map_projection.project_rings(
                    *source_projection.to_lonlat(x, y), ring_offsets
                )
        return cls.from_rings(
            x, y, ring_offsets, shape_indices[order], len(geometries), order < len(rings)
        )

    def compute_visible_sizes(self, bounds: MapBounds) -> Float64Array:
        """Compute the longer side of each shape's bounding box, or 0 if it is outside `bounds`."""
        west, south, east, north = self.bounds.T
        visible_mask = (
            (east >= bounds[0]) & (north >= bounds[1]) & (west <= bounds[2]) & (south <= bounds[3])
        )
        return np.where(visible_mask, np.maximum(east - west, north - south), 0)

    def get_vertices(self, shape_index: int) -> tuple[Float64Array, Float64Array]:
        """Get the x and y coordinates of all rings of one shape."""
        vertex_slice = slice(*self.ring_offsets[self.shape_offsets[shape_index : shape_index + 2]])
        return self.x[vertex_slice], self.y[vertex_slice]

    def list_rings(self, shape_index: int) -> list[tuple[Float64Array, Float64Array]]:
        """List the x and y coordinates of each ring of one shape."""
        first_ring, stop_ring = self.shape_offsets[shape_index : shape_index + 2]
        offsets = self.ring_offsets[first_ring : stop_ring + 1].tolist()
        return [
            (self.x[start:stop], self.y[start:stop]) for start, stop in itertools.pairwise(offsets)
        ]

    def find_shape_at(self, x: float, y: float, tolerance: float) -> int | None:
        """Find the smallest shape that contains (`x`, `y`) or passes within `tolerance` of it."""
        sizes = self.compute_visible_sizes(
            (x - tolerance, y - tolerance, x + tolerance, y + tolerance)
        )
        query_point = shapely.Point(x, y)
        candidates = np.flatnonzero(sizes)
        for shape_index in candidates[np.argsort(sizes[candidates])][:_MAX_HIT_TEST_COUNT].tolist():
            is_inside = False
            rings = self.list_rings(shape_index)
            for ring, vertices in enumerate(rings, self.shape_offsets[shape_index]):
                line = shapely.linestrings(*vertices)
                if line.distance(query_point) <= tolerance:
                    return int(shape_index)
                if self.is_closed[ring]:
                    is_inside ^= shapely.Polygon(line).intersects(query_point)
            if is_inside:
                return int(shape_index)
        return None
