"""Visits and moves against pandas, and the sun against published times."""

import numpy as np
import openpyxl
import pandas as pd
import pytest

import geodbscan
from geodbscan.report.busy_hours import build_week_grid
from geodbscan.results.sun import mark_night
from tests.factories import make_point_frame

OPTIONS = {"eps": 50, "time": "time", "track": "bird", "max_gap": "2h"}


@pytest.fixture
def fixes():
    """Hourly fixes of three birds, at four shared sites or on the way."""
    rng = np.random.default_rng(0)
    sites = rng.integers(0, 5, 150).repeat(4)
    lon = np.where(sites == 4, rng.uniform(7, 8, 600), 6 + sites / 100)
    hours = np.tile(np.arange(200), 3) + 5 * (np.arange(600) % 200 > 90)
    times = pd.Timestamp("2024-06-01") + pd.to_timedelta(hours, "h")
    frame = make_point_frame(lon, [53] * 600, time=times, bird=np.repeat(["a", "b", "c"], 200))
    return frame.sample(frac=1, random_state=0)


def test_visits_and_moves_equal_pandas(fixes):
    result = geodbscan.cluster(fixes, **OPTIONS)
    points = result.points.sort_values(["bird", "time"])
    is_continuous = points.groupby("bird").time.diff() <= pd.Timedelta("2h")
    runs = (~is_continuous | (points.cluster_id.diff() != 0)).cumsum()
    visits = points[points.cluster_id >= 0].groupby(runs).agg(
        track=("bird", "first"), cluster_id=("cluster_id", "first"), start=("time", "min"),
        end=("time", "max"), fix_count=("time", "size"),
    ).reset_index(drop=True)  # fmt: skip
    pd.testing.assert_frame_equal(result.visits[visits.columns], visits, check_dtype=False)
    by_cluster = result.visits.groupby("cluster_id")
    assert list(result.clusters.track_count) == list(by_cluster.track.nunique()) == [3] * 4
    assert list(result.clusters.dwell_hours) == list(by_cluster.dwell_hours.sum())

    following = visits.groupby("track").shift(-1)
    hours = (following.start - visits.end) / pd.Timedelta("1h")
    moves = hours.groupby([visits.cluster_id, following.cluster_id]).agg(["size", "median"])
    moves = moves[[origin != destination for origin, destination in moves.index]]
    actual = result.moves.set_index(["from_cluster_id", "to_cluster_id"])
    assert list(actual.index) == list(moves.index)
    np.testing.assert_array_equal(actual[["move_count", "median_hours"]], moves)
    assert actual.geometry.iloc[0].coords[0] == result.centers.geometry[0].coords[0]


def test_layers_reach_geopackage_and_workbook_with_kept_clusters_only(fixes, tmp_path):
    result = geodbscan.cluster(fixes, top=2, **OPTIONS)
    assert (
        {*result.visits.cluster_id}
        == {*result.moves.to_cluster_id}
        == {*result.clusters.cluster_id}
    )
    result.write(tmp_path / "a.gpkg")
    loaded = geodbscan.load(tmp_path / "a.gpkg")
    pd.testing.assert_frame_equal(loaded.visits, result.visits)
    pd.testing.assert_frame_equal(loaded.moves, result.moves)
    loaded.write_table(tmp_path / "a.xlsx")
    workbook = openpyxl.load_workbook(tmp_path / "a.xlsx")
    assert (workbook["Visits"].max_row, workbook["Moves"].max_row) == (len(result.visits) + 1, 3)


@pytest.mark.parametrize(
    ("lon", "lat", "sunrise", "sunset"),
    [
        (-0.128, 51.507, "2024-06-21 03:43", "2024-06-21 20:22"),  # London
        (-0.128, 51.507, "2024-12-21 08:04", "2024-12-21 15:54"),
        (-74.006, 40.713, "2024-06-20 09:25", "2024-06-21 00:31"),  # New York
        (151.209, -33.868, "2024-12-20 18:41", "2024-12-21 09:05"),  # Sydney
    ],
)
def test_night_ends_and_starts_at_published_times(lon, lat, sunrise, sunset):
    events = np.array([sunrise, sunset], "M8[ms]").astype(np.int64)
    instants = (events[:, None] + [-120_000.0, 120_000.0]).ravel()
    assert list(mark_night(np.full(4, lon), np.full(4, lat), instants)) == [
        True,
        False,
        False,
        True,
    ]


def test_night_share_tells_roost_from_feeding_site_and_knows_midnight_sun():
    times = pd.date_range("2024-06-01", periods=240, freq="h")
    # At 53° north, the sun is down from about 19:55 to 3:10.
    is_at_roost = (times.hour >= 22) | (times.hour < 2)
    for lat, expected in ((53, [1, 4 / 20]), (80, [0, 0])):
        frame = make_point_frame(6 + ~is_at_roost, [lat] * 240, time=times, bird=["a"] * 240)
        assert list(geodbscan.cluster(frame, **OPTIONS).clusters.night_share) == pytest.approx(
            expected, abs=0.03
        )


def describe_hours(hours):
    times = pd.Timestamp("2024") + pd.to_timedelta(hours, "h")
    frame = make_point_frame([5] * len(hours), [50] * len(hours), time=times)
    prepared = geodbscan.cluster(frame, eps=10, time="time").store.prepared
    grid = build_week_grid(prepared, np.arange(len(hours)))
    expected = np.zeros((7, 24))
    np.add.at(expected, (times.day_of_week, times.hour), 1)
    np.testing.assert_array_equal(grid.counts, expected)
    return grid.sentence


def test_busiest_hours_are_named_only_beyond_chance():
    rng = np.random.default_rng(0)
    assert sum(bool(describe_hours(rng.uniform(0, 8760, 80))) for _ in range(30)) <= 1
    assert describe_hours(np.r_[rng.uniform(0, 8760, 40), rng.uniform(22, 24, 200)]) == ""
    late_hours = 24 * rng.integers(0, 365, 50) + rng.uniform(22, 26, 50)
    sentence = describe_hours(np.r_[rng.uniform(0, 8760, 50), late_hours])
    assert sentence.startswith("Busiest from 22:00 to 2:00, with ")
