"""Expected results for every external test file."""

import pytest

import geodbscan
from geodbscan.errors import AmbiguousInputError
from tests.factories import raises_with_cli_message, read_input

CRS_MESSAGE = "--crs EPSG:4326"
PLANAR_MESSAGE = "not longitude and latitude"
LAYER_MESSAGE = "--layer"

# File name, error pattern without options, options that resolve the error, row count,
# skipped row count, and a value that the export must contain.
CASES = [
    ("real/usgs_earthquakes_1965_2016.csv", None, {}, 23_412, 0, "01/02/1965"),
    ("real/fiji_quakes_lon_over_180.csv", None, {}, 1000, 0, 181.62),
    ("real/chicago_assaults_2010_2019.csv", None, {}, 148_636, 0, "residence"),
    ("real/lancashire_antisocial_2022.tab", None, {}, 56_434, 0, "Hazelwood Close"),
    ("real/tianjin_bus_stops_gbk/河西站点.shp", None, {}, 1961, 0, "学苑路"),
    ("real/oystercatcher_gps_2018.csv", None, {}, 14_893, 0, 20432407608),
    ("real/prague_bubenec_buildings.gpkg", LAYER_MESSAGE, {"layer": "buildings"}, 144, 0, None),
    ("real/london_cycle_hire.geojson", None, {}, 742, 0, "River Street"),
    ("formats/shp/3dpoints.shp", "--crs", {"metric": "planar"}, 8, 2, None),
    ("formats/shp/masspntz.shp", PLANAR_MESSAGE, {"metric": "planar"}, 815, 0, None),
    ("formats/shp/mexico_cities_no_prj.shp", CRS_MESSAGE, {"crs": "EPSG:4326"}, 36, 0, "Monterrey"),
    ("formats/shp/pointm_shp_only.shp", "pointm_shp_only.shx is missing", None, 0, 0, None),
    ("formats/shp/multipoints.shp", None, {}, 10, 0, None),
    ("formats/shp/null_shapes.shp", None, {}, 9, 4, None),
    ("formats/shp/empty.shp", "no rows", None, 0, 0, None),
    ("formats/shp/latin1-property.shp", None, {}, 1, 0, "México"),
    ("formats/shp/date-property.shp", None, {}, 3, 0, None),
    ("formats/shp/export_multipointz.shp", None, {}, 3, 0, "multipoint_value"),
    ("formats/shp/cpg_ansi1250.shp", None, {}, 2, 0, "Hněvošický háj"),
    ("formats/shp/cpg_utf8.shp", None, {}, 2, 0, "💩"),
    ("formats/shp/cpg_big5.shp", PLANAR_MESSAGE, {"metric": "planar"}, 1, 0, "國語"),
    ("formats/shp/ldid_chinese.shp", "projected numbers", {"metric": "planar"}, 1, 0, "简体"),
    ("formats/shp/popctr_state1970.shp", None, {}, 51, 0, "Alabama"),
    ("formats/shp/china_cities_gbk_undeclared.shp", CRS_MESSAGE, {"crs": "4326"}, 331, 0, "景德镇"),
    ("formats/zip/points_in_subfolder.zip", None, {}, 295, 0, "United States"),
    ("formats/zip/nybb_16a.zip", None, {}, 5, 0, "Staten Island"),
    ("formats/geojson/legacy_crs_4326.geojson", None, {}, 1, 0, "Niagara Falls"),
    ("formats/geojson/null_geom.geojson", None, {}, 2, 1, "Null Geometry"),
    ("formats/geojson/trio.geojson", None, {}, 3, 0, "Le château d'eau"),
    ("formats/geojson/trio.seq", None, {}, 3, 0, "Le château d'eau"),
    ("formats/geojson/test_tz.geojson", None, {}, 1, 0, "2015-04-22T00:00:00+07:00"),
    ("formats/geojson/issue627.geojson", None, {}, 3, 0, "[1,2,3,4]"),
    ("formats/geojson/point_with_utf8bom.json", None, {}, 1, 0, None),
    ("formats/geojson/ids_0_1_null_1_null.json", "5 rows without a location", None, 0, 0, None),
    ("formats/gpkg/same_crs_points.gpkg", LAYER_MESSAGE, {"layer": "oregon_cities"}, 5, 0, None),
    ("formats/gpkg/mixed_crs.gpkg", LAYER_MESSAGE, {"layer": "oregon_2269"}, 1, 0, None),
    ("formats/gpkg/data_only_tables.gpkg", LAYER_MESSAGE,
     {"layer": "washington_cities"}, 6, 0, None),
    ("formats/gpkg/null_crs_gdal.gpkg", CRS_MESSAGE, {"crs": "EPSG:4326"}, 1, 0, "Oregon"),
    ("formats/parquet/data-point-encoding_wkb.parquet", None, {}, 4, 2, None),
    ("formats/parquet/data-point-encoding_native.parquet", None, {}, 4, 2, None),
    ("formats/parquet/data-multipoint-encoding_wkb.parquet", None, {}, 7, 2, None),
    ("formats/parquet/example-crs_vermont-utm_geo.parquet", None, {}, 1, 0, None),
    ("formats/kml/simpledata.kml", None, {}, 2, 0, "Easy trail"),
    ("formats/kml/twopoints.kml", None, {}, 2, 0, "Simple placemark"),
    ("formats/kml/gxtrack.kml", None, {}, 7, 0, None),
    ("formats/kml/timespan.kml", None, {}, 1, 0, None),
    ("formats/kml/Albania.kmz", None, {}, 63, 0, "KE-839"),
    ("formats/gpx/wpt.gpx", None, {}, 40, 0, None),
    ("formats/gpx/gdal.gpx", r"track_points \(4 rows\)", {"layer": "track_points"}, 4, 0, None),
    ("formats/csv/two_states.csv", None, {}, 2, 0, "Oregon"),
    ("formats/csv/wkt.csv", CRS_MESSAGE, {"crs": "EPSG:4326"}, 3, 0, "Zürich"),
    ("formats/csv/utf16_le_bom.csv", "--x and --y", None, 0, 0, None),
    ("formats/csv/medellin_metro_stns.csv", CRS_MESSAGE, {"crs": "EPSG:4326"}, 48, 0, "Medellín"),
    ("formats/xlsx/aggravated_assaults_3_sheets.xlsx", r"Fort Worth \(1,577 rows\)",
     {"layer": "Seattle"}, 2529, None, None),
    ("formats/derived/UPPERCASE.SHP", None, {}, 51, 0, "Alabama"),
    ("formats/derived/pointm.shp", CRS_MESSAGE, {"metric": "planar"}, 3, 0, None),
]  # fmt: skip


def test_cases_cover_all_external_files(data):
    files = {
        path.relative_to(data).as_posix()
        for directory in ("real", "formats")
        for path in (data / directory).rglob("*.*")
        if path.suffix.lower() not in (".dbf", ".shx", ".prj", ".cpg")
    }
    assert files == {case[0] for case in CASES}


@pytest.mark.parametrize(
    ("name", "message", "options", "row_count", "skipped_count", "expected_value"), CASES
)
def test_external_file_round_trip(
    data, tmp_path, name, message, options, row_count, skipped_count, expected_value
):
    if message:
        with raises_with_cli_message(
            geodbscan.DataError if options is None else AmbiguousInputError, message
        ):
            geodbscan.cluster(data / name, eps=100)
    if options is not None:
        result = geodbscan.cluster(data / name, eps=100, **options)
        assert result.summary()["rows"] == row_count
        assert skipped_count in (None, result.summary()["skipped"])
        result.write(tmp_path / "out.gpkg")
        written = read_input(tmp_path / "out.gpkg")
        assert len(written) == row_count
        assert expected_value is None or any(
            expected_value in column.to_pylist() for column in written.attributes.columns
        )


@pytest.mark.parametrize(
    ("name", "eps", "min_samples", "cluster_count", "noise_count"),
    [
        ("chicago_assaults_2010_2019.csv", "100m", 50, 348, 105_968),
        ("fiji_quakes_lon_over_180.csv", "50km", 10, 12, 364),
    ],
)
def test_real_data_cluster_and_noise_counts(
    data, name, eps, min_samples, cluster_count, noise_count
):
    summary = geodbscan.cluster(data / "real" / name, eps=eps, min_samples=min_samples).summary()
    assert (summary["clusters"], summary["noise"]) == (cluster_count, noise_count)
