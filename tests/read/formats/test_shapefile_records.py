"""The vectorized shapefile reader against GDAL, on regular and on odd records."""

import struct

import geopandas as gpd
import pytest
import shapely
from hypothesis import given, settings
from hypothesis import strategies as st

from geodbscan.read.formats import shapefile
from geodbscan.runtime import Progress
from geodbscan.settings import ReadOptions

# By field descriptor (type, width, decimals): the regular cells, and then the odd ones.
CELLS = {
    (b"C", 9, 0): (
        [b"", b"a", b"  a b", b"caf\xe9", b"\xc3\xa9", b"a\0b", b"\0" * 9, b"\ta\t", b"*" * 9],
        [],
    ),
    (b"N", 9, 0): (
        [b"", b"       12", b"-7", b"007", b"*" * 9, b"\0" * 9],
        [b"1.5", b"+5", b"0x1F", b"1 2", b"-", b"1e3", b"abc"],
    ),
    (b"N", 18, 0): ([b"", b"999999999999999999", b"   -3"], [b"1,5", b"12."]),
    (b"N", 20, 0): ([b"", b"12345678901234567890"], [b"-"]),
    (b"N", 24, 15): (
        [b"", b"      19.230000000000001", b"-0.0", b"1.5E+10", b".5", b"*" * 24, b"1e-320"],
        [b"1,5", b"nan", b"inf", b".", b"1.#INF", b"1e", b"1.5D2"],
    ),
    (b"F", 12, 3): ([b"", b"1.250e+002"], [b"--1"]),
    (b"D", 8, 0): (
        [b"", b"20240229", b"00000000", b"18540831"],
        [b"20230229", b"0", b"2024", b"00010101", b"20241301", b"1/2/2024", b"********"],
    ),
}  # fmt: skip


def write_shapefile(directory, columns, shapes):
    """Write `shapes` with a .dbf that has exactly the cells of `columns`, by descriptor."""
    path = directory / "layer.shp"
    gpd.GeoDataFrame(geometry=shapes, crs=4326).to_file(path)
    path.with_suffix(".cpg").write_text("ISO-8859-1")
    row_size = 1 + sum(width for _, width, _ in columns)
    content = struct.pack("<4BIHH20x", 3, 0, 1, 1, len(shapes), 33 + 32 * len(columns), row_size)
    for index, descriptor in enumerate(columns):
        content += struct.pack("<11sc4xBB14x", b"field%d" % index, *descriptor)
    content += b"\r"
    for row in range(len(shapes)):
        content += b" " + b"".join(cells[row].ljust(key[1]) for key, cells in columns.items())
    path.with_suffix(".dbf").write_bytes(content)
    return path


def assert_equal_to_gdal(path, is_regular):
    def read_layer():
        (layer,) = shapefile.read_shapefile(path, ReadOptions(), Progress())
        return layer.attributes.schema, repr(layer.attributes.to_pylist()), layer.wkb.to_pylist()

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(shapefile, "_read_regular_records", lambda *arguments: None)
        expected = read_layer()
    with pytest.MonkeyPatch.context() as patch:
        if is_regular:
            patch.delattr(shapefile, "read_ogr_layer")
        assert read_layer() == expected


@settings(max_examples=25)
@given(st.data())
def test_regular_records_are_read_without_gdal(tmp_path_factory, data):
    columns = {
        descriptor: data.draw(st.lists(st.sampled_from(regular_cells), min_size=4, max_size=4))
        for descriptor, (regular_cells, _) in CELLS.items()
    }
    shapes = shapely.points([[8.5, 47.1], [-0.0, 0], [180, -90], [1e-9, 2]])
    assert_equal_to_gdal(write_shapefile(tmp_path_factory.mktemp("shp"), columns, shapes), True)


@pytest.mark.parametrize(
    ("descriptor", "cell"),
    [(descriptor, cell) for descriptor, (_, odd_cells) in CELLS.items() for cell in odd_cells],
)
def test_odd_cell_has_the_value_that_gdal_gives_it(tmp_path, descriptor, cell):
    columns = {descriptor: [CELLS[descriptor][0][1], cell]}
    assert_equal_to_gdal(write_shapefile(tmp_path, columns, shapely.points([[0, 0]] * 2)), False)


@pytest.mark.parametrize("wkt", [None, "POINT Z (1 2 3)"])
def test_irregular_shapes_keep_their_attributes(tmp_path, wkt):
    shapes = shapely.from_wkt([wkt, "POINT (4 5)"])
    assert_equal_to_gdal(write_shapefile(tmp_path, {(b"C", 9, 0): [b"a", b"b"]}, shapes), False)


def test_shapes_follow_the_order_of_the_index(tmp_path):
    path = write_shapefile(tmp_path, {(b"C", 9, 0): [b"a", b"b"]}, shapely.points([[0, 0], [1, 1]]))
    index = path.with_suffix(".shx").read_bytes()
    path.with_suffix(".shx").write_bytes(index[:100] + index[108:] + index[100:108])
    assert_equal_to_gdal(path, False)
