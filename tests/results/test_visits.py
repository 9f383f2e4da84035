import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import geodbscan
from tests.factories import make_point_frame

TRACK_OPTIONS = {"eps": 30, "min_samples": 3, "group": "bird", "time": "t"}


def make_stationary_tracks(**frequencies):
    """Return ten days of fixes at one position. `frequencies` maps each bird to its interval."""
    times = {
        bird: pd.date_range("2024-01-01", "2024-01-10 23:00", freq=frequency)
        for bird, frequency in frequencies.items()
    }
    rows = pd.concat(
        [pd.DataFrame({"bird": bird, "t": timestamps}) for bird, timestamps in times.items()]
    )
    return make_point_frame(
        [5] * len(rows), [50] * len(rows), bird=rows.bird.to_numpy(), t=rows.t.to_numpy()
    )


def test_default_max_gap_is_computed_per_track():
    result = geodbscan.cluster(make_stationary_tracks(a="min", b="h"), **TRACK_OPTIONS)
    assert list(result.clusters.visits) == [1, 1]
    assert list(result.clusters.dwell_hours) == [239, 239]
    assert result.notices == [
        "A pause of over 3 min to 3 h, depending on the track, ends a visit.",
        "night_share takes the times as UTC.",
    ]


@pytest.mark.parametrize(
    ("frequency", "where", "expected_visits", "expected_hours"),
    [
        ("h", "hour(t) IN (23, 0)", 11, 19),
        ("h", "hour(t) = 12", 10, 10),
        ("h", "hour(t) <> 12", 11, 239 - 10),
        ("10min", "minute(t) <> 30", 1, 239),  # Simulates dropping isolated inaccurate fixes.
    ],
)
def test_visits_do_not_span_filtered_out_hours(frequency, where, expected_visits, expected_hours):
    (cluster,) = geodbscan.cluster(
        make_stationary_tracks(a=frequency), where=where, **TRACK_OPTIONS
    ).clusters.itertuples()
    assert (cluster.visits, cluster.dwell_hours) == (expected_visits, expected_hours)


@settings(max_examples=30)
@given(st.integers(0, 2**32), st.sampled_from([None, "20min"]), st.booleans())
def test_visits_and_dwell_hours_equal_reference(seed, max_gap, is_filtered):
    rng = np.random.default_rng(seed)
    bird = rng.integers(0, 3, 400)
    minutes = rng.permutation(20_000)[:400] // (1 + 3 * bird) * 400 + np.arange(400)
    lon = (minutes // 200_000 + (rng.random(400) < 0.1)) % 3
    minutes = minutes / 400
    keep_mask = rng.random(400) < (0.8 if is_filtered else 1)
    times = pd.Timestamp("2024-01-01") + pd.to_timedelta(np.round(minutes * 60_000), "ms")
    layer = make_point_frame(lon, [50] * 400, bird=bird, t=times, keep=keep_mask)
    result = geodbscan.cluster(
        layer, max_gap=max_gap, where="keep" if is_filtered else None, **TRACK_OPTIONS
    )
    layer["cluster"] = result.points.cluster_id
    expected_visits = np.zeros(len(result.clusters))
    expected_hours = np.zeros(len(result.clusters))

    def add_half_interval(fix, interval, max_interval):
        if fix.cluster >= 0 and interval <= max_interval:
            expected_hours[int(fix.cluster)] += interval / pd.Timedelta(hours=2)

    for _, fixes in layer.sort_values("t").groupby("bird"):
        intervals = np.sort(fixes.t.diff().dropna())
        effective_max_gap = pd.Timedelta(max_gap or 3 * intervals[(len(intervals) - 1) * 9 // 10])
        fixes = fixes.assign(before=fixes.t.diff(), after=-fixes.t.diff(-1))
        previous_fix = None
        has_dropped_fix = False
        for fix in fixes.itertuples():
            if not fix.keep:
                has_dropped_fix = True
                continue
            interval = fix.t - previous_fix.t if previous_fix else None
            is_contiguous = previous_fix and interval <= effective_max_gap
            if is_contiguous and not max_gap and has_dropped_fix:
                is_contiguous = interval < pd.Timedelta(hours=1)
            if fix.cluster >= 0:
                expected_visits[int(fix.cluster)] += not (
                    is_contiguous and previous_fix.cluster == fix.cluster
                )
            add_half_interval(fix, interval if is_contiguous else fix.before, effective_max_gap)
            if previous_fix:
                add_half_interval(
                    previous_fix,
                    interval if is_contiguous else previous_fix.after,
                    effective_max_gap,
                )
            previous_fix = fix
            has_dropped_fix = False
        add_half_interval(previous_fix, previous_fix.after, effective_max_gap)
    assert list(result.clusters.visits) == list(expected_visits)
    np.testing.assert_allclose(result.clusters.dwell_hours, expected_hours)


def test_single_fix_visits_are_counted_and_dwell_is_bounded_by_time_span():
    times = pd.date_range("2024-01-01", periods=79, freq="30min")
    track = make_point_frame(np.arange(79) % 2, [50] * 79, bird=["a"] * 79, t=times)
    clusters = geodbscan.cluster(track, **TRACK_OPTIONS).clusters
    assert clusters.visits.tolist() == [40, 39]
    assert clusters.dwell_hours.tolist() == [19.5, 19.5]
