"""Which clusters have two points that are farther apart than a limit."""

from dataclasses import replace

import numpy as np

from ..data.arrays import BoolArray, Float64Array, Int32Array
from ..runtime import Progress, run_in_chunks
from .jit import inline_kernel, kernel
from .kd_tree import KDForest, create_traversal_stack, index_points
from .point_set import PointSet, compute_squared_distance, get_query_point


def find_wide_clusters(
    points: PointSet, labels: Int32Array, max_diameter: float, progress: Progress
) -> BoolArray:
    """Mark each cluster whose straight-line diameter exceeds `max_diameter`. -1 is noise."""
    points = replace(points, groups=labels, times=None)
    max_squared_chord = points.compute_search_bounds(max_diameter)[0]
    members = np.flatnonzero(labels >= 0).astype(np.int32)
    boxes = np.full((labels.max(initial=-1) + 1, 2, 3), [[np.inf], [-np.inf]])
    _extend_boxes(points.to_cartesian(members, progress), labels[members], boxes)
    squared_sides = np.square(boxes[:, 1] - boxes[:, 0])
    wide_mask: BoolArray = squared_sides.max(axis=1) > max_squared_chord
    is_undecided = ~wide_mask & (squared_sides.sum(axis=1) > max_squared_chord)
    if not is_undecided.any():
        return wide_mask
    forest = index_points(points, members[is_undecided[labels[members]]], progress)

    def search_chunk(start: int, stop: int) -> None:
        node_stack = create_traversal_stack().nodes
        _mark_wide_trees(forest, labels, max_squared_chord, node_stack, wide_mask, start, stop)

    run_in_chunks(search_chunk, len(forest.order), progress, 4096, 65_536)
    return wide_mask


@kernel
def _extend_boxes(coords: Float64Array, labels: Int32Array, boxes: Float64Array) -> None:
    """Extend `boxes` (clusters, minimum and maximum, axes) by the points at `coords`."""
    for point in range(len(labels)):
        for axis in range(3):
            boxes[labels[point], 0, axis] = min(boxes[labels[point], 0, axis], coords[axis, point])
            boxes[labels[point], 1, axis] = max(boxes[labels[point], 1, axis], coords[axis, point])


@inline_kernel
def _compute_farthest_corner(forest: KDForest, node: int, point: int) -> float:
    """Compute the squared distance from `point` to the farthest corner of the box of `node`."""
    squared_distance = 0.0
    for axis in range(3):
        coordinate = forest.coords[axis, point]
        offset = max(
            coordinate - forest.boxes[node, axis], forest.boxes[node, 4 + axis] - coordinate
        )
        squared_distance += offset * offset
    return squared_distance


@kernel
def _mark_wide_trees(
    forest: KDForest,
    labels: Int32Array,
    max_squared_chord: float,
    node_stack: Int32Array,
    wide_mask: BoolArray,
    start: int,
    stop: int,
) -> None:
    """Set `wide_mask` where a point of `start:stop`, in tree order, is far from one of its tree."""
    for point in range(start, stop):
        label = labels[forest.order[point]]
        query = get_query_point(forest.coords, point)
        node_stack[0] = forest.roots[label]
        depth = 1
        while depth and not wide_mask[label]:
            depth -= 1
            node = node_stack[depth]
            if _compute_farthest_corner(forest, node, point) <= max_squared_chord:
                continue
            if forest.node_ranges[node, 2]:
                node_stack[depth] = forest.node_ranges[node, 2]
                node_stack[depth + 1] = node + 1
                depth += 2
                continue
            for other in range(forest.node_ranges[node, 0], forest.node_ranges[node, 1]):
                if compute_squared_distance(forest.coords, other, query) > max_squared_chord:
                    wide_mask[label] = True
