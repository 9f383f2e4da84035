"""Noding: the splitting of lines into segments that meet only at their ends."""

import math
from typing import NamedTuple

import numpy as np

from ...data.arrays import AnyArray, BoolArray, Float64Array, Int32Array
from ...errors import DataError
from ...formatting import mention_option
from ...runtime import Progress, run_in_chunks
from ..bvh import compute_squared_box_distance, find_next_leaf_for_box
from ..jit import inline_kernel, kernel, to_int64
from ..kd_tree import TraversalStack, create_traversal_stack, start_traversal
from ..point_set import PointSet, hash_rows
from ..segments import (
    SegmentIndex,
    compute_segment_boxes,
    compute_squared_chord,
    compute_squared_distance_to_segment,
    find_crossing_fraction,
    get_endpoints,
    get_vertex,
    index_segments,
    interpolate_positions,
    locate_on_segment,
    to_vertices,
)
from ..surfaces import Surface
from ..wkb_paths import LINE_TYPE_CODE, Paths

# For touches and crossings separately. Streets have a few, and GPS tracks have thousands.
_MAX_CONTACTS_PER_SEGMENT = 20
# An interior vertex within this fraction of the tolerance of a line crosses or touches it.
_INTERIOR_TOLERANCE_FACTOR = 1e-3


class NodedLines(NamedTuple):
    """The segments that result from noding."""

    segments: SegmentIndex  # Their vertices are the junctions.
    line_rows: Int32Array  # By segment: the row of its line.
    crossing_count: int  # Of lines that cross without a shared vertex.


class _Contacts(NamedTuple):
    """Touches of a segment by a vertex, or crossings of a segment by another segment."""

    segments: Int32Array
    partners: Int32Array  # The vertex of a touch, or the other segment of a crossing.
    fractions: (
        Float64Array  # (contacts, 2): along the segment and, for a crossing, along the partner.
    )

    def take(self, indices: AnyArray) -> _Contacts:
        return _Contacts(self.segments[indices], self.partners[indices], self.fractions[indices])


def _allocate_contacts(capacity: int) -> _Contacts:
    return _Contacts(
        np.empty(capacity, np.int32), np.empty(capacity, np.int32), np.empty((capacity, 2))
    )


def _concatenate_contacts(chunks: dict[int, _Contacts]) -> _Contacts:
    """Concatenate the values of `chunks` in the order of their keys."""
    columns = zip(*(chunks[start] for start in sorted(chunks)), strict=True)
    return _Contacts(*map(np.concatenate, columns))


def node_lines(
    paths: Paths,
    surface: Surface,
    tolerance: float | None,
    join_crossings: bool,
    progress: Progress,
) -> NodedLines | None:
    """Split the lines of `paths` into connected segments, or return None if all have zero length.

    Lines join at shared vertices. Unless `tolerance` is None, an endpoint also joins the lines
    within `tolerance` of it, and `join_crossings` joins lines wherever they cross. `paths` must be
    in the coordinates of `surface`.
    """
    vertices, junctions = _deduplicate_vertices(
        to_vertices(PointSet(paths.x, paths.y, surface), progress)
    )
    path_indices = np.repeat(np.arange(len(paths.rows)), np.diff(paths.starts))
    is_segment = (path_indices[:-1] == path_indices[1:]) & (junctions[:-1] != junctions[1:])
    start_vertices = np.flatnonzero(
        is_segment & (paths.type_codes[path_indices[:-1]] == LINE_TYPE_CODE)
    )
    if not len(start_vertices):
        return None
    ends = np.column_stack([junctions[start_vertices], junctions[start_vertices + 1]])
    segments = index_segments(vertices, ends, np.array([len(ends)]), surface.curvature, progress)
    line_rows = paths.rows[path_indices[start_vertices]][segments.tree.order]

    if tolerance is None:
        return NodedLines(segments, line_rows, 0)
    vertex_tolerances = np.full(len(vertices), -1.0)
    vertex_tolerances[ends] = tolerance * _INTERIOR_TOLERANCE_FACTOR
    line_paths = np.flatnonzero(paths.type_codes == LINE_TYPE_CODE)
    vertex_tolerances[junctions[paths.starts[line_paths]]] = tolerance
    vertex_tolerances[junctions[paths.starts[line_paths + 1] - 1]] = tolerance
    touches, crossings = _find_contacts(segments, vertex_tolerances, join_crossings, progress)
    is_endpoint = vertex_tolerances[touches.partners] == tolerance
    crossing_count = _count_unnoded_crossings(segments, touches, is_endpoint, crossings, tolerance)
    if not join_crossings:
        touches = touches.take(is_endpoint)
        crossings = _allocate_contacts(0)
    if len(touches.segments) or len(crossings.segments):
        segments, line_rows = _split_segments(segments, line_rows, touches, crossings, progress)
    return NodedLines(segments, line_rows, crossing_count)


def _deduplicate_vertices(vertices: Float64Array) -> tuple[Float64Array, Int32Array]:
    """Find the unique `vertices` in order of first occurrence, and the inverse indices."""
    order = np.argsort(hash_rows(*vertices.T))
    sorted_vertices = vertices.take(order, axis=0)
    differs_from_previous = (sorted_vertices[1:] != sorted_vertices[:-1]).any(axis=1)
    starts = np.flatnonzero(np.append(True, differs_from_previous))
    first_occurrences = np.empty(len(order), np.int64)
    first_occurrences[order] = np.repeat(
        np.minimum.reduceat(order, starts), np.diff(starts, append=len(order))
    )
    is_first = first_occurrences == np.arange(len(order))
    inverse = (np.cumsum(is_first, dtype=np.int32) - 1)[first_occurrences]
    return vertices.compress(is_first, axis=0), inverse


def _find_contacts(
    segments: SegmentIndex,
    vertex_tolerances: Float64Array,
    require_all_crossings: bool,
    progress: Progress,
) -> tuple[_Contacts, _Contacts]:
    """Find the vertices within `vertex_tolerances` of a segment, and the segments that cross."""
    boxes = compute_segment_boxes(
        segments.vertices, segments.endpoints, segments.curvature, progress
    )
    boxes += vertex_tolerances.max() * np.array([-1, -1, -1, 0, 1, 1, 1, 0])
    touch_chunks: dict[int, _Contacts] = {}
    crossing_chunks: dict[int, _Contacts] = {}

    def search_chunk(start: int, stop: int) -> None:
        capacity = _MAX_CONTACTS_PER_SEGMENT * max(stop - start, 8192)
        touches = _allocate_contacts(capacity)
        crossings = _allocate_contacts(capacity)
        touch_count, crossing_count = _collect_contacts(
            segments,
            boxes,
            vertex_tolerances,
            create_traversal_stack(),
            touches,
            crossings,
            start,
            stop,
        )
        if touch_count == capacity or (crossing_count == capacity and require_all_crossings):
            raise DataError(
                f"{mention_option('network')}: these lines meet over {_MAX_CONTACTS_PER_SEGMENT} "
                "times "
                "in each segment, as tracks do and streets do not: choose another layer."
            )
        touch_chunks[start] = touches.take(np.arange(touch_count))
        crossing_chunks[start] = crossings.take(np.arange(crossing_count))

    run_in_chunks(
        search_chunk, len(segments.endpoints), progress, min_chunk_size=8192, max_chunk_size=8192
    )
    touches = _concatenate_contacts(touch_chunks)
    crossings = _concatenate_contacts(crossing_chunks)
    pair_keys = touches.segments.astype(np.int64) << 32 | touches.partners
    _, unique_indices = np.unique(pair_keys, return_index=True)
    return touches.take(unique_indices), crossings


def _compute_contact_positions(segments: SegmentIndex, contacts: _Contacts) -> Float64Array:
    starts, ends = segments.vertices[segments.endpoints[contacts.segments].T]
    return interpolate_positions(starts, ends, contacts.fractions[:, 0], segments.curvature)


def _count_unnoded_crossings(
    segments: SegmentIndex,
    touches: _Contacts,
    is_endpoint: BoolArray,
    crossings: _Contacts,
    tolerance: float,
) -> int:
    """Count the positions where lines cross without a shared vertex.

    `is_endpoint` is indexed like `touches`. A line that overshoots another by at most `tolerance`
    is joined to it, and is not counted.
    """
    positions = _compute_contact_positions(segments, crossings)
    is_unnoded = np.ones(len(crossings.segments), np.bool_)
    for segment_indices in (crossings.segments, crossings.partners):
        for end_vertices in segments.endpoints[segment_indices].T:
            distances = np.linalg.norm(segments.vertices[end_vertices] - positions, axis=1)
            is_unnoded &= ~((distances <= tolerance) & np.isin(end_vertices, touches.partners))
    return int(is_unnoded.sum()) + len(np.unique(touches.partners[~is_endpoint]))


def _split_segments(
    segments: SegmentIndex,
    line_rows: Int32Array,
    touches: _Contacts,
    crossings: _Contacts,
    progress: Progress,
) -> tuple[SegmentIndex, Int32Array]:
    """Split `segments` at a new junction for each contact, and return them with their line rows.

    A short extra segment connects the junction of each touch to the touching vertex.
    """
    touch_positions = _compute_contact_positions(segments, touches)
    crossing_positions = _compute_contact_positions(segments, crossings)
    touch_junctions = len(segments.vertices) + np.arange(len(touch_positions))
    crossing_junctions = (
        len(segments.vertices) + len(touch_junctions) + np.arange(len(crossing_positions))
    )
    segment_ids = np.arange(len(line_rows))
    parent_segments = np.concatenate(
        [segment_ids, touches.segments, crossings.segments, crossings.partners, segment_ids]
    )
    junctions = np.concatenate(
        [
            segments.endpoints[:, 0],
            touch_junctions,
            crossing_junctions,
            crossing_junctions,
            segments.endpoints[:, 1],
        ]
    )
    fractions = np.concatenate(
        [0 * segment_ids, touches.fractions[:, 0], *crossings.fractions.T, 0 * segment_ids + 1]
    )
    order = np.lexsort((fractions, parent_segments))
    parent_segments = parent_segments[order]
    junctions = junctions[order]
    start_indices = np.flatnonzero(parent_segments[:-1] == parent_segments[1:])
    ends = np.array(
        [
            np.append(junctions[start_indices], touch_junctions),
            np.append(junctions[start_indices + 1], touches.partners),
        ]
    )
    line_rows = line_rows[np.append(parent_segments[start_indices], touches.segments)]
    split_segments = index_segments(
        np.concatenate([segments.vertices, touch_positions, crossing_positions]),
        np.ascontiguousarray(ends.T, np.int32),
        np.array([len(line_rows)]),
        segments.curvature,
        progress,
    )
    return split_segments, line_rows[split_segments.tree.order]


@inline_kernel
def _append_contact(
    contacts: _Contacts, count: int, segment: int, partner: int, fraction: float
) -> int:
    """Write a contact at index `count` unless `contacts` is full, and return the new count."""
    if count == len(contacts.segments):
        return count
    contacts.segments[count] = segment
    contacts.partners[count] = partner
    contacts.fractions[count, 0] = fraction
    return count + 1


@inline_kernel
def _to_arc_fraction(segments: SegmentIndex, segment: int, chord_fraction: float) -> float:
    """Convert a fraction of the chord of `segment` to a fraction of its arc length."""
    a, b = get_endpoints(segments, segment)
    p = (
        a[0] + chord_fraction * (b[0] - a[0]),
        a[1] + chord_fraction * (b[1] - a[1]),
        a[2] + chord_fraction * (b[2] - a[2]),
    )
    if not segments.curvature:
        return chord_fraction
    scale = 1 / (segments.curvature * math.sqrt(compute_squared_chord(p, (0.0, 0.0, 0.0))))
    return locate_on_segment((p[0] * scale, p[1] * scale, p[2] * scale), a, b, segments.curvature)


@kernel
def _collect_contacts(
    segments: SegmentIndex,
    boxes: Float64Array,
    vertex_tolerances: Float64Array,
    stack: TraversalStack,
    touches: _Contacts,
    crossings: _Contacts,
    start: int,
    stop: int,
) -> tuple[int, int]:
    """Write the `touches` and `crossings` of the segments `start:stop`, and return their counts.

    Contacts beyond the capacity of either are dropped. `boxes` is indexed by segment, and must be
    padded by the largest of `vertex_tolerances`.
    """
    tree = segments.tree
    ends = segments.endpoints
    curvature = segments.curvature
    touch_count = 0
    crossing_count = 0
    for segment in range(start, stop):
        a, b = get_endpoints(segments, segment)
        depth = start_traversal(stack, 0)
        while True:
            leaf, depth = find_next_leaf_for_box(tree, stack, depth, boxes, segment, 0.0, 0.0)
            if leaf < 0:
                break
            for candidate in range(tree.node_ranges[leaf, 0], tree.node_ranges[leaf, 1]):
                if compute_squared_box_distance(boxes, candidate, boxes, segment, 0.0) > 0:
                    continue
                has_distinct_ends = True
                for vertex in (to_int64(ends[candidate, 0]), to_int64(ends[candidate, 1])):
                    p = get_vertex(segments.vertices, vertex)
                    if vertex == ends[segment, 0] or vertex == ends[segment, 1]:
                        has_distinct_ends = False
                    elif (
                        compute_squared_distance_to_segment(p, a, b, curvature)
                        <= vertex_tolerances[vertex] ** 2
                    ):
                        fraction = locate_on_segment(p, a, b, curvature)
                        touch_count = _append_contact(
                            touches, touch_count, segment, vertex, fraction
                        )
                c, d = get_endpoints(segments, candidate)
                fraction = (
                    find_crossing_fraction(a, b, c, d, curvature)
                    if has_distinct_ends and candidate < segment
                    else -1.0
                )
                if fraction >= 0 and crossing_count < len(crossings.segments):
                    candidate_fraction = max(find_crossing_fraction(c, d, a, b, curvature), 0.0)
                    crossings.fractions[crossing_count, 1] = _to_arc_fraction(
                        segments, candidate, candidate_fraction
                    )
                    arc_fraction = _to_arc_fraction(segments, segment, fraction)
                    crossing_count = _append_contact(
                        crossings, crossing_count, segment, candidate, arc_fraction
                    )
    return touch_count, crossing_count
