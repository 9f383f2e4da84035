"""Segments in Cartesian space: straight on the plane, and great-circle arcs on the sphere.

The same formulas apply to both. They take the surface's curvature, which is 0 on the plane.
"""

import math
from typing import NamedTuple

import numpy as np

from ..data.arrays import AnyArray, Float64Array, Int32Array, Int64Array
from ..runtime import Progress, run_in_chunks
from .bvh import index_boxes
from .jit import inline_kernel, kernel
from .kd_tree import KDForest
from .point_set import PointSet

Vector = tuple[float, float, float]

_MAX_SERIES_ANGLE = 3e-4  # In radians. Up to it, two terms of a sine are exact to rounding.


class SegmentIndex(NamedTuple):
    """Indexed segments, numbered in tree order. `tree.order` maps them to their input indices."""

    vertices: Float64Array  # (vertices, 3)
    endpoints: Int32Array  # (segments, 2): two vertex indices, which may be equal.
    curvature: float
    tree: KDForest


def to_vertices(points: PointSet, progress: Progress) -> Float64Array:
    """Convert `points` to Cartesian vertices of shape (n, 3)."""
    coords = points.to_cartesian(np.arange(len(points), dtype=np.int32), progress)
    return np.ascontiguousarray(coords[:3, : len(points)].T)


def index_segments(
    vertices: Float64Array,
    endpoints: Int32Array,
    group_sizes: AnyArray,
    curvature: float,
    progress: Progress,
) -> SegmentIndex:
    """Build a tree for each consecutive group of segments, as sized by `group_sizes`."""
    boxes = compute_segment_boxes(vertices, endpoints, curvature, progress)
    order = np.arange(len(endpoints), dtype=np.int32)
    tree = index_boxes(boxes, order, group_sizes, None, progress)
    return SegmentIndex(vertices, endpoints.take(tree.order, axis=0), curvature, tree)


def compute_segment_boxes(
    vertices: Float64Array, endpoints: Int32Array, curvature: float, progress: Progress
) -> Float64Array:
    """Compute the bounding box of each segment, as rows like those of `KDForest.boxes`."""
    boxes = np.empty((len(endpoints), 8))

    def fill_chunk(start: int, stop: int) -> None:
        _write_segment_boxes(vertices, endpoints[start:stop], curvature, boxes[start:stop])

    run_in_chunks(fill_chunk, len(endpoints), progress)
    return boxes


def interpolate_positions(
    starts: Float64Array, ends: Float64Array, fractions: Float64Array, curvature: float
) -> Float64Array:
    """Interpolate positions (n, 3) on the surface, at `fractions` from `starts` to `ends`."""
    positions = np.empty((len(fractions), 3))
    _write_interpolations(starts, ends, np.ascontiguousarray(fractions), curvature, positions)
    return positions


def sample_segments(
    starts: Float64Array,
    ends: Float64Array,
    sample_starts: Int64Array,
    curvature: float,
    progress: Progress,
) -> Float64Array:
    """Sample each segment evenly from end to end, and return coordinates of shape (3, samples).

    Segment `i` has the samples `sample_starts[i]:sample_starts[i + 1]`, which are at least two.
    """
    coords = np.empty((3, sample_starts[-1]))

    def sample_chunk(start: int, stop: int) -> None:
        _write_samples(
            starts[start:stop], ends[start:stop], sample_starts[start:], curvature, coords
        )

    run_in_chunks(sample_chunk, len(starts), progress)
    return coords


@inline_kernel
def get_vertex(vertices: Float64Array, index: int) -> Vector:
    return vertices[index, 0], vertices[index, 1], vertices[index, 2]


@inline_kernel
def get_endpoints(segments: SegmentIndex, segment: int) -> tuple[Vector, Vector]:
    vertices = segments.vertices
    endpoints = segments.endpoints
    return get_vertex(vertices, endpoints[segment, 0]), get_vertex(vertices, endpoints[segment, 1])


@inline_kernel
def subtract_vectors(a: Vector, b: Vector) -> Vector:
    return a[0] - b[0], a[1] - b[1], a[2] - b[2]


@inline_kernel
def dot(a: Vector, b: Vector) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@inline_kernel
def compute_squared_chord(a: Vector, b: Vector) -> float:
    """Compute the squared Euclidean distance between `a` and `b`."""
    return dot(subtract_vectors(a, b), subtract_vectors(a, b))


@inline_kernel
def cross(a: Vector, b: Vector) -> Vector:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]


@inline_kernel
def compute_surface_normal(p: Vector, curvature: float) -> Vector:
    """Compute the upward unit normal of the surface at `p`."""
    return p[0] * curvature, p[1] * curvature, p[2] * curvature if curvature else 1.0


@inline_kernel
def compute_left_normal(a: Vector, b: Vector, curvature: float) -> Vector:
    """Compute the left normal of the segment from `a` to `b`, about as long as the segment."""
    return cross(compute_surface_normal(a, curvature), subtract_vectors(b, a))


@inline_kernel
def _project_on_tangent(p: Vector, origin: Vector, direction: Vector, curvature: float) -> float:
    """Project `p - origin` on the part of `direction` that is tangent to the surface at `origin`.

    The result is positive if `p` lies ahead of `origin`.
    """
    offset = subtract_vectors(p, origin)
    radial_term = dot(offset, origin) * curvature * (dot(direction, origin) * curvature)
    return dot(offset, direction) - radial_term


@inline_kernel
def _has_interior_projection(p: Vector, a: Vector, b: Vector, curvature: float) -> bool:
    """Check whether the perpendicular from `p` meets the segment strictly between `a` and `b`."""
    direction = subtract_vectors(b, a)
    return (
        _project_on_tangent(p, a, direction, curvature) > 0
        and _project_on_tangent(p, b, direction, curvature) < 0
    )


@inline_kernel
def compute_squared_perpendicular_distance(
    p: Vector, a: Vector, b: Vector, curvature: float
) -> float:
    """Compute the squared chord from `p` to its projection on the segment from `a` to `b`.

    Returns infinity if the projection is not strictly between the endpoints.
    """
    if not _has_interior_projection(p, a, b, curvature):
        return np.inf
    normal = compute_left_normal(a, b, curvature)
    lateral_offset = dot(subtract_vectors(p, a), normal)
    squared_offset = lateral_offset / dot(normal, normal) * lateral_offset
    cosine = math.sqrt(max(1 - squared_offset * curvature * curvature, 0.0))
    return 2 * squared_offset / (1 + cosine)


@inline_kernel
def compute_squared_distance_to_segment(p: Vector, a: Vector, b: Vector, curvature: float) -> float:
    """Compute the squared chord from `p` to the nearest point of the segment from `a` to `b`."""
    return min(
        compute_squared_perpendicular_distance(p, a, b, curvature),
        compute_squared_chord(p, a),
        compute_squared_chord(p, b),
    )


@inline_kernel
def locate_on_segment(p: Vector, a: Vector, b: Vector, curvature: float) -> float:
    """Locate the segment's point nearest to `p`, as a fraction from 0 at `a` to 1 at `b`."""
    left_normal = compute_left_normal(a, b, curvature)
    surface_normal = compute_surface_normal(a, curvature)
    if not _has_interior_projection(p, a, b, curvature):
        return 1.0 if compute_squared_chord(p, b) < compute_squared_chord(p, a) else 0.0
    tangent = cross(left_normal, surface_normal)
    length = math.sqrt(dot(left_normal, left_normal))
    offset = dot(subtract_vectors(p, a), tangent) / length
    if curvature:  # Both become angles.
        offset = math.atan2(offset, dot(p, surface_normal))
        length = math.atan2(length, dot(b, surface_normal))
    return min(offset / length, 1.0)


@inline_kernel
def find_crossing_fraction(a: Vector, b: Vector, c: Vector, d: Vector, curvature: float) -> float:
    """Find the fraction of the chord from `a` to `b` at which the segment `c`-`d` crosses it.

    Returns -1 if they do not cross. An endpoint on the other segment is not a crossing.
    """
    ab_normal = compute_left_normal(a, b, curvature)
    cd_normal = compute_left_normal(c, d, curvature)
    c_side = dot(subtract_vectors(c, a), ab_normal)
    d_side = dot(subtract_vectors(d, a), ab_normal)
    a_side = dot(subtract_vectors(a, c), cd_normal)
    b_side = dot(subtract_vectors(b, c), cd_normal)
    if min(c_side, -d_side, -a_side, b_side) <= 0 and max(c_side, -d_side, -a_side, b_side) >= 0:
        return -1.0
    # For disjoint collinear segments, rounding errors make the signs arbitrary.
    direction = subtract_vectors(b, a)
    c_offset = dot(subtract_vectors(c, a), direction)
    d_offset = dot(subtract_vectors(d, a), direction)
    overlaps = max(c_offset, d_offset) >= 0 and min(c_offset, d_offset) <= dot(direction, direction)
    return a_side / (a_side - b_side) if overlaps else -1.0


@inline_kernel
def compute_arc_tolerance(a: Vector, b: Vector, curvature: float) -> float:
    """Compute how far a segment that is straight on a map may deviate from its arc.

    It is 1 mm for a segment of 100 m, and at most 1 m.
    """
    return min(compute_squared_chord(a, b) * curvature / 2, 1.0)


@kernel
def _write_segment_boxes(
    vertices: Float64Array, endpoints: Int32Array, curvature: float, boxes: Float64Array
) -> None:
    """Write `boxes`, per segment, with a margin for the arc's sagitta and its tolerance."""
    for segment in range(len(endpoints)):
        a = get_vertex(vertices, endpoints[segment, 0])
        b = get_vertex(vertices, endpoints[segment, 1])
        margin = compute_squared_chord(a, b) * curvature / 4 + compute_arc_tolerance(
            a, b, curvature
        )
        for axis in range(3):
            boxes[segment, axis] = min(a[axis], b[axis]) - margin
            boxes[segment, 4 + axis] = max(a[axis], b[axis]) + margin
        boxes[segment, 3] = boxes[segment, 7] = 0.0


@inline_kernel
def _interpolate_position(a: Vector, b: Vector, fraction: float, curvature: float) -> Vector:
    """Interpolate the position on the surface at `fraction` from `a` to `b`."""
    chord = subtract_vectors(b, a)
    angle = math.sqrt(dot(chord, chord)) * curvature
    remainder = 1 - fraction
    if angle < _MAX_SERIES_ANGLE:
        chord_weight = fraction * (1 + (1 - fraction * fraction) * angle * angle / 6)
        lift = fraction * remainder * angle * angle / 2
    else:
        angle = 2 * math.asin(min(angle / 2, 1.0))
        chord_weight = math.sin(fraction * angle) / math.sin(angle)
        lift = math.sin(remainder * angle) / math.sin(angle) + chord_weight - 1
    return (
        a[0] + (chord[0] * chord_weight + a[0] * lift),
        a[1] + (chord[1] * chord_weight + a[1] * lift),
        a[2] + (chord[2] * chord_weight + a[2] * lift),
    )


@kernel
def _write_interpolations(
    starts: Float64Array,
    ends: Float64Array,
    fractions: Float64Array,
    curvature: float,
    positions: Float64Array,
) -> None:
    """Write `positions` for `interpolate_positions`."""
    for i in range(len(fractions)):
        positions[i, 0], positions[i, 1], positions[i, 2] = _interpolate_position(
            get_vertex(starts, i), get_vertex(ends, i), fractions[i], curvature
        )


@kernel
def _write_samples(
    starts: Float64Array,
    ends: Float64Array,
    sample_starts: Int64Array,
    curvature: float,
    coords: Float64Array,
) -> None:
    """Write `coords` for `sample_segments`."""
    for i in range(len(starts)):
        step_count = sample_starts[i + 1] - sample_starts[i] - 1
        for step in range(step_count + 1):
            sample = sample_starts[i] + step
            coords[0, sample], coords[1, sample], coords[2, sample] = _interpolate_position(
                get_vertex(starts, i), get_vertex(ends, i), step / step_count, curvature
            )
