"""A prefilter that counts the neighbors of a cell's points in float32, eight per instruction.

The cell's candidates are copied once, as offsets from the cell in units of eps. Each count has a
lower and an upper bound, which allow for rounding errors. A point that these bounds leave
undecided is counted exactly by the caller.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..data.arrays import Float64Array, Int32Array
from .grid import Grid
from .jit import inline_kernel, to_int64
from .neighbor_cells import NeighborCellRanges
from .point_set import QueryPoint, compute_axis_range, get_query_point
from .simd import LANES, copy_as_float32, count_within_radii

Float32Array = NDArray[np.float32]
LocalPosition = tuple[float, float, float]

# The core status of a point.
CORE = 0
NOT_CORE = 1
UNDECIDED = 2

MIN_PREFILTER_CELL_SIZE = 3  # With fewer points in a cell, the copy costs more than it saves.

# Relative to the squared radius. The float32 error is at most a fifth of it.
_RELATIVE_TOLERANCE = 1e-5
# The nearest rows are tried alone once they hold this multiple of the minimum count.
_FIRST_PASS_FACTOR = 3.0
_MIN_BINNED_CELL_SIZE = 32  # From this size, a cell's points go in bins that share comparisons.
_MIN_SHELL_BIN_SIZE = 40  # With fewer points in a bin, copying its shell costs more than it saves.
_MAX_BINS_PER_AXIS = 16
_MAX_SHELL_SIZE = 65_536  # With more candidates than this for each point, a tree is faster.


class PrefilterBuffers(NamedTuple):
    """The scratch arrays of one thread."""

    candidates: Float32Array  # (4, n), as `copy_as_float32` writes them.
    shell: Float32Array  # The candidates that must be compared with each point of a bin.
    bin_heads: Int32Array  # Per bin: the index within the cell of its last point, or -1.
    bin_links: Int32Array  # Per point of the cell: the previous point of its bin, or -1.


def create_prefilter_buffers(min_count: float, point_count: int) -> PrefilterBuffers:
    """Allocate buffers for a grid of `point_count` points.

    Only cells of fewer than `min_count` points need them, since larger ones are entirely core.
    """
    max_cell_size = min(math.ceil(min_count), point_count)
    capacity = min(24 * max_cell_size, point_count) + 2 * LANES + 4
    candidates, shell = np.empty((2, 4, capacity), np.float32)
    bin_heads = np.empty(_MAX_BINS_PER_AXIS**3, np.int32)
    return PrefilterBuffers(candidates, shell, bin_heads, np.empty(max_cell_size, np.int32))


@inline_kernel
def _to_local_coords(
    coords: Float64Array, point: int, origin: QueryPoint, scale: float
) -> LocalPosition:
    x, y, z, _ = get_query_point(coords, point)
    return (x - origin[0]) * scale, (y - origin[1]) * scale, (z - origin[2]) * scale


@inline_kernel
def _pad_candidates(candidates: Float32Array, candidate_count: int) -> None:
    """Append `LANES` entries with a squared norm of NaN, which are never counted."""
    for i in range(candidate_count, candidate_count + LANES):
        candidates[3, i] = np.nan


@inline_kernel
def _classify_point(
    candidates: Float32Array, candidate_count: int, query: LocalPosition, min_count: float
) -> int:
    """Compute the core status of `query`: `CORE`, `NOT_CORE` or `UNDECIDED`."""
    counts = count_within_radii(
        candidates, candidate_count, query, (1 - _RELATIVE_TOLERANCE, 1 + _RELATIVE_TOLERANCE)
    )
    lower_count = counts & 0xFFFFFFFF
    upper_count = counts >> 32
    return int(lower_count < min_count) + int(lower_count < min_count <= upper_count)


@inline_kernel
def prefilter_cell(
    grid: Grid,
    ranges: NeighborCellRanges,
    i: int,
    min_count: float,
    buffers: PrefilterBuffers,
    core_status: NDArray[np.uint8],
) -> None:
    """Write `core_status`, which is in grid order, for the points of `ranges.cells[i]`.

    The cell's candidates must fit in `buffers`. The grid must have no time axis, and eps must be
    positive.
    """
    coords = grid.coords
    start = to_int64(grid.starts[ranges.cells[i]])
    stop = to_int64(grid.starts[ranges.cells[i] + 1])
    origin = get_query_point(coords, start)
    scale = 1 / math.sqrt(grid.search_bounds[0])
    for point in range(start, stop):
        core_status[point] = UNDECIDED
    candidate_count = 0
    max_candidate_count = _FIRST_PASS_FACTOR * min_count
    range_index = ranges.offsets[i]
    while range_index < ranges.offsets[i + 1]:
        range_stop = grid.starts[ranges.stops[range_index]]
        for offset in range(grid.starts[ranges.starts[range_index]], range_stop, LANES):
            copy_as_float32(buffers.candidates, candidate_count, coords, offset, origin, scale)
            candidate_count += min(range_stop - offset, LANES)
        range_index += 1
        if candidate_count < max_candidate_count and range_index < ranges.offsets[i + 1]:
            continue
        max_candidate_count = np.inf
        _pad_candidates(buffers.candidates, candidate_count)
        if stop - start >= _MIN_BINNED_CELL_SIZE:
            _classify_by_bins(
                coords, start, stop, scale, candidate_count, min_count, buffers, core_status
            )
        pending_count = 0
        for point in range(start, stop):
            if stop - start < _MIN_BINNED_CELL_SIZE and core_status[point] != CORE:
                query = _to_local_coords(coords, point, origin, scale)
                core_status[point] = _classify_point(
                    buffers.candidates, candidate_count, query, min_count
                )
            pending_count += core_status[point] != CORE
        if not pending_count:
            return


@inline_kernel
def _sort_into_bins(
    coords: Float64Array, start: int, stop: int, scale: float, buffers: PrefilterBuffers
) -> int:
    """Build a linked list of the points `start:stop` for each bin, and return the bin count.

    The count is chosen so that the cost per bin and the cost per point are about equal in total.
    """
    bins_per_axis = min(int(((stop - start) / 12) ** (1 / 3)) + 1, _MAX_BINS_PER_AXIS)
    buffers.bin_links[: stop - start] = 0
    for axis in range(3):
        low = compute_axis_range(coords, axis, start, stop)[0]
        for point in range(start, stop):
            axis_bin = min(
                int((coords[axis, point] - low) * scale * 1.4 * bins_per_axis), bins_per_axis - 1
            )
            buffers.bin_links[point - start] = (
                buffers.bin_links[point - start] * bins_per_axis + axis_bin
            )
    buffers.bin_heads[: bins_per_axis**3] = -1
    for i in range(stop - start):
        bin_index = buffers.bin_links[i]
        buffers.bin_links[i] = buffers.bin_heads[bin_index]
        buffers.bin_heads[bin_index] = i
    bin_count: int = bins_per_axis**3
    return bin_count


@inline_kernel
def _compute_bounding_sphere(
    coords: Float64Array, start: int, head: int, scale: float, links: Int32Array
) -> tuple[LocalPosition, float, int]:
    """Compute the center, the radius and the point count of the bin whose list begins at `head`."""
    origin = get_query_point(coords, start)
    x = y = z = 0.0
    bin_size = 0
    index = head
    while index >= 0:
        position = _to_local_coords(coords, start + index, origin, scale)
        x, y, z = x + position[0], y + position[1], z + position[2]
        bin_size += 1
        index = links[index]
    x, y, z = x / bin_size, y / bin_size, z / bin_size
    squared_radius = 0.0
    index = head
    while index >= 0:
        u, v, w = _to_local_coords(coords, start + index, origin, scale)
        squared_radius = max(squared_radius, (u - x) ** 2 + (v - y) ** 2 + (w - z) ** 2)
        index = links[index]
    return (x, y, z), math.sqrt(squared_radius) + 10 * _RELATIVE_TOLERANCE, bin_size


@inline_kernel
def _copy_shell(
    buffers: PrefilterBuffers,
    candidate_count: int,
    center: LocalPosition,
    squared_radii: tuple[float, float],
) -> tuple[int, int]:
    """Copy the candidates between two `squared_radii` around `center` into `buffers.shell`.

    Returns their count, and the count of candidates within the inner radius.
    """
    candidates = buffers.candidates
    shell = buffers.shell
    shell_size = 0
    inner_count = 0
    for i in range(candidate_count):
        x, y, z = candidates[0, i], candidates[1, i], candidates[2, i]
        squared_norm = candidates[3, i]
        squared_distance = (x - center[0]) ** 2 + (y - center[1]) ** 2 + (z - center[2]) ** 2
        shell[0, shell_size], shell[1, shell_size], shell[2, shell_size] = x, y, z
        shell[3, shell_size] = squared_norm
        shell_size += (squared_radii[0] < squared_distance) & (squared_distance <= squared_radii[1])
        inner_count += squared_distance <= squared_radii[0]
    _pad_candidates(shell, shell_size)
    return shell_size, inner_count


@inline_kernel
def _classify_by_bins(
    coords: Float64Array,
    start: int,
    stop: int,
    scale: float,
    candidate_count: int,
    min_count: float,
    buffers: PrefilterBuffers,
    core_status: NDArray[np.uint8],
) -> None:
    """Write `core_status[start:stop]`, bin by bin.

    A candidate close to a bin's center is a neighbor of all the bin's points, and a distant one of
    none. Only the spherical shell in between needs a comparison with each point.
    """
    origin = get_query_point(coords, start)
    for head in buffers.bin_heads[: _sort_into_bins(coords, start, stop, scale, buffers)]:
        if head < 0:
            continue
        center, radius, bin_size = _compute_bounding_sphere(
            coords, start, to_int64(head), scale, buffers.bin_links
        )
        squared_radii = (
            (1 - radius) * abs(1 - radius) - _RELATIVE_TOLERANCE,
            (1 + radius) ** 2 + _RELATIVE_TOLERANCE,
        )
        counts = count_within_radii(buffers.candidates, candidate_count, center, squared_radii)
        lower_count = counts & 0xFFFFFFFF
        upper_count = counts >> 32
        shell = buffers.candidates
        shell_size = candidate_count
        inner_count = 0
        bin_status = (
            CORE if lower_count >= min_count else NOT_CORE if upper_count < min_count else UNDECIDED
        )
        if bin_status == UNDECIDED and bin_size >= _MIN_SHELL_BIN_SIZE:
            shell = buffers.shell
            shell_size, inner_count = _copy_shell(buffers, candidate_count, center, squared_radii)
        index = to_int64(head)
        while index >= 0:
            if core_status[start + index] != CORE:
                core_status[start + index] = bin_status
            if core_status[start + index] == UNDECIDED and shell_size <= _MAX_SHELL_SIZE:
                query = _to_local_coords(coords, start + index, origin, scale)
                core_status[start + index] = _classify_point(
                    shell, shell_size, query, min_count - inner_count
                )
            index = buffers.bin_links[index]
