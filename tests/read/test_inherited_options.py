"""Inheritance of the applicable read options by `settings` and `assign`."""

import json

import pandas as pd
import pytest

import geodbscan
from tests.factories import make_point_frame

HOME_OPTIONS = {"x": "home_e", "y": "home_n", "crs": "EPSG:4326"}


def write_table(path, encoding="utf-8", sep=",", **columns):
    pd.DataFrame(columns, index=range(6)).to_csv(path, index=False, encoding=encoding, sep=sep)
    return path


def save_result(source, **options):
    path = source.with_name("result.gpkg")
    geodbscan.cluster(source, eps=100, **options).write(path)
    return path


def get_center(result):
    center = result.centers.to_crs(4326).geometry[0]
    return pytest.approx((center.x, center.y), abs=0.01)


def test_coordinate_columns_are_inherited_by_every_front_end(tmp_path, run_command):
    source = write_table(tmp_path / "a.csv", lon=4.4, lat=51.9, home_e=4.7, home_n=52.1)
    result_path = save_result(source, **HOME_OPTIONS)
    flags = "--settings", result_path, "--previous", result_path, "--json"
    summary = json.loads(run_command("cluster", source, "-o", "b.gpkg", *flags).stdout)
    assert (summary["changes"]["continued"], summary["changes"]["new"]) == (1, 0)
    assert "--x home_e, --y home_n" in " ".join(summary["notices"])
    assigned = json.loads(
        run_command("assign", result_path, source, "-o", "c.csv", "--json").stdout
    )
    assert assigned["assigned"] == 6
    for result in (geodbscan.load(result_path), geodbscan.cluster(source, settings=result_path)):
        assert result.assign(source).cluster_id.tolist() == [0] * 6


def test_explicit_or_cleared_columns_override_the_inherited_ones(tmp_path):
    source = write_table(tmp_path / "a.csv", lon=4.4, lat=51.9, home_e=500_000, home_n=5_700_000)
    result_path = save_result(source, x="home_e", y="home_n", crs="EPSG:32631")
    for overrides in ({"x": "lon", "y": "lat"}, {"x": "", "y": ""}):
        assert get_center(geodbscan.cluster(source, settings=result_path, **overrides)) == (
            4.4,
            51.9,
        )


def test_missing_columns_and_their_crs_are_not_inherited(tmp_path):
    source = write_table(tmp_path / "a.csv", east=500_000, north=5_700_000)
    result_path = save_result(source, x="east", y="north", crs="EPSG:32631")
    result = geodbscan.cluster(write_table(tmp_path / "b.csv", lon=3, lat=51), settings=result_path)
    assert get_center(result) == (3, 51)
    assert "does not fit b.csv: `crs='EPSG:32631'`, `x='east'`" in result.notices[0]


@pytest.mark.parametrize(("declared_crs", "expected_crs"), [(32632, 32631), (32633, 32633)])
def test_crs_override_applies_only_to_the_same_declared_crs(tmp_path, declared_crs, expected_crs):
    for name, crs in (("a.fgb", 32632), ("b.fgb", declared_crs)):
        make_point_frame([500_000] * 6, [5_700_000] * 6, crs).to_file(tmp_path / name)
    result_path = save_result(tmp_path / "a.fgb", crs="EPSG:32631")
    assert (
        geodbscan.cluster(tmp_path / "b.fgb", settings=result_path).points.crs.to_epsg()
        == expected_crs
    )


@pytest.mark.parametrize(("lon", "lat"), [(52.1, 4.7), (4.7, 52.1)])
def test_swap_is_inherited_only_while_the_axes_are_swapped(tmp_path, lon, lat):
    result_path = save_result(write_table(tmp_path / "a.csv", lon=52.1, lat=4.7), swap_xy=True)
    result = geodbscan.cluster(
        write_table(tmp_path / "b.csv", lon=lon, lat=lat), settings=result_path
    )
    assert get_center(result) == (4.7, 52.1)


@pytest.mark.parametrize("encoding", ["cp1250", "utf-8"])
def test_encoding_is_inherited_unless_the_file_is_unicode(tmp_path, encoding):
    columns = {"lon": 15.5, "lat": 50.5, "town": "Plzeň"}
    result_path = save_result(
        write_table(tmp_path / "a.csv", "cp1250", **columns), encoding="cp1250"
    )
    result = geodbscan.cluster(
        write_table(tmp_path / "b.csv", encoding, **columns), settings=result_path
    )
    assert set(result.points.town) == {"Plzeň"}


@pytest.mark.parametrize(("separator", "expected"), [(";", 1234), (",", 1.234)])
def test_decimal_separator_is_inherited_if_ambiguous(tmp_path, separator, expected):
    columns = {"lon": 15, "lat": 50, "amount": "1.234"}
    result_path = save_result(write_table(tmp_path / "a.csv", sep=";", **columns), decimal="comma")
    source = write_table(tmp_path / "b.csv", sep=separator, **columns)
    assert set(geodbscan.cluster(source, settings=result_path).points.amount) == {expected}


def test_layer_is_inherited_if_present(tmp_path):
    for layer, lon in (("homes", 5), ("shops", 6)):
        make_point_frame([lon] * 6, [50] * 6).to_file(tmp_path / "a.gpkg", layer=layer)
    make_point_frame([7] * 6, [50] * 6).to_file(tmp_path / "b.gpkg")
    result_path = save_result(tmp_path / "a.gpkg", layer="shops")
    assert get_center(geodbscan.cluster(tmp_path / "a.gpkg", settings=result_path)) == (6, 50)
    assert get_center(geodbscan.cluster(tmp_path / "b.gpkg", settings=result_path)) == (7, 50)
