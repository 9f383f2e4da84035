"""The points of two layers in one coordinate system, so that one can be queried with the other."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import shapely

from ..data.arrays import AnyArray, BoolArray, Int32Array, Int64Array
from ..data.layer import Layer
from ..data.overlay import find_rows_in_polygons, reproject_coordinates
from ..engine.point_set import PointSet
from ..errors import DataError
from ..neighbors.distance import Distance
from ..neighbors.search import NeighborSearch
from ..preprocessing.prepared import PreparedPoints
from ..runtime import Progress
from ..settings.edits import list_cuts
from ..significance.census_units import match_census_units
from .cuts import compute_side_masks
from .geometry import get_outlines
from .store import ResultStore


def create_aligned_searches(
    distance: Distance,
    reference: PreparedPoints,
    other: PreparedPoints,
    census_layer: Layer | None,
    progress: Progress,
) -> tuple[NeighborSearch, NeighborSearch]:
    """Create a search for each point set, in the coordinates and group numbers of `reference`.

    Groups, times and heights count only if both have them. With a `census_layer`, each row stands
    at the center of its census unit, or at NaN if it has none.
    """
    if reference.is_georeferenced != other.is_georeferenced:
        layer = other.layer if reference.is_georeferenced else reference.layer
        raise DataError(f"{layer.name} has no place on Earth, unlike the other file: name its CRS.")
    points, rows = _reproject_points(reference, reference, census_layer, progress)
    other_points, other_rows = _reproject_points(other, reference, census_layer, progress)
    if reference.points.groups is not None and other.points.groups is not None:
        numbers = {name: number for number, name in enumerate(reference.group_names)}
        new_numbers = [numbers.get(name, len(numbers)) for name in other.group_names]
        other_groups = np.array(new_numbers, np.int32)[other.points.groups]
        points = replace(points, groups=reference.points.groups)
        other_points = replace(other_points, groups=other_groups)
    if reference.points.times is not None and other.points.times is not None:
        time_eps = reference.points.time_eps
        points = replace(points, times=reference.points.times, time_eps=time_eps)
        other_points = replace(other_points, times=other.points.times, time_eps=time_eps)
    if reference.points.heights is not None and other.points.heights is not None:
        scale = other.metric.ground_meters_per_unit / reference.metric.ground_meters_per_unit
        points = replace(points, heights=reference.points.heights)
        other_points = replace(other_points, heights=other.points.heights * scale)
    search = distance.create_search(points, census_layer or reference.layer, rows)
    return search, distance.create_search(other_points, census_layer or other.layer, other_rows)


def _reproject_points(
    prepared: PreparedPoints,
    reference: PreparedPoints,
    census_layer: Layer | None,
    progress: Progress,
) -> tuple[PointSet, Int64Array | None]:
    """Return the points, and their rows in `census_layer` or else in their own layer."""
    layer = census_layer or prepared.layer
    surface = reference.points.surface
    x, y = layer.lonlat[:2] if surface.is_curved else reproject_coordinates(reference.layer, layer)
    if not census_layer:
        points = PointSet(prepared.take_point_values(x), prepared.take_point_values(y), surface)
        return points, prepared.rows
    units = prepared.take_point_values(match_census_units(prepared.layer, census_layer, progress))
    return PointSet(np.append(x, np.nan)[units], np.append(y, np.nan)[units], surface), units.clip(
        0
    )


def find_located_points(points: PointSet, mask: BoolArray | bool = True) -> Int64Array:
    """Find the indices of the points within `mask` that have finite coordinates."""
    return np.flatnonzero(np.isfinite(points.x + points.y) & mask)


def find_enclosing_labels(
    store: ResultStore,
    points: PointSet,
    other: PreparedPoints,
    other_points: PointSet,
    progress: Progress,
) -> Int32Array:
    """Find for each point of `other` the cluster with the smallest outline around it, or -1.

    `points` and `other_points` are the two sets as `create_aligned_searches` gives them. A point
    must share a cluster's group, and lie within its range of heights.
    """
    point_labels = np.full(len(other), -1, np.int32)
    shapes = get_outlines(store, progress).shapes
    if not len(shapes):
        return point_labels
    labels, rows = find_rows_in_polygons(store.prepared.layer, shapes, other.layer)
    row_points = np.full(len(other.layer), -1)
    row_points[other.to_layer_rows(np.arange(len(other)))] = np.arange(len(other))
    indices = row_points[rows]
    is_match = indices >= 0
    members = store.members
    if points.groups is not None and other_points.groups is not None:
        is_match &= points.groups[members.first_points][labels] == other_points.groups[indices]
    if points.heights is not None and other_points.heights is not None:
        heights = points.heights[members.order]
        other_heights = other_points.heights[indices]
        is_match &= other_heights >= np.minimum.reduceat(heights, members.starts[:-1])[labels]
        is_match &= other_heights <= np.maximum.reduceat(heights, members.starts[:-1])[labels]
    matches = np.flatnonzero(is_match)
    # The smallest is written last, and so decides.
    matches = matches[np.argsort(-shapely.area(shapes)[labels[matches]], kind="stable")]
    point_labels[indices[matches]] = labels[matches]
    return point_labels


def find_assigned_labels(
    store: ResultStore,
    search: NeighborSearch,
    other: PreparedPoints,
    queries: NeighborSearch,
    eps: float | None,
    progress: Progress,
) -> Int32Array:
    """Find for each point of `other` the nearest core point within `eps`, or else the outline.

    `search` and `queries` are the two sets as `create_aligned_searches` gives them. No point is
    assigned across the cut of a split.
    """
    is_core = store.clustering.is_core
    if is_core is None or eps is None:
        return find_enclosing_labels(store, search.points, other, queries.points, progress)
    labels = np.full(len(other), -1, np.int32)
    cores = find_located_points(search.points, is_core)
    query_indices = find_located_points(queries.points)
    if not len(cores):
        return labels

    def assign_nearest(cores: Int64Array, indices: Int64Array) -> None:
        labels[indices] = search.find_nearest_labels(
            cores, store.labels, queries, indices, eps, progress
        )

    assign_nearest(cores, query_indices)
    for indices, barred_mask in _find_cut_crossings(store, search.points, queries.points, labels):
        labels[indices] = -1
        if len(allowed_cores := cores[~barred_mask[store.labels[cores]]]):
            assign_nearest(allowed_cores, indices)
    return labels


def _find_cut_crossings(
    store: ResultStore, points: PointSet, queries: PointSet, labels: Int32Array
) -> Iterator[tuple[Int64Array, BoolArray]]:
    """Yield the queries that a cut separates from their edited cluster in `labels`, in groups.

    With each group comes the mask of all the edited clusters that a cut separates it from.
    """
    cuts = list_cuts(store.settings.edit)
    if not cuts:
        return
    prepared = store.prepared

    def compute_sides(point_set: PointSet, indices: AnyArray) -> BoolArray:
        x, y = prepared.to_positions(point_set.x[indices], point_set.y[indices])
        return compute_side_masks(cuts, x, y, prepared.is_georeferenced)

    indices = np.flatnonzero(np.append(store.edited_mask, False)[labels])
    if not len(indices):
        return
    member_sides = {
        label: np.unique(compute_sides(points, store.members.get_points(label)), axis=0)
        for label in np.flatnonzero(store.edited_mask).tolist()
    }
    side_groups, group_indices = np.unique(
        compute_sides(queries, indices), axis=0, return_inverse=True
    )
    for group, sides in enumerate(side_groups):
        barred_mask = np.zeros(store.cluster_count, np.bool_)
        for label, cluster_sides in member_sides.items():
            barred_mask[label] = (cluster_sides != sides).all(axis=0).any()
        group_queries = indices[group_indices == group]
        if len(crossing_queries := group_queries[barred_mask[labels[group_queries]]]):
            yield crossing_queries, barred_mask
