"""Assignment of border points on a network, by one multi-source search per cluster."""

import copy
import threading
from typing import NamedTuple

import numpy as np

from ...data.arrays import Float64Array, Int32Array
from ...runtime import CPU_COUNT, Progress, run_in_chunks
from ..jit import inline_kernel, kernel, to_int64
from .graph import (
    DijkstraState,
    LocationIndex,
    NetworkGraph,
    add_source,
    allocate_search,
    argsort_stable,
    bisect_left,
    find_run,
    reset_search,
    settle_next_junction,
    settle_sources,
)


class _BorderAssignment(NamedTuple):
    """The best cluster so far for each query location. The lowest (key, label) is the best."""

    labels: Int32Array
    keys: Float64Array  # The distance to the cluster if `prefer_nearest`, and otherwise 0.
    eps: float
    prefer_nearest: bool


def assign_border_labels(
    graph: NetworkGraph,
    cores: LocationIndex,
    core_labels: Int32Array,
    queries: LocationIndex,
    eps: float,
    prefer_nearest: bool,
    progress: Progress,
) -> Int32Array:
    """Assign to each of `queries` the label of a core within `eps`, or -1 if there is none.

    The nearest core is used if `prefer_nearest`, and otherwise the lowest label. `cores` must have
    been clustered at the same `eps`. Then only the first core in each direction matters, because
    any core in range behind it is its neighbor.
    """
    query_count = len(queries.locations.offsets)
    core_order = argsort_stable(core_labels)
    thread_state = threading.local()
    assignment = _BorderAssignment(
        np.full(query_count, -1, np.int32), np.full(query_count, np.inf), eps, prefer_nearest
    )
    thread_assignments: list[_BorderAssignment] = []
    _assign_within_segments(cores, core_labels, queries, assignment)
    if cores.locations.groups.any():  # A cluster whose group has no query needs no search.
        has_queries = np.isin(
            cores.locations.groups[core_order], queries.locations.groups, kind="table"
        )
        core_order = core_order[has_queries]

    def assign_chunk(start: int, stop: int) -> None:
        if not hasattr(thread_state, "assignment"):
            thread_state.search = allocate_search(graph)
            thread_state.assignment = copy.deepcopy(assignment)
            thread_assignments.append(thread_state.assignment)
        _assign_across_junctions(
            graph,
            cores,
            core_labels,
            core_order[start:stop],
            queries,
            thread_state.search,
            thread_state.assignment,
        )

    source_count = len(core_order) if query_count else 0
    run_in_chunks(
        assign_chunk, source_count, progress, min_chunk_size=len(core_order) // CPU_COUNT + 1
    )
    for partial in thread_assignments:
        is_better = (partial.keys < assignment.keys) | (
            (partial.keys == assignment.keys) & (partial.labels < assignment.labels)
        )
        assignment.keys[is_better] = partial.keys[is_better]
        assignment.labels[is_better] = partial.labels[is_better]
    return assignment.labels


@inline_kernel
def _update_assignment(
    assignment: _BorderAssignment, query: int, distance: float, label: int
) -> None:
    """Assign `label` to `query` if `distance` is within eps and it beats the current label."""
    key = distance if assignment.prefer_nearest else 0.0
    is_better = key < assignment.keys[query] or (
        key == assignment.keys[query] and label < assignment.labels[query]
    )
    if is_better and distance <= assignment.eps:
        assignment.keys[query] = key
        assignment.labels[query] = label


@kernel
def _assign_within_segments(
    cores: LocationIndex,
    core_labels: Int32Array,
    queries: LocationIndex,
    assignment: _BorderAssignment,
) -> None:
    """Update `assignment` from the cores adjacent to each query on its segment."""
    segments, offsets, groups = queries.locations
    core_offsets = cores.locations.offsets
    for query in range(len(offsets)):
        run_start, run_stop = find_run(cores, segments[query], groups[query])
        next_core = bisect_left(core_offsets, run_start, run_stop, offsets[query])
        for core in range(max(next_core - 1, run_start), min(next_core + 1, run_stop)):
            distance = abs(core_offsets[core] - offsets[query])
            _update_assignment(assignment, query, distance, core_labels[core])


@kernel
def _assign_across_junctions(
    graph: NetworkGraph,
    cores: LocationIndex,
    core_labels: Int32Array,
    core_order: Int32Array,
    queries: LocationIndex,
    search: DijkstraState,
    assignment: _BorderAssignment,
) -> None:
    """Update `assignment` along paths through junctions.

    `core_order` holds the indices of the cores to search from, sorted by label.
    """
    offsets = queries.locations.offsets
    eps = assignment.eps
    i = 0
    while i < len(core_order):
        label = core_labels[core_order[i]]
        group = cores.locations.groups[core_order[i]]
        reset_search(search)
        while i < len(core_order) and core_labels[core_order[i]] == label:
            add_source(graph, cores.locations, search, to_int64(core_order[i]), eps)
            i += 1
        settle_sources(graph, search, eps)
        while settle_next_junction(graph, search, eps) >= 0:
            pass
        for junction in search.reached_junctions[: search.reached_count[0]]:
            distance = search.distances[junction]
            for slot in range(
                graph.adjacency_starts[junction], graph.adjacency_starts[junction + 1]
            ):
                half_edge = graph.half_edges[slot]
                run_start, run_stop = find_run(queries, half_edge >> 1, group)
                for step in range(run_stop - run_start):
                    query = run_stop - 1 - step if half_edge & 1 else run_start + step
                    from_junction = (
                        graph.lengths[half_edge >> 1] - offsets[query]
                        if half_edge & 1
                        else offsets[query]
                    )
                    if distance + from_junction > eps:
                        break
                    _update_assignment(assignment, query, distance + from_junction, label)
