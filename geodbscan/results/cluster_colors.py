"""The palette index of each cluster."""

import numpy as np

from ..data.arrays import AnyArray, Int32Array
from ..data.palette import CLUSTER_COLORS
from ..preprocessing.prepared import PreparedPoints
from ..runtime import Progress
from .change import count_label_pairs, get_change
from .colors import choose_colors
from .geometry import get_extents, get_member_coordinates
from .store import ResultStore, StoredValue

_OVERLAP_SAMPLE_SIZE = 100_000


@StoredValue
def get_color_ids(store: ResultStore, progress: Progress) -> Int32Array:
    """Get colors that differ between neighbors, and that continue those of a previous result."""
    coordinates = get_member_coordinates(store, progress)
    neighbor_distance = 2 * (store.ground_eps or 0)
    if store.cluster_count:
        if not neighbor_distance:
            squared_radii = get_extents(store, progress).squared_radii
            neighbor_distance = float(np.sqrt(np.median(squared_radii)))
        max_coordinate = max(-coordinates.min(), coordinates.max())
        # Cell numbers must stay well within 64 bits.
        neighbor_distance = max(neighbor_distance, 1e-12 * max_coordinate, 1e-300)
    preferred_colors = np.full(store.cluster_count, -1, np.int32)
    if store.edits:  # An edit must not recolor the rest of the map.
        unedited_colors = np.append(get_color_ids(store.edits.unedited, progress), np.int32(-1))
        preferred_colors = unedited_colors.take(store.cluster_ids, mode="clip")
    elif store.previous:
        successors = get_change(store, progress).successors
        continued_labels = np.flatnonzero(successors >= 0)
        # The largest is written last, and so decides.
        continued_labels = continued_labels[
            np.argsort(store.previous.members.sizes[continued_labels], kind="stable")
        ]
        preferred_colors[successors[continued_labels]] = get_color_ids(store.previous, progress)[
            continued_labels
        ]
    return choose_colors(
        store.members, coordinates, neighbor_distance or 1.0, preferred_colors, progress
    )


def inherit_color_ids(
    store: ResultStore, old_store: ResultStore, old_color_ids: Int32Array
) -> Int32Array:
    """Pass each old cluster's color to the new cluster that takes most of its points.

    Both stores cluster the same layer. This is quick enough for each step of a drag.
    """
    first_members = store.members.first_points
    point_count = len(store.prepared)
    step = point_count // _OVERLAP_SAMPLE_SIZE + 1
    sample: AnyArray = np.append(np.arange(0, point_count, step), first_members)
    old_sample_labels = _find_old_labels(old_store, store.prepared, sample)
    new_labels, old_labels, overlaps = count_label_pairs(store.labels[sample], old_sample_labels)
    by_overlap = np.argsort(-overlaps, kind="stable")
    best_pairs = by_overlap[_find_first_occurrences(new_labels[by_overlap])]
    successor_pairs = best_pairs[_find_first_occurrences(old_labels[best_pairs])]

    color_count = len(CLUSTER_COLORS)
    color_ids: Int32Array = first_members % color_count
    matched_labels = new_labels[best_pairs]
    # A part that splits off must differ from the part that keeps the color.
    shifts = 1 + first_members[matched_labels] % (color_count - 1)
    color_ids[matched_labels] = (old_color_ids[old_labels[best_pairs]] + shifts) % color_count
    color_ids[new_labels[successor_pairs]] = old_color_ids[old_labels[successor_pairs]]
    return color_ids


def _find_old_labels(
    old_store: ResultStore, prepared: PreparedPoints, indices: AnyArray
) -> Int32Array:
    """Find the old label of each point of `prepared` at `indices`, or -1 if it took no part."""
    if old_store.prepared is prepared:
        return old_store.labels[indices]
    old_rows = old_store.prepared.to_source_rows(np.arange(len(old_store.labels)))
    rows = prepared.to_source_rows(indices)
    old_indices = np.minimum(old_rows.searchsorted(rows), len(old_rows) - 1)
    return np.where(old_rows[old_indices] == rows, old_store.labels[old_indices], -1)


def _find_first_occurrences(values: AnyArray) -> AnyArray:
    """Find the index at which each distinct value first occurs, in ascending order."""
    return np.sort(np.unique(values, return_index=True)[1])
