"""Union-find operations on lists of edges."""

from ..data.arrays import BoolArray, Int32Array
from .jit import kernel, to_int64
from .union_find import find_root, merge_sets


@kernel
def unite_edges(
    parents: Int32Array,
    keys: Int32Array,
    sources: Int32Array,
    targets: Int32Array,
    is_new: BoolArray,
) -> None:
    """Unite the ends of each edge in order, and write whether it `is_new`, that is, no cycle.

    The root of a set is its element with the lowest of `keys`.
    """
    for edge in range(len(sources)):
        source = to_int64(sources[edge])
        target = to_int64(targets[edge])
        is_new[edge] = find_root(parents, source) != find_root(parents, target)
        if is_new[edge]:
            merge_sets(parents, keys, source, target)
