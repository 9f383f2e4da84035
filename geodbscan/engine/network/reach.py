"""The length of network that lies within a radius of each group of locations."""

import numpy as np

from ...data.arrays import Float64Array, Int32Array
from ...runtime import Progress
from ..jit import inline_kernel, kernel, to_int64
from .graph import (
    DijkstraState,
    LocationIndex,
    NetworkGraph,
    NetworkLocations,
    add_source,
    find_run,
    index_locations,
    reset_search,
    settle_next_junction,
    settle_sources,
)
from .multi_source_dijkstra import GroupIndex, run_in_group_chunks


def measure_reach(
    graph: NetworkGraph, locations: NetworkLocations, radius: float, progress: Progress
) -> Float64Array:
    """Measure, by group, the length of the union of its locations' neighborhoods."""
    index = index_locations(graph, locations.take(locations.compute_sort_order()))
    lengths = np.zeros(locations.groups.max() + 1)

    def measure_chunk(
        groups: GroupIndex, search: DijkstraState, _: Int32Array, start: int, stop: int
    ) -> None:
        last_groups = np.full(len(graph.lengths), -1, np.int32)
        _sum_reach(graph, index, groups, radius, search, last_groups, lengths, start, stop)

    run_in_group_chunks(graph, index, measure_chunk, progress)
    return lengths


@inline_kernel
def _measure_segment(
    graph: NetworkGraph,
    index: LocationIndex,
    search: DijkstraState,
    segment: int,
    group: int,
    radius: float,
) -> float:
    """Measure the part of `segment` in reach of its junctions and of its locations of `group`."""
    length = graph.lengths[segment]
    covered_stop = min(max(radius - search.distances[graph.junctions[2 * segment]], 0.0), length)
    covered_length = covered_stop
    start, stop = find_run(index, segment, group)
    for offset in index.locations.offsets[start:stop]:
        reach_stop = max(min(offset + radius, length), covered_stop)
        covered_length += reach_stop - max(offset - radius, covered_stop)
        covered_stop = reach_stop
    end_reach = max(radius - search.distances[graph.junctions[2 * segment + 1]], 0.0)
    return float(covered_length + min(end_reach, length - covered_stop))


@kernel
def _sum_reach(
    graph: NetworkGraph,
    index: LocationIndex,
    groups: GroupIndex,
    radius: float,
    search: DijkstraState,
    last_groups: Int32Array,
    lengths: Float64Array,
    start: int,
    stop: int,
) -> None:
    """Write the `lengths` of the groups `start:stop`. `last_groups` is scratch space by segment."""
    for group in range(start, stop):
        group_locations = groups.order[groups.starts[group] : groups.starts[group + 1]]
        reset_search(search)
        for location in group_locations:
            add_source(graph, index.locations, search, to_int64(location), radius)
        settle_sources(graph, search, radius)
        while settle_next_junction(graph, search, radius) >= 0:
            pass
        for location in group_locations:
            segment = to_int64(index.locations.segments[location])
            if last_groups[segment] != group:
                last_groups[segment] = group
                lengths[group] += _measure_segment(graph, index, search, segment, group, radius)
        for junction in search.reached_junctions[: search.reached_count[0]]:
            for slot in range(
                graph.adjacency_starts[junction], graph.adjacency_starts[junction + 1]
            ):
                segment = to_int64(graph.half_edges[slot] >> 1)
                if last_groups[segment] != group:
                    last_groups[segment] = group
                    lengths[group] += _measure_segment(graph, index, search, segment, group, radius)
