"""A bulk loader for a GeoPackage's spatial index, in the node format of SQLite's R*Tree module.

GDAL inserts row by row, which takes as long as writing the layer.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from ..data.arrays import AnyArray, Int64Array
from .bulk_insert import BulkWriter

_FANOUT = 51
_ENTRY_DTYPE = np.dtype([("id", ">i8"), ("box", ">f4", 4)])  # Min x, max x, min y, max y.
_NODE_DTYPE = np.dtype([("depth", ">u2"), ("count", ">u2"), ("entries", _ENTRY_DTYPE, _FANOUT)])


class PackedRTree(NamedTuple):
    """A packed R-tree. Node number `n` is `nodes[n - 1]`, the root is 1, and 0 means no node."""

    nodes: AnyArray
    parents: Int64Array  # The parent's node number, by node.
    leaves: Int64Array  # The leaf's node number, by row.


def pack_rtree(bounds: Sequence[AnyArray]) -> PackedRTree:
    """Build an R-tree by sort-tile-recursive packing, level by level from the leaves up.

    `bounds` holds arrays of min x, max x, min y and max y by row, with NaN for no geometry.
    """
    boxes = _round_outward(bounds)
    row_count = len(bounds[0])
    # The entries of a level are rows for the leaves, and otherwise the nodes of the level below.
    entry_indices = np.flatnonzero(~np.isnan(boxes).any(axis=0))
    if len(entry_indices) < row_count:
        boxes = boxes[:, entry_indices]
    level_sizes = [max(-(-len(entry_indices) // _FANOUT), 1)]
    while level_sizes[-1] > 1:
        level_sizes.append(-(-level_sizes[-1] // _FANOUT))
    node_count = sum(level_sizes)
    tree = PackedRTree(
        np.zeros(node_count, _NODE_DTYPE),
        np.zeros(node_count, np.int64),
        np.zeros(row_count, np.int64),
    )
    tree.nodes["depth"][0] = len(level_sizes) - 1
    if not len(entry_indices):
        return tree
    stop = node_count
    for level, level_size in enumerate(level_sizes):
        start = stop - level_size
        node_indices = np.arange(start, stop)
        order = _compute_tile_order(boxes, level_size)
        entry_indices = entry_indices[order]
        boxes = boxes.take(order, axis=1)
        entry_count = len(entry_indices)
        parent_numbers = tree.parents if level else tree.leaves
        parent_numbers[entry_indices] = np.repeat(node_indices + 1, _FANOUT)[:entry_count]
        entries = np.zeros(level_size * _FANOUT, _ENTRY_DTYPE)
        entries["id"][:entry_count] = entry_indices + 1
        entries["box"][:entry_count] = boxes.T
        entry_starts = np.arange(level_size) * _FANOUT
        tree.nodes["entries"][start:stop] = entries.reshape(level_size, _FANOUT)
        tree.nodes["count"][start:stop] = np.diff(entry_starts, append=entry_count)
        ufuncs = (np.minimum, np.maximum) * 2
        boxes = np.array(
            [
                ufunc.reduceat(bound, entry_starts)
                for ufunc, bound in zip(ufuncs, boxes, strict=True)
            ]
        )
        entry_indices = node_indices
        stop = start
    return tree


def _round_outward(bounds: Sequence[AnyArray]) -> AnyArray:
    """Convert `bounds` to float32 boxes of shape (4, rows) that contain the exact boxes."""
    with np.errstate(invalid="ignore", over="ignore"):
        boxes: AnyArray = np.array(bounds, np.float32)
        margin = np.abs(boxes) * 2**-23 + 1e-37  # At least one ULP, and never zero.
        boxes[::2] -= margin[::2]
        boxes[1::2] += margin[1::2]
    return boxes


def _compute_tile_order(boxes: AnyArray, node_count: int) -> AnyArray:
    """Compute the permutation that sorts `boxes` into strips by x, and within each strip by y."""
    strip_size = math.ceil(math.sqrt(node_count)) * _FANOUT
    order = _pack_sort_keys(boxes[0], np.arange(len(boxes[0])))
    order.sort()
    order &= 0xFFFFFFFF
    order = _pack_sort_keys(boxes[2][order], order)
    for start in range(0, len(order), strip_size):
        order[start : start + strip_size].sort()
    return order & 0xFFFFFFFF


def _pack_sort_keys(values: AnyArray, indices: Int64Array) -> Int64Array:
    """Pack keys that sort like the float32 `values`, with `indices` in their low 32 bits.

    Sorting these keys is faster than `argsort`.
    """
    bits = values.view(np.int32)
    keys: Int64Array = (bits ^ (bits >> 31 & 0x7FFFFFFF)).astype(np.int64) << 32 | indices
    return keys


def write_rtree(database: BulkWriter, index_name: str, tree: PackedRTree) -> None:
    """Write `tree` into the three shadow tables of the empty R*Tree `index_name`."""
    buffers = [None, pa.py_buffer(tree.nodes.view(np.uint8))]
    nodes = pa.Array.from_buffers(pa.binary(_NODE_DTYPE.itemsize), len(tree.nodes), buffers)
    database.execute(f"DELETE FROM {index_name}_node")
    _insert_values(database, f"{index_name}_node", nodes.cast(pa.large_binary()))
    for table_name, column_name, node_numbers in (
        (f"{index_name}_parent", "parentnode", tree.parents),
        (f"{index_name}_rowid", "nodeno", tree.leaves),
    ):
        _insert_values(database, table_name, pa.array(node_numbers))
        if not node_numbers.all():
            database.execute(f"DELETE FROM {table_name} WHERE {column_name} = 0")


def _insert_values(database: BulkWriter, table_name: str, values: pa.Array) -> None:
    database.insert_rows(table_name, len(values), 1, pa.table({"value": values}).slice)
