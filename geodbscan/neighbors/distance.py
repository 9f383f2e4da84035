"""A way to measure, with any second layer that it needs. It creates the neighbor searches."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from importlib import import_module

from ..data.arrays import Float64Array, Int64Array
from ..data.layer import Layer
from ..engine.point_set import PointSet
from ..hint import Hint
from ..preprocessing.row_filters import RowFilter
from ..runtime import LastValueCache, Progress
from ..settings import Settings
from .search import NeighborSearch


class Distance(ABC):
    """A module that `DISTANCES` lists has a subclass as `DISTANCE`."""

    def __init__(self, settings: Settings, input_layer: Layer, cache: LastValueCache) -> None:
        """Store `input_layer`, which defines the planar metric's plane, and the shared `cache`."""
        self.input_layer = input_layer

    @abstractmethod
    def create_search(
        self, points: PointSet, layer: Layer, rows: Int64Array | None
    ) -> NeighborSearch:
        """Create the search among `points`, which are the `rows` of `layer`, or all its rows."""

    @property
    def is_available(self) -> bool:
        """False for a saved result whose second layer is not beside it."""
        return True

    @property
    def credits(self) -> list[str]:
        """The credits for names from the reference layer."""
        return []

    def load_reference_layer(self, progress: Progress) -> Layer | None:
        """Load the layer that distances are measured along, if there is one."""
        return None

    def list_row_filters(self, layer: Layer, progress: Progress) -> Iterable[RowFilter]:
        """List the rows of `layer` that cannot be measured."""
        return ()

    def list_notices(self, progress: Progress) -> list[str]:
        return []

    def find_hint(self, progress: Progress) -> Hint | None:
        return None

    def compute_row_lengths(self, layer: Layer, progress: Progress) -> dict[str, Float64Array]:
        """Compute this distance's output columns by row, in metric units. Infinity is no value."""
        return {}


def create_distance(settings: Settings, input_layer: Layer, cache: LastValueCache) -> Distance:
    """Create the distance that `settings` ask for. Its module loads only now."""
    module = import_module(f".{settings.distance.module}", __package__)
    distance: Distance = module.DISTANCE(settings, input_layer, cache)
    return distance
