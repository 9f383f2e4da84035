"""Each null model compared with a brute-force implementation of its definition."""

from math import log
from typing import ClassVar

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import shapely
from hypothesis import given, settings
from hypothesis import strategies as st

import geodbscan
from geodbscan.engine.surfaces import PLANE, SPHERE
from geodbscan.significance.strips import AreaStrips
from tests import reference
from tests.factories import ORIGINS, make_blob_offsets, make_point_frame, offsets_to_lonlat

EPS = 60
MIN_SAMPLES = 3
SIMULATION_COUNT = 6
TIME_EPS_DAYS = 3


def compute_log_term(numerator, denominator):
    return numerator * log(numerator / denominator) if numerator else 0


def compute_bernoulli_llr(observed, zone_size, case_count, row_count):
    def compute_log_likelihood(successes, trials):
        return compute_log_term(successes, trials) + compute_log_term(trials - successes, trials)

    has_excess = observed * row_count > zone_size * case_count
    return (
        compute_log_likelihood(observed, zone_size)
        + compute_log_likelihood(case_count - observed, row_count - zone_size)
        - compute_log_likelihood(case_count, row_count)
        if has_excess
        else 0
    )


def compute_poisson_llr(observed, expected, total_count):
    return (
        compute_log_term(observed, expected)
        + compute_log_term(total_count - observed, total_count - expected)
        if observed > expected + 1e-9
        else 0
    )


class ReferenceModel:
    """Brute-force scan statistic.

    `state` is the array that a replicate randomizes: the case mask, the counts, or the days.
    """

    def __init__(self, rows, is_grouped, min_ratio):
        self.rows = rows
        self.min_ratio = min_ratio or 0
        group = rows.g.to_numpy() * is_grouped
        self.same_group_mask = group[:, None] == group
        distances = reference.compute_distance_matrix(
            *shapely.get_coordinates(rows.geometry).T, "haversine"
        )
        self.distances = reference.mask_distances(distances, group)

    def find_clusters(self, state, eps):
        """Return the labels and an (n, 3) array of observed, expected and llr per cluster."""
        neighbor_mask = self.distances <= eps
        point_indices, distances, weight = self.get_dbscan_input(state)
        expected = np.array(
            [self.score_zone(state, neighbor_mask, [index])[1] for index in point_indices]
        )
        min_weights = np.maximum(MIN_SAMPLES, self.min_ratio * expected)
        labels, is_core = reference.run_dbscan(distances, eps, min_weights, weight=weight)
        cores_by_cluster = [
            point_indices[is_core & (labels == label)] for label in range(labels.max() + 1)
        ]
        return labels, np.reshape(
            [self.score_zone(state, neighbor_mask, indices) for indices in cores_by_cluster],
            (-1, 3),
        )

    def compute_max_llr(self, state):
        radii = EPS * np.array([0.5, 0.71, 1, 1.41, 2])
        return max(self.find_clusters(state, eps)[1][:, 2].max(initial=0) for eps in radii)


class CaseControlReference(ReferenceModel):
    state_column = "ill"
    options: ClassVar = {"cases": "ill"}

    def get_dbscan_input(self, case_mask):
        return np.flatnonzero(case_mask), self.distances[case_mask][:, case_mask], None

    def score_zone(self, case_mask, neighbor_mask, core_indices):
        zone_mask = neighbor_mask[core_indices].any(axis=0)
        group_mask = self.same_group_mask[core_indices[0]]
        observed = case_mask[zone_mask].sum()
        zone_size = zone_mask.sum()
        case_count = case_mask[group_mask].sum()
        row_count = group_mask.sum()
        return (
            observed,
            zone_size * case_count / row_count,
            compute_bernoulli_llr(observed, zone_size, case_count, row_count),
        )

    def extract_state(self, replicate):
        assert (
            self.same_group_mask @ (replicate.site_counts * 1)
            == self.same_group_mask @ (self.rows.ill * 1)
        ).all()
        return replicate.site_counts


class PopulationReference(ReferenceModel):
    state_column = "n"
    options: ClassVar = {"population": "people", "weight": "n"}

    def get_dbscan_input(self, counts):
        return np.arange(len(counts)), self.distances, counts

    def score_zone(self, counts, neighbor_mask, core_indices):
        zone_mask = neighbor_mask[core_indices].any(axis=0)
        group_mask = self.same_group_mask[core_indices[0]]
        observed = counts[zone_mask].sum()
        total_count = counts[group_mask].sum()
        population = self.rows.people
        expected = total_count * population[zone_mask].sum() / population[group_mask].sum()
        return observed, expected, compute_poisson_llr(observed, expected, total_count)

    def extract_state(self, replicate):
        assert (
            self.same_group_mask @ replicate.search.points.weights
            == self.same_group_mask @ self.rows.n
        ).all()
        return replicate.search.points.weights


class SpaceTimeReference(ReferenceModel):
    state_column = "day"
    options: ClassVar = {"time": "date", "time_eps": f"{TIME_EPS_DAYS}d"}

    def get_dbscan_input(self, days):
        return (
            np.arange(len(days)),
            reference.mask_distances(self.distances, None, days, TIME_EPS_DAYS),
            None,
        )

    def score_zone(self, days, neighbor_mask, core_indices):
        zone_mask = neighbor_mask[core_indices].any(axis=0)
        group_mask = self.same_group_mask[core_indices[0]]
        window_mask = (days >= days[core_indices].min() - TIME_EPS_DAYS) & (
            days <= days[core_indices].max() + TIME_EPS_DAYS
        )
        observed = (zone_mask & window_mask).sum()
        expected = zone_mask.sum() * (window_mask & group_mask).sum() / group_mask.sum()
        return observed, expected, compute_poisson_llr(observed, expected, group_mask.sum())

    def extract_state(self, replicate):
        times = replicate.search.points.times
        days = (
            (times - times.min()) * TIME_EPS_DAYS / replicate.search.points.time_eps
        ).round() + self.rows.day.min()
        assert (self.same_group_mask @ days == self.same_group_mask @ self.rows.day).all()
        return days


@pytest.mark.parametrize(
    "reference_class", [CaseControlReference, PopulationReference, SpaceTimeReference]
)
@settings(max_examples=20)
@given(
    st.integers(0, 2**32),
    st.sampled_from(ORIGINS),
    st.booleans(),
    st.sampled_from([None, None, 1.13, 1.71]),
)
def test_labels_scan_statistics_and_p_values_equal_reference(
    reference_class, seed, origin, is_grouped, min_ratio
):
    rng = np.random.default_rng(seed)
    row_count = 60
    day = rng.integers(0, 20, row_count)
    rows = make_point_frame(
        *offsets_to_lonlat(*origin, *make_blob_offsets(rng, row_count, 50)),
        g=rng.integers(0, 2, row_count),
        ill=rng.random(row_count) < 0.5,
        people=rng.integers(1, 100, row_count),
        n=rng.poisson(1, row_count),
        day=day,
        date=pd.Timestamp("2024") + pd.to_timedelta(day, "D"),
    )
    result = geodbscan.cluster(
        rows,
        eps=EPS,
        min_samples=MIN_SAMPLES,
        group="g" if is_grouped else None,
        min_ratio=min_ratio,
        simulations=SIMULATION_COUNT,
        seed=seed % 100,
        independent_rows=True,
        **reference_class.options,
    )
    reference_model = reference_class(rows, is_grouped, min_ratio)
    labels, scan_statistics = reference_model.find_clusters(
        rows[reference_class.state_column].to_numpy(), EPS
    )
    assert list(result.points.cluster_id[result.points.point_type != "control"]) == list(labels)
    np.testing.assert_allclose(
        result.clusters[["observed", "expected", "llr"]], scan_statistics, atol=1e-9
    )

    null_model = result.store.input.null_model
    replicates = (
        null_model.resample(np.random.default_rng([seed % 100, replicate_index]), EPS)
        for replicate_index in range(SIMULATION_COUNT)
    )
    null_llr = np.array(
        [
            reference_model.compute_max_llr(reference_model.extract_state(replicate))
            for replicate in replicates
        ]
    )
    exceedance_count = (null_llr >= scan_statistics[:, 2:] - 1e-9).sum(axis=1)
    np.testing.assert_allclose(
        result.clusters.p_value, (1 + exceedance_count) / (1 + SIMULATION_COUNT)
    )


def make_notched_disk(east, north):
    return shapely.Point(east, north).buffer(700) - shapely.box(
        east, north, east + 300, north + 900
    )


@settings(max_examples=15)
@given(st.integers(0, 2**32), st.sampled_from([None, 1.5]))
def test_study_area_expected_count_is_proportional_to_zone_area(tmp_path_factory, seed, min_ratio):
    area = make_notched_disk(0, 0) | make_notched_disk(1800, 300)
    rng = np.random.default_rng(seed)
    path = tmp_path_factory.mktemp("area") / "area.gpkg"
    gpd.GeoSeries([area], crs=27700).to_file(path)
    rows = make_point_frame(*make_blob_offsets(rng, 150, 120), crs=27700)
    result = geodbscan.cluster(
        rows, metric="planar", eps=EPS, min_samples=4, study_area=path, min_ratio=min_ratio,
        simulations=0,
    )  # fmt: skip
    assert list(result.points.point_type != "skipped") == list(rows.intersects(area))
    inside_points = result.points[rows.intersects(area)]
    neighbor_mask = (
        reference.compute_distance_matrix(
            *shapely.get_coordinates(inside_points.geometry).T, "planar"
        )
        <= EPS
    )
    is_core = (inside_points.point_type == "core").to_numpy()
    expected_neighbor_count = (
        len(inside_points) * inside_points.buffer(EPS).intersection(area).area / area.area
    )
    min_weights = np.maximum(4, (min_ratio or 0) * expected_neighbor_count)
    is_unambiguous = abs(neighbor_mask.sum(axis=1) / min_weights - 1) > 0.05
    assert (is_core == (neighbor_mask.sum(axis=1) >= min_weights))[is_unambiguous].all()
    for cluster in result.clusters.itertuples():
        core_mask = is_core & (inside_points.cluster_id == cluster.cluster_id).to_numpy()
        zone = inside_points[core_mask].buffer(EPS).union_all() & area
        assert cluster.observed == neighbor_mask[core_mask].any(axis=0).sum()
        assert cluster.expected == pytest.approx(
            len(inside_points) * zone.area / area.area, rel=0.04
        )
        assert cluster.llr == pytest.approx(
            compute_poisson_llr(cluster.observed, cluster.expected, len(inside_points))
        )


def test_area_sampling_is_uniform_on_plane():
    area = make_notched_disk(0, 0) | make_notched_disk(1800, 300)
    x, y = AreaStrips(area, PLANE, 30).sample_points(np.random.default_rng(0), 50_000)
    assert shapely.contains_xy(area.buffer(3), x, y).all()
    for region in (shapely.box(-700, -700, 0, 700), shapely.box(0, 400, 3000, 2000)):
        area_fraction = (area & region).area / area.area
        assert shapely.contains_xy(region, x, y).mean() == pytest.approx(area_fraction, abs=0.01)


def test_area_sampling_is_uniform_on_sphere():
    strips = AreaStrips(shapely.box(0, 0, 20, 80), SPHERE, 100_000)
    _, lat = strips.sample_points(np.random.default_rng(0), 50_000)
    assert (lat < 30).mean() == pytest.approx(0.5 / np.sin(np.radians(80)), abs=0.01)


@pytest.mark.parametrize("origin", [(180, -17), (20, 75), (-73.9, 40.7)])
def test_expected_count_matches_circle_area_fraction_at_any_location(origin, tmp_path):
    local_crs = f"+proj=laea +lon_0={origin[0]} +lat_0={origin[1]} +R={reference.EARTH_RADIUS}"
    gpd.GeoSeries([shapely.box(-5e3, -5e3, 5e3, 5e3)], crs=local_crs).to_file(tmp_path / "a.gpkg")
    rows = make_point_frame(*offsets_to_lonlat(*origin, [0, 0, 0, 3000, 9000], 0))
    result = geodbscan.cluster(rows, eps=500, min_samples=3, study_area=tmp_path / "a.gpkg")
    assert result.summary()["skipped"] == 1
    assert list(result.clusters.expected) == pytest.approx([4 * np.pi * 500**2 / 1e8], rel=0.02)
