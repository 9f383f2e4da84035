"""Values as text for people to read."""

import datetime
import math
from typing import Any

from ..data.columns import OutputColumn
from ..formatting import Noun
from ..settings.units import round_to_significant_digits

TREND_CLASS_COLUMNS = "trend_class", "recent_class"
TREND_ARROWS = {"rising": "▲", "falling": "▼"}

_MAX_CELL_LENGTH = 500


def format_length(length: float, is_in_meters: bool, digits: int = 3) -> str:
    length = round_to_significant_digits(length, digits)
    if not is_in_meters:
        return f"{length:,.10g}"
    return f"{length / 1000:,.10g} km" if length >= 1000 else f"{length:,.10g} m"


def format_area(area: float, is_in_meters: bool) -> str:
    if is_in_meters and area >= 1e5:
        return f"{format_statistic(area / 1e6)} km²"
    return f"{format_statistic(area)} {'m²' if is_in_meters else 'square units'}"


def format_statistic(value: object) -> str:
    """Format a computed value, rounded for reading."""
    if isinstance(value, float) and math.isfinite(value):
        return f"{value:,.0f}" if 1000 <= abs(value) < 1e15 else f"{value:.4g}"
    return f"{value:,}" if type(value) is int else format_input_value(value)


def format_amount(amount: float | str, noun: Noun) -> str:
    """Format a count, a total or the text that stands for a suppressed one, with its noun."""
    if isinstance(amount, str) or amount % 1:
        return f"{format_statistic(amount)} {noun.plural}"
    return noun.format_count(int(amount))


def format_brief_value(column: OutputColumn, value: Any, is_in_meters: bool) -> str:
    """Format a value of an output `column` for a table: to three digits, or to the minute."""
    if isinstance(value, datetime.datetime):
        return format_input_value(value.replace(second=0, microsecond=0))[: len("2024-01-31 12:00")]
    if isinstance(value, float) and column.unit == "" and abs(value) < 1000:
        value = round_to_significant_digits(value, 3)
    return format_output_value(column, value, is_in_meters)


def format_input_value(value: object) -> str:
    """Format a value of the input on one line, without rounding."""
    if isinstance(value, datetime.datetime) and value.timetz() == datetime.time():
        return value.date().isoformat()
    if isinstance(value, datetime.datetime):
        return value.isoformat(" ", "milliseconds" if value.microsecond else "seconds")
    return "" if value is None else str(value)[:_MAX_CELL_LENGTH].replace("\n", " ")


def format_category(value: object) -> str:
    """Format a category, as 7 even where a null in its column has made it 7.0."""
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return format_input_value(value)


def format_trend_class(trend_class: object) -> str:
    text = format_input_value(trend_class)
    return f"{TREND_ARROWS.get(text, '')} {text}".strip()


def format_output_value(column: OutputColumn, value: Any, is_in_meters: bool = True) -> str:
    """Format a value of an output `column`, with its unit."""
    match (
        None if value is None or (isinstance(value, str) and column.unit != "code") else column.unit
    ):
        case "length":
            return format_length(value, is_in_meters)
        case "area":
            return format_area(value, is_in_meters)
        case "change":
            return f"{value:+.1f}%"
        case "percent":
            return f"{value:.1f}%"
        case "share":
            return f"{value:.0%}"
        case "code" if column.name in TREND_CLASS_COLUMNS:
            return format_trend_class(value)
        case "code" if column.name == "is_edited":
            return "yes" if value else ""
        case "gain":
            return f"{value:+,}" if value else "0"
        case "code" | "coordinate":
            return format_input_value(value)
    return format_statistic(value)
