"""Totals over each cluster's zone: all sites within a fixed radius of its core points."""

import numpy as np

from ..data.arrays import AnyArray, Float64Array, Int32Array
from ..engine.radius_query import NeighborPairs
from ..neighbors.search import NeighborSearch, ZoneCounter
from ..runtime import Progress

_NO_SPANS = np.empty((0, 2))


def build_zone_index(sites: NeighborSearch, radius: float, progress: Progress) -> ZoneCounter:
    return sites.build_zone_kernel(radius, progress) or RadiusQueryZones(sites, radius)


class RadiusQueryZones:
    """A `ZoneCounter` on any search. Zones may overlap, and a site then counts in each."""

    def __init__(self, sites: NeighborSearch, radius: float) -> None:
        self._sites = sites
        self._radius = radius
        self.order = np.arange(len(sites), dtype=np.int32)

    def compute_totals(
        self, cores: AnyArray, labels: Int32Array, values: AnyArray, spans: Float64Array = _NO_SPANS
    ) -> tuple[Float64Array, Float64Array]:
        chunks = []

        def collect_memberships(pairs: NeighborPairs) -> None:
            keys = labels[pairs.queries].astype(np.int64) << 32 | pairs.references
            chunks.append(np.unique(keys))

        self._sites.query_radius(self._sites, cores, self._radius, collect_memberships, Progress())
        memberships = np.unique(np.concatenate(chunks))
        clusters = memberships >> 32
        sites = memberships & 0xFFFFFFFF
        values = values[sites]
        weights = self._sites.weights[sites]
        if len(spans):
            values = weights * ((values >= spans[clusters, 0]) & (values <= spans[clusters, 1]))
        weight_totals = np.bincount(clusters, weights).astype(np.float64)
        return weight_totals, np.bincount(clusters, values).astype(np.float64)
