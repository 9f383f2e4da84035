"""Editors for a filter condition on one column: a list of values or a numeric range."""

import contextlib
import itertools
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc
from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import (
    QFrame,
    QLayout,
    QLineEdit,
    QListWidget,
    QListWidgetItem,
    QWidget,
)

from geodbscan.data.arrow import Column, is_binary
from geodbscan.errors import SettingError
from geodbscan.report.value_format import format_category, format_input_value
from geodbscan.results.summaries import find_most_common_values
from geodbscan.settings.conditions import build_in_condition, build_range_condition

from .factories import create_hbox, create_label, create_tool_button, create_vbox

_MAX_LISTED_VALUES = 2000


def list_condition_columns(table: pa.Table) -> list[str]:
    """List the columns whose values a condition can name."""
    return [
        field.name
        for field in table.schema
        if not (
            pa.types.is_nested(field.type) or pa.types.is_null(field.type) or is_binary(field.type)
        )
    ]


class ColumnDomain(NamedTuple):
    """A column's most frequent values with their counts, or its minimum and maximum."""

    value_counts: list[tuple[object, int]]
    distinct_count: int = 0
    value_range: tuple[object, object] | None = None

    @classmethod
    def from_column(cls, column_values: Column, is_continuous: bool) -> ColumnDomain:
        """Compute the range of `column_values` if `is_continuous`, and otherwise count them."""
        if is_continuous:
            extrema = pc.min_max(column_values).as_py()
            return cls([], value_range=(extrema["min"], extrema["max"]))
        null_entries = [(None, column_values.null_count)] if column_values.null_count else []
        value_counts = [*find_most_common_values(column_values, _MAX_LISTED_VALUES), *null_entries]
        return cls(value_counts, pc.count_distinct(column_values).as_py())


class ConditionEditor(QFrame):
    """The base class of the cards that edit a condition on one column."""

    changed = Signal()
    removed = Signal()

    def __init__(self, column_name: str, *content: QWidget | QLayout) -> None:
        super().__init__(frameShape=QFrame.Shape.StyledPanel)
        self.column_name = column_name
        remove_button = create_tool_button(
            f"Remove the condition on {column_name}", self.removed.emit, "✕"
        )
        header = create_hbox(
            create_label(column_name[:60], heading_scale=1, wrap=False), None, remove_button
        )
        self.setLayout(create_vbox(header, *content, margin=8))

    def to_sql(self) -> str:
        """Return the SQL predicate, or an empty string if the condition excludes no rows."""
        raise NotImplementedError


class ValueListEditor(ConditionEditor):
    """A searchable list of a column's values, with a check box for each."""

    def __init__(self, column_name: str, domain: ColumnDomain) -> None:
        self._values = [value for value, _ in domain.value_counts]
        self.search_edit = QLineEdit(placeholderText="Search", clearButtonEnabled=True)
        if domain.distinct_count > _MAX_LISTED_VALUES:
            self.search_edit.setPlaceholderText(
                f"Search the {_MAX_LISTED_VALUES:,} commonest of {domain.distinct_count:,}"
            )
        self.search_edit.setAccessibleName(f"Search the values of {column_name}")
        self.value_list = QListWidget()
        self.value_list.setUniformItemSizes(True)
        self.value_list.setAccessibleName(f"Values of {column_name}")
        for value, count in domain.value_counts:
            value_text = "No value" if value is None else format_category(value)[:80]
            item = QListWidgetItem(f"{value_text}  ({count:,})", self.value_list)
            item.setCheckState(Qt.CheckState.Unchecked)
        self.value_list.setFixedHeight(
            min(len(self._values), 6) * self.value_list.sizeHintForRow(0) + 6
        )
        super().__init__(column_name, self.search_edit, self.value_list)
        self.search_edit.setVisible(len(self._values) > 6)
        self.search_edit.textChanged.connect(self._filter_items)
        self.value_list.itemChanged.connect(self.changed)

    def _filter_items(self, search_text: str) -> None:
        for index, value in enumerate(self._values):
            is_match = search_text.casefold() in format_category(value).casefold()
            self.value_list.item(index).setHidden(not is_match)

    def to_sql(self) -> str:
        check_states = (
            self.value_list.item(index).checkState() for index in range(len(self._values))
        )
        checked_mask = (state == Qt.CheckState.Checked for state in check_states)
        return build_in_condition(
            self.column_name, list(itertools.compress(self._values, checked_mask))
        )


class RangeEditor(ConditionEditor):
    """Fields for the lower and upper bounds of a numeric column. Each bound is optional."""

    def __init__(self, column_name: str, value_range: tuple[object, object]) -> None:
        min_value, max_value = value_range
        self.min_edit = QLineEdit(placeholderText=format_input_value(min_value))
        self.max_edit = QLineEdit(placeholderText=format_input_value(max_value))
        fields = create_hbox(
            create_label("From", wrap=False),
            self.min_edit,
            create_label("to", wrap=False),
            self.max_edit,
        )
        super().__init__(column_name, fields)
        for line_edit, prefix in ((self.min_edit, "Least"), (self.max_edit, "Most")):
            line_edit.setAccessibleName(f"{prefix} {column_name}")
            line_edit.textChanged.connect(self.changed)

    def to_sql(self) -> str:
        lower_bound = self._parse_bound(self.min_edit.text())
        upper_bound = self._parse_bound(self.max_edit.text())
        return build_range_condition(self.column_name, lower_bound, upper_bound)

    def _parse_bound(self, text: str) -> float | None:
        if not text.strip():
            return None
        for number_type in (int, float):
            with contextlib.suppress(ValueError):
                return number_type(text)
        raise SettingError(
            f"{text!r} is not a number for {self.column_name}: write it like 1234.5."
        )
