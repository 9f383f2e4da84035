"""The description of one cluster or point, which Details and a report's cards both draw."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from ..data.arrays import AnyArray
from ..data.columns import OutputColumn
from .busy_hours import WeekGrid
from .value_format import format_output_value


class Fact(NamedTuple):
    title: str
    text: str
    column: str = ""  # The output or input column that it comes from.


class BarChart(NamedTuple):
    title: str
    names: list[str]
    counts: AnyArray  # -1 for one that is suppressed.
    threshold: int = 0  # A suppressed count is below it.


class Profile(NamedTuple):
    title: str
    subtitle: str
    statistics: list[Fact]
    attributes: list[Fact]
    charts: tuple[BarChart, ...] = ()
    toggle_labels: Mapping[str, str] = {}  # For each column of numbers, the other way to show it.
    name: str | None = None  # Of a cluster, which the user can change.
    verdict: str = ""  # Describes a cluster's significance and its change.
    week_grid: WeekGrid | None = None
    stack_rows: Sequence[int] = ()  # The rows at the position of a point.


def list_column_facts(
    columns: Iterable[OutputColumn], values: Mapping[str, Any], is_in_meters: bool
) -> list[Fact]:
    """List a fact for each of `columns` that has an entry in `values`."""
    return [
        Fact(column.title, format_output_value(column, value, is_in_meters), column.name)
        for column in columns
        if (value := values.get(column.name)) is not None
    ]
