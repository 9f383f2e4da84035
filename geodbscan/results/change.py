"""Which clusters continue those of a previous result."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from ..data.arrays import AnyArray, Int32Array, Int64Array
from ..data.overlay import reproject_shapes
from ..engine.point_set import PointSet
from ..neighbors.search import NeighborSearch
from ..read.saved_result import ClusterFeatures
from ..runtime import Progress
from .alignment import create_aligned_searches, find_enclosing_labels, find_located_points
from .store import ResultStore, StoredValue


class ClusterChange(NamedTuple):
    change_types: pa.Array  # By cluster: new, continued, merged or split.
    predecessors: Int64Array  # By cluster: the largest previous one that it matches, or -1.
    size_changes: pa.Array  # By cluster.
    successors: Int64Array  # By previous cluster: the largest that it matches, or -1 if it is gone.


class _CorePoints(NamedTuple):
    search: NeighborSearch
    indices: Int64Array
    labels: Int32Array  # Of all points.
    is_split: bool  # By a limit on width or an edit: cores of two clusters may be within eps.


@StoredValue
def get_change(store: ResultStore, progress: Progress) -> ClusterChange:
    """Compare the clusters with those of `store.previous`."""
    assert store.previous
    progress.begin_stage("Comparing with the earlier result")
    labels, previous_labels = _match_clusters(store, store.previous, progress)
    sizes = store.clustering.count_members()
    previous_sizes = store.previous.clustering.count_members()
    predecessors = _find_largest_matches(labels, previous_labels, len(sizes), previous_sizes)
    successors = _find_largest_matches(previous_labels, labels, len(previous_sizes), sizes)
    match_counts = np.bincount(labels, minlength=len(sizes))
    sibling_counts = np.append(np.bincount(previous_labels), 0)[predecessors]
    conditions = [match_counts == 0, match_counts > 1, sibling_counts > 1]
    change_types = np.select(conditions, ["new", "merged", "split"], "continued")
    matched_sizes = np.bincount(labels, previous_sizes[previous_labels], len(sizes))
    size_changes = pa.array(sizes - matched_sizes.astype(np.int64), mask=match_counts == 0)
    return ClusterChange(
        pa.array(change_types, pa.string()), predecessors, size_changes, successors
    )


@StoredValue
def get_unmatched_clusters(store: ResultStore, progress: Progress) -> ClusterFeatures | None:
    """Get the previous clusters that nothing continues, in this layer's CRS."""
    previous = store.previous
    if not (previous and previous.saved):
        return None
    gone_labels = np.flatnonzero(get_change(store, progress).successors < 0)
    gone_clusters = previous.saved.clusters.take(gone_labels)
    shapes = reproject_shapes(store.prepared.layer, previous.prepared.layer, gone_clusters.shapes)
    return gone_clusters._replace(shapes=shapes)


def count_label_pairs(
    first_labels: AnyArray, second_labels: AnyArray
) -> tuple[Int64Array, Int64Array, Int64Array]:
    """Count each distinct pair without noise. Return its two labels and its count, sorted."""
    is_clustered = (first_labels >= 0) & (second_labels >= 0)
    keys = first_labels[is_clustered].astype(np.int64) << 32 | second_labels[is_clustered]
    distinct_keys, counts = np.unique(keys, return_counts=True)
    return distinct_keys >> 32, distinct_keys & 0xFFFFFFFF, counts


def _match_clusters(store: ResultStore, previous: ResultStore, progress: Progress) -> Int64Array:
    """Find the pairs (2, n) of a label and a previous label whose clusters match.

    Two clusters match if half of either's core points lie within eps of the other's. Where a
    result has no core points, half of either's members must lie in the other's outline.
    """
    if not len(previous.labels):
        return np.empty((2, 0), np.int64)
    search, previous_search = create_aligned_searches(
        store.input.distance, store.prepared, previous.prepared, store.census_layer, progress
    )
    if store.eps is None or previous.clustering.is_core is None:
        points, previous_points = search.points, previous_search.points
        forward = _match_by_outline(store, points, previous, previous_points, progress)
        backward = _match_by_outline(previous, previous_points, store, points, progress)
    else:
        cores = _select_core_points(store, search)
        previous_cores = _select_core_points(previous, previous_search)
        forward = _match_by_distance(cores, previous_cores, store.eps, progress)
        backward = _match_by_distance(previous_cores, cores, store.eps, progress)
    return np.unique(np.concatenate([forward, backward[::-1]], axis=1), axis=1)


def _select_core_points(store: ResultStore, search: NeighborSearch) -> _CorePoints:
    """Select the core points, or all members of a cluster whose core census units are empty."""
    labels, is_core, _ = store.clustering
    assert is_core is not None
    has_core = np.isin(labels, labels[is_core])
    indices = find_located_points(search.points, (labels >= 0) & (is_core | ~has_core))
    is_split = bool(store.settings.max_diameter or store.settings.edit)
    return _CorePoints(search, indices, labels, is_split)


def _match_by_distance(
    cores: _CorePoints, other_cores: _CorePoints, eps: float, progress: Progress
) -> Int64Array:
    query = other_cores.indices, other_cores.labels, cores.search, cores.indices, eps, progress
    if other_cores.is_split:
        indices = cores.indices
        reached_labels = other_cores.search.find_nearest_labels(*query)
    else:
        indices, reached_labels = other_cores.search.find_labels_in_reach(*query)
    core_counts = np.bincount(cores.labels[cores.indices])
    return _keep_majority_pairs(cores.labels[indices], reached_labels, core_counts)


def _match_by_outline(
    store: ResultStore,
    points: PointSet,
    other: ResultStore,
    other_points: PointSet,
    progress: Progress,
) -> Int64Array:
    enclosing_labels = find_enclosing_labels(other, other_points, store.prepared, points, progress)
    return _keep_majority_pairs(store.labels, enclosing_labels, store.clustering.count_members())


def _keep_majority_pairs(
    labels: AnyArray, other_labels: AnyArray, totals: Int64Array
) -> Int64Array:
    """Keep the pairs (2, n) that occur at least half as often as their first label's total."""
    first_labels, second_labels, counts = count_label_pairs(labels, other_labels)
    is_majority = 2 * counts >= totals[first_labels]
    return np.array([first_labels[is_majority], second_labels[is_majority]])


def _find_largest_matches(
    labels: Int64Array, matches: Int64Array, cluster_count: int, match_sizes: Int64Array
) -> Int64Array:
    """Find each label's largest match, or -1. A tie goes to the lower match."""
    largest_matches = np.full(cluster_count, -1)
    order = np.lexsort((-matches, match_sizes[matches]))
    largest_matches[labels[order]] = matches[order]
    return largest_matches
