"""Greedy assignment of palette indices to clusters, such that neighboring clusters differ."""

import numpy as np

from ..data.arrays import Float64Array, Int32Array, Int64Array, UInt8Array
from ..data.palette import CLUSTER_COLORS
from ..engine.jit import inline_kernel, kernel, to_int64
from ..engine.simd import count_bits, hash_int64
from ..runtime import Progress
from .clusters import ClusterMembership

_GRID_LEVEL_COUNT = 4  # The cells of each level are four times as wide as those of the previous.
_BATCH_SIZE = 4096


def choose_colors(
    members: ClusterMembership,
    coords: Float64Array,
    neighbor_radius: float,
    preferred_colors: Int32Array,
    progress: Progress,
) -> Int32Array:
    """Choose for each cluster, largest first, the color whose nearest other use is farthest away.

    Clusters within `neighbor_radius` of each other share a color only if no other is available.
    Clusters whose entry in `preferred_colors` is not -1 go first, and get that color unless such a
    neighbor has it.
    """
    cluster_order = np.lexsort((-members.sizes, preferred_colors < 0))
    slot_count = 1 << min(int(8 * len(members.order) + 2**16).bit_length(), 25)
    cell_stamps = np.zeros(slot_count // 8, np.int32)
    color_masks = np.zeros(slot_count, np.uint8)
    colors = preferred_colors.copy()
    color_counts = np.zeros(len(CLUSTER_COLORS), np.int64)
    visited_slots = np.empty(_GRID_LEVEL_COUNT * int(members.sizes.max(initial=0)), np.int32)
    for start in range(0, len(cluster_order), _BATCH_SIZE):
        progress.raise_if_cancelled()
        _choose_colors(
            members,
            coords,
            1 / neighbor_radius,
            cluster_order[start : start + _BATCH_SIZE],
            cell_stamps,
            color_masks,
            visited_slots,
            color_counts,
            colors,
        )
    return colors


@inline_kernel
def _hash_cell(x: int, y: int, z: int, level: int, slot_count: int) -> int:
    """Hash a cell to a slot. The tables store no keys: a collision only makes a color look used."""
    slot: int = hash_int64(hash_int64(hash_int64(x + (level << 56)) + y) + z) & (slot_count - 1)
    return slot


@kernel
def _choose_colors(
    members: ClusterMembership,
    coords: Float64Array,
    cells_per_unit: float,
    clusters: Int64Array,
    cell_stamps: Int32Array,
    color_masks: UInt8Array,
    visited_slots: Int32Array,
    color_counts: Int64Array,
    colors: Int32Array,
) -> None:
    """Write the `colors` of `clusters`, in that order, and update `color_counts`.

    On entry, `colors` holds each cluster's preferred color, or -1. `coords` is (3, members).
    `cell_stamps` holds 1 plus the last cluster that visited a cell, and `color_masks` a bit for
    each color used in a cell. Both are hash tables that persist between calls, and their lengths
    must be powers of two. `visited_slots` is scratch space, with one entry per member and level.
    """
    for i in range(len(clusters)):
        cluster = clusters[i]
        visited_count = 0
        used_mask = 0  # One byte of color bits per level.
        for point in range(members.starts[cluster], members.starts[cluster + 1]):
            x = int(np.floor(coords[0, point] * cells_per_unit))
            y = int(np.floor(coords[1, point] * cells_per_unit))
            z = int(np.floor(coords[2, point] * cells_per_unit))
            for level in range(_GRID_LEVEL_COUNT):
                slot = _hash_cell(x, y, z, level, len(cell_stamps))
                if cell_stamps[slot] == cluster + 1:
                    break
                cell_stamps[slot] = cluster + 1
                # Mask cells are twice as wide, so the eight nearest cover the neighbor radius.
                for corner in range(8):
                    corner_x = x + (corner & 1) * 2 - 1
                    corner_y = y + (corner & 2) - 1
                    corner_z = z + (corner >> 2) * 2 - 1
                    mask_slot = _hash_cell(
                        corner_x >> 1, corner_y >> 1, corner_z >> 1, level, len(color_masks)
                    )
                    used_mask |= to_int64(color_masks[mask_slot]) << 8 * level
                visited_slots[visited_count] = _hash_cell(
                    x >> 1, y >> 1, z >> 1, level, len(color_masks)
                )
                visited_count += 1
                x, y, z = x >> 2, y >> 2, z >> 2
        best_color = 0
        min_cost = np.inf
        for color in range(len(color_counts)):
            conflict_count = count_bits(used_mask >> color & 0x01010101)
            cost = conflict_count * 1e12 + color_counts[color]
            if cost < min_cost:
                best_color = color
                min_cost = cost
        preferred_color = colors[cluster]
        if preferred_color >= 0 and (
            used_mask >> best_color & 1 or not used_mask >> preferred_color & 1
        ):
            best_color = preferred_color
        colors[cluster] = best_color
        color_counts[best_color] += 1
        for k in range(visited_count):
            color_masks[visited_slots[k]] |= 1 << best_color
