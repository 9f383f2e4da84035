"""Edge cases of the input formats, each as a generated file and as an external test file."""

import contextlib
import json
import sqlite3
import zipfile
from typing import NamedTuple

import duckdb
import geopandas as gpd
import numpy as np
import pytest
import shapely

import geodbscan
from geodbscan.errors import format_user_error
from geodbscan.formatting import format_as_flag
from tests.factories import make_point_frame, read_input


class ReadCase(NamedTuple):
    content: object  # Text, bytes, or a function that writes to a path.
    options: dict = {}  # noqa: RUF012
    expected_values: dict = {}  # noqa: RUF012 - by column, a value that the export must contain.
    expected_summary: dict = {}  # noqa: RUF012 - a subset, with `x` for the first longitude.
    message: str = ""  # A substring of the error or of a notice.


def make_geojson(*members):
    rows = [{"type": "Feature", "properties": {}} | member for member in members]
    return json.dumps({"type": "FeatureCollection", "features": rows})


def make_kml(body):
    return f'<kml xmlns="urn:kml" xmlns:gx="urn:gx"><Document>{body}</Document></kml>'


def make_shapefile_writer(text, encoding, cpg=None, language_id=0):
    def write_file(path):
        make_point_frame([10], [50], name=[text.encode(encoding).decode("latin-1")]).to_file(
            path, encoding="latin1"
        )
        dbf = bytearray(path.with_suffix(".dbf").read_bytes())
        dbf[29] = language_id
        path.with_suffix(".dbf").write_bytes(dbf)
        path.with_suffix(".cpg").write_text(cpg or "")

    return write_file


def make_zip_writer(**members):
    def write_file(path):
        with zipfile.ZipFile(path, "w") as archive:
            for name, text in members.items():
                archive.writestr(name.replace("_", "."), text)

    return write_file


def make_crs_writer(crs, x=(0, 10), y=(0, 0)):
    return lambda path: make_point_frame(x, y, crs).to_file(path)


def write_microsecond_geopackage(path):
    make_point_frame([10], [50], t=np.array(["2020-01-01"], "M8[ms]")).to_file(
        path, SPATIAL_INDEX="NO"
    )
    with contextlib.closing(sqlite3.connect(path)) as database, database:
        database.execute("UPDATE microseconds SET t = '2020-01-01T10:00:00.123456Z'")


def write_zip_with_gdb_and_csv(path):
    for layer, row_count in (("a", 2), ("b", 6)):
        make_point_frame([10] * row_count, [50] * row_count).to_file(
            path.with_name("m.gdb"), driver="OpenFileGDB", layer=layer
        )
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("fields.csv", "name,meaning\nn,a count\n")
        for member_path in path.with_name("m.gdb").iterdir():
            archive.write(member_path, f"m.gdb/{member_path.name}")


def write_two_geometry_parquet(path):
    make_point_frame([10], [50]).assign(
        second=gpd.GeoSeries([shapely.Point(11, 51)], crs=4326)
    ).to_parquet(path)


def write_native_geometry_parquet(path):
    query = "SELECT 'POINT (10 50)'::GEOMETRY AS geom"
    duckdb.sql(f"COPY ({query}) TO '{path}' (GEOPARQUET_VERSION 'NONE')")


KML_POINT = "<Point><coordinates>10,50</coordinates></Point>"
KML_FIELDS = {"Timestamp": "31/01/2024 10:00", "end": "1706695200", "Visibility": "2.5"}
KML_DATA = "".join(
    f'<Data name="{name}"><value>{value}</value></Data>' for name, value in KML_FIELDS.items()
)
KML_TRACK_POINTS = "<when>2021-05-04T10:00:00Z</when>" * 6 + "<gx:coord>10.5 50 0</gx:coord>" * 6
FIRES_CSV = "lat,lon,acq_date,acq_time\n" + "50,10,2021-05-04,0405\n50,10,2021-05-04,1830\n" * 3
PLANAR = {"metric": "planar"}
FIRST_X_10_5 = {"x": 10.5}

CASES = {
    "stray_quotes.tsv": ReadCase(
        'lon\tlat\tv\n1\t2\t"Old mill\n' + "1\t2\ta\n" * 8 + '1\t2\tpipe 12"\n',
        expected_summary={"rows": 10},
    ),
    "ditto.csv": ReadCase('lon,lat,v\n1,2,Oak\n1,2,"\n1,2,Elm\n1,2,"\n', message="line 3 of"),
    "leading_quote.tsv": ReadCase(
        'lon\tlat\tlocality\n1\t2\t"Big" Lake\n', expected_values={"locality": '"Big" Lake'}
    ),
    "comma_in_other_column.tsv": ReadCase(
        "lon\tlat\tv\tmag\n1.5\t2\t4,12\t1.250\n", expected_values={"mag": 1.25}
    ),
    "route_lists.csv": ReadCase(
        'lon,lat,routes\n1.5,2,"1,10"\n1.5,2,7\n', expected_values={"routes": "1,10"}
    ),
    "codes.csv": ReadCase(
        "lon,lat,plot\n1,2,1.1\n1,2,1.10\n1,2,1.2\n1,2,1.20\n",
        {"group": "plot"},
        {"plot": "1.10"},
        {"clusters": 4},
    ),
    "one_accent.csv": ReadCase(
        ("lon,lat,s\n" + "1,2,High St\n" * 50 + "1,2,Peña\n").encode("cp1252"),
        expected_values={"s": "Peña"},
        message="seems to be in",
    ),
    "ldid_1f_P.shp": ReadCase(
        make_shapefile_writer("Plzeň", "cp852", language_id=0x1F), expected_values={"name": "Plzeň"}
    ),
    "hhmm_as_year.csv": ReadCase(FIRES_CSV, {"time": "acq_time"}, message="--time-of-day"),
    "mdy_digits.csv": ReadCase(
        "lat,lon,date\n1,2,10132019\n", {"time": "date"}, message="2019-10-13"
    ),
    "date_and_time.csv": ReadCase(
        FIRES_CSV,
        {"time": "acq_date", "time_of_day": "acq_time", "time_eps": "1h", "min_samples": 3},
        expected_summary={"clusters": 2},
    ),
    "placeholder.csv": ReadCase(
        "Lat,Long\n50,10\n" + "-1,-1\n" * 8, expected_summary={"skipped": 8}, message="-1, -1"
    ),
    "overlay.kml": ReadCase(
        make_kml(
            "<GroundOverlay><LatLonBox><north>5</north></LatLonBox></GroundOverlay>"
            f"<Placemark>{KML_POINT}</Placemark><Folder><Placemark><name>p1</name>{KML_POINT}</Placemark></Folder>"
        ),
        expected_values={"Name": "p1"},
        expected_summary={"rows": 2, "skipped": 0},
    ),
    "reserved_names.kml": ReadCase(
        make_kml(
            f"<Placemark><name>p0</name><ExtendedData>{KML_DATA}</ExtendedData>{KML_POINT}</Placemark>"
        ),
        expected_values=KML_FIELDS | {"Name": "p0"},
    ),
    "four_numbers.geojson": ReadCase(
        make_geojson(
            {"geometry": {"type": "LineString", "coordinates": [[1, 2, 3, 4], [2, 2, 3, 5]]}},
            {"geometry": {"type": "MultiPoint", "coordinates": [[1, 2, 3, 4]]}},
            {
                "geometry": {
                    "type": "Polygon",
                    "coordinates": [[[1, 2, 3, 4], [2, 2, 3, 4], [2, 3, 3, 4]]],
                }
            },
        ),
        expected_summary={"skipped": 0},
        message="fourth number",
    ),
    "two_geometries.parquet": ReadCase(
        write_two_geometry_parquet, expected_values={"second": "POINT (11 51)"}
    ),
    "microseconds.gpkg": ReadCase(
        write_microsecond_geopackage,
        {"where": "t > '2020-01-01 10:00:00.1234'"},
        {"t": "2020-01-01T10:00:00.123456Z"},
    ),
    "engineering_crs.gpkg": ReadCase(
        make_crs_writer('LOCAL_CS["Mine grid",UNIT["metre",1]]'),
        PLANAR,
        expected_summary={"crs": "Mine grid"},
    ),
    "bng_seam.gpkg": ReadCase(
        make_crs_writer(27700, 682_074 + 2 * np.arange(20), [3e5] * 20),
        {"eps": 50},
        expected_summary={"clusters": 1},
    ),
    "txt_and_csv.zip": ReadCase(
        make_zip_writer(
            occurrence_txt="decimalLatitude\tdecimalLongitude\n50\t10\n",
            stations_csv="lon,lat\n1,2\n",
        ),
        {"layer": "occurrence"},
        {"decimalLatitude": 50},
    ),
    "r_rownames.csv": ReadCase(
        '"","name","n","reclat","reclong"\n"1","s0",0,50.25,10.5\n"2","s1",0,50.25,10.5\n',
        {"x": "column_5", "y": "column_4"},
        {"reclat": 50.25},
        FIRST_X_10_5,
    ),
    "records.json": ReadCase('[{"lat": "50", "lon": "10.5"}]', expected_summary=FIRST_X_10_5),
    "esri.json": ReadCase(
        '{"geometryType": "esriGeometryPoint", "spatialReference": {"wkid": 4326}, '
        '"fields": [{"name": "n", "type": "esriFieldTypeInteger"}], '
        '"features": [{"attributes": {"n": 1}, "geometry": {"x": 10.5, "y": 50}}]}',
        expected_values={"n": 1},
        expected_summary=FIRST_X_10_5,
    ),
    "surrogate.geojson": ReadCase(
        make_geojson(
            {
                "properties": {"t": "cut \ud83d"},
                "geometry": {"type": "Point", "coordinates": [1, 2]},
            }
        ),
        expected_values={"t": "cut \ufffd"},
    ),
    "empty_object.geojson": ReadCase(
        make_geojson({"geometry": {"type": "Point", "coordinates": [1, 2]}}, {"geometry": {}}),
        expected_summary={"rows": 2, "skipped": 1},
    ),
    "track.kml": ReadCase(
        make_kml(f"<Placemark><gx:Track>{KML_TRACK_POINTS}</gx:Track></Placemark>"),
        {"time": "timestamp", "time_eps": "1h"},
        expected_summary={"rows": 6, "skipped": 0},
    ),
    "ride.gpx": ReadCase(
        '<gpx version="1.1"><trk><trkseg>'
        + '<trkpt lat="50" lon="10.5"/>' * 6
        + "</trkseg></trk></gpx>",
        expected_summary={"rows": 6},
    ),
    "feed.zip": ReadCase(
        make_zip_writer(stops_txt="stop_lat,stop_lon\n50,10.5\n", routes_txt="id,name\n1,a\n2,b\n"),
        expected_summary=FIRST_X_10_5,
    ),
    "gdb_and_csv.zip": ReadCase(
        write_zip_with_gdb_and_csv, {"layer": "b"}, expected_summary={"rows": 6}
    ),
    "glued_names.csv": ReadCase(
        "INTPTLAT,INTPTLONG\n+50.25,+010.5\n", expected_summary=FIRST_X_10_5
    ),
    "hemi_names.csv": ReadCase(
        "LATITUDE N/S,LONGITUDE E/W\n50.25N,10.5W\n", expected_summary={"x": -10.5}
    ),
    "x_lon.csv": ReadCase("id | x_lon | y_lat\na | 10.5 | 50\n", expected_summary=FIRST_X_10_5),
    "pair_column.csv": ReadCase(
        'name;place\na;50.25,10.5\nb;"1 High St\n(50.25, 10.5)"\n',
        expected_summary=FIRST_X_10_5 | {"skipped": 0},
    ),
    "dms.csv": ReadCase(
        "lat,lon\n50°15'00\"N,10°30'00\"E\n50 15 0 N,W 10°30.0′\n",
        expected_summary=FIRST_X_10_5 | {"skipped": 0},
    ),
    "units_row.csv": ReadCase(
        "lon,lat,v\ndegrees_east,degrees_north,m\n1,2,3\n1,2,4\n",
        expected_values={"v": 3},
        expected_summary={"rows": 2},
    ),
    "old_years.csv": ReadCase(
        "lat,lon,YEAR\n1,2,-250\n1,2,365\n1,2,1995\n",
        {"time": "YEAR", "time_eps": "1d"},
        expected_summary={"skipped": 0},
    ),
    "partial_dates.csv": ReadCase(
        "lat,lon,eventDate\n1,2,1994\n1,2,2001-04\n1,2,2001-04-02\n",
        {"time": "eventDate", "time_eps": "1d"},
        expected_summary={"skipped": 0},
        message="only a year or a month",
    ),
    "cpg_ISO88591.shp": ReadCase(
        make_shapefile_writer("Zürich", "latin-1", "ISO 88591"), expected_values={"name": "Zürich"}
    ),
    "cpg_SJIS.shp": ReadCase(
        make_shapefile_writer("東京①髙", "cp932", "SJIS"), expected_values={"name": "東京①髙"}
    ),
    "native_geometry.parquet": ReadCase(write_native_geometry_parquet, expected_summary={"x": 10}),
    "mars.gpkg": ReadCase(
        make_crs_writer("IAU_2015:49910"),
        PLANAR,
        expected_summary={"crs": "Mars (2015) - Sphere / Ocentric / Equirectangular, clon = 0"},
    ),
}


def check_case(path, case, output_path):
    try:
        result = geodbscan.cluster(path, **({"eps": 100, "min_samples": 1} | case.options))
    except geodbscan.DataError as error:
        message_text = format_user_error(error, format_as_flag)
        is_expected = case.message and not (case.expected_values or case.expected_summary)
        assert is_expected, message_text
    else:
        result.write(output_path)
        written = read_input(output_path)
        message_text = " ".join(result.summary(format_as_flag)["notices"])
        summary = result.summary() | {"x": written.geometry.x[0], "crs": written.crs.name}
        assert {name: summary[name] for name in case.expected_summary} == case.expected_summary
        for column, value in case.expected_values.items():
            assert value in written.attributes[column].to_pylist()
    assert case.message in message_text


@pytest.mark.parametrize("name", CASES)
def test_generated_file(tmp_path, name):
    content = CASES[name].content
    path = tmp_path / name
    if callable(content):
        content(path)
    else:
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
    check_case(path, CASES[name], tmp_path / "out.gpkg")


def test_cases_cover_all_external_files(data):
    names = {path.name for path in (data / "cases/reading").iterdir()}
    assert {name for name in names if name[-4:] not in (".dbf", ".shx", ".prj", ".cpg")} == set(
        CASES
    )


@pytest.mark.parametrize("name", CASES)
def test_external_file(data, tmp_path, name):
    check_case(data / "cases/reading" / name, CASES[name], tmp_path / "out.gpkg")
