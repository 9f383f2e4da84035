"""The description of one point."""

import numpy as np

from ..data.columns import POINT_COLUMNS
from ..results.store import ResultStore
from ..runtime import Progress
from ..settings import Settings
from . import definitions
from .profile import Fact, Profile, list_column_facts
from .tables import ResultTables
from .value_format import format_input_value, format_statistic

_TYPE_DEFINITIONS = {
    "core": definitions.CORE_POINT,
    "border": definitions.BORDER_POINT,
    "noise": definitions.NOISE,
}


def build_point_profile(
    store: ResultStore, tables: ResultTables, row: int, point_index: int | None, progress: Progress
) -> Profile:
    """Describe a `row` of the layer. Its `point_index` is None if it is not clustered."""
    input_values = tables.attributes.slice(row, 1).to_pylist()[0]
    output_values = {name: input_values.pop(name) for name in tables.output_columns}
    point_type = output_values.pop("point_type")
    for id_column, rank_column in tables.rank_columns.items():
        cluster_title = None
        if input_values.pop(rank_column):
            labels = store.ids_to_labels(np.array([output_values[id_column]]))
            cluster_title = tables.format_cluster_title(labels[0])
        output_values[id_column] = cluster_title
    noun = store.prepared.layer.noun
    statistics = []
    if cluster_size := output_values["cluster_size"]:
        text = f"{output_values['cluster_id']} ({noun.format_count(cluster_size)})"
        statistics.append(Fact("Cluster", text, "cluster_id"))
    if point_index is not None:
        statistics += _list_neighbor_facts(store, point_index, progress)
    optional_columns = [column for column in POINT_COLUMNS if not column.is_in_output(Settings())]
    is_in_meters = store.prepared.metric.meters_per_unit is not None
    statistics += list_column_facts(optional_columns, output_values, is_in_meters)
    attributes = [
        Fact(name, format_input_value(value), name) for name, value in input_values.items()
    ]
    title = point_type.capitalize()
    if point_type not in ("member", "control"):
        title += f" {noun.singular}"
    subtitle = "" if store.clustering.is_core is None else _TYPE_DEFINITIONS.get(point_type, "")
    return Profile(title, subtitle, statistics, attributes)


def _list_neighbor_facts(store: ResultStore, point_index: int, progress: Progress) -> list[Fact]:
    if store.eps is None or not store.input.distance.is_available:
        return []
    neighbors = store.input.search.find_neighbors(point_index, store.eps, progress)
    facts = [Fact("Neighbors", f"{len(neighbors):,}, itself included")]
    if (weights := store.prepared.points.weights) is not None:
        facts.append(Fact("Their weight", format_statistic(float(weights[neighbors].sum()))))
    return facts
