"""Type inference for text and Python values. A column gets a type only if all values have it."""

import contextlib
import functools
import itertools
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import date, datetime
from numbers import Real
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...data.arrow import (
    DATETIME_METADATA,
    JSON_METADATA,
    Column,
    FieldColumnPair,
    is_all_true,
    is_any_true,
    is_text,
    set_null_where,
    to_numpy,
)
from ...data.layer import DecimalSeparator
from ...data.times import parse_iso_timestamps, parse_wall_clock_times
from ..limits import check_shape
from ..source import RawLayer
from .numbers import MISSING_VALUE_TOKENS, parse_numbers_strictly

_DATE_PATTERN = r"^\d{4}-\d\d-\d\d$"
_DATETIME_PATTERN = r"^\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d(\.\d{1,9})?(Z|[-+]\d\d:\d\d)?$"
_DATETIME_WITHOUT_SECONDS_PATTERN = r"^\d{4}-\d\d-\d\d[T ]\d\d:\d\d$"


def drop_blank_rows(source: RawLayer) -> RawLayer:
    """Drop the rows in which every attribute is null."""
    table = source.attributes
    if not table.num_columns or not all(column.null_count for column in table.columns):
        return source
    keep_mask = functools.reduce(pc.or_, map(pc.is_valid, table.columns))
    input_indices = (
        None if source.input_indices is None else source.input_indices[to_numpy(keep_mask)]
    )
    return replace(source, attributes=table.filter(keep_mask), input_indices=input_indices)


def tag_datetime_columns(table: pa.Table) -> pa.Table:
    """Add datetime metadata to the text columns that contain only ISO times with UTC offsets."""
    for index, field in enumerate(table.schema):
        if is_text(field.type) and not field.metadata and table[index].null_count < len(table):
            first_value = next(filter(None, table[index].slice(0, 1000).to_pylist()), "")
            parsed = _try_parse_iso_dates(field.name, table[index], first_value)
            if parsed and parsed[0].metadata:
                table = table.set_column(index, *parsed)
    return table


class RowCollector:
    """A builder of columns from rows of named values. Sparse rows are stored sparsely."""

    def __init__(self, input_name: str) -> None:
        self.row_count = 0
        self._input_name = input_name
        self._values: dict[str, list[Any]] = {}
        self._row_indices: dict[str, list[Sequence[int]]] = {}

    def add_rows(self, rows: Sequence[Mapping[str, Any]]) -> None:
        """Append `rows`, each a mapping from column name to value."""
        names = dict.fromkeys(itertools.chain.from_iterable(rows))
        row_indices = range(self.row_count, self.row_count + len(rows))
        for name in names:
            self._values.setdefault(name, [])
        check_shape(self._input_name, row_indices.stop, len(self._values))
        is_dense = len(names) * len(rows) <= 4 * sum(map(len, rows))
        if is_dense:
            for name in names:
                self._values[name] += [row.get(name) for row in rows]
                self._row_indices.setdefault(name, []).append(row_indices)
        else:
            indices_by_name: dict[str, list[int]] = {name: [] for name in names}
            for row_index, row in zip(row_indices, rows, strict=True):
                for name, value in row.items():
                    self._values[name].append(value)
                    indices_by_name[name].append(row_index)
            for name in names:
                self._row_indices.setdefault(name, []).append(indices_by_name[name])
        self.row_count = row_indices.stop

    def build_columns(self) -> list[FieldColumnPair]:
        """Build the typed columns. This releases the collected values, so call it only once."""
        columns = []
        for name in list(self._values):
            field, column = convert_python_values(name, self._values.pop(name))
            if len(column) < self.row_count:
                value_indices = np.full(self.row_count, -1)
                value_indices[np.concatenate(self._row_indices[name])] = np.arange(len(column))
                column = column.take(pa.array(value_indices, mask=value_indices < 0))
            columns.append((field, column))
        return columns


def convert_text_column(
    name: str, cells: Column, decimal_separator: DecimalSeparator
) -> FieldColumnPair:
    """Convert text `cells` to booleans, dates, times or numbers, or else keep them as text."""
    cells = pc.utf8_trim_whitespace(cells)
    cells = set_null_where(pc.equal(cells, ""), cells)
    # Testing a sample first avoids a full scan per type for columns of ordinary text.
    sample = cells.slice(0, 200)
    is_sample_missing = is_all_true(pc.is_in(sample.drop_null(), MISSING_VALUE_TOKENS))
    if is_sample_missing or _try_parse_cells(name, sample, decimal_separator):
        parsed = _try_parse_cells(name, cells, decimal_separator)
        if parsed:
            return parsed
    return pa.field(name, cells.type), cells


def _try_parse_cells(
    name: str, cells: Column, decimal_separator: DecimalSeparator
) -> FieldColumnPair | None:
    """Parse `cells` as booleans, dates, times or numbers, or return None."""
    cells = set_null_where(pc.is_in(cells, MISSING_VALUE_TOKENS), cells)
    if cells.null_count == len(cells):
        return None
    first_value = cells.drop_null()[0].as_py()
    if first_value.lower() in ("true", "false"):
        lowercase_cells = pc.utf8_lower(cells)
        if not is_all_true(pc.match_substring_regex(lowercase_cells, "^(true|false)$")):
            return None
        return pa.field(name, pa.bool_()), pc.equal(lowercase_cells, "true")
    if parsed := _try_parse_iso_dates(name, cells, first_value):
        return parsed
    numbers = parse_numbers_strictly(cells, decimal_separator)
    return None if numbers is None else (pa.field(name, numbers.type), numbers)


def _try_parse_iso_dates(name: str, cells: Column, first_value: str) -> FieldColumnPair | None:
    """Parse ISO dates or times, or return None. Times with UTC offsets remain tagged text."""

    def matches_all_cells(pattern: str) -> bool:
        if not re.match(pattern, first_value):
            return False
        return is_all_true(pc.match_substring_regex(cells, pattern))

    with contextlib.suppress(pa.ArrowInvalid):
        if matches_all_cells(_DATE_PATTERN):
            return pa.field(name, pa.date32()), cells.cast(pa.date32())
        if matches_all_cells(_DATETIME_WITHOUT_SECONDS_PATTERN):
            return pa.field(name, pa.timestamp("ms")), cells.cast(pa.timestamp("ms"))
        if matches_all_cells(_DATETIME_PATTERN):
            has_suffixes = pc.max(pc.binary_length(cells)).as_py() != len("2024-01-31T12:00:00")
            has_offsets = has_suffixes and is_any_true(
                pc.match_substring_regex(cells, r"(Z|[-+]\d\d:\d\d)$")
            )
            if not has_offsets:
                times = parse_iso_timestamps(cells, None)
                return pa.field(name, times.type), times
            parse_wall_clock_times(cells)  # Raises for a day that does not exist.
            text = pc.replace_substring(cells, " ", "T")
            return pa.field(name, cells.type, metadata=DATETIME_METADATA), text
    return None


def convert_python_values(name: str, values: Sequence[Any]) -> FieldColumnPair:
    """Convert JSON values or spreadsheet cells to a column. Incompatible types become text."""
    value_types = set(map(type, values)) - {type(None)}
    if value_types == {date, datetime}:
        midnight = datetime.min.time()
        values = [
            datetime.combine(value, midnight) if type(value) is date else value for value in values
        ]
        value_types = {datetime}
    has_times = any(issubclass(value_type, datetime) for value_type in value_types)
    if has_times and any(getattr(value, "tzinfo", None) for value in values):
        # Text preserves the UTC offset of each value.
        values = [
            value.isoformat() if isinstance(value, datetime) else value and _format_value(value)
            for value in values
        ]
        value_types = {str}
    if value_types & {list, dict, tuple, np.ndarray}:
        json_values = [None if value is None else _to_json(value) for value in values]
        return pa.field(name, pa.string(), metadata=JSON_METADATA), pa.array(
            json_values, pa.string()
        )
    if value_types <= {str}:
        return convert_json_column(name, pa.array(values, pa.string()))
    is_numeric = bool not in value_types and all(
        issubclass(value_type, Real) for value_type in value_types
    )
    if len(value_types) == 1 or is_numeric:
        with contextlib.suppress(pa.ArrowException, OverflowError):
            column = pa.array(values)
            return pa.field(name, column.type), column
    texts = [value if value is None else _format_value(value) for value in values]
    return pa.field(name, pa.string()), pa.array(texts, pa.string())


def convert_json_column(name: str, column: Column) -> FieldColumnPair:
    """Convert ISO text to dates or times, and a column of the null type to text."""
    if pa.types.is_null(column.type):
        column = column.cast(pa.string())
    has_text = is_text(column.type) and column.null_count < len(column)
    parsed = has_text and _try_parse_iso_dates(name, column, column.drop_null()[0].as_py())
    return parsed or (pa.field(name, column.type), column)


def _to_json(value: object) -> bytes:
    def to_builtin(item: object) -> object:
        return item.tolist() if isinstance(item, np.generic | np.ndarray) else str(item)

    return msgspec.json.encode(value, enc_hook=to_builtin)


def _format_value(value: object) -> str:
    return str(value).lower() if isinstance(value, bool) else str(value)
