"""The (row, column) keys of grid cells, which are so small that all their points are neighbors.

A row is a band of latitude within one group, one time slab and one height level. A column is the
cell's west edge in ticks, a fixed unit of longitude, so that rows whose cells differ in width can
be compared.
"""

import math
from typing import NamedTuple

import numpy as np

from ..data.arrays import AnyArray, Float64Array, Int64Array
from ..runtime import Progress, run_in_chunks
from ..settings.units import EARTH_RADIUS
from .jit import inline_kernel, kernel
from .point_set import PointSet, QueryPoint, compute_sin_cos

_MAX_NEIGHBOR_OFFSET = 2  # In cells, along either axis of the plane or the height axis.
_TICKS_PER_CELL = 4  # At the equator.
_MAX_BIN_COUNT = 2**31  # Along an axis. Beyond it, rounding errors would shift the cell boundaries.
_LEVEL_HEIGHT_RATIO = 0.501  # Relative to eps. The flatter a cell, the wider it can be.


class GridLayout(NamedTuple):
    """The grid parameters that determine which keys can hold the neighbors of a cell."""

    cell_size: float  # In radians. 0 on the plane.
    max_angle: float  # Between two neighbors, in radians.
    tick_count: int  # Around the globe. 0 on the plane.
    row_offsets: (
        Int64Array  # To the rows in range, nearest first, since all passes stop early if they can.
    )


def compute_cell_keys(
    points: PointSet, eps: float, progress: Progress
) -> tuple[Int64Array, Int64Array, GridLayout]:
    """Compute the grid row and column of each point, and the grid's layout."""
    radius = points.surface.compute_search_radius(eps)
    heights = points.heights
    cell_size = radius * math.sqrt((1 if heights is None else 1 - _LEVEL_HEIGHT_RATIO**2) / 2)
    if points.surface.is_curved:
        cell_size /= EARTH_RADIUS + (0 if heights is None else heights.max())
        max_angle = points.compute_max_angle(eps)
        tick_count = math.ceil(2 * math.pi / cell_size * _TICKS_PER_CELL)
        rows = np.empty(len(points), np.int64)
        columns = np.empty(len(points), np.int64)

        def fill_chunk(start: int, stop: int) -> None:
            chunk = slice(start, stop)
            _compute_sphere_keys(
                points.x[chunk], points.y[chunk], cell_size, tick_count, rows[chunk], columns[chunk]
            )

        run_in_chunks(fill_chunk, len(points), progress)
        max_row_offset = math.floor(max_angle / cell_size + 1e-6) + 1
    else:
        cell_size *= 1 - 1e-6
        rows = _compute_bins(points.y, cell_size, radius)
        columns = _compute_bins(points.x, cell_size, radius)
        cell_size = 0.0
        max_angle = 0.0
        tick_count = 0
        max_row_offset = _MAX_NEIGHBOR_OFFSET

    row_offsets = _list_offsets(max_row_offset)
    if heights is not None:
        levels = _compute_bins(heights, _LEVEL_HEIGHT_RATIO * radius * (1 - 1e-6), radius)
        max_level_offset = min(int(levels.max()), _MAX_NEIGHBOR_OFFSET)
        rows, row_offsets = _add_outer_axis(rows, row_offsets, levels, max_level_offset)
    if (slabs := _compute_slabs(points)) is not None:
        max_slab_offset = int(points.times is not None)
        rows, row_offsets = _add_outer_axis(rows, row_offsets, slabs, max_slab_offset)
    return rows, columns, GridLayout(cell_size, max_angle, tick_count, row_offsets)


def _list_offsets(max_offset: int) -> Int64Array:
    """List the integers from `-max_offset` to `max_offset`, ordered by absolute value."""
    return np.array(sorted(range(-max_offset, max_offset + 1), key=abs), np.int64)


def _add_outer_axis(
    rows: Int64Array, row_offsets: Int64Array, outer_bins: Int64Array, max_outer_offset: int
) -> tuple[Int64Array, Int64Array]:
    """Flatten (`outer_bins`, `rows`) into one row index, and return it with its row offsets.

    Neighbors are at most `max_outer_offset` bins apart. `rows` and `outer_bins` are overwritten.
    """
    rows -= rows.min()
    if int(rows.max()) * int(outer_bins.max()) > 2**61:
        rows = _compute_compressed_bins(rows, 1, int(row_offsets.max()), int(row_offsets.max()))
        outer_bins = _compute_compressed_bins(outer_bins, 1, max_outer_offset)
    stride = int(rows.max()) + 1 + int(row_offsets.max())
    outer_bins *= stride
    rows += outer_bins
    return rows, np.add.outer(_list_offsets(max_outer_offset) * stride, row_offsets).ravel()


def _compute_slabs(points: PointSet) -> Int64Array | None:
    """Compute an index for each point's group and time slab, or None if there are neither.

    With times, only slabs that can hold neighbors of each other get consecutive indices.
    """
    if points.times is None:
        return None if points.groups is None else points.groups.astype(np.int64)
    slabs = _compute_bins(points.times, points.time_eps, points.time_eps)
    if points.groups is not None:
        slabs += points.groups * (slabs.max() + 2)
    return slabs


def _compute_bins(values: Float64Array, bin_width: float, radius: float) -> Int64Array:
    """Compute the bin index of each value on an axis where neighbors are within `radius`."""
    min_value = values.min()
    if values.max() - min_value >= bin_width * _MAX_BIN_COUNT:
        return _compute_compressed_bins(values, bin_width, radius)
    offsets: Float64Array = values - min_value
    offsets /= bin_width
    return offsets.astype(np.int64)


def _compute_compressed_bins(
    values: AnyArray, bin_width: float, radius: float, max_offset: int = _MAX_NEIGHBOR_OFFSET
) -> Int64Array:
    """Compute bin indices in which each gap wider than `radius` takes `max_offset` empty bins."""
    order = np.argsort(values)
    sorted_values = values[order]
    run_starts = np.flatnonzero(np.diff(sorted_values, prepend=sorted_values[0]) > radius)
    sorted_values -= np.repeat(
        np.append(sorted_values[0], sorted_values[run_starts]),
        np.diff(run_starts, prepend=0, append=len(order)),
    )
    sorted_bins = (sorted_values / (bin_width or 1)).astype(np.int64)
    shifts = np.zeros(len(order), np.int64)
    shifts[run_starts] = sorted_bins[run_starts - 1] + 1 + max_offset
    sorted_bins += np.cumsum(shifts, out=shifts)
    bins = shifts  # Reuses the memory.
    bins[order] = sorted_bins
    return bins


@kernel
def _compute_sphere_keys(
    lon: Float64Array,
    lat: Float64Array,
    cell_size: float,
    tick_count: int,
    rows: Int64Array,
    columns: Int64Array,
) -> None:
    """Write the key of each point into `rows` and `columns`. All four arrays are per point.

    `cell_size` is in radians, and `tick_count` ticks span 360°. Latitudes must be within ±90°.
    """
    band_height = cell_size * (180 / math.pi)
    for i in range(len(lon)):
        band = np.floor(lat[i] * (1 / band_height))
        widest_latitude = (band if band >= 0 else band + 1) * band_height
        cell_width = _TICKS_PER_CELL / (compute_sin_cos(widest_latitude)[1] + 1e-15)
        turns = lon[i] * (1 / 360) + 0.5
        tick = (turns - np.floor(turns)) * tick_count
        rows[i] = int(band)
        columns[i] = int(np.floor(tick / cell_width) * cell_width)


@inline_kernel
def compute_column_radius(layout: GridLayout, query: QueryPoint) -> int:
    """Compute the maximum column difference between neighbors, in the band of `query`."""
    if not layout.tick_count:
        return _MAX_NEIGHBOR_OFFSET
    max_angle = layout.max_angle
    squared_xy = query[0] * query[0] + query[1] * query[1]
    # No point in this band, nor any neighbor of one, lies on a smaller circle of latitude.
    cosine = (
        math.sqrt(squared_xy / (squared_xy + query[2] * query[2])) - layout.cell_size - max_angle
    )
    if cosine <= max_angle:
        return layout.tick_count
    angle = max_angle / cosine
    angle *= 1 + angle * angle / 20  # At least 2 asin(angle / 2).
    return int(angle * layout.tick_count / (2 * math.pi) + _TICKS_PER_CELL / cosine) + 2
