"""The candidate zones: disks, strips and rings of neighboring blocks, at every resolution.

Each level has a quarter of the blocks of the one before, and a zone has a bounded number of
blocks. So zones of every size take memory and time that are linear in the sites.
"""

from dataclasses import replace

import numpy as np

from ...data.arrays import BoolArray, Float64Array, Int32Array, Int64Array, UInt8Array
from ...engine.kd_tree import index_points
from ...engine.point_set import PointSet
from ...engine.radius_query import NeighborPairs
from ...engine.scan import ZoneTier
from ...neighbors.search import NeighborSearch
from ...runtime import Progress, run_in_chunks
from ..groups import get_groups, sum_by_group

# Sites are merged into blocks from the start if they are more than both of these.
_MAX_BLOCKS_PER_CASE = 32
_MIN_BLOCK_COUNT = 4096

# A zone needs more cases than these. Some strip or ring passes through any few cases.
_MIN_DISK_CASES = 2.5
_MIN_SHAPE_CASES = 19.5

_LEVEL_RATIO = 4
_DISK_NEIGHBOR_COUNT = 100  # In the first level, which has only disks.
_NEIGHBOR_COUNT = 256  # In the others. A column must fit in a byte.
# The ratio of length to width, the number of directions, and the maximum number of blocks.
_STRIP_SHAPES = ((3, 8, 96), (8, 16, 48))
_RING_HOLES = (12, 20, 32, 48, 68, 92, 120, 152)  # In blocks. A ring has at most twice as many.


def build_zone_tiers(
    sites: NeighborSearch, site_expected: Float64Array, progress: Progress
) -> list[ZoneTier]:
    """Build the tiers, finest first. `site_expected` holds each site's expected cases."""
    sites = sites.with_points(replace(sites.points, weights=None))
    ranks = _rank_within_groups(sites.points, progress)
    max_block_count = max(_MAX_BLOCKS_PER_CASE * site_expected.sum(), _MIN_BLOCK_COUNT)
    stride = max(int(len(sites) / max_block_count), 1)
    tiers = [_BlockLevel(sites, site_expected, ranks % stride == 0, progress).build_disk_tier()]
    max_zone_sites = _DISK_NEIGHBOR_COUNT * stride
    while max_zone_sites < ranks.max() / 2:
        stride *= _LEVEL_RATIO
        level = _BlockLevel(sites, site_expected, ranks % stride == 0, progress)
        centers = np.flatnonzero(ranks[level.seeds] % (stride * _LEVEL_RATIO) == 0)
        tiers.append(level.build_shape_tier(centers))
        max_zone_sites = _NEIGHBOR_COUNT * stride
    return tiers


def _rank_within_groups(points: PointSet, progress: Progress) -> Int64Array:
    """Rank the points of each group in k-d order, in which every nth one is evenly spread."""
    order = index_points(points, np.arange(len(points)), progress).order
    sorted_groups = get_groups(points)[order]
    ranks = np.empty(len(points), np.int64)
    ranks[order] = np.arange(len(points)) - sorted_groups.searchsorted(sorted_groups)
    return ranks


class _BlockLevel:
    """A partition of the sites into blocks: each site belongs to its nearest seed."""

    def __init__(
        self,
        sites: NeighborSearch,
        site_expected: Float64Array,
        seed_mask: BoolArray,
        progress: Progress,
    ) -> None:
        self._progress = progress
        nearest_seeds = np.arange(len(sites))
        if not seed_mask.all():
            _, targets = sites.find_nearest(seed_mask, progress)
            nearest_seeds = np.where(seed_mask, nearest_seeds, targets)
        self.seeds = np.flatnonzero(seed_mask)
        self.blocks = sites.subset(self.seeds)
        block_count = len(self.seeds)
        # A site from which no seed can be reached gets a block that is in no zone.
        block_numbers = np.append(np.cumsum(seed_mask) - 1, block_count)
        self._site_blocks = block_numbers[nearest_seeds].astype(np.int32)
        self._block_expected = sum_by_group(self._site_blocks, site_expected, block_count + 2)

    def build_disk_tier(self) -> ZoneTier:
        """Build the disks around every block."""
        centers = np.arange(len(self.blocks))
        neighbors = self._find_neighbors(centers, _DISK_NEIGHBOR_COUNT)
        return ZoneTier(
            self._site_blocks,
            self._block_expected,
            neighbors,
            np.empty((len(centers), 0), np.uint8),
            get_groups(self.blocks.points),
            np.array([[0, neighbors.shape[1]]]),
            np.array([_MIN_DISK_CASES]),
        )

    def build_shape_tier(self, centers: Int64Array) -> ZoneTier:
        """Build the disks, rings and strips around `centers`, which are blocks."""
        neighbors = self._find_neighbors(centers, _NEIGHBOR_COUNT)
        neighbor_count = neighbors.shape[1]
        sequences = [(0, neighbor_count)]
        sequences += [(hole, min(3 * hole, neighbor_count)) for hole in _RING_HOLES]
        step_count = neighbor_count
        for _, direction_count, max_length in _STRIP_SHAPES:
            length = min(max_length, neighbor_count)
            for _ in range(direction_count):
                sequences.append((step_count, step_count + length))
                step_count += length
        reordered = np.empty((len(centers), step_count - neighbor_count), np.uint8)

        def order_chunk(start: int, stop: int) -> None:
            rows = slice(start, stop)
            reordered[rows] = _order_strips(self.blocks.points, centers[rows], neighbors[rows])

        run_in_chunks(order_chunk, len(centers), self._progress, 64, 64)
        return ZoneTier(
            self._site_blocks,
            self._block_expected,
            neighbors,
            reordered,
            get_groups(self.blocks.points)[centers],
            np.array(sequences),
            np.array([_MIN_DISK_CASES] + [_MIN_SHAPE_CASES] * (len(sequences) - 1)),
        )

    def _find_neighbors(self, centers: Int64Array, max_count: int) -> Int32Array:
        """Find the nearest blocks (centers, up to `max_count`). A tie goes to the lower block."""
        blocks = self.blocks
        neighbor_count = min(max_count, len(blocks))
        empty_block = len(blocks) + 1
        neighbors = np.full((len(centers), neighbor_count), empty_block, np.int32)
        padding_key = 0x7FFFFFFF << 32 | empty_block

        def keep_nearest(pairs: NeighborPairs) -> None:
            starts = np.flatnonzero(np.diff(pairs.queries, prepend=-1))
            counts = np.diff(starts, append=len(pairs.queries))
            keys = np.full((len(starts), counts.max(initial=neighbor_count)), padding_key)
            # The bits of a non-negative float sort as the float does.
            distance_bits = pairs.distances.astype(np.float32).view(np.int32).astype(np.int64)
            keys[np.arange(keys.shape[1]) < counts[:, None]] = (
                distance_bits << 32 | pairs.references
            )
            keys.sort()
            neighbors[pairs.queries[starts]] = keys[:, :neighbor_count] & 0xFFFFFFFF

        radii = blocks.compute_core_distances(neighbor_count, self._progress, centers)
        blocks.query_radius(blocks, centers, radii * (1 + 1e-9), keep_nearest, self._progress)
        return neighbors


def _order_strips(blocks: PointSet, centers: Int64Array, neighbors: Int32Array) -> UInt8Array:
    """Order the columns of `neighbors` as each strip around their center takes them in."""
    east = blocks.x.take(neighbors, mode="clip") - blocks.x[centers, None]
    north = blocks.y.take(neighbors, mode="clip") - blocks.y[centers, None]
    if blocks.surface.is_curved:
        east = ((east + 180) % 360 - 180) * np.cos(np.radians(blocks.y[centers, None]))
    east = east[:, None].astype(np.float32)
    north = north[:, None].astype(np.float32)
    columns = np.arange(neighbors.shape[1], dtype=np.int32)
    # Padding sorts last. A column replaces the low byte of a size's bits.
    key_bits = np.where(neighbors[:, None] < len(blocks), columns, 0x7FFFFF00 | columns)
    orders = []
    for aspect_ratio, direction_count, max_length in _STRIP_SHAPES:
        angles = np.arange(direction_count)[:, None] * np.pi / direction_count
        cosines = np.cos(angles).astype(np.float32)
        sines = np.sin(angles).astype(np.float32)
        along = east * cosines + north * sines
        across = north * cosines - east * sines
        sizes = np.maximum(np.abs(along), aspect_ratio * np.abs(across))
        keys = sizes.view(np.int32) & ~0xFF | key_bits
        keys.sort()
        orders.append(keys[:, :, :max_length].astype(np.uint8).reshape(len(centers), -1))
    return np.concatenate(orders, axis=1)
