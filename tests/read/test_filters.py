"""Time and polygon filters, and the `where` conditions that the app generates."""

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st

import geodbscan
from geodbscan.errors import DataError, GeodbscanError, SettingError
from geodbscan.settings.conditions import build_in_condition
from geodbscan.settings.time_filters import WEEKDAYS
from tests.factories import SNOW_PATH, make_point_frame, raises_with_cli_message

TIMESTAMPS = pd.Timestamp("2024-03-20", tz="UTC") + pd.to_timedelta(np.arange(500) * 67, "min")


def get_filtered_rows(layer, **options):
    points = geodbscan.cluster(layer, eps=10, **options).points
    return list(points.source_row) if "source_row" in points else list(range(len(points)))


@given(
    hours=st.sets(st.integers(0, 23), min_size=8),
    weekdays=st.sets(st.integers(0, 6), min_size=2),
    zone=st.sampled_from([None, "Europe/Amsterdam", "Asia/Kathmandu", "America/Chicago"]),
    start_day=st.integers(20, 27),
)
def test_time_filter_matches_pandas(hours, weekdays, zone, start_day):
    layer = make_point_frame([5] * 500, [52] * 500, t=TIMESTAMPS.strftime("%Y-%m-%dT%H:%M:%SZ"))
    local_times = TIMESTAMPS.tz_convert(zone or "UTC").tz_localize(None)  # Spans a DST transition.
    expected_mask = local_times.hour.isin(hours) & local_times.day_of_week.isin(weekdays)
    expected_mask &= (local_times >= f"2024-03-{start_day}") & (local_times < "2024-04-09")
    options = {"hours": sorted(hours), "weekdays": [WEEKDAYS[day] for day in weekdays]}
    options |= {"since": f"2024-03-{start_day}", "until": "2024-04-08", "time_zone": zone}
    assert get_filtered_rows(layer, time="t", **options) == list(np.flatnonzero(expected_mask))


def test_time_window_excludes_end_and_null():
    layer = make_point_frame(
        [5] * 4, [52] * 4, t=["2024-01-01 10:00", "2024-01-01 11:59", "2024-01-01 12:00", None]
    )
    assert get_filtered_rows(
        layer, time="t", since="2024-01-01 10:00", until="2024-01-01 12:00"
    ) == [0, 1]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"hours": "22-3"}, "bare dates.*--time-of-day"),
        ({"hours": "25"}, "--hours: write it like"),
        ({"since": "31/01/2024"}, "--since: write it like"),
        ({"since": "2030-01-01"}, "None of the 2 rows"),
        ({"weekdays": "Montag-Freitag"}, "--weekdays: write it like"),
    ],
)
def test_invalid_time_filter_raises(options, message):
    with raises_with_cli_message(GeodbscanError, message):
        get_filtered_rows(
            make_point_frame([5, 5], [52, 52], t=["2024-01-01", "2024-01-02"]), time="t", **options
        )


def test_unknown_time_zone_raises():
    with raises_with_cli_message(SettingError, "--time-zone: 'Mars/Olympus' is unknown"):
        get_filtered_rows(
            make_point_frame([5], [52], t=["2024-01-01 10:00"]), time="t", time_zone="Mars/Olympus"
        )


def test_visits_do_not_span_filtered_hours():
    times = pd.date_range("2024-05-01", periods=24 * 10, freq="h")
    layer = make_point_frame([5] * 240, [52] * 240, t=times, bird="a")
    result = geodbscan.cluster(layer, eps=10, time="t", group="bird", hours="0-1")
    assert (result.clusters.visits[0], result.clusters.dwell_hours[0]) == (10, 19.5)


@pytest.mark.parametrize("polygon_count", [3, 60])
@pytest.mark.parametrize("crs", [4326, 3857])
def test_within_matches_geopandas(polygon_count, crs):
    rng = np.random.default_rng(polygon_count)
    layer = make_point_frame(*rng.uniform(10, 11, (2, 3000)), n=np.arange(3000))
    rings = shapely.difference(
        shapely.buffer(shapely.points(rng.uniform(10, 11, (polygon_count, 2))), 0.1),
        shapely.Point(10.5, 10.5).buffer(0.2),
    )
    areas = gpd.GeoDataFrame(geometry=rings, crs=4326).to_crs(crs)
    expected_mask = layer.to_crs(crs).intersects(areas.union_all()) & (layer.n % 2 == 0)
    assert get_filtered_rows(layer, within=areas, where="n % 2 = 0") == list(
        np.flatnonzero(expected_mask)
    )


def test_within_without_polygons_raises():
    with raises_with_cli_message(DataError, "--within: .* has no polygons"):
        get_filtered_rows(SNOW_PATH, within=SNOW_PATH)


@given(
    st.lists(
        st.none() | st.text(st.characters(codec="utf-8", exclude_characters="\0"), max_size=6),
        min_size=2,
        max_size=6,
    )
)
def test_is_one_of_matches_arbitrary_values(values):
    column_name = 'it\'s "odd"'
    layer = make_point_frame(
        [5] * (len(values) + 1), [52] * (len(values) + 1), **{column_name: [*values, "other"]}
    )
    expected = [index for index, value in enumerate([*values, "other"]) if value in values[:2]]
    assert get_filtered_rows(layer, where=build_in_condition(column_name, values[:2])) == expected
