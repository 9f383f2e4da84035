"""The part of a network that links the locations of each group."""

from typing import NamedTuple

import numpy as np

from ...data.arrays import Float64Array, Int32Array
from ...runtime import Progress
from ..jit import inline_kernel, kernel, to_int64
from .graph import (
    DijkstraState,
    LocationIndex,
    NetworkGraph,
    NetworkLocations,
    find_first_location,
    index_locations,
)
from .multi_source_dijkstra import (
    GroupIndex,
    find_linked_location,
    is_linked_to_previous,
    run_in_group_chunks,
    search_until_connected,
)


class SegmentIntervals(NamedTuple):
    """Intervals on the segments of a network."""

    segments: Int32Array
    offsets: Float64Array  # (intervals, 2): the start and end offset.
    groups: Int32Array


def trace_links(
    graph: NetworkGraph, locations: NetworkLocations, radii: Float64Array, progress: Progress
) -> SegmentIntervals:
    """Trace each group's links up to its entry of `radii` long, as non-overlapping intervals."""
    locations = locations.take(locations.compute_sort_order())
    is_distinct = np.ones(len(locations.groups), np.bool_)
    is_distinct[1:] = np.logical_or.reduce([column[1:] != column[:-1] for column in locations])
    locations = locations.take(is_distinct)  # Otherwise a cycle could link a stack to itself.
    index = index_locations(graph, locations)
    chunks = {-1: _allocate_intervals(0)}
    location_ids = np.arange(len(locations.groups), dtype=np.int32)
    parents = location_ids.copy()

    def trace_chunk(
        groups: GroupIndex, search: DijkstraState, sources: Int32Array, start: int, stop: int
    ) -> None:
        capacity = 0
        count = 4 * int(groups.starts[stop] - groups.starts[start]) + 1
        while count > capacity:
            capacity = count
            intervals = _allocate_intervals(capacity)
            count = _trace_links(
                graph,
                index,
                location_ids,
                parents,
                radii,
                intervals,
                groups,
                search,
                sources,
                start,
                stop,
            )
        chunks[start] = SegmentIntervals._make(column[:count].copy() for column in intervals)

    run_in_group_chunks(graph, index, trace_chunk, progress)
    columns = zip(*(chunks[start] for start in sorted(chunks)), strict=True)
    return SegmentIntervals(*map(np.concatenate, columns))


def _allocate_intervals(capacity: int) -> SegmentIntervals:
    return SegmentIntervals(
        np.empty(capacity, np.int32), np.empty((capacity, 2)), np.empty(capacity, np.int32)
    )


@inline_kernel
def _append_interval(
    intervals: SegmentIntervals, count: int, segment: int, low: float, high: float, group: int
) -> int:
    """Write an interval at index `count` if that is within capacity, and return `count + 1`."""
    if count < len(intervals.segments):
        intervals.segments[count] = segment
        intervals.groups[count] = group
        intervals.offsets[count, 0] = low
        intervals.offsets[count, 1] = high
    return count + 1


@inline_kernel
def _append_half_edge(
    graph: NetworkGraph,
    index: LocationIndex,
    intervals: SegmentIntervals,
    count: int,
    half_edge: int,
    group: int,
) -> int:
    """Append `half_edge` up to its first location of `group`, or all of it if it has none."""
    length = graph.lengths[half_edge >> 1]
    distance = min(find_first_location(graph, index, half_edge, group)[1], length)
    low, high = (length - distance, length) if half_edge & 1 else (0.0, distance)
    return _append_interval(intervals, count, half_edge >> 1, low, high, group)


@kernel
def _trace_links(
    graph: NetworkGraph,
    index: LocationIndex,
    location_ids: Int32Array,
    parents: Int32Array,
    radii: Float64Array,
    intervals: SegmentIntervals,
    groups: GroupIndex,
    search: DijkstraState,
    sources: Int32Array,
    start: int,
    stop: int,
) -> int:
    """Write the `intervals` of the groups `start:stop`, and return their count.

    Intervals beyond the capacity are counted but not written. A junction's `is_settled` is cleared
    once the path to its source has been appended.
    """
    count = 0
    locations = index.locations
    for group in range(start, stop):
        eps = radii[group]
        previous_location = -1  # At the end of the last interval.
        for i in range(groups.starts[group], groups.starts[group + 1]):
            location = to_int64(groups.order[i])
            if is_linked_to_previous(locations, location, eps):
                low, high = locations.offsets[location - 1], locations.offsets[location]
                segment = locations.segments[location]
                if previous_location != location - 1:
                    count = _append_interval(intervals, count, segment, low, high, group)
                elif count <= len(intervals.segments):
                    intervals.offsets[count - 1, 1] = high  # It continues the previous interval.
                previous_location = location
        search_until_connected(
            graph, index, location_ids, parents, eps, groups, group, search, sources
        )
        for junction in search.reached_junctions[: search.reached_count[0]]:
            for half_edge in graph.half_edges[
                graph.adjacency_starts[junction] : graph.adjacency_starts[junction + 1]
            ]:
                if find_linked_location(graph, index, search, sources, half_edge, group, eps) < 0:
                    continue
                count = _append_half_edge(graph, index, intervals, count, half_edge, group)
                is_empty = find_first_location(graph, index, half_edge, group)[0] < 0
                for side in range(1 + is_empty):
                    current = graph.junctions[half_edge ^ side]
                    while search.is_settled[current]:
                        search.is_settled[current] = False
                        predecessor = search.predecessor_edges[current]
                        back_edge = ~predecessor if predecessor < 0 else predecessor ^ 1
                        count = _append_half_edge(graph, index, intervals, count, back_edge, group)
                        current = current if predecessor < 0 else graph.junctions[predecessor]
    return count
