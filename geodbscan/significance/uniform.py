"""An even spread over an area or a network: a replicate moves each sampling unit anywhere."""

from abc import abstractmethod

import numpy as np

from ..data.arrays import Float64Array
from ..neighbors.search import NeighborSearch
from ..runtime import Progress
from .groups import get_groups, sum_by_group
from .likelihood import ScanStatistics, score_counts
from .null_model import NullModel, Replicate, Zones
from .sampling_units import SamplingUnits, compute_size_discounts
from .zones import build_zone_index

# The scan counts cases in the cells of a lattice, which has this many for each sampling unit.
_CELLS_PER_UNIT = 16
_MIN_CELL_COUNT = 4096
_MAX_CELL_COUNT = 2**17  # Unless there are more units.


class UniformModel(NullModel):
    def __init__(self, search: NeighborSearch, units: SamplingUnits) -> None:
        super().__init__(Replicate(search, np.arange(len(search))))
        self._units = units
        self._groups = get_groups(search.points)
        self._counts = search.weights
        unit_discounts = compute_size_discounts(units.sum_by_unit(self._counts))
        self._discounted_counts = self._counts * unit_discounts[units.point_units]

    @abstractmethod
    def _compute_zone_shares(self, zones: Zones, progress: Progress) -> Float64Array:
        """Compute the share of the whole area or length that each zone has."""

    def compute_expected(
        self, replicate: Replicate, eps: float, progress: Progress
    ) -> Float64Array:
        points = replicate.sites
        shares = self._compute_zone_shares(
            Zones(replicate, eps, points, points.astype(np.int32)), progress
        )
        return shares * sum_by_group(self._groups, self._counts)[self._groups]

    def score_zones(self, zones: Zones, is_discounted: bool, progress: Progress) -> ScanStatistics:
        counts = self._discounted_counts if is_discounted else self._counts
        case_totals = sum_by_group(self._groups, counts)[zones.find_groups()]
        zone_index = build_zone_index(zones.replicate.search, zones.eps, progress)
        _, observed = zone_index.compute_totals(zones.cores, zones.labels, counts)
        shares = np.minimum(self._compute_zone_shares(zones, progress), 1)
        return score_counts(observed, case_totals * shares, case_totals)

    def _choose_cell_count(self) -> int:
        """Choose the size of the scan's lattice, of which each group has a copy."""
        unit_count = len(self._units.first_points)
        max_count = max(_MAX_CELL_COUNT, unit_count)
        cell_count = min(max(_CELLS_PER_UNIT * unit_count, _MIN_CELL_COUNT), max_count)
        return max(cell_count // (int(self._groups.max()) + 1), _CELLS_PER_UNIT**2)
