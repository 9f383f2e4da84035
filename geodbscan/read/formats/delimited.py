"""Reader for CSV and TSV. The separator is detected as the one that yields location columns."""

import contextlib
import csv
import itertools
import re
import statistics
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from ...data.arrow import is_all_true
from ...data.layer import DecimalSeparator
from ...errors import DataError
from ...formatting import format_count
from ...runtime import Progress
from ...settings import ReadOptions
from ..limits import check_shape
from ..parse.headers import Header, build_column_names, find_header
from ..parse.numbers import detect_decimal_separator
from ..parse.quotes import has_simple_quoting, repair_quotes
from ..parse.text import read_as_utf8
from ..parse.type_inference import convert_text_column
from ..source import NotDataError, RawLayer, TextTableDialect, build_corrupt_file_error

# In order of priority: earlier ones are less likely to occur in a cell.
_FIELD_SEPARATORS = "\t;|,"
_SAMPLE_ROW_COUNT = 50
_BLOCK_BYTES = 2**21
_DECIMAL_NUMBER = re.compile(r"\s*-?\d+[.,]\d+\s*")
_DECIMAL_SEPARATORS: dict[str | None, DecimalSeparator | None] = {
    "point": ".",
    "comma": ",",
    None: None,
}


class _Layout(NamedTuple):
    header: Header
    separator: str
    header_cells: list[str]
    data_start_line: int  # The number of lines before the data.
    sample_rows: list[list[str]]  # The first rows that have as many cells as the header.


def read_delimited(path: Path, options: ReadOptions, progress: Progress) -> list[RawLayer]:
    """Read a delimited text file.

    The cells stay strings, so that types can be inferred across several files at once.
    """
    data, encoding, notices = read_as_utf8(path, options.encoding, memory_factor=4)
    lines = [line.decode(errors="ignore") for line in data[: 2**20].splitlines(True)[:200]]
    layout = _detect_layout(lines, options)
    check_shape(path.name, data.count(b"\n") if len(data) > 2**28 else 0, len(layout.header_cells))
    data_offset = len("".join(lines[: layout.data_start_line]).encode())
    if data_offset == len(data) or not layout.header_cells:
        return [RawLayer(pa.table({}))]
    decimal_separator = _DECIMAL_SEPARATORS[options.decimal] or _detect_decimal_separator(layout)
    try:
        cells = _parse_table(path, data, data_offset, layout, decimal_separator)
    except DataError as error:
        raise error if layout.header.location_indices else NotDataError(error.message) from None
    has_values = [column.null_count < len(cells) for column in cells.columns]
    nonempty_indices = [
        index for index, name in enumerate(layout.header_cells) if name.strip() or has_values[index]
    ]
    names = build_column_names(layout.header_cells)
    table = cells.rename_columns(names).select(nonempty_indices)
    if layout.header.has_units:
        notices.append("Passed over the row of units under the header.")
    degree_columns = tuple(
        names[index] for index in layout.header.location_indices if layout.header.has_degrees
    )
    text_format = TextTableDialect(decimal_separator, layout.separator, degree_columns)
    return [RawLayer(table, encoding=encoding, notices=notices, text_dialect=text_format)]


def _detect_layout(lines: list[str], options: ReadOptions) -> _Layout:
    first_line = lines[0] if lines else ""
    # Fast path: most files start with their header.
    for separator in filter(first_line.__contains__, _FIELD_SEPARATORS):
        rows, _ = _parse_sample_rows([first_line], separator)
        if find_header(rows, options).location_indices:
            return _build_layout(lines, separator, options)
    layouts = [_build_layout(lines, separator, options) for separator in _FIELD_SEPARATORS]
    return max(layouts, key=_score_layout)


def _score_layout(layout: _Layout) -> tuple[bool, bool, int]:
    return (
        bool(layout.header.location_indices),
        len(layout.header_cells) > 1,
        len(layout.sample_rows),
    )


def _parse_sample_rows(lines: list[str], separator: str) -> tuple[list[list[str]], list[int]]:
    """Parse the first rows. Also return each row's start line, and the last row's stop line."""
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    rows = []
    start_lines = [0]
    with contextlib.suppress(csv.Error):  # An oversized cell only truncates the sample.
        for row in itertools.islice(reader, _SAMPLE_ROW_COUNT):
            rows.append(row)
            start_lines.append(reader.line_num)
    return rows or [[]], start_lines


def _build_layout(lines: list[str], separator: str, options: ReadOptions) -> _Layout:
    rows, start_lines = _parse_sample_rows(lines, separator)
    header = find_header(rows, options)
    names = rows[header.row_index]
    first_data_row = header.first_data_row
    if not header.location_indices and sum(map(bool, map(_DECIMAL_NUMBER.fullmatch, names))) >= 2:
        # The row holds coordinates, so the file has no header.
        names = [""] * len(names)
        first_data_row = header.row_index
    data_rows = [row for row in rows[first_data_row:] if "".join(row).strip()]
    column_count = statistics.mode(map(len, data_rows or [names]))
    shared_count = min(column_count, len(names))
    if column_count != len(names) and not any(
        "".join(row[shared_count:]).strip() for row in [names, *data_rows]
    ):
        # Either the data rows or the header have a trailing separator, but not both.
        names = [*names, *[""] * column_count][:column_count]
    sample_rows = [row for row in data_rows if len(row) == len(names)]
    data_start_line = start_lines[min(first_data_row, len(start_lines) - 1)]
    return _Layout(header, separator, names, data_start_line, sample_rows)


def _detect_decimal_separator(layout: _Layout) -> DecimalSeparator | None:
    """Infer the decimal separator from the coordinates and the field separator.

    Return None if they are inconclusive or contradict each other.
    """
    cells = {
        row[index].strip() for row in layout.sample_rows for index in layout.header.location_indices
    }
    decimal_separator: DecimalSeparator | None = None
    if len(layout.header.location_indices) == 2 and layout.header.has_degrees:
        has_point = "." in "".join(cells)
        has_comma = "," in "".join(cells)
        if has_point != has_comma:
            decimal_separator = "." if has_point else ","
    elif len(layout.header.location_indices) == 2:
        decimal_separator = detect_decimal_separator(pa.array(cells, pa.string()))
    if layout.separator == ",":
        return None if decimal_separator == "," else "."
    return None if decimal_separator == "either" else decimal_separator


def _parse_table(
    path: Path,
    data: bytes,
    data_offset: int,
    layout: _Layout,
    decimal_separator: DecimalSeparator | None,
) -> pa.Table:
    """Parse `data` from `data_offset` into columns that are named by their index."""
    column_keys = [str(index) for index in range(len(layout.header_cells))]
    ragged_rows = []
    separator = layout.separator.encode()
    has_quotes = data.find(b'"', data_offset) >= 0
    has_irregular_quotes = has_quotes and not has_simple_quoting(data, data_offset, separator)
    if has_irregular_quotes:
        data = repair_quotes(
            path.name, data[data_offset:], separator, len(column_keys), layout.data_start_line
        )
        data_offset = 0

    def handle_ragged_row(row: Any) -> str:
        if not row.text.strip(f' \t"\x1a{layout.separator}'):
            return "skip"
        ragged_rows.append(row)
        return "error"

    def read_table(dtypes: Mapping[str, pa.DataType], block_size: int) -> pa.Table:
        return pyarrow.csv.read_csv(
            pa.BufferReader(pa.py_buffer(data)[data_offset:]),
            pyarrow.csv.ReadOptions(
                column_names=column_keys,
                block_size=block_size,
                use_threads=len(data) > _BLOCK_BYTES,
            ),
            pyarrow.csv.ParseOptions(
                delimiter=layout.separator,
                newlines_in_values=has_irregular_quotes,
                invalid_row_handler=handle_ragged_row,
            ),
            pyarrow.csv.ConvertOptions(
                check_utf8=False,
                column_types=dict.fromkeys(column_keys, pa.string()) | dict(dtypes),
                null_values=[""],
                strings_can_be_null=True,
            ),
        )

    if len(data) > _BLOCK_BYTES:
        sample_dtypes = _infer_sample_dtypes(layout, decimal_separator)
        float_keys = [key for key, dtype in sample_dtypes.items() if dtype == pa.float64()]
        with contextlib.suppress(pa.ArrowInvalid):
            table = read_table(sample_dtypes, _BLOCK_BYTES)
            if all(is_all_true(pc.is_finite(table[key])) for key in float_keys):
                return table
    try:
        # A row of any size must fit in one block.
        return read_table({}, min(len(data) + 1, 2**29))
    except pa.ArrowInvalid as error:
        if not ragged_rows:
            raise build_corrupt_file_error(path, "a table", error) from None
    row = ragged_rows[0]
    preceding_data = data[data_offset:].partition(row.text.encode())[0]
    line_number = layout.data_start_line + len(preceding_data.splitlines()) + 1
    raise DataError(
        f"Line {line_number:,} of {path.name} has "
        f"{format_count(row.actual_columns, 'cell')} where the header has {row.expected_columns} "
        f"({row.text[:60]!r}): fix or delete that line, or get a whole copy if the file was cut "
        "short."
    )


def _infer_sample_dtypes(
    layout: _Layout, decimal_separator: DecimalSeparator | None
) -> dict[str, pa.DataType]:
    """Infer the dtypes of plain coordinate and time columns from the sample rows.

    Converting them in Arrow's parser is much faster than converting strings afterward.
    """
    dtypes = {}
    for index, cells in enumerate(zip(*layout.sample_rows, strict=True)):
        dtype = convert_text_column("", pa.array(cells), ".")[0].type
        is_coordinate = (
            dtype == pa.float64()
            and index in layout.header.location_indices
            and decimal_separator == "."
        )
        if is_coordinate or pa.types.is_temporal(dtype):
            dtypes[str(index)] = dtype
    return dtypes
