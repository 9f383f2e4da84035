"""Assignment of query points to fixed clusters, by distance to the clusters' core points."""

from dataclasses import replace
from typing import Any

import numpy as np

from ..data.arrays import AnyArray, Float64Array, Int32Array, Int64Array
from ..runtime import Progress, run_in_chunks
from .borders import attach_borders
from .cores import NO_ROW, move_cores_to_front
from .grid import build_grid
from .jit import kernel
from .kd_tree import KDForest, compute_squared_distance_to_box, create_traversal_stack, index_points
from .point_set import PointSet, SearchBounds, get_query_point
from .radius_search import find_nearest_within
from .simd import LANES, compute_neighbor_mask, find_lowest_bit

_NO_LABEL = np.iinfo(np.int32).max


def find_nearest_clusters(
    cores: PointSet, core_labels: AnyArray, queries: PointSet, eps: float, progress: Progress
) -> Int32Array:
    """Find the label of the nearest core point within `eps` of each query, or -1 if none is.

    The lower label wins a tie, if `cores` were clustered at `eps`.
    """
    labels = np.full(len(cores) + len(queries), -1, np.int32)
    if len(cores) and len(queries):
        columns: dict[str, Any] = {
            name: np.concatenate([getattr(cores, name), getattr(queries, name)])
            for name in ("x", "y", "groups", "times", "heights")
            if getattr(cores, name) is not None
        }
        grid = build_grid(replace(cores, weights=None, **columns), eps, progress)
        grid_cores = move_cores_to_front(grid, grid.order >= len(cores), progress)
        cell_labels = np.full(len(grid_cores.stops), -1, np.int32)
        has_core = grid_cores.min_rows != NO_ROW
        cell_labels[has_core] = core_labels[grid_cores.min_rows[has_core]]
        is_core = grid.order < len(cores)
        core_cell_labels = cell_labels.repeat(np.diff(grid.starts))[is_core]
        if (core_cell_labels != core_labels[grid.order[is_core]]).any():
            return _find_nearest_by_tree(cores, core_labels, queries, eps, progress)
        attach_borders(grid, grid_cores, cell_labels, True, labels, progress)
    return labels[len(cores) :]


def _find_nearest_by_tree(
    cores: PointSet, core_labels: AnyArray, queries: PointSet, eps: float, progress: Progress
) -> Int32Array:
    """Search without the grid, which needs all cores of a cell to have one label."""
    forest = index_points(cores, np.arange(len(cores)), progress)
    coords = queries.to_cartesian(np.arange(len(queries), dtype=np.int32), progress)
    groups = np.zeros(len(queries), np.int32) if queries.groups is None else queries.groups
    _, nearest = find_nearest_within(
        forest, coords, groups, cores.compute_search_bounds(eps), progress
    )
    labels: Int32Array = np.append(core_labels, -1).astype(np.int32)[nearest]
    return labels


def find_clusters_in_radius(
    cores: PointSet, core_labels: AnyArray, queries: PointSet, eps: float, progress: Progress
) -> tuple[Int64Array, Int32Array]:
    """Find each pair of a query and a cluster that has a core point within `eps` of it.

    Returns the query index and the label of each pair.
    """
    index_batches = [np.empty(0, np.int64)]
    label_batches = [np.empty(0, np.int32)]
    if not len(cores):
        return index_batches[0], label_batches[0]
    forest = index_points(cores, np.arange(len(cores)), progress)
    tree_labels = np.append(core_labels[forest.order], 0).astype(np.int32)
    node_offsets = forest.node_ranges[:, :2].ravel()
    label_ranges = np.array(
        [ufunc.reduceat(tree_labels, node_offsets)[::2] for ufunc in (np.minimum, np.maximum)]
    )
    groups = np.zeros(len(queries), np.int32) if queries.groups is None else queries.groups
    roots = np.append(forest.roots, np.int32(-1))[np.minimum(groups, len(forest.roots))]
    indices = np.flatnonzero(roots >= 0)
    labels = np.full(len(indices), -1, np.int32)
    search_bounds = cores.compute_search_bounds(eps)
    while len(indices):  # Each iteration finds the next cluster of every remaining query.
        coords = queries.to_cartesian(indices.astype(np.int32), progress)
        _advance_labels(
            forest, tree_labels, label_ranges, coords, roots[indices], search_bounds, labels,
            progress,
        )  # fmt: skip
        has_label = labels != _NO_LABEL
        indices = indices[has_label]
        labels = labels[has_label]
        index_batches.append(indices)
        label_batches.append(labels.copy())
    return np.concatenate(index_batches), np.concatenate(label_batches)


def _advance_labels(
    forest: KDForest,
    tree_labels: Int32Array,
    label_ranges: Int32Array,
    query_coords: Float64Array,
    roots: Int32Array,
    search_bounds: SearchBounds,
    query_labels: Int32Array,
    progress: Progress,
) -> None:
    """Run `_find_next_labels` on all queries, in parallel."""

    def search_chunk(start: int, stop: int) -> None:
        _find_next_labels(
            forest, tree_labels, label_ranges, create_traversal_stack().nodes, query_coords, roots,
            search_bounds, query_labels, start, stop,
        )  # fmt: skip

    run_in_chunks(
        search_chunk, len(query_labels), progress, min_chunk_size=2048, max_chunk_size=16_384
    )


@kernel
def _find_next_labels(
    forest: KDForest,
    tree_labels: Int32Array,
    label_ranges: Int32Array,
    node_stack: Int32Array,
    query_coords: Float64Array,
    roots: Int32Array,
    search_bounds: SearchBounds,
    query_labels: Int32Array,
    start: int,
    stop: int,
) -> None:
    """Replace `query_labels[start:stop]` by the next higher labels in range, or by `_NO_LABEL`.

    `tree_labels` is in tree order, and `label_ranges` (2, nodes) holds each node's minimum and
    maximum label. `node_stack` is scratch space. `query_coords` is (axes, queries), and `roots`
    holds the root node for each query.
    """
    for i in range(start, stop):
        query = get_query_point(query_coords, i)
        node_stack[0] = roots[i]
        depth = 1
        next_label = _NO_LABEL
        while depth:
            depth -= 1
            node = node_stack[depth]
            if label_ranges[1, node] <= query_labels[i] or label_ranges[0, node] >= next_label:
                continue
            if (
                compute_squared_distance_to_box(forest.boxes, node, query, search_bounds[1])
                > search_bounds[0]
            ):
                continue
            if forest.node_ranges[node, 2]:
                node_stack[depth] = forest.node_ranges[node, 2]
                node_stack[depth + 1] = node + 1
                depth += 2
                continue
            for offset in range(forest.node_ranges[node, 0], forest.node_ranges[node, 1], LANES):
                neighbor_mask = compute_neighbor_mask(
                    forest.coords, offset, forest.node_ranges[node, 1], query, search_bounds
                )
                while neighbor_mask:
                    label = tree_labels[offset + find_lowest_bit(neighbor_mask)]
                    neighbor_mask &= neighbor_mask - 1
                    if query_labels[i] < label < next_label:
                        next_label = label
        query_labels[i] = next_label
