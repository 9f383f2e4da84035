"""The minimum distance between two features, which is 0 if one contains the other.

Each feature has a tree of its segments, so a long coastline costs little more than a building.
"""

import math
from typing import NamedTuple

import numpy as np

from ...data.arrays import BoolArray, Float64Array, Int32Array
from ...runtime import Progress
from ..bvh import compute_squared_box_distance
from ..jit import inline_kernel, kernel, to_int64
from ..kd_tree import MAX_TREE_DEPTH, compute_squared_distance_to_box
from ..point_set import PointSet
from ..segments import (
    SegmentIndex,
    Vector,
    compute_arc_tolerance,
    compute_squared_chord,
    compute_squared_perpendicular_distance,
    compute_surface_normal,
    cross,
    dot,
    find_crossing_fraction,
    get_endpoints,
    get_vertex,
    index_segments,
    subtract_vectors,
    to_vertices,
)
from ..simd import hash_int64
from ..surfaces import Surface
from ..wkb_paths import LINE_TYPE_CODE, Paths
from .oriented_boxes import add_oriented_boxes


class FeatureGeometries(NamedTuple):
    """The geometries of features, as segments with one tree per feature.

    Every vertex starts a segment, which has zero length for a point or the last vertex of a line.
    """

    segments: SegmentIndex
    polygon_ids: Int32Array  # By segment: the number of the polygon that it bounds, or 0.
    is_path_start: BoolArray  # By segment.
    has_area: BoolArray  # By feature.
    boxes: Float64Array  # By feature. They bound the interior and the time too.


def build_feature_geometries(
    paths: Paths, feature_count: int, surface: Surface, progress: Progress
) -> FeatureGeometries:
    """Build the segment trees and bounding boxes of `feature_count` features.

    `paths` must be in the coordinates of `surface`, with at least one path for each feature.
    """
    last_vertices = paths.starts[1:] - 1
    is_ring = (paths.type_codes > LINE_TYPE_CODE) & (np.diff(paths.starts) > 1)
    ends = np.arange(len(paths.x), dtype=np.int32)[:, None] + np.array([0, 1], np.int32)
    ends[last_vertices, 1] = last_vertices
    is_path_start = np.zeros(len(ends), np.bool_)
    is_path_start[paths.starts[:-1]] = True
    keep_mask = np.ones(len(ends), np.bool_)
    keep_mask[last_vertices[is_ring]] = False  # The last vertex of a ring repeats its first.
    segment_counts = np.diff(paths.starts) - is_ring
    segments = index_segments(
        to_vertices(PointSet(paths.x, paths.y, surface), progress),
        ends.compress(keep_mask, axis=0),
        np.bincount(paths.rows, segment_counts, feature_count).astype(np.int64),
        surface.curvature,
        progress,
    )
    tree = segments.tree
    has_area = np.bincount(paths.rows, is_ring, feature_count) > 0
    boxes = tree.boxes.take(tree.roots, axis=0)
    if surface.is_curved:  # On a sphere, the interior of a ring extends beyond the ring's box.
        sagittas = np.square(boxes[:, 4:7] - boxes[:, :3]).sum(axis=1) * surface.curvature / 4
        boxes += np.outer(sagittas * has_area, [-1, -1, -1, 0, 1, 1, 1, 0])
    polygon_ids = np.repeat(paths.type_codes * is_ring, segment_counts)[tree.order]
    return FeatureGeometries(
        segments,
        polygon_ids,
        is_path_start[keep_mask][tree.order],
        has_area,
        add_oriented_boxes(boxes, segments),
    )


def allocate_distance_stack() -> Int32Array:
    """Allocate the traversal stack that `compute_squared_feature_distance` needs."""
    return np.empty(4 * MAX_TREE_DEPTH, np.int32)


@inline_kernel
def _get_first_vertex(features: FeatureGeometries, feature: int) -> Vector:
    segments = features.segments
    first_segment = segments.tree.node_ranges[segments.tree.roots[feature], 0]
    return get_vertex(segments.vertices, segments.endpoints[first_segment, 0])


@inline_kernel
def _compute_interior_distance(p: Vector, a: Vector, b: Vector, curvature: float) -> float:
    """Compute the squared chord from `p` to the interior of the segment from `a` to `b`.

    The caller covers the endpoints, each of which starts a segment. A distance within the error of
    drawing the arc straight counts as 0, so that features that touch on a map touch here.
    """
    squared_distance = compute_squared_perpendicular_distance(p, a, b, curvature)
    return (
        0.0 if squared_distance <= compute_arc_tolerance(a, b, curvature) ** 2 else squared_distance
    )


@inline_kernel
def _compute_leaf_distance(
    segments_a: SegmentIndex,
    leaf_a: int,
    segments_b: SegmentIndex,
    leaf_b: int,
    best: float,
    early_exit_bound: float,
) -> float:
    """Compute the minimum of `best` and the squared chord between the segments of two leaves."""
    curvature = segments_a.curvature
    for i in range(segments_a.tree.node_ranges[leaf_a, 0], segments_a.tree.node_ranges[leaf_a, 1]):
        a, b = get_endpoints(segments_a, i)
        for k in range(
            segments_b.tree.node_ranges[leaf_b, 0], segments_b.tree.node_ranges[leaf_b, 1]
        ):
            c, d = get_endpoints(segments_b, k)
            best = min(best, compute_squared_chord(a, c))
            best = min(
                best,
                _compute_interior_distance(a, c, d, curvature),
                _compute_interior_distance(c, a, b, curvature),
            )
        if best <= early_exit_bound:
            return best
    if (
        compute_squared_box_distance(
            segments_a.tree.boxes, leaf_a, segments_b.tree.boxes, leaf_b, 0.0
        )
        == 0
    ):
        for i in range(
            segments_a.tree.node_ranges[leaf_a, 0], segments_a.tree.node_ranges[leaf_a, 1]
        ):
            a, b = get_endpoints(segments_a, i)
            for k in range(
                segments_b.tree.node_ranges[leaf_b, 0], segments_b.tree.node_ranges[leaf_b, 1]
            ):
                c, d = get_endpoints(segments_b, k)
                if find_crossing_fraction(a, b, c, d, curvature) >= 0:
                    return 0.0
    return best


@inline_kernel
def _compute_box_width(boxes: Float64Array, node: int) -> float:
    """Compute the longest spatial side of the box of `node`."""
    width: float = max(
        boxes[node, 4] - boxes[node, 0],
        boxes[node, 5] - boxes[node, 1],
        boxes[node, 6] - boxes[node, 2],
    )
    return width


@inline_kernel
def _compute_boundary_distance(
    segments_a: SegmentIndex,
    a: int,
    segments_b: SegmentIndex,
    b: int,
    stack: Int32Array,
    upper_bound: float,
    early_exit_bound: float,
) -> float:
    """Compute the squared chord between the segments of the features `a` and `b`.

    This is a dual-tree traversal that splits the wider node of each pair.
    """
    tree_a = segments_a.tree
    tree_b = segments_b.tree
    best = np.inf
    stack[0] = tree_a.roots[a]
    stack[1] = tree_b.roots[b]
    depth = 2
    while depth and best > early_exit_bound:
        depth -= 2
        node_a = to_int64(stack[depth])
        node_b = to_int64(stack[depth + 1])
        if compute_squared_box_distance(tree_a.boxes, node_a, tree_b.boxes, node_b, 0.0) > min(
            best, upper_bound
        ):
            continue
        right_a = to_int64(tree_a.node_ranges[node_a, 2])
        right_b = to_int64(tree_b.node_ranges[node_b, 2])
        if not (right_a or right_b):
            best = _compute_leaf_distance(
                segments_a, node_a, segments_b, node_b, best, early_exit_bound
            )
            continue
        if right_a and not (
            right_b
            and _compute_box_width(tree_b.boxes, node_b) > _compute_box_width(tree_a.boxes, node_a)
        ):
            closer_pair = (node_a + 1, node_b)
            farther_pair = (right_a, node_b)
        else:
            closer_pair = (node_a, node_b + 1)
            farther_pair = (node_a, right_b)
        to_closer = compute_squared_box_distance(
            tree_a.boxes, closer_pair[0], tree_b.boxes, closer_pair[1], 0.0
        )
        to_farther = compute_squared_box_distance(
            tree_a.boxes, farther_pair[0], tree_b.boxes, farther_pair[1], 0.0
        )
        if to_farther < to_closer:
            closer_pair, farther_pair = farther_pair, closer_pair
        stack[depth], stack[depth + 1] = farther_pair
        stack[depth + 2], stack[depth + 3] = closer_pair
        depth += 4
    return best


@inline_kernel
def _build_ray_frame(p: Vector, sign: float, curvature: float) -> tuple[Vector, Vector, Vector]:
    """Build the vectors across the meridian of `p`, along it, and away from the polar axis.

    The second points north if `sign` is 1, and south if it is -1.
    """
    if not curvature:
        return (1.0, 0.0, 0.0), (0.0, 1.0, 0.0), (0.0, 0.0, 0.0)
    axis_distance = math.sqrt(p[0] * p[0] + p[1] * p[1])
    x, y = (p[0] / axis_distance, p[1] / axis_distance) if axis_distance else (1.0, 0.0)
    normal = -y * sign, x * sign, 0.0
    return normal, cross(compute_surface_normal(p, curvature), normal), (x, y, 0.0)


@inline_kernel
def _contains_point(
    features: FeatureGeometries, feature: int, p: Vector, stack: Int32Array
) -> bool:
    """Check whether a polygon of `feature` contains `p`, by casting a ray to the farther pole.

    Each crossing XORs a hash of its polygon's number into the parity, so that overlapping polygons
    do not cancel.
    """
    segments = features.segments
    tree = segments.tree
    is_northern = features.boxes[feature, 2] + features.boxes[feature, 6] > 0
    sign = -1.0 if is_northern else 1.0
    normal, direction, outward = _build_ray_frame(p, sign, segments.curvature)
    stack[0] = tree.roots[feature]
    depth = 1
    parity_hash = 0
    while depth:
        depth -= 1
        node = stack[depth]
        low = 0.0
        high = 0.0
        for axis in range(3):
            low_corner = (tree.boxes[node, axis] - p[axis]) * normal[axis]
            high_corner = (tree.boxes[node, 4 + axis] - p[axis]) * normal[axis]
            low = low + min(low_corner, high_corner)
            high = high + max(low_corner, high_corner)
        if low > 0 or high < 0:
            continue
        if tree.node_ranges[node, 2]:
            stack[depth] = node + 1
            stack[depth + 1] = tree.node_ranges[node, 2]
            depth += 2
            continue
        for segment in range(tree.node_ranges[node, 0], tree.node_ranges[node, 1]):
            a, b = get_endpoints(segments, segment)
            side_a = dot(subtract_vectors(a, p), normal)
            side_b = dot(subtract_vectors(b, p), normal)
            if (side_a > 0) != (side_b > 0):
                chord = subtract_vectors(b, a)
                fraction = side_a / (side_a - side_b)
                is_ahead = (
                    dot(subtract_vectors(a, p), direction) + fraction * dot(chord, direction) > 0
                )
                if is_ahead and dot(a, outward) + fraction * dot(chord, outward) >= 0:
                    parity_hash ^= hash_int64(features.polygon_ids[segment])
    return parity_hash != 0


@kernel
def _has_path_inside(
    features_a: FeatureGeometries, a: int, features_b: FeatureGeometries, b: int, stack: Int32Array
) -> bool:
    """Check whether a path of feature `a` starts inside feature `b`. `stack` is scratch space."""
    tree = features_a.segments.tree
    stack[0] = tree.roots[a]
    depth = to_int64(features_b.has_area[b])
    while depth:
        depth -= 1
        node = to_int64(stack[depth])
        if compute_squared_box_distance(tree.boxes, node, features_b.boxes, b, np.inf) > 0:
            continue
        if tree.node_ranges[node, 2]:
            stack[depth] = node + 1
            stack[depth + 1] = tree.node_ranges[node, 2]
            depth += 2
            continue
        for segment in range(tree.node_ranges[node, 0], tree.node_ranges[node, 1]):
            if features_a.is_path_start[segment]:
                p = get_endpoints(features_a.segments, segment)[0]
                query = (p[0], p[1], p[2], 0.0)
                is_in_box = compute_squared_distance_to_box(features_b.boxes, b, query, np.inf) == 0
                if is_in_box and _contains_point(features_b, b, p, stack[depth:]):
                    return True
    return False


@kernel
def compute_squared_feature_distance(
    features_a: FeatureGeometries,
    a: int,
    features_b: FeatureGeometries,
    b: int,
    stack: Int32Array,
    upper_bound: float,
    early_exit_bound: float,
) -> float:
    """Compute the squared chord between the features `a` and `b`, or infinity above `upper_bound`.

    The first squared chord of at most `early_exit_bound` is returned instead of the minimum.
    `stack` comes from `allocate_distance_stack`.
    """
    best = compute_squared_chord(_get_first_vertex(features_a, a), _get_first_vertex(features_b, b))
    if best > early_exit_bound:
        search_bound = min(best, upper_bound)
        between_boundaries = _compute_boundary_distance(
            features_a.segments, a, features_b.segments, b, stack, search_bound, early_exit_bound
        )
        best = min(best, between_boundaries)
    may_be_nested = (
        best > early_exit_bound
        and compute_squared_box_distance(features_a.boxes, a, features_b.boxes, b, np.inf) == 0
    )
    if may_be_nested and (
        _has_path_inside(features_a, a, features_b, b, stack)
        or _has_path_inside(features_b, b, features_a, a, stack)
    ):
        return 0.0
    return best if best <= upper_bound else np.inf
