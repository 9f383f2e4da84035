"""All that a method needs and that does not depend on its parameters."""

import itertools
from importlib import import_module
from typing import NamedTuple

from ..data.layer import Layer
from ..neighbors.distance import Distance
from ..neighbors.search import NeighborSearch
from ..preprocessing.preparation import prepare_points
from ..preprocessing.prepared import PreparedPoints
from ..read.parse.times import ParsedTimes
from ..runtime import Progress
from ..settings import Settings
from ..settings.significance import NULL_MODEL_MODULES
from ..significance.null_model import NullModel, NullModelFactory


class ClusteringInput(NamedTuple):
    prepared: PreparedPoints
    distance: Distance
    search: NeighborSearch  # Among the prepared points.
    null_model: NullModel | None = None
    later_points: PreparedPoints | None = None  # Those that a backtest holds out.

    @classmethod
    def from_points(
        cls, prepared: PreparedPoints, distance: Distance, null_model: NullModel | None = None
    ) -> ClusteringInput:
        search = distance.create_search(prepared.points, prepared.layer, prepared.rows)
        return cls(prepared, distance, search, null_model)


def build_clustering_input(
    layer: Layer,
    times: ParsedTimes | None,
    settings: Settings,
    distance: Distance,
    null_model_layer: Layer | None,
    progress: Progress,
) -> ClusteringInput:
    """Prepare the rows of `layer` that both the distance and the null model can use."""
    row_filters = distance.list_row_filters(layer, progress)
    factory: NullModelFactory | None = None
    if settings.null_model:
        module = import_module(f"geodbscan.significance.{NULL_MODEL_MODULES[settings.null_model]}")
        factory = module.FACTORY(
            layer, null_model_layer, settings, distance, progress.create_silent_child()
        )
    if factory:
        row_filters = itertools.chain(row_filters, factory.list_row_filters())
    prepared = prepare_points(layer, times, settings, row_filters)
    prepared.notices.extend(distance.list_notices(progress))
    clustering_input = ClusteringInput.from_points(prepared, distance)
    if factory is None:
        return clustering_input
    prepared, null_model = factory.build_model(prepared, clustering_input.search)
    return ClusteringInput.from_points(prepared, distance, null_model)
