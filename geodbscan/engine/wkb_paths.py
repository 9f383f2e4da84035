"""A parser from WKB to flat arrays, ten times as fast as creating an object for each ring."""

from typing import NamedTuple

import numpy as np

from ..data.arrays import Float64Array, Int32Array, Int64Array, UInt8Array
from .jit import inline_kernel, kernel, to_int64
from .simd import read_double

# Values of `Paths.type_codes`. That of a ring is the number of its polygon, starting at 1.
POINT_TYPE_CODE = -1
LINE_TYPE_CODE = 0


class Paths(NamedTuple):
    """Points, lines and rings. Path `p` has the vertices `starts[p]:starts[p + 1]`."""

    x: Float64Array
    y: Float64Array
    starts: Int64Array
    rows: Int32Array  # Per path, ascending: the index of its geometry.
    type_codes: Int32Array  # Per path.


def read_paths(wkb: UInt8Array, offsets: Int64Array) -> Paths:
    """Parse little-endian ISO WKB, where geometry `g` is `wkb[offsets[g] : offsets[g + 1]]`."""
    capacity = int(offsets[-1] - offsets[0]) // 16 + 1
    x, y = np.empty((2, capacity))
    starts = np.zeros(capacity, np.int64)
    rows = np.empty(capacity, np.int32)
    type_codes = np.empty(capacity, np.int32)
    path_count = _parse_wkb(wkb, offsets, Paths(x, y, starts, rows, type_codes))
    vertex_count = starts[path_count]
    return Paths(
        x[:vertex_count],
        y[:vertex_count],
        starts[: path_count + 1],
        rows[:path_count],
        type_codes[:path_count],
    )


@inline_kernel
def _read_uint32(wkb: UInt8Array, offset: int) -> int:
    return (
        to_int64(wkb[offset])
        | to_int64(wkb[offset + 1]) << 8
        | to_int64(wkb[offset + 2]) << 16
        | to_int64(wkb[offset + 3]) << 24
    )


@kernel
def _parse_wkb(wkb: UInt8Array, offsets: Int64Array, paths: Paths) -> int:
    """Write the non-empty paths into `paths`, and return their count.

    The parts of a collection directly follow its header, so no recursion is needed.
    """
    path_count = 0
    vertex = 0
    polygon_count = 0
    for row in range(len(offsets) - 1):
        offset = offsets[row]
        while offset < offsets[row + 1]:
            wkb_type = _read_uint32(wkb, offset + 1)
            base_type = wkb_type % 1000  # 1: point, 2: line, 3: polygon, higher: a collection.
            stride = 8 * (2 + (wkb_type // 1000 + 1) // 2)
            offset += 5
            part_count = 1 if base_type < 3 else _read_uint32(wkb, offset) if base_type == 3 else 0
            offset += 4 * (base_type > 2)
            polygon_count += base_type == 3
            for _ in range(part_count):
                vertex_count = 1 if base_type == 1 else _read_uint32(wkb, offset)
                offset += 4 * (base_type > 1)
                for _ in range(vertex_count):
                    x, y = read_double(wkb, offset), read_double(wkb, offset + 8)
                    paths.x[vertex], paths.y[vertex] = x, y
                    # An empty point has NaN coordinates.
                    vertex += not np.isnan(paths.x[vertex] + paths.y[vertex])
                    offset += stride
                if vertex > paths.starts[path_count]:
                    paths.rows[path_count] = row
                    paths.type_codes[path_count] = (
                        POINT_TYPE_CODE
                        if base_type == 1
                        else LINE_TYPE_CODE
                        if base_type == 2
                        else polygon_count
                    )
                    path_count += 1
                    paths.starts[path_count] = vertex
    return path_count
