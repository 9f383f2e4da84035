"""Sums and copies by group. A test is stratified by group, and without groups there is one."""

from dataclasses import replace

import numpy as np

from ..data.arrays import AnyArray, Float64Array, Int32Array, Int64Array
from ..engine.point_set import PointSet
from ..errors import DataError
from ..neighbors.search import NeighborSearch

MAX_SITES = 20_000_000  # In all groups, if each group has every site.


def get_groups(points: PointSet) -> Int32Array:
    """Get each point's group, which is 0 without groups."""
    return np.zeros(len(points), np.int32) if points.groups is None else points.groups


def sum_by_group(groups: AnyArray, amounts: AnyArray | None, group_count: int = 0) -> Float64Array:
    """Sum `amounts`, or count the entries without them."""
    return np.bincount(groups, amounts, group_count).astype(np.float64)


def permute_within_groups(groups: Int32Array, rng: np.random.Generator) -> Int64Array:
    """Draw a random permutation that maps each index to one of the same group."""
    order = rng.permutation(len(groups))
    if groups.any():
        order[np.argsort(groups, kind="stable")] = order[np.argsort(groups[order], kind="stable")]
    return order


def copy_sites_to_groups(
    sites: NeighborSearch, point_sites: AnyArray, points: PointSet
) -> tuple[NeighborSearch, Int64Array]:
    """Give each group of `points` its own copy of `sites`, and each point its site in that."""
    if points.groups is None:
        return sites, point_sites
    group_count = int(points.groups.max()) + 1
    if group_count * len(sites) > MAX_SITES:
        raise DataError(
            f"{group_count:,} groups in {len(sites):,} places are over the limit of "
            f"{MAX_SITES:,} pairs: use fewer of either."
        )
    copies = sites.subset(np.tile(np.arange(len(sites)), group_count))
    site_groups = np.repeat(np.arange(group_count, dtype=np.int32), len(sites))
    point_sites = points.groups.astype(np.int64) * len(sites) + point_sites
    return copies.with_points(replace(copies.points, groups=site_groups)), point_sites


def expand_ranges(
    items: AnyArray, starts: Int64Array, counts: Int64Array
) -> tuple[AnyArray, Int64Array]:
    """Pair each item with each of the `counts` consecutive integers from its entry of `starts`."""
    offsets = np.repeat(starts - np.cumsum(counts) + counts, counts)
    return np.repeat(items, counts), offsets + np.arange(len(offsets))
