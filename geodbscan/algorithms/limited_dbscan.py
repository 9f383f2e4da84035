"""DBSCAN with a limit on the diameter: a wide cluster is split at a stricter density."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from ..data.arrays import BoolArray, Float64Array, Int32Array, Int64Array
from ..engine.diameters import find_wide_clusters
from ..engine.network.graph import argsort_stable
from ..neighbors.search import NeighborSearch
from ..runtime import Progress
from .algorithm import Clustering
from .dbscan import Dbscan

_DROPPED_CORE_SHARE = 0.2  # Of a wide part's core points: those that one step of its minimum drops.
_RADIUS_STEP = 0.8
_MAX_RADIUS_STEPS = 20


class _Parts(NamedTuple):
    """The members of some clusters, with the cluster as each one's group."""

    search: NeighborSearch
    indices: Int64Array  # Among all points.
    is_core: BoolArray

    def select(self, labels: Int32Array, cluster_mask: BoolArray) -> _Parts:
        """Select the members of the clusters in `cluster_mask`. `labels` is by point."""
        members = np.flatnonzero(np.append(cluster_mask, False)[labels])
        search = self.search.subset(members)
        groups = (np.cumsum(cluster_mask, dtype=np.int32) - 1)[labels[members]]
        search = search.with_points(replace(search.points, groups=groups))
        return _Parts(search, self.indices[members], self.is_core[members])

    @property
    def labels(self) -> Int32Array:
        assert self.search.points.groups is not None
        return self.search.points.groups


@dataclass(frozen=True)
class LimitedDbscan(Dbscan):
    max_diameter: float = np.inf
    remaining_radius_steps: int = _MAX_RADIUS_STEPS

    def fit(self, search: NeighborSearch, progress: Progress) -> Clustering:
        clustering = super().fit(search, progress)
        labels, is_core, _ = clustering
        assert is_core is not None
        progress.begin_stage("Splitting wide clusters")
        progress = progress.create_silent_child()
        parts = self._select_wide(_Parts(search, np.arange(len(search)), is_core), labels, progress)
        if not len(parts.indices):
            return clustering
        densities = np.zeros(len(search))
        densities[parts.indices] = parts.search.sum_neighbor_weights(self.eps, progress)
        order = np.argsort(densities[parts.indices], kind="stable")
        parts = _Parts(parts.search.subset(order), parts.indices[order], parts.is_core[order])
        is_flat = np.zeros(len(search), np.bool_)
        while len(parts.indices):
            core_mask, flat_mask = _raise_minimums(parts, densities[parts.indices])
            is_flat[parts.indices] = flat_mask[parts.labels]
            parts = parts._replace(is_core=core_mask).select(parts.labels, ~flat_mask)
            part_labels = self._label_parts(parts, progress)
            _write_parts(labels, is_core, parts, part_labels)
            parts = self._select_wide(parts, part_labels, progress)
        if is_flat.any():
            flat_mask = np.bincount(labels[is_flat], minlength=labels.max() + 1) > 0
            parts = _Parts(search, np.arange(len(search)), is_core).select(labels, flat_mask)
            _write_parts(labels, is_core, *self._shrink_radius(parts, progress))
        return Clustering(_renumber_clusters(labels, is_core), is_core, {})

    def _select_wide(self, parts: _Parts, labels: Int32Array, progress: Progress) -> _Parts:
        points = parts.search.points
        return parts.select(labels, find_wide_clusters(points, labels, self.max_diameter, progress))

    def _label_parts(self, parts: _Parts, progress: Progress) -> Int32Array:
        """Connect the given core points, and attach each other point to the nearest."""
        labels = np.full(len(parts.indices), -1, np.int32)
        if not len(labels):
            return labels
        search = parts.search
        cores = np.flatnonzero(parts.is_core)
        core_search = search.subset(cores)
        core_search = core_search.with_points(replace(core_search.points, weights=None))
        labels[cores] = Dbscan(self.eps, 1, "noise").fit(core_search, progress).labels
        others = np.flatnonzero(~parts.is_core)
        if self.border != "noise":
            labels[others] = search.find_nearest_labels(
                cores, labels, search, others, self.eps, progress
            )
        return labels

    def _shrink_radius(self, parts: _Parts, progress: Progress) -> tuple[_Parts, Int32Array]:
        """Cluster `parts` at a smaller radius, or make them noise if no radius parts them."""
        if not (self.eps and self.remaining_radius_steps):
            noise_labels = np.full(len(parts.indices), -1, np.int32)
            return parts._replace(is_core=noise_labels >= 0), noise_labels
        min_samples = self.min_samples
        algorithm = replace(
            self,
            eps=self.eps * _RADIUS_STEP,
            min_samples=min_samples[parts.indices]
            if isinstance(min_samples, np.ndarray)
            else min_samples,
            remaining_radius_steps=self.remaining_radius_steps - 1,
        )
        labels, is_core, _ = algorithm.fit(parts.search, progress)
        assert is_core is not None
        return parts._replace(is_core=is_core), labels


def _raise_minimums(parts: _Parts, densities: Float64Array) -> tuple[BoolArray, BoolArray]:
    """Mark the core points that stay core, and the parts whose cores are all equally dense.

    The points of `parts` must be in ascending order of `densities`.
    """
    core_labels = parts.labels[parts.is_core]
    sorted_densities = densities[parts.is_core][argsort_stable(core_labels)]
    counts = np.bincount(core_labels)
    starts = np.cumsum(counts) - counts
    quantiles = sorted_densities[starts + (_DROPPED_CORE_SHARE * counts).astype(np.int64)]
    maxima = sorted_densities[starts + counts - 1] * (1 - 1e-9)
    minimums = np.minimum(quantiles * (1 + 1e-9), maxima)
    return parts.is_core & (densities > minimums[parts.labels]), sorted_densities[starts] >= maxima


def _write_parts(
    labels: Int32Array, is_core: BoolArray, parts: _Parts, part_labels: Int32Array
) -> None:
    """Give the members of `parts` new, unused labels."""
    is_core[parts.indices] = parts.is_core
    labels[parts.indices] = np.where(part_labels < 0, -1, part_labels + labels.max() + 1)


def _renumber_clusters(labels: Int32Array, is_core: BoolArray) -> Int32Array:
    """Number the clusters in the order of their first core points."""
    cores = np.flatnonzero(is_core)
    first_cores = np.full(labels.max() + 1, len(labels))
    np.minimum.at(first_cores, labels[cores], cores)
    new_labels: Int32Array = np.append(first_cores.argsort().argsort(), -1).astype(np.int32)[labels]
    return new_labels
