"""The area of a growing union of equal disks, on a sparse bitmap."""

import math

import numpy as np

from ..data.arrays import Float64Array, Int64Array
from ..runtime import Progress
from .jit import inline_kernel, kernel
from .simd import count_bits, hash_int64

_RADIUS_PIXELS = 6.0  # One disk's area is then right to about 1.5%, and the errors average out.
_DISKS_PER_CHUNK = 200_000


def measure_added_areas(
    x: Float64Array, y: Float64Array, shears: Float64Array, radius: float, progress: Progress
) -> Float64Array:
    """Measure the area that each disk adds to those before it.

    The coordinates must be equal-area. `shears` is how far each disk's x shifts per unit of y.
    """
    pixel_size = radius / _RADIUS_PIXELS
    columns = x / pixel_size
    rows = y / pixel_size
    pixel_counts = np.empty(len(x), np.int64)
    table = np.zeros((2**16, 2), np.int64)
    start = word_count = 0
    while start < len(x):
        progress.raise_if_cancelled()
        if 2 * word_count > len(table):
            old_table = table
            table = np.zeros((4 * len(table), 2), np.int64)
            _rehash_words(old_table, table)
        stop = min(start + _DISKS_PER_CHUNK, len(x))
        start, word_count = _paint_disks(
            columns, rows, shears, table, word_count, pixel_counts, start, stop
        )
    return pixel_counts.astype(np.float64) * pixel_size**2


@inline_kernel
def _find_slot(table: Int64Array, key: int) -> int:
    """Find the slot of `key`, or else an empty one. A slot is a key and 64 pixels, 0 if empty."""
    slot: int = hash_int64(key) & (len(table) - 1)
    while table[slot, 1] and table[slot, 0] != key:
        slot = (slot + 1) & (len(table) - 1)
    return slot


@kernel
def _rehash_words(old_table: Int64Array, table: Int64Array) -> None:
    for old_slot in range(len(old_table)):
        if old_table[old_slot, 1]:
            slot = _find_slot(table, old_table[old_slot, 0])
            table[slot, 0] = old_table[old_slot, 0]
            table[slot, 1] = old_table[old_slot, 1]


@kernel
def _paint_disks(
    columns: Float64Array,
    rows: Float64Array,
    shears: Float64Array,
    table: Int64Array,
    word_count: int,
    pixel_counts: Int64Array,
    start: int,
    stop: int,
) -> tuple[int, int]:
    """Paint the disks `start:stop` until `table` is half full. Return the next and `word_count`."""
    for disk in range(start, stop):
        if 2 * word_count > len(table):
            return disk, word_count
        pixel_count = 0
        first_row = math.ceil(rows[disk] - _RADIUS_PIXELS)
        for row in range(first_row, math.ceil(rows[disk] + _RADIUS_PIXELS)):
            offset = row - rows[disk]
            center = columns[disk] + shears[disk] * offset
            half_chord = math.sqrt(max(_RADIUS_PIXELS**2 - offset * offset, 0.0))
            column = math.ceil(center - half_chord)
            stop_column = math.ceil(center + half_chord)
            while column < stop_column:
                length = min(stop_column - column, 64 - (column & 63))
                pixels = ((1 << length) - 1) << (column & 63)
                key = hash_int64(row) + (column >> 6)
                slot = _find_slot(table, key)
                word_count += table[slot, 1] == 0
                pixel_count += count_bits(pixels & ~table[slot, 1])
                table[slot, 0] = key
                table[slot, 1] |= pixels
                column += length
        pixel_counts[disk] = pixel_count
    return stop, word_count
