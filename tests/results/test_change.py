"""Matching with a previous result, assigning new points, and recent counts."""

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import shapely
from hypothesis import given, settings
from hypothesis import strategies as st
from typer.testing import CliRunner

import geodbscan
from geodbscan import DataError, GeoDBSCAN
from geodbscan.cli.commands import app
from tests import reference
from tests.factories import (
    EARTHQUAKES_PATH,
    ORIGINS,
    make_blob_offsets,
    make_point_frame,
    offsets_to_lonlat,
    raises_with_cli_message,
)

EPS = 25
SEED_STRATEGY = st.integers(0, 2**32)
ORIGIN_STRATEGY = st.sampled_from(ORIGINS)


def save_result(result, directory):
    path = directory / "before.gpkg"
    result.write(path, overwrite=True)
    return path


def make_overlapping_layers(seed, origin):
    """Return two layers that share 60 rows. Each has one group that the other lacks."""
    rng = np.random.default_rng(seed)
    row_count = 260
    day = rng.integers(0, 8, row_count)
    rows = make_point_frame(
        *offsets_to_lonlat(*origin, *make_blob_offsets(rng, row_count, 40)),
        g=rng.choice(["b", "c"], row_count),
        day=day,
        date=pd.Timestamp("2024") + pd.to_timedelta(day, "D"),
    )
    rows.loc[:20, "g"] = "a"
    rows.loc[240:, "g"] = "d"
    return rows[:160], rows[100:]


def make_options(use_group_and_time):
    extra_options = {"group": "g", "time": "date", "time_eps": "3d"} if use_group_and_time else {}
    return {"eps": EPS, "min_samples": 3, **extra_options}


def compute_cross_distances(a, b, use_group_and_time):
    """Return meters from each row of `a` to each row of `b`; inf where group or time excludes."""
    a_lonlat = shapely.get_coordinates(a.geometry).T
    b_lonlat = shapely.get_coordinates(b.geometry).T
    meters = reference.compute_distance_matrix(*a_lonlat, "haversine", *b_lonlat)
    comparable_mask = a.g.to_numpy()[:, None] == b.g.to_numpy()
    comparable_mask &= abs(a.day.to_numpy()[:, None] - b.day.to_numpy()) <= 3
    return np.where(comparable_mask | (not use_group_and_time), meters, np.inf)


@settings(max_examples=20)
@given(SEED_STRATEGY, ORIGIN_STRATEGY, st.booleans())
def test_cluster_matching_equals_reference(tmp_path_factory, seed, origin, use_group_and_time):
    previous_rows, current_rows = make_overlapping_layers(seed, origin)
    previous_result = geodbscan.cluster(previous_rows, **make_options(use_group_and_time))
    path = save_result(previous_result, tmp_path_factory.mktemp("weeks"))
    current_result = geodbscan.cluster(current_rows, settings=path, previous=path)
    current_cores, previous_cores = (
        result.points.query("point_type == 'core'") for result in (current_result, previous_result)
    )
    neighbor_mask = (
        compute_cross_distances(current_cores, previous_cores, use_group_and_time) <= EPS
    )
    previous_sizes = previous_result.clusters["size"].to_numpy()
    matches = np.zeros((len(current_result.clusters), len(previous_sizes)), bool)
    for current_id, previous_id in np.ndindex(matches.shape):
        pair_mask = neighbor_mask[current_cores.cluster_id == current_id][
            :, previous_cores.cluster_id == previous_id
        ]
        matches[current_id, previous_id] = (
            max(pair_mask.any(axis=1).mean(), pair_mask.any(axis=0).mean()) >= 0.5
        )
    for cluster, match_mask in zip(current_result.clusters.itertuples(), matches, strict=True):
        if not match_mask.any():
            assert cluster.change == "new"
            assert pd.isna([cluster.previous_id, cluster.size_change]).all()
            continue
        expected_change = (
            "merged"
            if match_mask.sum() > 1
            else "split"
            if matches[:, match_mask].sum() > 1
            else "continued"
        )
        assert (cluster.change, cluster.previous_id) == (
            expected_change,
            (previous_sizes * match_mask).argmax(),
        )
        assert cluster.size_change == cluster.size - previous_sizes[match_mask].sum()
    assert list(current_result.gone.cluster_id) == list(np.flatnonzero(~matches.any(axis=0)))


@pytest.mark.parametrize(
    "options",
    [
        {"eps": "20km", "border": "nearest"},
        {"eps": "40km", "group": "net", "time": "time", "time_eps": "12h", "border": "nearest"},
        {"method": "hdbscan"},
        {"method": "hdbscan", "outline": "convex"},
    ],
)
def test_result_matches_itself_regardless_of_row_order_and_crs(options, tmp_path):
    rows = gpd.read_file(EARTHQUAKES_PATH)
    previous_result = geodbscan.cluster(rows, **options)
    path = save_result(previous_result, tmp_path)
    rerun = geodbscan.cluster(rows, settings=path, previous=path)
    assert (rerun.clusters.size_change == 0).all()
    assert list(rerun.clusters.previous_id) == list(previous_result.clusters.cluster_id)
    assert list(rerun.clusters.color_id) == list(previous_result.clusters.color_id)
    shuffled = rows.sample(frac=1, random_state=0).to_crs(3857)
    for result in (rerun, geodbscan.cluster(shuffled, settings=path, previous=path)):
        assert set(result.clusters.change) == {"continued"}
        assert result.gone.empty
        assert not any("before.gpkg" in notice for notice in result.notices)


def test_names_and_colors_transfer_and_incomparable_previous_adds_notices(tmp_path):
    def make_point_rows(*starts):
        return make_point_frame(
            *offsets_to_lonlat(
                5, 50, np.concatenate([np.arange(10) * 10 + start for start in starts]), 0
            )
        )

    options = {"eps": EPS, "min_samples": 3}
    previous_result = geodbscan.cluster(
        make_point_rows(0, 1000, 2000), **options, name_at="5,50=Market"
    )
    path = save_result(previous_result, tmp_path)
    for run_options in ({"settings": path}, options):
        current_result = geodbscan.cluster(
            make_point_rows(3000, 2000, 40), previous=path, **run_options
        )
        assert list(current_result.clusters.change) == ["new", "continued", "continued"]
        assert current_result.clusters.name[2] == "Market"
        assert list(current_result.clusters.color_id[1:]) == list(
            previous_result.clusters.color_id[[2, 0]]
        )
        assert not any("No cluster lies" in notice for notice in current_result.notices)
    current_result.write(tmp_path / "now.gpkg")
    assert list(geodbscan.load(tmp_path / "now.gpkg").gone.cluster_id) == [1]

    path = save_result(
        geodbscan.cluster(make_point_rows(0, 1000), eps=30, min_samples=3, top=1), tmp_path
    )
    notices = " ".join(geodbscan.cluster(make_point_rows(0), previous=path, **options).notices)
    assert "made with `eps=" in notices
    assert "only some of its clusters" in notices


@settings(max_examples=20)
@given(SEED_STRATEGY, ORIGIN_STRATEGY, st.booleans())
def test_assign_uses_nearest_core_point(tmp_path_factory, seed, origin, use_group_and_time):
    previous_rows, current_rows = make_overlapping_layers(seed, origin)
    result = geodbscan.cluster(previous_rows, **make_options(use_group_and_time))
    loaded = geodbscan.load(save_result(result, tmp_path_factory.mktemp("weeks")))
    cores = result.points.query("point_type == 'core'").sort_values("cluster_id")
    core_distances = np.c_[
        compute_cross_distances(current_rows, cores, use_group_and_time),
        np.full(len(current_rows), EPS + 1e-9),
    ]
    expected = np.append(cores.cluster_id, -1)[core_distances.argmin(axis=1)]
    assigned = loaded.assign(current_rows)
    assert list(assigned.cluster_id) == list(expected)
    assert assigned.index.equals(current_rows.index)
    nearest_border_result = geodbscan.cluster(
        previous_rows, **make_options(use_group_and_time), border="nearest"
    )
    assert result.assign(previous_rows).cluster_id.equals(nearest_border_result.points.cluster_id)
    if not use_group_and_time:
        model = GeoDBSCAN(EPS, min_samples=3).fit(shapely.get_coordinates(previous_rows.geometry))
        assert list(model.predict(shapely.get_coordinates(current_rows.geometry))) == list(expected)


def test_hdbscan_assign_uses_containing_outline():
    result = geodbscan.cluster(EARTHQUAKES_PATH, method="hdbscan")
    assigned = result.assign(EARTHQUAKES_PATH)
    containing_ids = assigned[["geometry"]].sjoin(result.clusters, how="left").cluster_id.fillna(-1)
    assert list(assigned.cluster_id) == list(containing_ids)


def test_assign_command_warns_about_partial_result(tmp_path):
    full_result = geodbscan.cluster(EARTHQUAKES_PATH, eps="20km", border="noise")
    path = save_result(full_result.only([7, 12]), tmp_path)
    output_path = tmp_path / "new.gpkg"
    invocation = CliRunner().invoke(
        app, ["assign", str(path), str(EARTHQUAKES_PATH), "-o", str(output_path)]
    )
    assert "only part of its clusters" in invocation.stderr
    labels = full_result.points.cluster_id
    assigned_labels = gpd.read_file(output_path, layer="points").cluster_id
    assert list(assigned_labels[labels >= 0]) == [
        label if label in (7, 12) else -1 for label in labels[labels >= 0]
    ]


def test_assign_requires_population_layer_after_load(tmp_path):
    squares = shapely.box([0, 1000, 2000], 0, [1000, 2000, 3000], 1000)
    (tmp_path / "maps").mkdir()
    wards_path = tmp_path / "maps" / "wards.gpkg"
    gpd.GeoDataFrame({"people": [9] * 3}, geometry=squares, crs=27700).to_file(wards_path)
    options = {"population": "people", "population_layer": wards_path, "simulations": 0}
    result = geodbscan.cluster(make_point_frame([10] * 5, [10] * 5, 27700), eps=100, **options)
    loaded = geodbscan.load(save_result(result, tmp_path))
    new_points = make_point_frame([990, 1010], [900] * 2, 27700)
    with raises_with_cli_message(DataError, "wards.gpkg.*--population-layer"):
        loaded.assign(new_points)
    assert list(loaded.assign(new_points, population_layer=wards_path).cluster_id) == [0, -1]
    assert list(result.assign(new_points).cluster_id) == [0, -1]


def test_recent_counts_end_at_last_date_and_require_full_window():
    days = np.r_[
        np.arange(100), np.arange(80, 90), 9000
    ]  # The last value simulates a mistyped date.
    rows = make_point_frame(
        [5] * len(days), [50] * len(days), date=pd.Timestamp("2000") + pd.to_timedelta(days, "D")
    )

    def compute_recent_counts(recent):
        clusters = geodbscan.cluster(rows, eps=9, time="date", recent=recent).clusters
        return list(clusters[["recent_count", "earlier_count"]].fillna(-1).iloc[0])

    assert compute_recent_counts("14d") == [14 + 4, 14 + 6]
    assert compute_recent_counts("10w") == [80, -1]


def test_filter_differing_from_previous_adds_notice(tmp_path):
    path = save_result(geodbscan.cluster(EARTHQUAKES_PATH, eps="20km"), tmp_path)
    notices = geodbscan.cluster(
        EARTHQUAKES_PATH, settings=path, previous=path, where="mag > 2"
    ).notices
    assert any("made with no `where`" in notice for notice in notices)


def test_assign_rejects_points_without_crs():
    rows = make_point_frame([5] * 5, [50] * 5)
    result = geodbscan.cluster(rows.to_crs(3857), eps=9)
    with raises_with_cli_message(DataError, "--crs"):
        result.assign(rows.set_crs(None, allow_override=True))
