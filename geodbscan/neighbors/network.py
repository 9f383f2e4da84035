"""The distance along a network: its layer, the rows that lie too far from it, and its notices."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from geodbscan_resources import OSM_CREDIT

from ..data.arrays import Float64Array, Int64Array
from ..data.layer import Layer
from ..engine.point_set import PointSet
from ..errors import DataError
from ..formatting import format_count, format_percentage, mention_option
from ..hint import Hint
from ..preprocessing.row_filters import RowFilter
from ..runtime import LastValueCache, Progress
from ..settings import Length, Settings
from ..settings.distances import DEFAULT_MAX_SNAP
from ..settings.units import round_to_significant_digits
from .distance import Distance
from .network_search import NetworkSearch
from .search import NeighborSearch
from .street_network import StreetNetwork

# Real streets have fewer bridges than these, in all and for each line.
_MAX_BRIDGE_COUNT = 5
_MAX_BRIDGES_PER_LINE = 0.05


class NetworkDistance(Distance):
    def __init__(self, settings: Settings, input_layer: Layer, cache: LastValueCache) -> None:
        super().__init__(settings, input_layer, cache)
        assert settings.network
        options = settings.metric == "planar", settings.join_crossings
        create_network = partial(StreetNetwork, settings.network, input_layer, *options)
        self.network = cache.get_or_compute(
            "network", create_network, (settings.network.cache_key, options)
        )
        self._max_snap = settings.max_snap or DEFAULT_MAX_SNAP

    def create_search(
        self, points: PointSet, layer: Layer, rows: Int64Array | None
    ) -> NeighborSearch:
        return NetworkSearch(points, layer, rows, self.network, self._max_snap)

    @property
    def is_available(self) -> bool:
        return self.network.reference.exists

    @property
    def credits(self) -> list[str]:
        return [f"Streets {OSM_CREDIT}"] if self.network.is_osm else []

    def load_reference_layer(self, progress: Progress) -> Layer:
        return self.network.get_layer(progress)

    def list_row_filters(self, layer: Layer, progress: Progress) -> Iterator[RowFilter]:
        distances = self.network.snap_rows(layer, progress).distances
        max_distance = self.network.to_metric_units(self._max_snap, progress)
        metric = self.network.get_topology(progress).metric
        if distances.min() > max_distance:
            network_name = self.network.get_layer(progress).name
            nearest_text = metric.format_length(
                metric.to_length(round_to_significant_digits(distances.min()))
            )
            raise DataError(
                f"No row of {layer.name} lies near a line of {network_name}, and the nearest is "
                f"{nearest_text} away: check that both cover the same place, or raise "
                f"{mention_option('max_snap')}."
            )
        max_snap = self._max_snap if layer.projection else Length(self._max_snap.value)
        max_snap_text = metric.format_length(max_snap)
        reason = f"farther than {max_snap_text} from the network ({mention_option('max_snap')})"
        yield RowFilter(distances > max_distance, reason)

    def list_notices(self, progress: Progress) -> list[str]:
        topology = self.network.get_topology(progress)
        layer = self.network.get_layer(progress)
        notices = list(layer.notices)
        unused_count = len(layer) - int(np.count_nonzero(np.bincount(topology.line_rows)))
        if unused_count:
            notices.append(
                f"Left out {format_count(unused_count, 'row')} of {layer.name} without a line."
            )
        lengths = np.bincount(topology.components, topology.graph.lengths)
        if len(lengths) == 1:
            return [*notices, f"The network of {layer.name} is in one piece."]
        return [
            *notices,
            f"The network of {layer.name} is in {len(lengths):,} pieces that do not connect. The "
            f"largest has {format_percentage(lengths.max(), lengths.sum())} of the length.",
        ]

    def find_hint(self, progress: Progress) -> Hint | None:
        """Offer to join crossings if there are too many to be bridges."""
        crossing_count = self.network.get_topology(progress).crossing_count
        layer = self.network.get_layer(progress)
        max_count = max(_MAX_BRIDGE_COUNT, _MAX_BRIDGES_PER_LINE * len(layer))
        if self.network.joins_crossings or crossing_count < max_count:
            return None
        problem = (
            f"In {crossing_count:,} places, lines of {layer.name} cross without meeting, as "
            "bridges do."
        )
        return Hint(problem, "Join them", {"join_crossings": True})

    def compute_row_lengths(self, layer: Layer, progress: Progress) -> dict[str, Float64Array]:
        return {"snap_m": self.network.snap_rows(layer, progress).distances}


DISTANCE = NetworkDistance
