"""Readers for the formats that go through GDAL.

Each file is first checked to match its suffix, since GDAL picks a driver by content, and some
drivers access other files or the network.
"""

import re
import sqlite3
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path
from types import MappingProxyType
from typing import Any

import pyarrow as pa
import pyogrio

from ...data.arrow import JSON_METADATA, build_arrow_table, decode_column, list_field_column_pairs
from ...data.column_names import make_unique_name
from ...data.gdal import GDAL_ERRORS, link_or_copy, prepare_gdal_path
from ...data.sqlite import open_read_only
from ...runtime import CPU_COUNT, Progress, run_in_chunks
from ...runtime.temporary_files import create_temporary_directory
from ...settings import ReadOptions
from ..limits import check_memory, check_shape
from ..parse.headers import find_coordinate_pairs
from ..source import LayerCandidate, NotDataError, RawLayer, build_corrupt_file_error, choose_layers

_BATCH_SIZE = 65_536
# Wherever one is near the start of a file, GDAL follows it to other files or to a server.
_FOREIGN_MARKER = re.compile(rb"(?i)<OGR(VRT|WFS)DataSource|WFS_Capabilities|gdal_streamed_alg")
_EXTERNAL_TABLE = re.compile(r"(?is)virtual(ogr|shape|text|dbf|xl|geojson)")


def check_no_foreign_marker(path: Path, format_name: str) -> None:
    with path.open("rb") as file:
        if marker := _FOREIGN_MARKER.search(file.read(65_536)):
            raise build_corrupt_file_error(path, format_name, f"it holds {marker[0].decode()}")


@contextmanager
def isolate_files(format_name: str, path: Path, *parts: Path) -> Iterator[Path]:
    """Yield an alias of `path` that has only `parts` beside it, for GDAL to read or write there."""
    check_no_foreign_marker(path, format_name)
    with create_temporary_directory() as directory:
        alias = directory / path.name
        link_or_copy(path, alias)
        for part in parts:
            link_or_copy(part, alias.with_suffix(part.suffix.lower()))
        yield alias


def read_flatgeobuf(path: Path, options: ReadOptions, progress: Progress) -> list[RawLayer]:
    format_name = "a FlatGeobuf file"
    with path.open("rb") as file:
        header = file.read(12)
    if not header.startswith(b"fgb\x03fgb") or b"\0" not in header:
        raise build_corrupt_file_error(path, format_name, "it does not start like one")
    return read_ogr_dataset(path, format_name, options.layer, progress)


def read_geodatabase(path: Path, options: ReadOptions, progress: Progress) -> list[RawLayer]:
    format_name = "a File Geodatabase"
    if not (path / "a00000001.gdbtable").is_file():
        raise build_corrupt_file_error(path, format_name, "its table of contents is missing")
    return read_ogr_dataset(path, format_name, options.layer, progress, {"return_fids": True})


def read_spatialite(path: Path, options: ReadOptions, progress: Progress) -> list[RawLayer]:
    """Read a copy, since GDAL leaves sidecar files beside a database in WAL mode."""
    format_name = "an SQLite database"
    with create_temporary_directory() as directory:
        copy_path = directory / path.name
        try:
            with open_read_only(path) as database, closing(sqlite3.connect(copy_path)) as copy:
                definitions = database.execute("SELECT sql FROM sqlite_master").fetchall()
                database.backup(copy)
        except (sqlite3.Error, UnicodeError) as error:
            raise build_corrupt_file_error(path, format_name, error) from None
        if _EXTERNAL_TABLE.search(str(definitions)):
            raise NotDataError(f"{path.name} has tables that link to other files: open those.")
        check_no_foreign_marker(copy_path, format_name)
        return read_ogr_dataset(copy_path, format_name, options.layer, progress)


def _list_layers(
    path: Path, format_name: str, open_options: Mapping[str, Any], driver: str
) -> dict[str, LayerCandidate]:
    candidates = {}
    try:
        with prepare_gdal_path(path) as dataset_name:
            name = f"{driver}:{dataset_name}" if driver else dataset_name
            options = {key: value for key, value in open_options.items() if key.isupper()}
            if options:  # `list_layers` takes none, and then finds the schema that this saves.
                pyogrio.read_info(name, 0, **options)
            for layer, geometry_type in pyogrio.list_layers(name):
                info = pyogrio.read_info(name, layer, force_feature_count=True, **options)
                has_locations = bool(geometry_type or find_coordinate_pairs(list(info["fields"])))
                description = (geometry_type or "no geometry").lower()
                candidates[layer] = LayerCandidate(info["features"], description, has_locations)
    except (*GDAL_ERRORS, ValueError) as error:
        raise build_corrupt_file_error(path, format_name, error) from None
    return candidates


def read_ogr_dataset(
    path: Path,
    format_name: str,
    requested_layer: str | None,
    progress: Progress,
    open_options: Mapping[str, Any] = MappingProxyType({}),
    driver: str = "",
) -> list[RawLayer]:
    """Read the requested layers. The option `return_fids` makes the feature ids a key column."""
    candidates = _list_layers(path, format_name, open_options, driver)
    sources = []
    for layer in choose_layers(path, candidates, requested_layer):
        row_count = candidates[layer].row_count or 0
        source = read_ogr_layer(path, format_name, layer, row_count, progress, open_options, driver)
        check_row_count(path, format_name, source, row_count)
        sources.append(source)
    return sources


def check_row_count(
    path: Path, format_name: str, source: RawLayer, expected_row_count: int
) -> None:
    """Raise if `source` lacks rows, since GDAL silently ends a stream at an unreadable row."""
    if len(source) < expected_row_count:
        reason = f"{len(source):,} of {expected_row_count:,} rows can be read"
        raise build_corrupt_file_error(path, format_name, reason)


def read_ogr_layer(
    path: Path,
    format_name: str,
    layer: str | int | None,
    row_count: int,
    progress: Progress,
    open_options: Mapping[str, Any],
    driver: str = "",
    can_seek: bool = False,
) -> RawLayer:
    """Read one layer, which is expected to have `row_count` rows.

    `open_options` go to `pyogrio.open_arrow`. With `can_seek`, row ranges are read in parallel.
    """
    range_size = 0  # Stands for a single unbounded range.
    if can_seek and row_count:
        range_size = -(-row_count // (CPU_COUNT * _BATCH_SIZE)) * _BATCH_SIZE
    range_starts = range(0, row_count, range_size) if range_size else range(1)
    tables: dict[int, pa.Table] = {}
    metadata: dict[str, Any] = {}

    def read_range(index: int, _: int) -> None:
        batches = []
        read_count = 0
        with pyogrio.open_arrow(
            f"{driver}:{dataset_name}" if driver else dataset_name,
            layer=layer,
            use_pyarrow=True,
            datetime_as_string=True,
            skip_features=range_starts[index],
            # GDAL allocates a full batch up front.
            batch_size=min(row_count + 1, _BATCH_SIZE) if row_count else _BATCH_SIZE,
            **open_options,
        ) as (layer_metadata, reader):
            metadata.update(layer_metadata)
            check_shape(path.name, row_count, len(metadata["fields"]))
            for batch in reader:
                if not read_count and len(batch):
                    check_memory(path.name, batch.nbytes / len(batch) * row_count)
                batches.append(batch)
                read_count += len(batch)
                progress.report_fraction(min(read_count / max(range_size or row_count, 1), 1))
                if range_size and read_count >= range_size:
                    break
            tables[index] = pa.Table.from_batches(batches, reader.schema)[: range_size or None]
        tables[index].validate(full=True)

    try:
        with prepare_gdal_path(path, open_options.get("IMMUTABLE", False)) as dataset_name:
            run_in_chunks(read_range, len(range_starts), progress.create_silent_child(), 1, 1)
        table = pa.concat_tables(tables[index] for index in range(len(range_starts)))
    except (*GDAL_ERRORS, pa.ArrowInvalid, UnicodeError, OSError) as error:
        raise build_corrupt_file_error(path, format_name, error) from None
    source = RawLayer(table, crs=metadata["crs"], layer=layer if isinstance(layer, str) else None)
    if metadata["geometry_type"] is not None:
        geometry_index = next(
            index for index, field in enumerate(table.schema) if _is_geometry(field)
        )
        source.wkb = decode_column(table[geometry_index])
        table = table.remove_column(geometry_index)
    if open_options.get("return_fids"):
        source.key_column = make_unique_name(table.column_names[0], table.column_names[1:])
        table = table.rename_columns([source.key_column, *table.column_names[1:]])
    source.attributes = build_arrow_table(
        (_strip_constraints(field), decode_column(column))
        for field, column in list_field_column_pairs(table)
    )
    return source


def _is_geometry(field: pa.Field) -> bool:
    extension_name = getattr(field.type, "extension_name", "").encode()
    return b"wkb" in (extension_name or (field.metadata or {}).get(b"ARROW:extension:name", b""))


def _strip_constraints(field: pa.Field) -> pa.Field:
    """Drop the width, default and constraints, which a split or re-encoded row could violate."""
    if isinstance(field.type, pa.JsonType):
        return pa.field(field.name, field.type.storage_type, metadata=JSON_METADATA)
    dtype = field.type.value_type if pa.types.is_dictionary(field.type) else field.type
    type_metadata = {
        key: value
        for key, value in (field.metadata or {}).items()
        if key.endswith((b":type", b":subtype"))
    }
    return pa.field(field.name, dtype, metadata=type_metadata)
