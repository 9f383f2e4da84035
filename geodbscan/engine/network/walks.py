"""Dijkstra searches from single network locations: k-distances and radius queries."""

from typing import NamedTuple

import numpy as np

from ...data.arrays import Float64Array, Int32Array
from ...runtime import Progress, run_in_chunks
from ..heap import pop_heap, push_heap
from ..jit import inline_kernel, kernel
from ..radius_query import (
    PAIRS_PER_CHUNK,
    NeighborPairs,
    PairConsumer,
    PairWriter,
    append_pair,
    stream_pairs,
)
from .graph import (
    DijkstraState,
    LocationIndex,
    NetworkGraph,
    NetworkLocations,
    allocate_search,
    bisect_left,
    find_first_location,
    find_run,
    is_same_run,
    settle_junction,
    settle_next_junction,
    start_search,
)


class TimeConstraint(NamedTuple):
    """Neighbors must be within `tolerance` in time. Without times, the arrays are empty."""

    query_times: Float64Array
    reference_times: Float64Array  # By location of the index.
    tolerance: float


def compute_k_distances(
    graph: NetworkGraph,
    index: LocationIndex,
    weights: Float64Array,
    queries: NetworkLocations,
    constraint: TimeConstraint,
    min_weight: float,
    progress: Progress,
) -> Float64Array:
    """Compute the distance from each query within which the locations weigh `min_weight`."""
    k_distances = np.full(len(queries.segments), np.inf)

    def search_chunk(start: int, stop: int) -> None:
        last_queries = np.zeros(len(weights), np.int32)
        _accumulate_weights(
            graph, index, weights, queries, constraint, allocate_search(graph), last_queries,
            min_weight, k_distances, start, stop,
        )  # fmt: skip

    run_in_chunks(search_chunk, len(k_distances), progress, 64, max(len(k_distances) // 100, 256))
    return k_distances


def query_network(
    graph: NetworkGraph,
    index: LocationIndex,
    queries: NetworkLocations,
    constraint: TimeConstraint,
    radii: Float64Array,
    consume: PairConsumer,
    progress: Progress,
) -> None:
    """Report the locations of `index` within each query's entry of `radii`."""
    location_count = len(index.locations.offsets)

    def create_writer() -> PairWriter:
        arguments = graph, index, queries, constraint, radii
        scratch = allocate_search(graph), np.zeros(location_count, np.int32)
        return lambda pairs, start, stop: _write_pairs(*arguments, *scratch, pairs, start, stop)

    stream_pairs(create_writer, len(radii), location_count, consume, progress)


def compute_exit_distances(
    graph: NetworkGraph, segment: int, offset: float, radius: float
) -> Float64Array:
    """Compute the distance from one location to each exit's junction. Infinite past `radius`."""
    search = allocate_search(graph)
    _settle_within(graph, search, segment, offset, radius)
    return search.distances[graph.junctions]


@kernel
def _settle_within(
    graph: NetworkGraph, search: DijkstraState, segment: int, offset: float, radius: float
) -> None:
    """Store in `search` the distances of all junctions within `radius` of a location."""
    start_search(graph, search, segment, offset, radius)
    while settle_next_junction(graph, search, radius) >= 0:
        pass


@inline_kernel
def _is_within_time(constraint: TimeConstraint, query: int, location: int) -> bool:
    if not len(constraint.query_times):
        return True
    interval = constraint.query_times[query] - constraint.reference_times[location]
    return bool(abs(interval) <= constraint.tolerance)


@inline_kernel
def _record_path(
    pairs: NeighborPairs,
    pair_count: int,
    slots: Int32Array,
    query: int,
    location: int,
    distance: float,
) -> int:
    """Append a pair, or shorten the one that `slots` shows to be there. Return the new count."""
    slot = slots[location]
    if slot < pair_count and pairs.queries[slot] == query and pairs.references[slot] == location:
        pairs.distances[slot] = min(pairs.distances[slot], distance)
        return pair_count
    slots[location] = pair_count
    return append_pair(pairs, pair_count, query, location, distance)


@kernel
def _write_pairs(
    graph: NetworkGraph,
    index: LocationIndex,
    queries: NetworkLocations,
    constraint: TimeConstraint,
    radii: Float64Array,
    search: DijkstraState,
    slots: Int32Array,
    pairs: NeighborPairs,
    start: int,
    stop: int,
) -> tuple[int, int]:
    """Implement `PairWriter` for a network. `slots` is scratch space by location."""
    offsets = index.locations.offsets
    pair_count = 0
    for query in range(start, stop):
        if pair_count > PAIRS_PER_CHUNK:
            return query, pair_count
        segment = queries.segments[query]
        offset = queries.offsets[query]
        group = queries.groups[query]
        radius = radii[query]
        run_start, run_stop = find_run(index, segment, group)
        for location in range(bisect_left(offsets, run_start, run_stop, offset - radius), run_stop):
            if offsets[location] > offset + radius:
                break
            if _is_within_time(constraint, query, location):
                distance = abs(offsets[location] - offset)
                pair_count = _record_path(pairs, pair_count, slots, query, location, distance)
        _settle_within(graph, search, segment, offset, radius)
        for junction in search.reached_junctions[: search.reached_count[0]]:
            for exit in graph.half_edges[
                graph.adjacency_starts[junction] : graph.adjacency_starts[junction + 1]
            ]:
                run_start, run_stop = find_run(index, exit >> 1, group)
                for step in range(run_stop - run_start):
                    location = run_stop - 1 - step if exit & 1 else run_start + step
                    distance = offsets[location]
                    if exit & 1:
                        distance = graph.lengths[exit >> 1] - distance
                    distance += search.distances[junction]
                    if distance > radius:
                        break
                    if _is_within_time(constraint, query, location):
                        pair_count = _record_path(
                            pairs, pair_count, slots, query, location, distance
                        )
    return stop, pair_count


@kernel
def _accumulate_weights(
    graph: NetworkGraph,
    index: LocationIndex,
    weights: Float64Array,
    queries: NetworkLocations,
    constraint: TimeConstraint,
    search: DijkstraState,
    last_queries: Int32Array,
    min_weight: float,
    k_distances: Float64Array,
    start: int,
    stop: int,
) -> None:
    """Write `k_distances` for the queries from `start` up to `stop`.

    `last_queries` starts as zeros, and holds for each location 1 plus the last query to count it.
    Beside junctions, the heap holds locations: `~(2 * location)`, less 1 if the path goes backward.
    """
    heap = search.heap
    offsets = index.locations.offsets
    for query in range(start, stop):
        segment = queries.segments[query]
        offset = queries.offsets[query]
        group = queries.groups[query]
        weight = 0.0
        start_search(graph, search, segment, offset, np.inf)
        run_start, run_stop = find_run(index, segment, group)
        successor = bisect_left(offsets, run_start, run_stop, offset)
        for location in range(max(successor - 1, run_start), min(successor + 1, run_stop)):
            push_heap(
                heap, abs(offsets[location] - offset), ~(2 * location + (location < successor))
            )
        while heap.size[0]:
            distance, item = pop_heap(heap)
            if item >= 0 and not search.is_settled[item]:
                settle_junction(graph, search, item, np.inf)
                for slot in range(graph.adjacency_starts[item], graph.adjacency_starts[item + 1]):
                    exit = graph.half_edges[slot]
                    location, length = find_first_location(graph, index, exit, group)
                    if location >= 0:
                        push_heap(heap, distance + length, ~(2 * location + (exit & 1)))
            elif item < 0 and last_queries[~item >> 1] != query + 1:
                location = ~item >> 1
                step = -1 if ~item & 1 else 1
                last_queries[location] = query + 1
                if _is_within_time(constraint, query, location):
                    weight += weights[location]
                if weight >= min_weight:
                    k_distances[query] = distance
                    break
                if is_same_run(index.locations, location, location + step):
                    length = abs(offsets[location + step] - offsets[location])
                    push_heap(heap, distance + length, item - 2 * step)
