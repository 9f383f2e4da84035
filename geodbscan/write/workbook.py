"""Writer for Excel workbooks. Numbers keep full precision, and only a cell's format rounds them."""

import io
import math
import traceback
from collections.abc import Collection
from datetime import date, datetime, time
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import xlsxwriter

from ..data.arrow import Column, is_all_true, is_binary, is_text, list_field_column_pairs, to_numpy
from ..data.basic_types import to_text_column
from ..data.columns import COLUMNS_BY_NAME
from ..data.output import OutputLayer
from ..data.result_metadata import ResultMetadata
from ..data.times import parse_datetime_columns, to_local_times
from ..errors import DataError
from ..formatting import mention_option
from ..runtime import Progress
from ..runtime.temporary_files import create_temporary_directory
from .flat import build_table_with_locations
from .table_formatting import build_ranked_table, get_column_heading

MAX_SHEET_ROWS = 1_048_575  # Excluding the header.
MAX_SHEET_COLUMNS = 16_384

_MAX_TEXT_LENGTH = 32_767  # In UTF-16 code units.
_MIN_DATE = datetime(1900, 3, 1)  # Excel's calendar is wrong or undefined before this date.
_BATCH_SIZE = 10_000


def write_workbook(
    path: Path,
    layers: list[OutputLayer],
    metadata: ResultMetadata,
    location_columns: tuple[str, ...],
    progress: Progress,
) -> None:
    """Write a sheet for each of `layers` but the outlines and stretches."""
    layers_by_name = {layer.name: layer for layer in layers}
    tables: dict[str, pa.Table] = {}
    if "centers" in layers_by_name:
        tables["Clusters"] = build_ranked_table(layers_by_name["centers"])
    if "cluster_periods" in layers_by_name:
        periods = layers_by_name["cluster_periods"].table
        tables["Periods"] = _build_period_table(periods, tables["Clusters"])
    if "clusters_gone" in layers_by_name:
        tables["Gone"] = build_ranked_table(layers_by_name["clusters_gone"])
    for name in ("visits", "moves"):
        if name in layers_by_name:
            tables[name.capitalize()] = layers_by_name[name].table
    if "points" in layers_by_name:
        points = layers_by_name["points"]
        tables["Points"] = parse_datetime_columns(
            build_table_with_locations(points, location_columns)
        )
    for name, table in tables.items():
        if len(table) > MAX_SHEET_ROWS or table.num_columns > MAX_SHEET_COLUMNS:
            raise DataError(
                f"The {name.lower()} have {len(table):,} rows and {table.num_columns:,} columns, "
                f"and Excel holds {MAX_SHEET_ROWS:,} and {MAX_SHEET_COLUMNS:,}. Keep fewer with "
                f"{mention_option('top')}, or write a .csv."
            )
    is_georeferenced = bool(layers[0].projection)
    buffer = io.BytesIO()  # On a full disk, XlsxWriter would leave its archive open.
    with create_temporary_directory() as directory:
        options = {"constant_memory": True, "tmpdir": str(directory), "use_zip64": True}
        workbook = xlsxwriter.Workbook(buffer, options)
        workbook.set_properties({"comments": ". ".join(metadata.credits)})
        try:
            for name, table in tables.items():
                output_columns = metadata.columns if name == "Points" else table.column_names
                sheet = workbook.add_worksheet(name)
                _write_sheet(workbook, sheet, table, output_columns, is_georeferenced, progress)
        finally:
            try:
                workbook.close()
            except xlsxwriter.exceptions.FileCreateError as error:
                traceback.clear_frames(error.args[0].__traceback__)  # Closes the archive.
                raise error.args[0] from None
    path.write_bytes(buffer.getbuffer())


def _build_period_table(periods: pa.Table, clusters: pa.Table) -> pa.Table:
    """Join `periods` with the rank and name of each cluster, sorted by rank."""
    cluster_indices = pc.index_in(periods["cluster_id"], clusters["cluster_id"].combine_chunks())
    table = clusters.select(["rank", "name"]).take(cluster_indices)
    table = table.append_column("Period", periods["period"])
    table = table.append_column("size", periods["count"])
    table = table.append_column("cluster_id", periods["cluster_id"])
    return table.sort_by("rank")


def _write_sheet(
    workbook: Any,
    sheet: Any,
    table: pa.Table,
    output_columns: Collection[str],
    is_georeferenced: bool,
    progress: Progress,
) -> None:
    """Write `table` to `sheet`. Only `output_columns` get display headings and rounded formats."""
    columns = [_convert_column(field, column) for field, column in list_field_column_pairs(table)]
    header_format = workbook.add_format({"bold": True, "bottom": 1})
    cell_formats = []
    for index, (name, column) in enumerate(zip(table.column_names, columns, strict=True)):
        heading = get_column_heading(name, is_georeferenced) if name in output_columns else name
        number_format = _choose_number_format(name if name in output_columns else "", column)
        cell_formats.append(workbook.add_format({"num_format": number_format}))
        sample = (str(value) for value in column[:200].to_pylist() if not isinstance(value, float))
        width = max(len(heading) + 4, 11, *(len(text) + 2 for text in sample))
        sheet.set_column(index, index, min(width, 40))
        sheet.write_string(0, index, heading, header_format)
    sheet.freeze_panes(1, 0)
    sheet.autofilter(0, 0, len(table), len(columns) - 1)
    for start in range(0, len(table), _BATCH_SIZE):
        progress.report_fraction(start / len(table))
        batch_columns = (column[start : start + _BATCH_SIZE].to_pylist() for column in columns)
        for row, values in enumerate(zip(*batch_columns, strict=True), start + 1):
            for index, value in enumerate(values):
                if value is not None:
                    _write_cell(sheet, row, index, value, cell_formats[index])


def _write_cell(sheet: Any, row: int, column: int, value: Any, cell_format: Any) -> None:
    """Write `value` by its type. `sheet.write` would interpret text as a formula or a link."""
    if isinstance(value, str):
        if len(value.encode("utf-16-le")) > 2 * _MAX_TEXT_LENGTH:
            raise DataError(
                f"Row {row:,} has a text of over {_MAX_TEXT_LENGTH:,} characters, which Excel "
                "cannot hold: write a .csv or a .gpkg."
            )
        sheet.write_string(row, column, value, cell_format)
    elif isinstance(value, bool):
        sheet.write_boolean(row, column, value)
    elif isinstance(value, date | time):
        sheet.write_datetime(row, column, value, cell_format)
    elif math.isfinite(value):
        sheet.write_number(row, column, value, cell_format)
    elif math.isinf(value):
        sheet.write_string(row, column, str(value))


def _convert_column(field: pa.Field, column: Column) -> Column:
    """Convert `column` to a dtype that Excel stores losslessly, falling back to text."""
    dtype = column.type
    if pa.types.is_integer(dtype):
        is_lossless = is_all_true(pc.less(pc.abs(column.cast(pa.float64(), safe=False)), 1e15))
    elif pa.types.is_timestamp(dtype) and dtype.tz in (None, "UTC"):
        times = to_local_times(column).cast(pa.timestamp("us"), safe=False)
        is_lossless = is_all_true(pc.greater_equal(times, _MIN_DATE))
        if is_lossless:
            return times
    elif pa.types.is_date(dtype):
        is_lossless = is_all_true(pc.greater_equal(column, _MIN_DATE.date()))
    else:
        is_lossless = not (is_binary(dtype) or pa.types.is_timestamp(dtype))
    return column if is_lossless else to_text_column(field, column)


def _choose_number_format(name: str, column: Column) -> str:
    """Choose the Excel format code for `column`. `name` is empty for an input column."""
    dtype = column.type
    definition = COLUMNS_BY_NAME.get(name)
    if pa.types.is_timestamp(dtype):
        are_whole_days = is_all_true(pc.equal(pc.floor_temporal(column, unit="day"), column))
        return "yyyy-mm-dd" if are_whole_days else "yyyy-mm-dd hh:mm:ss"
    if pa.types.is_temporal(dtype):
        return "yyyy-mm-dd" if pa.types.is_date(dtype) else "hh:mm:ss"
    if is_text(dtype):
        return "@"
    if not name or (definition and definition.unit == "code"):
        return "General"
    if not pa.types.is_floating(dtype):
        return "+#,##0;-#,##0;0" if definition and definition.unit == "gain" else "#,##0"
    if definition and definition.unit == "coordinate":
        return "0.00000"
    magnitudes = abs(to_numpy(column.filter(pc.is_finite(column))))
    if not (magnitudes % 1).any():
        return "#,##0"
    min_magnitude = magnitudes[magnitudes > 0].min()  # It must not be displayed as 0.
    min_decimals = 3 if name == "p_value" else 0
    decimals = min(max(1 - math.floor(math.log10(min_magnitude)), min_decimals), 8)
    return "#,##0." + "0" * decimals if decimals else "#,##0"
