"""Scanline decomposition of a study area, for measuring unions of circles and sampling points.

The area is cut into thin west-to-east strips. These are concatenated on one axis, where strip `k`
spans 2k to 2k + 1. Lengths along a strip are exact, and its center line represents its full height.
"""

import math
from typing import Any

import numpy as np
import shapely

from ..data.arrays import AnyArray, Float64Array
from ..engine.point_set import PointSet
from ..engine.surfaces import Surface
from ..errors import SettingError
from ..settings.units import EARTH_RADIUS
from .groups import expand_ranges, sum_by_group

MAX_STRIPS = 20_000_000

_STRIPS_PER_RADIUS = 8
_MIN_STRIPS = 400


class AreaStrips:
    """The strips of `outline`, a valid polygon in the coordinates of `surface`."""

    def __init__(self, outline: Any, surface: Surface, radius: float) -> None:
        self._west, self._south, east, north = outline.bounds
        self._surface = surface
        self._width = east - self._west
        self._radius = (
            min(math.degrees(radius / EARTH_RADIUS), 180) if surface.is_curved else radius
        )
        height = north - self._south
        if not height * _STRIPS_PER_RADIUS < MAX_STRIPS * self._radius:
            raise SettingError(
                "The radius is too small beside the study area to measure: enlarge it."
            )
        self._strip_count = max(math.ceil(height * _STRIPS_PER_RADIUS / self._radius), _MIN_STRIPS)
        self._strip_height = height / self._strip_count

        xy, ring_indices = shapely.get_coordinates(
            shapely.get_rings(shapely.get_parts(outline)), return_index=True
        )
        x = (xy[:, 0] - self._west) / self._width
        y = (xy[:, 1] - self._south) / self._strip_height - 0.5
        edges = np.flatnonzero(np.diff(ring_indices) == 0)
        starts, stops = np.ceil(np.sort([y[edges], y[edges + 1]], axis=0)).astype(np.int64)
        edges, strips = expand_ranges(edges, starts, stops - starts)
        fractions = (strips - y[edges]) / (y[edges + 1] - y[edges])
        self._crossings = np.sort(2 * strips + x[edges] + fractions * (x[edges + 1] - x[edges]))
        lengths = np.diff(self._crossings, prepend=0)
        lengths[::2] = 0  # Every other interval is outside the polygon.
        if self._surface.is_curved:
            center_y = self._compute_center_y(np.floor(self._crossings / 2 + 0.25))
            lengths *= np.cos(np.radians(center_y))
        # The fraction of the area up to each crossing.
        self._cumulative_areas = np.cumsum(lengths) / lengths.sum()
        # The center lines can miss a sliver thinner than a strip, so a zone counts as at least 1%
        # of a circle.
        total_area = lengths.sum() * self._width * self._strip_height
        self._min_area_fraction = min(0.01 * math.pi * self._radius**2 / total_area, 0.01)

    def _compute_center_y(self, strips: AnyArray) -> Float64Array:
        center_y: Float64Array = self._south + (strips + 0.5) * self._strip_height
        return center_y

    def sample_points(
        self, rng: np.random.Generator, count: int
    ) -> tuple[Float64Array, Float64Array]:
        """Sample the x and y of `count` points uniformly from the area."""
        positions = np.interp(rng.random(count), self._cumulative_areas, self._crossings)
        strips = np.floor(positions / 2 + 0.25)
        y = self._compute_center_y(strips + rng.random(count) - 0.5)
        return self._west + (positions - 2 * strips) * self._width, y

    def build_lattice(self, cell_width: float) -> tuple[PointSet, tuple[float, float]]:
        """Build the centers of the cells that meet the area, weighted by their shares of it.

        A cell is about one radius high. Also return the width and height of a cell.
        """
        strips_per_cell = round(self._radius / self._strip_height)
        column_width = cell_width / self._width
        starts, stops = self._crossings.reshape(-1, 2).T
        strips = np.floor(starts / 2 + 0.25).astype(np.int64)
        first_columns = ((starts - 2 * strips) / column_width).astype(np.int64)
        last_columns = ((stops - 2 * strips) / column_width).astype(np.int64)
        column_counts = last_columns - first_columns + 1
        intervals, columns = expand_ranges(np.arange(len(starts)), first_columns, column_counts)
        bounds = 2 * strips[intervals] + (columns + np.array([[0], [1]])) * column_width
        bounds = bounds.clip(starts[intervals], stops[intervals])
        low_areas, high_areas = np.interp(bounds, self._crossings, self._cumulative_areas)
        keys = strips[intervals] // strips_per_cell << 32 | columns
        keys, cell_indices = np.unique(keys, return_inverse=True)
        shares = sum_by_group(cell_indices, high_areas - low_areas)
        cell_height = strips_per_cell * self._strip_height
        x = self._west + ((keys & 0xFFFFFFFF) + 0.5) * cell_width
        y = self._south + ((keys >> 32) + 0.5) * cell_height
        cells = PointSet(x, y, self._surface, shares).take(shares > 0)
        return cells, (cell_width, cell_height)

    def compute_area_fractions(
        self, x: Float64Array, y: Float64Array, labels: AnyArray
    ) -> Float64Array:
        """Compute the fraction of the area within the radius of each label's points.

        `labels` are non-negative, and index the result.
        """
        y_bounds = y + np.array([[-1], [1]]) * self._radius
        strip_bounds = (y_bounds - self._south) / self._strip_height - 0.5
        strip_starts, strip_stops = (
            np.ceil(strip_bounds).clip(0, self._strip_count).astype(np.int64)
        )
        points, strips = expand_ranges(np.arange(len(x)), strip_starts, strip_stops - strip_starts)
        half_chords = self._compute_half_chords(y[points], self._compute_center_y(strips))

        def sort_endpoints(sign: int) -> Float64Array:
            """Sort the west (-1) or east (1) chord ends, as 2 * label + cumulative area."""
            offsets = ((x[points] + sign * half_chords - self._west) / self._width).clip(0, 1)
            areas = np.interp(2 * strips + offsets, self._crossings, self._cumulative_areas)
            positions: Float64Array = np.sort(2 * labels[points] + areas)
            return positions

        # Sorting the starts and the ends independently preserves the union of the intervals.
        starts = sort_endpoints(-1)
        ends = sort_endpoints(1)
        label_count = labels.max() + 1
        added_areas = (ends - np.maximum(starts, np.append(0, ends[:-1]))).clip(0)
        interval_labels = np.floor(starts / 2 + 0.25).astype(np.int64)
        area_fractions: Float64Array = sum_by_group(interval_labels, added_areas, label_count)
        np.maximum(area_fractions, self._min_area_fraction, out=area_fractions)
        return area_fractions

    def _compute_half_chords(self, y: Float64Array, line_y: Float64Array) -> Float64Array:
        """Compute the half-width of the circles centered at `y` on the lines at `line_y`."""
        if not self._surface.is_curved:
            squared_half_chords: Float64Array = np.maximum(self._radius**2 - (line_y - y) ** 2, 0)
            return np.sqrt(squared_half_chords)
        radius = math.radians(self._radius)
        lat = np.radians(y)
        line_lat = np.radians(line_y)
        # Solve the haversine formula for the difference in longitude.
        lon_term = math.sin(radius / 2) ** 2 - np.sin((line_lat - lat) / 2) ** 2
        half_chords: Float64Array = np.degrees(
            2 * np.arcsin(np.sqrt((lon_term / (np.cos(lat) * np.cos(line_lat))).clip(0, 1)))
        )
        return half_chords
