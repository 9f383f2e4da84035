"""The document's jobs, which run on worker threads, and their results."""

import time
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np

from geodbscan.data.arrays import BoolArray
from geodbscan.data.columns import SIGNIFICANCE_LEVEL
from geodbscan.data.layer import Layer
from geodbscan.data.result_metadata import ResultMetadata
from geodbscan.errors import DataError, SettingError, format_user_error
from geodbscan.formatting import format_message
from geodbscan.methods.clustering_input import ClusteringInput
from geodbscan.pipeline import Pipeline
from geodbscan.project.state import OverlayState
from geodbscan.read.layer_files import describe_changed_layers
from geodbscan.read.load import inherit_missing_crs, read_layer
from geodbscan.report.point_profile import build_point_profile
from geodbscan.report.profile import Profile
from geodbscan.report.tables import ResultTables, build_result_tables
from geodbscan.result import Result
from geodbscan.results.cluster_colors import get_color_ids, inherit_color_ids
from geodbscan.results.cluster_table import list_cluster_columns
from geodbscan.results.edits.creation import create_drops, create_merge, create_splits
from geodbscan.results.naming import anchor_user_name, get_user_name_labels
from geodbscan.results.p_values import get_p_values, is_simulation_pending
from geodbscan.runtime import LastValueCache, Progress
from geodbscan.settings import ReadOptions, Settings
from geodbscan.settings.edits import Cut
from geodbscan.settings.labels import format_as_label
from geodbscan.settings.user_defined_names import UserDefinedName
from geodbscan.warmup import warm_up_kernels
from geodbscan_resources import SAMPLES

from .overlays import Overlay
from .projected_points import ProjectedPoints
from .results import MapResult


class OpenedLayer(NamedTuple):
    """A layer that is read and projected, with the settings to start from."""

    pipeline: Pipeline
    settings: Settings
    projected: ProjectedPoints
    notices: list[str]
    overlay_layers: list[Layer]
    saved_result: Result | None  # If the file is a result, and is to be shown as it was saved.


def open_layer(
    layer: Layer, settings: Settings, should_restore: bool, progress: Progress
) -> OpenedLayer:
    """Prepare `layer` for the map. With `should_restore`, a result's settings beat `settings`."""
    pipeline = Pipeline(layer)
    notices: list[str] = []
    warm_up_kernels(progress)
    saved_result = None
    if should_restore and (metadata := layer.result_metadata):
        saved_result = _restore_result(pipeline, metadata, notices, progress)
        if saved_result:
            settings = saved_result.settings
        else:
            settings = _restore_settings(pipeline, metadata, notices) or settings
    progress.begin_stage("Placing points")
    if saved_result:
        clustering_input = saved_result.store.input
    else:
        clustering_input = pipeline.get_input(settings, progress)
    projected = ProjectedPoints.from_prepared_points(clustering_input.prepared, progress)
    sample_layers = [
        read_overlay(path, ReadOptions(), layer, progress)
        for sample in SAMPLES.values()
        if (sample.path,) == layer.paths
        for path in sample.layers
    ]
    overlay_layers = add_reference_layer(sample_layers, clustering_input, progress)
    return OpenedLayer(pipeline, settings, projected, notices, overlay_layers, saved_result)


def add_reference_layer(
    layers: Sequence[Layer], clustering_input: ClusteringInput, progress: Progress
) -> list[Layer]:
    """Put the layer that distances are measured along, if it is available, below `layers`."""
    distance = clustering_input.distance
    reference = distance.load_reference_layer(progress) if distance.is_available else None
    if reference is None:
        return list(layers)
    source = reference.paths, reference.sublayer
    return [reference, *(layer for layer in layers if (layer.paths, layer.sublayer) != source)]


def _restore_result(
    pipeline: Pipeline, metadata: ResultMetadata, notices: list[str], progress: Progress
) -> Result | None:
    layer = pipeline.layer
    is_whole_file = len(layer.paths) == 1 and not layer.options.to_non_default_dict()
    is_geopackage = is_whole_file and layer.paths[0].suffix.lower() == ".gpkg"
    if not (is_geopackage and "clusters" in metadata.layers):
        return None
    try:
        result = pipeline.restore_result(progress)
    except (SettingError, DataError) as error:
        notices.append(format_user_error(error, format_as_label))
        return None
    notices.append("A result is shown as it was saved, until a setting is changed.")
    return result


def _restore_settings(
    pipeline: Pipeline, metadata: ResultMetadata, notices: list[str]
) -> Settings | None:
    try:
        settings = metadata.resolve_settings(pipeline.layer.paths[0].parent)
        for notice in describe_changed_layers([settings], pipeline.layer.name):
            notices.append(format_message(notice, format_as_label))
        settings = drop_missing_layers(settings, notices)
        pipeline.get_input(settings)
    except (SettingError, DataError) as error:
        cause = format_user_error(error, format_as_label)
        notices.append(f"The settings stored in this result no longer fit it. {cause}")
        return None
    notices.append("Restored the settings that this result was made with.")
    return settings


def drop_missing_layers(settings: Settings, notices: list[str]) -> Settings:
    """Clear each option whose layer is missing, and append a notice for it."""
    for option, reference in settings.find_missing_layers().items():
        if option == "network":  # Straight lines are no substitute, so the run must ask for it.
            continue
        notices.append(f"{reference.path.name} is not beside this result, and so is not used.")
        settings = settings.without_layer(option)
    return settings


def read_overlay(
    path: Path, read_options: ReadOptions, input_layer: Layer, progress: Progress
) -> Layer:
    return inherit_missing_crs(read_layer(path, read_options, progress), input_layer)


def run_clustering(
    pipeline: Pipeline,
    settings: Settings,
    projected: ProjectedPoints,
    last_result: MapResult | None,
    should_inherit_colors: bool,
    saved_result: Result | None,
    progress: Progress,
) -> MapResult:
    """Cluster with `settings`, unless the saved or the last result already has them."""
    known_results = filter(None, (saved_result, last_result.result if last_result else None))
    result = next((known for known in known_results if known.settings == settings), None)
    result = result or pipeline.run(_drop_stale_ranking(settings), progress)
    color_source = last_result if should_inherit_colors else None
    return build_map_result(result, projected, color_source, progress)


def _drop_stale_ranking(settings: Settings) -> Settings:
    """Clear `rank_by` if another setting has taken its column away."""
    column_names = {name.casefold() for name in list_cluster_columns(settings)}
    if settings.rank_by.casefold() in column_names:
        return settings
    return settings.with_changes(rank_by=None)


def build_map_result(
    result: Result, projected: ProjectedPoints, color_source: MapResult | None, progress: Progress
) -> MapResult:
    """Prepare `result` for the map. In a drag, its colors follow those of `color_source`."""
    store = result.store
    if store.prepared is not projected.prepared:
        projected = ProjectedPoints.from_prepared_points(store.prepared, progress, projected)
    if color_source:
        color_ids = inherit_color_ids(store, color_source.store, color_source.color_indices)
    else:
        color_ids = get_color_ids(store, progress)
    is_core = store.clustering.is_core
    core_count = None if is_core is None else int(np.count_nonzero(is_core))
    visible_mask, nonsignificant_mask = _compute_cluster_masks(result, progress)
    return MapResult(
        result,
        projected,
        color_ids,
        color_source is not None,
        visible_mask,
        result.summarize_clustering(format_as_label),
        core_count,
        nonsignificant_mask,
    )


def _compute_cluster_masks(
    result: Result, progress: Progress
) -> tuple[BoolArray, BoolArray | None]:
    """Mark the visible clusters and the nonsignificant ones, without running any simulation."""
    settings = result.settings
    store = result.store
    if is_simulation_pending(store):
        return result.cluster_table.compute_keep_mask(settings.top, None, progress), None
    visible_mask = np.isin(np.arange(store.cluster_count), result.list_output_labels(progress))
    if not settings.simulations:
        return visible_mask, None
    return visible_mask, get_p_values(store, progress) > SIGNIFICANCE_LEVEL


def run_significance_test(
    map_result: MapResult, progress: Progress
) -> tuple[MapResult, ResultTables]:
    """Compute the p-values, and return the map result and the tables that have them."""
    get_p_values(map_result.store, progress)
    visible_mask, nonsignificant_mask = _compute_cluster_masks(map_result.result, progress)
    tested_map_result = replace(
        map_result,
        visible_mask=visible_mask,
        nonsignificant_mask=nonsignificant_mask,
        cache=LastValueCache(),
    )
    return tested_map_result, build_result_tables(map_result.result, progress)


def replace_user_name(
    map_result: MapResult, label: int, text: str, progress: Progress
) -> tuple[UserDefinedName, ...]:
    """Return all user-defined names, with that of cluster `label` replaced by `text`."""
    store = map_result.store
    labels = get_user_name_labels(store, progress)
    other_names = tuple(name for name in store.settings.name_at if labels.get(name) != label)
    if not text.strip():
        return other_names
    return *other_names, anchor_user_name(store, label, text, progress)


def build_tables_after_drawing(map_result: MapResult, progress: Progress) -> ResultTables:
    """Build the tables after about the time that the map takes to draw, to leave it the cores."""
    time.sleep(0.06 * min(len(map_result.labels) / 1_000_000, 1))
    return build_result_tables(map_result.result, progress)


def describe_row(
    map_result: MapResult, tables: ResultTables, row: int, progress: Progress
) -> Profile:
    """Describe a `row` of the layer, and list the rows that share its position."""
    point_indices = map_result.projected.to_point_indices(np.array([row]))
    if not len(point_indices):
        return build_point_profile(map_result.store, tables, row, None, progress)
    point_index = int(point_indices[0])
    profile = build_point_profile(map_result.store, tables, row, point_index, progress)
    return profile._replace(stack_rows=map_result.projected.find_stack_rows(point_index).tolist())


def read_overlays(
    states: Sequence[OverlayState], input_layer: Layer, progress: Progress
) -> tuple[Overlay, ...]:
    return tuple(
        Overlay.from_state(
            state, read_overlay(state.path, state.read_options, input_layer, progress)
        )
        for state in states
    )


class EditRequest(NamedTuple):
    """A correction of the selected clusters."""

    operation: Literal["merge", "split", "drop"]
    cut: Cut | None = None


def edit_clusters(
    map_result: MapResult, request: EditRequest, labels: list[int], progress: Progress
) -> tuple[MapResult, list[int]]:
    """Edit the clusters `labels`. Also return the visible clusters that they became."""
    store = map_result.store
    if request.cut:
        edits = create_splits(store, labels, request.cut, progress)
    else:
        create_edits = create_merge if request.operation == "merge" else create_drops
        edits = create_edits(store, labels, progress)
    result = map_result.result.add_edits(edits, progress)
    edited = build_map_result(result, map_result.projected, None, progress)
    points = np.concatenate([*map(store.members.get_points, labels)])
    is_successor = (
        np.bincount(edited.labels[points] + 1, minlength=len(edited.visible_mask) + 1) > 0
    )
    return edited, np.flatnonzero(is_successor[1:] & edited.visible_mask).tolist()
