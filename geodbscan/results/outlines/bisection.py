"""The division of a shape between two sets of sites, about halfway between them."""

import math
from typing import Any

import numpy as np
import shapely

from ...data.arrays import BoolArray, Float64Array, Int64Array
from ...engine.jit import kernel

# A site stands for those of its set within this share of their distance to the other set. Below a
# third, they all stay on their side of a clip line.
_REPRESENTATION_RATIO = 0.3


def split_by_nearest_site(
    shape: Any, sites_a: Float64Array, sites_b: Float64Array, clearance: float
) -> tuple[Any, Any]:
    """Split `shape` into the regions nearer to `sites_a` and to `sites_b`, both of shape (2, n).

    Each region extends `clearance / 2` into the other.
    """
    if sites_a.shape[1] > sites_b.shape[1]:
        return split_by_nearest_site(shape, sites_b, sites_a, clearance)[::-1]
    sites_a, sites_b = _thin_sites(sites_a, sites_b)
    west, south, east, north = shape.bounds
    scratch = np.empty((2, sites_b.shape[1] + 5, 2))
    box = np.array([(west, south), (east, south), (east, north), (west, north)])

    def build_region_a(bisector_offset: float) -> Any:
        cells = []
        for x, y in sites_a.T:
            scratch[0, :4] = box
            vertex_count = _clip_to_voronoi_cell(
                scratch[0], scratch[1], x, y, sites_b, bisector_offset
            )
            cells.append(shapely.linestrings(scratch[0, :vertex_count]))
        return shapely.union_all(shapely.convex_hull(cells))

    return shape & build_region_a(clearance / 2), shape - build_region_a(-clearance / 2)


def _thin_sites(sites_a: Float64Array, sites_b: Float64Array) -> tuple[Float64Array, Float64Array]:
    """Select the sites that define the border: many where the sets are close, and few elsewhere."""
    sites = np.hstack([sites_a, sites_b])
    # In a quasirandom order, the first few sites cover most of the rest.
    order = np.argsort(np.arange(sites.shape[1]) * 0.618034 % 1)
    sites = sites.take(order, axis=1)
    is_in_a = order < sites_a.shape[1]
    indices = np.empty(len(order), np.int64)
    indices = indices[: _select_representatives(sites, is_in_a, indices)]
    return sites.take(indices[is_in_a[indices]], 1), sites.take(indices[~is_in_a[indices]], 1)


@kernel
def _select_representatives(sites: Float64Array, is_in_a: BoolArray, indices: Int64Array) -> int:
    """Write to `indices` some `sites` (2, n) that stand for all, and return their count."""
    count = 0
    previous_count = -1
    while count > previous_count:
        previous_count = count
        for site in range(len(is_in_a)):
            own_distance = other_distance = np.inf  # Both are squared.
            for index in indices[:count]:
                u, v = sites[0, index] - sites[0, site], sites[1, index] - sites[1, site]
                is_own = is_in_a[index] == is_in_a[site]
                own_distance = min(own_distance, u * u + v * v if is_own else np.inf)
                other_distance = min(other_distance, np.inf if is_own else u * u + v * v)
            if own_distance == np.inf or own_distance > _REPRESENTATION_RATIO**2 * other_distance:
                indices[count] = site
                count += 1
    return count


@kernel
def _clip_to_voronoi_cell(
    polygon: Float64Array,
    scratch: Float64Array,
    x: float,
    y: float,
    sites: Float64Array,
    bisector_offset: float,
) -> int:
    """Clip the box in `polygon`, in place, to the region nearer to (`x`, `y`) than to `sites`.

    Return its vertex count. `sites` is (2, n), and `polygon` and `scratch` are (n + 5, 2), as each
    half-plane adds at most one vertex. Each clip line is `bisector_offset` past the bisector, but
    at most halfway from there to either point. GEOS's Voronoi diagram fails on points that are
    close together.
    """
    vertex_count = 4
    max_squared_radius = np.inf
    for site in range(sites.shape[1]):
        u, v = sites[0, site] - x, sites[1, site] - y
        output_count = 0
        if u * u + v * v > 16 * max_squared_radius:  # Its clip line would miss the polygon.
            continue
        length = math.sqrt(u * u + v * v)
        threshold = length * (length / 2 + min(max(bisector_offset, -length / 4), length / 4))
        for end in range(vertex_count):
            start = end - 1 if end else vertex_count - 1
            start_side = (polygon[start, 0] - x) * u + (polygon[start, 1] - y) * v - threshold
            end_side = (polygon[end, 0] - x) * u + (polygon[end, 1] - y) * v - threshold
            if (start_side > 0) != (end_side > 0) and output_count < len(scratch):
                for axis in range(2):
                    delta = polygon[end, axis] - polygon[start, axis]
                    offset = delta * start_side / (start_side - end_side)
                    scratch[output_count, axis] = polygon[start, axis] + offset
                output_count += 1
            if end_side <= 0 and output_count < len(scratch):
                scratch[output_count, 0] = polygon[end, 0]
                scratch[output_count, 1] = polygon[end, 1]
                output_count += 1
        vertex_count = output_count
        max_squared_radius = 0.0
        for vertex in range(vertex_count):
            polygon[vertex, 0], polygon[vertex, 1] = scratch[vertex, 0], scratch[vertex, 1]
            squared_radius = (scratch[vertex, 0] - x) ** 2 + (scratch[vertex, 1] - y) ** 2
            max_squared_radius = max(max_squared_radius, squared_radius)
    return vertex_count
