"""MapInfo, GML, SpatiaLite, old workbooks, TopoJSON, bzip2 and OpenStreetMap's places."""

import bz2
import json
import sqlite3
from contextlib import closing

import numpy as np
import pyogrio
import pytest
import shapely
import xlwt

import geodbscan
from geodbscan.errors import AmbiguousInputError, DataError
from tests.factories import make_point_frame, read_input
from tests.read.formats.test_osm import write_extract

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

ROW_COUNT = 300
LON, LAT = np.random.default_rng(0).uniform((13, 52), (14, 53), (ROW_COUNT, 2)).round(5).T
NAMES = [f"Straße {number}" for number in range(ROW_COUNT)]
CODES = [f"{number:04}" for number in range(ROW_COUNT)]
ROWS = list(zip(LON.tolist(), LAT.tolist(), NAMES, CODES, strict=True))
FILE_NAMES = (
    "a.tab", "a.mif", "a.gml", "a.sqlite", "a.ods", "a.xls", "a.topojson", "a.csv.bz2", "a.osm",
    "a.json",
)  # fmt: skip


def write_sites(path):
    frame = make_point_frame(LON, LAT, name=NAMES, code=CODES)
    table = frame.drop(columns="geometry").assign(lon=LON, lat=LAT)
    match path.suffix:
        case ".tab" | ".mif":
            options = {"ENCODING": "CP1252"}
            pyogrio.write_dataframe(frame, path, driver="MapInfo File", dataset_options=options)
        case ".gml" | ".sqlite":
            frame.to_file(path, driver={".gml": "GML", ".sqlite": "SQLite"}[path.suffix])
        case ".ods":
            pyogrio.write_dataframe(table, path, driver="ODS")
        case ".xls":
            workbook = xlwt.Workbook()
            sheet = workbook.add_sheet("sites")
            for row_index, row in enumerate([("lon", "lat", "name", "code"), *ROWS]):
                for column_index, value in enumerate(row):
                    sheet.write(row_index, column_index, value)
            workbook.save(path)
        case ".bz2":
            content = table.to_csv(index=False).encode()
            path.write_bytes(bz2.compress(content[:999]) + bz2.compress(content[999:]))
        case ".topojson":
            points = [
                {
                    "type": "Point",
                    "coordinates": [round((x - 13) * 1e5), round((y - 52) * 1e5)],
                    "properties": {"name": name, "code": code},
                }
                for x, y, name, code in ROWS
            ]
            objects = {"sites": {"type": "GeometryCollection", "geometries": points}}
            transform = {"scale": [1e-5, 1e-5], "translate": [13, 52]}
            topology = {"type": "Topology", "arcs": [], "objects": objects, "transform": transform}
            path.write_text(json.dumps(topology))
        case ".osm":
            nodes = "".join(
                f'<node id="{int(code) + 1}" lon="{x}" lat="{y}"><tag k="shop" v="{code}"/>'
                f'<tag k="name" v="{name}"/></node>'
                for x, y, name, code in ROWS
            )
            path.write_text(f'<osm version="0.6">{nodes}</osm>', "utf-8")
        case ".json":
            elements = [
                {
                    "type": "node",
                    "id": code,
                    "lon": x,
                    "lat": y,
                    "tags": {"name": name, "shop": code},
                }
                for x, y, name, code in ROWS
            ]
            path.write_text(json.dumps({"version": 0.6, "elements": elements}))
    return path


@pytest.mark.parametrize("name", FILE_NAMES)
def test_rows_are_read_whole_and_nothing_is_written(tmp_path, name):
    path = write_sites(tmp_path / name)
    files = sorted(tmp_path.iterdir())
    layer = read_input(path)
    np.testing.assert_allclose(layer.lonlat[:2], [LON, LAT], atol=1e-6)
    columns = layer.attributes.to_pydict()
    assert columns["name"] == NAMES
    assert (columns.get("code") or columns["shop"]) == CODES
    assert not {"lowerCorner", "id"} & columns.keys()
    assert sorted(tmp_path.iterdir()) == files


@pytest.mark.parametrize("name", FILE_NAMES)
def test_truncated_file_is_refused(tmp_path, name):
    path = write_sites(tmp_path / name)
    for part in sorted(tmp_path.iterdir()):
        content = part.read_bytes()
        for fraction in (0.3, 0.6, 0.9) * (part.suffix not in (".xsd", ".tab")):
            part.write_bytes(content[: int(fraction * len(content))])
            with pytest.raises(DataError, match=name.removesuffix(".bz2")):
                read_input(path)
        part.write_bytes(content)


def test_mapinfo_opens_by_any_part_and_skips_deleted_rows(tmp_path):
    write_sites(tmp_path / "a.tab")
    content = bytearray((tmp_path / "a.dat").read_bytes())
    content[int.from_bytes(content[8:10], "little")] = ord("*")
    (tmp_path / "a.dat").write_bytes(content)
    (tmp_path / "a.id").write_bytes(bytes(4) + (tmp_path / "a.id").read_bytes()[4:])
    assert read_input(tmp_path / "a.map").attributes["name"].to_pylist() == NAMES[1:]
    (tmp_path / "a.id").unlink()
    with pytest.raises(DataError, match=r"needs a\.id beside it"):
        read_input(tmp_path / "a.tab")


def test_links_to_other_files_are_refused(tmp_path):
    write_sites(tmp_path / "a.tab")
    (tmp_path / "view.tab").write_text(
        '!Table\nOpen Table "a" Hide\nCreate View v As Select * From a'
    )
    with pytest.raises(DataError, match="view, raster or link"):
        read_input(tmp_path / "view.tab")
    with closing(sqlite3.connect(write_sites(tmp_path / "a.sqlite"))) as database, database:
        definition = "CREATE VIRTUAL TABLE v USING VirtualOGR('a.tab')"
        database.execute("PRAGMA writable_schema = ON")
        database.execute("INSERT INTO sqlite_master VALUES ('table', 'v', 'v', 0, ?)", [definition])
    with pytest.raises(DataError, match="link to other files"):
        read_input(tmp_path / "a.sqlite")


def test_no_schema_or_crs_is_fetched(tmp_path, recording_server):
    url = f"{recording_server.url}/a?SERVICE=WFS&amp;REQUEST=DescribeFeatureType"
    path = write_sites(tmp_path / "a.gml")
    text = path.read_text("utf-8").replace("a.xsd", f"{url}&amp;TYPENAME=a")
    path.write_text(text.replace("<ogr:name>", f'<ogr:name href="{url}">'), "utf-8")
    path.with_suffix(".xsd").write_text(f'<schema><include schemaLocation="{url}"/></schema>')
    assert len(read_input(path)) == ROW_COUNT
    path = write_sites(tmp_path / "a.topojson")
    link = {"crs": {"type": "link", "properties": {"href": url}}}
    path.write_text(json.dumps(json.loads(path.read_text()) | link))
    assert len(read_input(path, crs="EPSG:4326")) == ROW_COUNT
    assert recording_server.requests == []


def test_extract_asks_for_layer_and_network_takes_roads(tmp_path):
    nodes = {1: (24, 60), 2: (24.002, 60), 3: (24.002, 60.002), 4: (24, 60.002)}
    ways = {1: ([1, 2, 3, 4, 1], {"amenity": "school"}), 2: ([1, 2], {"highway": "path"})}
    path = write_extract(tmp_path / "a.osm.pbf", nodes, ways, ways_first=True)
    with pytest.raises(AmbiguousInputError, match="places, roads"):
        read_input(path)
    (school,) = read_input(path, layer="places").to_shapes()
    assert school.equals_exact(shapely.Point(24.001, 60.001), 1e-9)
    rows = make_point_frame([24.001] * 5, [60] * 5)
    assert len(geodbscan.cluster(rows, eps=9, network=path).clusters) == 1


def test_overpass_way_takes_center_from_any_output_form(tmp_path):
    tags = {"amenity": "school"}
    bounds = {"minlon": 1, "minlat": 2, "maxlon": 3, "maxlat": 4}
    elements = [
        {"type": "way", "id": 1, "tags": tags, "center": {"lon": 2, "lat": 3}},
        {"type": "way", "id": 2, "tags": tags, "bounds": bounds},
        {"type": "way", "id": 3, "tags": tags, "nodes": [8, 9]},
        {"type": "node", "id": 8, "lon": 1, "lat": 2},
        {"type": "node", "id": 9, "lon": 3, "lat": 4},
    ]
    document = {"version": 0.6, "elements": elements, "remark": "Query timed out"}
    (tmp_path / "a.json").write_text(json.dumps(document))
    layer = read_input(tmp_path / "a.json")
    assert np.transpose(layer.lonlat[:2]).tolist() == [[2, 3]] * 3
    assert "Query timed out" in layer.notices[-1]


def test_topojson_feature_without_geometry_is_reported(tmp_path):
    path = write_sites(tmp_path / "a.topojson")
    path.write_text(path.read_text().replace('"Point"', "null", 2))
    assert read_input(path).notices == ["Left out 2 features without a known geometry type."]
