"""Reader for GeoParquet and plain Parquet tables."""

import json
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import shapely

from ...data.arrow import Column, decode_column, to_numpy
from ...data.geometry import wkb_to_wkt
from ...data.result_metadata import METADATA_KEY, ResultMetadata
from ...data.wkb import points_to_wkb
from ...runtime import Progress
from ...settings import ReadOptions
from ..limits import check_memory, check_shape
from ..source import RawLayer, build_corrupt_file_error

_READ_ERRORS = pa.ArrowException, OSError, KeyError, TypeError, UnicodeError, json.JSONDecodeError


def read_parquet(path: Path, options: ReadOptions, progress: Progress) -> list[RawLayer]:
    """Read a Parquet file, with its primary geometry and its result metadata if it has them."""
    try:
        with pq.ParquetFile(path, page_checksum_verification=True) as file:
            footer = file.metadata
            check_shape(path.name, footer.num_rows, len(file.schema_arrow))
            row_groups = map(footer.row_group, range(footer.num_row_groups))
            check_memory(path.name, sum(group.total_byte_size for group in row_groups))
            table = file.read()
        table.validate(full=True)
        if len(table) != footer.num_rows:
            raise pa.ArrowInvalid(f"{len(table):,} of {footer.num_rows:,} rows can be read")
        metadata = footer.metadata or {}
        source = RawLayer(table.replace_schema_metadata(None))
        if b"geo" in metadata:
            geo_metadata = json.loads(metadata[b"geo"])
        else:
            geo_metadata = _describe_native_geometry(footer)
        if geo_metadata:
            _extract_geometry(source, geo_metadata)
    except MemoryError:
        raise
    except _READ_ERRORS as error:
        raise build_corrupt_file_error(path, "a Parquet file", error) from None
    if result_metadata_json := metadata.get(METADATA_KEY.encode()):
        source.result_metadata = ResultMetadata.from_json(result_metadata_json)
    return [source]


def _describe_native_geometry(footer: pq.FileMetaData) -> Any:
    """Build GeoParquet metadata for the native GEOMETRY and GEOGRAPHY columns, if there are any."""
    columns = {}
    for column in map(footer.schema.column, range(footer.num_columns)):
        logical_type = json.loads(column.logical_type.to_json())
        if logical_type["Type"] in ("Geometry", "Geography") and column.path == column.name:
            crs = logical_type.get("crs") or "OGC:CRS84"
            scheme, _, identifier = crs.partition(":")
            if scheme == "srid":
                crs = f"EPSG:{identifier}"
            elif scheme == "projjson":
                crs = footer.metadata[identifier.encode()].decode()
            columns[column.name] = {"encoding": "WKB", "crs": crs}
    return {"primary_column": next(iter(columns)), "columns": columns} if columns else None


def _extract_geometry(source: RawLayer, geo_metadata: Any) -> None:
    """Move the primary geometry column to `source.wkb`, and convert any others to WKT."""
    primary_name = geo_metadata["primary_column"]
    primary_metadata = geo_metadata["columns"][primary_name]
    primary_column = decode_column(source.attributes[primary_name])
    source.wkb = _convert_to_wkb(primary_column, primary_metadata["encoding"].lower())
    crs = primary_metadata.get("crs", "EPSG:4326")  # Absent means WGS 84, and null means unknown.
    match crs:
        case {"id": {"authority": "EPSG" | "OGC" as authority, "code": code}}:
            source.crs = f"{authority}:{code}"
        case _:
            source.crs = json.dumps(crs) if isinstance(crs, dict) else crs
    bbox_paths = primary_metadata.get("covering", {}).get("bbox", {}).values()
    bbox_columns = {column for column, _ in bbox_paths}
    table = source.attributes.drop_columns([primary_name, *bbox_columns])
    for name, column_metadata in geo_metadata["columns"].items():
        if name in table.column_names:
            wkb = _convert_to_wkb(decode_column(table[name]), column_metadata["encoding"].lower())
            table = table.set_column(table.column_names.index(name), name, wkb_to_wkt(wkb))
            source.notices.append(f"The second geometry {name!r} is kept as WKT.")
    source.attributes = table


def _convert_to_wkb(column: Column, encoding: str) -> Column:
    if encoding == "wkb":
        return column
    if encoding == "point":
        return points_to_wkb(*_extract_coordinates(column))
    values = column.combine_chunks()
    offsets: list[Any] = []
    while not pa.types.is_struct(values.type):
        offsets.insert(0, values.offsets.to_numpy())
        values = values.values
    geometry_type = shapely.GeometryType[encoding.upper()]
    coordinates = np.column_stack(_extract_coordinates(values))
    geometries = shapely.from_ragged_array(geometry_type, coordinates, offsets)
    return pa.chunked_array([pa.array(shapely.to_wkb(geometries, flavor="iso"), pa.large_binary())])


def _extract_coordinates(points: Column) -> list[Any]:
    """Extract one array for each of x, y and z that the struct column `points` has."""
    axes = [axis for axis in "xyz" if points.type.get_field_index(axis) >= 0]
    return [to_numpy(pc.struct_field(points, axis)) for axis in axes]
