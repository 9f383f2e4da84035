"""Neighbor searches among features, through one bounding volume hierarchy per group."""

from typing import NamedTuple

import numpy as np

from ...data.arrays import AnyArray, Float64Array, Int32Array
from ...runtime import Progress, run_in_chunks
from ..bvh import compute_squared_box_distance, find_next_leaf_for_box, index_boxes
from ..heap import MinHeap, create_heap, pop_heap, push_heap
from ..jit import kernel, to_int64
from ..kd_tree import (
    KDForest,
    TraversalStack,
    create_traversal_stack,
    sort_by_group,
    start_traversal,
)
from ..point_set import PointSet
from .min_distance import (
    FeatureGeometries,
    allocate_distance_stack,
    compute_squared_feature_distance,
)
from .oriented_boxes import add_node_slabs

# The type of a heap item, stored in its two lowest bits.
_NODE_ITEM, _BOX_ITEM, _FEATURE_ITEM = range(3)


class FeatureIndex(NamedTuple):
    """A spatial index of a subset of features.

    `boxes` and `first_vertices` are in tree order, so that each leaf is contiguous in memory.
    """

    features: FeatureGeometries  # Including those that are not in `forest`.
    forest: KDForest
    time_tolerance: float  # Infinite without times.
    boxes: Float64Array
    first_vertices: Float64Array  # (indexed features, 3)


def add_time_bounds(features: FeatureGeometries, points: PointSet) -> FeatureGeometries:
    """Return `features` with the times of `points`, if any, on the time axis of their boxes."""
    if points.times is None:
        return features
    boxes = features.boxes.copy()
    boxes[:, 3] = boxes[:, 7] = points.times
    return features._replace(boxes=boxes)


def index_features(
    features: FeatureGeometries, points: PointSet, rows: AnyArray, progress: Progress
) -> FeatureIndex:
    """Index the features at `rows`. `points` holds the groups and times of all features."""
    features = add_time_bounds(features, points)
    time_tolerance = None if points.times is None else points.time_eps
    forest = index_boxes(features.boxes, *sort_by_group(points, rows), time_tolerance, progress)
    vertices, ends, _, tree = features.segments
    first_vertices = vertices.take(ends[tree.node_ranges[tree.roots[forest.order], 0], 0], axis=0)
    boxes = features.boxes.take(forest.order, axis=0)
    forest = add_node_slabs(forest, boxes)
    return FeatureIndex(
        features,
        forest,
        np.inf if time_tolerance is None else float(time_tolerance),
        boxes,
        first_vertices,
    )


def get_group_roots(index: FeatureIndex, points: PointSet, rows: AnyArray) -> Int32Array:
    """Get the root node of the group of each of `rows`, or -1 if that group has no tree."""
    groups = np.zeros(len(rows), np.int32) if points.groups is None else points.groups[rows]
    group_roots = np.append(index.forest.roots, np.int32(-1))
    row_roots: Int32Array = group_roots[np.minimum(groups, len(group_roots) - 1)]
    return row_roots


def find_kth_neighbors(
    index: FeatureIndex,
    points: PointSet,
    rows: AnyArray,
    weights: Float64Array,
    min_weight: float,
    progress: Progress,
) -> tuple[Float64Array, Int32Array]:
    """Find, for each of `rows`, the neighbor at which the cumulative weight reaches `min_weight`.

    Return the squared chords to those neighbors and their rows, or infinity and -1 where the
    features in `index` never reach it.
    """
    squared_distances = np.full(len(rows), np.inf)
    kth_neighbors = np.full(len(rows), -1, np.int32)
    roots = get_group_roots(index, points, rows)
    rows = rows.astype(np.int32)
    cumulative_weights = np.append(0, np.cumsum(weights[index.forest.order]))
    spans = index.forest.node_ranges
    node_weights = np.append(cumulative_weights[spans[:, 1]] - cumulative_weights[spans[:, 0]], 0)
    roots[node_weights[roots] < min_weight - 1e-9 * cumulative_weights[-1]] = -1

    def search_chunk(start: int, stop: int) -> None:
        chunk = slice(start, stop)
        _find_kth_neighbors(
            index,
            create_heap(len(spans) + len(index.forest.order)),
            allocate_distance_stack(),
            rows[chunk],
            roots[chunk],
            weights,
            min_weight,
            squared_distances[chunk],
            kth_neighbors[chunk],
        )

    run_in_chunks(search_chunk, len(rows), progress, min_chunk_size=64, max_chunk_size=2048)
    return squared_distances, kth_neighbors


def assign_border_labels(
    cores: FeatureIndex,
    core_labels: Int32Array,
    queries: FeatureGeometries,
    points: PointSet,
    rows: AnyArray,
    squared_radius: float,
    prefer_nearest: bool,
    progress: Progress,
) -> Int32Array:
    """Assign to the `queries` at `rows` the label of a core within `squared_radius`, or -1.

    The nearest core is used if `prefer_nearest`, and otherwise the lowest label. `core_labels` is
    indexed like `cores.features`, and `points` holds the groups and times of `queries`.
    """
    query_labels = np.full(len(rows), -1, np.int32)
    queries = add_time_bounds(queries, points)
    roots = get_group_roots(cores, points, rows)
    rows = rows.astype(np.int32)

    def assign_chunk(start: int, stop: int) -> None:
        chunk = slice(start, stop)
        _assign_border_labels(
            cores,
            core_labels,
            queries,
            rows[chunk],
            roots[chunk],
            create_traversal_stack(),
            allocate_distance_stack(),
            squared_radius,
            prefer_nearest,
            query_labels[chunk],
        )

    run_in_chunks(assign_chunk, len(rows), progress, min_chunk_size=256, max_chunk_size=4096)
    return query_labels


@kernel
def _find_kth_neighbors(
    index: FeatureIndex,
    heap: MinHeap,
    scratch: Int32Array,
    rows: Int32Array,
    roots: Int32Array,
    weights: Float64Array,
    min_weight: float,
    squared_distances: Float64Array,
    kth_neighbors: Int32Array,
) -> None:
    """Write `squared_distances` and `kth_neighbors`. They and `roots` are indexed like `rows`.

    The search is best-first. A feature is pushed with the distance to its box, and its exact
    distance is computed only when that item is popped.
    """
    features = index.features
    forest = index.forest
    time_tolerance = index.time_tolerance
    for i in range(len(rows)):
        row = to_int64(rows[i])
        weight = 0.0
        heap.size[0] = 0
        if roots[i] >= 0:
            push_heap(heap, 0.0, 4 * roots[i] + _NODE_ITEM)
        while heap.size[0]:
            key, item = pop_heap(heap)
            item_type = item & 3
            item_index = item >> 2
            if key == np.inf:
                break
            if item_type == _FEATURE_ITEM:
                weight += weights[item_index]
                if weight >= min_weight:
                    squared_distances[i] = key
                    kth_neighbors[i] = item_index
                    break
            elif item_type == _BOX_ITEM:
                exact_key = compute_squared_feature_distance(
                    features, row, features, item_index, scratch, np.inf, 0.0
                )
                # -1 precedes all other items at distance 0. Otherwise every one of many
                # overlapping features would be measured before any was counted.
                push_heap(heap, exact_key if exact_key else -1.0, 4 * item_index + _FEATURE_ITEM)
            elif forest.node_ranges[item_index, 2]:
                for child in (item_index + 1, to_int64(forest.node_ranges[item_index, 2])):
                    push_heap(
                        heap,
                        compute_squared_box_distance(
                            forest.boxes, child, features.boxes, row, time_tolerance
                        ),
                        4 * child,
                    )
            else:
                for candidate in range(
                    forest.node_ranges[item_index, 0], forest.node_ranges[item_index, 1]
                ):
                    candidate_row = to_int64(forest.order[candidate])
                    lower_bound = compute_squared_box_distance(
                        index.boxes, candidate, features.boxes, row, time_tolerance
                    )
                    push_heap(
                        heap, lower_bound if lower_bound else -0.5, 4 * candidate_row + _BOX_ITEM
                    )
        squared_distances[i] = max(squared_distances[i], 0.0)


@kernel
def _assign_border_labels(
    cores: FeatureIndex,
    core_labels: Int32Array,
    queries: FeatureGeometries,
    rows: Int32Array,
    roots: Int32Array,
    stack: TraversalStack,
    scratch: Int32Array,
    squared_radius: float,
    prefer_nearest: bool,
    query_labels: Int32Array,
) -> None:
    """Write `query_labels`. It and `roots` are indexed like `rows`. Ties go to the lower label."""
    features = cores.features
    forest = cores.forest
    time_tolerance = cores.time_tolerance
    for i in range(len(rows)):
        row = to_int64(rows[i])
        upper_bound = squared_radius
        depth = start_traversal(stack, roots[i])
        while True:
            leaf, depth = find_next_leaf_for_box(
                forest, stack, depth, queries.boxes, row, upper_bound, time_tolerance
            )
            if leaf < 0:
                break
            for candidate in range(forest.node_ranges[leaf, 0], forest.node_ranges[leaf, 1]):
                core = to_int64(forest.order[candidate])
                has_lower_label = query_labels[i] < 0 or core_labels[core] < query_labels[i]
                can_improve = has_lower_label or (prefer_nearest and upper_bound > 0)
                if can_improve and (
                    compute_squared_box_distance(
                        cores.boxes, candidate, queries.boxes, row, time_tolerance
                    )
                    <= upper_bound
                ):
                    early_exit_bound = 0.0 if prefer_nearest else squared_radius
                    squared_distance = compute_squared_feature_distance(
                        queries, row, features, core, scratch, upper_bound, early_exit_bound
                    )
                    if squared_distance <= upper_bound and (
                        has_lower_label or squared_distance < upper_bound
                    ):
                        query_labels[i] = core_labels[core]
                        upper_bound = squared_distance if prefer_nearest else squared_radius
