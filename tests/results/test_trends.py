"""Trends against that of all rows, checked with scikit-learn's Poisson regression and SciPy."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.linear_model import PoissonRegressor

import geodbscan
from geodbscan.results.trends import _compute_t_test_p_values, _mark_discoveries

YEARS = np.arange(2010, 2020)
SITE_COUNT = 60


def cluster_counts(counts, rng, rows_per_incident=1, **options):
    """Cluster a stack for each row of `counts` (sites, years)."""
    sites, years = np.indices(counts.shape).reshape(2, -1).repeat(counts.ravel(), axis=1)
    dates = pd.to_datetime(YEARS[years].astype(str)) + pd.to_timedelta(
        rng.uniform(0, 365, len(years)), "D"
    )
    rows = pd.DataFrame({"x": 1000.0 * sites, "y": 0.0, "date": dates})
    rows = rows.loc[rows.index.repeat(rows_per_incident)]
    return geodbscan.cluster(rows, metric="planar", eps=1, time="date", **options).clusters


def make_means(growth=1.1):
    return np.tile(8 * growth ** np.arange(len(YEARS)), (SITE_COUNT, 1))


def test_relative_trend_is_poisson_regression_with_totals_as_exposure():
    rng = np.random.default_rng(0)
    means = make_means()
    means[0] = make_means(1.35)[0]
    means[1] = make_means(0.85)[0] * 4
    counts = rng.poisson(means)
    clusters = cluster_counts(counts, rng, period="year")
    totals = counts.sum(axis=0)
    for site in range(5):
        model = PoissonRegressor(alpha=0, tol=1e-10, solver="newton-cholesky")
        model.fit(YEARS[:, None] - 2015, counts[site] / totals, sample_weight=totals)
        expected = 100 * np.expm1(model.coef_[0])
        assert clusters.relative_trend_pct[site] == pytest.approx(expected, rel=0.01)
    assert list(clusters.trend_class[:2]) == ["rising", "falling"]
    assert (clusters.trend_class[2:] == "steady").mean() > 0.95


@pytest.mark.parametrize("options", [{"period": "year"}, {"recent": "1825d"}], ids=str)
@pytest.mark.parametrize(("rows_per_incident", "gamma_shape"), [(1, 1e6), (4, 1e6), (1, 3)])
def test_shared_growth_repeats_and_overdispersion_make_no_trend(
    options, rows_per_incident, gamma_shape
):
    rng = np.random.default_rng(1)
    alarm_count = 0
    for _ in range(15):
        means = make_means() * rng.gamma(gamma_shape, 1 / gamma_shape, (SITE_COUNT, len(YEARS)))
        clusters = cluster_counts(rng.poisson(means), rng, rows_per_incident, **options)
        assert clusters.trend_class.notna().all()
        alarm_count += (clusters.trend_class != "steady").any()
    assert alarm_count <= 3


def test_recent_rise_has_own_class_beside_period_trend():
    rng = np.random.default_rng(2)
    means = make_means(1.0)
    means[0, -1] *= 10
    clusters = cluster_counts(rng.poisson(means), rng, period="year", recent="365d")
    assert list(clusters.recent_class.dropna() == "rising") == [True] + [False] * (SITE_COUNT - 1)


@pytest.mark.parametrize("degrees_of_freedom", [8, 30, 5000])
def test_p_values_are_close_to_students(degrees_of_freedom):
    t = np.linspace(0, 6, 20)
    expected = 2 * stats.t.sf(t, degrees_of_freedom)
    np.testing.assert_allclose(_compute_t_test_p_values(t**2, degrees_of_freedom), expected, 0.12)


def test_discoveries_equal_scipy():
    p_values = np.random.default_rng(3).random(200) ** 4
    expected = stats.false_discovery_control(p_values) <= 0.05
    np.testing.assert_array_equal(_mark_discoveries(p_values), expected)
