"""Whether the rows at a cluster changed by more than the overall change and chance explain."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from ..data.arrays import AnyArray, BoolArray, Float64Array, Int32Array, Int64Array
from ..data.arrow import to_float64
from ..data.columns import SIGNIFICANCE_LEVEL
from ..read.saved_result import ClusterFeatures
from ..runtime import Progress
from ..significance.groups import sum_by_group
from ..significance.likelihood import score_counts
from .alignment import create_aligned_searches, find_assigned_labels
from .change import get_change, get_unmatched_clusters
from .row_matching import RowMatch, match_rows
from .store import ResultStore, StoredValue


class ChangeTest(NamedTuple):
    added_counts: Int64Array  # By cluster.
    p_values: Float64Array  # By cluster.
    previous_p_values: Float64Array  # By previous cluster. Only those that are gone have a test.


class _Sample(NamedTuple):
    """The points of one result."""

    zones: Int32Array  # The cluster that each lies at, or -1.
    locations: Int64Array  # Numbered across both results.
    amounts: Float64Array
    changed_amounts: Float64Array  # 0 where the other result holds the same row.


@StoredValue
def get_change_test(store: ResultStore, progress: Progress) -> ChangeTest | None:
    """Get the test, or None unless both results are whole and have points."""
    previous = store.previous
    if not (previous and len(previous.labels)):
        return None
    if previous.prepared.layer.is_partial_result or store.prepared.layer.is_partial_result:
        return None
    progress.begin_stage("Testing the changes")
    matches = match_rows(store.prepared, previous.prepared)
    zones, previous_zones = _find_zones(store, previous, progress)
    keys = np.append(matches.current.location_keys, matches.previous.location_keys)
    locations = np.unique(keys, return_inverse=True)[1]
    is_weighted = bool(store.settings.weight and previous.settings.weight)

    def build_sample(
        result: ResultStore, match: RowMatch, zones: Int32Array, locations: Int64Array
    ) -> _Sample:
        if is_weighted:  # The same row may have another weight.
            return _Sample(zones, locations, *[result.input.search.weights] * 2)
        amounts = (~match.is_repeat).astype(np.float64)
        is_changed = match.is_unmatched if matches.is_continuation else True
        return _Sample(zones, locations, amounts, amounts * is_changed)

    sample = build_sample(store, matches.current, zones, locations[: len(zones)])
    previous_sample = build_sample(
        previous, matches.previous, previous_zones, locations[len(zones) :]
    )
    cluster_count = store.cluster_count
    zone_count = cluster_count + previous.cluster_count
    rise_scores = _score_excess(sample, previous_sample, zone_count)
    fall_scores = _score_excess(previous_sample, sample, zone_count)
    is_new = get_change(store, progress).predecessors < 0
    scores = np.maximum(rise_scores[:cluster_count], fall_scores[:cluster_count] * ~is_new)
    # Each clustered location could have been the center of a zone.
    clustered_locations = locations[np.append(zones, previous_zones) >= 0]
    search_size = max(np.count_nonzero(np.bincount(clustered_locations)), 1)
    return ChangeTest(
        store.members.sum_by_cluster(matches.current.is_unmatched),
        np.minimum(search_size * np.exp(-scores), 1),
        np.minimum(search_size * np.exp(-fall_scores[cluster_count:]), 1),
    )


def _find_zones(
    store: ResultStore, previous: ResultStore, progress: Progress
) -> tuple[Int32Array, Int32Array]:
    """Find the zone of each current and each previous point, by the same rule for both.

    A cluster's zone includes those of its predecessors, so that it favors neither result. The
    zones of the previous clusters that are gone are numbered after the current ones.
    """
    search, previous_search = create_aligned_searches(
        store.input.distance, store.prepared, previous.prepared, store.census_layer, progress
    )
    successors = get_change(store, progress).successors
    gone_zones = store.cluster_count + np.arange(previous.cluster_count)
    zone_by_previous_label = np.append(np.where(successors < 0, gone_zones, successors), -1)
    # The previous radius in the current units, as the two metrics may differ.
    previous_eps = (
        previous.ground_eps and previous.ground_eps / store.prepared.metric.mean_ground_scale
    )
    zones = []
    for prepared, queries in ((store.prepared, search), (previous.prepared, previous_search)):
        labels = find_assigned_labels(store, search, prepared, queries, store.eps, progress)
        previous_labels = find_assigned_labels(
            previous, previous_search, prepared, queries, previous_eps, progress
        )
        zones.append(np.where(labels < 0, zone_by_previous_label[previous_labels], labels))
    return zones[0], zones[1]


def _score_excess(sample: _Sample, other: _Sample, zone_count: int) -> Float64Array:
    """Score each zone's share of the changed rows of `sample` against its share of `other`.

    The score is the Bernoulli llr over the dispersion among locations, and exp(-score) bounds the
    probability of such an excess by Chernoff's inequality.
    """
    changed_total = sample.changed_amounts.sum()
    other_total = other.amounts.sum()
    if not (changed_total and other_total):
        return np.zeros(zone_count)
    share = changed_total / (changed_total + other_total)

    def count_and_expect(keys: AnyArray, other_keys: AnyArray, count: int) -> Float64Array:
        changed = sum_by_group(keys, sample.changed_amounts, count)
        return np.array(
            [changed, share * (changed + sum_by_group(other_keys, other.amounts, count))]
        )

    observed, expected = count_and_expect(sample.zones + 1, other.zones + 1, zone_count + 1)[:, 1:]
    llr = score_counts(
        observed, expected, np.full(zone_count, changed_total), np.full(zone_count, share)
    ).llr
    location_count = int(max(sample.locations.max(), other.locations.max())) + 1
    residuals = np.subtract(*count_and_expect(sample.locations, other.locations, location_count))
    dispersion = np.square(residuals).sum() / (changed_total * (1 - share))
    scores: Float64Array = llr / max(dispersion, 1)
    return scores


@StoredValue
def get_gone_clusters(store: ResultStore, progress: Progress) -> ClusterFeatures | None:
    """Get the previous clusters that nothing continues, each with its own `change_p_value`."""
    clusters = get_unmatched_clusters(store, progress)
    if clusters is None:
        return None
    p_values = pa.nulls(len(clusters.shapes), pa.float64())
    if test := get_change_test(store, progress):
        p_values = pa.array(test.previous_p_values[get_change(store, progress).successors < 0])
    columns = dict(zip(clusters.statistics.column_names, clusters.statistics.columns, strict=True))
    return clusters._replace(statistics=pa.table(columns | {"change_p_value": p_values}))


def mark_significant_changes(table: pa.Table) -> BoolArray:
    """Mark the rows of a cluster table whose `change_p_value` passes, if it has that column."""
    if "change_p_value" not in table.column_names:
        return np.zeros(len(table), np.bool_)
    return to_float64(table["change_p_value"]) <= SIGNIFICANCE_LEVEL
