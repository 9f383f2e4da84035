"""New points, labeled by clusters that stay as they are."""

from typing import NamedTuple

import numpy as np

from ..data.arrays import Int32Array
from ..data.column_names import rename_conflicting_columns
from ..data.layer import Layer
from ..data.output import OutputLayer
from ..errors import DataError
from ..formatting import format_name_list, mention_option
from ..neighbors.distance import Distance, create_distance
from ..preprocessing.preparation import prepare_points
from ..preprocessing.prepared import PreparedPoints
from ..read.layer_files import check_unchanged
from ..read.load import read_second_layer
from ..read.parse.times import read_row_times
from ..runtime import LastValueCache, Progress
from ..settings.layers import LayerReference
from . import point_columns
from .alignment import create_aligned_searches, find_assigned_labels, find_located_points
from .store import ResultStore


class Assignment(NamedTuple):
    points: OutputLayer
    output_columns: list[str]
    labels: Int32Array  # By point that is not skipped.
    notices: list[str]


def assign_layer(
    store: ResultStore, layer: Layer, population_layer: object, network: object, progress: Progress
) -> Assignment:
    """Label the rows of `layer`. A `population_layer` or `network` replaces that of `store`."""
    for option, named_layer in (("population_layer", population_layer), ("network", network)):
        if store.saved and named_layer is None:
            check_unchanged(getattr(store.settings, option), option)
    census_layer = _resolve_census_layer(store, population_layer, progress)
    distance = _resolve_distance(store, network)
    assignment = _assign_points(store, layer, distance, census_layer, progress)
    if store.saved and store.saved.metadata.is_part:
        assignment.notices.append(
            f"{store.prepared.layer.name} holds only part of its clusters, so points in the others "
            "count as noise."
        )
    return assignment


def _resolve_census_layer(
    store: ResultStore, named_layer: object, progress: Progress
) -> Layer | None:
    reference = store.settings.population_layer
    if not reference or (named_layer is None and store.census_layer):
        return store.census_layer
    if named_layer is not None:
        reference = LayerReference.parse(named_layer)
    elif not reference.exists:
        raise DataError(
            f"The clusters are made of the places in {reference.path.name}, which is not "
            f"beside the result: say where it is with {mention_option('population_layer')}."
        )
    return read_second_layer(reference, "population_layer", store.prepared.layer, progress)


def _resolve_distance(store: ResultStore, named_network: object) -> Distance:
    distance = store.input.distance
    network = store.settings.network
    if network and named_network is not None:
        settings = store.settings.with_changes(network=named_network)
        return create_distance(settings, distance.input_layer, LastValueCache())
    if network and not distance.is_available:
        raise DataError(
            f"The clusters were measured along {network.path.name}, which is not beside the "
            f"result: say where it is with {mention_option('network')}."
        )
    return distance


def _assign_points(
    store: ResultStore,
    layer: Layer,
    distance: Distance,
    census_layer: Layer | None,
    progress: Progress,
) -> Assignment:
    """Label the rows of `layer`. `census_layer` has the units that the clusters are made of."""
    settings = store.settings
    # New rows need only the columns that determine which points can be neighbors.
    settings = settings.with_changes(
        weight=None, population=None, time=settings.time_eps and settings.time
    )
    times = read_row_times(layer.attributes, settings) if settings.time else None
    prepared = prepare_points(layer, times, settings, distance.list_row_filters(layer, progress))
    progress.begin_stage("Assigning points")
    labels = _find_labels(store, prepared, distance, census_layer, progress)

    is_core = None if store.clustering.is_core is None else np.zeros(len(labels), np.bool_)
    columns = point_columns.build_label_columns(store, prepared, labels, is_core, progress)
    if layer.source_rows is None:
        del columns["source_row"]
    if layer.feature_fractions is None:
        del columns["row_share"]
    columns["cluster_name"] = point_columns.build_name_column(store, prepared, labels, progress)
    table = point_columns.append_output_columns(layer, columns)
    _, rename_notices = rename_conflicting_columns(layer.attributes.column_names, list(columns))
    notices = [*layer.notices, *prepared.notices, *rename_notices]
    if store.cluster_count and settings.group:
        unknown_groups = sorted(set(prepared.group_names) - set(store.prepared.group_names))
        if unknown_groups:
            notices.append(
                f"The result has no group {format_name_list(unknown_groups, 5)}: such rows are "
                "noise."
            )
    points = point_columns.build_points_layer(layer, table)
    return Assignment(points, list(columns), labels, notices)


def _find_labels(
    store: ResultStore,
    prepared: PreparedPoints,
    distance: Distance,
    census_layer: Layer | None,
    progress: Progress,
) -> Int32Array:
    labels = np.full(len(prepared), -1, np.int32)
    if not store.cluster_count:
        return labels
    search, queries = create_aligned_searches(
        distance, store.prepared, prepared, census_layer, progress
    )
    labels = find_assigned_labels(store, search, prepared, queries, store.eps, progress)
    if census_layer and store.eps is None:  # A census unit is in a cluster whole, or not at all.
        query_indices = find_located_points(queries.points)
        unit_labels = search.find_nearest_labels(
            find_located_points(search.points),
            store.labels + 1,
            queries,
            query_indices,
            0,
            progress,
        )
        labels[query_indices] = np.where(unit_labels < 0, labels[query_indices], unit_labels - 1)
    return labels
