"""The exact minimum spanning tree under mutual reachability, by Borůvka's algorithm.

The mutual reachability of two points is the maximum of their distance and their core distances.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..data.arrays import Float64Array, Int32Array
from ..runtime import Progress, run_in_chunks
from .jit import inline_kernel, kernel, to_int64
from .kd_tree import (
    MAX_TREE_DEPTH,
    KDForest,
)
from .kdistance import NeighborIndex
from .point_set import PointSet, hash_rows
from .query_batches import QueryBatch, load_queries, measure_box, measure_point
from .simd import LANES, find_lowest_bit
from .union_find import find_root
from .vectors import (
    Vector,
    load_lanes,
    pack_lanes,
    select_lanes,
    select_maxima,
    select_minima,
    store_lanes,
)

_CHUNK_SIZE = 16_384  # A multiple of the leaf size, so that no batch spans two leaves.
_HASH_MASK = 2**20 - 1
_COMPONENT, _LOWER_BOUND, _LENGTH, _TARGET = range(4)  # The rows of a batch's scratch array.


class SpanningTree(NamedTuple):
    """The edges of a spanning tree as pairs of input rows, in ascending order of length."""

    endpoints: Int32Array
    lengths: Float64Array


class _BoruvkaState(NamedTuple):
    """The state of a round. Points are in tree order, and all distances are squared."""

    core_distances: Float64Array  # Per point: its k-distance.
    components: Int32Array  # Per point: its current connected component.
    targets: Int32Array  # Per point: its nearest point in another component, or -1 if unknown.
    lower_bounds: Float64Array  # Per point: the distance to its target, or a lower bound of that.
    node_core_distances: Float64Array  # Per node: its minimum k-distance.
    node_components: Int32Array  # Per node: the component that holds all its points, or -1.
    min_edge_lengths: Float64Array  # Per component: the length of its shortest known outgoing edge.


def build_spanning_tree(points: PointSet, min_samples: int, progress: Progress) -> SpanningTree:
    """Build the minimum spanning tree of `points`.

    There must be at least `min_samples` points, without weights, groups or times. A stack counts
    as at most half of `min_samples`. It would otherwise be infinitely dense, and more stable than
    the cluster around it.
    """
    k = max(min_samples, 2)
    excess_rows, stack_rows = _find_excess_rows(points, (k + 1) // 2)
    weights = np.ones(len(points))
    weights[excess_rows] = 0
    index = NeighborIndex(replace(points, weights=weights), progress)
    forest = index.forest
    core_distances = index.compute_squared_k_distances(forest, min(k, len(forest.order)), progress)
    edges = _link_points(forest, core_distances, progress)
    # No edge of a point is shorter than its core distance, so these belong to a minimum tree.
    row_core_distances = weights
    row_core_distances[forest.order] = core_distances
    lengths = np.append(edges.lengths, row_core_distances[stack_rows])
    endpoints = np.vstack([forest.order[edges.endpoints], np.c_[excess_rows, stack_rows]])
    order = np.argsort(lengths)
    return SpanningTree(endpoints.take(order, axis=0), points.to_distances(lengths[order]))


def _find_excess_rows(points: PointSet, max_stack_size: int) -> tuple[Int32Array, Int32Array]:
    """Find the rows by which stacks exceed `max_stack_size`, each with its stack's first row."""
    keys = hash_rows(points.x, points.y, points.heights)
    sorted_keys = np.sort(keys)
    is_excess = sorted_keys[max_stack_size:] == sorted_keys[:-max_stack_size]
    is_stack_hash = np.zeros(_HASH_MASK + 1, np.bool_)  # A prefilter that shortens the argsort.
    is_stack_hash[sorted_keys[max_stack_size:][is_excess] & _HASH_MASK] = True
    rows = np.flatnonzero(is_stack_hash[keys & _HASH_MASK]).astype(np.int32)
    rows = rows[np.argsort(keys[rows])]
    _, stack_starts, stack_sizes = np.unique(keys[rows], return_index=True, return_counts=True)
    stack_starts = stack_starts.repeat(stack_sizes)
    is_excess = np.arange(len(rows)) - stack_starts >= max_stack_size
    return rows[is_excess], rows[stack_starts[is_excess]]


def _link_points(
    forest: KDForest, core_distances: Float64Array, progress: Progress
) -> SpanningTree:
    """Find the tree's edges, unsorted, with squared lengths and with endpoints in tree order."""
    point_count = len(forest.order)
    node_count = len(forest.node_ranges)
    state = _BoruvkaState(
        core_distances=core_distances,
        components=np.arange(point_count, dtype=np.int32),
        targets=np.full(point_count, -1, np.int32),
        lower_bounds=core_distances.copy(),
        node_core_distances=np.empty(node_count),
        node_components=np.empty(node_count, np.int32),
        min_edge_lengths=np.empty(point_count),
    )
    edges = SpanningTree(np.empty((point_count - 1, 2), np.int32), np.empty(point_count - 1))
    edge_count = 0
    parents = state.components.copy()

    def search_chunk(start: int, stop: int) -> None:
        node_stack = np.empty(MAX_TREE_DEPTH, np.int32)
        _find_targets(forest, state, node_stack, np.empty((4, LANES)), start, stop)

    progress.begin_stage("Linking points")
    while edge_count < point_count - 1:
        _start_round(forest, state)
        run_in_chunks(search_chunk, point_count, progress, _CHUNK_SIZE, _CHUNK_SIZE)
        edge_count = _merge_components(state, parents, edges, edge_count)
    return edges


@kernel
def _start_round(forest: KDForest, state: _BoruvkaState) -> None:
    """Clear the targets within a component, and write `min_edge_lengths` and the node arrays.

    Nodes must be in preorder, so that a reverse iteration visits children first.
    """
    components = state.components
    for point in range(len(components)):
        state.min_edge_lengths[point] = np.inf
    for point in range(len(components)):
        component = components[point]
        target = state.targets[point]
        if target >= 0 and components[target] == component:
            state.targets[point] = -1
        elif target >= 0:
            state.min_edge_lengths[component] = min(
                state.min_edge_lengths[component], state.lower_bounds[point]
            )
    for node in range(len(forest.node_ranges) - 1, -1, -1):
        start = forest.node_ranges[node, 0]
        right_child = forest.node_ranges[node, 2]
        component = components[start]
        core_distance = state.core_distances[start]
        if right_child:
            is_one_component = (
                state.node_components[node + 1] == state.node_components[right_child] == component
            )
            core_distance = min(
                state.node_core_distances[node + 1], state.node_core_distances[right_child]
            )
        else:
            is_one_component = True
            for point in range(start, forest.node_ranges[node, 1]):
                is_one_component &= components[point] == component
                core_distance = min(core_distance, state.core_distances[point])
        state.node_components[node] = component if is_one_component else -1
        state.node_core_distances[node] = core_distance


@inline_kernel
def _measure_node(
    forest: KDForest,
    state: _BoruvkaState,
    node: int,
    queries: QueryBatch,
    components: Vector,
    bounds: Vector,
) -> float:
    """Compute the distance to `node`, or inf if it can hold no edge below a lane's bound."""
    bounds = select_lanes(components != float(state.node_components[node]), bounds, 0.0)
    bounds = select_lanes(bounds > state.node_core_distances[node], bounds, 0.0)
    return measure_box(forest, node, queries, bounds, 0.0)


@inline_kernel
def _search_batch(
    forest: KDForest, state: _BoruvkaState, node_stack: Int32Array, lanes: Float64Array, offset: int
) -> None:
    """Find the shortest edge to another component for each of the points from `offset`.

    The rows of `lanes` are `_COMPONENT`, `_LOWER_BOUND`, `_LENGTH` and `_TARGET`. Only an edge
    shorter than a lane's length replaces its length and target.
    """
    queries = load_queries(forest.coords, offset)
    components = load_lanes(lanes[_COMPONENT], 0)
    lower_bounds = load_lanes(lanes[_LOWER_BOUND], 0)
    lengths = load_lanes(lanes[_LENGTH], 0)
    targets = load_lanes(lanes[_TARGET], 0)
    node_stack[0] = 0
    depth = 1
    while depth and pack_lanes(lower_bounds < lengths):
        depth -= 1
        node = to_int64(node_stack[depth])
        bounds = select_lanes(lower_bounds < lengths, lengths, 0.0)
        distance = _measure_node(forest, state, node, queries, components, bounds)
        while distance < np.inf and forest.node_ranges[node, 2]:
            left_child = node + 1
            right_child = to_int64(forest.node_ranges[node, 2])
            left_distance = _measure_node(forest, state, left_child, queries, components, bounds)
            right_distance = _measure_node(forest, state, right_child, queries, components, bounds)
            node = right_child if right_distance < left_distance else left_child
            distance = min(left_distance, right_distance)
            node_stack[depth] = left_child + right_child - node
            depth += max(left_distance, right_distance) < np.inf
        if distance < np.inf:
            for target in range(forest.node_ranges[node, 0], forest.node_ranges[node, 1]):
                candidates = measure_point(forest, to_int64(target), queries, 0.0)
                candidates = select_maxima(candidates, state.core_distances[target])
                candidates = select_maxima(candidates, lower_bounds)
                is_foreign = components != float(state.components[target])
                candidates = select_lanes(is_foreign, candidates, np.inf)
                targets = select_lanes(candidates < lengths, float(target), targets)
                lengths = select_minima(candidates, lengths)
    store_lanes(lanes[_LENGTH], 0, lengths)
    store_lanes(lanes[_TARGET], 0, targets)


@kernel
def _find_targets(
    forest: KDForest,
    state: _BoruvkaState,
    node_stack: Int32Array,
    lanes: Float64Array,
    start: int,
    stop: int,
) -> None:
    """Write the `targets` and `lower_bounds` of the points `start:stop`, in tree order.

    `node_stack` and `lanes` (4, `LANES`) are scratch space. The data race on `min_edge_lengths` is
    benign, since every value written there is the length of a known edge.
    """
    for offset in range(start, stop, LANES):
        pending_mask = 0
        for lane in range(LANES):
            point = min(offset + lane, stop - 1)
            min_length = state.min_edge_lengths[state.components[point]]
            is_pending = (state.targets[point] < 0) & (state.lower_bounds[point] < min_length)
            is_pending &= offset + lane < stop
            lanes[_COMPONENT, lane] = state.components[point]
            lanes[_LOWER_BOUND, lane] = state.lower_bounds[point]
            lanes[_LENGTH, lane] = min_length if is_pending else 0.0
            lanes[_TARGET, lane] = -1
            pending_mask |= is_pending << lane
        if pending_mask:
            _search_batch(forest, state, node_stack, lanes, offset)
        while pending_mask:
            lane = find_lowest_bit(pending_mask)
            pending_mask &= pending_mask - 1
            length = lanes[_LENGTH, lane]
            component = state.components[offset + lane]
            state.targets[offset + lane] = int(lanes[_TARGET, lane])
            state.lower_bounds[offset + lane] = length
            if length < state.min_edge_lengths[component]:
                state.min_edge_lengths[component] = length


@kernel
def _merge_components(
    state: _BoruvkaState, parents: Int32Array, edges: SpanningTree, edge_count: int
) -> int:
    """Append each component's shortest outgoing edge to `edges`, and return the new `edge_count`.

    It also updates the union-find `parents` and `state.components`, both per point.
    `_find_targets` must have run on all points.
    """
    components = state.components
    targets = state.targets
    min_lengths = state.min_edge_lengths
    for point in range(len(components)):
        if targets[point] >= 0:
            component = components[point]
            min_lengths[component] = min(min_lengths[component], state.lower_bounds[point])
    for point in range(len(components)):
        if targets[point] >= 0 and state.lower_bounds[point] == min_lengths[components[point]]:
            min_lengths[components[point]] = -1  # One edge each, or ties could form a cycle.
            a = find_root(parents, point)
            b = find_root(parents, to_int64(targets[point]))
            if a != b:
                parents[max(a, b)] = min(a, b)
                edges.endpoints[edge_count, 0], edges.endpoints[edge_count, 1] = (
                    point,
                    targets[point],
                )
                edges.lengths[edge_count] = state.lower_bounds[point]
                edge_count += 1
    for point in range(len(components)):
        components[point] = find_root(parents, point)
    return edge_count
