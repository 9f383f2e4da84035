"""Radius queries between features."""

from ...data.arrays import Float64Array, Int32Array
from ...runtime import Progress
from ..bvh import compute_squared_box_distance, find_next_leaf_for_box
from ..jit import kernel, to_int64
from ..kd_tree import TraversalStack, create_traversal_stack, start_traversal
from ..radius_query import (
    PAIRS_PER_CHUNK,
    NeighborPairs,
    PairConsumer,
    PairWriter,
    append_pair,
    stream_pairs,
)
from .min_distance import (
    FeatureGeometries,
    allocate_distance_stack,
    compute_squared_feature_distance,
)
from .search import FeatureIndex


def query_features(
    index: FeatureIndex,
    queries: FeatureGeometries,
    query_rows: Int32Array,
    roots: Int32Array,
    squared_radii: Float64Array,
    consume: PairConsumer,
    progress: Progress,
) -> None:
    """Report the indexed features near each of `query_rows`, with their squared chords.

    `roots` and `squared_radii` are by entry of `query_rows`.
    """

    def create_writer() -> PairWriter:
        arguments = index, queries, query_rows, roots, squared_radii
        scratch = create_traversal_stack(), allocate_distance_stack()
        return lambda pairs, start, stop: _write_pairs(*arguments, *scratch, pairs, start, stop)

    stream_pairs(create_writer, len(roots), len(index.forest.order), consume, progress)


@kernel
def _write_pairs(
    index: FeatureIndex,
    queries: FeatureGeometries,
    query_rows: Int32Array,
    roots: Int32Array,
    squared_radii: Float64Array,
    stack: TraversalStack,
    scratch: Int32Array,
    pairs: NeighborPairs,
    start: int,
    stop: int,
) -> tuple[int, int]:
    """Implement `PairWriter` for an index of features."""
    forest = index.forest
    pair_count = 0
    for query in range(start, stop):
        if pair_count > PAIRS_PER_CHUNK:
            return query, pair_count
        row = to_int64(query_rows[query])
        bound = squared_radii[query]
        depth = start_traversal(stack, roots[query])
        while True:
            leaf, depth = find_next_leaf_for_box(
                forest, stack, depth, queries.boxes, row, bound, index.time_tolerance
            )
            if leaf < 0:
                break
            for position in range(forest.node_ranges[leaf, 0], forest.node_ranges[leaf, 1]):
                if (
                    compute_squared_box_distance(
                        index.boxes, position, queries.boxes, row, index.time_tolerance
                    )
                    > bound
                ):
                    continue
                reference = to_int64(forest.order[position])
                squared = compute_squared_feature_distance(
                    queries, row, index.features, reference, scratch, bound, 0.0
                )
                if squared <= bound:
                    pair_count = append_pair(pairs, pair_count, query, reference, squared)
    return stop, pair_count
