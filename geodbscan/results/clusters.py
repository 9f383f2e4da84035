"""The members, center and extent of each cluster."""

import math
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from ..data.arrays import AnyArray, Float64Array, Int32Array, Int64Array
from ..engine.jit import kernel
from ..engine.point_set import compute_squared_distance, get_query_point
from ..engine.simd import hash_int64
from ..runtime import Progress, run_in_chunks
from ..settings.units import EARTH_RADIUS


class ClusterMembership(NamedTuple):
    """Point indices by cluster: cluster `c` has `order[starts[c] : starts[c + 1]]`, ascending."""

    order: Int32Array
    starts: Int64Array

    @property
    def sizes(self) -> Int64Array:
        return np.diff(self.starts)

    @property
    def first_points(self) -> Int32Array:
        """The lowest point index of each cluster."""
        return self.order[self.starts[:-1]]

    def get_points(self, cluster: int) -> Int32Array:
        """Get the point indices of `cluster`."""
        return self.order[self.starts[cluster] : self.starts[cluster + 1]]

    def sum_by_cluster(self, values: AnyArray) -> AnyArray:
        """Sum `values`, which is indexed by point, within each cluster."""
        return np.add.reduceat(
            values[self.order], self.starts[:-1], dtype=np.result_type(values, np.int64)
        )


class ClusterExtents(NamedTuple):
    """The center and radius of each cluster, in the engine's Cartesian space."""

    centers: Float64Array  # (3, clusters)
    squared_radii: Float64Array  # From the center to the farthest member.
    central_points: Int32Array  # The index of the point nearest to the center.


def group_by_label(labels: Int32Array, cluster_count: int) -> ClusterMembership:
    """Group the point indices by `labels`, without the noise."""
    starts = np.zeros(cluster_count + 2, np.int64)
    order = np.empty(len(labels), np.int32)
    _sort_by_label(labels, starts, order)
    return ClusterMembership(order[: starts[cluster_count]], starts[: cluster_count + 1])


def run_in_cluster_chunks(
    members: ClusterMembership, process_clusters: Callable[[int, int], object], progress: Progress
) -> None:
    """Call `process_clusters(start, stop)` on ranges of clusters with similar point counts."""

    def process_point_range(start: int, stop: int) -> None:
        cluster_start, cluster_stop = np.searchsorted(members.starts[:-1], [start, stop]).tolist()
        if cluster_start < cluster_stop:
            process_clusters(cluster_start, cluster_stop)

    run_in_chunks(
        process_point_range,
        len(members.order),
        progress,
        min_chunk_size=8192,
        max_chunk_size=131_072,
    )


def compute_extents(
    members: ClusterMembership, coords: Float64Array, is_curved: bool, progress: Progress
) -> ClusterExtents:
    """Compute each cluster's extent. `coords` is (3, members), in the order of `members.order`."""
    cluster_count = len(members.starts) - 1
    extents = ClusterExtents(
        np.empty((3, cluster_count)), np.empty(cluster_count), np.empty(cluster_count, np.int32)
    )
    compute_chunk = partial(_compute_extents, members, coords, is_curved, extents)
    run_in_cluster_chunks(members, compute_chunk, progress)
    return extents


def count_distinct_positions(
    members: ClusterMembership, coords: Float64Array, progress: Progress
) -> Int64Array:
    """Count each cluster's distinct positions. `coords` is as for `compute_extents`."""
    sizes = members.sizes
    counts = np.empty(len(sizes), np.int64)

    def count_chunk(start: int, stop: int) -> None:
        hash_table = np.empty(4 * sizes[start:stop].max(), np.int32)
        _count_positions(members, coords, coords.view(np.int64), hash_table, counts, start, stop)

    run_in_cluster_chunks(members, count_chunk, progress)
    return counts


@kernel
def _sort_by_label(labels: Int32Array, starts: Int64Array, order: Int32Array) -> None:
    """Write the point indices to `order` by a stable counting sort on `labels`, with noise last.

    `starts` must hold `cluster_count + 2` zeros, and receives each cluster's start in `order`.
    """
    noise_bucket = len(starts) - 1  # Sorting the noise too saves a branch.
    for point in range(len(labels)):
        starts[noise_bucket if labels[point] < 0 else labels[point] + 1] += 1
    offset = 0
    for cluster in range(1, len(starts)):
        bucket_size = starts[cluster]
        starts[cluster] = offset
        offset += bucket_size
    for point in range(len(labels)):
        bucket = noise_bucket if labels[point] < 0 else labels[point] + 1
        order[starts[bucket]] = point
        starts[bucket] += 1


@kernel
def _compute_extents(
    members: ClusterMembership,
    coords: Float64Array,
    is_curved: bool,
    extents: ClusterExtents,
    cluster_start: int,
    cluster_stop: int,
) -> None:
    """Write `extents` for the clusters `cluster_start:cluster_stop`, of which none may be empty.

    `coords` is (3, members) in the order of `members`.
    """
    for cluster in range(cluster_start, cluster_stop):
        start, stop = members.starts[cluster], members.starts[cluster + 1]
        x0, y0, z0, _ = get_query_point(coords, start)
        x = y = z = 0.0
        for point in range(start, stop):
            x = x + (coords[0, point] - x0)
            y = y + (coords[1, point] - y0)
            z = z + (coords[2, point] - z0)
        x, y, z = x0 + x / (stop - start), y0 + y / (stop - start), z0 + z / (stop - start)
        if is_curved:
            norm = math.sqrt(x * x + y * y + z * z) / EARTH_RADIUS
            # A mean at the center of the sphere has no direction, so use the first member.
            x, y, z = (x / norm, y / norm, z / norm) if norm > 1e-12 else (x0, y0, z0)
        extents.centers[0, cluster] = x
        extents.centers[1, cluster] = y
        extents.centers[2, cluster] = z

        min_squared_radius = np.inf
        max_squared_radius = 0.0
        is_stack = True
        for point in range(start, stop):
            squared_radius = compute_squared_distance(coords, point, (x, y, z, 0.0))
            max_squared_radius = max(max_squared_radius, squared_radius)
            if squared_radius < min_squared_radius:
                min_squared_radius = squared_radius
                extents.central_points[cluster] = members.order[point]
            is_stack &= compute_squared_distance(coords, point, (x0, y0, z0, 0.0)) == 0
        # With a single position, a nonzero radius is only rounding error.
        extents.squared_radii[cluster] = 0.0 if is_stack else max_squared_radius


@kernel
def _count_positions(
    members: ClusterMembership,
    coords: Float64Array,
    coord_bits: Int64Array,
    hash_table: Int32Array,
    counts: Int64Array,
    cluster_start: int,
    cluster_stop: int,
) -> None:
    """Write `counts` for the clusters `cluster_start:cluster_stop`.

    `coord_bits` is the int64 view of `coords`. `hash_table` is scratch space, four times as long
    as the largest cluster.
    """
    for cluster in range(cluster_start, cluster_stop):
        start, stop = members.starts[cluster], members.starts[cluster + 1]
        slot_count = 2
        while slot_count < 2 * (stop - start):
            slot_count *= 2
        for slot in range(slot_count):
            hash_table[slot] = -1
        distinct_count = 0
        for point in range(start, stop):
            xy_hash = hash_int64(hash_int64(coord_bits[0, point]) + coord_bits[1, point])
            slot = hash_int64(xy_hash + coord_bits[2, point]) & (slot_count - 1)
            while hash_table[slot] >= 0 and compute_squared_distance(
                coords, hash_table[slot], get_query_point(coords, point)
            ):
                slot = (slot + 1) & (slot_count - 1)
            distinct_count += hash_table[slot] < 0
            hash_table[slot] = point
        counts[cluster] = distinct_count
