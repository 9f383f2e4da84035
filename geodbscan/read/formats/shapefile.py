"""Reader for shapefiles, with checks of their sidecar files, sizes and text encoding."""

import codecs
import contextlib
import re
import struct
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyogrio

from ...data.arrow import Column, is_all_true, is_text
from ...data.gdal import GDAL_ERRORS, link_or_copy, prepare_gdal_path
from ...errors import DataError, SettingError
from ...formatting import mention_option
from ...runtime import Progress
from ...runtime.temporary_files import create_temporary_directory
from ...settings import ReadOptions
from ..limits import check_shape
from ..parse.text import (
    build_encoding_error,
    describe_guessed_encoding,
    detect_encoding,
    resolve_codec_name,
)
from ..registry import find_dataset_parts
from ..source import RawLayer, build_corrupt_file_error
from .ogr import check_row_count, read_ogr_layer
from .shapefile_records import DbfLayout, map_records, read_attributes, read_points

_FORMAT_NAME = "a shapefile"
# Latin-1 preserves every byte, so the real encoding can be detected and applied afterward.
_RAW_ENCODING = "ISO-8859-1"
# The language driver ids in a .dbf header, by code page. 0x57 is omitted, since it means the
# default code page of the computer that wrote the file.
_LANGUAGE_DRIVER_IDS = {
    "cp437": "01 09 0b 0d 0f 11 15 18 19 1b", "cp850": "02 0a 0e 10 12 14 16 1a 1d 25 37",
    "cp852": "1f 22 23 40 64 87", "cp737": "6a 86", "cp857": "6b 88", "cp860": "24", "cp861": "67",
    "cp863": "1c 6c", "cp865": "08 17 66", "cp866": "26 65", "cp874": "50 7c", "cp932": "13 7b",
    "gbk": "4d 7a", "cp949": "4e 79", "cp950": "4f 78", "cp1250": "c8", "cp1251": "c9",
    "cp1252": "03 58 59", "cp1253": "cb", "cp1254": "ca", "cp1255": "7d", "cp1256": "7e",
    "cp1257": "cc", "mac_roman": "04", "mac_cyrillic": "96", "mac_latin2": "97", "mac_greek": "98",
}  # fmt: skip
_CODE_PAGES = {
    driver_id: code_page
    for code_page, hex_ids in _LANGUAGE_DRIVER_IDS.items()
    for driver_id in bytes.fromhex(hex_ids)
}


def read_shapefile(path: Path, options: ReadOptions, progress: Progress) -> list[RawLayer]:
    """Read the shapefile that `path` is a part of."""
    parts = find_dataset_parts(path)
    for suffix in (".shp", ".shx"):
        if suffix not in parts:
            raise DataError(
                f"{path.stem}{suffix} is missing. A shapefile is several files: put it in the "
                f"same folder as {path.name}."
            )
    row_count = _read_shape_count(parts)
    deleted_count = _count_deleted_rows(parts[".dbf"]) if ".dbf" in parts else 0
    with _normalize_part_names(parts) as shp_path:
        source = None
        if row_count and ".dbf" in parts and not deleted_count:
            source = _read_regular_records(shp_path, parts, row_count, progress)
        if source is None:
            source = _read_with_gdal(shp_path, row_count, progress, can_seek=not deleted_count)
    if ".dbf" not in parts:
        source.notices.append(f"{path.stem}.dbf is missing, so the rows have no attributes.")
        return [source]
    missing_count = row_count - len(source)
    if missing_count > 0:
        if missing_count != deleted_count:
            check_row_count(path, _FORMAT_NAME, source, row_count)
        source.notices.append(f"Left out {missing_count:,} rows that are marked as deleted.")
    if surplus_count := _read_dbf_layout(parts[".dbf"]).row_count - row_count:
        source.notices.append(
            f"Left out the last {surplus_count:,} rows of the .dbf: the .shx lists no shape for "
            "them."
        )
    encoding = (
        resolve_codec_name(options.encoding) if options.encoding else _read_declared_encoding(parts)
    )
    _decode_attributes(source, encoding, parts[".dbf"].name)
    return [source]


def _read_with_gdal(
    shp_path: Path, row_count: int, progress: Progress, can_seek: bool = True, **options: object
) -> RawLayer:
    open_options = {"encoding": _RAW_ENCODING, **options}
    return read_ogr_layer(
        shp_path, _FORMAT_NAME, None, row_count, progress, open_options, can_seek=can_seek
    )


def _read_regular_records(
    shp_path: Path, parts: dict[str, Path], row_count: int, progress: Progress
) -> RawLayer | None:
    """Read the first `row_count` rows as arrays, which is several times as fast as GDAL.

    Return None if the attribute table is irregular.
    """
    try:
        with prepare_gdal_path(shp_path) as dataset_name:
            info = pyogrio.read_info(dataset_name, encoding=_RAW_ENCODING)
    except (*GDAL_ERRORS, UnicodeError) as error:
        raise build_corrupt_file_error(shp_path, _FORMAT_NAME, error) from None
    layout = _read_dbf_layout(parts[".dbf"])._replace(row_count=row_count)
    names = list(info["fields"])
    check_shape(shp_path.name, row_count, len(names))
    attributes = read_attributes(parts[".dbf"], layout, names, info["ogr_types"], progress)
    if attributes is None:
        return None
    if wkb := read_points(parts[".shp"], parts[".shx"], row_count):
        return RawLayer(attributes, wkb, info["crs"])
    source = _read_with_gdal(shp_path, row_count, progress, columns=[])
    check_row_count(shp_path, _FORMAT_NAME, source, row_count)
    return replace(source, attributes=attributes)


@contextlib.contextmanager
def _normalize_part_names(parts: dict[str, Path]) -> Iterator[Path]:
    """Yield a .shp path whose sidecar files GDAL can find, in a temporary directory if needed."""
    shp_path = parts[".shp"]
    if all(
        shp_path.with_suffix(suffix).exists() or shp_path.with_suffix(suffix.upper()).exists()
        for suffix in parts
    ):
        yield shp_path
        return
    with create_temporary_directory() as directory:
        for suffix, part in parts.items():
            link_or_copy(part, directory / (shp_path.stem + suffix))
        yield directory / f"{shp_path.stem}.shp"


def _read_header(path: Path, size: int) -> bytes:
    with path.open("rb") as file:
        header = file.read(size)
    if len(header) < size:
        raise build_corrupt_file_error(path, _FORMAT_NAME, "its header is incomplete")
    return header


def _read_dbf_layout(path: Path) -> DbfLayout:
    return DbfLayout.from_header(_read_header(path, 32))


def _validate_header(path: Path) -> int:
    """Validate the header of a .shp or .shx, and return the file size that it declares in bytes."""
    file_code, word_count = struct.unpack_from(">I20xI", _read_header(path, 100))
    if file_code != 9994:
        raise build_corrupt_file_error(path, _FORMAT_NAME, "it does not start like one")
    if path.stat().st_size < 2 * word_count:
        raise build_corrupt_file_error(path, _FORMAT_NAME, "it is shorter than its header says")
    return 2 * int(word_count)


def _read_shape_count(parts: dict[str, Path]) -> int:
    """Read the number of shapes from the .shx. Raise if any part is truncated."""
    _validate_header(parts[".shp"])
    shape_count = max(_validate_header(parts[".shx"]) - 100, 0) // 8
    if dbf_path := parts.get(".dbf"):
        row_count, data_offset, row_size = _read_dbf_layout(dbf_path)
        if dbf_path.stat().st_size < data_offset + row_count * row_size:
            raise build_corrupt_file_error(
                dbf_path, _FORMAT_NAME, "it is shorter than its header says"
            )
        if row_count < shape_count:
            reason = f"it has {row_count:,} rows for {shape_count:,} shapes"
            raise build_corrupt_file_error(dbf_path, _FORMAT_NAME, reason)
    return shape_count


def _count_deleted_rows(dbf_path: Path) -> int:
    deletion_flags = map_records(dbf_path, _read_dbf_layout(dbf_path))[:, :1]
    return int(np.count_nonzero(deletion_flags == ord("*")))


def _read_declared_encoding(parts: dict[str, Path]) -> str | None:
    """Read the encoding from the .cpg, or else from the .dbf header's language driver id."""
    cpg_text = parts[".cpg"].read_text("latin-1").strip("ï»¿ \r\n\0") if ".cpg" in parts else ""
    if cpg_text and cpg_text.lower() != "system":
        encoding = cpg_text.lower()
        for pattern, replacement in (
            (r"(?:iso)?[-_ ]?8859[-_ ]?(\d+)", r"iso8859-\1"),
            (r"(?:ansi|oem|cp|windows)?[-_ ]?(\d{3,5})", r"cp\1"),
            (r"big[- ]5", "big5"),
        ):
            encoding = re.sub(f"^{pattern}$", replacement, encoding)
        try:
            return resolve_codec_name(encoding)
        except SettingError:
            raise DataError(
                f"{parts['.cpg'].name} names the unknown encoding {cpg_text[:40]!r}: name the "
                f"right one with {mention_option('encoding')}."
            ).with_option("encoding") from None
    return _CODE_PAGES.get(_read_header(parts[".dbf"], 32)[29])


def _decode_attributes(source: RawLayer, encoding: str | None, file_name: str) -> None:
    """Decode the strings that were read as Latin-1, in place. Detect `encoding` if it is None."""
    table = source.attributes
    unique_values = {
        index: pc.unique(column).drop_null()
        for index, column in enumerate(table.columns)
        if is_text(column.type) and not is_all_true(pc.string_is_ascii(column))
    }
    if encoding is None:
        texts = [
            *table.column_names,
            *(text for values in unique_values.values() for text in values[:5000].to_pylist()),
        ]
        sample = "\n".join(text for text in texts if not text.isascii())
        encoding = detect_encoding(sample.encode("latin-1"))
        source.notices += describe_guessed_encoding(encoding)
    decoder_class = codecs.getincrementaldecoder(encoding)

    def decode_text(text: str) -> str:
        """Decode `text`, dropping a final character that the field width truncated."""
        return decoder_class().decode(text.encode("latin-1"))

    try:
        for index, values in unique_values.items():
            decoded_values: Column = pa.array(map(decode_text, values.to_pylist()), values.type)
            decoded_column = decoded_values.take(pc.index_in(table[index], values))
            table = table.set_column(index, table.field(index), decoded_column)
        source.attributes = table.rename_columns([*map(decode_text, table.column_names)])
    except UnicodeError:
        raise build_encoding_error(file_name, encoding) from None
    source.encoding = encoding
