"""The test for an ongoing outbreak."""

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist

from tests.significance.synthetic_data import make_trial


def test_clusters_are_those_that_reach_last_day():
    trial = make_trial("prospective", "dbscan", has_cluster=True)
    ongoing = trial.find_clusters(simulations=19)
    all_clusters = trial.find_clusters(prospective=None)
    expected = all_clusters[all_clusters.end == trial.rows.day.max()]
    assert 0 < len(expected) < len(all_clusters)
    assert list(ongoing["size"]) == list(expected["size"])
    assert list(ongoing.recurrence_days) == pytest.approx(list(1 / ongoing.p_value))


def test_expected_count_is_summed_over_weekdays():
    trial = make_trial("prospective", "dbscan", has_cluster=True)
    result = trial.cluster(simulations=0)
    rows = trial.rows
    gap = pd.Timedelta("2D")
    for cluster in result.clusters.itertuples():
        points = result.points
        cores = rows[(points.cluster_id == cluster.cluster_id) & (points.point_type == "core")]
        in_zone = pd.Series((cdist(cores[["x", "y"]], rows[["x", "y"]]) <= 400).any(axis=0))
        in_span = rows.day.between(cores.day.min() - gap, cores.day.max() + gap)
        weekdays = rows.day.dt.day_of_week
        expected = (in_zone.groupby(weekdays).sum() * in_span.groupby(weekdays).mean()).sum()
        assert (cluster.observed, cluster.expected) == pytest.approx(
            ((in_zone & in_span).sum(), expected)
        )


def test_replicate_keeps_weekday_and_rows_of_each_incident():
    trial = make_trial("prospective", "dbscan", "repeated rows")
    model = trial.cluster(simulations=0).store.input.null_model
    times = model.resample(np.random.default_rng(0), 400).search.points.times
    days = pd.Series(pd.to_datetime(times, unit="ms"), trial.rows.index)
    assert (days != trial.rows.day).mean() > 0.7
    assert days.dt.day_of_week.equals(trial.rows.day.dt.day_of_week)
    assert (days.groupby(level=0).nunique() == 1).all()


def test_mistyped_future_date_does_not_become_last_day():
    trial = make_trial("prospective", "dbscan", has_cluster=True)
    expected_sizes = list(trial.find_clusters(simulations=0)["size"])
    typo = trial.rows[:1].assign(day=pd.Timestamp("2042"))
    result = trial._replace(rows=pd.concat([trial.rows, typo])).cluster(simulations=0)
    assert list(result.clusters["size"]) == expected_sizes
    assert "A cluster is ongoing if it has a point on 2024-03-16." in result.notices
