"""Tests of positions against the bundled land borders."""

import functools

import numpy as np
import pyarrow.compute as pc
import shapely

from ...data.arrays import AnyArray, BoolArray, Float64Array
from ...data.arrow import to_numpy
from ...data.base_map import load_base_map_layer

_UNCERTAINTY_DEGREES = 0.018  # Of latitude, or 2 km: the positional error of a 1:10m line.
_SEARCH_DEGREES = np.array([-1.0, -0.5, 1.0, 0.5])  # Beyond this, a border affects no name.


@functools.cache
def _load_borders() -> tuple[Float64Array, AnyArray, Float64Array]:
    """Load the vertices (n, 2), the line of each vertex, and the padded bounds (lines, 4)."""
    table, lon, lat = load_base_map_layer("borders")
    vertex_counts = to_numpy(pc.list_value_length(table["lon"]))
    starts = np.cumsum(vertex_counts) - vertex_counts
    vertices = np.column_stack([lon, lat])
    bounds = np.hstack([ufunc.reduceat(vertices, starts) for ufunc in (np.minimum, np.maximum)])
    return vertices, np.repeat(np.arange(len(starts)), vertex_counts), bounds + _SEARCH_DEGREES


class NearbyBorders:
    """The borders around some positions, in WGS 84 degrees."""

    def __init__(self, lon: Float64Array, lat: Float64Array) -> None:
        self._positions = np.column_stack([lon, lat])
        vertices, line_indices, bounds = _load_borders()
        is_selected = (bounds[:, :2] <= self._positions.max(axis=0)).all(axis=1)
        is_selected &= (bounds[:, 2:] >= self._positions.min(axis=0)).all(axis=1)
        vertex_mask = is_selected[line_indices]
        selected_indices = (np.cumsum(is_selected) - 1)[line_indices[vertex_mask]]
        self._lines = shapely.linestrings(vertices[vertex_mask], indices=selected_indices)
        self._tree = shapely.STRtree(self._lines)
        self._is_in_range = np.zeros(len(lon), np.bool_)
        if is_selected.any():
            bounds_tree = shapely.STRtree(shapely.box(*bounds[is_selected].T))
            self._is_in_range[bounds_tree.query(shapely.points(self._positions))[0]] = True

    def find_uncertain(self) -> BoolArray:
        """Mark the positions that are too close to a border to determine their side of it."""
        indices = np.flatnonzero(self._is_in_range)
        lon, lat = self._positions[indices].T
        lon_margin = _UNCERTAINTY_DEGREES / np.cos(np.radians(lat))
        lat_margin = _UNCERTAINTY_DEGREES
        boxes = shapely.box(lon - lon_margin, lat - lat_margin, lon + lon_margin, lat + lat_margin)
        is_uncertain = np.zeros_like(self._is_in_range)
        is_uncertain[indices[self._tree.query(boxes, "intersects")[0]]] = True
        return is_uncertain

    def find_separated(
        self, indices: AnyArray, other_lon: Float64Array, other_lat: Float64Array
    ) -> BoolArray:
        """Mark the positions at `indices` that a border separates from `other_lon`, `other_lat`.

        A pair is separated if the segment between them crosses borders an odd number of times.
        """
        candidates = np.flatnonzero(self._is_in_range[indices])
        endpoints = np.column_stack([other_lon, other_lat])[candidates]
        segments = shapely.linestrings(
            np.stack([self._positions[indices[candidates]], endpoints], axis=1)
        )
        segment_indices, line_indices = self._tree.query(segments, "intersects")
        crossings = shapely.intersection(segments[segment_indices], self._lines[line_indices])
        crossing_counts = np.bincount(
            candidates[segment_indices], shapely.get_num_geometries(crossings), len(indices)
        )
        return np.asarray(crossing_counts % 2 == 1)
