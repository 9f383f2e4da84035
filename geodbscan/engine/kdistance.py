"""The k-distance of a point: the smallest radius at which it would be a core point.

A batch of nearby queries shares one traversal of the k-d tree, with one query in each SIMD lane.
All distances in the kernels are squared.
"""

import math
from typing import NamedTuple

import numpy as np

from ..data.arrays import AnyArray, Float64Array, Int32Array
from ..runtime import Progress, run_in_chunks
from .jit import inline_kernel, kernel, to_int64
from .kd_tree import LEAF_SIZE, MAX_TREE_DEPTH, KDForest, index_points
from .point_set import PointSet, compute_min_weight
from .query_batches import QueryBatch, load_queries, measure_box, measure_point
from .simd import LANES
from .vectors import (
    Vector,
    fill_lanes,
    load_lanes,
    pack_lanes,
    select_lanes,
    select_maxima,
    select_minima,
    store_lanes,
)


class _Search(NamedTuple):
    """The parameters of a search, and the scratch space of one thread."""

    point_weights: Float64Array  # In tree order.
    min_weight: float  # The total that a k-distance must enclose.
    min_point_weight: float
    time_eps: float
    pruning_count: int  # With this many candidates, the bounds are tightened.
    candidate_distances: Float64Array  # `LANES` values for each candidate.
    candidate_weights: Float64Array
    node_stack: Int32Array
    lanes: Float64Array  # One value for each lane.


class NeighborIndex:
    """A k-d forest of the points with nonzero weight, for k-distances at any `min_samples`."""

    def __init__(self, points: PointSet, progress: Progress) -> None:
        progress.begin_stage("Indexing points")
        self.points = points
        rows = np.arange(len(points)) if points.weights is None else np.flatnonzero(points.weights)
        self.forest = index_points(points, rows, progress)
        order = self.forest.order
        self._weights = np.ones(len(order)) if points.weights is None else points.weights[order]

    def compute_k_distances(
        self, min_samples: float, progress: Progress, rows: AnyArray | None = None
    ) -> Float64Array:
        """Compute the k-distances of the points at `rows`, or of all points by default.

        The result is infinite where no radius contains a weight of `min_samples`.
        """
        points = self.points
        queries = self.forest
        if rows is not None or len(queries.order) < len(points):
            queries = index_points(
                points, np.arange(len(points)) if rows is None else rows, progress
            )
        squared_distances = np.empty(len(points))
        squared_distances[queries.order] = self.compute_squared_k_distances(
            queries, min_samples, progress
        )
        return points.to_distances(squared_distances if rows is None else squared_distances[rows])

    def compute_squared_k_distances(
        self, queries: KDForest, min_samples: float, progress: Progress
    ) -> Float64Array:
        """Compute the squared Euclidean k-distances of the points of `queries`, in tree order."""
        progress.begin_stage("Measuring k-distances")
        points = self.points
        weights = self._weights
        min_weight = compute_min_weight(min_samples)
        if points.groups is None:
            groups = np.zeros(len(queries.order), np.int32)
            group_weights = weights.sum(keepdims=True)
        else:
            groups = points.groups[queries.order]
            group_count = len(self.forest.roots)
            group_weights = np.bincount(points.groups[self.forest.order], weights, group_count)
        roots = np.where(group_weights < min_weight, np.int32(-1), self.forest.roots)
        min_point_weight = float(weights.min(initial=min_weight))
        mean_neighbor_count = min(min_weight / (group_weights.sum() or 1), 1) * len(weights)
        pruning_count = 6 * math.ceil(mean_neighbor_count) + 4 * LEAF_SIZE
        max_retained_count = LANES * math.ceil(min(min_weight / min_point_weight, len(weights)))
        capacity = min(max(pruning_count, 2 * max_retained_count), len(weights)) + LEAF_SIZE
        squared_distances = np.empty(len(groups))

        def search_chunk(start: int, stop: int) -> None:
            search = _Search(
                point_weights=weights,
                min_weight=min_weight,
                min_point_weight=min_point_weight,
                time_eps=float(points.time_eps),
                pruning_count=pruning_count,
                candidate_distances=np.empty(capacity * LANES),
                candidate_weights=np.empty(capacity),
                node_stack=np.empty(MAX_TREE_DEPTH, np.int32),
                lanes=np.empty(LANES),
            )
            chunk_roots = roots[groups[start:stop]]
            chunk_distances = squared_distances[start:stop]
            _search_k_distances(
                self.forest, search, queries.coords, start, chunk_roots, chunk_distances
            )

        max_chunk_size = LEAF_SIZE * (1 + 400_000 // pruning_count)
        run_in_chunks(search_chunk, len(groups), progress, 256, max_chunk_size)
        return squared_distances


@inline_kernel
def _collect_candidates(
    forest: KDForest, search: _Search, leaf: int, queries: QueryBatch, bounds: Vector, count: int
) -> int:
    """Append the points of `leaf` that are below any of `bounds`, and return the new `count`."""
    for point in range(forest.node_ranges[leaf, 0], forest.node_ranges[leaf, 1]):
        distances = measure_point(forest, to_int64(point), queries, search.time_eps)
        store_lanes(search.candidate_distances, count * LANES, distances)
        search.candidate_weights[count] = search.point_weights[point]
        count += pack_lanes(distances < bounds) != 0
    return count


@inline_kernel
def _tighten_bounds(search: _Search, count: int, bounds: Vector) -> Vector:
    """Reduce `bounds` to the k-distances among `count` candidates, by interpolation search."""
    min_weight = search.min_weight
    lows = fill_lanes(0.0)
    highs = bounds
    low_weights = fill_lanes(0.0)
    high_weights = fill_lanes(2 * min_weight)
    while pack_lanes(lows < highs):
        fractions = (min_weight - low_weights) / (high_weights - low_weights)
        pivots = lows + (highs - lows) * select_minima(select_maxima(fractions, 0.1), 0.9)
        pivots = select_lanes(pivots > lows, pivots, highs)
        weights = fill_lanes(0.0)  # Of the candidates below the pivot.
        predecessors = fill_lanes(0.0)
        successors = highs
        for candidate in range(count):
            distances = load_lanes(search.candidate_distances, candidate * LANES)
            is_below = distances < pivots
            weights = weights + select_lanes(is_below, search.candidate_weights[candidate], 0.0)
            predecessors = select_maxima(select_lanes(is_below, distances, 0.0), predecessors)
            successors = select_minima(select_lanes(is_below, np.inf, distances), successors)
        is_too_low = weights < min_weight
        low_weights = select_lanes(is_too_low, weights, low_weights)
        high_weights = select_lanes(is_too_low, high_weights, weights)
        # If one point more or less decides, the pivot's neighbor is the k-distance.
        lows = select_lanes(weights < min_weight + search.min_point_weight, predecessors, lows)
        highs = select_lanes(weights < min_weight - search.min_point_weight, highs, successors)
        lows = select_lanes(is_too_low, successors, lows)
        highs = select_lanes(is_too_low, highs, predecessors)
    return highs


@inline_kernel
def _prune_candidates(search: _Search, count: int, bounds: Vector) -> int:
    """Retain the candidates that are below any of `bounds`, and return their count."""
    retained_count = 0
    for candidate in range(count):
        distances = load_lanes(search.candidate_distances, candidate * LANES)
        store_lanes(search.candidate_distances, retained_count * LANES, distances)
        search.candidate_weights[retained_count] = search.candidate_weights[candidate]
        retained_count += pack_lanes(distances < bounds) != 0
    return retained_count


@inline_kernel
def _search_batch(
    forest: KDForest, search: _Search, root: int, queries: QueryBatch, bounds: Vector
) -> Vector:
    """Compute the minimum of each query's k-distance and its bound."""
    count = 0
    pruning_count = search.pruning_count
    search.node_stack[0] = root
    depth = 1
    while True:
        depth -= 1
        node = to_int64(search.node_stack[depth])
        distance = measure_box(forest, node, queries, bounds, search.time_eps)
        while distance < np.inf and forest.node_ranges[node, 2]:
            left_child = node + 1
            right_child = to_int64(forest.node_ranges[node, 2])
            left_distance = measure_box(forest, left_child, queries, bounds, search.time_eps)
            right_distance = measure_box(forest, right_child, queries, bounds, search.time_eps)
            node = right_child if right_distance < left_distance else left_child
            distance = min(left_distance, right_distance)
            search.node_stack[depth] = left_child + right_child - node
            depth += max(left_distance, right_distance) < np.inf
        if distance < np.inf:
            count = _collect_candidates(forest, search, node, queries, bounds, count)
        if count >= pruning_count or not depth:
            bounds = _tighten_bounds(search, count, bounds)
            if not depth:
                return bounds
            count = _prune_candidates(search, count, bounds)
            pruning_count = max(search.pruning_count, 2 * count)


@kernel
def _search_k_distances(
    forest: KDForest,
    search: _Search,
    query_coords: Float64Array,
    start: int,
    roots: Int32Array,
    k_distances: Float64Array,
) -> None:
    """Write into `k_distances[i]` the k-distance of the query `start + i`, in the tree `roots[i]`.

    `query_coords` is (axes, queries) with `LANES` of padding. A root of -1 gives infinity.
    """
    estimate = np.inf
    batch_start = 0
    while batch_start < len(roots):
        root = to_int64(roots[batch_start])
        size = 0
        while size < min(LANES, len(roots) - batch_start) and roots[batch_start + size] == root:
            k_distances[batch_start + size] = np.inf
            size += 1
        queries = load_queries(query_coords, start + batch_start)
        # A bound slightly above the previous results usually suffices, and prunes from the start.
        for bound in (1.4 * estimate, 6 * estimate, np.inf):
            for lane in range(LANES):
                is_pending = lane < size and k_distances[batch_start + lane] == np.inf
                search.lanes[lane] = bound if is_pending else 0.0
            bounds = load_lanes(search.lanes, 0)
            if root < 0 or not pack_lanes(bounds > 0.0):
                break
            results = _search_batch(forest, search, root, queries, bounds)
            store_lanes(search.lanes, 0, select_lanes(results < bounds, results, np.inf))
            max_distance = 0.0
            for lane in range(size):
                distance = min(k_distances[batch_start + lane], search.lanes[lane])
                k_distances[batch_start + lane] = distance
                max_distance = max(max_distance, distance if distance < np.inf else 0.0)
            estimate = max_distance or estimate
            if bound == np.inf:
                break
        batch_start += size
