"""The description of one cluster."""

import contextlib
from collections.abc import Container, Mapping
from typing import Any

import numpy as np
import pyarrow as pa

from ..data.arrays import AnyArray
from ..data.arrow import DATETIME_METADATA, Column, decode_column, has_field_metadata, to_numpy
from ..data.columns import get_output_column
from ..data.times import to_python_compatible
from ..errors import DataError
from ..formatting import CASE_NOUN, Noun, format_percentage
from ..read.parse.numbers import has_numeric_values
from ..result import Result
from ..results.attribute_statistics import compute_summary
from ..results.geometry import compute_densities
from ..results.store import ResultStore
from ..results.summaries import find_most_common_values
from ..results.time_statistics import get_period_counts
from ..runtime import Progress
from ..settings import SummarySpec
from .busy_hours import build_week_grid
from .categories import has_numeric_categories
from .profile import BarChart, Fact, Profile, list_column_facts
from .tables import ResultTables
from .value_format import format_category, format_input_value, format_statistic, format_trend_class
from .verdict import VERDICT_COLUMNS, format_verdict

_MAX_ATTRIBUTE_COUNT = 100
_LISTED_CATEGORY_COUNT = 3
# The heading, the verdict and the trend line already show these columns.
_UNLISTED_COLUMNS = {
    "cluster_id", "rank", "name", "size", "trend", "trend_pct", "relative_trend_pct", "trend_class",
    *VERDICT_COLUMNS,
}  # fmt: skip


def build_cluster_profile(
    result: Result,
    tables: ResultTables,
    label: int,
    toggled_columns: Container[str],
    progress: Progress,
) -> Profile:
    """Describe a cluster for the Details panel."""
    store = result.store
    row = tables.clusters.slice(label, 1).to_pylist()[0]
    attributes, toggle_labels = _list_attribute_facts(store, label, toggled_columns, progress)
    noun = result.layer.noun
    has_cases = store.settings.cases or store.settings.population
    ranking_title = get_output_column(store.settings.rank_by).format_title(noun).lower()
    return Profile(
        f"Cluster #{row['rank']:,}",
        f"{noun.format_count(row['size'])} · ranked by {ranking_title}",
        _list_statistic_facts(result, label, row, progress),
        attributes,
        _build_charts(store, label),
        toggle_labels,
        row["name"] or "",
        format_verdict(row, store.settings, CASE_NOUN if has_cases else noun),
        build_week_grid(store.prepared, store.members.get_points(label)),
    )


def _list_statistic_facts(
    result: Result, label: int, row: Mapping[str, Any], progress: Progress
) -> list[Fact]:
    """List the extent, density and center first, and the other columns in declared order."""
    settings = result.settings
    is_georeferenced = result.store.prepared.is_georeferenced
    values = {name: value for name, value in row.items() if name not in _UNLISTED_COLUMNS}
    columns = [*map(get_output_column, values)]
    facts = []
    if settings.network:  # The outline of a stretch of road has an arbitrary width.
        del values["area_m2"], values["radius_m"]
    elif (
        values["distinct_locations"] == 1
        and settings.between != "edges"
        and settings.method != "scan"
    ):
        facts.append(Fact("Extent", "One location", "area_m2"))
        del values["area_m2"], values["radius_m"]
    extent_columns = [column for column in columns if column.unit in ("area", "length")]
    facts += list_column_facts(extent_columns, values, is_georeferenced)
    if is_georeferenced and not settings.network:
        amounts = to_numpy(result.cluster_table.get_column(settings.size_column, progress))
        density = float(compute_densities(result.store, amounts, progress)[label])
        density_text = " ".join(
            filter(None, (format_statistic(density), settings.weight, "per km²"))
        )
        facts.append(Fact("Density", density_text, "density_km2"))
    center_columns = [column.name for column in columns if column.unit == "coordinate"]
    center_text = ", ".join(str(values[name]) for name in center_columns)
    facts.append(Fact("Center", center_text, center_columns[0]))
    if row.get("trend") is not None:
        facts.append(
            Fact("Trend", format_trend(row, settings.period, result.layer.noun), "trend_pct")
        )
    if not settings.track:  # A group is one track.
        values.pop("track_count", None)
    other_columns = [column for column in columns if column.unit in ("", "code", "share")]
    facts += list_column_facts(other_columns, values, is_georeferenced)
    return facts


def format_trend(row: Mapping[str, Any], period: str | None, noun: Noun) -> str:
    if row["trend_pct"] is None:
        return f"Too few {noun.plural} to tell"
    rate_text = f"{row['trend_pct']:+.1f}% a {period}"
    if not (trend_class := row.get("trend_class")):
        return f"{rate_text}\nnot tested"
    relative_text = f"{row['relative_trend_pct']:+.1f}% against all {noun.plural}"
    return f"{format_trend_class(trend_class)}\n{rate_text}\n{relative_text}"


def _build_charts(store: ResultStore, label: int) -> tuple[BarChart, ...]:
    period_counts = get_period_counts(store)
    if period_counts is None:
        return ()
    title = f"{store.prepared.layer.noun.title} by {store.settings.period}"
    return (BarChart(title, period_counts.names.tolist(), period_counts.counts[label]),)


def find_record_rows(store: ResultStore, label: int) -> AnyArray:
    """Find the layer's row for each member of a cluster. The parts of a MultiPoint count once."""
    layer = store.prepared.layer
    rows = store.prepared.to_layer_rows(store.members.get_points(label))
    if layer.feature_fractions is not None and layer.source_rows is not None:
        rows = rows[np.unique(layer.source_rows[rows], return_index=True)[1]]
    return rows


def list_described_columns(store: ResultStore) -> set[str | None]:
    """List the input columns that a cluster's statistics already stand for."""
    settings = store.settings
    time_columns = settings.time, *(settings.time or "").split(",")
    return {*time_columns, settings.group, settings.track, *store.prepared.layer.location_columns}


def _list_attribute_facts(
    store: ResultStore,
    label: int,
    toggled_columns: Container[str],
    progress: Progress,
) -> tuple[list[Fact], dict[str, str]]:
    """List a fact on each input column, and the other way to show each column of numbers."""
    layer = store.prepared.layer
    settings = store.settings
    rows = find_record_rows(store, label)
    described_columns = list_described_columns(store)
    facts = []
    toggle_labels = {}
    for field in list(layer.attributes.schema)[:_MAX_ATTRIBUTE_COUNT]:
        progress.raise_if_cancelled()
        name = field.name
        if name in described_columns:
            continue
        column = decode_column(layer.attributes[name])
        has_amounts = False
        if has_numeric_values(column):
            has_amounts = not has_numeric_categories(name, column, settings, toggled_columns)
            toggle_labels[name] = "as categories" if has_amounts else "as amounts"
        if has_amounts:
            mean = _compute_statistic(store, label, name, "mean")
            facts.append(Fact(name, "" if mean is None else f"mean {format_statistic(mean)}", name))
        elif pa.types.is_temporal(field.type) or has_field_metadata(field, DATETIME_METADATA):
            start = format_input_value(_compute_statistic(store, label, name, "min"))
            end = format_input_value(_compute_statistic(store, label, name, "max"))
            facts.append(Fact(name, f"from {start}\nto {end}", name))
        elif not (pa.types.is_nested(field.type) or pa.types.is_null(field.type)):
            facts.append(_describe_categories(name, column.take(rows)))
    return facts, toggle_labels


def _compute_statistic(store: ResultStore, label: int, column: str, statistic: str) -> object:
    with contextlib.suppress(DataError):  # Text that turns out not to be numbers.
        return to_python_compatible(compute_summary(store, SummarySpec(column, statistic), label))[
            0
        ].as_py()
    return None


def _describe_categories(name: str, values: Column) -> Fact:
    value_counts = find_most_common_values(values, _LISTED_CATEGORY_COUNT)
    lines = [
        f"{format_category(value)} ({format_percentage(row_count, len(values))})"
        for value, row_count in value_counts
        if row_count > 1
    ]
    if lines:
        return Fact(name, "\n".join(lines), name)
    return Fact(name, "all different" if value_counts else "", name)
