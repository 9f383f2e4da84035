"""The commands of docs/recipes.md on real data, compared with pandas and scikit-learn."""

import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pyogrio
import pytest
from scipy.sparse import csr_array
from sklearn.cluster import DBSCAN
from sklearn.neighbors import radius_neighbors_graph
from typer.testing import CliRunner

import geodbscan
from geodbscan.cli.commands import app
from tests import reference
from tests.documentation import read_code_blocks


@pytest.fixture
def run_recipe(qapp, data, tmp_path, monkeypatch):
    """Return a function that runs the recipe block containing `file_name` and `flag`.

    That function returns the input rows and a reader for the layers of the output file.
    """

    def run_recipe(file_name, flag=""):
        blocks = read_code_blocks("docs/recipes.md", "sh")
        (block,) = [block for block in blocks if file_name in block and flag in block]
        monkeypatch.chdir(tmp_path)
        for command in block.replace("\\\n", "").splitlines():
            arguments = [
                str(data / "real" / file_name) if token == file_name else token
                for token in shlex.split(command)
            ]
            invocation = CliRunner().invoke(app, arguments[1:], catch_exceptions=False)
            assert invocation.exit_code == 0, invocation.stderr
        output_path = arguments[arguments.index("-o") + 1]
        return pd.read_csv(data / "real" / file_name), lambda layer: pyogrio.read_dataframe(
            output_path, layer=layer
        )

    return run_recipe


def run_sklearn_dbscan(lon, lat, eps, min_samples):
    model = DBSCAN(eps / reference.EARTH_RADIUS, min_samples=min_samples, metric="haversine")
    return model.fit_predict(np.radians(np.c_[lat, lon]))


def test_patrol_briefing_recipe(run_recipe, data, tmp_path):
    (project_text,) = read_code_blocks("docs/recipes.md", "json")
    (tmp_path / "patrol.geodbscan").write_text(project_text)
    rows = pd.read_csv(data / "real" / "chicago_assaults_2010_2019.csv")
    rows[rows.date < "2019-12-23"].to_csv(tmp_path / "last_week.csv", index=False)
    run_recipe("chicago_assaults_2010_2019.csv", "--previous")

    def read_output_layer(layer):
        return pyogrio.read_dataframe("briefing.gpkg", layer=layer)

    rows["cluster"] = read_output_layer("points").cluster_id
    plain_labels = run_sklearn_dbscan(rows.longitude, rows.latitude, 100, 50)
    assert (plain_labels[rows.cluster >= 0] >= 0).all()
    counts = pd.crosstab(rows.cluster, pd.to_datetime(rows.date).dt.year).drop(-1)
    table = pd.read_csv("briefing.csv")
    counts = counts.loc[table.cluster_id]
    assert table.recent_count.is_monotonic_decreasing
    # The data ends some minutes before 2020.
    assert abs(table.recent_count - counts[2019].to_numpy()).max() <= 1
    np.testing.assert_allclose(table.trend, np.polyfit(counts.columns, counts.T, 1)[0], 1e-3, 1e-9)
    added_counts = rows.cluster[rows.date >= "2019-12-23"].value_counts()
    assert list(table.added_count) == list(added_counts.reindex(table.cluster_id, fill_value=0))
    assert not (table.change_p_value[table.change == "new"] <= 0.05).any()
    assert Path("briefing.html").stat().st_size < 2e6
    periods = read_output_layer("cluster_periods").pivot(
        index="cluster_id", columns="period", values="count"
    )
    np.testing.assert_array_equal(periods.loc[counts.index], counts)
    backtest = geodbscan.load("trial.gpkg").summary()["backtest"]
    assert (backtest["hits"], backtest["grid_hits"]) == (298, 257)


def test_roosts_and_feeding_sites_recipe(run_recipe):
    rows, read_output_layer = run_recipe("oystercatcher_gps_2018.csv")
    rows = rows.assign(
        bird=rows["individual-local-identifier"],
        time=pd.to_datetime(rows.timestamp),
        cluster=read_output_layer("points").cluster_id,
    )
    for _, fixes in rows.groupby("bird"):
        assert reference.is_same_partition(
            fixes.cluster, run_sklearn_dbscan(fixes["location-long"], fixes["location-lat"], 30, 10)
        )
    rows = rows.sort_values(["bird", "time"], kind="stable")
    interval = rows.groupby("bird").time.diff()
    typical_intervals = (
        interval[interval > pd.Timedelta(0)].groupby(rows.bird).quantile(0.9, interpolation="lower")
    )
    max_gap = 3 * rows.bird.map(typical_intervals)
    rows["visit"] = ((rows.cluster != rows.cluster.shift()) | ~(interval <= max_gap)).cumsum()
    visit_durations = (
        rows[rows.cluster >= 0].groupby(["cluster", "visit"]).time.agg(np.ptp).groupby("cluster")
    )
    by_cluster = rows[rows.cluster >= 0].groupby("cluster")
    clusters = read_output_layer("clusters")
    assert list(clusters.visits) == list(visit_durations.size())
    hours = (interval / pd.Timedelta(hours=1)).where(interval <= max_gap, 0)
    hours_by_fix = (hours + hours.shift(-1, fill_value=0)) / 2
    np.testing.assert_allclose(clusters.dwell_hours, hours_by_fix.groupby(rows.cluster).sum()[1:])
    assert list(clusters.group) == list(by_cluster.bird.first())
    assert list(clusters.start) == list(by_cluster.time.min())
    assert list(clusters.end) == list(by_cluster.time.max())
    assert list(clusters.distinct_days) == list(
        by_cluster.time.agg(lambda times: times.dt.date.nunique())
    )
    assert clusters.sort_values("rank").dwell_hours.is_monotonic_decreasing


def test_earthquake_sequences_recipe(run_recipe):
    rows, read_output_layer = run_recipe("usgs_earthquakes_1965_2016.csv")
    days = (
        pd.to_datetime(rows.Date, format="mixed", utc=True) - pd.Timestamp(0, tz="UTC")
    ) / pd.Timedelta(days=1)
    radians = np.radians(rows[["Latitude", "Longitude"]].to_numpy())
    a, b = radius_neighbors_graph(
        radians, 1e5 / reference.EARTH_RADIUS, metric="haversine", include_self=True
    ).nonzero()
    within_time_mask = np.abs(days.to_numpy()[a] - days.to_numpy()[b]) <= 7
    graph = csr_array((np.ones(within_time_mask.sum()), (a[within_time_mask], b[within_time_mask])))
    labels = DBSCAN(1, min_samples=5, metric="precomputed").fit_predict(graph)
    assert list(read_output_layer("points").cluster_id) == list(labels)
    expected = rows.Magnitude[labels >= 0].groupby(labels[labels >= 0])
    clusters = read_output_layer("clusters")
    np.testing.assert_allclose(
        clusters[["Magnitude_max", "Magnitude_mean"]], expected.agg(["max", "mean"])
    )
    tohoku = clusters.loc[clusters["size"].idxmax()]
    assert (tohoku.start.year, tohoku.Magnitude_max, round(tohoku.Magnitude_mean, 1)) == (
        2011,
        9.1,
        5.9,
    )


def test_dwell_hours_exclude_filtered_out_daytime(data):
    bird_column = "individual-local-identifier"
    result = geodbscan.cluster(
        data / "real/oystercatcher_gps_2018.csv", eps=30, min_samples=10, group=bird_column,
        time="timestamp",
        where=f'"{bird_column}" = 5515867 AND month(timestamp) = 5 AND hour(timestamp) IN (23, 0)',
    )  # fmt: skip
    roost = result.clusters.nlargest(1, "size").iloc[0]  # Its fixes are half an hour apart.
    assert roost.dwell_hours == pytest.approx(roost["size"] / 2, abs=0.5)


def test_recent_increase_recipe(run_recipe):
    rows, read_output_layer = run_recipe("chicago_assaults_2010_2019.csv", "--cases")
    assert "fewer than 5" in Path("worse.html").read_text("utf-8").lower()
    is_recent = rows.date >= "2019"
    points = read_output_layer("points")
    assert set(points.point_type[~is_recent]) == {"control"}
    clusters = read_output_layer("clusters").sort_values("rank")
    assert (clusters.p_value <= 0.05).sum() == 3
    top_cluster = clusters.iloc[0]
    is_inside = points.intersects(top_cluster.geometry)
    assert [top_cluster.observed, round(top_cluster.expected)] == [612, 389]
    assert [top_cluster.observed, top_cluster.expected] == pytest.approx(
        [(is_inside & is_recent).sum(), is_inside.sum() * is_recent.mean()], rel=0.05
    )
