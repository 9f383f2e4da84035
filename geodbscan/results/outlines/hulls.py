"""Rolling-disk hulls of clusters, each traced in a local planar frame.

A disk rolls around the members, on the outside and in every void that it fits. The outline follows
the members that it touches, offset by a margin. The path of its center is the boundary of the union
of equal circles around the members, so it is computed per circle, as the arcs that no other circle
covers. The resulting rings never cross or touch. A very large disk yields the convex hull.

Lengths are in cell widths. The members of a cell are reduced to the corners of their bounding
octagon.
"""

import copy
import math
from typing import NamedTuple

import numpy as np

from ...data.arrays import Float64Array, Int32Array, Int64Array
from ...engine.jit import inline_kernel, kernel, to_int64
from ...engine.simd import hash_int64
from ...runtime import Progress
from ..clusters import ClusterMembership, run_in_cluster_chunks

MAX_DIAMETER_CELLS = 100  # The maximum diameter of a cluster, in cells.
# A smaller disk could intrude past the margin between two corners of an octagon.
DISK_RADIUS_CELLS = 2.5

# Slightly reduced, to avoid ties everywhere on a lattice whose spacing equals the radius.
_CONCAVE_RADIUS = DISK_RADIUS_CELLS * 0.999
_CONVEX_RADIUS = 1e8
_GRID_PADDING = 6
_GRID_SIZE = MAX_DIAMETER_CELLS + 2 + 2 * _GRID_PADDING
_SQRT_HALF = math.sqrt(0.5)
# A prime above the maximum number of occupied cells, to visit them all in a scattered order.
_SCATTER_STRIDE = 10_427


def _compute_cell_offsets(radius: int) -> Int64Array:
    """Compute the flat offsets of the cells within `radius` columns and rows, nearest first."""
    columns, rows = np.mgrid[-radius : radius + 1, -radius : radius + 1].reshape(2, -1)
    order = np.argsort(columns**2 + rows**2, kind="stable")
    return np.array((columns * _GRID_SIZE + rows)[order], np.int64)


_NEIGHBOR_OFFSETS = _compute_cell_offsets(5)
_DISK_CENTER_OFFSETS = _compute_cell_offsets(3)[::-1].copy()


class LocalFrames(NamedTuple):
    """The local planar frame of each cluster.

    On the sphere, a frame is the azimuthal equal-area projection about the cluster's center.
    """

    centers: Float64Array  # (3, clusters)
    east_axes: Float64Array  # (3, clusters)
    north_axes: Float64Array  # (3, clusters)
    curvature: float  # The inverse of the squared diameter of the sphere, or 0 on the plane.
    cell_widths: Float64Array  # By cluster.
    margins: Float64Array  # By cluster.


class OutlineRings(NamedTuple):
    """Closed rings as a ragged array: ring `r` has the vertices `starts[r] : starts[r + 1]`."""

    x: Float64Array
    y: Float64Array
    starts: Int64Array
    clusters: Int32Array  # By ring.

    @property
    def sizes(self) -> Int64Array:
        return np.diff(self.starts)

    def take(self, indices: Int64Array) -> OutlineRings:
        sizes = self.sizes[indices]
        starts = np.append(0, np.cumsum(sizes))
        vertices = np.arange(starts[-1]) + np.repeat(self.starts[indices] - starts[:-1], sizes)
        return OutlineRings(self.x[vertices], self.y[vertices], starts, self.clusters[indices])


def concatenate_rings(*parts: OutlineRings) -> OutlineRings:
    """Concatenate zero or more collections of rings."""

    def concatenate_field(field: str, dtype: type) -> np.ndarray:
        return np.concatenate([np.empty(0, dtype), *(getattr(part, field) for part in parts)])

    return OutlineRings(
        concatenate_field("x", float),
        concatenate_field("y", float),
        np.append(0, np.cumsum(concatenate_field("sizes", np.int64))),
        concatenate_field("clusters", np.int32),
    )


class _OctagonCorners(NamedTuple):
    """The corners of the bounding octagons of one cluster. Each occupied cell has a slot."""

    slots: Int32Array  # By cell: its slot, or -1. All -1 between clusters.
    cells: Int32Array  # By slot.
    supports: Float64Array  # (slots, 8): the maximum projection of the members onto each direction.
    starts: Int32Array  # By slot: the index of its first corner.
    u: Float64Array  # By corner.
    v: Float64Array


class _BoundaryArcs(NamedTuple):
    """The uncovered arcs of the circles around the corners, each counterclockwise."""

    starts: Int32Array  # By corner: the index of its first arc.
    ends: (
        Float64Array  # (arcs, 4): the unit vectors from the corner to the start and end of the arc.
    )
    links: Int32Array  # (arcs, 2): the corners of the previous and the next arc.


def trace_rings(
    members: ClusterMembership,
    coords: Float64Array,
    frames: LocalFrames,
    concave: bool,
    progress: Progress,
) -> OutlineRings:
    """Trace the rings of all clusters, in frame coordinates and sorted by cluster.

    Shells are counterclockwise, and holes are clockwise.
    """
    chunks = {}
    max_corner_counts = np.minimum(4 * members.sizes, 8 * _GRID_SIZE**2)

    def trace_chunk(start: int, stop: int) -> None:
        corner_capacity = max_corner_counts[start:stop].max() + 1
        corners = _OctagonCorners(
            np.full(_GRID_SIZE**2, -1, np.int32),
            np.empty(corner_capacity, np.int32),
            np.empty((corner_capacity, 8)),
            np.empty(corner_capacity, np.int32),
            np.empty(corner_capacity),
            np.empty(corner_capacity),
        )
        # Arcs are the half-edges of a planar graph, so there are at most six per corner.
        arcs = _BoundaryArcs(
            np.empty(corner_capacity, np.int32),
            np.empty((8 * corner_capacity, 4)),
            np.empty((8 * corner_capacity, 2), np.int32),
        )
        max_total_corners = max_corner_counts[start:stop].sum()
        x, y = np.empty((2, 18 * max_total_corners))
        ring_capacity = 3 * max_total_corners
        rings = OutlineRings(
            x, y, np.zeros(ring_capacity + 1, np.int64), np.empty(ring_capacity, np.int32)
        )
        radius = _CONCAVE_RADIUS if concave else _CONVEX_RADIUS
        ring_count = _trace_rings(
            members, coords, frames, radius, corners, arcs, rings, start, stop
        )
        vertex_count = rings.starts[ring_count]
        traced_rings = OutlineRings(
            x[:vertex_count],
            y[:vertex_count],
            rings.starts[: ring_count + 1],
            rings.clusters[:ring_count],
        )
        chunks[start] = copy.deepcopy(traced_rings)  # Views would keep the whole buffers alive.

    run_in_cluster_chunks(members, trace_chunk, progress)
    return concatenate_rings(*(chunks[start] for start in sorted(chunks)))


@inline_kernel
def _get_direction(k: int) -> tuple[float, float]:
    """Get the unit vector at `k` times 45° counterclockwise from east."""
    cosines = (1.0, _SQRT_HALF, 0.0, -_SQRT_HALF, -1.0, -_SQRT_HALF, 0.0, _SQRT_HALF)
    return cosines[k & 7], cosines[(k - 2) & 7]


@inline_kernel
def _bin_members(
    members: ClusterMembership,
    coords: Float64Array,
    frames: LocalFrames,
    cluster: int,
    corners: _OctagonCorners,
) -> int:
    """Write `slots`, `cells` and `supports` of `corners`, and return the number of slots."""
    slot_count = 0
    cells_per_unit = 1 / frames.cell_widths[cluster]
    for point in range(members.starts[cluster], members.starts[cluster + 1]):
        u = v = 0.0
        squared_distance = 0.0
        for axis in range(3):
            offset = coords[axis, point] - frames.centers[axis, cluster]
            u += offset * frames.east_axes[axis, cluster]
            v += offset * frames.north_axes[axis, cluster]
            squared_distance += offset * offset
        scale = cells_per_unit / math.sqrt(max(1 - squared_distance * frames.curvature, 1e-12))
        u, v = u * scale, v * scale
        column = min(max(int(u + _GRID_SIZE / 2), _GRID_PADDING), _GRID_SIZE - _GRID_PADDING - 1)
        row = min(max(int(v + _GRID_SIZE / 2), _GRID_PADDING), _GRID_SIZE - _GRID_PADDING - 1)
        cell = column * _GRID_SIZE + row
        if corners.slots[cell] < 0:
            corners.slots[cell] = slot_count
            corners.cells[slot_count] = cell
            for k in range(8):
                corners.supports[slot_count, k] = -np.inf
            slot_count += 1
        slot = corners.slots[cell]
        for k in range(8):
            east, north = _get_direction(k)
            corners.supports[slot, k] = max(corners.supports[slot, k], u * east + v * north)
    return slot_count


@inline_kernel
def _find_corners(corners: _OctagonCorners, slot_count: int) -> None:
    """Write `starts`, `u` and `v` of `corners`.

    Coincident corners are merged, so a cell with one member has one corner.
    """
    corner_count = 0
    for slot in range(slot_count):
        corners.starts[slot] = corner_count
        for k in range(8):
            ax, ay = _get_direction(k)
            bx, by = _get_direction(k + 1)
            a, b = corners.supports[slot, k], corners.supports[slot, (k + 1) & 7]
            u, v = (a * by - b * ay) / _SQRT_HALF, (b * ax - a * bx) / _SQRT_HALF
            is_distinct = True
            for previous in range(corners.starts[slot], corner_count):
                is_distinct &= abs(u - corners.u[previous]) + abs(v - corners.v[previous]) > 1e-3
            if is_distinct:
                # Jitter far below the margin keeps three circles from meeting in one point.
                jitter_bits = hash_int64(hash_int64(8 * corners.cells[slot] + k))
                corners.u[corner_count] = u + (jitter_bits & 0xFFFFF) * 1e-10
                corners.v[corner_count] = v + (jitter_bits >> 20 & 0xFFFFF) * 1e-10
                corner_count += 1
    corners.starts[slot_count] = corner_count


@inline_kernel
def _is_interior_cell(slots: Int32Array, cell: int) -> bool:
    """Check whether each cell from which the disk could touch `cell` is occupied or next to one."""
    for offset in _DISK_CENTER_OFFSETS:
        i = cell + offset
        max_slot = max(
            slots[i], slots[i - 1], slots[i + 1], slots[i - _GRID_SIZE], slots[i + _GRID_SIZE]
        )
        if max_slot < 0:
            return False
    return True


@inline_kernel
def _contains_direction(arcs: _BoundaryArcs, arc: int, u: float, v: float) -> bool:
    """Check whether the direction (`u`, `v`) lies within the angular range of `arc`."""
    ends = arcs.ends
    is_after_start = ends[arc, 0] * v > ends[arc, 1] * u
    is_before_end = u * ends[arc, 3] > v * ends[arc, 2]
    if ends[arc, 0] * ends[arc, 3] > ends[arc, 1] * ends[arc, 2]:  # The arc spans less than 180°.
        return bool(is_after_start and is_before_end)
    return bool(is_after_start or is_before_end)


@inline_kernel
def _copy_arc(arcs: _BoundaryArcs, source: int, target: int) -> None:
    for k in range(4):
        arcs.ends[target, k] = arcs.ends[source, k]
    for k in range(2):
        arcs.links[target, k] = arcs.links[source, k]


@inline_kernel
def _clip_arcs(
    corners: _OctagonCorners,
    arcs: _BoundaryArcs,
    corner: int,
    neighbor: int,
    radius: float,
    arc_count: int,
) -> int:
    """Remove what the circle of `neighbor` covers from the arcs of `corner`.

    Those must be the last of the `arc_count` arcs. Return the new arc count.
    """
    u, v = corners.u[neighbor] - corners.u[corner], corners.v[neighbor] - corners.v[corner]
    squared_distance = u * u + v * v
    ends = arcs.ends
    links = arcs.links
    if neighbor == corner or squared_distance >= 4 * radius * radius:
        return arc_count
    threshold = squared_distance / (2 * radius)
    for arc in range(arc_count - 1, arcs.starts[corner] - 1, -1):
        is_start_covered = ends[arc, 0] * u + ends[arc, 1] * v > threshold
        is_end_covered = ends[arc, 2] * u + ends[arc, 3] * v > threshold
        # The arcs that will start and end on the circle of `neighbor`, or -1.
        outgoing_arc = arc
        incoming_arc = arc
        if links[arc, 0] == corner:  # Still the whole circle.
            pass
        elif is_start_covered and is_end_covered:
            if not _contains_direction(arcs, arc, -u, -v):
                arc_count -= 1
                _copy_arc(arcs, arc_count, arc)
                continue
        elif is_start_covered:
            incoming_arc = -1
        elif is_end_covered:
            outgoing_arc = -1
        elif _contains_direction(arcs, arc, u, v):
            _copy_arc(arcs, arc, arc_count)
            outgoing_arc = arc_count
            arc_count += 1
        else:
            continue
        # The components, relative to (u, v), of the unit vectors to the circles' intersections.
        parallel = 1 / (2 * radius)
        perpendicular = math.sqrt(1 / squared_distance - parallel * parallel)
        if outgoing_arc >= 0:
            ends[outgoing_arc, 0] = u * parallel - v * perpendicular
            ends[outgoing_arc, 1] = v * parallel + u * perpendicular
            links[outgoing_arc, 0] = neighbor
        if incoming_arc >= 0:
            ends[incoming_arc, 2] = u * parallel + v * perpendicular
            ends[incoming_arc, 3] = v * parallel - u * perpendicular
            links[incoming_arc, 1] = neighbor
    return arc_count


@inline_kernel
def _find_arcs(
    corners: _OctagonCorners, slot_count: int, radius: float, arcs: _BoundaryArcs
) -> None:
    """Write to `arcs` the uncovered arcs of the circle of `radius` around each corner."""
    arc_count = 0
    scan_all_slots = radius == _CONVEX_RADIUS or slot_count < len(_NEIGHBOR_OFFSETS) // 4
    for slot in range(slot_count):
        cell = corners.cells[slot]
        is_interior = _is_interior_cell(corners.slots, cell)
        for corner in range(corners.starts[slot], corners.starts[slot + 1]):
            arcs.starts[corner] = arc_count
            if is_interior:
                continue
            arcs.ends[arc_count, 0] = arcs.ends[arc_count, 2] = 1.0
            arcs.ends[arc_count, 1] = arcs.ends[arc_count, 3] = 0.0
            arcs.links[arc_count, 0] = arcs.links[arc_count, 1] = corner
            arc_count += 1
            for k in range(slot_count if scan_all_slots else len(_NEIGHBOR_OFFSETS)):
                if scan_all_slots:
                    neighbor_slot = (slot + k * _SCATTER_STRIDE) % slot_count
                else:
                    neighbor_slot = corners.slots[cell + _NEIGHBOR_OFFSETS[k]]
                if neighbor_slot >= 0:
                    for neighbor in range(
                        corners.starts[neighbor_slot], corners.starts[neighbor_slot + 1]
                    ):
                        arc_count = _clip_arcs(corners, arcs, corner, neighbor, radius, arc_count)
                    if arc_count == arcs.starts[corner]:
                        break
    arcs.starts[corners.starts[slot_count]] = arc_count


@inline_kernel
def _append_ring_vertices(
    corners: _OctagonCorners,
    arcs: _BoundaryArcs,
    corner: int,
    arc: int,
    margin: float,
    rings: OutlineRings,
    vertex_count: int,
) -> int:
    """Append the vertices of the ring through `arc` to `rings`, and return the new vertex count.

    Each arc of the ring is marked as visited, by setting its link to the previous corner to -1.
    """
    while arc >= 0:
        u, v = arcs.ends[arc, 0], arcs.ends[arc, 1]
        end_u, end_v = arcs.ends[arc, 2], arcs.ends[arc, 3]
        angle = math.atan2(u * end_v - v * end_u, u * end_u + v * end_v)
        if angle <= 0:
            angle += 2 * math.pi
        # Vertices are the intersections of tangents to the margin circle, at most 45° apart.
        step_count = math.ceil(angle * (4 / math.pi) - 1e-3) or 1
        cosine, sine = math.cos(angle / (2 * step_count)), math.sin(angle / (2 * step_count))
        for _ in range(step_count):
            u, v = u * cosine - v * sine, v * cosine + u * sine
            rings.x[vertex_count] = corners.u[corner] + u * margin / cosine
            rings.y[vertex_count] = corners.v[corner] + v * margin / cosine
            u, v = u * cosine - v * sine, v * cosine + u * sine
            vertex_count += 1
        previous_corner = corner
        corner = to_int64(arcs.links[arc, 1])
        arcs.links[arc, 0] = -1
        arc = -1
        for next_arc in range(arcs.starts[corner], arcs.starts[corner + 1]):
            if arcs.links[next_arc, 0] == previous_corner:
                arc = next_arc
    return vertex_count


@kernel
def _trace_rings(
    members: ClusterMembership,
    coords: Float64Array,
    frames: LocalFrames,
    radius: float,
    corners: _OctagonCorners,
    arcs: _BoundaryArcs,
    rings: OutlineRings,
    cluster_start: int,
    cluster_stop: int,
) -> int:
    """Write the `rings` of the clusters `cluster_start:cluster_stop`, and return their count.

    `coords` is (3, members), in the order of `members`. `corners` and `arcs` are scratch space.
    No member may lie more than `MAX_DIAMETER_CELLS / 2` cells from the center of its cluster.
    """
    ring_count = 0
    for cluster in range(cluster_start, cluster_stop):
        slot_count = _bin_members(members, coords, frames, cluster, corners)
        _find_corners(corners, slot_count)
        _find_arcs(corners, slot_count, radius, arcs)
        for slot in range(slot_count):
            corners.slots[corners.cells[slot]] = -1
        cell_width = frames.cell_widths[cluster]
        margin = frames.margins[cluster] / cell_width
        for corner in range(corners.starts[slot_count]):
            for arc in range(arcs.starts[corner], arcs.starts[corner + 1]):
                if arcs.links[arc, 0] < 0:
                    continue
                start = rings.starts[ring_count]
                stop = _append_ring_vertices(corners, arcs, corner, arc, margin, rings, start)
                if stop - start < 3:
                    continue
                rings.x[stop], rings.y[stop] = rings.x[start], rings.y[start]
                for vertex in range(start, stop + 1):
                    rings.x[vertex] *= cell_width
                    rings.y[vertex] *= cell_width
                rings.clusters[ring_count] = cluster
                rings.starts[ring_count + 1] = stop + 1
                ring_count += 1
    return ring_count
