"""Parallel execution of kernels in chunks, with cancellation checks between chunks.

Numba's `parallel=True` aborts the process when two threads enter it, as rendering and
clustering would.
"""

import functools
import os
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait

from .progress import Progress

CPU_COUNT = os.process_cpu_count() or 1

_THREAD_STATE = threading.local()


@functools.cache
def _get_pool(process_id: int) -> ThreadPoolExecutor:
    """Get the thread pool of `process_id`. Each process needs its own: a fork copies no threads."""
    return ThreadPoolExecutor(3 * CPU_COUNT, thread_name_prefix="geodbscan")


def run_in_chunks(
    process_chunk: Callable[[int, int], object],
    item_count: int,
    progress: Progress,
    min_chunk_size: int = 32_768,
    max_chunk_size: int = 1_048_576,
) -> None:
    """Call `process_chunk(start, stop)` in parallel on ranges that partition `range(item_count)`.

    The order is unspecified. `max_chunk_size` takes precedence over `min_chunk_size`, and the last
    chunk may be smaller than either.
    """
    # In a nested call all cores are already busy, and small chunks only contend for the GIL.
    is_nested = getattr(_THREAD_STATE, "is_in_parallel_region", False)
    preferred_size = item_count if is_nested else -(-item_count // (6 * CPU_COUNT))
    chunk_size = min(max(preferred_size, min_chunk_size), max_chunk_size)
    chunk_starts = iter(range(0, item_count, chunk_size))
    extra_thread_count = 0 if is_nested else min(CPU_COUNT, -(-item_count // chunk_size)) - 1

    def consume_chunks() -> None:
        _THREAD_STATE.is_in_parallel_region = is_nested or extra_thread_count > 0
        try:
            for start in chunk_starts:
                progress.report_fraction(start / item_count)
                process_chunk(start, min(start + chunk_size, item_count))
        finally:
            _THREAD_STATE.is_in_parallel_region = is_nested
            # After an error or Ctrl-C, drain the iterator so that the other threads stop.
            for _ in chunk_starts:
                pass

    futures = [_get_pool(os.getpid()).submit(consume_chunks) for _ in range(extra_thread_count)]
    try:
        consume_chunks()
    finally:
        started_futures = [future for future in futures if not future.cancel()]
        wait(started_futures)
    for future in started_futures:
        future.result()
