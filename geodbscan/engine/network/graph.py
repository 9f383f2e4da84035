"""The graph of a network, locations on its segments, and the steps of Dijkstra's algorithm."""

from typing import NamedTuple

import numpy as np

from ...data.arrays import AnyArray, BoolArray, Float64Array, Int32Array, Int64Array
from ...runtime import Progress
from ..heap import MinHeap, create_heap, pop_heap, push_heap
from ..jit import inline_kernel, kernel, to_int64
from ..segments import SegmentIndex
from ..surfaces import Surface
from ..union_find import label_sets, merge_sets

# Budget of junctions that a search may visit speculatively, per location of its group.
JUNCTIONS_PER_LOCATION = 16


class NetworkGraph(NamedTuple):
    """Junctions and segments, with adjacency lists in CSR form.

    A half-edge is a segment directed away from one of its ends: `2 * segment` from its start, and
    `2 * segment + 1` from its end. `half_edge ^ 1` is the opposite direction.
    """

    junctions: Int32Array  # By half-edge: its origin.
    lengths: Float64Array  # By segment.
    adjacency_starts: Int32Array  # By junction: the start of its range in `half_edges`.
    half_edges: Int32Array  # Sorted by origin.


class NetworkLocations(NamedTuple):
    """Locations on a network, each with the group of its point."""

    segments: Int32Array
    offsets: Float64Array  # Distance from the start of the segment.
    groups: Int32Array

    def take(self, indices: AnyArray) -> NetworkLocations:
        return NetworkLocations(self.segments[indices], self.offsets[indices], self.groups[indices])

    def compute_sort_order(self) -> Int32Array:
        """Compute the permutation that sorts by segment, then by group, then by offset."""
        order = np.argsort(self.offsets).astype(np.int32)
        for keys in (self.groups, self.segments):
            order = order[argsort_stable(keys[order])]
        return order


class LocationIndex(NamedTuple):
    """Locations sorted by segment, group and offset.

    A run is the range of the locations of one group on one segment.
    """

    locations: NetworkLocations
    segment_starts: Int32Array  # By segment: the index of its first location.


class DijkstraState(NamedTuple):
    """One thread's state of Dijkstra's algorithm.

    `distances`, `is_settled` and `predecessor_edges` are indexed by junction.
    """

    heap: MinHeap
    distances: Float64Array
    is_settled: BoolArray
    predecessor_edges: Int32Array  # The incoming half-edge, or a negative value set by the caller.
    reached_junctions: Int32Array  # The junctions that have a finite distance.
    reached_count: Int64Array  # One element: the used length of `reached_junctions`.


def build_graph(segments: SegmentIndex, surface: Surface) -> NetworkGraph:
    """Build the graph whose junctions are the end vertices of `segments`."""
    starts, ends = (segments.vertices.take(vertices, axis=0) for vertices in segments.endpoints.T)
    lengths = surface.to_surface_distances(np.square(ends - starts).sum(axis=1))
    # Junctions are numbered in tree order, for cache locality during a search.
    representatives = np.full(len(segments.vertices), -1)  # By vertex: one of its half-edges.
    representatives[segments.endpoints.ravel()] = np.arange(segments.endpoints.size)
    is_representative = representatives[segments.endpoints.ravel()] == np.arange(
        segments.endpoints.size
    )
    junction_ids = np.cumsum(is_representative, dtype=np.int32) - 1
    junctions = junction_ids[representatives[segments.endpoints.ravel()]]
    half_edges = argsort_stable(junctions)
    junction_count = int(is_representative.sum())
    return NetworkGraph(
        junctions, lengths, compute_key_starts(junctions, junction_count), half_edges
    )


def compute_key_starts(keys: Int32Array, key_count: int) -> Int32Array:
    """Compute the index at which each key from 0 to `key_count` starts once `keys` is sorted."""
    return np.append(0, np.cumsum(np.bincount(keys, minlength=key_count))).astype(np.int32)


def argsort_stable(keys: Int32Array) -> Int32Array:
    """Compute a stable `argsort` of `keys`, several times as fast as NumPy's."""
    if (keys[1:] >= keys[:-1]).all():
        return np.arange(len(keys), dtype=np.int32)
    return np.sort(keys.astype(np.int64) << 32 | np.arange(len(keys))).astype(np.int32)


def index_locations(graph: NetworkGraph, sorted_locations: NetworkLocations) -> LocationIndex:
    """Index locations that are already sorted by segment, group and offset."""
    return LocationIndex(
        sorted_locations, compute_key_starts(sorted_locations.segments, len(graph.lengths))
    )


def label_components(graph: NetworkGraph, progress: Progress) -> Int32Array:
    """Label each segment with the number of its connected component."""
    junction_ids = np.arange(len(graph.adjacency_starts) - 1, dtype=np.int32)
    parents = junction_ids.copy()
    _unite_segment_ends(graph.junctions, parents, junction_ids)
    return label_sets(parents, junction_ids, junction_ids >= 0, progress)[graph.junctions[::2]]


@kernel
def _unite_segment_ends(
    junctions: Int32Array, parents: Int32Array, junction_ids: Int32Array
) -> None:
    """Unite the two junctions of each segment in the union-find forest `parents`."""
    for half_edge in range(0, len(junctions), 2):
        merge_sets(
            parents,
            junction_ids,
            to_int64(junctions[half_edge]),
            to_int64(junctions[half_edge + 1]),
        )


def allocate_search(graph: NetworkGraph) -> DijkstraState:
    """Allocate an empty search state for `graph`."""
    junction_count = len(graph.adjacency_starts) - 1
    return DijkstraState(
        create_heap(2 * len(graph.half_edges) + 4),
        np.full(junction_count, np.inf),
        np.zeros(junction_count, np.bool_),
        np.empty(junction_count, np.int32),
        np.empty(junction_count, np.int32),
        np.zeros(1, np.int64),
    )


@inline_kernel
def bisect_left(values: AnyArray, low: int, high: int, value: float) -> int:
    """Find the first index of the sorted `values[low:high]` that is >= `value`, or `high`."""
    while low < high:
        middle = (low + high) >> 1
        low, high = (middle + 1, high) if values[middle] < value else (low, middle)
    return low


@inline_kernel
def bisect_right(values: AnyArray, low: int, high: int, value: float) -> int:
    """Find the first index of the sorted `values[low:high]` that is > `value`, or `high`."""
    while low < high:
        middle = (low + high) >> 1
        low, high = (middle + 1, high) if values[middle] <= value else (low, middle)
    return low


@inline_kernel
def find_run(index: LocationIndex, segment: int, group: int) -> tuple[int, int]:
    """Find the start and stop index of the locations of `group` on `segment`."""
    start = to_int64(index.segment_starts[segment])
    stop = to_int64(index.segment_starts[segment + 1])
    groups = index.locations.groups
    if start == stop or groups[start] == groups[stop - 1] == group:
        return start, stop
    return bisect_left(groups, start, stop, group), bisect_right(groups, start, stop, group)


@inline_kernel
def find_first_location(
    graph: NetworkGraph, index: LocationIndex, half_edge: int, group: int
) -> tuple[int, float]:
    """Find the first location of `group` along `half_edge`, and its distance from the origin.

    Return -1 and infinity if the segment has none.
    """
    start, stop = find_run(index, half_edge >> 1, group)
    if start == stop:
        return -1, np.inf
    if half_edge & 1:
        return stop - 1, graph.lengths[half_edge >> 1] - index.locations.offsets[stop - 1]
    return start, index.locations.offsets[start]


@inline_kernel
def is_same_run(locations: NetworkLocations, a: int, b: int) -> bool:
    """Check whether the indices `a` and `b` are in bounds and share a segment and a group."""
    if min(a, b) < 0 or max(a, b) >= len(locations.segments):
        return False
    return bool(
        locations.segments[a] == locations.segments[b]
        and locations.groups[a] == locations.groups[b]
    )


@inline_kernel
def reset_search(search: DijkstraState) -> None:
    """Reset `search`, in time proportional to the number of junctions that it reached."""
    for i in range(search.reached_count[0]):
        search.distances[search.reached_junctions[i]] = np.inf
        search.is_settled[search.reached_junctions[i]] = False
    search.reached_count[0] = 0
    search.heap.size[0] = 0


@inline_kernel
def relax_junction(
    search: DijkstraState,
    junction: int,
    distance: float,
    max_distance: float,
    predecessor_edge: int,
) -> bool:
    """Record a path to `junction` if it is the shortest so far and within `max_distance`.

    Return whether it was recorded.
    """
    if not (distance <= max_distance and distance < search.distances[junction]):
        return False
    if search.distances[junction] == np.inf:
        search.reached_junctions[search.reached_count[0]] = junction
        search.reached_count[0] += 1
    search.distances[junction] = distance
    search.predecessor_edges[junction] = predecessor_edge
    search.is_settled[junction] = False
    return True


@inline_kernel
def relax_and_push(
    search: DijkstraState,
    junction: int,
    distance: float,
    max_distance: float,
    predecessor_edge: int,
) -> None:
    """Relax `junction`, and push it onto the heap if its distance decreased."""
    if relax_junction(search, junction, distance, max_distance, predecessor_edge):
        push_heap(search.heap, distance, junction)


@inline_kernel
def add_source(
    graph: NetworkGraph,
    locations: NetworkLocations,
    search: DijkstraState,
    source: int,
    max_distance: float,
) -> None:
    """Relax the junctions adjacent to the location at index `source`, without pushing them.

    Their predecessor is `~half_edge`, where `half_edge` leads from the junction to the source.
    """
    half_edge = 2 * locations.segments[source]
    offset = locations.offsets[source]
    if not is_same_run(locations, source - 1, source):
        relax_junction(search, graph.junctions[half_edge], offset, max_distance, ~half_edge)
    if not is_same_run(locations, source, source + 1):
        to_end = graph.lengths[half_edge >> 1] - offset
        relax_junction(
            search, graph.junctions[half_edge + 1], to_end, max_distance, ~(half_edge + 1)
        )


@inline_kernel
def settle_sources(graph: NetworkGraph, search: DijkstraState, max_distance: float) -> None:
    """Settle the junctions that `add_source` reached, so that most of them bypass the heap."""
    for i in range(search.reached_count[0]):
        if search.predecessor_edges[search.reached_junctions[i]] < 0:
            settle_junction(graph, search, search.reached_junctions[i], max_distance)


@inline_kernel
def start_search(
    graph: NetworkGraph, search: DijkstraState, segment: int, offset: float, max_distance: float
) -> None:
    """Reset `search` to a single source at `offset` on `segment`."""
    reset_search(search)
    relax_and_push(search, graph.junctions[2 * segment], offset, max_distance, -1)
    to_end = graph.lengths[segment] - offset
    relax_and_push(search, graph.junctions[2 * segment + 1], to_end, max_distance, -1)


@inline_kernel
def settle_junction(
    graph: NetworkGraph, search: DijkstraState, junction: int, max_distance: float
) -> None:
    """Mark `junction` as settled, and relax its neighbors."""
    search.is_settled[junction] = True
    for slot in range(graph.adjacency_starts[junction], graph.adjacency_starts[junction + 1]):
        half_edge = graph.half_edges[slot]
        distance = search.distances[junction] + graph.lengths[half_edge >> 1]
        relax_and_push(search, graph.junctions[half_edge ^ 1], distance, max_distance, half_edge)


@inline_kernel
def settle_next_junction(graph: NetworkGraph, search: DijkstraState, max_distance: float) -> int:
    """Settle and return the nearest unsettled junction within `max_distance`, or return -1."""
    while search.heap.size[0]:
        junction = pop_heap(search.heap)[1]
        if not search.is_settled[junction]:
            settle_junction(graph, search, junction, max_distance)
            return junction
    return -1
