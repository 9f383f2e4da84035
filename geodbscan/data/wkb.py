"""Vectorized encoding and decoding of well-known binary (WKB) points, and WKB type names."""

import struct
from collections.abc import Callable, Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import shapely

from ..runtime.garbage_collection import pause_garbage_collection
from .arrays import AnyArray, Float64Array
from .arrow import Column, is_all_true, to_numpy

_GEOMETRY_TYPES = (
    "Unknown", "Point", "LineString", "Polygon", "MultiPoint", "MultiLineString", "MultiPolygon",
    "GeometryCollection",
)  # fmt: skip
_CHUNK_SIZE = 4_000_000  # Keeps the 32-bit offsets of a binary array in range.
# The ISO type codes of XY, XYZ, XYM and XYZM points, each with its size in bytes.
_POINT_LAYOUTS = {(1, 21), (1001, 29), (2001, 29), (3001, 37)}
_LINESTRING_HEADER = struct.pack("<BI", 1, 2)


def _build_point_dtype(axis_count: int) -> np.dtype[np.void]:
    """Build the structured dtype of a little-endian WKB point."""
    return np.dtype([("byte_order", "u1"), ("type_code", "<u4"), ("axes", "<f8", axis_count)])


def points_to_wkb(*axes: Float64Array, type_code: int = 0) -> Column:
    """Encode points as WKB, with null where x or y is not finite.

    `axes` are x, y and optionally z, or else the axes that the ISO `type_code` specifies.
    """
    chunks = []
    for start in range(0, len(axes[0]), _CHUNK_SIZE):
        chunk_axes = [axis[start : start + _CHUNK_SIZE] for axis in axes]
        is_valid = np.isfinite(chunk_axes[0]) & np.isfinite(chunk_axes[1])
        records = np.empty(len(is_valid), _build_point_dtype(len(axes)))
        records["byte_order"] = 1
        records["type_code"] = type_code or (1 if len(axes) == 2 else 1001)
        for index, axis in enumerate(chunk_axes):
            records["axes"][:, index] = axis
        offsets = np.arange(len(records) + 1, dtype=np.int32) * records.itemsize
        buffers = (np.packbits(is_valid, bitorder="little"), offsets, records.view(np.uint8))
        chunks.append(
            pa.Array.from_buffers(pa.binary(), len(records), [*map(pa.py_buffer, buffers)])
        )
    return pa.chunked_array(chunks, pa.binary())


def get_binary_buffers(chunk: pa.Array) -> tuple[AnyArray, AnyArray]:
    """Get zero-copy views of the value offsets and the data bytes of a binary array."""
    _, offset_buffer, data_buffer = chunk.buffers()
    offset_dtype = np.int64 if pa.types.is_large_binary(chunk.type) else np.int32
    offsets = np.frombuffer(offset_buffer, offset_dtype, chunk.offset + len(chunk) + 1)
    return offsets[chunk.offset :], np.frombuffer(data_buffer, np.uint8)


def decode_wkb_points(wkb: Column) -> tuple[Float64Array, int] | None:
    """Decode `wkb` into coordinates with shape (axes, rows) and the ISO type code.

    Null rows become NaN. Return None unless all other rows are little-endian points of one type.
    """
    coordinate_chunks = []
    layouts = set()
    for chunk in (wkb.drop_null() if wkb.null_count else wkb).chunks:
        if not len(chunk):
            continue
        offsets, data = get_binary_buffers(chunk)
        record_size = int(offsets[1] - offsets[0])
        if record_size not in (21, 29, 37) or (np.diff(offsets) != record_size).any():
            return None
        records = data[offsets[0] : offsets[-1]].view(_build_point_dtype(record_size // 8))
        # The first four bytes cover the byte order and the significant bytes of the type code.
        headers = np.ndarray(len(records), "<u4", records, strides=[record_size])
        if records["byte_order"][0] != 1 or (headers != headers[0]).any():
            return None
        layouts.add((int(records["type_code"][0]), record_size))
        coordinate_chunks.append(records["axes"].T)
    if len(layouts) != 1 or not layouts <= _POINT_LAYOUTS:
        return None
    coordinates = np.empty((len(coordinate_chunks[0]), len(wkb) - wkb.null_count))
    np.concatenate(coordinate_chunks, axis=1, out=coordinates)
    if wkb.null_count:
        valid_coordinates = coordinates
        coordinates = np.full((len(valid_coordinates), len(wkb)), np.nan)
        coordinates[:, wkb.is_valid().to_numpy()] = valid_coordinates
    type_code, _ = layouts.pop()
    return coordinates, type_code


def shapes_to_wkb(shapes: AnyArray) -> Column:
    """Encode Shapely objects as ISO WKB, with null for None."""
    if (shapely.get_type_id(shapes) == 0).all():
        coordinates = shapely.get_coordinates(shapes)  # It omits empty points.
        is_plain = len(coordinates) == len(shapes) and np.isfinite(coordinates).all()
        if is_plain and (shapely.get_coordinate_dimension(shapes) == 2).all():
            return points_to_wkb(*coordinates.T)
    return pa.chunked_array([pa.array(shapely.to_wkb(shapes, flavor="iso"), pa.large_binary())])


def wkb_to_shapes(wkb: Column) -> AnyArray:
    """Decode valid `wkb` into Shapely objects, with None for null."""
    points = None if wkb.null_count else decode_wkb_points(pa.chunked_array(wkb))
    with pause_garbage_collection():
        if points and points[1] == 1 and not np.isnan(points[0]).any():  # NaN encodes EMPTY.
            return np.asarray(shapely.points(points[0].T))
        return np.asarray(shapely.from_wkb(to_numpy(wkb)))


def is_plain_linework(wkb: Column, shapes: AnyArray) -> bool:
    """Check that `wkb` is exactly the little-endian XY LineStrings `shapes`, none of them empty."""
    vertex_counts = shapely.get_num_coordinates(shapes)
    return bool(
        not wkb.null_count
        and is_all_true(pc.starts_with(wkb, _LINESTRING_HEADER))
        and np.array_equal(pc.binary_length(wkb), 9 + 16 * vertex_counts)
        and vertex_counts.all()
    )


def get_geometry_type_name(type_code: int) -> str:
    """Get pyogrio's name for the ISO `type_code`.

    >>> get_geometry_type_name(1), get_geometry_type_name(1006), get_geometry_type_name(3001)
    ('Point', 'MultiPolygon Z', 'Measured 3D Point')
    """
    name = _GEOMETRY_TYPES[type_code % 1000]
    if type_code == 2001:
        return "PointM"
    if name == "Unknown":
        return name
    return (name, f"{name} Z", f"Measured {name}", f"Measured 3D {name}")[type_code // 1000]


def _find_xy_offsets(wkb: bytes) -> Iterator[int]:
    """Yield the byte offset of each vertex in little-endian ISO `wkb`."""
    offset = 0
    while offset < len(wkb):  # The parts of a collection follow its header.
        dimension_code, type_code = divmod(struct.unpack_from("<I", wkb, offset + 1)[0], 1000)
        stride = 8 * (2, 3, 3, 4)[dimension_code]
        offset += 5
        path_count = 1
        if type_code > 2:
            path_count = struct.unpack_from("<I", wkb, offset)[0] if type_code == 3 else 0
            offset += 4
        for _ in range(path_count):
            vertex_count = 1
            if type_code > 1:
                vertex_count = struct.unpack_from("<I", wkb, offset)[0]
                offset += 4
            yield from range(offset, offset + vertex_count * stride, stride)
            offset += vertex_count * stride


def transform_xy(shapes: AnyArray, transform: Callable[[Float64Array], Float64Array]) -> AnyArray:
    """Apply `transform` to the x and y of all vertices, with shape (2, n). Preserve Z and M.

    Shapely's own `transform` drops M, so with any M the coordinates are replaced in the WKB.
    """
    if not shapely.has_m(shapes).any():

        def transform_vertices(vertices: Float64Array) -> Float64Array:
            return np.column_stack([*transform(vertices[:, :2].T.copy()), vertices[:, 2:]])

        return np.asarray(shapely.transform(shapes, transform_vertices, include_z=None))
    is_present = ~shapely.is_missing(shapes)
    blobs = shapely.to_wkb(shapes[is_present], byte_order=1, flavor="iso")
    content = b"".join(blobs)
    byte_indices = np.fromiter(_find_xy_offsets(content), np.int64)[:, None] + np.arange(16)
    buffer = np.frombuffer(content, np.uint8).copy()
    xy = transform(buffer[byte_indices].view("<f8").T.copy())
    buffer[byte_indices] = np.ascontiguousarray(xy.T, "<f8").view(np.uint8)
    parts = np.split(buffer, np.cumsum([len(blob) for blob in blobs])[:-1])
    transformed = shapes.copy()
    transformed[is_present] = shapely.from_wkb([part.tobytes() for part in parts])
    return transformed
