"""Rings in the local frames of their clusters: their areas, and their positions on the surface."""

import math

import numpy as np

from ...data.arrays import Float64Array, Int64Array
from ...engine.jit import kernel
from ...engine.surfaces import Surface
from ...runtime import Progress, run_in_chunks
from .hulls import LocalFrames, OutlineRings


def compute_signed_areas(rings: OutlineRings) -> Float64Array:
    """Compute the area of each ring, which is negative if it is clockwise."""
    cross_products = rings.x[:-1] * rings.y[1:]
    cross_products -= rings.y[:-1] * rings.x[1:]
    cross_products[rings.starts[1:-1] - 1] = 0  # No edge leads from one ring to the next.
    return np.add.reduceat(cross_products, rings.starts[:-1]) / 2


def unproject_rings(
    frames: LocalFrames, rings: OutlineRings, surface: Surface, progress: Progress
) -> OutlineRings:
    """Convert `rings` from frame coordinates to those of `surface`.

    Edges are subdivided until, drawn straight on a map, they deviate by far less than the margin.
    """
    surface_rings, step_counts = _unproject_vertices(frames, rings, surface, progress)
    if step_counts.max(initial=1) == 1:
        return surface_rings
    edge_starts = np.append(0, np.cumsum(step_counts))
    sample_indices = np.arange(edge_starts[-1])
    u, v = (np.interp(sample_indices, edge_starts[:-1], values) for values in rings[:2])
    rings = OutlineRings(u, v, edge_starts[rings.starts], rings.clusters)
    return _unproject_vertices(frames, rings, surface, progress)[0]


def _unproject_vertices(
    frames: LocalFrames, rings: OutlineRings, surface: Surface, progress: Progress
) -> tuple[OutlineRings, Int64Array]:
    """Convert the vertices, and count the steps that the edge from each must be drawn in."""
    x, y = np.empty((2, len(rings.x)))
    step_counts = np.empty(len(x), np.int64)

    def convert_chunk(start: int, stop: int) -> None:
        vertices = slice(rings.starts[start], rings.starts[stop])
        coords = np.empty((3, vertices.stop - vertices.start))
        _write_cartesian_vertices(frames, rings, start, stop, coords, step_counts)
        x[vertices], y[vertices] = surface.to_surface_coordinates(*coords)

    run_in_chunks(convert_chunk, len(rings.clusters), progress, 256, 4096)
    return rings._replace(x=x, y=y), step_counts


@kernel
def _write_cartesian_vertices(
    frames: LocalFrames,
    rings: OutlineRings,
    start: int,
    stop: int,
    coords: Float64Array,
    step_counts: Int64Array,
) -> None:
    """Write `coords` (3, vertices of the rings `start:stop`), and their `step_counts`."""
    for ring in range(start, stop):
        cluster = rings.clusters[ring]
        margin = frames.margins[cluster]
        for vertex in range(rings.starts[ring], rings.starts[ring + 1]):
            u, v = rings.x[vertex], rings.y[vertex]
            index = vertex - rings.starts[start]
            haversine = min((u * u + v * v) * frames.curvature, 1.0)  # From the frame's center.
            for axis in range(3):
                tangent = u * frames.east_axes[axis, cluster] + v * frames.north_axes[axis, cluster]
                center = frames.centers[axis, cluster] * (1 - 2 * haversine)
                coords[axis, index] = center + tangent * math.sqrt(1 - haversine)
            step_counts[vertex] = 1
            if frames.curvature and vertex + 1 < rings.starts[ring + 1]:
                du, dv = rings.x[vertex + 1] - u, rings.y[vertex + 1] - v
                length = math.sqrt(du * du + dv * dv)
                x, y = coords[0, index], coords[1, index]
                axis_distance = max(math.sqrt(x * x + y * y) - 2 * length, margin / 2)
                step_counts[vertex] += int(length / math.sqrt(margin * axis_distance / 2))
