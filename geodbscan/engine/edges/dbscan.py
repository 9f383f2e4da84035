"""Exact DBSCAN on edge-to-edge distances, in three passes that store no neighbor pairs."""

import numpy as np

from ...data.arrays import BoolArray, Float64Array, Int32Array
from ...runtime import Progress, run_in_chunks
from ..bvh import compute_squared_box_distance
from ..dbscan import Fit
from ..jit import inline_kernel, kernel, to_int64
from ..kd_tree import create_traversal_stack
from ..point_set import PointSet, compute_min_weight
from ..radius_search import is_box_within_bounds
from ..segments import compute_squared_chord, get_vertex
from ..union_find import find_root, label_sets, merge_sets
from .min_distance import allocate_distance_stack, compute_squared_feature_distance
from .search import FeatureIndex, assign_border_labels, get_group_roots, index_features

# Sentinels for a tree node that has no representative core.
_MIXED_SETS = -1  # Its cores are not known to be in one set.
_NO_CORE = -2


def run_edge_dbscan(
    index: FeatureIndex,
    points: PointSet,
    squared_radius: float,
    min_samples: float,
    border: str,
    progress: Progress,
) -> Fit:
    """Run DBSCAN on `index`, which must hold all features. `squared_radius` is a squared chord."""
    feature_count = len(points)
    order = index.forest.order
    spans = index.forest.node_ranges
    roots = get_group_roots(index, points, order)
    is_core = np.zeros(feature_count, np.bool_)
    weights = np.ones(feature_count) if points.weights is None else points.weights[order]
    node_weights = np.add.reduceat(np.append(weights, 0), spans[:, :2].ravel())[::2].copy()
    min_weight = compute_min_weight(min_samples)
    parents = np.arange(feature_count, dtype=np.int32)
    representatives = np.full(len(spans), _MIXED_SETS, np.int32)

    def find_cores(start: int, stop: int) -> None:
        _find_cores(
            index,
            roots,
            weights,
            node_weights,
            create_traversal_stack().nodes,
            allocate_distance_stack(),
            squared_radius,
            min_weight,
            is_core,
            start,
            stop,
        )

    def unite_cores(start: int, stop: int) -> None:
        _unite_cores(
            index,
            roots,
            is_core,
            create_traversal_stack().nodes,
            allocate_distance_stack(),
            squared_radius,
            parents,
            representatives,
            start,
            stop,
        )

    progress.begin_stage("Finding core points")
    run_in_chunks(find_cores, feature_count, progress, min_chunk_size=256, max_chunk_size=4096)
    progress.begin_stage("Joining clusters")
    run_in_chunks(unite_cores, feature_count, progress, min_chunk_size=256, max_chunk_size=4096)
    fit = Fit(np.empty(feature_count, np.int32), np.empty(feature_count, np.bool_))
    fit.labels[order] = label_sets(parents, order, is_core, progress)
    fit.is_core[order] = is_core
    if border != "noise" and not is_core.all():
        progress.begin_stage("Attaching border points")
        non_core_rows = order[~is_core]
        cores = index_features(index.features, points, order[is_core], progress)
        fit.labels[non_core_rows] = assign_border_labels(
            cores,
            fit.labels,
            index.features,
            points,
            non_core_rows,
            squared_radius,
            border == "nearest",
            progress,
        )
    return fit


@inline_kernel
def _are_neighbors(
    index: FeatureIndex, a: int, b: int, scratch: Int32Array, squared_radius: float
) -> bool:
    """Check whether the features `a` and `b`, in tree order, are within `squared_radius`."""
    # The boxes, or one vertex of each feature, decide most pairs.
    if (
        compute_squared_box_distance(index.boxes, a, index.boxes, b, index.time_tolerance)
        > squared_radius
    ):
        return False
    if (
        compute_squared_chord(
            get_vertex(index.first_vertices, a), get_vertex(index.first_vertices, b)
        )
        <= squared_radius
    ):
        return True
    features = index.features
    row_a = to_int64(index.forest.order[a])
    row_b = to_int64(index.forest.order[b])
    squared_distance = compute_squared_feature_distance(
        features, row_a, features, row_b, scratch, squared_radius, squared_radius
    )
    return squared_distance <= squared_radius


@kernel
def _find_cores(
    index: FeatureIndex,
    roots: Int32Array,
    weights: Float64Array,
    node_weights: Float64Array,
    stack: Int32Array,
    scratch: Int32Array,
    squared_radius: float,
    min_weight: float,
    is_core: BoolArray,
    start: int,
    stop: int,
) -> None:
    """Write `is_core[start:stop]`. All feature indices are in tree order."""
    forest = index.forest
    boxes = index.boxes
    time_tolerance = index.time_tolerance
    for query in range(start, stop):
        weight = 0.0
        x, y, z = get_vertex(index.first_vertices, query)
        stack[0] = roots[query]
        depth = 1
        while depth and weight < min_weight:
            depth -= 1
            node = to_int64(stack[depth])
            if (
                compute_squared_box_distance(forest.boxes, node, boxes, query, time_tolerance)
                > squared_radius
            ):
                continue
            right = forest.node_ranges[node, 2]
            center = (x, y, z, boxes[query, 3])
            if is_box_within_bounds(forest.boxes, node, center, (squared_radius, time_tolerance)):
                weight += node_weights[node]
            elif right:  # The query's side goes first, as the likelier to reach `min_weight`.
                is_left = query < forest.node_ranges[right, 0]
                stack[depth + is_left] = node + 1
                stack[depth + 1 - is_left] = right
                depth += 2
            else:
                for candidate in range(forest.node_ranges[node, 0], forest.node_ranges[node, 1]):
                    if weight < min_weight and _are_neighbors(
                        index, query, candidate, scratch, squared_radius
                    ):
                        weight += weights[candidate]
        is_core[query] = weight >= min_weight


@inline_kernel
def _merge_representatives(parents: Int32Array, a: int, b: int) -> int:
    """Combine `a` and `b`, each a core or a sentinel, into the representative of both."""
    if a == _NO_CORE or b == _NO_CORE:
        return max(a, b)
    is_same_set = min(a, b) >= 0 and find_root(parents, a) == find_root(parents, b)
    return a if is_same_set else _MIXED_SETS


@kernel
def _unite_cores(
    index: FeatureIndex,
    roots: Int32Array,
    is_core: BoolArray,
    stack: Int32Array,
    scratch: Int32Array,
    squared_radius: float,
    parents: Int32Array,
    representatives: Int32Array,
    start: int,
    stop: int,
) -> None:
    """Unite in `parents` the cores in `start:stop` with their core neighbors of lower index.

    `representatives` is indexed by node. Once all cores of a node are in one set, it holds one of
    them, and traversals from that set skip the node. This keeps a large radius from taking
    quadratic time. Threads may share both arrays.
    """
    forest = index.forest
    boxes = index.boxes
    for query in range(start, stop):
        stack[0] = roots[query]
        depth = to_int64(is_core[query])
        while depth:
            depth -= 1
            node = to_int64(stack[depth])
            if forest.node_ranges[node, 0] >= query:
                continue
            if (
                compute_squared_box_distance(forest.boxes, node, boxes, query, index.time_tolerance)
                > squared_radius
            ):
                continue
            if (
                _merge_representatives(parents, to_int64(representatives[node]), query)
                != _MIXED_SETS
            ):
                continue
            right = forest.node_ranges[node, 2]
            if right:
                representative = _merge_representatives(
                    parents, to_int64(representatives[node + 1]), to_int64(representatives[right])
                )
                stack[depth] = node + 1
                stack[depth + 1] = right
                depth += 2
            else:
                representative = _NO_CORE
                for candidate in range(forest.node_ranges[node, 0], forest.node_ranges[node, 1]):
                    if is_core[candidate]:
                        needs_test = candidate < query and (
                            find_root(parents, candidate) != find_root(parents, query)
                        )
                        if needs_test and _are_neighbors(
                            index, query, candidate, scratch, squared_radius
                        ):
                            merge_sets(parents, forest.order, query, candidate)
                        representative = _merge_representatives(parents, representative, candidate)
            if representative != representatives[node] and representative != _MIXED_SETS:
                representatives[node] = representative
