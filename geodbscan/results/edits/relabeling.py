"""The labels of a clustering, as one edit after another changes them."""

from functools import partial

import numpy as np

from ...data.arrays import BoolArray, Float64Array, Int64Array
from ...runtime import LastValueCache, Progress
from ...settings.anchors import ClusterAnchor
from ...settings.edits import ClusterEdit, Cut
from ...significance.fixed_radius import FixedRadiusTest
from ..anchors import compute_anchor_distances, find_anchored_point
from ..cuts import compute_side_mask
from ..store import ResultStore, StoredValue


@StoredValue
def _get_anchor_cache(store: ResultStore, progress: Progress) -> LastValueCache:
    """Get the cache of `find_anchored_point`, since each new edit applies all earlier ones."""
    return LastValueCache()


class Relabeling:
    """The cluster id of each site: a point, or under the scan a location that may have no point.

    Clusters that no edit touches keep their ids.
    """

    def __init__(self, unedited: ResultStore, cuts: tuple[Cut, ...], progress: Progress) -> None:
        self._cuts = cuts
        self._unedited = unedited
        self._progress = progress
        self._zones = unedited.output.zones
        self._unedited_ids = self._zones.site_labels if self._zones else unedited.labels
        self.site_ids = self._unedited_ids.copy()
        self.edited_ids: set[int] = set()
        self._next_id = unedited.cluster_count
        self._sites_by_id: dict[int, Int64Array] = {}  # Of the clusters that edits have changed.

    def apply_edit(self, edit: ClusterEdit) -> str | None:
        """Apply `edit`, or return the reason why it does not apply."""
        points = [
            point
            for point in map(self.find_point, edit.anchors)
            if point is not None and self._get_point_id(point) >= 0
        ]
        cluster_ids = sorted({*map(self._get_point_id, points)})
        if not cluster_ids:
            return "no cluster lies there"
        if edit.cut:
            return self._split_cluster(cluster_ids[0], edit.cut)
        if edit.operation == "drop":
            return self._drop_cluster(cluster_ids[0], edit)
        if len(points) == 1:
            return "only one of its clusters is left"
        if len(cluster_ids) == 1:
            return "they are one cluster already"
        groups = self._unedited.prepared.points.groups
        if groups is not None and len(set(groups[points])) > 1:
            return "the clusters belong to different groups"
        sites = np.concatenate([*map(self._get_sites, cluster_ids)])
        self._set_sites(cluster_ids[0], sites)
        return None

    def _split_cluster(self, cluster_id: int, cut: Cut) -> str | None:
        sites = self._get_sites(cluster_id)
        is_georeferenced = self._unedited.prepared.is_georeferenced
        side_mask = compute_side_mask(cut, *self._get_positions(sites), is_georeferenced)
        smaller_side, larger_side = sorted(
            (sites[side_mask], sites[~side_mask]), key=lambda side: len(self._find_points(side))
        )
        if not len(self._find_points(smaller_side)):
            return f"the {cut.shape} leaves all of the cluster on one side"
        self._set_sites(cluster_id, larger_side)
        self._set_sites(self._next_id, smaller_side)
        self._next_id += 1
        return None

    def _drop_cluster(self, cluster_id: int, edit: ClusterEdit) -> str | None:
        sites = self._get_sites(cluster_id)
        store = self._unedited
        points = self._find_points(sites)
        distances = compute_anchor_distances(
            edit.anchors[0], store.prepared, points, self._progress
        )
        is_within: BoolArray = distances <= max(edit.extent, store.ground_eps or 0)
        if 2 * is_within.sum() < len(points):
            return "the cluster there now lies mostly elsewhere"
        self.site_ids[sites] = -1
        return None

    def find_point(self, anchor: ClusterAnchor) -> int | None:
        search = partial(find_anchored_point, self._unedited, anchor, self._cuts, self._progress)
        return _get_anchor_cache(self._unedited).get_or_compute(anchor, search, self._cuts)

    def _get_point_id(self, point: int) -> int:
        return int(self.site_ids[self._zones.sites.point_sites[point] if self._zones else point])

    def _get_sites(self, cluster_id: int) -> Int64Array:
        if cluster_id in self._sites_by_id:
            return self._sites_by_id[cluster_id]
        if self._zones:
            return np.flatnonzero(self._unedited_ids == cluster_id)
        return self._unedited.members.get_points(cluster_id).astype(np.int64)

    def _set_sites(self, cluster_id: int, sites: Int64Array) -> None:
        self.site_ids[sites] = cluster_id
        self._sites_by_id[cluster_id] = sites
        self.edited_ids.add(cluster_id)

    def _find_points(self, sites: Int64Array) -> Int64Array:
        if self._zones:
            return np.flatnonzero(np.isin(self._zones.sites.point_sites, sites))
        return sites

    def _get_positions(self, sites: Int64Array) -> tuple[Float64Array, Float64Array]:
        prepared = self._unedited.prepared
        test = self._unedited.output.test
        if self._zones:
            points = self._zones.sites.search.points
        elif self._unedited.census_layer and isinstance(test, FixedRadiusTest):
            # A row stands at the center of its census unit, which therefore stays whole.
            points = test.model.observed.search.points
            sites = test.model.map_from_rows(sites)
        else:
            return prepared.positions.x[sites], prepared.positions.y[sites]
        return prepared.to_positions(points.x[sites], points.y[sites])
