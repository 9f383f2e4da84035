"""DBSCAN's second pass: connected components of the cells whose core points are neighbors."""

import numpy as np

from ..data.arrays import BoolArray, Int32Array
from ..runtime import Progress
from .cores import NO_ROW, CorePoints, compute_core_neighbor_mask
from .dense_cells import CoreTreeCache
from .grid import Grid
from .jit import inline_kernel, kernel, to_int64
from .neighbor_cells import NeighborCellRanges, list_neighbor_cells, sweep_cells
from .point_set import compute_axis_range, get_query_point
from .simd import LANES, compute_neighbor_mask, find_lowest_bit
from .union_find import find_root, find_root_from_python, label_sets, merge_sets

_DISCONNECTED = 0
_CONNECTED = 1
_UNDECIDED = 2

_MAX_SPARSE_CORES = 4  # Up to this many core points in a cell, a short range is scanned at once.
_MAX_COMPARISONS = (
    200_000  # SIMD comparisons for one pair of cells, beyond which a tree is cheaper.
)


def label_cells(grid: Grid, cores: CorePoints, progress: Progress) -> Int32Array:
    """Compute the cluster label of each cell's core points, or -1 for a cell without any.

    Clusters are numbered in the order of their lowest core row.
    """
    has_core = cores.min_rows != NO_ROW
    parents = np.arange(len(has_core), dtype=np.int32)
    undecided_mask = np.zeros_like(has_core)

    def join_chunk(ranges: NeighborCellRanges) -> None:
        _join_cells(grid, cores, ranges, _MAX_COMPARISONS, parents, undecided_mask)

    sweep_cells(grid, has_core, join_chunk, progress, skip_later_rows=True)
    if undecided_mask.any():
        _join_dense_cells(grid, cores, parents, np.flatnonzero(undecided_mask).tolist(), progress)
    return label_sets(parents, cores.min_rows, has_core, progress)


def _join_dense_cells(
    grid: Grid, cores: CorePoints, parents: Int32Array, cells: list[int], progress: Progress
) -> None:
    """Join each of `cells` with the earlier cells that it is connected to, using k-d trees."""
    trees = CoreTreeCache(grid, cores.stops, progress)
    for cell in cells:
        for other_cell in list_neighbor_cells(grid, cell):
            if other_cell < cell and cores.min_rows[other_cell] != NO_ROW:
                is_joined = find_root_from_python(parents, cell) == find_root_from_python(
                    parents, other_cell
                )
                if not is_joined and trees.are_cells_connected(cell, other_cell):
                    merge_sets(parents, cores.min_rows, cell, other_cell)


@inline_kernel
def _compute_interval_distance(value: float, interval: tuple[float, float]) -> float:
    return max(interval[0] - value, value - interval[1], 0.0)


@inline_kernel
def _check_connection(
    grid: Grid, cores: CorePoints, cell: int, other_cell: int, max_comparisons: int
) -> int:
    """Compare the core points of two cells: `_CONNECTED`, `_DISCONNECTED` or `_UNDECIDED`."""
    coords = grid.coords
    start = to_int64(grid.starts[other_cell])
    stop = to_int64(cores.stops[other_cell])
    x_range = y_range = z_range = (-np.inf, np.inf)
    has_bounding_box = False
    comparison_count = 0
    for point in range(grid.starts[cell], cores.stops[cell]):
        query = get_query_point(coords, point)
        if has_bounding_box:
            dx = _compute_interval_distance(query[0], x_range)
            dy = _compute_interval_distance(query[1], y_range)
            dz = _compute_interval_distance(query[2], z_range)
            if dx * dx + dy * dy + dz * dz > grid.search_bounds[0]:
                continue
        for offset in range(start, stop, LANES):
            if compute_neighbor_mask(coords, offset, stop, query, grid.search_bounds):
                return _CONNECTED
        comparison_count += (stop - start) // LANES
        if comparison_count > max_comparisons:
            return _UNDECIDED
        # Compute the bounding box only once the comparisons have cost as much as it does.
        if not has_bounding_box and comparison_count > stop - start:
            has_bounding_box = True
            x_range = compute_axis_range(coords, 0, start, stop)
            y_range = compute_axis_range(coords, 1, start, stop)
            z_range = compute_axis_range(coords, 2, start, stop)
    return _DISCONNECTED


@kernel
def _join_cells(
    grid: Grid,
    cores: CorePoints,
    ranges: NeighborCellRanges,
    max_comparisons: int,
    parents: Int32Array,
    undecided_mask: BoolArray,
) -> None:
    """Join each of `ranges.cells`, in `parents`, with the earlier cells that it is connected to.

    Two cells are connected if they have core points that are neighbors. `parents` and
    `undecided_mask` are per cell. A cell is flagged as undecided if a pair exceeds
    `max_comparisons`. Threads may share `parents`, since links are only ever added.
    """
    for i in range(len(ranges.cells)):
        cell = to_int64(ranges.cells[i])
        root = find_root(parents, cell)
        core_start = grid.starts[cell]
        core_stop = cores.stops[cell]
        for range_index in range(ranges.offsets[i], ranges.offsets[i + 1]):
            start = to_int64(grid.starts[ranges.starts[range_index]])
            stop = min(grid.starts[ranges.stops[range_index]], core_start)
            if stop - start <= LANES and core_stop - core_start <= _MAX_SPARSE_CORES:
                neighbor_mask = 0
                for point in range(core_start, core_stop):
                    query = get_query_point(grid.coords, point)
                    neighbor_mask |= compute_core_neighbor_mask(
                        grid, cores, start, max(stop, start), query
                    )
                while neighbor_mask:
                    other_cell = to_int64(cores.point_cells[start + find_lowest_bit(neighbor_mask)])
                    neighbor_mask &= neighbor_mask - 1
                    if parents[other_cell] != root:
                        root = merge_sets(parents, cores.min_rows, root, other_cell)
                continue
            stop_cell = min(ranges.stops[range_index], cell)
            for other_cell in range(stop_cell - 1, ranges.starts[range_index] - 1, -1):
                if cores.min_rows[other_cell] == NO_ROW or find_root(parents, other_cell) == root:
                    continue
                status = _check_connection(grid, cores, cell, other_cell, max_comparisons)
                if status == _CONNECTED:
                    root = merge_sets(parents, cores.min_rows, root, other_cell)
                elif status == _UNDECIDED:
                    undecided_mask[cell] = True
