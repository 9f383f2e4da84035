"""HDBSCAN: selection of the most stable clusters in the hierarchy of a minimum spanning tree.

Edges of equal length merge in one step, so the order of the rows never changes the partition.
"""

from typing import NamedTuple

import numpy as np

from ..data.arrays import AnyArray, Float64Array, Int32Array, Int64Array
from .jit import kernel, to_int64
from .spanning_tree import SpanningTree
from .union_find import find_root

# Relative to the stability that the same points contribute to the root.
_MAX_FRAGMENT_STABILITY = 0.5
# Relative to the median distance at which points leave the root. Points beyond it are noise.
_MAX_DISTANCE_RATIO = 3


class ClusterHierarchy(NamedTuple):
    """A single-linkage tree, valid for any minimum cluster size.

    Its nodes are the points, followed by the merges in order of decreasing density.
    """

    parents: Int32Array  # -1 for the root, and for a merge that is only part of a larger step.
    sizes: Int32Array
    densities: Float64Array  # The reciprocal of the edge length at which a node forms.


class _CondensedTree(NamedTuple):
    """Candidate clusters, each after its parent. Index 0 is the root, which holds all points."""

    parents: Int32Array
    birth_densities: Float64Array
    stabilities: Float64Array


def build_hierarchy(edges: SpanningTree) -> ClusterHierarchy:
    """Build the single-linkage tree from the sorted `edges` of a minimum spanning tree."""
    point_count = len(edges.lengths) + 1
    with np.errstate(divide="ignore"):
        densities = np.append(np.full(point_count, np.nan), 1 / edges.lengths)
    node_count = len(densities)
    hierarchy = ClusterHierarchy(
        np.full(node_count, -1, np.int32), np.ones(node_count, np.int32), densities
    )
    _merge_nodes(edges, np.arange(node_count, dtype=np.int32), hierarchy)
    return hierarchy


def select_clusters(
    hierarchy: ClusterHierarchy,
    position_keys: Int64Array,
    min_size: int,
    select_leaves: bool = False,
    merge_within: float = 0.0,
) -> tuple[Int32Array, Float64Array]:
    """Compute each point's label (-1 for noise) and membership strength.

    Clusters are selected by excess of mass, unless `select_leaves`. A cluster that splits from its
    parent at a distance below `merge_within` is then replaced by that parent. `position_keys` are
    equal for points at the same position.
    """
    node_count = len(hierarchy.parents)
    point_count = (node_count + 1) // 2
    capacity = node_count // min_size + 2
    large_parents = hierarchy.parents[(hierarchy.sizes >= min_size) & (hierarchy.parents >= 0)]
    large_child_counts = np.bincount(large_parents, minlength=node_count).astype(np.int32)
    tree = _CondensedTree(np.zeros(capacity, np.int32), np.zeros(capacity), np.zeros(capacity))
    node_candidates = np.zeros(node_count, np.int32)
    exit_densities = np.zeros(node_count)
    candidate_count = _condense_hierarchy(
        hierarchy, large_child_counts, min_size, tree, node_candidates, exit_densities
    )
    selected_ancestors = np.full(candidate_count, -1, np.int32)
    subtree_stabilities = np.zeros(candidate_count)
    _select_candidates(
        tree, select_leaves, float(merge_within), subtree_stabilities, selected_ancestors
    )
    point_candidates = node_candidates[:point_count]
    exit_densities = exit_densities[:point_count]
    labels = selected_ancestors[point_candidates]
    if candidate_count == 1 or (
        not select_leaves and _are_fragments(labels, subtree_stabilities[0], tree)
    ):
        return _select_root(exit_densities, position_keys, min_size)

    # Coincident points have an infinite exit density. They get strength 1 and do not set the peak.
    peak_densities = np.zeros(candidate_count)
    np.maximum.at(
        peak_densities, point_candidates, np.where(np.isfinite(exit_densities), exit_densities, 0)
    )
    np.maximum.at(
        peak_densities, tree.parents[1:candidate_count], tree.birth_densities[1:candidate_count]
    )
    with np.errstate(divide="ignore", invalid="ignore"):
        strengths = np.where(labels >= 0, np.minimum(exit_densities / peak_densities[labels], 1), 0)
    return _renumber_by_first_row(labels, candidate_count), strengths


def _renumber_by_first_row(labels: AnyArray, label_count: int) -> Int32Array:
    first_rows = np.full(label_count, len(labels))
    np.minimum.at(first_rows, labels[labels >= 0], np.flatnonzero(labels >= 0))
    new_labels: Int32Array = np.append(np.argsort(np.argsort(first_rows)), -1).astype(np.int32)[
        labels
    ]
    return new_labels


def _are_fragments(labels: Int32Array, stability: float, tree: _CondensedTree) -> bool:
    """Check whether the clusters, with this total `stability`, are only fragments of the root.

    They are if their members gain little stability after the root splits, and the split turns many
    points into noise.
    """
    noise_count, *cluster_sizes = np.bincount(labels + 1).tolist()
    member_count = sum(cluster_sizes)
    is_unstable = stability < _MAX_FRAGMENT_STABILITY * member_count * tree.birth_densities[1]
    minor_count = member_count - max(cluster_sizes, default=0)
    return bool(is_unstable and noise_count > min(member_count, 3 * minor_count))


def _select_root(
    exit_densities: Float64Array, position_keys: Int64Array, min_size: int
) -> tuple[Int32Array, Float64Array]:
    """Label the root without its outliers as one cluster, and each large stack outside it as one.

    A stack's k-distance extends to other positions, so stacks alone never split the root. If
    stacks hold more than half of the points, the root is not a cluster.
    """
    _, stack_indices, stack_sizes = np.unique(
        position_keys, return_inverse=True, return_counts=True
    )
    is_stacked = stack_sizes[stack_indices] >= min_size
    is_in_root = exit_densities >= np.median(exit_densities) / _MAX_DISTANCE_RATIO
    is_in_root &= exit_densities > 0  # Zero where no path leads to the other points.
    if is_stacked.mean() > 0.5 or is_in_root.sum() < min_size:
        is_in_root[:] = False
    labels = np.where(is_in_root, 0, np.where(is_stacked, stack_indices + 1, -1))
    peak_density = exit_densities[np.isfinite(exit_densities)].max(initial=0) or 1.0
    strengths = np.where(is_in_root, np.minimum(exit_densities / peak_density, 1), is_stacked)
    return _renumber_by_first_row(labels, len(stack_sizes) + 1), strengths


@kernel
def _merge_nodes(
    edges: SpanningTree, representatives: Int32Array, hierarchy: ClusterHierarchy
) -> None:
    """Write the `parents` and `sizes` of `hierarchy`, which has 2n - 1 nodes for n points.

    The n - 1 `edges` must form a tree and be sorted by length. `representatives` is scratch space
    per node, initialized to the node indices.
    """
    parents = hierarchy.parents
    point_count = len(edges.lengths) + 1
    for edge in range(point_count - 1):
        node = point_count + edge
        a = find_root(representatives, to_int64(edges.endpoints[edge, 0]))
        b = find_root(representatives, to_int64(edges.endpoints[edge, 1]))
        representatives[a] = representatives[b] = node
        parents[a] = parents[b] = node
        hierarchy.sizes[node] = hierarchy.sizes[a] + hierarchy.sizes[b]
    # Below, a merge is represented by its highest ancestor of equal density.
    representatives[len(parents) - 1] = len(parents) - 1
    for node in range(len(parents) - 2, -1, -1):
        ancestor = representatives[parents[node]]
        if hierarchy.densities[node] == hierarchy.densities[ancestor]:
            representatives[node] = ancestor
            parents[node] = -1
        else:
            representatives[node] = node
            parents[node] = ancestor


@kernel
def _condense_hierarchy(
    hierarchy: ClusterHierarchy,
    large_child_counts: Int32Array,
    min_size: int,
    tree: _CondensedTree,
    node_candidates: Int32Array,
    exit_densities: Float64Array,
) -> int:
    """Write `tree`, `node_candidates` and `exit_densities`, and return the candidate count.

    `large_child_counts`, `node_candidates` and `exit_densities` are per node. In `hierarchy`, a
    parent must come after its children. The three outputs must be initialized to zero.
    """
    candidate_count = 1
    for node in range(len(node_candidates) - 2, -1, -1):
        parent = hierarchy.parents[node]
        size = hierarchy.sizes[node]
        if parent < 0:
            continue
        candidate = node_candidates[parent]
        density = hierarchy.densities[parent]
        node_candidates[node] = candidate
        if hierarchy.sizes[parent] < min_size:
            exit_densities[node] = exit_densities[parent]
        elif size < min_size or large_child_counts[parent] > 1:
            exit_densities[node] = density
            tree.stabilities[candidate] += size * (density - tree.birth_densities[candidate])
            if size >= min_size:
                node_candidates[node] = candidate_count
                tree.parents[candidate_count] = candidate
                tree.birth_densities[candidate_count] = density
                candidate_count += 1
    return candidate_count


@kernel
def _select_candidates(
    tree: _CondensedTree,
    select_leaves: bool,
    merge_within: float,
    subtree_stabilities: Float64Array,
    selected_ancestors: Int32Array,
) -> None:
    """Write into `selected_ancestors` the selected candidate that contains each candidate.

    The root is never selected. `selected_ancestors` must be initialized to -1, and
    `subtree_stabilities` to 0. The latter receives the best total stability among each candidate's
    descendants. A candidate must come after its parent.
    """
    parents = tree.parents
    for candidate in range(len(selected_ancestors) - 1, 0, -1):
        stability = 1.0 if select_leaves else tree.stabilities[candidate]
        # A parent has at least two children, so `select_leaves` never selects one here.
        if stability >= subtree_stabilities[candidate]:
            selected_ancestors[candidate] = candidate
        subtree_stabilities[parents[candidate]] += max(stability, subtree_stabilities[candidate])
    for candidate in range(len(selected_ancestors) - 1, 0, -1):
        should_merge = tree.birth_densities[candidate] * merge_within > 1
        if selected_ancestors[candidate] >= 0 and should_merge and parents[candidate]:
            selected_ancestors[parents[candidate]] = parents[candidate]
    for candidate in range(1, len(selected_ancestors)):
        if selected_ancestors[parents[candidate]] >= 0:
            selected_ancestors[candidate] = selected_ancestors[parents[candidate]]
