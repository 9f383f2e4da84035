"""The ranges of consecutive cells that can hold the neighbors of each cell.

Only this module handles the antimeridian and the poles. Ranges are computed for one chunk of cells
at a time and then discarded, so memory does not depend on eps.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ..data.arrays import BoolArray, Int32Array, Int64Array
from ..runtime import Progress, run_in_chunks
from .cell_keys import compute_column_radius
from .grid import Grid
from .jit import inline_kernel, kernel, to_int64
from .point_set import get_query_point
from .simd import LANES, count_columns_before, count_keys_before


class NeighborCellRanges(NamedTuple):
    """Ranges of candidate cells. Those of `cells[i]` are `offsets[i]:offsets[i + 1]`."""

    cells: Int32Array
    offsets: Int32Array
    starts: Int32Array  # Per range: its first cell.
    stops: Int32Array  # Per range: the cell after its last.


def sweep_cells(
    grid: Grid,
    cell_mask: BoolArray,
    callback: Callable[[NeighborCellRanges], object],
    progress: Progress,
    skip_later_rows: bool = False,
    max_cell_size: float = 0,
) -> None:
    """Call `callback`, on several threads, with the neighbor ranges of the cells in `cell_mask`.

    `skip_later_rows` omits the grid rows after a cell's row, for symmetric operations on pairs of
    cells. The higher `max_cell_size`, the maximum point count of these cells, the fewer cells go
    into one call.
    """
    row_offsets = grid.layout.row_offsets
    if skip_later_rows:
        row_offsets = row_offsets[row_offsets <= 0]

    def visit_chunk(start: int, stop: int) -> None:
        cells = np.flatnonzero(cell_mask[start:stop]).astype(np.int32)
        if len(cells):
            cells += start
            callback(_compute_ranges(grid, cells, row_offsets))

    max_chunk_size = int(min(max(2**25 / (1 + max_cell_size) ** 2, len(cell_mask) / 64, 4), 32_768))
    run_in_chunks(
        visit_chunk, len(cell_mask), progress, min_chunk_size=512, max_chunk_size=max_chunk_size
    )


def compute_neighbor_cell_mask(grid: Grid, cell_mask: BoolArray, progress: Progress) -> BoolArray:
    """Compute a mask of the cells that can hold a neighbor of a point in `cell_mask`'s cells."""
    neighbor_mask = np.zeros_like(cell_mask)
    sweep_cells(grid, cell_mask, lambda ranges: _flag_cells(ranges, neighbor_mask), progress)
    return neighbor_mask


def compute_all_neighbor_ranges(grid: Grid) -> NeighborCellRanges:
    """Compute the neighbor ranges of every cell, for a grid that is searched repeatedly."""
    cells = np.arange(len(grid.starts) - 1, dtype=np.int32)
    ranges = _compute_ranges(grid, cells, grid.layout.row_offsets)
    range_count = ranges.offsets[-1]
    starts = ranges.starts[:range_count].copy()
    stops = ranges.stops[:range_count].copy()
    return NeighborCellRanges(cells, ranges.offsets, starts, stops)


def list_neighbor_cells(grid: Grid, cell: int) -> list[int]:
    """List the cells that can hold a neighbor of a point in `cell`, including `cell` itself."""
    ranges = _compute_ranges(grid, np.array([cell], np.int32), grid.layout.row_offsets)
    return [
        neighbor_cell
        for range_index in range(ranges.offsets[1])
        for neighbor_cell in range(ranges.starts[range_index], ranges.stops[range_index])
    ]


def _compute_ranges(grid: Grid, cells: Int32Array, row_offsets: Int64Array) -> NeighborCellRanges:
    starts, stops = np.empty((2, 2 * len(row_offsets) * len(cells) + 1), np.int32)
    ranges = NeighborCellRanges(cells, np.empty(len(cells) + 1, np.int32), starts, stops)
    _write_ranges(grid, row_offsets, np.empty((len(row_offsets), 2), np.int64), ranges)
    return ranges


@inline_kernel
def _find_row_start(keys: Int64Array, cursor: int, row: int) -> int:
    """Scan from `cursor` to the first cell of `row`, or of the next non-empty row."""
    while count_keys_before(keys, cursor, row, -1) == LANES:
        cursor += LANES
    start: int = cursor + count_keys_before(keys, cursor, row, -1)
    return start


@inline_kernel
def _find_column_range(
    keys: Int64Array, cursor: int, row_stop: int, west: int, east: int
) -> tuple[int, int]:
    """Find the start and stop of the cells in `cursor:row_stop` with `west <= column < east`.

    One load of eight keys usually finds both.
    """
    stop_offset = count_columns_before(keys, cursor, row_stop, east)
    if stop_offset < LANES:
        return cursor + count_columns_before(keys, cursor, row_stop, west), cursor + stop_offset
    while count_columns_before(keys, cursor, row_stop, west) == LANES:
        cursor += LANES
    start = cursor + count_columns_before(keys, cursor, row_stop, west)
    while count_columns_before(keys, cursor, row_stop, east) == LANES:
        cursor += LANES
    return start, cursor + count_columns_before(keys, cursor, row_stop, east)


@inline_kernel
def _bisect_keys(keys: Int64Array, cell_count: int, row: int, column: int) -> int:
    """Find the first cell whose key is not less than (`row`, `column`)."""
    low = 0
    high = cell_count
    while low < high:
        middle = (low + high) >> 1
        if count_keys_before(keys, middle, row, column):
            low = middle + 1
        else:
            high = middle
    return low


@kernel
def _write_ranges(
    grid: Grid, row_offsets: Int64Array, cursors: Int64Array, ranges: NeighborCellRanges
) -> None:
    """Write the `offsets`, `starts` and `stops` of `ranges`: at most two ranges per row offset.

    `cursors` is scratch space: per row offset, a cell and the stop of its row. `ranges.cells` must
    be ascending, since cursors only advance.
    """
    keys = grid.keys
    tick_count = grid.layout.tick_count
    cell_count = len(grid.starts) - 1
    row = keys[0, ranges.cells[0]]
    for k in range(len(row_offsets)):
        cursors[k, 1] = _bisect_keys(keys, cell_count, row + row_offsets[k], to_int64(0))
    range_count = 0
    column_radius = 0
    row = row - 1  # Makes the first cell start a new row.
    for i in range(len(ranges.cells)):
        cell = ranges.cells[i]
        if keys[0, cell] != row:
            row = keys[0, cell]
            point = grid.starts[cell]
            column_radius = compute_column_radius(grid.layout, get_query_point(grid.coords, point))
            for k in range(len(row_offsets)):
                cursors[k, 0] = _find_row_start(keys, cursors[k, 1], row + row_offsets[k])
                cursors[k, 1] = _find_row_start(keys, cursors[k, 0], row + row_offsets[k] + 1)
        west = keys[1, cell] - column_radius
        east = keys[1, cell] + column_radius + 1
        ranges.offsets[i] = range_count
        for k in range(len(row_offsets)):
            start, stop = _find_column_range(keys, cursors[k, 0], cursors[k, 1], west, east)
            cursors[k, 0] = start
            ranges.starts[range_count] = start
            ranges.stops[range_count] = stop
            range_count += start < stop
        if tick_count and (west < 0 or east > tick_count):
            # The columns across the antimeridian, except those that the ranges above cover.
            if west < 0:
                west, east = max(west + tick_count, east), tick_count + 1
            else:
                west, east = 0, min(east - tick_count + 1, west)
            for k in range(len(row_offsets)):
                neighbor_row = row + row_offsets[k]
                ranges.starts[range_count] = _bisect_keys(keys, cell_count, neighbor_row, west)
                ranges.stops[range_count] = _bisect_keys(keys, cell_count, neighbor_row, east)
                range_count += ranges.starts[range_count] < ranges.stops[range_count]
    ranges.offsets[len(ranges.cells)] = range_count


@kernel
def _flag_cells(ranges: NeighborCellRanges, cell_mask: BoolArray) -> None:
    """Set `cell_mask` for all cells in `ranges`. Threads may share it, since none clears a flag."""
    for range_index in range(ranges.offsets[len(ranges.cells)]):
        for cell in range(ranges.starts[range_index], ranges.stops[range_index]):
            cell_mask[cell] = True
