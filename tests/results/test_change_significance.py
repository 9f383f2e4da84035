"""The test of changes, and the count of added rows."""

import numpy as np
import pandas as pd
import pyogrio
import pytest

import geodbscan
from geodbscan.report.news import format_change_counts
from geodbscan.runtime import Progress
from tests.significance.synthetic_data import CRS, make_table, sample_background

OPTIONS = {"eps": 150, "min_samples": 12, "crs": CRS}


def make_rows(rng, row_count, day_range=(0, 365)):
    """Make rows at 1,500 addresses, so that any two samples share some."""
    addresses = sample_background(np.random.default_rng(0), 1500)
    times = pd.Timestamp("2024") + pd.to_timedelta(rng.uniform(*day_range, row_count), "D")
    serials = rng.integers(0, 2**40, row_count)
    return make_table(rng.choice(addresses, row_count), date=times.round("min"), serial=serials)


def make_hot_spot(rng, row_count):
    rows = make_rows(rng, row_count, (365, 372))
    rows[["x", "y"]] = rng.normal([9000, 1000], 40, (row_count, 2))
    return rows


def compare_rows(rows, previous_rows, directory, previous_top=None, **options):
    path = directory / "previous.gpkg"
    previous = geodbscan.cluster(previous_rows, top=previous_top, **OPTIONS, **options)
    previous.write(path, overwrite=True)
    return geodbscan.cluster(rows, previous=path, **OPTIONS, **options)


@pytest.mark.parametrize("rows_per_incident", [1, 3])
def test_two_samples_of_one_process_announce_nothing(rows_per_incident, tmp_path):
    rng = np.random.default_rng(1)
    unmatched_count = alarm_count = 0
    for _ in range(15):
        samples = [make_rows(rng, 1500 // rows_per_incident) for _ in range(2)]
        samples = [rows.loc[rows.index.repeat(rows_per_incident)] for rows in samples]
        summary = compare_rows(*samples, tmp_path).summary()
        unmatched_count += summary["changes"]["new"] + summary["changes"]["gone"]
        alarm_count += any(summary["significant_changes"].values())
    assert unmatched_count > 50
    assert alarm_count <= 2


def test_planted_hot_spot_is_announced_as_new_and_as_gone(tmp_path):
    rng = np.random.default_rng(2)
    plain_rows = make_rows(rng, 1500)
    planted_rows = pd.concat([make_rows(rng, 1500), make_hot_spot(rng, 25)])
    result = compare_rows(planted_rows, plain_rows, tmp_path)
    assert result.summary()["significant_changes"] == {"new": 1, "gone": 0}
    text = format_change_counts(result, Progress())
    assert text.startswith("1 new, ")
    assert text.endswith(" near the threshold")

    compare_rows(plain_rows, planted_rows, tmp_path).write(tmp_path / "next.gpkg")
    assert geodbscan.load(tmp_path / "next.gpkg").summary()["significant_changes"]["gone"] == 1
    gone = pyogrio.read_dataframe(tmp_path / "next.gpkg", layer="clusters_gone")
    assert gone[gone.change_p_value <= 0.05].centroid.x.round(-2).tolist() == [9000]


@pytest.mark.parametrize("time", [None, "date"])
@pytest.mark.parametrize("first_day", ["2024-01-01", "2024-03-01"])
def test_added_count_is_members_that_previous_result_lacks(first_day, time, tmp_path):
    rng = np.random.default_rng(3)
    old_rows = make_rows(rng, 1500)
    new_rows = pd.concat([make_rows(rng, 40, (365, 372)), make_hot_spot(rng, 12)])
    rows = pd.concat([old_rows[old_rows.date >= first_day], new_rows])
    result = compare_rows(rows, old_rows, tmp_path, time=time)
    members = result.points[result.points.cluster_id >= 0]
    expected = members.serial.isin(new_rows.serial).groupby(members.cluster_id).sum()
    assert list(result.clusters.added_count) == list(expected)


def test_one_week_of_rows_is_enough_where_rest_is_shared(tmp_path):
    """As two independent samples, 18 rows against 10 would be nothing."""
    rng = np.random.default_rng(4)
    old_rows = pd.concat(
        [make_rows(rng, 1500), make_hot_spot(rng, 10).assign(date=pd.Timestamp("2024"))]
    )
    rows = pd.concat([old_rows, make_rows(rng, 30, (365, 372)), make_hot_spot(rng, 8)])
    assert compare_rows(rows, old_rows, tmp_path).summary()["significant_changes"]["new"] == 1


def test_part_of_result_gives_no_test(tmp_path):
    rng = np.random.default_rng(5)
    rows = pd.concat([make_rows(rng, 1500), make_hot_spot(rng, 25)])
    result = compare_rows(rows, make_rows(rng, 1500), tmp_path, previous_top=2)
    assert result.clusters[["added_count", "change_p_value"]].isna().all(axis=None)
    assert result.summary()["significant_changes"] is None
    assert "new" not in format_change_counts(result, Progress())
