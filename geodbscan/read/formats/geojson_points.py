"""Fast path for a GeoJSON collection of points with scalar properties, parsed by Arrow in parallel.

The feature array is split at apparent feature boundaries. A chunk that starts at a boundary parses
only if it also ends at one, so a wrong split is always detected. Any other input falls back to the
general reader.
"""

import contextlib
import itertools
import re
from typing import Any, NamedTuple

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.json

from ...data.arrow import Column, is_all_true, to_numpy
from ...data.wkb import points_to_wkb
from ...runtime import Progress, run_in_chunks
from ..limits import MAX_COLUMNS

_CHUNK_BYTES = 800_000  # Arrow rejects a JSON text of over 1 MB.
_SAMPLE_BYTES = 50_000
_MARGIN_BYTES = 100_000  # The feature array must start and end this close to the file's ends.
_FEATURES_START = re.compile(rb'"features"\s*:\s*\[')
_FEATURES_END = re.compile(rb"(?s).*(})\s*\]")
_FEATURE_BOUNDARY = re.compile(rb'}\s*(,)\s*{\s*"(?:type|id|geometry|properties)"\s*:')
_OBJECT_KEY = re.compile(rb'"([^"\\]*+(?:\\.[^"\\]*+)*+)"\s*:|"[^"\\]*+(?:\\.[^"\\]*+)*+"')
_SCALAR_DTYPES = (pa.null(), pa.bool_(), pa.int64(), pa.float64(), pa.string())


class PointCollection(NamedTuple):
    """The columns of a FeatureCollection of points, and its unparsed `crs` member."""

    properties: pa.Table
    ids: Column
    wkb: Column
    crs: Any


class _UnsupportedInputError(ValueError):
    """An input that the fast path cannot read exactly."""


def parse_point_collection(data: bytes, progress: Progress) -> PointCollection | None:
    """Parse `data` as a FeatureCollection of points. Return None if it needs the general reader."""
    try:
        return _parse_collection(data, progress)
    except ValueError, TypeError, LookupError, AttributeError, RecursionError, pa.ArrowException:
        return None


def _parse_collection(data: bytes, progress: Progress) -> PointCollection:
    start_match = _FEATURES_START.search(data, 0, _MARGIN_BYTES)
    end_match = _FEATURES_END.match(data, len(data) - min(len(data), _MARGIN_BYTES))
    if not (start_match and end_match):
        raise _UnsupportedInputError
    start = start_match.end()
    stop = end_match.end(1)
    envelope = msgspec.json.decode((data[:start] + data[stop:]).removeprefix(b"\xef\xbb\xbf"))
    if envelope["type"] != "FeatureCollection" or envelope["features"] != []:
        raise _UnsupportedInputError
    boundaries = [start - 1, _find_feature_boundary(data, start + _SAMPLE_BYTES, stop)]
    while boundaries[-1] < stop:
        boundaries.append(_find_feature_boundary(data, boundaries[-1] + _CHUNK_BYTES, stop))
    chunks = [memoryview(data)[left + 1 : right] for left, right in itertools.pairwise(boundaries)]
    sample_features = msgspec.json.decode(b"".join([b"[", chunks[0], b"]"]))
    parser = _ChunkParser(_find_string_properties(sample_features))
    parsed_chunks = {}

    def parse_chunk(index: int, _: int) -> None:
        parsed_chunks[index] = parser.parse_chunk(chunks[index])

    run_in_chunks(parse_chunk, len(chunks), progress, 1, 1)
    tables, wkb_chunks = zip(*(parsed_chunks[index] for index in range(len(chunks))), strict=True)
    table = pa.concat_tables(tables, promote_options="permissive")
    if not all(map(_is_lossless, table.columns)) or table.num_columns > MAX_COLUMNS:
        raise _UnsupportedInputError
    properties = table.remove_column(0)
    properties = properties.rename_columns([name[1:] for name in properties.column_names])
    names = itertools.chain(
        *(feature.get("properties") or () for feature in sample_features), properties.column_names
    )
    wkb = pa.chunked_array(wkb_chunks, pa.binary())
    return PointCollection(
        properties.select([*dict.fromkeys(names)]), table[0], wkb, envelope.get("crs")
    )


def _find_feature_boundary(data: bytes, start: int, stop: int) -> int:
    """Find the offset of the next comma between features from `start`, or else return `stop`."""
    match = _FEATURE_BOUNDARY.search(data, start, min(start + _CHUNK_BYTES, stop))
    if not match and start + _CHUNK_BYTES < stop:
        raise _UnsupportedInputError
    return match.start(1) if match else stop


def _find_string_properties(features: list[Any]) -> list[str]:
    """List the properties that have a string value. Raise if a geometry is not a point."""
    if any(feature["geometry"] and feature["geometry"]["type"] != "Point" for feature in features):
        raise _UnsupportedInputError
    items = (item for feature in features for item in (feature.get("properties") or {}).items())
    return [*dict.fromkeys(name for name, value in items if isinstance(value, str))]


class _ChunkParser:
    """A parser that reuses the previous chunk's schema, and infers a new one only if that fails.

    Arrow allocates a full column for each key, so the keys are counted before any inference.
    """

    def __init__(self, string_properties: list[str]) -> None:
        self._string_properties = string_properties
        self._feature_dtype: pa.DataType | None = None
        self._keys: set[bytes] = set()

    def parse_chunk(self, chunk: memoryview) -> tuple[pa.Table, pa.Array]:
        text = b"".join([b'{"features":[', chunk, b"]}"])
        if self._feature_dtype is not None:
            with contextlib.suppress(pa.ArrowInvalid):
                return _split_features(_read_features(text, self._feature_dtype, "error"))
        self._keys.update(_OBJECT_KEY.findall(text))
        if len(self._keys) > MAX_COLUMNS:
            raise _UnsupportedInputError
        features = _read_with_inference(text, self._string_properties)
        self._feature_dtype = features.type
        return _split_features(features)


def _read_with_inference(text: bytes, string_properties: list[str]) -> pa.StructArray:
    """Parse `text`, inferring the dtypes of all properties but `string_properties`.

    Arrow would infer timestamps for some strings, and lose their UTC offsets.
    """
    geometry_dtype = pa.struct({"type": pa.string(), "coordinates": pa.list_(pa.float64())})
    properties_dtype = pa.struct(dict.fromkeys(string_properties, pa.string()))
    feature_dtype = pa.struct({"geometry": geometry_dtype, "properties": properties_dtype})
    features = _read_features(text, feature_dtype, "infer")
    property_fields = features.type.field("properties").type
    time_properties = [field.name for field in property_fields if pa.types.is_timestamp(field.type)]
    if time_properties:
        return _read_with_inference(text, [*string_properties, *time_properties])
    return features


def _read_features(
    text: bytes, feature_dtype: pa.DataType, unexpected_field_behavior: str
) -> pa.StructArray:
    table = pyarrow.json.read_json(
        pa.BufferReader(text),
        pyarrow.json.ReadOptions(use_threads=False, block_size=len(text) + 1),
        pyarrow.json.ParseOptions(
            explicit_schema=pa.schema({"features": pa.list_(feature_dtype)}),
            newlines_in_values=True,
            unexpected_field_behavior=unexpected_field_behavior,
        ),
    )
    features = table["features"].chunk(0).flatten()
    if table.shape != (1, 1) or features.null_count:
        raise _UnsupportedInputError
    return features


def _split_features(features: pa.StructArray) -> tuple[pa.Table, pa.Array]:
    """Split `features` into a table and WKB.

    The table has the column `id`, and then each property with a dot prefixed to its name.
    """
    members = dict(zip(features.type.names, features.flatten(), strict=True))
    columns = {"id": members.get("id", pa.nulls(len(features)))}
    properties = members["properties"]
    columns |= zip(
        (f".{name}" for name in properties.type.names), properties.flatten(), strict=True
    )
    if any(column.type not in _SCALAR_DTYPES for column in columns.values()):
        raise _UnsupportedInputError
    table = pa.table(columns)
    table.validate(full=True)
    return table, _encode_points(members["geometry"])


def _encode_points(geometries: pa.StructArray) -> pa.Array:
    valid_mask = to_numpy(geometries.is_valid())
    geometry_types, positions = geometries.drop_null().flatten()[:2]
    dimensions = pc.unique(positions.value_lengths()).to_pylist()
    flat_coordinates = to_numpy(positions.flatten())
    are_plain_points = (
        pc.unique(geometry_types).to_pylist() == ["Point"]
        and dimensions in ([2], [3])
        and np.isfinite(flat_coordinates).all()
    )
    if valid_mask.any() and not are_plain_points:
        raise _UnsupportedInputError
    coordinates = np.full((dimensions[0] if dimensions else 2, len(valid_mask)), np.nan)
    coordinates[:, valid_mask] = flat_coordinates.reshape(-1, len(coordinates)).T
    return points_to_wkb(*coordinates).chunk(0)


def _is_lossless(column: Column) -> bool:
    """Check that a float column has no NaN, and no integer that Arrow may have rounded."""
    return column.type != pa.float64() or is_all_true(pc.less(pc.abs(column), 2.0**53))
