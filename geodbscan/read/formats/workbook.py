"""Reader for Excel and OpenDocument workbooks."""

import re
import zipfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
from python_calamine import CalamineError, CalamineWorkbook

from ...data.arrow import FieldColumnPair, build_arrow_table, is_all_true, is_text, set_null_where
from ...runtime import Progress
from ...settings import ReadOptions
from ..archive import open_zip
from ..limits import check_memory, check_shape
from ..parse.headers import Header, build_column_names, find_header
from ..parse.numbers import detect_decimal_separator
from ..parse.type_inference import convert_python_values, convert_text_column, drop_blank_rows
from ..source import LayerCandidate, NotDataError, RawLayer, build_corrupt_file_error, choose_layers

_FORMAT_NAME = "a workbook"
_SAMPLE_ROW_COUNT = 50
_BYTES_PER_CELL = 80
_MAX_TRUSTED_CELL_COUNT = 20_000_000


def read_workbook(path: Path, options: ReadOptions, progress: Progress) -> list[RawLayer]:
    """Read the requested sheets, each as one source."""
    if path.suffix.lower() != ".xls":
        _check_archive(path)
    try:
        with CalamineWorkbook.from_path(path) as workbook:
            sheets = {
                name: workbook.get_sheet_by_name(name, load_merged_cells=False)
                for name in workbook.sheet_names
            }
    except CalamineError as error:
        raise build_corrupt_file_error(path, _FORMAT_NAME, error) from None
    sample_rows = {
        name: [*map(_format_cells, sheet.to_python(nrows=_SAMPLE_ROW_COUNT))] or [[]]
        for name, sheet in sheets.items()
    }
    headers = {name: find_header(rows, options) for name, rows in sample_rows.items()}
    candidates = {
        name: LayerCandidate(
            max(sheets[name].height - header.first_data_row, 0),
            ", ".join(sample_rows[name][header.row_index]),
            bool(header.location_indices),
        )
        for name, header in headers.items()
    }
    return [
        _read_sheet(path, name, sheets[name], headers[name], progress)
        for name in choose_layers(path, candidates, options.layer, "sheet")
        if candidates[name].row_count
    ]


def _check_archive(path: Path) -> None:
    with open_zip(path) as archive:
        # Calamine stops reading a member before its checksum would be verified.
        if corrupt_member := archive.testzip():
            raise build_corrupt_file_error(
                path, _FORMAT_NAME, f"{corrupt_member} fails its checksum"
            )
        prefix = "xl/" if path.suffix.lower() == ".xlsx" else "content.xml"
        if not any(name.lower().startswith(prefix) for name in archive.namelist()):
            raise NotDataError(f"{path.name} is a zip archive, not {_FORMAT_NAME}: save it as one.")
        check_memory(path.name, _BYTES_PER_CELL * _count_allocated_cells(archive))


def _read_sheet(
    path: Path, sheet_name: str, sheet: Any, header: Header, progress: Progress
) -> RawLayer:
    check_shape(path.name, sheet.height - header.first_data_row, sheet.width)
    rows = sheet.to_python()
    progress.raise_if_cancelled()
    header_cells = _format_cells(rows[header.row_index])
    rows = rows[header.first_data_row :]
    columns = []
    for index, name in enumerate(build_column_names(header_cells)):
        is_degrees = header.has_degrees and index in header.location_indices
        field, column = _convert_column(name, [row[index] for row in rows], is_degrees)
        if header_cells[index].strip() or column.null_count < len(column):
            columns.append((field, column))
    notices = ["Passed over the row of units under the header."] if header.has_units else []
    return drop_blank_rows(RawLayer(build_arrow_table(columns), layer=sheet_name, notices=notices))


def _count_allocated_cells(archive: zipfile.ZipFile) -> int:
    """Count the cells in each sheet's bounding range, which Calamine allocates or else aborts."""
    cell_count = 0
    for name in archive.namelist():
        with archive.open(name) as member:
            prefix = member.read(4096)
            references = re.findall(rb'<dimension ref="\w+:([A-Z]{1,3})(\d+)"', prefix)
            # The declared range includes cells that are only formatted, so a huge one is recounted.
            if (
                b"worksheet " in prefix
                and not 0 < _count_range_cells(references) < _MAX_TRUSTED_CELL_COUNT
            ):
                references = re.findall(rb'<c r="([A-Z]{1,3})(\d+)"[^>/]*>', prefix + member.read())
        cell_count += _count_range_cells(references)
    return cell_count


def _count_range_cells(references: list[tuple[bytes, bytes]]) -> int:
    """Count the cells of the smallest range from A1 that has all (column, row) `references`."""
    last_column = max(
        (column for column, _ in references), key=lambda column: (len(column), column), default=b""
    )
    column_count = sum(
        (letter - 64) * 26**exponent for exponent, letter in enumerate(reversed(last_column))
    )
    row_count = max((int(row) for _, row in references), default=0)
    return int(column_count * row_count)


def _format_cells(cells: Sequence[Any]) -> list[str]:
    return [str(_restore_integer(cell)) for cell in cells]


def _restore_integer(cell: Any) -> Any:
    """Convert an integral float to an int, since Excel stores 7 as 7.0."""
    return int(cell) if type(cell) is float and cell.is_integer() else cell


def _convert_column(name: str, cells: list[Any], is_degrees: bool) -> FieldColumnPair:
    cell_types = set(map(type, cells))
    values = [None if cell == "" else cell for cell in cells] if str in cell_types else cells
    field, column = convert_python_values(name, values)
    if is_text(field.type):
        text = pc.utf8_trim_whitespace(pa.array(_format_cells(cells), pa.string()))
        field, column = convert_text_column(name, text, "either")
        if pa.types.is_floating(field.type) and not is_degrees:
            # Excel has a numeric cell type, so 1.10 in a column of only strings is a code.
            decimal_separator = None if cell_types == {str} else detect_decimal_separator(text)
            if decimal_separator is None:
                return pa.field(name, text.type), set_null_where(pc.equal(text, ""), text)
            return convert_text_column(name, text, decimal_separator)
        return field, column
    if pa.types.is_floating(field.type):
        integer_mask = pc.and_(pc.equal(pc.floor(column), column), pc.less(pc.abs(column), 2.0**53))
        if is_all_true(integer_mask):
            return pa.field(name, pa.int64()), column.cast(pa.int64())
    return field, column
