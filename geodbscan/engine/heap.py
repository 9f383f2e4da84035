"""A binary min-heap, for best-first searches."""

from typing import NamedTuple

import numpy as np

from ..data.arrays import Float64Array, Int64Array
from .jit import inline_kernel


class MinHeap(NamedTuple):
    """A min-heap of fixed capacity, with a float key for each integer item."""

    keys: Float64Array
    items: Int64Array
    size: Int64Array  # One element, in an array so that compiled functions can modify it.


def create_heap(capacity: int) -> MinHeap:
    return MinHeap(np.empty(capacity), np.empty(capacity, np.int64), np.zeros(1, np.int64))


@inline_kernel
def push_heap(heap: MinHeap, key: float, item: int) -> None:
    """Insert `item` with the priority `key`. The heap must not be full."""
    index = heap.size[0]
    heap.size[0] = index + 1
    while index and key < heap.keys[(index - 1) >> 1]:
        parent = (index - 1) >> 1
        heap.keys[index], heap.items[index] = heap.keys[parent], heap.items[parent]
        index = parent
    heap.keys[index], heap.items[index] = key, item


@inline_kernel
def pop_heap(heap: MinHeap) -> tuple[float, int]:
    """Remove and return the minimum key and its item. The heap must not be empty."""
    min_entry = heap.keys[0], heap.items[0]
    size = heap.size[0] - 1
    heap.size[0] = size
    key = heap.keys[size]
    index = 0
    child = 1
    while child < size:
        child += heap.keys[child + 1] < heap.keys[child]  # `heap.keys[size]` is `key` itself.
        if heap.keys[child] >= key:
            break
        heap.keys[index], heap.items[index] = heap.keys[child], heap.items[child]
        index = child
        child = 2 * child + 1
    heap.keys[index], heap.items[index] = key, heap.items[size]
    return min_entry
