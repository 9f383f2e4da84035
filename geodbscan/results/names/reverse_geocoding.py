"""Reverse geocoding of clusters, with names no more precise than a cluster's size allows.

A gazetteer entry is only a point, so it is modeled as a disk with an area proportional to its
population.
"""

import functools
import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...data.arrays import AnyArray, BoolArray, Float64Array, Int32Array, Int64Array
from ...data.arrow import to_numpy
from ...data.gazetteer import load_gazetteer
from ...data.projection import measure_geodesics
from ...engine.jit import inline_kernel, kernel, to_int64
from ...engine.kd_tree import (
    KDForest,
    TraversalStack,
    create_traversal_stack,
    find_next_leaf,
    index_points,
    start_traversal,
)
from ...engine.point_set import PointSet, QueryPoint, compute_squared_distance, get_query_point
from ...engine.surfaces import SPHERE
from ...runtime import Progress, run_in_chunks
from ..clusters import ClusterExtents, ClusterMembership
from .borders import NearbyBorders
from .text import concatenate_text, format_bearings, format_rounded_distances

_POPULATION_PER_M2 = 1500e-6
# All lengths are in meters.
_MIN_DISK_RADIUS = 1_000.0
_MAX_DISK_RADIUS = 20_000.0
_REGIONAL_RADIUS = 100_000.0  # A cluster with a larger radius is named "... and beyond".
_REMOTE_DISTANCE = 300_000.0  # A cluster farther from its entry is named "Remote, ...".
_INNER_RADIUS_FACTOR = 0.7  # Of the disk radius. Farther out, a cluster may be in the next town.
_OUTER_RADIUS_FACTOR = 1.25  # Of the unclipped disk radius. A town may extend this far.
_MAX_DISTANCE_DISCOUNT = 0.2  # A large town is preferred even if it is this much farther away.
_MAX_SAMPLED_MEMBERS = 256
_ANY_COUNTRY = -1


class GeocodedNames(NamedTuple):
    """The name of each cluster."""

    names: pa.Array
    has_no_bearing: BoolArray  # Whether the name omits the cluster's direction from the entry.


class _Candidates(NamedTuple):
    """Gazetteer entry indices per cluster, or -1 for none."""

    largest_spanned: Int64Array  # The largest entry located among the cluster's members.
    nearest_disk: (
        Int64Array  # The nearest whose disk contains the center, or else the nearest disk.
    )
    largest_containing: Int64Array  # The largest entry whose disk contains the center.
    nearest_point: Int64Array  # The entry whose point is nearest to the center.


class _GazetteerIndex(NamedTuple):
    """A spatial index of the gazetteer, and arrays in the order of its entries."""

    forest: KDForest
    disk_radii: Float64Array
    outer_radii: Float64Array  # Within this distance, a name never has a distance and bearing.
    countries: Int32Array


def reverse_geocode_clusters(
    members: ClusterMembership, coords: Float64Array, extents: ClusterExtents, progress: Progress
) -> GeocodedNames:
    """Name each cluster after a nearby gazetteer entry.

    `coords` has shape (3, members): the members' positions on the sphere, in `members.order`.
    """
    gazetteer = load_gazetteer()
    gazetteer_index = _build_gazetteer_index()
    radii = SPHERE.to_surface_distances(extents.squared_radii)
    lon, lat = SPHERE.to_surface_coordinates(*extents.centers)
    search_entries = functools.partial(_search_gazetteer, members, coords, extents, progress)
    candidates, is_country_uncertain = _search_same_country(search_entries, lon, lat, radii)
    disk_radii = gazetteer_index.disk_radii
    outer_radii = gazetteer_index.outer_radii
    spans_entry = candidates.largest_spanned >= 0
    entries = np.where(spans_entry, candidates.largest_spanned, candidates.nearest_disk)
    containing_entries = candidates.largest_containing
    needs_larger = (
        (radii > 2 * disk_radii[entries])
        & (containing_entries >= 0)
        & (containing_entries < entries)
    )
    entries = np.where(needs_larger, containing_entries, entries)

    def measure_from_entries(entries: Int64Array) -> tuple[Float64Array, Float64Array, BoolArray]:
        """Measure each center's bearing and distance from its entry, and whether it is inside."""
        bearings, meters = measure_geodesics(
            gazetteer.lon[entries], gazetteer.lat[entries], lon, lat
        )
        inner_radii = np.maximum(_INNER_RADIUS_FACTOR * disk_radii[entries], _MIN_DISK_RADIUS)
        return bearings, meters, spans_entry | (meters <= inner_radii)

    bearings, meters, is_inside = measure_from_entries(entries)
    is_within_outer_radius = ~is_inside & (meters <= outer_radii[entries])
    if is_within_outer_radius.any():
        entries = np.where(is_within_outer_radius, candidates.nearest_point, entries)
        bearings, meters, is_inside = measure_from_entries(entries)
    is_near = np.where(
        is_inside,
        is_country_uncertain & (radii <= 3 * disk_radii[entries]),
        meters < np.maximum(radii, outer_radii[entries]),
    )
    entry_names = _format_entry_names(entries)
    inside_names = pc.if_else(
        radii > 3 * disk_radii[entries], concatenate_text(entry_names, " area"), entry_names
    )
    inside_names = pc.if_else(
        radii > _REGIONAL_RADIUS, concatenate_text(entry_names, " and beyond"), inside_names
    )
    outside_names = concatenate_text(
        format_rounded_distances(meters, radii), " ", format_bearings(bearings), " of ", entry_names
    )
    outside_names = pc.if_else(
        meters > _REMOTE_DISTANCE, concatenate_text("Remote, ", outside_names), outside_names
    )
    names = pc.if_else(is_inside, inside_names, outside_names)
    names = pc.if_else(is_near, concatenate_text("Near ", entry_names), names)
    return GeocodedNames(names, is_inside | is_near)


def _search_same_country(
    search_entries: Callable[[Int64Array, Int32Array, bool], _Candidates],
    lon: Float64Array,
    lat: Float64Array,
    radii: Float64Array,
) -> tuple[_Candidates, BoolArray]:
    """Find entries in each cluster's country, and mark where that country is uncertain.

    It is the country of the nearest entry that no border separates from the cluster's center.
    """
    gazetteer = load_gazetteer()
    entry_countries = _build_gazetteer_index().countries
    borders = NearbyBorders(lon, lat)
    clusters = np.arange(len(lon))

    def find_separated(indices: Int64Array, entries: Int64Array) -> BoolArray:
        return borders.find_separated(indices, gazetteer.lon[entries], gazetteer.lat[entries])

    candidates = search_entries(clusters, np.full(len(lon), _ANY_COUNTRY, np.int32), True)
    countries = entry_countries[candidates.nearest_point]
    separated = np.flatnonzero(find_separated(clusters, candidates.nearest_point))
    alternatives = search_entries(separated, countries[separated], True).nearest_point
    is_unknown = find_separated(separated, alternatives)
    countries[separated[~is_unknown]] = entry_countries[alternatives[~is_unknown]]
    is_uncertain = borders.find_uncertain()
    is_uncertain[separated[is_unknown]] = True
    entries = np.array(candidates)
    is_foreign = (entries >= 0) & (entry_countries[entries] != countries)
    # A wider cluster may span both countries.
    retry_clusters = np.flatnonzero(is_foreign.any(axis=0) & (radii <= _MAX_DISK_RADIUS))
    entries[:, retry_clusters] = search_entries(retry_clusters, countries[retry_clusters], False)
    return _Candidates(*entries), is_uncertain


def _search_gazetteer(
    members: ClusterMembership,
    coords: Float64Array,
    extents: ClusterExtents,
    progress: Progress,
    clusters: Int64Array,
    countries: Int32Array,
    is_country_excluded: bool,
) -> _Candidates:
    """Find candidates for each of `clusters` in its element of `countries`.

    With `is_country_excluded`, search all other countries instead.
    """
    gazetteer_index = _build_gazetteer_index()
    candidates = _Candidates(*np.empty((4, len(clusters)), np.int64))

    def search_chunk(start: int, stop: int) -> None:
        _find_candidates(
            gazetteer_index,
            create_traversal_stack(),
            members,
            coords,
            extents,
            clusters,
            countries,
            is_country_excluded,
            candidates,
            start,
            stop,
        )

    run_in_chunks(search_chunk, len(clusters), progress, min_chunk_size=1024, max_chunk_size=8192)
    return candidates


@functools.cache
def _build_gazetteer_index() -> _GazetteerIndex:
    gazetteer = load_gazetteer()
    radii = np.sqrt(gazetteer.populations / (np.pi * _POPULATION_PER_M2))
    points = PointSet(gazetteer.lon, gazetteer.lat, SPHERE)
    countries = pc.dictionary_encode(gazetteer.countries.fill_null("")).combine_chunks()
    return _GazetteerIndex(
        index_points(points, np.arange(len(points)), Progress()),
        radii.clip(_MIN_DISK_RADIUS, _MAX_DISK_RADIUS),
        _OUTER_RADIUS_FACTOR * radii,
        to_numpy(countries.indices).astype(np.int32),
    )


def _format_entry_names(entries: AnyArray) -> pa.Array:
    """Get the names of `entries`, with the country where a name occurs in several countries."""
    gazetteer = load_gazetteer()
    distinct_entries, inverse = np.unique(entries, return_inverse=True)
    names = gazetteer.names.take(distinct_entries).combine_chunks()
    countries = gazetteer.countries.take(distinct_entries).combine_chunks()
    codes = to_numpy(pc.dictionary_encode(names).indices)
    qualified_names = concatenate_text(names, ", ", countries.fill_null(""))
    qualified_codes = to_numpy(pc.dictionary_encode(qualified_names).indices)
    is_ambiguous = np.bincount(codes)[codes] > np.bincount(qualified_codes)[qualified_codes]
    return pc.if_else(is_ambiguous, qualified_names, names).take(inverse)


@inline_kernel
def _has_member_within(
    members: ClusterMembership, coords: Float64Array, cluster: int, probe: QueryPoint, radius: float
) -> bool:
    """Check whether a sampled member of `cluster` is within `radius` of `probe`."""
    start = members.starts[cluster]
    stop = members.starts[cluster + 1]
    for member in range(start, stop, (stop - start) // _MAX_SAMPLED_MEMBERS + 1):
        if compute_squared_distance(coords, member, probe) <= radius * radius:
            return True
    return False


@kernel
def _find_candidates(
    gazetteer_index: _GazetteerIndex,
    stack: TraversalStack,
    members: ClusterMembership,
    coords: Float64Array,
    extents: ClusterExtents,
    clusters: Int64Array,
    countries: Int32Array,
    is_country_excluded: bool,
    candidates: _Candidates,
    start: int,
    stop: int,
) -> None:
    """Write `candidates` for the elements of `clusters` and `countries` from `start` to `stop`.

    `coords` is (3, members), and `stack` is scratch space. Entries must be in descending order of
    population. The forest is one tree, and some entry must pass the filter by country.
    """
    forest = gazetteer_index.forest
    for index in range(start, stop):
        cluster = clusters[index]
        center = get_query_point(extents.centers, cluster)
        radius = math.sqrt(extents.squared_radii[cluster])
        largest_spanned = nearest_disk = largest_containing = nearest_point = -1
        min_score = min_meters = squared_bound = np.inf
        depth = start_traversal(stack, to_int64(0))
        while True:
            leaf, depth = find_next_leaf(forest, stack, depth, center, squared_bound, 0.0)
            if leaf < 0:
                break
            for position in range(forest.node_ranges[leaf, 0], forest.node_ranges[leaf, 1]):
                entry = to_int64(forest.order[position])
                if (gazetteer_index.countries[entry] == countries[index]) == is_country_excluded:
                    continue
                meters = math.sqrt(compute_squared_distance(forest.coords, position, center))
                disk_radius = gazetteer_index.disk_radii[entry]
                size_factor = 1 - _MAX_DISTANCE_DISCOUNT * (1 - _MIN_DISK_RADIUS / disk_radius)
                # Any disk that contains the center scores below all that do not.
                score = (
                    meters - _MAX_DISK_RADIUS
                    if meters <= disk_radius
                    else (meters - disk_radius) * size_factor
                )
                if score < min_score:
                    min_score = score
                    nearest_disk = entry
                if meters < min_meters:
                    min_meters = meters
                    nearest_point = entry
                if meters <= disk_radius and (largest_containing < 0 or entry < largest_containing):
                    largest_containing = entry
                if meters <= radius and (largest_spanned < 0 or entry < largest_spanned):
                    probe = get_query_point(forest.coords, position)
                    max_distance = max(radius / 8, _MIN_DISK_RADIUS)
                    if _has_member_within(members, coords, cluster, probe, max_distance):
                        largest_spanned = entry
            search_radius = max(min_score, 0) / (1 - _MAX_DISTANCE_DISCOUNT) + _MAX_DISK_RADIUS
            squared_bound = max(radius, search_radius) ** 2
        candidates.largest_spanned[index] = largest_spanned
        candidates.nearest_disk[index] = nearest_disk
        candidates.largest_containing[index] = largest_containing
        candidates.nearest_point[index] = nearest_point
