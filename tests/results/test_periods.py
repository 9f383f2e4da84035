import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.linear_model import PoissonRegressor

import geodbscan
from tests.factories import make_point_frame


def cluster_timestamps(times, period, distant_times=()):
    """Cluster one stack of points with `times` and a distant stack with the `noise` times."""
    layer = make_point_frame(
        [1] * len(times) + [9] * len(distant_times), [1] * (len(times) + len(distant_times))
    )
    layer["t"] = pd.to_datetime([*times, *distant_times]).as_unit("ms")
    return geodbscan.cluster(layer, eps=5, min_samples=4, time="t", period=period)


def make_yearly_dates(counts):
    """Return `counts[i]` evenly spaced dates from January 1 to December 31 of year 2015 + i."""
    years = enumerate(counts, 2015)
    return [
        date
        for year, count in years
        for date in pd.date_range(f"{year}-01-01", f"{year}-12-31", count).floor("D")
    ]


@pytest.mark.parametrize(("period", "alias"), [("month", "M"), ("week", "W"), ("day", "D")])
def test_period_counts_equal_pandas(period, alias):
    days = np.random.default_rng(0).uniform(-200, 200, 300)
    times = pd.Series(pd.to_datetime(days, unit="D").floor("s"))
    result = cluster_timestamps(times, period)
    periods = times.dt.to_period(alias)
    expected = periods.value_counts().reindex(
        pd.period_range(periods.min(), periods.max()), fill_value=0
    )
    assert list(result.periods["count"]) == list(expected)
    assert list(pd.to_datetime(result.periods.period)) == list(expected.index.start_time)


@settings(max_examples=25)
@given(st.lists(st.integers(20, 400), min_size=2, max_size=9, unique=True))
def test_trend_equals_least_squares_and_trend_pct_equals_poisson_regression(counts):
    (cluster,) = cluster_timestamps(make_yearly_dates(counts), "year").clusters.itertuples()
    years = np.arange(len(counts))
    model = PoissonRegressor(alpha=0, solver="newton-cholesky", tol=1e-9).fit(
        years[:, None], counts
    )
    assert cluster.trend == pytest.approx(np.polyfit(years, counts, 1)[0], abs=1e-6)
    assert cluster.trend_pct == pytest.approx(100 * np.expm1(model.coef_[0]), abs=1e-3)


@pytest.mark.parametrize(
    "outlier_dates", [["1970-01-01"], ["1900-01-01"] * 3, ["2204-05-06", "2012-01-01"]]
)
@pytest.mark.parametrize("is_in_cluster", [False, True])
def test_outlier_dates_do_not_extend_period_range(outlier_dates, is_in_cluster):
    times = make_yearly_dates([120, 100, 90, 70, 60])
    outlier_dates = list(pd.to_datetime(outlier_dates))
    expected = cluster_timestamps(times, "year")
    result = (
        cluster_timestamps(times + outlier_dates, "year")
        if is_in_cluster
        else cluster_timestamps(times, "year", outlier_dates)
    )
    pd.testing.assert_frame_equal(result.periods, expected.periods)
    trend_columns = ["trend", "trend_pct"]
    pd.testing.assert_frame_equal(result.clusters[trend_columns], expected.clusters[trend_columns])
    assert not expected.notices
    assert f"leave out {len(outlier_dates)} row" in result.notices[0]


def test_second_season_is_not_treated_as_outlier_dates():
    summer_dates = [
        *pd.date_range("2020-06-01", "2020-06-04").repeat(5),
        *pd.date_range("2021-06-01", "2021-08-31").repeat(2),
    ]
    assert cluster_timestamps(summer_dates, "month").periods["count"].sum() == len(summer_dates)


@pytest.mark.parametrize("period", ["year", "month", "week", "day"])
@pytest.mark.parametrize(
    ("start", "end", "frequency"),
    [
        ("2022-01-01", "2023-11-26", "D"),
        ("2021-02-03", "2023-12-29", "D"),
        ("2021-12-30 17:00", "2024-01-02 05:00", "h"),
    ],
)
def test_constant_rate_has_zero_trend_with_partial_end_periods(period, start, end, frequency):
    (cluster,) = cluster_timestamps(
        pd.date_range(start, end, freq=frequency), period
    ).clusters.itertuples()
    assert abs(cluster.trend_pct) < 0.3  # A leap day is 0.27% of a year.


@pytest.mark.parametrize("frequency", ["YS", "YE", "MS", "ME"])
def test_monthly_or_yearly_dates_cover_their_whole_period(frequency):
    result = cluster_timestamps(
        pd.date_range("2021-01-01", "2023-12-31", freq=frequency).repeat(10), "year"
    )
    assert (result.clusters.trend[0], result.notices) == (pytest.approx(0), [])


def test_trend_is_normalized_by_month_length():
    result = cluster_timestamps(pd.date_range("2023-01-01", "2023-02-28").repeat(10), "month")
    assert result.clusters[["trend", "trend_pct"]].to_numpy() == pytest.approx(0, abs=1e-6)


def test_trend_excludes_partial_end_periods():
    times = ["2020-12-30"] + ["2021-06-01"] * 2 + ["2023-06-01"] * 6 + ["2024-01-02"]
    result = cluster_timestamps(times, "year")
    assert list(result.periods["count"]) == [1, 2, 0, 6, 1]
    assert result.clusters.trend[0] == pytest.approx(2)
    assert "2020 and 2024" in result.notices[0]


@pytest.mark.parametrize("counts", [[4, 0, 0], [3, 1, 0], [500, 0, 0], [0, 2, 90]])
def test_trend_pct_is_null_with_too_few_points(counts):
    distant_times = make_yearly_dates([99] * 3)
    clusters = cluster_timestamps(make_yearly_dates(counts), "year", distant_times).clusters
    assert list(clusters.trend_pct.isna()) == [True, False]


def test_trend_pct_stays_above_minus_100():
    clusters = cluster_timestamps(
        make_yearly_dates([900, 5, 0]), "year", make_yearly_dates([99] * 3)
    ).clusters
    assert -100 < clusters.trend_pct[0] < -95
