"""Projection of shapes into a layer's CRS, and their splitting at its seam.

The seam is the meridian at which the longitudes of the CRS wrap around.
"""

from typing import Any

import numpy as np
import shapely

from ...data.arrays import AnyArray, BoolArray, Float64Array, Int64Array
from ...data.projection import is_in_degrees, is_wgs84
from ...preprocessing.prepared import PreparedPoints

# The EPSG codes of the projection parameters that define a central meridian.
_CENTRAL_MERIDIAN_CODES = {"8802", "8812", "8822", "8833"}
_SEAM_INSET = 1e-8  # Degrees. A point exactly on the seam may be projected to either side.


class LayerCRS:
    """The CRS of a layer, whose longitudes range from `west` to `west + 360`.

    For a layer that is not georeferenced, coordinates are not projected and there is no seam.
    """

    def __init__(self, prepared: PreparedPoints) -> None:
        self._projection = prepared.layer.projection if prepared.is_georeferenced else None
        self.west = -180.0
        self.is_reprojected = False  # Whether the CRS differs from WGS 84.
        self._is_in_degrees = False
        self.has_ambiguous_longitudes = False  # Whether longitudes span over 360°.
        if self._projection is None:
            return
        crs = self._projection.crs
        self.is_reprojected = not is_wgs84(crs)
        self._is_in_degrees = is_in_degrees(crs)
        if self._is_in_degrees:
            x = prepared.take_point_values(prepared.layer.geometry.x)
            min_lon, max_lon = x.min(), x.max()
            if min_lon < -180 or max_lon > 180:
                self.west = 0.0 if min_lon >= 0 else float(max(np.floor(min_lon) - 1, -360))
                self.has_ambiguous_longitudes = bool(max_lon > self.west + 360)
        else:
            unbound_crs: Any = (crs.is_bound and crs.source_crs) or crs
            operation = unbound_crs.to_2d().coordinate_operation
            for parameter in operation.params if operation else []:
                if parameter.code in _CENTRAL_MERIDIAN_CODES:
                    self.west += np.degrees(parameter.value * parameter.unit_conversion_factor)

    def wrap_longitudes(self, lon: Float64Array) -> Float64Array:
        """Wrap `lon` into the range from `west` to `west + 360`."""
        turns: Float64Array = np.floor((lon - self.west) / 360)
        return lon - 360 * turns

    def project_points(
        self, lon: Float64Array, lat: Float64Array
    ) -> tuple[Float64Array, Float64Array]:
        """Project `lon` and `lat` into the layer's CRS and longitude range."""
        if self._projection is None:
            return lon, lat
        x, y = self._projection.from_lonlat(lon, lat)
        return self.wrap_longitudes(x) if self._is_in_degrees else x, y

    def to_degrees(self, lon: Float64Array, lat: Float64Array) -> tuple[Float64Array, Float64Array]:
        """Convert `lon` and `lat` to the degrees in which shapes are split at the seam.

        These are the layer's coordinates if its CRS is in degrees, so that its datum applies.
        """
        return (
            self.project_points(lon, lat)
            if self._is_in_degrees
            else (self.wrap_longitudes(lon), lat)
        )

    def find_seam_crossings(self, lon: Float64Array, ring_starts: Int64Array) -> BoolArray:
        """Compute a mask of the rings that cross the seam. `ring_starts` indexes into `lon`."""
        if self._projection is None:
            return np.zeros(len(ring_starts) - 1, np.bool_)
        is_wraparound = np.abs(np.diff(lon, append=0)) > 180
        is_wraparound[ring_starts[1:] - 1] = False
        return np.logical_or.reduceat(is_wraparound, ring_starts[:-1])

    def is_discontinuous_at(self, lat: Float64Array) -> bool:
        """Check whether the projection is discontinuous across the seam, at the median of `lat`.

        A world projection is. A polar or zonal projection is not.
        """
        if self._is_in_degrees:
            return True
        x, y = self.project_points(
            np.array([self.west + 1e-6, self.west - 1e-6]), np.full(2, np.median(lat))
        )
        return not abs(x[0] - x[1]) + abs(y[0] - y[1]) < 1000

    def split_ring(self, lon: Float64Array, lat: Float64Array) -> Any:
        """Split a counterclockwise ring into polygons on each side of the seam, in degrees."""
        lon = np.unwrap(lon, period=360)
        turns = round((lon[-1] - lon[0]) / 360)
        if turns:
            # An eastward ring encloses the north pole. Close it through the vertex nearest to the
            # pole, whose meridian reaches the pole without crossing the ring.
            start = int(np.argmax(lat[:-1] * turns))
            pole_lat = 90 * turns
            lon = np.concatenate([lon[start:-1], lon[: start + 1] + 360 * turns])
            lat = np.concatenate([lat[start:-1], lat[: start + 1], [pole_lat, pole_lat]])
            lon = np.append(lon, [lon[-1], lon[0]])
        shifted_copies = [
            _repair_geometry(shapely.Polygon(np.c_[lon + shift, lat]))
            for shift in range(-720, 721, 360)
        ]
        world_box = shapely.box(self.west, -90, self.west + 360, 90)
        if not turns and not shapely.is_ccw(shapely.linearrings(lon, lat)):  # Encloses both poles.
            return shapely.difference(world_box, shapely.union_all(shifted_copies))
        return shapely.intersection(world_box, shapely.union_all(shifted_copies, grid_size=1e-11))

    def project_shape(self, shape: Any) -> Any:
        """Project `shape` from the degrees of `to_degrees` into the layer's CRS."""
        if self._is_in_degrees:
            return shape

        def project_vertices(degrees: Float64Array) -> Float64Array:
            lon = np.clip(degrees[:, 0], self.west + _SEAM_INSET, self.west + 360 - _SEAM_INSET)
            lat = np.clip(degrees[:, 1], _SEAM_INSET - 90, 90 - _SEAM_INSET)
            return np.column_stack(self.project_points(lon, lat))

        return shapely.transform(shapely.segmentize(to_multipolygon(shape), 0.25), project_vertices)


def _repair_geometry(shape: Any) -> Any:
    return shapely.make_valid(shape, method="structure", keep_collapsed=False)


def cover_points(shape: Any, x: Float64Array, y: Float64Array) -> Any:
    """Repair `shape`, and add small squares over the points `x`, `y` that it does not cover."""
    is_finite = shape is not None and np.isfinite(shapely.get_coordinates(shape)).all()
    shape = _repair_geometry(shape) if is_finite else shapely.Polygon()
    shapely.prepare(shape)
    is_uncovered = ~shapely.intersects_xy(shape, x, y)
    if not is_uncovered.any():
        return shape
    step = max(np.ptp(y), min(np.ptp(x), np.ptp(y) * 4), 1e-6 * max(np.abs(y).max(), 1)) / 100
    cells = np.unique(np.round(x[is_uncovered] / step) + 1j * np.round(y[is_uncovered] / step))
    centers = cells * step
    squares = shapely.box(
        centers.real - step, centers.imag - step, centers.real + step, centers.imag + step
    )
    return shapely.union_all([shape, *squares])


def cover_shapes(outline: Any, shapes: AnyArray, margin: float) -> Any:
    """Extend `outline` by the `shapes` that it does not cover, each buffered by `margin`.

    Return None if it already covers all of them.
    """
    shapely.prepare(outline)
    shapes = shapely.make_valid(shapely.force_2d(shapes))
    while (shapely.get_type_id(shapes) > 3).any():  # GEOS ignores a hole within a collection.
        shapes = shapely.get_parts(shapes)
    uncovered_shapes = shapes[~shapely.covers(outline, shapes)]
    if not len(uncovered_shapes):
        return None
    return to_multipolygon(
        shapely.union_all([outline, *shapely.buffer(uncovered_shapes, margin, quad_segs=1)])
    )


def to_multipolygon(shape: Any) -> Any:
    """Collect the polygons of `shape` into a MultiPolygon, without its points and lines."""
    parts = shapely.get_parts(shapely.get_parts(shape))
    return shapely.MultiPolygon([part for part in parts if part.geom_type == "Polygon"])
