"""The cluster table: the value of each declared column, and the ranking by one of them."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..data.arrays import BoolArray, Float64Array, Int32Array, Int64Array
from ..data.arrow import Column, is_number, to_numpy
from ..data.columns import CLUSTER_COLUMNS
from ..errors import SettingError
from ..formatting import mention_option
from ..runtime import Progress
from ..settings import Settings
from ..settings.options import match_name
from . import geometry, time_statistics
from .attribute_statistics import compute_summary, name_summary_columns
from .backtest import get_backtest_counts
from .change import get_change
from .change_significance import get_change_test
from .cluster_colors import get_color_ids
from .naming import get_cluster_names
from .p_values import get_p_values
from .store import ResultStore
from .track_statistics import compute_night_shares, count_visits, get_visits, sum_dwell_hours

type _ColumnBuilder = Callable[[Any, Progress], Any]  # From a `ResultStore`.

SIMULATED_COLUMNS = "p_value", "recurrence_days"  # The app fills them in later.
_UNRANKED_COLUMNS = "rank", "cumulative_pct", "trend_p_value", "change_p_value", *SIMULATED_COLUMNS


def _count_core_points(store: ResultStore, progress: Progress) -> Any:
    if store.clustering.is_core is None:
        return pa.nulls(store.cluster_count, pa.int64())
    return store.members.sum_by_cluster(store.clustering.is_core)


def _find_previous_ids(store: ResultStore, progress: Progress) -> pa.Array:
    assert store.previous
    predecessors = get_change(store, progress).predecessors
    return pa.array(store.previous.labels_to_ids(predecessors), mask=predecessors < 0)


def _count_added_points(store: ResultStore, progress: Progress) -> Any:
    test = get_change_test(store, progress)
    return test.added_counts if test else pa.nulls(store.cluster_count, pa.int64())


def _find_change_p_values(store: ResultStore, progress: Progress) -> Any:
    test = get_change_test(store, progress)
    return test.p_values if test else pa.nulls(store.cluster_count, pa.float64())


def _find_group_values(store: ResultStore, progress: Progress) -> Column:
    prepared = store.prepared
    assert prepared.group_values is not None
    assert prepared.points.groups is not None
    return prepared.group_values.take(prepared.points.groups[store.members.first_points])


def _to_nullable(values: Float64Array) -> pa.Array:
    return pa.array(values, from_pandas=True)


def _require_value[Value](value: Value | None) -> Value:
    assert value is not None
    return value


# Each is called only where its column exists.
_COLUMN_BUILDERS: dict[str, _ColumnBuilder] = {
    "cluster_id": lambda store, _: store.cluster_ids,
    "name": lambda store, progress: get_cluster_names(store, progress).texts,
    "size": lambda store, _: store.members.sizes,
    "is_edited": lambda store, _: store.edited_mask,
    "core_count": _count_core_points,
    "distinct_locations": geometry.count_positions,
    "area_m2": lambda store, progress: geometry.get_outlines(store, progress).areas,
    "radius_m": geometry.compute_radii,
    "length_m": geometry.compute_path_lengths,
    "depth_min_m": lambda store, _: 0 - geometry.reduce_heights(store, np.maximum),
    "depth_max_m": lambda store, _: 0 - geometry.reduce_heights(store, np.minimum),
    "height_min_m": lambda store, _: geometry.reduce_heights(store, np.minimum),
    "height_max_m": lambda store, _: geometry.reduce_heights(store, np.maximum),
    "density_km2": lambda store, progress: geometry.compute_densities(
        store, store.members.sizes, progress
    ),
    "density_km": lambda store, progress: _to_nullable(
        geometry.compute_linear_densities(store, progress)
    ),
    "color_id": get_color_ids,
    "observed": lambda store, _: store.output.statistics.observed,
    "expected": lambda store, _: store.output.statistics.expected,
    "ratio": lambda store, _: store.output.statistics.observed / store.output.statistics.expected,
    "llr": lambda store, _: store.output.statistics.llr,
    "relative_risk": lambda store, _: _to_nullable(
        store.output.statistics.compute_relative_risks()
    ),
    "p_value": lambda store, progress: _to_nullable(get_p_values(store, progress)),
    "recurrence_days": lambda store, progress: _to_nullable(1 / get_p_values(store, progress)),
    "weight_sum": lambda store, _: store.members.sum_by_cluster(store.prepared.points.weights),
    "group": _find_group_values,
    "start": lambda store, _: time_statistics.get_time_spans(store)["start"],
    "end": lambda store, _: time_statistics.get_time_spans(store)["end"],
    "distinct_days": lambda store, _: time_statistics.get_time_spans(store)["distinct_days"],
    "visits": count_visits,
    "dwell_hours": sum_dwell_hours,
    "track_count": lambda store, _: get_visits(store).count_tracks(store.cluster_count),
    "night_share": lambda store, progress: _to_nullable(compute_night_shares(store, progress)),
    "trend": lambda store, _: time_statistics.get_trends(store)["trend"],
    "trend_pct": lambda store, _: time_statistics.get_trends(store)["trend_pct"],
    "relative_trend_pct": lambda store, _: time_statistics.get_relative_trends(store).percentages,
    "trend_p_value": lambda store, _: time_statistics.get_relative_trends(store).p_values,
    "trend_class": lambda store, _: time_statistics.get_relative_trends(store).classes,
    "recent_class": lambda store, _: time_statistics.get_recent_trends(store).classes,
    "backtest_count": get_backtest_counts,
    "recent_count": lambda store, _: (
        _require_value(time_statistics.get_recent_counts(store)).counts
    ),
    "earlier_count": lambda store, _: (
        _require_value(time_statistics.get_recent_counts(store)).earlier_counts
    ),
    "previous_id": _find_previous_ids,
    "change": lambda store, progress: get_change(store, progress).change_types,
    "size_change": lambda store, progress: get_change(store, progress).size_changes,
    "added_count": _count_added_points,
    "change_p_value": _find_change_p_values,
}


def list_cluster_columns(settings: Settings) -> list[str]:
    """List the columns of the cluster table that `settings` give."""
    declared = [column.name for column in CLUSTER_COLUMNS if column.is_in_output(settings)]
    return [*declared, *name_summary_columns(settings).values()]


def is_rankable(name: str, column_type: pa.DataType) -> bool:
    is_ordered = is_number(column_type) or pa.types.is_temporal(column_type)
    return name not in _UNRANKED_COLUMNS and bool(is_ordered)


class ClusterTable:
    """A row for each cluster. Each column is built on first use, so a ranking needs only one."""

    def __init__(self, store: ResultStore) -> None:
        self.store = store
        self.column_names = list_cluster_columns(store.settings)
        self._columns: dict[str, Column] = {}
        summary_names = name_summary_columns(store.settings)
        self._summaries = {name: summary for summary, name in summary_names.items()}
        if store.saved:
            saved_statistics = store.saved.clusters.statistics
            self._columns = dict(
                zip(saved_statistics.column_names, saved_statistics.columns, strict=True)
            )
            available_names = {*self._columns, "name"}  # Format version 1 stores no names.
            self.column_names = [name for name in self.column_names if name in available_names]

    def get_column(self, name: str, progress: Progress) -> Column:
        if name not in self._columns:
            progress.raise_if_cancelled()
            values: Any
            if name == "rank":
                values = self._compute_ranks(progress)
            elif name == "cumulative_pct":
                values = self._compute_cumulative_percentages(progress)
            elif name in self._summaries:
                values = compute_summary(self.store, self._summaries[name])
            else:
                values = _COLUMN_BUILDERS[name](self.store, progress)
            self._columns[name] = pa.array(values) if isinstance(values, np.ndarray) else values
        return self._columns[name]

    def to_arrow(self, progress: Progress) -> pa.Table:
        return pa.table({name: self.get_column(name, progress) for name in self.column_names})

    def get_ranks(self, progress: Progress) -> Int32Array:
        """Get the ranks, with 1 for the largest value. Ties go by label, and nulls come last."""
        return to_numpy(self.get_column("rank", progress))

    def sort_labels_by_rank(self, progress: Progress) -> Int64Array:
        return np.argsort(self.get_ranks(progress))

    def select_columns(self, names: Iterable[str], progress: Progress) -> pa.Table:
        """Build a table of those of `names` that it has."""
        available_names = [name for name in names if name in self.column_names]
        return pa.table({name: self.get_column(name, progress) for name in available_names})

    def compute_keep_mask(
        self, top: int | None, max_p: float | None, progress: Progress
    ) -> BoolArray:
        """Mark the clusters that both `top` and `max_p` keep."""
        keep_mask = self.get_ranks(progress) <= (top or np.inf)
        if max_p is None:
            return keep_mask
        return keep_mask & (get_p_values(self.store, progress) <= max_p)

    def count_dropped_ties(self, top: int | None, progress: Progress) -> int:
        """Count the clusters that `top` drops although they equal the last that it keeps."""
        if not top or top >= self.store.cluster_count:
            return 0
        labels = self.sort_labels_by_rank(progress)[top - 1 :]
        values = self._find_ranking_column(progress).take(labels)
        is_tied = pc.equal(values, values[0]) if values[0].is_valid else values.is_null()
        return int(pc.sum(is_tied).as_py()) - 1

    def _compute_ranks(self, progress: Progress) -> Int32Array:
        order = to_numpy(pc.array_sort_indices(self._find_ranking_column(progress), "descending"))
        ranks = np.empty(len(order), np.int32)
        ranks[order] = np.arange(1, len(order) + 1)
        return ranks

    def _compute_cumulative_percentages(self, progress: Progress) -> Float64Array:
        """Compute the share of all points, or of their weight, in the clusters up to each rank."""
        amounts = to_numpy(self.get_column(self.store.settings.size_column, progress))
        running_totals = np.cumsum(amounts[self.sort_labels_by_rank(progress)])
        total = self.store.prepared.points.total_weight or 1
        percentages: Float64Array = 100 * running_totals[self.get_ranks(progress) - 1] / total
        return percentages

    def _find_ranking_column(self, progress: Progress) -> Column:
        def list_rankable(names: list[str]) -> list[str]:
            return [
                name for name in names if is_rankable(name, self.get_column(name, progress).type)
            ]

        rank_by = self.store.settings.rank_by
        names = [name for name in self.column_names if name not in _UNRANKED_COLUMNS]
        # An exact name needs no other column to be built.
        choices = list_rankable([rank_by] if rank_by in names else []) or list_rankable(names)
        try:
            return self.get_column(match_name(rank_by, choices, "cluster column"), progress)
        except SettingError as error:
            raise SettingError(f"{mention_option('rank_by')}: {error.message}") from None
