"""Fixed-radius searches of a k-d forest."""

import math

import numpy as np

from ..data.arrays import Float64Array, Int32Array
from ..runtime import Progress, run_in_chunks
from .jit import inline_kernel, kernel
from .kd_tree import (
    KDForest,
    TraversalStack,
    compute_squared_distance_to_box,
    create_traversal_stack,
    find_next_leaf,
    index_points,
    start_traversal,
)
from .point_set import PointSet, QueryPoint, SearchBounds, compute_squared_distance, get_query_point
from .simd import LANES, compute_neighbor_mask, find_lowest_bit


def find_nearest_within(
    forest: KDForest,
    query_coords: Float64Array,
    groups: Int32Array,
    search_bounds: SearchBounds,
    progress: Progress,
) -> tuple[Float64Array, Int32Array]:
    """Find the nearest point within `search_bounds` of each query, in the tree of its group.

    Returns the squared distances and the input rows, with inf and -1 where no point is in range.
    """
    squared_distances = np.full(len(groups), np.inf)
    rows = np.full(len(groups), -1, np.int32)
    exclusive_bounds = math.nextafter(search_bounds[0], math.inf), search_bounds[1]

    def search_chunk(start: int, stop: int) -> None:
        _find_nearest(
            forest,
            create_traversal_stack(),
            query_coords,
            groups,
            exclusive_bounds,
            squared_distances,
            rows,
            start,
            stop,
        )

    run_in_chunks(search_chunk, len(groups), progress, min_chunk_size=2048, max_chunk_size=16_384)
    return squared_distances, rows


@kernel
def _find_nearest(
    forest: KDForest,
    stack: TraversalStack,
    query_coords: Float64Array,
    groups: Int32Array,
    search_bounds: SearchBounds,
    squared_distances: Float64Array,
    rows: Int32Array,
    start: int,
    stop: int,
) -> None:
    """Write the nearest point's `squared_distances` and `rows` for the queries `start:stop`.

    `query_coords` is (axes, queries), and the other arrays are per query. The outputs stay
    unchanged where no point is strictly within `search_bounds`.
    """
    for i in range(start, stop):
        query = get_query_point(query_coords, i)
        squared_radius = search_bounds[0]
        depth = start_traversal(stack, forest.roots[groups[i]])
        while True:
            leaf, depth = find_next_leaf(
                forest, stack, depth, query, squared_radius, search_bounds[1]
            )
            if leaf < 0:
                break
            leaf_stop = forest.node_ranges[leaf, 1]
            for offset in range(forest.node_ranges[leaf, 0], leaf_stop, LANES):
                neighbor_mask = compute_neighbor_mask(
                    forest.coords, offset, leaf_stop, query, (squared_radius, search_bounds[1])
                )
                while neighbor_mask:
                    point = offset + find_lowest_bit(neighbor_mask)
                    neighbor_mask &= neighbor_mask - 1
                    distance = compute_squared_distance(forest.coords, point, query)
                    if distance < squared_radius:
                        squared_radius = distance
                        squared_distances[i] = distance
                        rows[i] = forest.order[point]


def add_neighbor_weights(
    forest: KDForest,
    cumulative_weights: Float64Array,
    query_coords: Float64Array,
    query_offset: int,
    search_bounds: SearchBounds,
    weight_limit: float,
    totals: Float64Array,
    progress: Progress,
    groups: Int32Array | None = None,
) -> None:
    """Add to `totals[i]` the weight within `search_bounds` of the query `query_offset + i`.

    A sum stops once it reaches `weight_limit`. `cumulative_weights` is the prefix sum of the
    weights in tree order, starting at 0. Without `groups`, all queries search the first tree.
    """

    def search_chunk(start: int, stop: int) -> None:
        node_stack = create_traversal_stack().nodes
        if groups is None:
            roots = np.zeros(stop - start, np.int32)
        else:
            roots = forest.roots[groups[start:stop]]
        _accumulate_weights(
            forest, cumulative_weights, node_stack, roots, query_coords, int(query_offset) + start,
            search_bounds, weight_limit, totals[start:stop],
        )  # fmt: skip

    run_in_chunks(search_chunk, len(totals), progress, min_chunk_size=2048, max_chunk_size=16_384)


def sum_neighbor_weights(points: PointSet, eps: float, progress: Progress) -> Float64Array:
    """Sum the weights of each point's neighbors, itself included. Weights default to 1."""
    forest = index_points(points, np.arange(len(points)), progress)
    order = forest.order
    tree_totals = np.zeros(len(points))
    cumulative_weights = np.append(
        0.0, np.cumsum(np.ones(len(order)) if points.weights is None else points.weights[order])
    )
    groups = None if points.groups is None else points.groups[order]
    add_neighbor_weights(
        forest,
        cumulative_weights,
        forest.coords,
        0,
        points.compute_search_bounds(eps),
        math.inf,
        tree_totals,
        progress,
        groups,
    )
    row_totals = np.empty(len(points))
    row_totals[order] = tree_totals
    return row_totals


@inline_kernel
def is_box_within_bounds(
    boxes: Float64Array, node: int, query: QueryPoint, search_bounds: SearchBounds
) -> bool:
    """Check whether all of `boxes[node]` is within `search_bounds` of `query`."""
    x = max(query[0] - boxes[node, 0], boxes[node, 4] - query[0])
    y = max(query[1] - boxes[node, 1], boxes[node, 5] - query[1])
    z = max(query[2] - boxes[node, 2], boxes[node, 6] - query[2])
    time = max(query[3] - boxes[node, 3], boxes[node, 7] - query[3])
    return bool(x * x + y * y + z * z <= search_bounds[0] and time <= search_bounds[1])


@kernel
def _accumulate_weights(
    forest: KDForest,
    cumulative_weights: Float64Array,
    node_stack: Int32Array,
    roots: Int32Array,
    query_coords: Float64Array,
    query_offset: int,
    search_bounds: SearchBounds,
    weight_limit: float,
    totals: Float64Array,
) -> None:
    """Run `add_neighbor_weights` on one chunk of queries.

    `query_coords` is (axes, queries), and `node_stack` is scratch space. `roots` holds the root
    node for each query, which must not be -1.
    """
    for i in range(len(totals)):
        query = get_query_point(query_coords, query_offset + i)
        node_stack[0] = roots[i]
        depth = 1
        while depth and totals[i] < weight_limit:
            depth -= 1
            node = node_stack[depth]
            start = forest.node_ranges[node, 0]
            stop = forest.node_ranges[node, 1]
            right_child = forest.node_ranges[node, 2]
            if (
                compute_squared_distance_to_box(forest.boxes, node, query, search_bounds[1])
                > search_bounds[0]
            ):
                continue
            if is_box_within_bounds(forest.boxes, node, query, search_bounds):
                totals[i] += cumulative_weights[stop] - cumulative_weights[start]
            elif right_child:
                node_stack[depth] = right_child
                node_stack[depth + 1] = node + 1
                depth += 2
            else:
                for offset in range(start, stop, LANES):
                    neighbor_mask = compute_neighbor_mask(
                        forest.coords, offset, stop, query, search_bounds
                    )
                    while neighbor_mask:
                        point = offset + find_lowest_bit(neighbor_mask)
                        neighbor_mask &= neighbor_mask - 1
                        totals[i] += cumulative_weights[point + 1] - cumulative_weights[point]
