"""The backtest and the rolling window, against SciPy, Shapely and pandas."""

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import shapely
from scipy.spatial import cKDTree

import geodbscan
from geodbscan import DataError
from geodbscan.report.news import describe_backtest
from geodbscan.runtime import Progress
from tests.factories import ORIGINS, make_point_frame, offsets_to_lonlat, raises_with_cli_message
from tests.significance.synthetic_data import CRS, make_table, sample_background

EPS = 120
OPTIONS = {"eps": EPS, "min_samples": 8, "time": "date", "backtest": "100d"}


@pytest.fixture
def rows():
    rng = np.random.default_rng(0)
    dates = pd.Timestamp("2024") + pd.to_timedelta(np.arange(3000) // 10, "D")
    return make_table(sample_background(rng, 3000), date=dates)


@pytest.mark.parametrize(
    "options", [{}, {"top": 3}, {"time_eps": "60d"}, {"max_diameter": 400}], ids=str
)
def test_figures_match_definition(rows, options):
    result = geodbscan.cluster(rows, metric="planar", **OPTIONS, **options)
    earlier, later = rows[:2000], rows[2000:]
    points = result.without_top().points
    assert len(points) == len(earlier)
    cores = points[points.point_type == "core"]
    distances, nearest = cKDTree(cores[["x", "y"]]).query(later[["x", "y"]])
    hit_counts = cores.cluster_id.iloc[nearest[distances <= EPS]].value_counts()
    clusters = result.clusters
    assert list(clusters.backtest_count) == list(
        hit_counts.reindex(clusters.cluster_id, fill_value=0)
    )

    scores = result.summary()["backtest"]
    area = cores[cores.cluster_id.isin(clusters.cluster_id)].buffer(EPS).union_all().area
    area_share = area / points.union_all().convex_hull.area
    hit_rate = clusters.backtest_count.sum() / 1000
    assert (scores["test_rows"], scores["hit_rate"]) == (1000, hit_rate)
    assert [scores["area_km2"], scores["area_share"], scores["pai"]] == pytest.approx(
        [area / 1e6, area_share, hit_rate / area_share], rel=0.01
    )

    earlier_cells, later_cells = (
        (part[["x", "y"]] // (2 * EPS)).value_counts() for part in (earlier, later)
    )
    cell_hits = later_cells.reindex(earlier_cells.index, fill_value=0)
    shared_hits = cell_hits.groupby(earlier_cells).transform("mean")
    expected_hits = shared_hits[: round(area / (2 * EPS) ** 2)].sum()
    assert scores["grid_hits"] == pytest.approx(expected_hits, abs=5)


@pytest.mark.parametrize("origin", [origin for origin in ORIGINS if abs(origin[1]) < 85])
def test_area_is_same_anywhere_on_earth(rows, origin):
    expected = geodbscan.cluster(rows, metric="planar", **OPTIONS).summary()["backtest"]
    frame = make_point_frame(
        *offsets_to_lonlat(*origin, rows.x - 5000, rows.y - 5000), date=rows.date
    )
    actual = geodbscan.cluster(frame, **OPTIONS).summary()["backtest"]
    for key in ("area_km2", "area_share", "hits"):
        assert actual[key] == pytest.approx(expected[key], rel=0.02)


def test_area_share_is_of_filter_polygon_and_survives_saving(rows, tmp_path):
    gpd.GeoSeries([shapely.box(0, 0, 5000, 10_000)], crs=CRS).to_file(tmp_path / "west.gpkg")
    result = geodbscan.cluster(rows, crs=CRS, within=tmp_path / "west.gpkg", **OPTIONS)
    scores = result.summary()["backtest"]
    assert scores["area_basis"] == "within"
    assert scores["area_share"] == pytest.approx(scores["area_km2"] / 50, rel=0.01)
    result.write(tmp_path / "a.gpkg")
    assert geodbscan.load(tmp_path / "a.gpkg").summary()["backtest"] == scores
    assert "backtest" not in geodbscan.load(tmp_path / "a.gpkg").only([0]).summary()


def test_cumulative_share_follows_ranking(rows):
    clusters = geodbscan.cluster(rows, metric="planar", eps=EPS, rank_by="area_m2").clusters
    ranked = clusters.sort_values("rank")
    np.testing.assert_allclose(ranked.cumulative_pct, ranked["size"].cumsum() / 30)


@pytest.mark.parametrize(
    ("options", "first_day", "last_day"),
    [({}, 270, 299), ({"until": "2024-04-09"}, 70, 99), ({"backtest": "100d"}, 170, 199)],
)
def test_rolling_window_ends_with_data(rows, options, first_day, last_day):
    rows.loc[0, "date"] = pd.Timestamp("2099")  # A typing error must not move the window.
    points = geodbscan.cluster(rows, metric="planar", time="date", last="30d", **options).points
    assert list(points.source_row) == list(range(10 * first_day, 10 * last_day + 10))


def test_backtest_longer_than_data_is_rejected(rows):
    with raises_with_cli_message(DataError, "--backtest 400d leaves no row before .* shorter"):
        geodbscan.cluster(rows, metric="planar", **OPTIONS | {"backtest": "400d"})


def test_chicago_top_by_size_loses_to_grid_and_says_so(data):
    options = {"eps": 100, "min_samples": 50, "time": "date", "backtest": "365d", "top": 20}
    result = geodbscan.cluster(data / "real/chicago_assaults_2010_2019.csv", **options)
    scores = result.without_top().summary()["backtest"]
    assert (scores["test_rows"], scores["hits"]) == (15_328, 3616)
    assert scores["area_km2"] == pytest.approx(20.4, rel=0.015)
    text = describe_backtest(result.get_backtest(Progress()), result.settings, True)
    assert text.startswith("These 20 hot spots cover 5.0 km² (0.6% of the convex hull")
    assert "held 7.2% of the 15,328 points" in text
    assert text.endswith("did better: 1,308 against 1,097.")


@pytest.mark.parametrize("date", ["2020-07-01", "2020-07-01 14:30"])
def test_rolling_window_keeps_data_of_single_date(rows, date):
    result = geodbscan.cluster(rows.assign(date=date), metric="planar", time="date", last="1d")
    assert len(result.points) == len(rows)


def test_error_in_held_out_rows_names_backtest(rows):
    with raises_with_cli_message(DataError, "rows that --backtest 100d holds out: None of"):
        geodbscan.cluster(rows, metric="planar", cases="month(date) = 1", **OPTIONS)
