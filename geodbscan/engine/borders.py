"""DBSCAN's third pass: assignment of each non-core point to a cluster within eps, if any."""

import numpy as np

from ..data.arrays import Float64Array, Int32Array
from ..runtime import Progress
from .cores import NO_ROW, CorePoints, compute_core_neighbor_mask
from .dense_cells import DENSE_CELL_THRESHOLD, CoreTreeCache
from .grid import Grid
from .jit import inline_kernel, kernel
from .neighbor_cells import (
    NeighborCellRanges,
    compute_neighbor_cell_mask,
    list_neighbor_cells,
    sweep_cells,
)
from .point_set import compute_squared_distance, get_query_point
from .simd import LANES, compute_neighbor_mask, find_lowest_bit

# Up to this many candidate points, one scan of them all is faster than a scan of each cell.
_MAX_SPARSE_CANDIDATES = 48
# Candidate cells in one grid row. A whole band is in range only near a pole.
_MAX_CELLS_PER_ROW = 1024


def attach_borders(
    grid: Grid,
    cores: CorePoints,
    cell_labels: Int32Array,
    use_nearest: bool,
    labels: Int32Array,
    progress: Progress,
) -> None:
    """Write the cluster of each border point into `labels`, which is indexed by input row.

    A point takes the nearest cluster if `use_nearest`, and otherwise the lowest label in range.
    """
    non_core_counts = grid.starts[1:] - cores.stops
    pending_mask = non_core_counts > 0
    has_core = cell_labels >= 0
    # If few cells have a core point, most of the pending cells are far from all of them.
    if 3 * np.count_nonzero(has_core) < np.count_nonzero(pending_mask):
        pending_mask &= compute_neighbor_cell_mask(grid, has_core, progress)
    if non_core_counts.max() > DENSE_CELL_THRESHOLD:
        trees = CoreTreeCache(grid, cores.stops, progress)
        for cell in np.flatnonzero(non_core_counts > DENSE_CELL_THRESHOLD).tolist():
            rows = grid.order[cores.stops[cell] : grid.starts[cell + 1]]
            labels[rows] = _label_dense_cell(grid, trees, cell, cell_labels, use_nearest)
            pending_mask[cell] = False

    def label_chunk(ranges: NeighborCellRanges) -> None:
        candidate_cells = np.empty(_MAX_CELLS_PER_ROW * len(grid.layout.row_offsets), np.int32)
        _label_borders(grid, cores, cell_labels, ranges, use_nearest, candidate_cells, labels)

    max_cell_size = min(int(non_core_counts.max()), DENSE_CELL_THRESHOLD)
    sweep_cells(grid, pending_mask, label_chunk, progress, max_cell_size=max_cell_size)


def _label_dense_cell(
    grid: Grid, trees: CoreTreeCache, cell: int, cell_labels: Int32Array, use_nearest: bool
) -> Int32Array:
    """Compute the labels of the non-core points of `cell` with k-d tree searches."""
    start = trees.core_stops[cell]
    stop = grid.starts[cell + 1]
    min_squared_distances = np.full(stop - start, np.inf)
    labels = np.full(stop - start, -1, np.int32)
    candidate_cells = [
        other for other in list_neighbor_cells(grid, cell) if cell_labels[other] >= 0
    ]
    if candidate_cells and (cell_labels[candidate_cells] == cell_labels[cell]).all():
        # The cell's core points are neighbors of all its points, and no other cluster is in range.
        return np.full(stop - start, cell_labels[cell])
    for other_cell in sorted(candidate_cells, key=lambda other: int(cell_labels[other])):
        pending_indices = np.flatnonzero(min_squared_distances)
        squared_distances = trees.compute_squared_distances(other_cell, start + pending_indices)
        is_closer = squared_distances < min_squared_distances[pending_indices]
        closer_indices = pending_indices[is_closer]
        labels[closer_indices] = cell_labels[other_cell]
        min_squared_distances[closer_indices] = squared_distances[is_closer] if use_nearest else 0
    return labels


@inline_kernel
def _find_min_squared_distance(
    grid: Grid, point: int, start: int, stop: int, is_exact: bool
) -> float:
    """Find the squared distance from `point` to the points `start:stop`; inf if beyond eps.

    Unless `is_exact`, any neighbor ends the search with a result of 0.
    """
    coords: Float64Array = grid.coords
    query = get_query_point(coords, point)
    minimum = np.inf
    for offset in range(start, stop, LANES):
        search_bounds = min(minimum, grid.search_bounds[0]), grid.search_bounds[1]
        neighbor_mask = compute_neighbor_mask(coords, offset, stop, query, search_bounds)
        if neighbor_mask and not is_exact:
            return 0.0
        while neighbor_mask:
            neighbor = offset + find_lowest_bit(neighbor_mask)
            minimum = min(minimum, compute_squared_distance(coords, neighbor, query))
            neighbor_mask &= neighbor_mask - 1
    return minimum


@inline_kernel
def _find_min_neighbor_label(
    grid: Grid,
    cores: CorePoints,
    cell_labels: Int32Array,
    ranges: NeighborCellRanges,
    i: int,
    point: int,
) -> int:
    """Find the lowest label among the core neighbors of a point of `ranges.cells[i]`, or -1."""
    query = get_query_point(grid.coords, point)
    min_label = NO_ROW
    for range_index in range(ranges.offsets[i], ranges.offsets[i + 1]):
        stop = grid.starts[ranges.stops[range_index]]
        for offset in range(grid.starts[ranges.starts[range_index]], stop, LANES):
            neighbor_mask = compute_core_neighbor_mask(grid, cores, offset, stop, query)
            while neighbor_mask:
                neighbor = offset + find_lowest_bit(neighbor_mask)
                min_label = min(min_label, cell_labels[cores.point_cells[neighbor]])
                neighbor_mask &= neighbor_mask - 1
    return -1 if min_label == NO_ROW else min_label


@kernel
def _label_borders(
    grid: Grid,
    cores: CorePoints,
    cell_labels: Int32Array,
    ranges: NeighborCellRanges,
    use_nearest: bool,
    candidate_cells: Int32Array,
    labels: Int32Array,
) -> None:
    """Write `labels`, indexed by input row, for the non-core points of `ranges.cells`.

    `cell_labels` is indexed by cell, and `candidate_cells` is scratch space for the cells in range
    of one cell. The core points must come first in each cell.
    """
    for i in range(len(ranges.cells)):
        cell = ranges.cells[i]
        candidate_cell_count = 0
        candidate_point_count = 0
        for range_index in range(ranges.offsets[i], ranges.offsets[i + 1]):
            candidate_point_count += (
                grid.starts[ranges.stops[range_index]] - grid.starts[ranges.starts[range_index]]
            )
        if candidate_point_count <= _MAX_SPARSE_CANDIDATES and not use_nearest:
            for point in range(cores.stops[cell], grid.starts[cell + 1]):
                labels[grid.order[point]] = _find_min_neighbor_label(
                    grid, cores, cell_labels, ranges, i, point
                )
            continue
        for range_index in range(ranges.offsets[i], ranges.offsets[i + 1]):
            for other_cell in range(ranges.starts[range_index], ranges.stops[range_index]):
                candidate_cells[candidate_cell_count] = other_cell
                candidate_cell_count += cell_labels[other_cell] >= 0
        if not candidate_cell_count:
            continue
        has_other_cluster = False
        for k in range(candidate_cell_count if use_nearest else 0):
            has_other_cluster |= cell_labels[candidate_cells[k]] != cell_labels[cell]
        for point in range(cores.stops[cell], grid.starts[cell + 1]):
            label = -1 if has_other_cluster else cell_labels[cell]
            min_distance = np.inf if label < 0 else 0.0  # Squared, as is `distance`.
            for k in range(candidate_cell_count):
                other_cell = candidate_cells[k]
                if min_distance == 0 and cell_labels[other_cell] >= label:
                    continue
                distance = _find_min_squared_distance(
                    grid, point, grid.starts[other_cell], cores.stops[other_cell], use_nearest
                )
                if distance < min_distance or (
                    distance == min_distance and cell_labels[other_cell] < label
                ):
                    min_distance = distance
                    label = cell_labels[other_cell]
            if label >= 0:
                labels[grid.order[point]] = label
