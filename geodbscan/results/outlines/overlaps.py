"""Removal of the overlaps between outlines, so that no area is counted twice."""

from collections import defaultdict
from collections.abc import Callable
from typing import Any

import numpy as np
import shapely

from ...data.arrays import AnyArray, Float64Array, Int32Array, Int64Array
from ...runtime import Progress, run_in_chunks
from .bisection import split_by_nearest_site

_BATCH_SIZE = 4096
_SAMPLE_SIZE = 32


class _MemberIndex:
    """The member positions of each cluster, sorted by x on first use, for containment queries."""

    def __init__(self, get_positions: Callable[[int], Float64Array]) -> None:
        self._get_positions = get_positions
        self._sorted_positions: dict[int, Float64Array] = {}

    def _find_candidates(self, cluster: int, shape: Any) -> Float64Array:
        if cluster not in self._sorted_positions:
            positions = self._get_positions(cluster)
            self._sorted_positions[cluster] = positions.take(positions[0].argsort(), axis=1)
        positions = self._sorted_positions[cluster]
        west, south, east, north = shapely.bounds(shape)
        strip = positions[:, positions[0].searchsorted(west) : positions[0].searchsorted(east)]
        shapely.prepare(shape)
        return strip[:, (strip[1] >= south) & (strip[1] <= north)]

    def find_members_inside(self, cluster: int, shape: Any) -> Float64Array:
        """Find the (2, n) positions of the members of `cluster` that intersect `shape`."""
        candidates = self._find_candidates(cluster, shape)
        return candidates[:, shapely.intersects_xy(shape, *candidates)]

    def has_member_inside(self, cluster: int, shape: Any) -> bool:
        """Check whether a member of `cluster` intersects `shape`. A sample usually decides."""
        candidates = self._find_candidates(cluster, shape)
        sample = candidates[:, :: candidates.shape[1] // _SAMPLE_SIZE + 1]
        return any(shapely.intersects_xy(shape, *xy).any() for xy in (sample, candidates))


def trim_overlaps(
    outlines: AnyArray,
    sizes: Int64Array,
    groups: Int32Array | None,
    get_positions: Callable[[int], Float64Array],
    clearances: Float64Array,
    progress: Progress,
) -> dict[int, Any]:
    """Trim the overlaps within each group, and return the changed outlines by cluster.

    An overlap goes to the cluster that has members in it, or to the smaller one if neither has. If
    both have, it is split by nearest member. The outlines end up `clearances` apart, because a
    shared edge would overlap by rounding error. All coordinates are in the layer's CRS.
    """
    larger_clusters, smaller_clusters = _find_overlapping_pairs(outlines, sizes, groups, progress)
    member_index = _MemberIndex(get_positions)
    regions_by_pair: dict[int, dict[int, Any]] = {}

    def divide_chunk(start: int, stop: int) -> None:
        for pair in range(start, stop):
            larger = int(larger_clusters[pair])
            smaller = int(smaller_clusters[pair])
            overlap = shapely.intersection(outlines[larger], outlines[smaller])
            regions_by_pair[pair] = _divide_overlap(
                overlap, larger, smaller, clearances[smaller], member_index
            )

    run_in_chunks(divide_chunk, len(larger_clusters), progress, 1, 16)
    removed_regions = defaultdict[int, list[Any]](list)
    for pair in sorted(regions_by_pair):
        for cluster, region in regions_by_pair[pair].items():
            removed_regions[cluster].append(region)
    clusters = list(removed_regions)
    trimmed_outlines = dict.fromkeys(clusters)

    def trim_chunk(start: int, stop: int) -> None:
        for cluster in clusters[start:stop]:
            remainder = outlines[cluster] - shapely.union_all(removed_regions[cluster])
            parts = list(getattr(remainder, "geoms", [remainder]))
            if len(parts) > 1:  # Drop detached slivers, which contain no member.
                parts = [part for part in parts if member_index.has_member_inside(cluster, part)]
            trimmed_outlines[cluster] = shapely.multipolygons(parts)

    run_in_chunks(trim_chunk, len(clusters), progress, 1, 16)
    return trimmed_outlines


def _divide_overlap(
    overlap: Any, larger: int, smaller: int, clearance: float, member_index: _MemberIndex
) -> dict[int, Any]:
    """Compute the region that each of the two clusters loses."""
    overlap = shapely.buffer(overlap, clearance, quad_segs=1, join_style="mitre", mitre_limit=1.5)
    if not member_index.has_member_inside(larger, overlap):
        return {larger: overlap}
    smaller_members = member_index.find_members_inside(smaller, overlap)
    if not smaller_members.size:
        return {smaller: overlap}
    larger_members = member_index.find_members_inside(larger, overlap)
    larger_region, smaller_region = split_by_nearest_site(
        overlap, larger_members, smaller_members, clearance
    )
    return {larger: smaller_region, smaller: larger_region}


def _find_overlapping_pairs(
    outlines: AnyArray, sizes: Int64Array, groups: Int32Array | None, progress: Progress
) -> tuple[AnyArray, AnyArray]:
    """Find the larger and the smaller cluster of each intersecting pair within a group."""
    boxes = outlines
    if groups is not None and len(outlines):  # Shift the groups apart in x, so that none intersect.
        west, south, east, north = shapely.bounds(outlines).T
        shifts = groups * 2 * (east.max() - west.min())
        boxes = shapely.box(west + shifts, south, east + shifts, north)
    a, b = shapely.STRtree(boxes).query(boxes)
    is_larger = (sizes[a] > sizes[b]) | ((sizes[a] == sizes[b]) & (a < b))
    a, b = a[is_larger], b[is_larger]
    shapely.prepare(outlines[sizes > 100])
    is_intersecting = np.zeros(len(a), np.bool_)
    for start in range(0, len(a), _BATCH_SIZE):
        progress.raise_if_cancelled()
        batch = slice(start, start + _BATCH_SIZE)
        is_intersecting[batch] = shapely.intersects(outlines[a[batch]], outlines[b[batch]])
    return a[is_intersecting], b[is_intersecting]
