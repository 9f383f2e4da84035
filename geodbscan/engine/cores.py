"""DBSCAN's first pass: detection of core points."""

from typing import NamedTuple

import numpy as np

from ..data.arrays import BoolArray, Float64Array, Int32Array, UInt8Array
from ..runtime import Progress, run_in_chunks
from .dense_cells import DENSE_CELL_THRESHOLD, iter_neighbor_weights
from .float32_prefilter import (
    MIN_PREFILTER_CELL_SIZE,
    NOT_CORE,
    UNDECIDED,
    PrefilterBuffers,
    create_prefilter_buffers,
    prefilter_cell,
)
from .grid import Grid
from .jit import inline_kernel, kernel, to_int64
from .neighbor_cells import NeighborCellRanges, sweep_cells
from .point_set import NO_WEIGHTS, QueryPoint, get_query_point, swap_points
from .simd import (
    LANES,
    compute_neighbor_mask,
    compute_non_negative_mask,
    count_bits,
    sum_masked_lanes,
)

NO_ROW = np.iinfo(np.int32).max


class CorePoints(NamedTuple):
    """The core points of a grid. Those of cell `c` are `grid.starts[c]:stops[c]`."""

    stops: Int32Array
    min_rows: Int32Array  # Per cell: the lowest input row among its core points, or NO_ROW.
    point_cells: (
        Int32Array  # Per point, with `LANES` of padding: its cell if it is core, otherwise -1.
    )


def find_cores(
    grid: Grid, weights: Float64Array | None, min_weight: float | Float64Array, progress: Progress
) -> CorePoints:
    """Find the core points, and move them to the front of their cells.

    A point is core if its neighbors' total weight is at least `min_weight`, which is a scalar or
    has one value for each input row.
    """
    cell_sizes = np.diff(grid.starts)
    point_min_weights = NO_WEIGHTS
    cell_min_weights = min_weight
    if isinstance(min_weight, np.ndarray):
        point_min_weights = min_weight[grid.order]
        cell_min_weights = np.maximum.reduceat(point_min_weights, grid.starts[:-1])
    weight_limit = float(np.max(cell_min_weights))
    if weights is None:
        weights = NO_WEIGHTS
        cell_weights = NO_WEIGHTS
        undecided_mask = cell_sizes < cell_min_weights
    else:
        weights = np.append(weights[grid.order], np.zeros(LANES))
        cell_weights = np.add.reduceat(weights, grid.starts[:-1])
        undecided_mask = cell_weights < cell_min_weights
    core_status = np.zeros(len(grid.order), np.uint8)
    can_prefilter = (
        not (len(weights) or len(point_min_weights))
        and len(grid.coords) == 3
        and 0 < grid.search_bounds[0] < np.inf
    )

    def classify_chunk(ranges: NeighborCellRanges) -> None:
        buffers = create_prefilter_buffers(weight_limit, len(core_status) * can_prefilter)
        _classify_points(
            grid,
            ranges,
            weights,
            cell_weights,
            weight_limit,
            point_min_weights,
            buffers,
            DENSE_CELL_THRESHOLD,
            core_status,
        )

    max_cell_size = min(weight_limit, cell_sizes.max()) / 4
    sweep_cells(grid, undecided_mask, classify_chunk, progress, max_cell_size=max_cell_size)
    if weight_limit > DENSE_CELL_THRESHOLD or len(weights):
        dense_cells = np.flatnonzero(
            np.maximum.reduceat(core_status, grid.starts[:-1]) == UNDECIDED
        )
        for cell, totals in iter_neighbor_weights(
            grid, dense_cells, weights, weight_limit, progress
        ):
            cell_slice = slice(*grid.starts[cell : cell + 2])
            threshold = point_min_weights[cell_slice] if len(point_min_weights) else weight_limit
            core_status[cell_slice] = totals < threshold
    return move_cores_to_front(grid, core_status.view(np.bool_), progress)


def move_cores_to_front(grid: Grid, non_core_mask: BoolArray, progress: Progress) -> CorePoints:
    """Reorder `grid` in place so that the core points come first in each cell.

    `non_core_mask` is in the grid order from before the call.
    """
    stops, min_rows = np.empty((2, len(grid.starts) - 1), np.int32)
    cores = CorePoints(stops, min_rows, np.empty(len(non_core_mask) + LANES, np.int32))

    def partition_chunk(start: int, stop: int) -> None:
        _partition_cells(grid, non_core_mask, cores, start, stop)

    run_in_chunks(partition_chunk, len(cores.stops), progress, 4096)
    return cores


@inline_kernel
def compute_core_neighbor_mask(
    grid: Grid, cores: CorePoints, offset: int, stop: int, query: QueryPoint
) -> int:
    """Compute the bit mask of `compute_neighbor_mask`, restricted to core points.

    In sparse regions this is faster than a scan of each cell.
    """
    neighbor_mask: int = compute_neighbor_mask(grid.coords, offset, stop, query, grid.search_bounds)
    core_mask: int = compute_non_negative_mask(cores.point_cells, offset)
    return neighbor_mask & core_mask


@inline_kernel
def _sum_candidate_weights(
    grid: Grid, ranges: NeighborCellRanges, i: int, cell_weights: Float64Array
) -> float:
    """Sum the weights of all points in the candidate cells of `ranges.cells[i]`."""
    total = 0.0
    for range_index in range(ranges.offsets[i], ranges.offsets[i + 1]):
        if len(cell_weights):
            for cell in range(ranges.starts[range_index], ranges.stops[range_index]):
                total += cell_weights[cell]
        else:
            total += (
                grid.starts[ranges.stops[range_index]] - grid.starts[ranges.starts[range_index]]
            )
    return total


@inline_kernel
def _is_below_min_weight(
    grid: Grid,
    ranges: NeighborCellRanges,
    i: int,
    point: int,
    weights: Float64Array,
    min_weight: float,
) -> bool:
    """Check whether the neighbors of a point of `ranges.cells[i]` total less than `min_weight`."""
    query = get_query_point(grid.coords, point)
    neighbor_count = 0
    neighbor_weight = 0.0
    range_index = ranges.offsets[i]
    while range_index < ranges.offsets[i + 1] and neighbor_count + neighbor_weight < min_weight:
        offset = to_int64(grid.starts[ranges.starts[range_index]])
        stop = grid.starts[ranges.stops[range_index]]
        while offset < stop:
            neighbor_mask = compute_neighbor_mask(
                grid.coords, offset, stop, query, grid.search_bounds
            )
            if len(weights):
                neighbor_weight += sum_masked_lanes(weights, offset, neighbor_mask)
            else:
                neighbor_count += count_bits(neighbor_mask)
            offset += LANES
        range_index += 1
    return neighbor_count + neighbor_weight < min_weight


@kernel
def _classify_points(
    grid: Grid,
    ranges: NeighborCellRanges,
    weights: Float64Array,
    cell_weights: Float64Array,
    min_weight: float,
    point_min_weights: Float64Array,
    buffers: PrefilterBuffers,
    dense_cell_threshold: int,
    core_status: UInt8Array,
) -> None:
    """Write `core_status`, which is in grid order, for the points of `ranges.cells`.

    `weights` is per point with `LANES` of padding and `cell_weights` per cell, or both are empty.
    The ranges of a cell must include the cell itself, since a point counts as its own neighbor.
    `point_min_weights` overrides `min_weight` unless it is empty. Points may stay `UNDECIDED` only
    in a cell of more than `dense_cell_threshold` points.
    """
    capacity = buffers.candidates.shape[1] - 2 * LANES - 4
    for i in range(len(ranges.cells)):
        start = grid.starts[ranges.cells[i]]
        stop = grid.starts[ranges.cells[i] + 1]
        max_weight = _sum_candidate_weights(grid, ranges, i, cell_weights)
        exact_budget = dense_cell_threshold  # Limits the exact counts in a prefiltered dense cell.
        use_prefilter = (
            stop - start >= MIN_PREFILTER_CELL_SIZE
            and capacity > 0
            and min_weight <= max_weight <= capacity
        )
        if use_prefilter:
            prefilter_cell(grid, ranges, i, min_weight, buffers, core_status)
        for point in range(start, stop):
            min_weight = point_min_weights[point] if len(point_min_weights) else min_weight
            if use_prefilter and core_status[point] != UNDECIDED:
                continue
            if max_weight < min_weight:
                core_status[point] = NOT_CORE
            elif stop - start > dense_cell_threshold and not (use_prefilter and exact_budget > 0):
                core_status[point] = UNDECIDED
            else:
                core_status[point] = _is_below_min_weight(
                    grid, ranges, i, to_int64(point), weights, min_weight
                )
                exact_budget -= 64


@kernel
def _partition_cells(
    grid: Grid, non_core_mask: BoolArray, cores: CorePoints, start: int, stop: int
) -> None:
    """Swap the core points to the front of the cells `start:stop`, and write `cores`.

    `grid.coords` and `grid.order` are reordered in place. `non_core_mask` is per point, in the
    order from before the call.
    """
    for cell in range(start, stop):
        core_stop = grid.starts[cell]
        min_row = NO_ROW
        for point in range(grid.starts[cell], grid.starts[cell + 1]):
            cores.point_cells[point] = -1
            if not non_core_mask[point]:
                cores.point_cells[core_stop] = cell
                min_row = min(min_row, grid.order[point])
                if point != core_stop:
                    swap_points(grid.coords, grid.order, point, core_stop)
                core_stop += 1
        cores.stops[cell] = core_stop
        cores.min_rows[cell] = min_row
