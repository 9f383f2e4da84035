"""The card of each listed cluster."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from ..data.arrays import AnyArray
from ..data.arrow import Column, decode_column, is_text
from ..data.column_names import find_named_column
from ..data.columns import get_output_column
from ..errors import SettingError
from ..formatting import format_column_title, format_percentage, mention_option
from ..read.parse.numbers import has_numeric_values
from ..results.disclosure.counts import WITHHELD, holds_date
from ..results.periods import find_date_range
from ..results.summaries import find_most_common_values
from ..results.time_statistics import get_period_counts
from .busy_hours import WeekGrid, build_week_grid
from .categories import find_coarse_columns
from .cluster_profile import find_record_rows, format_trend, list_described_columns
from .context import ClusterRow, ReportContext, format_title
from .profile import BarChart, Fact
from .ranking import format_cell, format_heading
from .value_format import format_amount, format_category, format_trend_class
from .verdict import format_verdict

_MIN_ROW_COUNT = 10  # Of a cluster's rows, behind an input value that its card prints.
_MAX_DEFAULT_ATTRIBUTES = 3
_MAX_CATEGORIES = 3
_MAX_DOMINANT_SHARE = 0.7
_FACT_COLUMNS = (
    "area_m2", "length_m", "density_km", "group", "weight_sum", "start", "end", "visits",
    "dwell_hours", "track_count", "night_share", "backtest_count",
)  # fmt: skip
# Columns about the device or the record, and not about what happened.
_TECHNICAL_PATTERN = re.compile(
    r"(?i)(\b|_)(f?id|ids|identifier|uuid|code|key|tag|sensor|satellites?|gps|visible|outlier|url)(\b|_)"
)


class ClusterCard(NamedTuple):
    label: int
    title: str
    summary: str
    facts: list[Fact]
    chart: BarChart | None
    week_grid: WeekGrid | None


def _list_default_attributes(context: ReportContext) -> list[str]:
    """List the first text columns that have too few values to identify a person."""
    if context.publication:
        return []
    attributes = context.result.layer.attributes
    described_columns = list_described_columns(context.store)
    names = [
        name
        for name in attributes.column_names[:100]
        if name not in described_columns and not _TECHNICAL_PATTERN.search(name)
    ]
    samples = {name: decode_column(attributes[name].slice(0, 1000)) for name in names}
    names = [
        name
        for name in names
        if is_text(samples[name].type) and not has_numeric_values(samples[name])
    ]
    coarse_names = find_coarse_columns(attributes.select(names), _MIN_ROW_COUNT) if names else ()
    sample_rows = np.linspace(0, len(attributes) - 1, min(len(attributes), 1000)).astype(np.int64)
    return [
        name
        for name in names
        if name in coarse_names
        and not _has_dominant_value(decode_column(attributes[name].take(sample_rows)))
    ][:_MAX_DEFAULT_ATTRIBUTES]


def _has_dominant_value(values: Column) -> bool:
    """Check whether one value is so common that it would say the same on each card."""
    value_counts = find_most_common_values(values, 1)
    return bool(value_counts) and value_counts[0][1] > _MAX_DOMINANT_SHARE * len(values)


def select_attributes(context: ReportContext) -> dict[str, Column]:
    """Select the input's columns that each card describes."""
    names = context.options.card_attribute or _list_default_attributes(context)
    try:
        table = context.result.layer.attributes
        return dict(find_named_column(table, name) for name in names if name)
    except SettingError as error:
        raise SettingError(f"{mention_option('card_attribute')}: {error.message}") from None


def build_cards(
    context: ReportContext, labels: Sequence[int], attributes: dict[str, Column]
) -> list[ClusterCard]:
    rows = context.get_rows(labels)
    return [
        _build_card(context, label, row, attributes)
        for label, row in zip(labels, rows, strict=True)
    ]


def _build_card(
    context: ReportContext, label: int, row: ClusterRow, attributes: dict[str, Column]
) -> ClusterCard:
    context.progress.raise_if_cancelled()
    store = context.store
    settings = context.settings
    sentences = [format_verdict(row, settings, context.noun)]
    if not (
        settings.null_model
        and (context.counts_by_weight or (not settings.weight and row["observed"] == row["size"]))
    ):
        size_text = format_amount(row["size"], context.row_noun)
        sentences.insert(0, f"{size_text[0].upper()}{size_text[1:]}.")
    week_grid = None
    if not context.publication:
        week_grid = build_week_grid(store.prepared, store.members.get_points(label))
        sentences.append(context.row_noun.replace_points(week_grid.sentence) if week_grid else "")
    facts = _list_statistic_facts(context, row)
    record_rows = find_record_rows(store, label)
    for name, column in attributes.items():
        if text := _describe_categories(context, column.take(record_rows)):
            facts.append(Fact(format_column_title(name), text, name))
    summary = " ".join(filter(None, sentences))
    return ClusterCard(
        label, format_title(row), summary, facts, _build_chart(context, label), week_grid
    )


def _list_statistic_facts(context: ReportContext, row: ClusterRow) -> list[Fact]:
    settings = context.settings
    facts = [Fact("Where", row["where"], "where")] if row.get("where") else []
    hidden_names = {"track_count"} if not settings.track else set()
    is_one_location = row.get("distinct_locations") == 1 and settings.between != "edges"
    if settings.network:  # The outline of a stretch of road has an arbitrary width.
        hidden_names.add("area_m2")
    elif is_one_location and settings.method != "scan":
        hidden_names.add("area_m2")
        facts.append(Fact("Extent", "One location", "area_m2"))
    for column in map(get_output_column, _FACT_COLUMNS):
        if column.name not in hidden_names and row.get(column.name) not in (None, WITHHELD):
            text = format_cell(context, column, row)
            facts.append(Fact(format_heading(context, column), text, column.name))
    if row.get("trend_class") == "steady":  # Its rate would pass for news.
        facts.append(Fact("Trend", "No change beyond chance", "trend_class"))
    elif row.get("trend") is not None:
        facts.append(Fact("Trend", format_trend(row, settings.period, context.noun), "trend_pct"))
    elif settings.period and row.get("trend_class"):
        facts.append(Fact("Trend", format_trend_class(row["trend_class"]), "trend_class"))
    return facts


def _describe_categories(context: ReportContext, values: Column) -> str:
    """List the commonest values with their shares, as far as they identify no one."""
    if pa.types.is_nested(values.type):
        return ""
    rule = context.publication.rule if context.publication else None
    if rule and pa.types.is_temporal(values.type):
        return ""
    min_count = max(_MIN_ROW_COUNT, rule.threshold if rule else 0)
    value_counts = find_most_common_values(decode_column(values), _MAX_CATEGORIES)
    value_counts = [(value, count) for value, count in value_counts if count >= min_count]
    if rule and any(holds_date(value) for value, _ in value_counts):
        return ""
    while (
        rule
        and value_counts
        and rule.is_small(len(values) - sum(count for _, count in value_counts))
    ):
        value_counts.pop()  # The remainder would be a small count.
    return "\n".join(
        f"{format_category(value)[:60]} ({format_percentage(count, len(values))})"
        for value, count in value_counts
    )


def _build_chart(context: ReportContext, label: int) -> BarChart | None:
    period_counts = get_period_counts(context.store)
    period = context.settings.period
    if period_counts is None:
        return None
    names = period_counts.names
    counts = period_counts.counts[label]
    title = f"{context.row_noun.title} by {period}"
    if not context.publication:
        return BarChart(title, names.tolist(), counts)
    if context.settings.recent:  # A recent count less the last bars would be that of a few days.
        return None
    if period in ("week", "day"):
        assert context.store.prepared.times
        times = context.store.prepared.times.wall_clock
        date_range = context.store.prepared.get_cached(find_date_range)
        first, last = _to_months(np.array([date_range.start, date_range.end - 1]))
        names = np.arange(first, last + np.timedelta64(1, "M")).astype(str)
        member_months = _to_months(times[context.store.members.get_points(label)])
        counts = np.bincount((member_months - first).astype(np.int64), minlength=len(names))
        title = f"{context.row_noun.title} by month"
    rule = context.publication.rule
    if not rule.can_publish_series(counts):
        return None
    is_small = (counts > 0) & (counts < rule.threshold)
    return BarChart(title, names.tolist(), np.where(is_small, -1, counts), rule.threshold)


def _to_months(milliseconds: AnyArray) -> AnyArray:
    months: AnyArray = milliseconds[np.isfinite(milliseconds)].astype("M8[ms]").astype("M8[M]")
    return months
