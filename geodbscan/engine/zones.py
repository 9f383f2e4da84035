"""Totals over each cluster's zone, which is the region within eps of its core points.

Zones may overlap, and a site then counts in each. No pairs are stored, so memory is linear.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..data.arrays import AnyArray, Float64Array, Int32Array, Int64Array, UInt8Array
from ..runtime import Progress
from .grid import Grid, build_grid
from .jit import inline_kernel, kernel, to_int64
from .neighbor_cells import NeighborCellRanges, compute_all_neighbor_ranges
from .point_set import NO_WEIGHTS, PointSet, get_query_point
from .simd import LANES, compute_neighbor_mask, count_bits, find_lowest_bit, sum_masked_lanes

_NO_TIME_RANGES = np.empty((0, 2))


class _Summands(NamedTuple):
    """The inputs of the two sums over a zone."""

    weights: Float64Array  # In grid order, with `LANES` of padding. Empty if all are 1.
    values: AnyArray  # Per site.
    time_ranges: Float64Array  # (clusters, 2), or empty.


class ZoneIndex:
    """A thread-safe index of fixed, weighted sites. Each query has its own set of core sites."""

    def __init__(self, sites: PointSet, eps: float, progress: Progress) -> None:
        grid = build_grid(replace(sites, times=None), eps, progress)
        self._grid = grid
        self.order = grid.order  # The sites in grid order, where those of a cell are consecutive.
        self._ranges = compute_all_neighbor_ranges(grid)
        self._grid_indices = np.empty(len(sites), np.int32)  # Per site.
        self._grid_indices[grid.order] = np.arange(len(sites), dtype=np.int32)
        self._point_cells = np.repeat(self._ranges.cells, np.diff(grid.starts))  # In grid order.
        self._weights = NO_WEIGHTS
        if sites.weights is not None:
            self._weights = np.append(sites.weights[grid.order], np.zeros(LANES))

    def compute_totals(
        self,
        core_sites: AnyArray,
        labels: Int32Array,
        values: AnyArray,
        time_ranges: Float64Array = _NO_TIME_RANGES,
    ) -> tuple[Float64Array, Float64Array]:
        """Sum the weights and the `values` of the sites in each cluster's zone.

        `core_sites` holds site indices, and `labels` their clusters. With `time_ranges`
        (clusters, 2), `values` are times, and the second sum is the weight in the cluster's range.
        """
        core_keys = np.sort(labels.astype(np.int64) << 32 | self._grid_indices[core_sites])
        totals = np.zeros((2, labels.max() + 1))
        summands = _Summands(self._weights, values, time_ranges)
        cell_states = np.zeros(len(self._ranges.cells), np.int32)
        counted_masks = np.empty(len(values), np.uint8)
        _sum_zones(
            self._grid, self._ranges, self._point_cells, core_keys, summands, cell_states,
            counted_masks, totals,
        )  # fmt: skip
        return totals[0], totals[1]


@inline_kernel
def _add_sites(
    grid: Grid, summands: _Summands, offset: int, mask: int, label: int, totals: Float64Array
) -> None:
    """Add to `totals[:, label]` those of the eight sites from `offset` that are set in `mask`."""
    weights = summands.weights
    time_ranges = summands.time_ranges
    value_sum = 0.0
    totals[0, label] += (
        sum_masked_lanes(weights, offset, mask) if len(weights) else count_bits(mask)
    )
    while mask:
        site = offset + find_lowest_bit(mask)
        value = summands.values[np.uint32(grid.order[site])]
        if len(time_ranges):
            is_in_range = time_ranges[label, 0] <= value <= time_ranges[label, 1]
            value_sum += is_in_range * (weights[site] if len(weights) else 1.0)
        else:
            value_sum += value
        mask &= mask - 1
    totals[1, label] += value_sum


@inline_kernel
def _compute_full_mask(offset: int, stop: int) -> int:
    """Compute the mask with a bit for each element of `offset:stop`, up to `LANES` of them."""
    return (1 << min(stop - offset, LANES)) - 1


@kernel
def _sum_zones(
    grid: Grid,
    ranges: NeighborCellRanges,
    point_cells: Int32Array,
    core_keys: Int64Array,
    summands: _Summands,
    cell_states: Int32Array,
    counted_masks: UInt8Array,
    totals: Float64Array,
) -> None:
    """Add the sites of each zone to `totals` (2, clusters).

    `core_keys` is sorted, with a label in the high 32 bits of each key and a grid index in the low.
    `point_cells` and the scratch space `counted_masks` are in grid order. `cell_states` is per cell
    and initialized to 0. For the label `c`, 2c + 2 means that the whole cell is counted, and 2c + 1
    that `counted_masks` has a bit for each counted site.
    """
    core_start = 0
    while core_start < len(core_keys):
        label = core_keys[core_start] >> 32
        cluster_stop = core_start
        complete_state = 2 * label + 2
        partial_state = 2 * label + 1
        while cluster_stop < len(core_keys) and core_keys[cluster_stop] >> 32 == label:
            cell = point_cells[core_keys[cluster_stop] & 0xFFFFFFFF]
            if cell_states[cell] != complete_state:  # A whole cell is within eps of its points.
                cell_states[cell] = complete_state
                stop = to_int64(grid.starts[cell + 1])
                for offset in range(grid.starts[cell], stop, LANES):
                    full_mask = _compute_full_mask(offset, stop)
                    _add_sites(grid, summands, offset, full_mask, label, totals)
            cluster_stop += 1
        while core_start < cluster_stop:
            cell = point_cells[core_keys[core_start] & 0xFFFFFFFF]
            core_stop = core_start + 1
            while (
                core_stop < cluster_stop
                and core_keys[core_stop] & 0xFFFFFFFF < grid.starts[cell + 1]
            ):
                core_stop += 1
            for range_index in range(ranges.offsets[cell], ranges.offsets[cell + 1]):
                for other_cell in range(ranges.starts[range_index], ranges.stops[range_index]):
                    if cell_states[other_cell] == complete_state:
                        continue
                    stop = to_int64(grid.starts[other_cell + 1])
                    is_complete = True
                    for offset in range(grid.starts[other_cell], stop, LANES):
                        is_partial = cell_states[other_cell] == partial_state
                        old_mask = to_int64(counted_masks[offset]) if is_partial else 0
                        mask = old_mask
                        full_mask = _compute_full_mask(offset, stop)
                        core_index = core_start
                        while core_index < core_stop and mask != full_mask:
                            query = get_query_point(grid.coords, core_keys[core_index] & 0xFFFFFFFF)
                            mask |= compute_neighbor_mask(
                                grid.coords, offset, stop, query, grid.search_bounds
                            )
                            core_index += 1
                        counted_masks[offset] = mask
                        is_complete = is_complete and mask == full_mask
                        if mask != old_mask:
                            _add_sites(grid, summands, offset, mask & ~old_mask, label, totals)
                    cell_states[other_cell] = complete_state if is_complete else partial_state
            core_start = core_stop
