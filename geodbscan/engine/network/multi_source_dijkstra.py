"""Multi-source Dijkstra from all locations of a group, which finds each junction's nearest source.

Two locations are linked where their network Voronoi cells meet. Any path between two locations can
be replaced by links that are each no longer than it, so these few links yield the same connected
components as all pairs would.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ...data.arrays import Float64Array, Int32Array
from ...runtime import Progress, run_in_chunks
from ..jit import inline_kernel, kernel, to_int64
from ..union_find import find_root, label_sets, merge_sets
from .graph import (
    JUNCTIONS_PER_LOCATION,
    DijkstraState,
    LocationIndex,
    NetworkGraph,
    NetworkLocations,
    add_source,
    allocate_search,
    argsort_stable,
    bisect_left,
    compute_key_starts,
    find_first_location,
    find_run,
    is_same_run,
    reset_search,
    settle_next_junction,
    settle_sources,
)

_MIN_JUNCTION_BUDGET = 256


class GroupIndex(NamedTuple):
    """Location indices by group: group `g` has `order[starts[g] : starts[g + 1]]`."""

    order: Int32Array
    starts: Int32Array


def _index_groups(locations: NetworkLocations, min_group_count: int) -> GroupIndex:
    return GroupIndex(
        argsort_stable(locations.groups), compute_key_starts(locations.groups, min_group_count)
    )


def run_in_group_chunks(
    graph: NetworkGraph,
    index: LocationIndex,
    process_groups: Callable[[GroupIndex, DijkstraState, Int32Array, int, int], object],
    progress: Progress,
) -> None:
    """Call `process_groups(groups, search, sources, start, stop)` on ranges of groups.

    Each call gets a new `search`, and a new `sources` array that is indexed by junction.
    """
    groups = _index_groups(index.locations, 0)

    def process_chunk(start: int, stop: int) -> None:
        process_groups(
            groups, allocate_search(graph), np.empty_like(graph.adjacency_starts), start, stop
        )

    group_count = len(groups.starts) - 1
    run_in_chunks(
        process_chunk,
        group_count,
        progress,
        min_chunk_size=1,
        max_chunk_size=group_count // 100 + 16,
    )


def label_clusters(
    graph: NetworkGraph, cores: LocationIndex, core_rows: Int32Array, eps: float, progress: Progress
) -> Int32Array:
    """Label `cores` by connected component, where two cores within `eps` are connected.

    Labels ascend with the lowest of each component's `core_rows`.
    """
    location_ids = np.arange(len(core_rows), dtype=np.int32)
    parents = location_ids.copy()
    _unite_within_segments(cores.locations, eps, parents)
    run_in_group_chunks(
        graph,
        cores,
        lambda *chunk_args: _unite_across_junctions(
            graph, cores, location_ids, parents, eps, *chunk_args
        ),
        progress,
    )
    components = label_sets(parents, location_ids, location_ids >= 0, progress)
    min_rows = np.full(components.max(initial=-1) + 1, np.iinfo(np.int32).max, np.int32)
    np.minimum.at(min_rows, components, core_rows)
    return min_rows.argsort().argsort().astype(np.int32)[components]


def find_nearest_locations(
    graph: NetworkGraph, index: LocationIndex, queries: NetworkLocations, progress: Progress
) -> tuple[Float64Array, Int32Array]:
    """Find the distance to, and the index of, each query's nearest location of the same group.

    They are infinity and -1 for a query from which no location in `index` is reachable.
    """
    distances = np.full(len(queries.groups), np.inf)
    nearest_indices = np.full(len(queries.groups), -1, np.int32)
    query_groups = _index_groups(queries, int(index.locations.groups.max(initial=0)) + 1)
    run_in_group_chunks(
        graph,
        index,
        lambda *chunk_args: _find_nearest_locations(
            graph, index, queries, query_groups, distances, nearest_indices, *chunk_args
        ),
        progress,
    )
    return distances, nearest_indices


@kernel
def _search_from_group(
    graph: NetworkGraph,
    index: LocationIndex,
    groups: GroupIndex,
    group: int,
    max_distance: float,
    max_junctions: int,
    search: DijkstraState,
    sources: Int32Array,
) -> bool:
    """Run `search` from all locations of `group`, and write each junction's nearest to `sources`.

    Return False if it stopped before `max_distance`, after settling `max_junctions` from the heap.
    """
    locations = index.locations
    reset_search(search)
    for i in range(groups.starts[group], groups.starts[group + 1]):
        add_source(graph, locations, search, to_int64(groups.order[i]), max_distance)
    for junction in search.reached_junctions[: search.reached_count[0]]:
        sources[junction] = find_first_location(
            graph, index, ~search.predecessor_edges[junction], group
        )[0]
    settle_sources(graph, search, max_distance)
    for _ in range(max_junctions):
        junction = settle_next_junction(graph, search, max_distance)
        if junction < 0:
            return True
        sources[junction] = sources[graph.junctions[search.predecessor_edges[junction]]]
    for junction in search.reached_junctions[: search.reached_count[0]]:
        if not search.is_settled[junction]:
            search.distances[junction] = np.inf
    return False


@inline_kernel
def find_linked_location(
    graph: NetworkGraph,
    index: LocationIndex,
    search: DijkstraState,
    sources: Int32Array,
    half_edge: int,
    group: int,
    eps: float,
) -> int:
    """Find the location that `half_edge` links to the source of its origin, or return -1.

    The location must differ from that source, and be within `eps` of it.
    """
    origin = graph.junctions[half_edge]
    opposite = graph.junctions[half_edge ^ 1]
    location, distance = find_first_location(graph, index, half_edge, group)
    if location < 0 and not half_edge & 1:  # An empty segment is examined in one direction only.
        location = to_int64(sources[opposite])
        distance = graph.lengths[half_edge >> 1] + search.distances[opposite]
    is_linked = search.distances[origin] + distance <= eps and location != sources[origin]
    return location if is_linked else -1


@inline_kernel
def is_linked_to_previous(locations: NetworkLocations, location: int, eps: float) -> bool:
    """Check whether `location - 1` is in the same run as `location`, and within `eps` of it."""
    if not is_same_run(locations, location - 1, location):
        return False
    return bool(locations.offsets[location] - locations.offsets[location - 1] <= eps)


@kernel
def _unite_within_segments(locations: NetworkLocations, eps: float, parents: Int32Array) -> None:
    """Unite in `parents` the consecutive locations of each run that are within `eps`."""
    for location in range(1, len(parents)):
        if is_linked_to_previous(locations, location, eps):
            parents[location] = parents[location - 1]


@kernel
def _unite_linked_locations(
    graph: NetworkGraph,
    index: LocationIndex,
    location_ids: Int32Array,
    parents: Int32Array,
    eps: float,
    group: int,
    search: DijkstraState,
    sources: Int32Array,
) -> None:
    """Unite in `parents` the locations of `group` that `search` has linked."""
    for junction in search.reached_junctions[: search.reached_count[0]]:
        for slot in range(graph.adjacency_starts[junction], graph.adjacency_starts[junction + 1]):
            half_edge = graph.half_edges[slot]
            location = find_linked_location(graph, index, search, sources, half_edge, group, eps)
            if location >= 0 and parents[location] != parents[sources[junction]]:
                merge_sets(parents, location_ids, to_int64(sources[junction]), location)


@kernel
def search_until_connected(
    graph: NetworkGraph,
    index: LocationIndex,
    location_ids: Int32Array,
    parents: Int32Array,
    eps: float,
    groups: GroupIndex,
    group: int,
    search: DijkstraState,
    sources: Int32Array,
) -> None:
    """Search from `group` up to `eps / 2`, or until its links connect all of its locations.

    Without the early exit, a large `eps` would make each small group search the whole network.
    """
    group_locations = groups.order[groups.starts[group] : groups.starts[group + 1]]
    max_junctions = JUNCTIONS_PER_LOCATION * len(group_locations) + _MIN_JUNCTION_BUDGET
    while not _search_from_group(
        graph, index, groups, group, eps / 2, max_junctions, search, sources
    ):
        for location in group_locations:
            is_linked = is_linked_to_previous(index.locations, location, eps)
            parents[location] = parents[location - 1] if is_linked else location
        _unite_linked_locations(graph, index, location_ids, parents, eps, group, search, sources)
        is_connected = True
        for location in group_locations:
            root = find_root(parents, to_int64(location))
            is_connected &= root == find_root(parents, to_int64(group_locations[0]))
        if is_connected:
            return
        max_junctions *= 4


@kernel
def _unite_across_junctions(
    graph: NetworkGraph,
    index: LocationIndex,
    location_ids: Int32Array,
    parents: Int32Array,
    eps: float,
    groups: GroupIndex,
    search: DijkstraState,
    sources: Int32Array,
    start: int,
    stop: int,
) -> None:
    """Unite in `parents` the linked locations of the groups `start:stop`."""
    for group in range(start, stop):
        search_until_connected(
            graph, index, location_ids, parents, eps, groups, group, search, sources
        )
        _unite_linked_locations(graph, index, location_ids, parents, eps, group, search, sources)


@kernel
def _find_nearest_locations(
    graph: NetworkGraph,
    index: LocationIndex,
    queries: NetworkLocations,
    query_groups: GroupIndex,
    distances: Float64Array,
    nearest_indices: Int32Array,
    groups: GroupIndex,
    search: DijkstraState,
    sources: Int32Array,
    start: int,
    stop: int,
) -> None:
    """Write `distances` and `nearest_indices` for the queries of the groups `start:stop`."""
    offsets = index.locations.offsets
    for group in range(start, stop):
        if query_groups.starts[group] < query_groups.starts[group + 1]:
            max_junctions = len(graph.half_edges) + 1
            _search_from_group(graph, index, groups, group, np.inf, max_junctions, search, sources)
        for i in query_groups.order[query_groups.starts[group] : query_groups.starts[group + 1]]:
            segment = queries.segments[i]
            offset = queries.offsets[i]
            for side in range(2):
                junction = graph.junctions[2 * segment + side]
                to_junction = graph.lengths[segment] - offset if side else offset
                distance = search.distances[junction] + to_junction
                if distance < distances[i]:
                    distances[i] = distance
                    nearest_indices[i] = sources[junction]
            run_start, run_stop = find_run(index, segment, group)
            successor = bisect_left(offsets, run_start, run_stop, offset)
            for location in range(max(successor - 1, run_start), min(successor + 1, run_stop)):
                if abs(offsets[location] - offset) < distances[i]:
                    distances[i] = abs(offsets[location] - offset)
                    nearest_indices[i] = location
