"""A sparse grid: points sorted by cell."""

from typing import NamedTuple

import numpy as np

from ..data.arrays import Float64Array, Int32Array, Int64Array
from ..runtime import CPU_COUNT, Progress, run_in_chunks
from .cell_keys import GridLayout, compute_cell_keys
from .jit import kernel
from .point_set import PointSet, SearchBounds
from .simd import LANES


class Grid(NamedTuple):
    """Non-empty cells. Cell `c` has the key `keys[:, c]` and points `starts[c]:starts[c + 1]`."""

    keys: Int64Array
    starts: Int32Array
    coords: Float64Array
    order: Int32Array  # The input row of each point.
    layout: GridLayout
    search_bounds: SearchBounds


def build_grid(points: PointSet, eps: float, progress: Progress) -> Grid:
    """Sort `points` into cells so small that any two points of a cell are within `eps`."""
    rows, columns, layout = compute_cell_keys(points, eps, progress)
    keys, starts, order = _sort_into_cells(rows, columns, progress)
    del rows, columns
    return Grid(
        keys,
        starts,
        points.to_cartesian(order, progress),
        order,
        layout,
        points.compute_search_bounds(eps),
    )


def _sort_into_cells(
    rows: Int64Array, columns: Int64Array, progress: Progress
) -> tuple[Int64Array, Int32Array, Int32Array]:
    """Compute a grid's `keys`, `starts` and `order`. `rows` and `columns` are overwritten."""
    point_count = len(rows)
    origin = int(rows.min()), int(columns.min())
    column_bits = (int(columns.max()) - origin[1]).bit_length()
    key_bits = (int(rows.max()) - origin[0]).bit_length() + column_bits
    if key_bits > 63:
        row_values = _replace_by_ranks(rows)
        column_values = _replace_by_ranks(columns)
        keys, starts, order = _sort_into_cells(rows, columns, progress)
        row_keys, column_keys = keys[:, : len(starts) - 1]
        row_keys[:] = row_values[row_keys]
        column_keys[:] = column_values[column_keys]
        return keys, starts, order

    # `sort` is three times as fast as `argsort`, so the index is packed into the key if it fits.
    index_bits = point_count.bit_length() if key_bits + point_count.bit_length() <= 63 else 0
    packed_keys = rows

    def pack_chunk(start: int, stop: int) -> None:
        _pack_keys(
            packed_keys[start:stop], columns[start:stop], start, origin, column_bits, index_bits
        )

    run_in_chunks(pack_chunk, point_count, progress)
    if index_bits:
        order = np.empty(point_count, np.int32)
        sort_in_place(packed_keys, progress)
    else:
        order = np.argsort(packed_keys).astype(np.int32)
        packed_keys = np.take(packed_keys, order, out=columns, mode="clip")
    keys = np.empty((2, point_count + LANES), np.int64)
    starts = np.empty(point_count + 1, np.int32)
    cell_count = _unpack_keys(packed_keys, origin, column_bits, index_bits, keys, starts, order)
    keys[:, cell_count : cell_count + LANES] = np.iinfo(np.int64).max
    return keys, starts[: cell_count + 1], order


def _replace_by_ranks(values: Int64Array) -> Int64Array:
    """Replace `values` in place by their dense ranks, and return the sorted unique values."""
    unique_values, ranks = np.unique(values, return_inverse=True)
    values[:] = ranks
    return unique_values


def sort_in_place(values: Int64Array, progress: Progress) -> None:
    """Sort `values` in parallel, by partitioning at medians and then sorting each partition."""
    partitions = [values]

    def partition_at_median(index: int, _stop: int) -> None:
        partitions[index].partition(len(partitions[index]) // 2)

    def sort_partition(index: int, _stop: int) -> None:
        partitions[index].sort()

    while len(partitions[0]) > (100_000 if len(partitions) < CPU_COUNT else 10_000_000):
        run_in_chunks(partition_at_median, len(partitions), progress, 1, 1)
        partitions = [
            half for partition in partitions for half in np.split(partition, [len(partition) // 2])
        ]
    run_in_chunks(sort_partition, len(partitions), progress, 1, 1)


@kernel
def _pack_keys(
    rows: Int64Array,
    columns: Int64Array,
    start: int,
    origin: tuple[int, int],
    column_bits: int,
    index_bits: int,
) -> None:
    """Overwrite `rows` with one sortable integer for each point: its row, column and index.

    `rows` and `columns` begin at the point `start`. The three fields must fit in 63 bits.
    """
    index_mask = (1 << index_bits) - 1
    for i in range(len(rows)):
        key = (rows[i] - origin[0]) << column_bits | (columns[i] - origin[1])
        rows[i] = key << index_bits | (start + i) & index_mask


@kernel
def _unpack_keys(
    packed_keys: Int64Array,
    origin: tuple[int, int],
    column_bits: int,
    index_bits: int,
    keys: Int64Array,
    starts: Int32Array,
    order: Int32Array,
) -> int:
    """Write `keys` (2, cells) and `starts` (cells + 1), and return the cell count.

    `packed_keys` must be sorted, and both outputs need capacity for one cell per point. If
    `index_bits` is not 0, `order` is also written, per point.
    """
    cell_count = 0
    previous_key = -1
    for i in range(len(packed_keys)):
        key = packed_keys[i] >> index_bits
        if index_bits:
            order[i] = packed_keys[i] & ((1 << index_bits) - 1)
        starts[cell_count] = i  # Overwritten unless a cell starts here, which saves a branch.
        cell_count += key != previous_key
        previous_key = key
    starts[cell_count] = len(packed_keys)
    for cell in range(cell_count):
        key = packed_keys[starts[cell]] >> index_bits
        keys[0, cell] = (key >> column_bits) + origin[0]
        keys[1, cell] = (key & ((1 << column_bits) - 1)) + origin[1]
    return cell_count
