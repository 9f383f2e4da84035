"""The ranked table of a report, and the explanation of its headings."""

import datetime
from collections.abc import Sequence
from typing import NamedTuple

from ..data.columns import OutputColumn, get_output_column
from ..errors import SettingError
from ..formatting import format_column_title, mention_option
from ..settings.options import match_name
from .context import ClusterRow, ReportContext
from .value_format import TREND_ARROWS, format_brief_value, format_statistic
from .verdict import format_change

_MAX_CELL_LENGTH = 80
_WHERE_COLUMN = OutputColumn("where", "Where", "", "code")
# For readers. A column that is not here needs none, or has only its declared description.
_EXPLANATIONS = {
    "cumulative_pct": "the share of all points in the clusters down to this rank",
    "is_edited": "merged or split by hand",
    "length_m": "of the street that it covers",
    "density_km": "points for each km of that street",
    "observed": "the points in its zone",
    "expected": "what its zone would hold with no cluster",
    "ratio": "observed over expected",
    "relative_risk": "the rate inside it over the rate outside",
    "llr": "the log-likelihood ratio, which is higher for a less likely excess",
    "p_value": "how often chance gives a cluster this strong anywhere; 0.05 or less is significant",
    "recurrence_days": "how seldom daily runs give such a signal by chance",
    "visits": "separate stays there",
    "track_count": "how many animals or vehicles come",
    "night_share": "the share of the time stayed with the sun down",
    "trend_class": "▲ and ▼ mark a share of all points that rises or falls by more than chance",
    "backtest_count": "the later points that fell in it",
    "change": "against the earlier result; new only if that is more than chance",
    "added_count": "the points that the earlier result did not have",
    "distinct_days": "the dates with a point",
    "distinct_locations": "distinct positions",
}


class RankingTable(NamedTuple):
    titles: list[str]
    is_numeric: list[bool]  # By column.
    labels: list[int]  # By row.
    numbers_and_names: list[tuple[str, str]]  # By row, for the label on a map.
    rows: list[list[str]]
    sort_keys: list[list[float | None]]  # By row and column.
    explanations: list[tuple[str, str]]  # Titles, and what they mean.


def format_heading(context: ReportContext, column: OutputColumn) -> str:
    settings = context.settings
    weight_title = format_column_title(settings.weight or "")
    custom_titles = {
        "size": context.row_noun.title,
        "weight_sum": context.noun.title if context.counts_by_weight else weight_title,
        "group": format_column_title(settings.group or ""),
        "trend_pct": f"Trend per {settings.period}",
        "trend_class": f"Trend per {settings.period}" if settings.period else "Trend",
    }
    return custom_titles.get(column.name) or column.format_title(context.noun)


def list_column_titles(context: ReportContext) -> dict[str, str]:
    """List the title of each column that the table can have after rank and name."""
    return {
        name: format_heading(context, get_output_column(name))
        for name in context.tables.clusters.column_names
        if name not in ("rank", "name")
    }


def list_columns(context: ReportContext) -> list[str]:
    """List the table's columns after rank and name."""
    if not context.options.report_column:
        return _list_default_columns(context)
    available_names = context.tables.clusters.column_names
    try:
        names = filter(None, context.options.report_column)
        return [match_name(name, available_names, "cluster column") for name in names]
    except SettingError as error:
        raise SettingError(f"{mention_option('report_column')}: {error.message}") from None


def _list_default_columns(context: ReportContext) -> list[str]:
    settings = context.settings
    requested_names = (
        settings.rank_by,
        settings.time_eps and "start",
        settings.track and "track_count",
    )

    def is_listed(column: OutputColumn) -> bool:
        if column.name in ("rank", "name", "llr"):
            return False
        if column.name == "observed" and settings.method == "scan":  # It is the size or the weight.
            return False
        if column.unit == "coordinate":
            return not context.is_georeferenced
        return column.visibility != "detail" or column.name in requested_names

    columns = map(get_output_column, context.tables.clusters.column_names)
    return [column.name for column in columns if is_listed(column)]


def build_ranking(
    context: ReportContext, labels: Sequence[int], is_district: bool = False
) -> RankingTable:
    """Build the table of the clusters `labels`. A column without any value is left out."""
    rows = context.get_rows(labels)
    names = list_columns(context)
    if is_district:  # It would count the clusters of other districts.
        names = [name for name in names if name != "cumulative_pct"]
    columns = [*map(get_output_column, dict.fromkeys(["rank", "name", *names]))]
    columns.insert(2, _WHERE_COLUMN)
    columns = [
        column for column in columns if any(row.get(column.name) is not None for row in rows)
    ]
    return RankingTable(
        [format_heading(context, column) for column in columns],
        [column.unit != "code" for column in columns],
        list(labels),
        [(str(row["rank"]), row["name"] or "") for row in rows],
        [[format_cell(context, column, row) for column in columns] for row in rows],
        [[_get_sort_key(column, row) for column in columns] for row in rows],
        [
            (format_heading(context, column), text)
            for column in columns
            if (text := _explain_column(context, column.name))
        ],
    )


def _explain_column(context: ReportContext, name: str) -> str:
    if (window := context.settings.recent) and name in ("recent_count", "earlier_count"):
        return (
            f"the last {window.long_label}"
            if name == "recent_count"
            else f"the {window.long_label} before those"
        )
    return context.noun.replace_points(_EXPLANATIONS.get(name, ""))


def format_cell(context: ReportContext, column: OutputColumn, row: ClusterRow) -> str:
    """Format a cell, so that no figure in it passes for news untested."""
    value = row.get(column.name)
    if column.name == "change":
        return format_change(row)
    if column.name == "trend_class" and value in TREND_ARROWS and "relative_trend_pct" in row:
        return f"{TREND_ARROWS[value]}\u00a0{row['relative_trend_pct']:+.0f}%"
    if column.name == "recent_count" and (arrow := TREND_ARROWS.get(row.get("recent_class", ""))):
        return f"{arrow}\u00a0{format_statistic(value)}"
    if isinstance(value, datetime.datetime) and not context.settings.time_eps:
        value = value.date()
    return format_brief_value(column, value, context.is_georeferenced)[:_MAX_CELL_LENGTH]


def _get_sort_key(column: OutputColumn, row: ClusterRow) -> float | None:
    """Get a number for a numeric cell, and None where its text is to be compared."""
    value = row.get(column.name)
    if isinstance(value, int | float) and abs(value) < 1e300:
        return float(f"{value:.6g}") if isinstance(value, float) else value
    return None
