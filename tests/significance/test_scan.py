"""The adaptive scan against brute force and a circular scan, and its clusters as results."""

import numpy as np
import pandas as pd
import pytest
import shapely
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import xlogy

import geodbscan
from geodbscan.runtime import Progress
from tests.factories import ORIGINS, make_point_frame, offsets_to_lonlat
from tests.significance import planted_maps, synthetic_data
from tests.significance.circular_scan import CircularScan
from tests.significance.planted_maps import compute_overlap
from tests.significance.synthetic_data import make_table, make_trial


def compute_max_llr_by_brute_force(scan, site_counts, is_bernoulli):
    """Score every prefix of every sequence of `scan`, with no bound to skip any."""
    counts = scan._sites.discounted_counts
    max_llr = 0.0
    for tier in scan._tiers:
        block_counts = np.bincount(tier.site_blocks, site_counts, len(tier.block_expected))
        reordered = np.take_along_axis(tier.neighbors, tier.reordered.astype(int), axis=1)
        steps = np.hstack([tier.neighbors, reordered])
        total = counts.case_totals[tier.center_groups, None]
        for (start, stop), min_count in zip(tier.sequences, tier.min_counts, strict=True):
            observed = block_counts[steps[:, start:stop]].cumsum(axis=1)
            expected = tier.block_expected[steps[:, start:stop]].cumsum(axis=1)
            cells = [(observed, expected), (total - observed, total - expected)]
            if is_bernoulli:
                share = counts.case_shares[tier.center_groups, None]
                cells += [(b / share - a, b / share - b) for a, b in cells]
            with np.errstate(invalid="ignore", divide="ignore"):
                llr = sum(xlogy(a.clip(0), a.clip(0) / b) for a, b in cells)
            is_small = (expected <= total / 4) | (np.arange(start, stop) == 0)
            is_zone = is_small & (observed > expected) & (observed > min_count)
            max_llr = max(max_llr, llr[is_zone].max(initial=0))
    return max_llr


@settings(max_examples=20)
@given(
    st.integers(0, 2**32),
    st.sampled_from([8, 60, 500]),
    st.sampled_from([0.05, 0.4, 0.9]),
    st.booleans(),
    st.booleans(),
)
def test_replicate_maxima_equal_brute_force(seed, row_count, case_share, is_bernoulli, is_grouped):
    rng = np.random.default_rng(seed)
    rows = make_table(
        rng.integers(0, 60, (row_count, 2)),
        ill=np.r_[True, False, rng.random(row_count - 2) < case_share],
        sex=np.r_[0, 0, rng.integers(0, 2, row_count - 2)],
        people=rng.integers(1, 100, row_count),
        count=rng.poisson(5 * case_share, row_count),
    )
    options = {"cases": "ill"} if is_bernoulli else {"population": "people", "weight": "count"}
    group = "sex" if is_grouped else None
    scan = geodbscan.cluster(rows, metric="planar", group=group, **options).store.output.test
    expected_maxima = []
    for number in range(5):
        sites, counts = scan._sites.resample(np.random.default_rng([3, number]))
        site_counts = np.bincount(sites, counts, len(scan._sites.search))
        expected_maxima.append(compute_max_llr_by_brute_force(scan, site_counts, is_bernoulli))
    actual_maxima = scan.simulate_max_scores(5, 3, Progress())
    np.testing.assert_allclose(actual_maxima, np.sort(expected_maxima), 1e-4, 1e-4)


@pytest.mark.parametrize("shape", ["strip", "ring"])
def test_outline_fits_planted_shape_better_than_circle(shape):
    rng = np.random.default_rng(1)
    xy, settlements = planted_maps.sample_homes(rng)
    circular_scan = CircularScan(xy, planted_maps.CASE_COUNT)
    gains = []
    for _ in range(5):
        planted_mask = planted_maps.SHAPES[shape][0](rng, xy, settlements)
        case_mask = planted_maps.sample_cases(rng, planted_mask, 15)
        rows = make_table(xy, ill=case_mask)
        clusters = geodbscan.cluster(rows, metric="planar", cases="ill", simulations=0).clusters
        zone_mask = shapely.contains_xy(clusters.geometry[clusters.llr.idxmax()], *xy.T)
        circle_mask = np.isin(np.arange(len(xy)), circular_scan.find_best_circle(case_mask)[1])
        gains.append(
            compute_overlap(zone_mask, planted_mask) - compute_overlap(circle_mask, planted_mask)
        )
    assert np.mean(gains) > 0.1


def test_hot_spots_in_a_row_stay_apart():
    rng = np.random.default_rng(0)
    xy = rng.uniform(0, 10_000, (5000, 2))
    centers = np.array([[3500, 5000], [5000, 5000], [6500, 5000]])
    is_hot = np.linalg.norm(xy[:, None] - centers, axis=2).min(axis=1) < 400
    rows = make_table(xy, ill=rng.random(len(xy)) < np.where(is_hot, 0.9, 0.05))
    clusters = geodbscan.cluster(rows, metric="planar", cases="ill", max_p=0.05).clusters
    assert sorted(clusters.centroid.x) == pytest.approx(centers[:, 0], abs=150)


def test_row_order_affects_nothing():
    trial = make_trial("controls", "scan", "repeated rows", has_cluster=True)
    shuffled = trial._replace(rows=trial.rows.sample(frac=1, random_state=0))
    columns = ["observed", "expected", "llr", "p_value"]
    pd.testing.assert_frame_equal(trial.find_clusters()[columns], shuffled.find_clusters()[columns])


@pytest.mark.parametrize("origin", ORIGINS)
def test_cluster_is_found_anywhere_on_earth(origin):
    rows = make_trial("controls", "scan", has_cluster=True).rows
    offsets = rows[["x", "y"]].to_numpy() - synthetic_data.CLUSTER_CENTER
    frame = make_point_frame(*offsets_to_lonlat(*origin, *offsets.T), ill=rows.ill)
    points = geodbscan.cluster(frame, cases="ill", simulations=19, max_p=0.05).points
    assert (points.source_row >= 900).sum() == rows.ill[900:].sum()


@pytest.mark.parametrize("null_model", [test[0] for test in synthetic_data.TESTS if "scan" in test])
@pytest.mark.parametrize("group", [None, "half"])
def test_result_loads_assigns_and_continues(null_model, group, tmp_path):
    trial = make_trial(null_model, "scan", has_cluster=True)
    trial = trial._replace(rows=trial.rows.assign(half=trial.rows.index % 2))
    for option in trial.options.keys() & {"population_layer", "study_area", "network"}:
        trial.options[option].to_file(tmp_path / "second.gpkg")
        trial.options[option] = tmp_path / "second.gpkg"
    result = trial.cluster(simulations=19, group=group)
    result.write(tmp_path / "a.gpkg")
    loaded = geodbscan.load(tmp_path / "a.gpkg")
    columns = ["size", "observed", "expected", "relative_risk", "p_value"]
    pd.testing.assert_frame_equal(loaded.clusters[columns], result.clusters[columns])

    is_member = result.points.point_type == "member"
    assigned = loaded.assign(trial.rows[is_member])
    assert list(assigned.cluster_id) == list(result.points.cluster_id[is_member])
    repeated = trial.cluster(settings=tmp_path / "a.gpkg", previous=tmp_path / "a.gpkg")
    assert set(repeated.clusters.change) == {"continued"}


@pytest.mark.parametrize(
    "options", [{"cases": "ill"}, {"population": "people", "weight": "count"}], ids=str
)
@pytest.mark.parametrize("row_count", [2, 5])
@pytest.mark.parametrize("spacing", [0, 10])
def test_tiny_input_has_no_cluster(options, row_count, spacing):
    xy = np.arange(2 * row_count).reshape(-1, 2) * spacing
    rows = make_table(xy, ill=np.arange(row_count) == 0, people=10, count=0)
    assert geodbscan.cluster(rows, metric="planar", **options).clusters.empty
