"""The interface of a null model: what is expected without clusters, and how to resample."""

import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..algorithms.algorithm import Clustering
from ..data.arrays import AnyArray, BoolArray, Float64Array, Int32Array
from ..data.layer import Layer
from ..neighbors.distance import Distance
from ..neighbors.search import NeighborSearch, ZoneCounter
from ..preprocessing.prepared import PreparedPoints
from ..preprocessing.row_filters import RowFilter
from ..runtime import LastValueCache, Progress
from ..settings import Settings
from .groups import get_groups, sum_by_group
from .likelihood import ScanStatistics
from .scan.sites import ScanSites
from .zones import build_zone_index

# Times eps. A replicate is searched at each, which allows for the user's choice of the radius.
RADIUS_FACTORS = (0.5, 0.71, 1.0, 1.41, 2.0)
_RADIUS_CACHE_LOCK = threading.Lock()


class Replicate(NamedTuple):
    """The observed cases, or those of one resampling."""

    search: NeighborSearch  # Among the points that are clustered.
    sites: AnyArray  # By point: its index among the model's sites.
    site_counts: AnyArray | None = None  # By site, if the model needs more than the points.


class Zones(NamedTuple):
    """The clusters of a replicate. A zone is all that lies within `eps` of a cluster's cores."""

    replicate: Replicate
    eps: float
    cores: AnyArray  # Points.
    labels: Int32Array  # By entry of `cores`.

    def find_groups(self) -> Int32Array:
        """Find the group of each cluster."""
        cluster_groups = np.zeros(self.labels.max() + 1, np.int32)
        point_groups = self.replicate.search.points.groups
        if point_groups is not None:
            cluster_groups[self.labels] = point_groups[self.cores]
        return cluster_groups


class NullModel(ABC):
    def __init__(self, observed: Replicate) -> None:
        self.observed = observed
        self.cache = LastValueCache()

    @abstractmethod
    def resample(self, rng: np.random.Generator, eps: float) -> Replicate:
        """Sample the cases of one replicate under the null hypothesis of no clustering."""

    @abstractmethod
    def compute_expected(
        self, replicate: Replicate, eps: float, progress: Progress
    ) -> Float64Array:
        """Compute the cases that are expected within `eps` of each point."""

    @abstractmethod
    def score_zones(self, zones: Zones, is_discounted: bool, progress: Progress) -> ScanStatistics:
        """Score each zone, counting rows in full or as `sampling_units` discounts them."""

    def build_scan_sites(self, progress: Progress) -> ScanSites:
        """Build the input of the adaptive scan. `Settings` allows that only where it exists."""
        raise NotImplementedError

    def find_required_points(self, replicate: Replicate) -> BoolArray | None:
        """Mark the points of which a cluster must hold one, or return None if any will do."""
        return None

    def map_to_rows(
        self, clustering: Clustering, statistics: ScanStatistics
    ) -> tuple[Clustering, ScanStatistics]:
        """Convert a clustering of `observed` to one of the prepared points."""
        return clustering, statistics

    def map_from_rows(self, points: AnyArray) -> AnyArray:
        """Convert indices of the prepared points to those of `observed`."""
        return points.astype(np.int64)

    def _get_for_radius[Value](self, key: str, eps: float, compute: Callable[[], Value]) -> Value:
        """Cache a value for the last few radii, so that memory stays bounded as eps changes."""
        caches: dict[float, LastValueCache] = self.cache.get_or_compute("radii", dict)
        with _RADIUS_CACHE_LOCK:
            cache = caches.pop(eps, None) or LastValueCache()
            caches[eps] = cache
            if len(caches) > len(RADIUS_FACTORS):
                del caches[next(iter(caches))]
        return cache.get_or_compute(key, compute)


class FixedSiteModel(NullModel):
    """A null model whose cases can only be at certain sites, each of which has a weight."""

    def __init__(self, observed: Replicate, sites: NeighborSearch) -> None:
        super().__init__(observed)
        self.sites = sites
        self._site_groups = get_groups(sites.points)
        self._group_weights = sum_by_group(self._site_groups, sites.points.weights)

    def _get_zone_index(
        self, eps: float, progress: Progress, weights: Float64Array | None = None
    ) -> ZoneCounter:
        """Get the index of the sites, with their own weights or the model's discounted ones."""

        def build_index() -> ZoneCounter:
            sites = self.sites
            if weights is not None:
                sites = sites.with_points(replace(sites.points, weights=weights))
            return build_zone_index(sites, eps, progress)

        return self._get_for_radius("zones" if weights is None else "discounted", eps, build_index)

    def _compute_weight_shares(
        self, replicate: Replicate, eps: float, progress: Progress
    ) -> Float64Array:
        """Compute the share of its group's weight that lies within `eps` of each point."""

        def compute_by_site() -> Float64Array:
            weights = self.sites.sum_neighbor_weights(eps, progress)
            return weights / self._group_weights[self._site_groups]

        return self._get_for_radius("shares", eps, compute_by_site)[replicate.sites]


class NullModelFactory(ABC):
    """Selects the rows that a null model can use, and builds it for the selected rows."""

    def __init__(
        self,
        layer: Layer,
        null_model_layer: Layer | None,
        settings: Settings,
        distance: Distance,
        progress: Progress,
    ) -> None:
        """Store the inputs. `null_model_layer`, if any, has the populations or the study area."""
        self.layer = layer
        self.null_model_layer = null_model_layer
        self.settings = settings
        self.distance = distance
        self.progress = progress

    def list_row_filters(self) -> Iterable[RowFilter]:
        return ()

    @abstractmethod
    def build_model(
        self, prepared: PreparedPoints, search: NeighborSearch
    ) -> tuple[PreparedPoints, NullModel]:
        """Return the points to cluster, and the model. `search` is among all of `prepared`."""
