"""Core point detection on a network, by searches that terminate early.

If the k-distance of a location differs from eps by some margin, all locations within that margin
have the same core status. Caching this lets a large eps take few searches.
"""

from typing import NamedTuple

import numpy as np

from ...data.arrays import BoolArray, Float64Array, Int32Array, Int64Array
from ...runtime import Progress, run_in_chunks
from ..jit import inline_kernel, kernel, to_int64
from .graph import (
    JUNCTIONS_PER_LOCATION,
    DijkstraState,
    LocationIndex,
    NetworkGraph,
    NetworkLocations,
    allocate_search,
    argsort_stable,
    bisect_left,
    bisect_right,
    find_run,
    is_same_run,
    settle_next_junction,
    start_search,
)

# The radius of a search that bounds a k-distance, as a multiple of eps.
_BOUND_RADIUS_FACTOR = 1.6
# In mean segment lengths. With a smaller eps, a cached status would cover too few locations.
_MIN_EPS_FOR_CACHE = 1.5


class _CoreStatusCache(NamedTuple):
    """By junction: the core status shared by all locations of a group within a radius of it."""

    radii: Float64Array
    groups: Int32Array  # -1 where there is no entry.
    is_core: BoolArray


def find_cores(
    graph: NetworkGraph,
    index: LocationIndex,
    weights: Float64Array,
    eps: float,
    min_weight: float,
    progress: Progress,
) -> BoolArray:
    """Find the locations whose neighbors within `eps` weigh at least `min_weight` in total.

    `weights` and the returned mask are in the order of `index`.
    """
    is_core = np.zeros(len(weights), np.bool_)
    cumulative_weights = np.empty(len(weights))
    cache_size = len(graph.adjacency_starts)
    _accumulate_run_weights(index.locations, weights, cumulative_weights)
    order = argsort_stable(index.locations.groups)
    use_cache = bool(eps > _MIN_EPS_FOR_CACHE * graph.lengths.mean())
    group_sizes = np.bincount(index.locations.groups)
    if len(group_sizes) > 1:  # A search that cannot reach `min_weight` would cover all of eps.
        can_be_core = np.bincount(index.locations.groups, weights) >= min_weight * (1 - 1e-9)
        order = order[can_be_core[index.locations.groups[order]]]

    def classify_chunk(start: int, stop: int) -> None:
        cache = _CoreStatusCache(
            np.empty(cache_size), np.full(cache_size, -1, np.int32), np.empty(cache_size, np.bool_)
        )
        _find_cores(
            graph,
            index,
            cumulative_weights,
            allocate_search(graph),
            cache,
            use_cache,
            group_sizes,
            order[start:stop],
            eps,
            min_weight,
            is_core,
        )

    run_in_chunks(classify_chunk, len(order), progress, min_chunk_size=1024, max_chunk_size=65_536)
    return is_core


@kernel
def _accumulate_run_weights(
    locations: NetworkLocations, weights: Float64Array, cumulative_weights: Float64Array
) -> None:
    """Write the prefix sums of `weights` within each run.

    Restarting at each run keeps one huge weight from costing the other runs their precision.
    """
    for i in range(len(weights)):
        previous_sum = cumulative_weights[i - 1] if is_same_run(locations, i - 1, i) else 0.0
        cumulative_weights[i] = weights[i] + previous_sum


@inline_kernel
def _sum_weights(cumulative_weights: Float64Array, run_start: int, start: int, stop: int) -> float:
    """Sum the weights of the locations `start:stop`, in the run that starts at `run_start`."""
    if start >= stop:
        return 0.0
    weight: float = cumulative_weights[stop - 1] - (
        cumulative_weights[start - 1] if start > run_start else 0.0
    )
    return weight


@inline_kernel
def _is_core(
    graph: NetworkGraph,
    index: LocationIndex,
    cumulative_weights: Float64Array,
    search: DijkstraState,
    query: int,
    eps: float,
    min_weight: float,
) -> bool:
    """Check exactly whether the locations within `eps` of `query` weigh `min_weight`."""
    offsets = index.locations.offsets
    query_segment = index.locations.segments[query]
    group = index.locations.groups[query]
    run_start, run_stop = find_run(index, query_segment, group)
    # The neighbors that are reached directly along the segment, through no junction.
    direct_start = bisect_left(offsets, run_start, query, offsets[query] - eps)
    direct_stop = bisect_right(offsets, query, run_stop, offsets[query] + eps)
    weight = _sum_weights(cumulative_weights, run_start, direct_start, direct_stop)
    if weight >= min_weight:
        return True
    start_search(graph, search, query_segment, offsets[query], eps)
    while weight < min_weight:
        junction = settle_next_junction(graph, search, eps)
        if junction < 0:
            return False
        for slot in range(graph.adjacency_starts[junction], graph.adjacency_starts[junction + 1]):
            half_edge = graph.half_edges[slot]
            run_start, run_stop = find_run(index, half_edge >> 1, group)
            if run_start == run_stop:
                continue
            length = graph.lengths[half_edge >> 1]
            opposite = graph.junctions[half_edge ^ 1]
            remaining = eps - search.distances[junction]
            # Exclude what was already counted, from the opposite junction or directly.
            counted_length = (
                eps - search.distances[opposite] if search.is_settled[opposite] else -np.inf
            )
            if half_edge & 1:
                uncounted_start = (
                    direct_stop
                    if half_edge >> 1 == query_segment
                    else bisect_right(offsets, run_start, run_stop, counted_length)
                )
                start = bisect_left(offsets, uncounted_start, run_stop, length - remaining)
                weight += _sum_weights(cumulative_weights, run_start, start, run_stop)
            else:
                uncounted_stop = (
                    direct_start
                    if half_edge >> 1 == query_segment
                    else bisect_left(offsets, run_start, run_stop, length - counted_length)
                )
                stop = bisect_right(offsets, run_start, uncounted_stop, remaining)
                weight += _sum_weights(cumulative_weights, run_start, run_start, stop)
    return True


@inline_kernel
def _bound_k_distance(
    graph: NetworkGraph,
    index: LocationIndex,
    cumulative_weights: Float64Array,
    search: DijkstraState,
    query: int,
    max_distance: float,
    min_weight: float,
) -> tuple[float, float]:
    """Compute a lower and an upper bound of the k-distance of `query`, from whole segments."""
    offsets = index.locations.offsets
    query_segment = index.locations.segments[query]
    group = index.locations.groups[query]
    run_start, run_stop = find_run(index, query_segment, group)
    weight = cumulative_weights[run_stop - 1]
    lower_bound = 0.0
    upper_bound = max(offsets[query] - offsets[run_start], offsets[run_stop - 1] - offsets[query])
    start_search(graph, search, query_segment, offsets[query], max_distance)
    while weight < min_weight:
        junction = settle_next_junction(graph, search, max_distance)
        if junction < 0:
            return max_distance, np.inf
        lower_bound = search.distances[junction]
        for slot in range(graph.adjacency_starts[junction], graph.adjacency_starts[junction + 1]):
            half_edge = graph.half_edges[slot]
            segment = half_edge >> 1
            if segment != query_segment and not search.is_settled[graph.junctions[half_edge ^ 1]]:
                run_start, run_stop = find_run(index, segment, group)
                if run_start < run_stop:
                    weight += cumulative_weights[run_stop - 1]
                    to_farthest = (
                        graph.lengths[segment] - offsets[run_start]
                        if half_edge & 1
                        else offsets[run_stop - 1]
                    )
                    upper_bound = max(upper_bound, lower_bound + to_farthest)
    return lower_bound, upper_bound


@inline_kernel
def _cache_core_status(
    graph: NetworkGraph,
    search: DijkstraState,
    cache: _CoreStatusCache,
    group: int,
    radius: float,
    is_core: bool,
    max_junctions: int,
) -> None:
    """Record in `cache` that `is_core` holds within `radius` of the source of `search`."""
    while (
        search.heap.size[0]
        and search.heap.keys[0] < radius
        and search.reached_count[0] < max_junctions
    ):
        settle_next_junction(graph, search, radius)
    for i in range(search.reached_count[0]):
        junction = search.reached_junctions[i]
        remaining = radius - search.distances[junction]
        if remaining > (cache.radii[junction] if cache.groups[junction] == group else 0.0):
            cache.radii[junction] = remaining
            cache.groups[junction] = group
            cache.is_core[junction] = is_core


@inline_kernel
def _find_cached_junction(
    graph: NetworkGraph, locations: NetworkLocations, cache: _CoreStatusCache, query: int
) -> int:
    """Find an end of the segment of `query` whose cache entry covers `query`, or return -1."""
    for side in range(2):
        junction = graph.junctions[2 * locations.segments[query] + side]
        offset = locations.offsets[query]
        distance = graph.lengths[locations.segments[query]] - offset if side else offset
        if cache.groups[junction] == locations.groups[query] and distance < cache.radii[junction]:
            return to_int64(junction)
    return -1


@kernel
def _find_cores(
    graph: NetworkGraph,
    index: LocationIndex,
    cumulative_weights: Float64Array,
    search: DijkstraState,
    cache: _CoreStatusCache,
    use_cache: bool,
    group_sizes: Int64Array,
    order: Int32Array,
    eps: float,
    min_weight: float,
    is_core: BoolArray,
) -> None:
    """Write `is_core` at the indices in `order`, where each run must be contiguous and sorted."""
    locations = index.locations
    decided_offset = -1.0  # Up to this offset, the run has the status of the previous location.
    try_bounds = False
    for i in range(len(order)):
        query = to_int64(order[i])
        if not (i and is_same_run(locations, query - 1, query)):
            decided_offset = -1.0
            try_bounds = use_cache
        if locations.offsets[query] <= decided_offset:
            is_core[query] = is_core[query - 1]
            continue
        junction = _find_cached_junction(graph, locations, cache, query) if use_cache else -1
        if junction >= 0:
            is_core[query] = cache.is_core[junction]
            decided_offset = locations.offsets[query]
            continue
        margin = 0.0
        if try_bounds:
            max_distance = _BOUND_RADIUS_FACTOR * eps
            lower_bound, upper_bound = _bound_k_distance(
                graph, index, cumulative_weights, search, query, max_distance, min_weight
            )
            margin = max(eps - upper_bound, lower_bound - eps, 0.0) * (1 - 1e-9)
            try_bounds = margin > 0  # Once inconclusive, they would be for the rest of the run.
            is_core[query] = upper_bound <= eps
        if margin:
            group = locations.groups[query]
            max_junctions = JUNCTIONS_PER_LOCATION * group_sizes[group]
            _cache_core_status(graph, search, cache, group, margin, is_core[query], max_junctions)
        else:
            is_core[query] = _is_core(
                graph, index, cumulative_weights, search, query, eps, min_weight
            )
        decided_offset = locations.offsets[query] + margin
