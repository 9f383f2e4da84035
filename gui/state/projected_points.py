"""Points projected to map coordinates."""

from dataclasses import dataclass

import numpy as np

from geodbscan.data.arrays import AnyArray, Float64Array
from geodbscan.data.layer import Layer
from geodbscan.preprocessing.prepared import PreparedPoints
from geodbscan.runtime import Progress, run_in_chunks

from .projections import MapBounds, MapProjection, choose_map_projection
from .shapes import ShapeArray


@dataclass(frozen=True, eq=False)
class ProjectedPoints:
    """The prepared points on the map. `x` and `y` are in map units, one value per point."""

    prepared: PreparedPoints
    projection: MapProjection
    x: Float64Array
    y: Float64Array
    bounds: MapBounds
    shapes: ShapeArray | None  # One per point, if the rows are lines or polygons.
    control_positions: tuple[Float64Array, Float64Array] | None  # The x and y of the control rows.

    @classmethod
    def from_prepared_points(
        cls, prepared: PreparedPoints, progress: Progress, previous: ProjectedPoints | None = None
    ) -> ProjectedPoints:
        """Project `prepared`, reusing the projection of `previous` if only time filters differ."""
        layer = prepared.layer
        positions = prepared.positions
        x, y = np.empty((2, len(prepared)))
        projection = (
            choose_map_projection(positions.x, positions.y)
            if prepared.is_georeferenced
            else MapProjection()
        )
        if (
            previous
            and previous.unfiltered_layer is (layer.parent_layer or layer)
            and previous.projection.is_georeferenced
            and prepared.is_georeferenced
        ):
            projection = previous.projection

        def project_chunk(start: int, stop: int) -> None:
            x[start:stop], y[start:stop] = projection.project_points(
                positions.x[start:stop], positions.y[start:stop]
            )

        run_in_chunks(project_chunk, len(x), progress, max_chunk_size=65_536)
        bounds = compute_map_bounds(x, y)
        shapes = None
        if not layer.geometry.has_only_points:
            geometries = prepared.take_point_values(layer.to_shapes())
            shapes = ShapeArray.from_geometries(geometries, layer.projection, projection)
            shape_bounds = shapes.bounds[np.isfinite(shapes.bounds[:, 0])]
            bounds = _extend_bounds(bounds, shape_bounds[:, ::2], shape_bounds[:, 1::2])
        control_positions = None
        if (control_rows := prepared.control_rows) is not None:
            row_x, row_y = (
                layer.lonlat[:2]
                if prepared.is_georeferenced
                else (layer.geometry.x, layer.geometry.y)
            )
            control_positions = projection.project_points(row_x[control_rows], row_y[control_rows])
            bounds = _extend_bounds(bounds, *control_positions)
        return cls(prepared, projection, x, y, bounds, shapes, control_positions)

    @property
    def unfiltered_layer(self) -> Layer:
        """The layer as it was read, before any time filter."""
        return self.prepared.layer.parent_layer or self.prepared.layer

    @property
    def viewport_key(self) -> object:
        """A key that stays equal while the viewport should be kept, as across filter changes."""
        layer = self.prepared.layer
        source = layer.paths, layer.sublayer, layer.location_columns, layer.options.swap_xy
        return source, layer.crs, self.projection

    @property
    def min_span(self) -> float:
        """The extent, in map units, of a viewport that is fitted to a single position."""
        west, south, east, north = self.bounds
        return (
            100.0
            if self.projection.is_georeferenced
            else max(east - west, north - south) / 1000 or 1.0
        )

    def find_nearest_point(self, x: float, y: float, tolerance: float) -> int | None:
        """Find the nearest point within `tolerance` map units, or else the point of a hit shape."""
        candidates = np.flatnonzero((self.x >= x - tolerance) & (self.x <= x + tolerance))
        distances = np.hypot(self.x[candidates] - x, self.y[candidates] - y)
        if (distances <= tolerance).any():
            return int(candidates[distances.argmin()])
        return self.shapes and self.shapes.find_shape_at(x, y, tolerance / 3)

    def find_stack_rows(self, point: int) -> AnyArray:
        """Find the layer rows at exactly the position of `point`, including the row of `point`."""
        stack_mask = (self.x == self.x[point]) & (self.y == self.y[point])
        return self.prepared.to_layer_rows(np.flatnonzero(stack_mask))

    def to_point_indices(self, rows: AnyArray) -> AnyArray:
        """Convert layer `rows` to point indices, dropping the rows that were skipped."""
        point_rows = self.prepared.rows
        if point_rows is None:
            return rows
        points = np.minimum(np.searchsorted(point_rows, rows), len(point_rows) - 1)
        return np.compress(point_rows[points] == rows, points)


def compute_map_bounds(x: Float64Array, y: Float64Array) -> MapBounds:
    return float(x.min()), float(y.min()), float(x.max()), float(y.max())


def _extend_bounds(bounds: MapBounds, x: Float64Array, y: Float64Array) -> MapBounds:
    return compute_map_bounds(np.append(x, bounds[::2]), np.append(y, bounds[1::2]))


def estimate_count_in_bounds(x: Float64Array, y: Float64Array, bounds: MapBounds) -> int:
    """Estimate the number of points inside `bounds`. It is exact for up to 100,000 points."""
    west, south, east, north = bounds
    stride = len(x) // 100_001 + 1
    x, y = x[::stride], y[::stride]
    return stride * int(np.count_nonzero((x > west) & (x < east) & (y > south) & (y < north)))
