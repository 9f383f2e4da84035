"""Anchoring of names and edits to clusters, independently of `eps`."""

from collections.abc import Sequence

import numpy as np

from ..data.arrays import AnyArray, Float64Array
from ..engine.point_set import PointSet
from ..preprocessing.prepared import PreparedPoints
from ..runtime import Progress
from ..settings.anchors import ClusterAnchor
from ..settings.edits import Cut
from .cuts import compute_side_masks
from .geometry import get_extents
from .store import ResultStore

_MAX_SAMPLED_MEMBERS = 500
_EPOCH_MILLISECONDS_RANGE = -62_135_596_800_000, 253_402_300_799_000  # The years 1 to 9999.
_MIN_METERS_PER_DEGREE = 110_000  # Of latitude.


def anchor_cluster(store: ResultStore, label: int, progress: Progress) -> ClusterAnchor:
    """Anchor the cluster `label` at the densest of a sample of its members.

    That point is the last to leave the cluster as `eps` decreases.
    """
    prepared = store.prepared
    members = store.members.get_points(label)
    sample = members[:: len(members) // _MAX_SAMPLED_MEMBERS + 1]
    min_samples = store.settings.min_samples or 1
    k_distances = store.input.search.compute_core_distances(min_samples, progress, sample)
    point = sample[np.argmin(k_distances)]
    points = prepared.points
    group = None
    if points.groups is not None:
        group = prepared.group_names[points.groups[point]]
    time = None
    if points.times is not None:
        milliseconds = int(np.clip(points.times[point], *_EPOCH_MILLISECONDS_RANGE))
        time = np.datetime64(milliseconds, "ms").item()
    positions = prepared.positions
    return ClusterAnchor(float(positions.x[point]), float(positions.y[point]), group, time)


def compute_anchor_distances(
    anchor: ClusterAnchor, prepared: PreparedPoints, indices: AnyArray, progress: Progress
) -> Float64Array:
    """Compute the length of the chord from `anchor` to each point at `indices`."""
    positions = prepared.positions
    origin = PointSet(np.array([anchor.x]), np.array([anchor.y]), positions.surface)
    offsets = positions.to_cartesian(indices.astype(np.int32), progress)[:3, : len(indices)]
    offsets -= origin.to_cartesian(np.zeros(1, np.int32), progress)[:3, :1]
    distances: Float64Array = np.sqrt((offsets**2).sum(axis=0))
    return distances


def find_anchored_point(
    store: ResultStore, anchor: ClusterAnchor, cuts: Sequence[Cut], progress: Progress
) -> int | None:
    """Find the point at `anchor`, which may be noise.

    If no point is there, as after filtering, find the nearest member within eps, or without one
    within its cluster's radius. One on the anchor's side of all `cuts` is preferred.
    """
    prepared = store.prepared
    if not store.cluster_count or (prepared.is_georeferenced and abs(anchor.y) > 90):
        return None
    radii = store.ground_eps or np.sqrt(get_extents(store, progress).squared_radii)
    search_radii = np.full(store.cluster_count, radii)
    candidates = _find_candidates(anchor, prepared, search_radii.max())
    distances = compute_anchor_distances(anchor, prepared, candidates, progress)
    labels = store.labels[candidates]
    if not (is_match := distances == 0).any():
        is_match = (labels >= 0) & (distances <= search_radii[labels])
    matches = np.flatnonzero(is_match)
    if not len(matches):
        return None
    time_offsets = _compute_time_offsets(anchor, prepared, candidates[matches])
    x = np.append(prepared.positions.x[candidates[matches]], anchor.x)
    y = np.append(prepared.positions.y[candidates[matches]], anchor.y)
    sides = compute_side_masks(cuts, x, y, prepared.is_georeferenced)
    is_across_cut = (sides[:-1] != sides[-1]).any(axis=1)
    labels = labels[matches]
    order = np.lexsort((-labels, time_offsets, labels < 0, distances[matches], is_across_cut))
    return int(candidates[matches[order[0]]])


def _find_candidates(anchor: ClusterAnchor, prepared: PreparedPoints, radius: float) -> AnyArray:
    """Find the points of the anchor's group and time, in the band within `radius` of its y."""
    y = prepared.positions.y
    max_offset = radius / (_MIN_METERS_PER_DEGREE if prepared.is_georeferenced else 1)
    candidates = np.flatnonzero((y >= anchor.y - max_offset) & (y <= anchor.y + max_offset))
    groups = prepared.points.groups
    if groups is not None and anchor.group is not None:
        candidates = candidates[prepared.match_group(anchor.group)[groups[candidates]]]
    time_offsets = _compute_time_offsets(anchor, prepared, candidates)
    return candidates.compress(time_offsets <= prepared.points.time_eps)


def _compute_time_offsets(
    anchor: ClusterAnchor, prepared: PreparedPoints, indices: AnyArray
) -> AnyArray:
    times = prepared.points.times
    if times is None or not anchor.time:
        return np.zeros(len(indices))
    offsets: AnyArray = np.abs(times[indices] - np.datetime64(anchor.time, "ms").astype(np.int64))
    return offsets
