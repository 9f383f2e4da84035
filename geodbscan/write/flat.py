"""Writers for the single-table formats, which hold only the points: GeoJSON, GeoParquet and CSV."""

import codecs
import csv
import io
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet as pq
import pyproj
import shapely

from ..data.arrow import (
    JSON_METADATA,
    Column,
    has_field_metadata,
    is_binary,
    is_number,
    is_text,
    to_numpy,
)
from ..data.basic_types import to_basic_table, to_text_column
from ..data.column_names import make_unique_name, rename_conflicting_columns
from ..data.output import OutputLayer
from ..data.result_metadata import METADATA_KEY, ResultMetadata
from ..data.times import format_iso_timestamps, parse_datetime_columns
from ..errors import DataError
from ..formatting import mention_option
from ..runtime import Progress
from .lonlat import reproject_to_wgs84

_BATCH_SIZE = 50_000
_BATCH_BYTES = 2**25
_MAX_DENSE_COLUMN_COUNT = 100
_FORMULA_PREFIX = r"^[\s]*[=+\-@＝＋－＠]|^[\t\r]"
_SIGNED_NUMBER = r"^[-+](\d+[.,]?\d*|\.\d+)([eE][-+]?\d+)?$"


def write_geojson(
    path: Path,
    layer: OutputLayer,
    metadata: ResultMetadata,
    location_columns: object,
    progress: Progress,
) -> None:
    """Write `layer` as a FeatureCollection in WGS 84, with one feature per line."""
    if layer.projection is None:
        raise DataError(
            "GeoJSON is always in WGS 84 and this layer has no CRS on Earth: name it with "
            f"{mention_option('crs')}, or write a .gpkg."
        )
    table = to_basic_table(layer.table)
    coordinates, shapes = reproject_to_wgs84(layer)
    with path.open("wb") as file:
        file.write(b'{"type":"FeatureCollection",')
        if metadata.credits:
            file.write(b'"attribution":%b,' % msgspec.json.encode(". ".join(metadata.credits)))
        file.write(b'"features":[\n')
        for row_slice in _iterate_batch_slices(table, layer.wkb, progress):
            if coordinates is None:
                geometries = [
                    text and msgspec.Raw(text)
                    for text in shapely.to_geojson(shapely.orient_polygons(shapes[row_slice]))
                ]
            else:
                batch_coordinates = coordinates[:, row_slice]
                finite_mask = np.isfinite(batch_coordinates[0] + batch_coordinates[1]).tolist()
                positions = batch_coordinates.T.tolist()
                geometries = [
                    {"type": "Point", "coordinates": position} if is_finite else None
                    for position, is_finite in zip(positions, finite_mask, strict=True)
                ]
            features = [
                {"type": "Feature", "properties": properties, "geometry": geometry}
                for properties, geometry in zip(
                    _build_properties(table, row_slice), geometries, strict=True
                )
            ]
            if row_slice.start:
                file.write(b",\n")
            file.write(msgspec.json.Encoder().encode_lines(features)[:-1].replace(b"\n", b",\n"))
        file.write(b"\n]}\n")


def _iterate_batch_slices(table: pa.Table, wkb: Column, progress: Progress) -> Iterator[slice]:
    """Yield row slices of up to about `_BATCH_BYTES`, counting each cell's Python object too."""
    row_bytes = (table.nbytes + 3 * wkb.nbytes) / max(len(table), 1) + 32 * table.num_columns
    batch_size = min(max(int(_BATCH_BYTES / row_bytes), 1), _BATCH_SIZE)
    for start in range(0, len(table), batch_size):
        progress.report_fraction(start / len(table))
        yield slice(start, min(start + batch_size, len(table)))


def _build_properties(table: pa.Table, row_slice: slice) -> list[dict[str, Any]]:
    """Build the `properties` object of each row in `row_slice`.

    In a wide table, such as one of OpenStreetMap tags, only the first row lists its null values.
    """
    names = table.column_names
    batch = table[row_slice]
    if len(names) <= _MAX_DENSE_COLUMN_COUNT:
        columns = map(_to_json_values, batch.schema, batch.columns, strict=True)
        return [dict(zip(names, row, strict=True)) for row in zip(*columns, strict=True)]
    rows: list[dict[str, Any]] = [{} for _ in range(len(batch))]
    if not row_slice.start:
        rows[0] = dict.fromkeys(names)
    for name, field, column in zip(names, batch.schema, batch.columns, strict=True):
        valid_indices = pc.indices_nonzero(column.is_valid()).to_pylist()
        values = _to_json_values(field, column.drop_null())
        for index, value in zip(valid_indices, values, strict=True):
            rows[index][name] = value
    return rows


def _to_json_values(field: pa.Field, column: Column) -> list[Any]:
    if pa.types.is_timestamp(field.type):
        column = format_iso_timestamps(column)
    values: list[Any] = column.to_pylist()
    if has_field_metadata(field, JSON_METADATA):
        return [value and _decode_json_if_valid(value) for value in values]
    return values


def _decode_json_if_valid(text: str) -> object:
    try:
        return msgspec.json.decode(text)
    except msgspec.DecodeError:
        return text


def write_parquet(
    path: Path,
    layer: OutputLayer,
    metadata: ResultMetadata,
    location_columns: object,
    progress: Progress,
) -> None:
    """Write `layer` as GeoParquet in its own CRS, with `metadata` in the file's footer."""
    geometry_name = make_unique_name("geometry", layer.table.column_names)
    column_metadata: dict[str, Any] = {
        "encoding": "WKB",
        "geometry_types": [],  # Stands for "any".
        "crs": pyproj.CRS(layer.crs).to_json_dict() if layer.crs else None,
    }
    geo_metadata = {
        "version": "1.1.0",
        "primary_column": geometry_name,
        "columns": {geometry_name: column_metadata},
    }
    table = parse_datetime_columns(layer.table).append_column(geometry_name, layer.wkb)
    table = table.replace_schema_metadata(
        {"geo": json.dumps(geo_metadata), METADATA_KEY: metadata.to_json()}
    )
    with pq.ParquetWriter(path, table.schema, write_page_checksum=True) as writer:
        for start in range(0, len(table), 10 * _BATCH_SIZE):
            progress.report_fraction(start / len(table))
            writer.write_table(table.slice(start, 10 * _BATCH_SIZE))


def write_csv(
    path: Path,
    layer: OutputLayer,
    metadata: object,
    location_columns: tuple[str, ...],
    progress: Progress,
) -> None:
    """Write `layer` as UTF-8 CSV, with location columns and with formulas escaped."""
    table = _escape_table(build_table_with_locations(layer, location_columns))
    with path.open("wb") as file:
        file.write(codecs.BOM_UTF8)  # Without it, Excel assumes the local code page.
        with pyarrow.csv.CSVWriter(file, table.schema) as writer:
            for start in range(0, len(table), _BATCH_SIZE):
                progress.report_fraction(start / len(table))
                writer.write_table(table.slice(start, _BATCH_SIZE))


def build_table_with_locations(layer: OutputLayer, input_columns: tuple[str, ...]) -> pa.Table:
    """Convert `layer` to a plain table, with its geometry as coordinate or WKT columns.

    `input_columns` names the location columns that the input already had.
    """
    table = to_basic_table(layer.table)
    new_columns = {} if layer.wkb is None else _build_location_columns(layer, input_columns)
    table = table.rename_columns(rename_conflicting_columns(table.column_names, new_columns)[0])
    for name, column in new_columns.items():
        table = table.append_column(name, column)
    return table


def _build_location_columns(
    layer: OutputLayer, input_columns: tuple[str, ...]
) -> dict[str, Column]:
    """Build the location columns to add, by name.

    Return none if `input_columns`, or existing columns of the same names, hold the same locations.
    """
    coordinates, shapes = reproject_to_wgs84(layer)
    if coordinates is None:
        return {} if input_columns else {"wkt": pa.array(shapely.to_wkt(shapes, -1), pa.string())}
    names = ("longitude", "latitude", "z") if layer.projection else ("x", "y", "z")
    for name_pair in (input_columns, names[:2]):
        columns = [layer.table[name] for name in name_pair if name in layer.table.column_names]
        are_numeric = all(is_number(column.type) for column in columns)
        if len(columns) == len(coordinates) == 2 and are_numeric:
            existing = np.array([to_numpy(column.cast(pa.float64())) for column in columns])
            differences = np.abs(existing - coordinates)[np.isfinite(coordinates)]
            if (np.minimum(differences, np.abs(differences - 360)) < 1e-9).all():
                return {}
    return {
        name: pa.array(values, mask=~np.isfinite(values))
        for name, values in zip(names, coordinates, strict=False)
    }


def format_for_clipboard(table: pa.Table) -> str:
    """Format `table` as tab-separated text for the clipboard."""
    table = _escape_table(to_basic_table(table))
    buffer = io.StringIO()
    writer = csv.writer(buffer, delimiter="\t", lineterminator="\n")
    writer.writerow(table.column_names)
    for batch in table.to_batches(1000):
        columns = (column.cast(pa.string()).to_pylist() for column in batch)
        writer.writerows(zip(*columns, strict=True))
    return buffer.getvalue()


def _escape_table(table: pa.Table) -> pa.Table:
    """Escape the header and the cells of `table` for spreadsheet programs."""
    header = _escape_column(pa.array(table.column_names, pa.string())).to_pylist()
    return pa.table([*map(_escape_column, table.columns)], names=header)


def _escape_column(column: Column) -> Column:
    """Prefix an apostrophe to text that a spreadsheet would evaluate. Convert binary to text."""
    if is_binary(column.type):
        return to_text_column(pa.field("", column.type), column)
    if not is_text(column.type):
        return column
    formula_mask = pc.and_not(
        pc.match_substring_regex(column, _FORMULA_PREFIX),
        pc.match_substring_regex(column, _SIGNED_NUMBER),
    )
    return pc.if_else(formula_mask, pc.utf8_replace_slice(column, 0, 0, "'"), column)
