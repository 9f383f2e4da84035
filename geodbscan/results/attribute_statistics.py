"""The summaries of the input's columns, by cluster."""

import numpy as np
import pyarrow as pa

from ..data.arrays import Int64Array
from ..data.arrow import to_numpy
from ..data.column_names import find_named_column, rename_conflicting_columns
from ..settings import Settings, SummarySpec
from .store import ResultStore
from .summaries import parse_summary_column, summarize_column


def name_summary_columns(settings: Settings) -> dict[SummarySpec, str]:
    """Name each summary's column in the cluster table. Only `weight_sum` can be taken."""
    reserved_names = ["weight_sum"] if settings.weight else []
    names, _ = rename_conflicting_columns(
        [summary.output_column for summary in settings.summarize], reserved_names
    )
    return dict(zip(settings.summarize, names, strict=True))


def compute_summary(store: ResultStore, summary: SummarySpec, label: int | None = None) -> pa.Array:
    """Compute `summary` for every cluster, or for the one with `label`."""
    layer = store.prepared.layer
    date_order = store.settings.date_order
    members = store.members.order if label is None else store.members.get_points(label)
    rows = store.prepared.to_layer_rows(members)
    _, column = find_named_column(layer.attributes, summary.column)
    if label is None:  # The whole column may settle a format that its clustered rows do not.
        values = parse_summary_column(summary, column, date_order, layer.decimal_separator).take(
            rows
        )
    else:
        values = parse_summary_column(
            summary, column.take(rows), date_order, layer.decimal_separator
        )
    fractions = None if layer.feature_fractions is None else layer.feature_fractions[rows]
    cluster_count = store.cluster_count if label is None else 1
    labels = store.labels[members] - (label or 0)
    return summarize_column(values, labels, cluster_count, summary.statistic, fractions)


def count_summarized_values(store: ResultStore, summary: SummarySpec) -> Int64Array:
    """Count the members of each cluster that have a value for `summary`."""
    layer = store.prepared.layer
    _, column = find_named_column(layer.attributes, summary.column)
    date_order = store.settings.date_order
    values = parse_summary_column(summary, column, date_order, layer.decimal_separator)
    has_value = store.prepared.take_point_values(~to_numpy(values.is_null(nan_is_null=True)))
    labels = store.labels[has_value & (store.labels >= 0)]
    return np.bincount(labels, minlength=store.cluster_count)
