"""Readers for MapInfo TAB and MIF."""

import re
import struct
from pathlib import Path

import numpy as np

from ...errors import DataError
from ...runtime import Progress
from ...settings import ReadOptions
from ..registry import find_dataset_parts
from ..source import NotDataError, RawLayer, build_corrupt_file_error
from .ogr import check_row_count, isolate_files, read_ogr_layer
from .shapefile_records import DbfLayout

_TAB_NAME = "a MapInfo table"
_MIF_NAME = "a MapInfo interchange file"


def read_tab(path: Path, options: ReadOptions, progress: Progress) -> list[RawLayer]:
    definition = path.read_bytes()
    is_native = re.search(rb"(?im)^\s*type\s+(native|linked|dbf)\b", definition)
    if not is_native or re.search(rb'(?i)create\s+view|IsSeamless"\s*=\s*"TRUE', definition):
        raise NotDataError(
            f"{path.name} is a MapInfo view, raster or link to other files: open those, or save "
            "a copy of it as a native table."
        )
    parts = _find_parts(path, ".dbf" if is_native[1].lower() == b"dbf" else ".dat")
    if len(parts.keys() & {".map", ".id"}) == 1:
        _find_parts(path, ".map", ".id")
    row_count = _count_records(path, parts.get(".dat") or parts[".dbf"])
    return _read_parts(path, _TAB_NAME, parts, row_count, progress)


def read_mif(path: Path, options: ReadOptions, progress: Progress) -> list[RawLayer]:
    parts = _find_parts(path, ".mid")
    row_count = len(parts[".mid"].read_bytes().rstrip().splitlines())
    return _read_parts(path, _MIF_NAME, parts, row_count, progress)


def _find_parts(path: Path, *required_suffixes: str) -> dict[str, Path]:
    parts = find_dataset_parts(path)
    for suffix in required_suffixes:
        if suffix not in parts:
            raise DataError(f"{path.name} needs {path.stem}{suffix} beside it: copy that too.")
    return parts


def _count_records(path: Path, table_path: Path) -> int:
    """Count the records that are not deleted. Both kinds of table have dBASE's header."""
    content = table_path.read_bytes()
    try:
        record_count, header_size, record_size = DbfLayout.from_header(content)
        records = np.frombuffer(content, np.uint8, record_count * record_size, header_size)
        return int(np.count_nonzero(records[::record_size] == ord(" ")))
    except struct.error, ValueError:
        raise build_corrupt_file_error(path, _TAB_NAME, f"{table_path.name} is too short") from None


def _read_parts(
    path: Path, format_name: str, parts: dict[str, Path], row_count: int, progress: Progress
) -> list[RawLayer]:
    others = [part for part in parts.values() if part != path]
    with isolate_files(format_name, path, *others) as alias:
        source = read_ogr_layer(alias, format_name, 0, row_count, progress, {})
    check_row_count(path, format_name, source, row_count)
    return [source]
