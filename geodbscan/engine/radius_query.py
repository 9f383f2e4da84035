"""Radius queries that report their pairs in chunks, so that memory stays bounded at any radius."""

import threading
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ..data.arrays import Float64Array, Int32Array
from ..runtime import Progress, run_in_chunks
from .jit import inline_kernel, kernel
from .kd_tree import (
    KDForest,
    TraversalStack,
    create_traversal_stack,
    find_next_leaf,
    start_traversal,
)
from .point_set import compute_squared_distance, get_query_point
from .simd import LANES, compute_neighbor_mask, find_lowest_bit

PAIRS_PER_CHUNK = 2**17  # A kernel begins no further query once it has written this many.


class NeighborPairs(NamedTuple):
    """Pairs of a query and a reference point. One chunk holds all pairs of each of its queries."""

    queries: Int32Array
    references: Int32Array
    distances: Float64Array


type PairConsumer = Callable[[NeighborPairs], object]
# From a buffer and a range of queries to the first unanswered query and the number of pairs.
type PairWriter = Callable[[NeighborPairs, int, int], tuple[int, int]]


def stream_pairs(
    create_writer: Callable[[], PairWriter],
    query_count: int,
    reference_count: int,
    consume: PairConsumer,
    progress: Progress,
) -> None:
    """Answer queries on all cores, and pass each chunk of pairs to `consume`, one at a time."""
    capacity = PAIRS_PER_CHUNK + reference_count
    lock = threading.Lock()

    def answer_queries(start: int, stop: int) -> None:
        write_pairs = create_writer()
        buffer = NeighborPairs(
            np.empty(capacity, np.int32), np.empty(capacity, np.int32), np.empty(capacity)
        )
        while start < stop:
            progress.raise_if_cancelled()
            start, pair_count = write_pairs(buffer, start, stop)
            with lock:
                consume(NeighborPairs._make(column[:pair_count] for column in buffer))

    run_in_chunks(answer_queries, query_count, progress, 256, max(query_count // 100, 2048))


@inline_kernel
def append_pair(
    pairs: NeighborPairs, pair_count: int, query: int, reference: int, distance: float
) -> int:
    """Write one pair at `pair_count`, and return the new count."""
    pairs.queries[pair_count] = query
    pairs.references[pair_count] = reference
    pairs.distances[pair_count] = distance
    return pair_count + 1


def query_forest(
    forest: KDForest,
    query_coords: Float64Array,
    roots: Int32Array,
    squared_radii: Float64Array,
    time_tolerance: float,
    consume: PairConsumer,
    progress: Progress,
) -> None:
    """Report the points of `forest` near each query, with squared straight-line distances.

    `query_coords` is (axes, queries). `roots` gives each query's tree, or -1 for none.
    """

    def create_writer() -> PairWriter:
        arguments = (
            forest,
            create_traversal_stack(),
            query_coords,
            roots,
            squared_radii,
            time_tolerance,
        )
        return lambda pairs, start, stop: _write_pairs(*arguments, pairs, start, stop)

    stream_pairs(create_writer, len(roots), len(forest.order), consume, progress)


@kernel
def _write_pairs(
    forest: KDForest,
    stack: TraversalStack,
    query_coords: Float64Array,
    roots: Int32Array,
    squared_radii: Float64Array,
    time_tolerance: float,
    pairs: NeighborPairs,
    start: int,
    stop: int,
) -> tuple[int, int]:
    """Implement `PairWriter` for a forest of points."""
    pair_count = 0
    for query in range(start, stop):
        if pair_count > PAIRS_PER_CHUNK:
            return query, pair_count
        position = get_query_point(query_coords, query)
        reach = squared_radii[query], time_tolerance
        exclusive_bound = np.nextafter(reach[0], np.inf)
        depth = start_traversal(stack, roots[query])
        while True:
            leaf, depth = find_next_leaf(
                forest, stack, depth, position, exclusive_bound, time_tolerance
            )
            if leaf < 0:
                break
            leaf_stop = forest.node_ranges[leaf, 1]
            for offset in range(forest.node_ranges[leaf, 0], leaf_stop, LANES):
                lane_mask = compute_neighbor_mask(forest.coords, offset, leaf_stop, position, reach)
                while lane_mask:
                    point = offset + find_lowest_bit(lane_mask)
                    lane_mask &= lane_mask - 1
                    squared = compute_squared_distance(forest.coords, point, position)
                    pair_count = append_pair(pairs, pair_count, query, forest.order[point], squared)
    return stop, pair_count
