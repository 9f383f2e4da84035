"""Reading and writing of paths that contain special characters."""

import os
import zipfile

import pytest

import geodbscan
from tests.factories import make_point_frame, read_input

NAMES = ["My%20Sites", "a#b c", "100%", "a;b!c"] + ([] if os.name == "nt" else ["a?b", "a|b"])


def make_points(row_count):
    return make_point_frame([4.9] * row_count, [52.37] * row_count, value=range(row_count))


@pytest.fixture(params=NAMES)
def stem(request, tmp_path):
    """A path without a suffix, whose directory has the same special characters."""
    (tmp_path / request.param).mkdir()
    return tmp_path / request.param / request.param


@pytest.mark.parametrize("suffix", [".gpkg", ".geojson", ".parquet", ".csv", ".xlsx", ".kmz"])
def test_written_file_is_read_back(stem, suffix):
    path = stem.with_name(stem.name + suffix)
    geodbscan.cluster(make_points(7), eps=50).write(path)
    layer_name = "Points" if suffix in (".xlsx", ".kmz") else None
    assert len(read_input(path, layer=layer_name)) == 7
    assert list(stem.parent.iterdir()) == [path]


@pytest.mark.parametrize("suffix", [".shp", ".fgb", ".gpx", ".gdb", ".zip"])
def test_read_only_format_opens(stem, suffix, tmp_path):
    plain_directory = tmp_path / "plain"
    plain_directory.mkdir()
    if suffix == ".zip":
        make_points(7).to_file(tmp_path / "inner.gpkg")
        with zipfile.ZipFile(plain_directory / "a.zip", "w") as archive:
            archive.write(tmp_path / "inner.gpkg", "My%20Sites.gpkg")
    else:
        make_points(7)[["geometry"]].to_file(
            plain_directory / f"a{suffix}", "OpenFileGDB" if suffix == ".gdb" else None
        )
    for file in plain_directory.iterdir():
        file.rename(stem.with_name(stem.name + file.suffix))
    assert len(read_input(stem.with_name(stem.name + suffix))) == 7


def test_percent_escape_does_not_open_the_unescaped_file(tmp_path):
    for name, row_count in (("My Sites.gpkg", 12), ("My%20Sites.gpkg", 10)):
        geodbscan.cluster(make_points(row_count), eps=50).write(tmp_path / name)
    assert len(read_input(tmp_path / "My%20Sites.gpkg")) == 10
    assert geodbscan.load(tmp_path / "My%20Sites.gpkg").clusters["size"].tolist() == [10]
