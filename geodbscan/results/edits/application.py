"""The store of a clustering after its edits."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from ...algorithms.algorithm import Clustering
from ...data.arrays import Int32Array
from ...formatting import format_count, mention_option
from ...methods.method import MethodOutput
from ...runtime import Progress
from ...settings.edits import ClusterEdit, list_cuts
from ...significance.fixed_radius import FixedRadiusTest
from ...significance.likelihood import ScanStatistics
from ..store import EditOutcome, ResultStore
from .relabeling import Relabeling

_MAX_NOTICE_COUNT = 10


def apply_edits(
    unedited: ResultStore, edits: tuple[ClusterEdit, ...], progress: Progress
) -> ResultStore:
    """Build the store that `edits` make of `unedited`, in order."""
    progress.begin_stage("Applying edits")
    relabeling = Relabeling(unedited, list_cuts(edits), progress)
    obstacles = [*map(relabeling.apply_edit, edits)]
    cluster_ids, site_labels = _renumber_densely(relabeling.site_ids)
    store = replace(
        unedited,
        settings=replace(unedited.settings, edit=edits),
        output=_build_output(unedited.output, site_labels),
    )
    edited_mask = np.isin(cluster_ids, list(relabeling.edited_ids))
    anchor_points = [relabeling.find_point(edit.anchors[0]) for edit in edits]
    outcome = EditOutcome(unedited, cluster_ids, edited_mask, obstacles, anchor_points)
    output = store.output._replace(statistics=_score_clusters(store, outcome, progress))
    if store.settings.outline == "concave" and any(edit.operation == "merge" for edit in edits):
        outcome = outcome._replace(build_parts=partial(_build_parts, relabeling.site_ids, unedited))
    return replace(store, output=output, edits=outcome)


def _renumber_densely(ids: Int32Array) -> tuple[Int32Array, Int32Array]:
    """Return the distinct `ids` in order, and the index of each among them. Both skip -1."""
    is_used = np.zeros(ids.max(initial=-1) + 2, np.bool_)
    is_used[ids] = True
    labels = np.append(np.cumsum(is_used[:-1]) - 1, -1).astype(np.int32)[ids]
    return np.flatnonzero(is_used[:-1]).astype(np.int32), labels


def _to_point_values(output: MethodOutput, site_values: Int32Array) -> Int32Array:
    return site_values[output.zones.sites.point_sites] if output.zones else site_values


def _build_output(unedited: MethodOutput, site_labels: Int32Array) -> MethodOutput:
    labels = _to_point_values(unedited, site_labels)
    is_member = labels >= 0
    _, is_core, columns = unedited.clustering
    clustering = Clustering(
        labels,
        None if is_core is None else is_core & is_member,
        {name: values * is_member for name, values in columns.items()},
    )
    zones = unedited.zones._replace(site_labels=site_labels) if unedited.zones else None
    return unedited._replace(clustering=clustering, zones=zones if is_member.any() else None)


def _build_parts(site_ids: Int32Array, unedited: ResultStore) -> ResultStore:
    """Build a store with a cluster for what each edited cluster holds of each unedited one."""
    zones = unedited.output.zones
    unedited_ids = zones.site_labels if zones else unedited.labels
    part_ids = site_ids.copy()
    moved_sites = np.flatnonzero((site_ids != unedited_ids) & (site_ids >= 0))
    pair_keys = site_ids[moved_sites].astype(np.int64) << 32 | unedited_ids[moved_sites]
    part_ids[moved_sites] = site_ids.max(initial=0) + 1 + np.unique_inverse(pair_keys)[1]
    # The scan's zone may have a part without points, which has no outline.
    part_ids[~np.isin(part_ids, _to_point_values(unedited.output, part_ids), kind="table")] = -1
    output = _build_output(unedited.output, _renumber_densely(part_ids)[1])
    return replace(unedited, output=output)


def _score_clusters(
    store: ResultStore, outcome: EditOutcome, progress: Progress
) -> ScanStatistics | None:
    """Score the edited clusters anew. They get no test score, since no replicate was edited."""
    statistics = outcome.unedited.output.statistics
    if statistics is None:
        return None
    statistics = statistics.select_clusters(np.where(outcome.edited_mask, 0, outcome.cluster_ids))
    test = store.output.test
    if zones := store.output.zones:
        counts = zones.sites.counts
        statistics = counts.score_zones(zones.site_labels)._replace(scores=statistics.scores)
    elif isinstance(test, FixedRadiusTest):
        is_core = store.clustering.is_core
        assert is_core is not None
        for label in np.flatnonzero(outcome.edited_mask).tolist():
            members = store.members.get_points(label)
            cores = members[is_core[members]]
            zone_statistics = test.score_zone(cores if len(cores) else members, progress)
            for column, (value,) in zip(statistics, zone_statistics, strict=True):
                column[label] = value
    return statistics._replace(scores=np.where(outcome.edited_mask, np.nan, statistics.scores))


def list_edit_notices(store: ResultStore) -> Iterator[str]:
    """List the edits that do not apply, and the edited clusters that `max_p` leaves out."""
    if not store.edits:
        return
    notices = [
        f"Edit {index + 1:,} ({edit.operation}) does not apply: {obstacle}."
        for index, (edit, obstacle) in enumerate(
            zip(store.settings.edit, store.edits.obstacles, strict=True)
        )
        if obstacle
    ]
    yield from notices[:_MAX_NOTICE_COUNT]
    if len(notices) > _MAX_NOTICE_COUNT:
        yield f"In all, {len(notices):,} edits do not apply."
    edited_count = int(store.edits.edited_mask.sum())
    if edited_count and store.settings.max_p is not None:
        clusters_text = format_count(edited_count, "edited cluster")
        yield f"{mention_option('max_p')} leaves out {clusters_text}, for want of a p-value."
