"""A lock-free union-find that threads can share. `parents` is initialized to 0, 1, 2 and so on."""

import numpy as np

from ..data.arrays import BoolArray, Int32Array
from ..runtime import Progress, run_in_chunks
from .jit import inline_kernel, kernel
from .simd import compare_and_swap


def label_sets(
    parents: Int32Array, min_rows: Int32Array, include_mask: BoolArray, progress: Progress
) -> Int32Array:
    """Label each member with the index of its set, with sets ordered by their root's `min_rows`.

    A set whose root is not in `include_mask` gets -1.
    """
    labels = np.full_like(parents, -1)
    roots = np.flatnonzero(include_mask & (parents == np.arange(len(parents), dtype=np.int32)))
    labels[roots[np.argsort(min_rows[roots])]] = np.arange(len(roots))

    def label_chunk(start: int, stop: int) -> None:
        _copy_root_labels(parents, labels, start, stop)

    run_in_chunks(label_chunk, len(labels), progress)
    return labels


@inline_kernel
def find_root(parents: Int32Array, node: int) -> int:
    """Find the root of `node`, with path halving. A race loses only a shortcut, never a link."""
    while parents[node] != node:
        parent = parents[node]
        grandparent = parents[parent]
        if grandparent != parent:
            parents[node] = grandparent
        node = grandparent
    return node


@kernel
def find_root_from_python(parents: Int32Array, member: int) -> int:
    """Find the root of `member`. Unlike the inlined `find_root`, Python can call this."""
    return find_root(parents, member)


@kernel
def merge_sets(parents: Int32Array, min_rows: Int32Array, a: int, b: int) -> int:
    """Merge the sets of the members `a` and `b` without a lock, and return the root.

    Both arrays are per member. The root is always the member with the lowest `min_rows`, whatever
    the order of the calls.
    """
    while True:
        a = find_root(parents, a)
        b = find_root(parents, b)
        if min_rows[b] < min_rows[a]:
            a, b = b, a
        if a == b or compare_and_swap(parents, b, b, a):
            return a


@kernel
def _copy_root_labels(parents: Int32Array, labels: Int32Array, start: int, stop: int) -> None:
    """Copy each root's label to its members in `start:stop`. All merges must be complete."""
    for member in range(start, stop):
        labels[member] = labels[find_root(parents, member)]
