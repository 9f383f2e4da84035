import csv
import datetime
import gzip
import io

import numpy as np
import openpyxl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import geodbscan
from geodbscan.errors import AmbiguousInputError
from tests.factories import raises_with_cli_message, read_input

STANDARD_CSV = (
    "name,zip,country,lat,lon,amount,day\n"
    "Café Müller,01067,DE,51.05,13.74,1.5,2024-01-31\n"
    "Côte Désirée,75001,FR,48.86,2.35,-20.25,2024-02-01\n"
    "Windhoek,00900,NA,-22.56,17.08,,2024-02-02\n"
)
DECIMAL_COMMA_CSV = STANDARD_CSV.replace(",", ";").replace(".", ",")

CSV_VARIANTS = {
    "semicolons and decimal commas": DECIMAL_COMMA_CSV.encode(),
    "tabs": STANDARD_CSV.replace(",", "\t").encode(),
    "tabs and decimal commas": DECIMAL_COMMA_CSV.replace(";", "\t").encode(),
    "bars": STANDARD_CSV.replace(",", "|").encode(),
    "a BOM": STANDARD_CSV.encode("utf-8-sig"),
    "UTF-16": STANDARD_CSV.encode("utf-16"),
    "a Windows code page": STANDARD_CSV.encode("cp1252"),
    "CRLF": STANDARD_CSV.replace("\n", "\r\n").encode(),
    "CR": STANDARD_CSV.replace("\n", "\r").encode(),
    "no last newline": STANDARD_CSV.strip().encode(),
    "padded cells": STANDARD_CSV.replace(",", " , ").encode(),
    "empty rows": ("\n" + STANDARD_CSV.replace("\n", "\n\n,,,,,,\n  \n")).encode(),
    "a title": ("PreparedPoints, as of 2024\n\n" + STANDARD_CSV).encode(),
    "a title from a spreadsheet": ("PreparedPoints;;;;;;\n;;;;;;\n" + DECIMAL_COMMA_CSV).encode(),
    "Excel's separator line": ("sep=;\n" + DECIMAL_COMMA_CSV).encode(),
    "a separator after each row": STANDARD_CSV.replace("\n", ",\n").replace("day,", "day").encode(),
    "all in quotes": "".join(
        '"' + line.replace(",", '","') + '"\n' for line in STANDARD_CSV.splitlines()
    ).encode(),
}


def read_table(tmp_path, content, name="table.csv", **options):
    """Write `content`, as text or bytes, to a file and read it as a layer."""
    path = tmp_path / name
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_input(path, **options)


def assert_matches_standard_csv(layer):
    assert layer.attributes.to_pydict() == {
        "name": ["Café Müller", "Côte Désirée", "Windhoek"],
        "zip": ["01067", "75001", "00900"],
        "country": ["DE", "FR", "NA"],
        "lat": [51.05, 48.86, -22.56],
        "lon": [13.74, 2.35, 17.08],
        "amount": [1.5, -20.25, None],
        "day": [datetime.date(2024, 1, 31), datetime.date(2024, 2, 1), datetime.date(2024, 2, 2)],
    }
    assert list(layer.lonlat.lon) == [13.74, 2.35, 17.08]


@pytest.mark.parametrize("variant", CSV_VARIANTS)
def test_csv_dialects_and_encodings(tmp_path, variant):
    assert_matches_standard_csv(read_table(tmp_path, CSV_VARIANTS[variant]))


def test_csv_gzip(tmp_path):
    assert_matches_standard_csv(
        read_table(tmp_path, gzip.compress(CSV_VARIANTS["tabs"]), "Täble.TSV.gz")
    )


def test_xlsx_title_row_and_empty_sheet(tmp_path):
    workbook = openpyxl.Workbook()
    sheet = workbook.create_sheet("sites")
    rows = read_table(tmp_path, STANDARD_CSV).attributes
    for row in (
        ["PreparedPoints"],
        [],
        rows.column_names,
        [],
        *(list(record.values()) for record in rows.to_pylist()),
    ):
        sheet.append(row)
    workbook.save(tmp_path / "book.xlsx")
    assert_matches_standard_csv(read_input(tmp_path / "book.xlsx"))


@pytest.mark.parametrize(
    ("x", "y"),
    [
        ("LON", "Lat"), ("lng", "Latitude"), ("long", "lat"), ("location-long", "location-lat"),
        ("经度", "纬度"), ("站点经度", "站点纬度"), ("decimalLongitude", "decimalLatitude"),
        ("Longitude (WGS84)", "Latitude (WGS84)"), ("Längengrad", "Breitengrad"), ("경도", "위도"),
    ],
)  # fmt: skip
def test_lon_lat_column_names_are_detected(tmp_path, x, y):
    layer = read_table(tmp_path, f"{y},X Coordinate,Y Coordinate,{x}\n50,1,2,10\n")
    assert (layer.lonlat.lon[0], layer.lonlat.lat[0]) == (10, 50)


@pytest.mark.parametrize("header", ["x,y", "POINT_X,POINT_Y", "Easting,Northing"])
def test_xy_column_names_require_crs(tmp_path, header):
    with raises_with_cli_message(AmbiguousInputError, "--crs EPSG:4326") as exc_info:
        _ = read_table(tmp_path, f"{header}\n10,50\n").lonlat
    assert exc_info.value.answers[0].options == {"crs": "EPSG:4326"}
    assert read_table(tmp_path, f"{header}\n500000,0\n", crs="EPSG:32632").lonlat.lon[
        0
    ] == pytest.approx(9)


def test_multiple_coordinate_pairs_are_ambiguous(tmp_path):
    text = "pickup_lon,pickup_lat,dropoff_lon,dropoff_lat\n1,2,3,4\n"
    with pytest.raises(
        AmbiguousInputError, match="pickup_lon and pickup_lat, dropoff_lon and dropoff_lat"
    ):
        read_table(tmp_path, text)
    assert read_table(tmp_path, text, x="DROPOFF_LON", y="dropoff_lat").lonlat.lon[0] == 3
    with pytest.raises(geodbscan.SettingError, match="Did you mean 'pickup_lon'"):
        read_table(tmp_path, text, x="pikup_lon", y="pickup_lat")


def test_wkt_column_is_detected_by_content(tmp_path):
    text = 'id,where\n1,POINT (1 2)\n2,\n3,"POLYGON ((0 0, 2 0, 2 2, 0 2, 0 0))"\n'
    np.testing.assert_array_equal(read_table(tmp_path, text).geometry.y, [2, np.nan, 1])


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["9007199254740993", "", "-4"], [9007199254740993, None, -4]),
        (["12345678901234567890123", "1"], ["12345678901234567890123", "1"]),
        (["+4930123", "+15550100"], ["+4930123", "+15550100"]),
        (["10001"] * 300 + ["02134"], ["10001"] * 300 + ["02134"]),
        (["1", "NA", "2.5"], [1, None, 2.5]),
        (["NA", "NA"], ["NA", "NA"]),
        (["inf", "1"], ["inf", "1"]),
        (["TRUE", "false", ""], [True, False, None]),
        (["1.234,5", "7"], [1234.5, 7]),
        (["1,234.5", "7"], [1234.5, 7]),
        (["1 234,5", "−7"], [1234.5, -7]),
        (["1,234", "5,678"], ["1,234", "5,678"]),
        (["1,5", "2.5"], [1.5, 2.5]),
        (["030 1234567", "040 7654321"], ["030 1234567", "040 7654321"]),
        (["555 123 4567", "555 765 4321"], ["555 123 4567", "555 765 4321"]),
        (
            ["2024-01-01 10:00:00+02:00", "2024-01-01T10:00:00Z"],
            ["2024-01-01T10:00:00+02:00", "2024-01-01T10:00:00Z"],
        ),
        (["2024-02-30", "2024-01-01"], ["2024-02-30", "2024-01-01"]),
    ],
)
def test_type_inference_is_lossless(tmp_path, cells, expected):
    layer = read_table(tmp_path, "lon\tlat\tv\n" + "".join(f"1\t2\t{cell}\n" for cell in cells))
    assert layer.attributes["v"].to_pylist() == expected


def test_non_numeric_coordinate_becomes_nan_and_keeps_text(tmp_path):
    layer = read_table(tmp_path, "lon;lat\n1,5;2,5\nunknown;3\n4,25;5\n")
    np.testing.assert_array_equal(layer.geometry.x, [1.5, np.nan, 4.25])
    assert layer.attributes["lon"][1].as_py() == "unknown"


def test_encoding_detected_from_late_non_ascii_rows(tmp_path):
    text = "lon,lat,town\n" + "1,2,Bonn\n" * 50_000 + "1,2,Zürich\n1,2,Genève\n1,2,Köln Süd\n"
    assert read_table(tmp_path, text.encode("cp1252")).attributes["town"][-2].as_py() == "Genève"


@pytest.mark.parametrize(
    ("encoding", "word"),
    [("gbk", "天津市河西区公交站点"), ("shift_jis", "東京都のバスていりゅうじょ")],
)
def test_multibyte_encoding_in_values_header_and_path(tmp_path, encoding, word):
    layer = read_table(
        tmp_path, (f"lon,lat,{word}\n" + f"1,2,{word}\n" * 5).encode(encoding), f"{word}.csv"
    )
    assert layer.attributes[word][0].as_py() == word
    assert word.encode(layer.encoding) == word.encode(encoding)


def test_explicit_encoding(tmp_path):
    content = "lon,lat,v\n1,2,ő\n".encode("cp1250")
    assert read_table(tmp_path, content, encoding="windows-1250").attributes["v"][0].as_py() == "ő"
    with raises_with_cli_message(geodbscan.DataError, "not utf-8 text"):
        read_table(tmp_path, content, encoding="utf8")
    with pytest.raises(geodbscan.SettingError, match="not a text encoding"):
        read_table(tmp_path, content, encoding="base64")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        ("\n\n", "no rows"),
        ("lon,lat\n", "no rows"),
        ("a,b\n1,2\n", "--x and --y. Its columns are: a, b"),
        ("lon,lat,v\n1,2,a\n1,2,a\n3,4\n", "Line 4 .* 2 cells"),
        ('lon,lat,v\n1,2,"a\n3,4,b\n', "never closed"),
        ("lon,lat\neast of it,north of it\n", "not plain numbers"),
        ("lon,lat" + ",c" * 2000 + "\n1,2" + ",1" * 2000, "limit of 1,900"),
    ],
    ids=lambda value: value[:20],
)
def test_invalid_csv_raises(tmp_path, text, message):
    with raises_with_cli_message(geodbscan.DataError, message):
        read_table(tmp_path, text)


def test_duplicate_column_names_get_suffix(tmp_path):
    layer = read_table(tmp_path, "v,lon,lat,v,\n1,2,3,4,5\n")
    assert layer.attributes.to_pylist() == [{"v": 1, "lon": 2, "lat": 3, "v_1": 4, "column_5": 5}]


def test_headerless_csv_keeps_first_row(tmp_path):
    text = "a,13.5,52.5\nb,14.5,53.5\n"
    with pytest.raises(AmbiguousInputError, match="column_1, column_2, column_3"):
        read_table(tmp_path, text)
    assert list(read_table(tmp_path, text, x="column_2", y="column_3").geometry.x) == [13.5, 14.5]


@pytest.mark.parametrize(
    ("last_cell", "expected"), [("NA", None), ("inf", "inf"), ("2,5", 2.5), ("many", "many")]
)
def test_type_inference_uses_last_row(tmp_path, last_cell, expected):
    layer = read_table(tmp_path, "lon;lat;v\n" + "1;2;1.5\n" * 500 + f"1;2;{last_cell}\n")
    assert layer.attributes["v"][-1].as_py() == expected


def test_coordinates_with_hemisphere_or_unicode_digits(tmp_path):
    layer = read_table(
        tmp_path, "lon;lat\n87,5° W;N 41.5\n13.25E;22.5 S\n１３９．５;−３５\n(87.5);1\n"
    )
    np.testing.assert_array_equal(layer.geometry.x, [-87.5, 13.25, 139.5, np.nan])
    np.testing.assert_array_equal(layer.geometry.y, [41.5, -22.5, -35, 1])
    assert layer.notices == ["'lon' is not a plain number in 1 row, such as '(87.5)'."]


def test_xlsx_extent_ignores_empty_formatted_cell(tmp_path):
    workbook = openpyxl.Workbook()
    for row in (["lon", "lat"], [1, 2]):
        workbook.active.append(row)
    workbook.active["XFD1048576"].number_format = "0.00"
    workbook.save(tmp_path / "a.xlsx")
    assert len(read_input(tmp_path / "a.xlsx")) == 1
    workbook.active["XFD1048576"] = 1
    workbook.save(tmp_path / "a.xlsx")
    with pytest.raises(geodbscan.DataError, match="GB of memory"):
        read_input(tmp_path / "a.xlsx")


@pytest.mark.parametrize(
    "cells", [["038.9", "1.5"], ["12E3", "1.5"], ["-007", "3"], ["9007199254740993", "1.5"]]
)
def test_codes_among_decimals_stay_text(tmp_path, cells):
    layer = read_table(tmp_path, "lon,lat,v\n" + "".join(f"1.5,2.5,{cell}\n" for cell in cells))
    assert layer.attributes["v"].to_pylist() == cells


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("lon;lat;v\n10,1;50,1;1.234\n10,1;50,1;987\n", [10.1, 50.1, 1234]),
        ("lon;lat;v\n10.123;50.1;1.234\n", [10.123, 50.1, 1.234]),
        ("lon;lat;v\n10.123;50.123;1,5\n", [10.123, 50.123, "1,5"]),
        ('lon,lat,v\n"10,123","50,123","1,234"\n', [10.123, 50.123, "1,234"]),
        ('lon, lat, v\n10.5, 50.5, "Smith, J"\n', [10.5, 50.5, "Smith, J"]),
        ('lon,lat,v\n10.5,50.5,"two\nlines"\n1,2,5" pipe\n', [10.5, 50.5, "two\nlines"]),
        ("# columns: v, lon, lat\nlon,lat,v\n10.5,50.5,a\n", [10.5, 50.5, "a"]),
        ("Geometry,Point\nlon,lat,v\n10.5,50.5,a\n", [10.5, 50.5, "a"]),
    ],
)
def test_csv_separators_quotes_and_preamble(tmp_path, text, expected):
    assert list(read_table(tmp_path, text).attributes.to_pylist()[0].values()) == expected


def test_unclosed_quote_raises(tmp_path):
    with raises_with_cli_message(geodbscan.DataError, r"line 3 of .* never closed"):
        read_table(tmp_path, 'lon,lat,v\n1,2,a\n1,2,"Big tree\n3,4,oak\n5,6,"elm"\n7,8,ash\n')


def test_projected_crs_is_not_applied_to_lon_lat_columns(tmp_path):
    text = "X,Y,Latitude,Longitude\n500000,0,0.5,9.5\n"
    assert read_table(tmp_path, text, crs="EPSG:32632").lonlat.lon[0] == pytest.approx(9)
    assert "'Longitude' and 'Latitude'" in read_table(tmp_path, text).notices[0]
    with pytest.raises(geodbscan.SettingError, match="leave it out"):
        read_table(tmp_path, "lon,lat\n9.5,0.5\n", crs="EPSG:32632")


def test_ewkt_multipoint_is_split_and_curve_raises(tmp_path):
    layer = read_table(tmp_path, 'geom,v\n"SRID=3857;MULTIPOINT (1 2, 3 4)",a\n')
    assert layer.crs.to_epsg() == 3857
    assert layer.attributes.to_pydict() == {"geom": ["POINT (1 2)", "POINT (3 4)"], "v": ["a", "a"]}
    with pytest.raises(geodbscan.DataError, match="curved"):
        read_table(tmp_path, 'wkt\nPOINT (1 2)\nPOINT (1 2)\n"CIRCULARSTRING (0 0, 1 1, 2 0)"\n')


def test_xlsx_text_cells_stay_text(tmp_path):
    workbook = openpyxl.Workbook()
    for row in (["lon", "lat", "code"], ["1.5", 2, "1.10"], ["1.5", 2, "1.1"]):
        workbook.active.append(row)
    workbook.save(tmp_path / "a.xlsx")
    assert read_input(tmp_path / "a.xlsx").attributes["code"].to_pylist() == ["1.10", "1.1"]


@pytest.mark.parametrize("separator", ["\t", ";"])
def test_ambiguous_decimal_separator_requires_option(tmp_path, separator):
    text = "lon,lat,v\n10,50,1.234\n11,50,987\n".replace(",", separator)
    with raises_with_cli_message(AmbiguousInputError, r"'1\.234' in 'v'.*--decimal"):
        read_table(tmp_path, text)
    for decimal, expected in (("point", 1.234), ("comma", 1234)):
        assert read_table(tmp_path, text, decimal=decimal).attributes["v"][0].as_py() == expected


def test_text_amounts_are_numeric_in_filter_weight_and_summary(tmp_path):
    text = "lon;lat;v;price\n1,5;2,5;1,5;1.200 €\n1,5;2,5;1,50;30 €\n1,5;2,5;10;4 €\n"
    assert read_table(tmp_path, text).attributes["v"].to_pylist() == ["1,5", "1,50", "10"]
    assert len(read_table(tmp_path, text, where="v > 2 OR price > 100")) == 2
    assert len(read_table(tmp_path, text, where="v = '1,50' AND price > 10")) == 1
    result = geodbscan.cluster(tmp_path / "table.csv", eps=1, weight="v", summarize="price:max")
    assert (result.clusters.weight_sum[0], result.clusters.price_max[0]) == (13, 1200)


@pytest.mark.parametrize("row_index", [0, 3000])
def test_csv_5_mb_cell(tmp_path, row_index):
    cells = ["a"] * 3001
    cells[row_index] = "word, " * 900_000 + "end"
    layer = read_table(tmp_path, "lon,lat,v\n" + "".join(f'1.5,2.5,"{cell}"\n' for cell in cells))
    assert layer.attributes["v"].to_pylist() == cells


@settings(max_examples=150)
@given(
    st.lists(
        st.text('ab ,;\t"\n', min_size=1).map(lambda text: f"x{text}x"), min_size=1, max_size=6
    ),
    st.sampled_from(",;\t"),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
)
def test_csv_writer_round_trip(tmp_path_factory, cells, separator, quoting):
    text = io.StringIO()
    writer = csv.writer(text, delimiter=separator, quoting=quoting)
    writer.writerows([("v", "lon", "lat"), *((cell, 1.5, 2.5) for cell in cells)])
    layer = read_table(tmp_path_factory.mktemp("quotes"), text.getvalue())
    assert layer.attributes["v"].to_pylist() == cells


def test_where_error_suggests_quoting_column_name(tmp_path):
    with raises_with_cli_message(
        geodbscan.SettingError, 'double quotes: "individual-local-identifier"'
    ):
        read_table(
            tmp_path,
            "lon,lat,individual-local-identifier\n1,2,3\n",
            where="individual-local-identifier = 3",
        )
