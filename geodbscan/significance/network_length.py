"""An even spread along a network: every meter of its lines is equally likely."""

from dataclasses import replace

import numpy as np

from ..data.arrays import Float64Array, Int32Array, Int64Array
from ..engine.network.graph import NetworkLocations
from ..engine.network.reach import measure_reach
from ..engine.network.subnetworks import SegmentIntervals
from ..neighbors.network_search import NetworkSearch
from ..neighbors.search import Footprint, NeighborSearch
from ..preprocessing.prepared import PreparedPoints
from ..runtime import Progress
from .groups import copy_sites_to_groups, expand_ranges
from .null_model import NullModel, NullModelFactory, Replicate, Zones
from .sampling_units import SamplingUnits, SiteSampler, find_sampling_units
from .scan.sites import ScanSites, WholeUnitSites
from .uniform import UniformModel

_MIN_LENGTH_SHARE = 1e-9  # Of the network. A zone of radius 0 would expect no case at all.


class NetworkLengthModel(UniformModel):
    def __init__(self, search: NetworkSearch, units: SamplingUnits, progress: Progress) -> None:
        super().__init__(search, units)
        self._search = search
        self._graph = search.get_graph(progress)
        lengths = self._graph.lengths
        self._segment_sampler = SiteSampler(np.zeros(len(lengths), np.int32), lengths)

    def resample(self, rng: np.random.Generator, eps: float) -> Replicate:
        first_points, point_units = self._units
        segments = self._segment_sampler.draw_sites(rng, np.zeros_like(first_points))
        offsets = rng.random(len(segments)) * self._graph.lengths[segments]
        locations = NetworkLocations(
            segments.astype(np.int32)[point_units], offsets[point_units], self._groups
        )
        search = self._search.relocate(locations, Progress())
        points = replace(search.points, weights=self._search.points.weights)
        return self.observed._replace(search=search.with_points(points))

    def _compute_zone_shares(self, zones: Zones, progress: Progress) -> Float64Array:
        search = zones.replicate.search
        assert isinstance(search, NetworkSearch)
        cores = search.get_locations(progress).take(zones.cores)._replace(groups=zones.labels)
        lengths = measure_reach(self._graph, cores, float(zones.eps), progress)
        shares: Float64Array = np.maximum(lengths / self._graph.lengths.sum(), _MIN_LENGTH_SHARE)
        return shares

    def build_scan_sites(self, progress: Progress) -> ScanSites:
        """Cut each segment into equal cells, each of which weighs its length."""
        lengths = self._graph.lengths
        max_cell_length = lengths.sum() / self._choose_cell_count()
        cell_counts = (lengths / max_cell_length).astype(np.int64) + 1
        cell_lengths = np.maximum(lengths / cell_counts, max_cell_length * _MIN_LENGTH_SHARE)
        segment_indices = np.arange(len(lengths), dtype=np.int32)
        segments, steps = expand_ranges(segment_indices, np.zeros_like(cell_counts), cell_counts)
        offsets = np.minimum((steps + 0.5) * cell_lengths[segments], lengths[segments])
        centers = NetworkLocations(segments, offsets, np.zeros_like(segments))
        cells = self._search.relocate(centers, progress)
        cells = cells.with_points(replace(cells.points, weights=cell_lengths[segments]))
        point_segments, point_offsets, _ = self._search.get_locations(progress)
        point_steps = (point_offsets / cell_lengths[point_segments]).astype(np.int64)
        point_steps = np.minimum(point_steps, cell_counts[point_segments] - 1)
        point_cells = (np.cumsum(cell_counts) - cell_counts)[point_segments] + point_steps
        search, point_sites = copy_sites_to_groups(cells, point_cells, self._search.points)
        return _NetworkCellSites(search, point_sites, self._search, self._units)


class _NetworkCellSites(WholeUnitSites):
    def __init__(
        self,
        search: NeighborSearch,
        point_sites: Int64Array,
        point_search: NetworkSearch,
        units: SamplingUnits,
    ) -> None:
        super().__init__(search, point_sites, point_search.weights, units)
        self._point_search = point_search

    def compute_linkage_radii(self, site_labels: Int32Array, progress: Progress) -> Float64Array:
        return np.full(site_labels.max() + 1, 2 * self.search.weights.max())

    def trace_zones(
        self, site_labels: Int32Array, radii: Float64Array, progress: Progress
    ) -> Footprint:
        """Trace the whole length of each cell."""
        assert isinstance(self.search, NetworkSearch)
        in_zone = site_labels >= 0
        segments, centers, _ = self.search.get_locations(progress).take(in_zone)
        offsets = centers[:, None] + self.search.weights[in_zone, None] * [-0.5, 0.5]
        intervals = SegmentIntervals(segments, offsets, site_labels[in_zone])
        return self._point_search.build_footprint(
            intervals, site_labels[self.point_sites], progress
        )


class NetworkLengthFactory(NullModelFactory):
    def build_model(
        self, prepared: PreparedPoints, search: NeighborSearch
    ) -> tuple[PreparedPoints, NullModel]:
        assert isinstance(search, NetworkSearch)
        units = find_sampling_units(search, self.settings.independent_rows, self.progress)
        return prepared, NetworkLengthModel(search, units, self.progress)


FACTORY = NetworkLengthFactory
