"""Concatenation of multiple inputs."""

import datetime
import json
import zipfile

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from typer.testing import CliRunner

import geodbscan
from geodbscan.cli.commands import app
from geodbscan.errors import AmbiguousInputError
from tests.benchmarks import workloads
from tests.factories import (
    SNOW_PATH,
    make_point_frame,
    raises_with_cli_message,
    read_input,
    write_geojson,
)


def write_tables(directory, **texts):
    """Write one CSV per keyword and return the paths. An underscore separates directories."""
    for name, text in texts.items():
        path = directory / f"{name.replace('_', '/')}.csv"
        path.parent.mkdir(exist_ok=True)
        path.write_text(text)
    return [directory / f"{name.replace('_', '/')}.csv" for name in texts]


@settings(max_examples=12)
@given(st.integers(0, 2**32))
def test_mixed_formats_and_crs_match_single_input(tmp_path_factory, seed):
    rng = np.random.default_rng(seed)
    directory = tmp_path_factory.mktemp("parts")
    full_layer = workloads.generate_layer("city", 600, seed).drop(columns="reported")
    inputs = []
    for index, rows in enumerate(np.split(np.arange(600), [100, 250, 400])):
        part = full_layer.iloc[rows]
        input_format = rng.choice(["csv", "gpkg", "shp", "geojson", "frame"])
        inputs.append(part if input_format == "frame" else directory / f"{index}.{input_format}")
        if input_format == "csv":
            part.assign(lon=part.geometry.x, lat=part.geometry.y).drop(columns="geometry").to_csv(
                inputs[-1], index=False
            )
        elif input_format != "frame":
            part.to_crs(
                4326 if input_format == "geojson" else rng.choice([4326, 3857, 32618])
            ).to_file(inputs[-1])
    expected, actual = (
        geodbscan.cluster(source, eps=700).points for source in (full_layer, inputs)
    )
    for column in ("cluster_id", "record", "category", "amount"):
        assert list(actual[column]) == list(expected[column])
    assert list(actual.groupby("source_file", sort=False).size()) == [100, 150, 150, 200]


def test_columns_match_by_name_and_share_inferred_type(tmp_path):
    layer = read_input(
        write_tables(
            tmp_path, a="lon,lat,zip,n\n1,2,10001,1\n", b="LAT,lon,Zip,n,more\n4,3,02134,2.5,x\n"
        )
    )
    assert layer.attributes.to_pydict() == {
        "lon": [1, 3], "lat": [2, 4], "zip": ["10001", "02134"], "n": [1, 2.5], "more": [None, "x"],
        "source_file": ["a.csv", "b.csv"],
    }  # fmt: skip


def test_separator_and_coordinate_columns_are_detected_per_file(tmp_path):
    layer = read_input(
        write_tables(
            tmp_path, a="lon,lat,n\n1.5,2.5,1.234\n", b="Longitude;Latitude;n\n3,5;4,5;1.234\n"
        )
    )
    assert (list(layer.lonlat.lon), layer.attributes["n"].to_pylist()) == (
        [1.5, 3.5],
        [1.234, 1234],
    )


@pytest.mark.parametrize(
    ("first_value", "second_value", "expected"),
    [
        (1, 2.5, [1, 2.5]),
        (2**53 + 1, 2.5, ["9007199254740993", "2.5"]),
        (7, "007", ["7", "007"]),
        (True, 2, ["true", "2"]),
        (None, [1], [None, "[1]"]),
        (
            "2024-01-01",
            "2024-01-02T10:00:00",
            [datetime.datetime(2024, 1, 1), datetime.datetime(2024, 1, 2, 10)],
        ),
        (
            "2024-01-01T10:00:00",
            "2024-01-02T10:00:00+02:00",
            ["2024-01-01T10:00:00.000", "2024-01-02T10:00:00+02:00"],
        ),
    ],
)
def test_conflicting_types_are_promoted_losslessly(tmp_path, first_value, second_value, expected):
    paths = [
        write_geojson(tmp_path / f"{index}.geojson", [{"v": value}])
        for index, value in enumerate((first_value, second_value))
    ]
    assert read_input(paths).attributes["v"].to_pylist() == expected


def test_source_file_is_shortest_unique_path_and_groupable(tmp_path):
    paths = write_tables(tmp_path, jan_street="lon,lat\n1,2\n", feb_street="lon,lat\n1,2\n")
    result = geodbscan.cluster(*paths, eps=1, min_samples=1, group="source_file")
    assert list(result.clusters.group) == ["jan/street.csv", "feb/street.csv"]


def test_shapefile_sidecars_count_as_one_input():
    layer = read_input(sorted(SNOW_PATH.parent.glob("SohoPeople.*")))
    assert (len(layer), "source_file" in layer.attributes.column_names) == (324, False)


def test_invalid_input_raises_and_empty_input_is_reported(tmp_path):
    valid_path, empty_path, invalid_path = write_tables(
        tmp_path, jan_a="lon,lat\n1,2\n", feb_a="lon,lat\n", mar_a="lon,lat\n1,2\n1,2\n3\n"
    )
    assert read_input([valid_path, empty_path]).notices == ["There are no rows in feb/a.csv."]
    with raises_with_cli_message(geodbscan.DataError, r"mar/a\.csv: Line 4"):
        read_input([valid_path, invalid_path])
    with pytest.raises(geodbscan.DataError, match="Line 4"):
        read_input(tmp_path, layer="*")
    (no_crs_path,) = write_tables(tmp_path, plain="x,y\n5,6\n")
    with raises_with_cli_message(geodbscan.DataError, r"plain\.csv has no coordinate system"):
        read_input([valid_path, no_crs_path])


def test_layer_wildcard_reads_all_layers(tmp_path):
    for layer, crs in (("north", 3857), ("south", 4326)):
        make_point_frame([10], [50]).to_crs(crs).to_file(tmp_path / "a.gpkg", layer=layer)
    with raises_with_cli_message(AmbiguousInputError, r"--layer '\*'"):
        read_input(tmp_path / "a.gpkg")
    layer = read_input(tmp_path / "a.gpkg", layer="*")
    assert layer.attributes["source_file"].to_pylist() == ["north", "south"]
    assert (layer.crs.to_epsg(), list(layer.lonlat.lon)) == (3857, pytest.approx([10, 10]))


def test_layer_wildcard_skips_readme_and_result_files(tmp_path):
    directory = tmp_path / "bergs"
    directory.mkdir()
    write_tables(directory, a1="lat,lon\n-60,10\n", b2="lat,lon\n-61,11\n")
    (directory / "README.txt").write_text(
        "Icebergs, as tracked.\nOne file each, and no more, by name.\n"
    )
    geodbscan.cluster(directory, layer="*", eps=1).write(directory / "result.gpkg")
    with zipfile.ZipFile(tmp_path / "bergs.zip", "w") as archive:
        for path in directory.iterdir():
            archive.write(path, f"bergs/{path.name}")
    for container in (directory, tmp_path / "bergs.zip"):
        layer = read_input(container, layer="*")
        assert layer.attributes["source_file"].to_pylist() == ["a1.csv", "b2.csv"]
        assert "README" in layer.notices[0]
    with pytest.raises(geodbscan.DataError, match="is the input"):
        geodbscan.cluster(directory, layer="*", eps=1).write(directory / "b2.csv", overwrite=True)


def test_xlsx_readme_sheet_is_ignored(tmp_path):
    with pd.ExcelWriter(tmp_path / "a.xlsx") as writer:
        pd.DataFrame({"About": ["PreparedPoints", "of 2024"]}).to_excel(
            writer, sheet_name="Read me"
        )
        pd.DataFrame({"lon": [1], "lat": [2]}).to_excel(writer, sheet_name="Data")
    assert read_input(tmp_path / "a.xlsx").sublayer == "Data"


@pytest.mark.parametrize("command", [["info"], ["suggest"], ["cluster", "-o", "out.gpkg"]])
def test_commands_accept_multiple_inputs(tmp_path, monkeypatch, command):
    monkeypatch.chdir(tmp_path)
    write_tables(tmp_path, a="lon,lat\n1,2\n", b="lon,lat\n3,4\n")
    completed = CliRunner().invoke(
        app, [*command, "a.csv", "b.csv", "--json"], catch_exceptions=False
    )
    summary = json.loads(completed.stdout)
    assert summary["clusters"] == 1 if command == ["suggest"] else summary["rows"] == 2
