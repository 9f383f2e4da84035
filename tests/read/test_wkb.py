"""The fast paths between WKB and Shapely objects, against Shapely's own conversion."""

import pyarrow as pa
import pytest
import shapely

from geodbscan.data.geometry import from_wkb
from geodbscan.data.wkb import shapes_to_wkb, wkb_to_shapes


@pytest.mark.parametrize(
    "wkt",
    [None, "POINT (3 -0)", "POINT EMPTY", "POINT Z (1 2 3)", "POINT M (1 2 3)", "POINT (inf 2)"],
)
def test_points_convert_as_in_shapely(wkt):
    shapes = shapely.from_wkt(["POINT (1 2)", wkt])
    wkb = shapes_to_wkb(shapes)
    assert wkb.to_pylist() == shapely.to_wkb(shapes, flavor="iso").tolist()
    assert shapely.to_wkt(wkb_to_shapes(wkb)).tolist() == shapely.to_wkt(shapes).tolist()


@pytest.mark.parametrize("byte_order", [0, 1])
@pytest.mark.parametrize(
    "wkt", ["LINESTRING (2 3, 4 5)", "LINESTRING EMPTY", "LINESTRING Z (2 3 1, 4 5 1)"]
)
def test_lines_are_stored_as_little_endian_iso_wkb(wkt, byte_order):
    shapes = shapely.from_wkt(["LINESTRING (0 0, 1 1, 2 0)", wkt])
    wkb = pa.chunked_array([shapely.to_wkb(shapes, byte_order=byte_order).tolist()])
    expected = [shapely.to_wkb(shape or None, flavor="iso", byte_order=1) for shape in shapes]
    assert from_wkb(wkb, False, None).stored_wkb.to_pylist() == expected
