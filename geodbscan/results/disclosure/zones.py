"""Clusters as zones on a fixed grid, whose cells each hold enough locations to hide a member."""

import math
from typing import NamedTuple

import numpy as np
import shapely

from ...data.arrays import AnyArray, Float64Array, Int32Array, Int64Array
from ...errors import DataError
from ...formatting import format_count, mention_option
from ...settings.units import EARTH_RADIUS
from ..outlines.hulls import OutlineRings
from ..store import ResultStore

MIN_CELL_METERS = 200

_WORLD_WIDTH = 2 * math.pi * EARTH_RADIUS
_MAX_LATITUDE = 89.0
_MAX_PLANAR_CELLS = 128  # Across the data, where its unit is unknown.
_MIN_COVERAGE = 0.8  # The share of a cluster's members that its zone must hold.
_CONTEXT_CELLS = 48  # Across the data.


class ContextCells(NamedTuple):
    """The cells that hold enough locations, to show where the rows lie."""

    rings: OutlineRings  # One for each cell.
    classes: Int64Array  # From 0 to 2, by the tercile of the cell's locations.


class DisclosureGrid:
    """A quadtree on the Mercator plane, or on the layer's own. A level doubles the cell's side.

    A location is a distinct position of a case or a control. The grid's lines depend on no row.
    """

    def __init__(self, store: ResultStore, min_count: int) -> None:
        self._store = store
        self._min_count = min_count
        prepared = store.prepared
        x, y = prepared.positions.x, prepared.positions.y
        if (rows := prepared.control_rows) is not None:
            layer = prepared.layer
            row_x, row_y = (
                layer.lonlat[:2]
                if prepared.is_georeferenced
                else (layer.geometry.x, layer.geometry.y)
            )
            x, y = np.append(x, row_x[rows]), np.append(y, row_y[rows])
        self._column_count = 0  # Around the Earth. A plane has no such period.
        if prepared.is_georeferenced:
            latitudes = np.radians(y.clip(-_MAX_LATITUDE, _MAX_LATITUDE))
            min_width = MIN_CELL_METERS / np.cos(np.abs(latitudes).max())
            self._cell_width = _WORLD_WIDTH / 2 ** math.floor(math.log2(_WORLD_WIDTH / min_width))
            self._column_count = round(_WORLD_WIDTH / self._cell_width)
            x = (x + 180) % 360 * _WORLD_WIDTH / 360
            y = EARTH_RADIUS * np.arcsinh(np.tan(latitudes))
        span = max(np.ptp(_unwrap(x, _WORLD_WIDTH * prepared.is_georeferenced)), np.ptp(y))
        if not prepared.is_georeferenced:
            min_width = max(span / _MAX_PLANAR_CELLS, 1e-6 * np.abs([x, y]).max(), 1e-300)
            self._cell_width = 2.0 ** math.ceil(math.log2(min_width))
        self._span_level = math.ceil(math.log2(max(span / self._cell_width, 1)))
        cells = np.floor(np.array([x, y]) / self._cell_width).astype(np.int64)
        self._point_cells = cells[:, : len(prepared)]
        self._location_cells = cells[:, np.unique(x + 1j * y, return_index=True)[1]]
        if (location_count := self._location_cells.shape[1]) < min_count:
            raise DataError(
                f"The rows have {format_count(location_count, 'distinct location')}, too few "
                f"to hide one among {min_count:,}: give a lower {mention_option('suppress_below')}."
            )
        self._counts_by_level: dict[int, tuple[Int64Array, Int64Array]] = {}

    def _get_level(self, level: int) -> tuple[Int64Array, Int64Array]:
        """Get the sorted key and the number of locations of each occupied cell."""
        if level not in self._counts_by_level:
            keys = _to_keys(self._location_cells >> level)
            self._counts_by_level[level] = np.unique(keys, return_counts=True)
        return self._counts_by_level[level]

    def _count_locations(self, cells: Int64Array, level: int) -> Int64Array:
        keys, counts = self._get_level(level)
        columns = cells[0] % max(self._column_count >> level, 1) if self._column_count else cells[0]
        cell_keys = _to_keys(np.array([columns, cells[1]]))
        indices = keys.searchsorted(cell_keys).clip(max=len(keys) - 1)
        return np.where(keys[indices] == cell_keys, counts[indices], 0)

    def _select_cells(self, label: int, is_small: bool) -> tuple[Int64Array, int]:
        """Select the cells (2, n) of a zone, at the finest level that hides its members."""
        member_cells = self._point_cells[:, self._store.members.get_points(label)]
        member_cells[0] = _unwrap(member_cells[0], self._column_count)
        last_level = self._span_level + 2  # A coarser cell would take in no further location.
        if self._column_count:
            last_level = min(last_level, int(math.log2(self._column_count)) - 1)
        for level in range(last_level + 1):
            cells = member_cells >> level
            if is_small:  # The number of its cells would bound its count.
                corner = cells.min(axis=1, keepdims=True)
                corner = np.where(np.ptp(cells, axis=1, keepdims=True), corner, corner & ~1)
                block = corner + np.array([[0, 1, 0, 1], [0, 0, 1, 1]])
                is_hidden = self._count_locations(block, level).sum() >= self._min_count
                if np.ptp(cells, axis=1).max() <= 1 and is_hidden:
                    return block, level
            else:
                is_safe = self._count_locations(cells, level) >= self._min_count
                if is_safe.mean() >= _MIN_COVERAGE:
                    return np.unique(cells[:, is_safe], axis=1), level
        columns, rows = self._location_cells
        all_cells = np.array([_unwrap(columns, self._column_count), rows])
        return np.unique(all_cells >> last_level, axis=1), last_level

    def build_zone(self, label: int, is_small: bool) -> shapely.MultiPolygon:
        """Build a cluster's zone, in the coordinates of `PreparedPoints.positions`."""
        zone = shapely.coverage_union_all(self._to_boxes(*self._select_cells(label, is_small)))
        parts = shapely.get_parts(shapely.simplify(shapely.make_valid(zone), 0))
        return shapely.orient_polygons(shapely.multipolygons(parts))

    def build_context(self) -> ContextCells:
        """Build the finest grid, down to a readable one, in which most locations are hidden."""
        level = max(self._span_level - round(math.log2(_CONTEXT_CELLS)), 0)
        while True:
            is_safe = self._count_locations(self._location_cells >> level, level) >= self._min_count
            if is_safe.mean() >= _MIN_COVERAGE or level > self._span_level:
                break
            level += 1
        cells = np.unique(self._location_cells[:, is_safe] >> level, axis=1)
        counts = self._count_locations(cells, level)
        classes = (
            np.quantile(counts, [1 / 3, 2 / 3]).searchsorted(counts) if len(counts) else counts
        )
        return ContextCells(
            to_outline_rings(self._to_boxes(cells, level), np.arange(len(counts))), classes
        )

    def _to_boxes(self, cells: Int64Array, level: int) -> AnyArray:
        width = self._cell_width * 2**level
        boxes: AnyArray = shapely.box(
            *self._unproject(*cells * width), *self._unproject(*(cells + 1) * width)
        )
        return boxes

    def _unproject(self, x: Float64Array, y: Float64Array) -> tuple[Float64Array, Float64Array]:
        if not self._store.prepared.is_georeferenced:
            return x, y
        latitudes = np.degrees(np.arctan(np.sinh(y / EARTH_RADIUS)))
        is_polar = np.abs(latitudes) > _MAX_LATITUDE  # That cell holds all rows up to the pole.
        return x * 360 / _WORLD_WIDTH - 180, np.where(is_polar, 90 * np.sign(y), latitudes)


def to_outline_rings(shapes: AnyArray, labels: AnyArray) -> OutlineRings:
    """Convert polygons to rings, sorted by the entry of `labels` that each belongs to."""
    order = np.argsort(labels)
    polygons, shape_indices = shapely.get_parts(shapes[order], return_index=True)
    rings, polygon_indices = shapely.get_rings(polygons, return_index=True)
    x, y = shapely.get_coordinates(rings).T
    starts = np.append(0, np.cumsum(shapely.get_num_coordinates(rings)))
    ring_labels: Int32Array = labels[order][shape_indices[polygon_indices]].astype(np.int32)
    return OutlineRings(x, y, starts, ring_labels)


def _to_keys(cells: Int64Array) -> Int64Array:
    keys: Int64Array = (cells[0] << 32) + cells[1]
    return keys


def _unwrap(values: AnyArray, period: float) -> AnyArray:
    """Continue `values` past the antimeridian, if that brings them closer together."""
    shifted_values = np.where(values < period / 2, values + period, values)
    return shifted_values if np.ptp(shifted_values) < np.ptp(values) else values
