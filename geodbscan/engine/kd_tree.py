"""A k-d tree for each group of points: the index that all nearest-neighbor searches use."""

from typing import NamedTuple

import numpy as np

from ..data.arrays import AnyArray, Float64Array, Int32Array, Int64Array
from ..runtime import Progress, run_in_chunks
from .jit import inline_kernel, kernel, to_int64
from .point_set import PointSet, QueryPoint, swap_points

LEAF_SIZE = 16
MAX_TREE_DEPTH = 64  # A stack of this capacity suffices for the traversal of any tree.


class KDForest(NamedTuple):
    """K-d trees in flat arrays. Nodes are in preorder, so a node's left child is the next node."""

    coords: Float64Array
    order: Int32Array  # The input row of each point.
    roots: Int32Array  # Per group; -1 for a group without points.
    node_ranges: Int32Array  # Per node: the start and stop of its points, and its right child or 0.
    boxes: Float64Array  # Per node: the minima of the four axes, then the maxima.


def index_points(points: PointSet, rows: AnyArray, progress: Progress) -> KDForest:
    """Build a tree for each group of the points at `rows`."""
    order, group_sizes = sort_by_group(points, rows)
    coords = points.to_cartesian(order, progress)
    return build_forest(coords, order, group_sizes, points.time_eps, 0.0, progress)


def sort_by_group(points: PointSet, rows: AnyArray) -> tuple[Int32Array, Int64Array]:
    """Sort `rows` by group, and return them with the size of each group."""
    order = rows.astype(np.int32)
    if points.groups is None:
        return order, np.array([len(order)])
    groups = points.groups[order]
    return order[np.argsort(groups)], np.bincount(groups, minlength=points.groups.max() + 1)


def build_forest(
    coords: Float64Array,
    order: Int32Array,
    group_sizes: AnyArray,
    time_eps: float,
    time_scale: float,
    progress: Progress,
) -> KDForest:
    """Build a tree for each consecutive group of points, reordering `coords` and `order` in place.

    A node whose time range exceeds `time_eps` is split by time. Otherwise `time_scale` converts
    time to distance, to find the node's longest side.
    """
    node_counts = np.maximum(2 * -(-group_sizes // LEAF_SIZE) - 1, 0)
    has_points = group_sizes > 0
    roots = np.where(has_points, np.cumsum(node_counts) - node_counts, -1).astype(np.int32)
    node_ranges = np.zeros((node_counts.sum(), 3), np.int32)
    forest = KDForest(coords, order, roots, node_ranges, np.zeros((len(node_ranges), 8)))
    level_nodes = roots[has_points]
    node_ranges[level_nodes, 1] = np.cumsum(group_sizes)[has_points]
    node_ranges[level_nodes, 0] = node_ranges[level_nodes, 1] - group_sizes[has_points]

    def split_chunk(start: int, stop: int) -> None:
        _split_nodes(forest, level_nodes[start:stop], float(time_eps), float(time_scale))

    while len(level_nodes):
        node_size = int(node_ranges[level_nodes[0], 1] - node_ranges[level_nodes[0], 0])
        run_in_chunks(
            split_chunk, len(level_nodes), progress, min_chunk_size=1 + 16_384 // node_size
        )
        parents = level_nodes[node_ranges[level_nodes, 2] > 0]
        level_nodes = np.column_stack([parents + 1, node_ranges[parents, 2]]).ravel()
    return forest


@inline_kernel
def _partition_points(forest: KDForest, axis: int, start: int, stop: int, pivot: float) -> int:
    """Move the points below `pivot` to the front of `start:stop`, and return their stop index.

    No branch depends on the data.
    """
    for point in range(start, stop):
        is_below = forest.coords[axis, point] < pivot
        swap_points(forest.coords, forest.order, point, start)
        start += is_below
    return start


@inline_kernel
def _partition_at_index(forest: KDForest, axis: int, start: int, stop: int, middle: int) -> None:
    """Quickselect on `axis`, so that no point in `start:middle` exceeds one in `middle:stop`."""
    values = forest.coords[axis]
    while stop - start > 1:
        # A pseudorandom median of three: first, middle and last are bad pivots on tracks and grids.
        size = stop - start
        a = values[start + (middle * 40_503 + stop) % size]
        b = values[start + size // 2]
        c = values[start + (start * 69_069 + size // 3) % size]
        pivot = max(min(a, b), min(max(a, b), c))
        split_index = _partition_points(forest, axis, start, stop, pivot)
        if split_index == start:  # The pivot is the minimum, so split off all values equal to it.
            split_index = _partition_points(forest, axis, start, stop, np.nextafter(pivot, np.inf))
            if middle < split_index:
                return
        if middle < split_index:
            stop = split_index
        elif middle == split_index:
            return
        else:
            start = split_index


@kernel
def _split_nodes(forest: KDForest, nodes: Int32Array, time_eps: float, time_scale: float) -> None:
    """Write the box of each of `nodes`, and split its points between two children in place.

    The nodes' point ranges must be set and must not overlap. A left child gets only full leaves,
    which determines the index of every node.
    """
    coords = forest.coords
    node_ranges = forest.node_ranges
    for i in range(len(nodes)):
        node = nodes[i]
        start = to_int64(node_ranges[node, 0])
        stop = to_int64(node_ranges[node, 1])
        max_extent = -1.0
        split_axis = 0
        for axis in range(len(coords)):
            low = high = coords[axis, start]
            for point in range(start, stop):
                low = min(low, coords[axis, point])
                high = max(high, coords[axis, point])
            forest.boxes[node, axis] = low
            forest.boxes[node, 4 + axis] = high
            extent = high - low
            if axis == 3:
                extent = np.inf if extent > time_eps else extent * time_scale
            if extent > max_extent:
                max_extent = extent
                split_axis = axis
        if stop - start > LEAF_SIZE:
            left_leaf_count = (stop - start + LEAF_SIZE - 1) // LEAF_SIZE // 2
            middle = start + left_leaf_count * LEAF_SIZE
            right_child = node + 2 * left_leaf_count
            _partition_at_index(forest, split_axis, start, stop, middle)
            node_ranges[node, 2] = right_child
            node_ranges[node + 1, 0], node_ranges[node + 1, 1] = start, middle
            node_ranges[right_child, 0], node_ranges[right_child, 1] = middle, stop


@inline_kernel
def compute_squared_distance_to_box(
    boxes: Float64Array, node: int, query: QueryPoint, time_eps: float
) -> float:
    """Compute the squared distance from `query` to `boxes[node]`; inf if beyond `time_eps`."""
    x = max(boxes[node, 0] - query[0], query[0] - boxes[node, 4], 0.0)
    y = max(boxes[node, 1] - query[1], query[1] - boxes[node, 5], 0.0)
    z = max(boxes[node, 2] - query[2], query[2] - boxes[node, 6], 0.0)
    is_within_time = max(boxes[node, 3] - query[3], query[3] - boxes[node, 7]) <= time_eps
    squared_distance: float = x * x + y * y + z * z
    return squared_distance if is_within_time else np.inf


class TraversalStack(NamedTuple):
    """The nodes that a traversal has yet to visit, with their squared distances."""

    nodes: Int32Array
    squared_distances: Float64Array


def create_traversal_stack() -> TraversalStack:
    return TraversalStack(np.empty(MAX_TREE_DEPTH, np.int32), np.empty(MAX_TREE_DEPTH))


@inline_kernel
def find_next_leaf(
    forest: KDForest,
    stack: TraversalStack,
    depth: int,
    query: QueryPoint,
    squared_radius: float,
    time_eps: float,
) -> tuple[int, int]:
    """Continue a traversal to the next leaf strictly within `squared_radius` of `query`.

    The nearer child is visited first. Returns the leaf, or -1 at the end, and the stack's depth.
    """
    while depth:
        depth -= 1
        node = to_int64(stack.nodes[depth])
        distance = stack.squared_distances[depth]
        while distance < squared_radius:
            near_child = node + 1
            far_child = to_int64(forest.node_ranges[node, 2])
            if not far_child:
                return node, depth
            distance = compute_squared_distance_to_box(forest.boxes, near_child, query, time_eps)
            far_distance = compute_squared_distance_to_box(forest.boxes, far_child, query, time_eps)
            if far_distance < distance:
                near_child, far_child = far_child, near_child
                distance, far_distance = far_distance, distance
            stack.nodes[depth] = far_child
            stack.squared_distances[depth] = far_distance
            depth += far_distance < squared_radius
            node = near_child
    return -1, 0


@inline_kernel
def start_traversal(stack: TraversalStack, root: int) -> int:
    """Reset `stack` to hold `root`, and return its depth: 1, or 0 if `root` is -1."""
    stack.nodes[0] = root
    stack.squared_distances[0] = 0.0
    return to_int64(root >= 0)
