import numpy as np
import pytest
from sklearn.datasets import make_circles

import geodbscan
from geodbscan.formatting import format_as_flag
from tests import reference
from tests.benchmarks import workloads
from tests.factories import RINGS_PATH, SNOW_PATH, make_point_frame, offsets_to_lonlat


def compute_fractions(result):
    """Return the fractions of points in the largest cluster and in noise."""
    fractions = np.bincount(result.store.labels + 1) / len(result.store.labels)
    return fractions[1:].max(), fractions[0]


def test_suggested_eps_separates_rings_and_adds_notice():
    result = geodbscan.cluster(RINGS_PATH, metric="planar")
    true_labels = make_circles(1500, factor=0.5, noise=0.05, random_state=3)[1]
    labels = result.store.labels
    assert reference.is_same_partition(labels[labels >= 0], true_labels[labels >= 0])
    assert compute_fractions(result)[1] < 0.02
    assert any("suggested radius" in notice for notice in result.notices)


def test_suggested_eps_finds_six_chameleon_clusters(data):
    sizes = geodbscan.cluster(data / "peers/chameleon/t4.8k.csv", metric="planar").clusters["size"]
    assert (sizes > 300).sum() == 6


@pytest.mark.parametrize(
    "file_name",
    [
        "chicago_assaults_2010_2019.csv",
        "lancashire_antisocial_2022.tab",
        "london_cycle_hire.geojson",
    ],
)
def test_both_scales_give_bounded_cluster_and_noise_fractions(data, file_name):
    regions = geodbscan.cluster(data / "real" / file_name, scale="regions")
    hotspots = geodbscan.cluster(data / "real" / file_name, scale="hotspots")
    assert 0 < hotspots.settings.eps.meters < regions.settings.eps.meters
    assert compute_fractions(regions)[0] <= 0.55
    assert compute_fractions(regions)[1] <= 0.6
    assert compute_fractions(hotspots)[0] < 0.15
    assert 0.4 < compute_fractions(hotspots)[1] < 0.9
    assert hotspots.store.cluster_count >= 5


def test_min_samples_defaults_to_5_only_with_explicit_eps():
    city = workloads.generate_layer("city", 40_000)
    assert geodbscan.cluster(city, eps=50).settings.min_samples == 5
    assert geodbscan.cluster(city).settings.min_samples == 40


def test_suggestion_accounts_for_weights_groups_and_time():
    city = workloads.generate_layer("city", 10_000).assign(heavy=1000, pair=np.arange(10_000) // 4)
    unweighted = geodbscan.cluster(city).settings
    weighted = geodbscan.cluster(city, weight="heavy").settings
    assert (weighted.eps, weighted.min_samples) == (unweighted.eps, 1000 * unweighted.min_samples)
    assert geodbscan.cluster(city, group="pair").settings.min_samples <= 4
    assert (
        geodbscan.cluster(city, time="reported", time_eps="2d").settings.eps.meters
        > 2 * unweighted.eps.meters
    )


@pytest.mark.parametrize("lon", [[1], [1, 2], [1] * 50, [1] * 50 + [2] * 50])
def test_suggested_eps_is_positive_for_duplicates_and_tiny_inputs(lon):
    assert geodbscan.cluster(make_point_frame(lon, [1] * len(lon))).settings.eps.meters > 0


@pytest.mark.parametrize(
    ("options", "problem"),
    [
        ({"eps": 0.001}, "All points are noise"),
        ({"eps": "5km"}, "chains 100%"),
        ({"eps": 30, "min_samples": 400}, "reach the minimum"),
        ({"eps": 30, "min_samples": 10, "min_cluster_size": 300}, "fewer than 300"),
        ({"method": "hdbscan", "min_samples": 5, "min_cluster_size": 400}, "All points are noise"),
    ],
)
def test_applying_hints_converges_to_result_without_hint(options, problem):
    result = geodbscan.cluster(SNOW_PATH, **options)
    assert problem in result.hint.problem
    for _ in range(6):
        if result.hint:
            result = geodbscan.cluster(
                SNOW_PATH,
                **result.settings.with_changes(**result.hint.changes).to_non_default_dict(),
            )
    assert result.hint is None
    assert result.store.cluster_count > 0


@pytest.mark.parametrize("options", [{}, {"eps": 150, "min_samples": 15}, {"method": "hdbscan"}])
@pytest.mark.parametrize("point_count", [500, 10_000])
def test_uniform_points_get_randomness_hint(point_count, options):
    result = geodbscan.cluster(workloads.generate_layer("uniform", point_count), **options)
    assert not result.store.cluster_count or "as evenly as random" in result.hint.problem


def test_globally_uniform_points_get_randomness_hint():
    rng = np.random.default_rng(0)
    lon, lat = rng.uniform(-180, 180, 3000), np.degrees(np.arcsin(rng.uniform(-1, 1, 3000)))
    assert "as evenly as random" in geodbscan.cluster(make_point_frame(lon, lat)).hint.problem


def test_one_small_cluster_suppresses_randomness_hint():
    lon, lat = workloads.generate_points("uniform", 30_000).T
    lon[:30], lat[:30] = offsets_to_lonlat(
        116.4, 39.9, *np.random.default_rng(0).normal(0, 20, (2, 30))
    )
    assert geodbscan.cluster(make_point_frame(lon, lat), eps=100, min_samples=15).hint is None


@pytest.mark.parametrize("scale", ["regions", "hotspots"])
def test_suggested_eps_connects_lattice(scale):
    x, y = 100.0 * np.mgrid[:100, :100].reshape(2, -1)
    result = geodbscan.cluster(make_point_frame(x, y, None), metric="planar", scale=scale)
    assert result.settings.eps.value >= np.hypot(100, 200)
    assert result.store.cluster_count == 1


@pytest.mark.parametrize("options", [{}, {"scale": "hotspots"}, {"group": "category"}])
def test_suggestion_is_invariant_to_row_order(options):
    city = workloads.generate_layer("city", 45_000)
    shuffled_layers = (city.sample(frac=1, random_state=seed) for seed in range(4))
    assert len({geodbscan.cluster(rows, **options).settings for rows in shuffled_layers}) == 1


def test_suggestion_is_robust_to_weight_scale_and_sentinel_value():
    city = workloads.generate_layer("city", 20_000).assign(share=1 / 20_000, count=1)
    city.loc[7, "count"] = 999_999_999
    unweighted = geodbscan.cluster(city, weight=None)
    share_weighted = geodbscan.cluster(city, weight="share")
    count_weighted = geodbscan.cluster(city, weight="count")
    assert share_weighted.settings.min_samples == pytest.approx(
        unweighted.settings.min_samples / 20_000
    )
    assert share_weighted.settings.eps == unweighted.settings.eps
    assert count_weighted.settings.min_samples == unweighted.settings.min_samples
    assert count_weighted.settings.eps.meters == pytest.approx(
        unweighted.settings.eps.meters, rel=0.15
    )
    assert share_weighted.store.cluster_count == unweighted.store.cluster_count > 10
    assert any("999,999,999" in notice for notice in count_weighted.notices)


def test_suggestion_treats_near_duplicates_as_stack():
    rng = np.random.default_rng(0)
    sites = rng.normal(0, 3000, (2, 25)) * rng.choice([1, 50], 25, p=[0.8, 0.2])
    east, north = np.append(np.repeat(sites[:, :2], 20, axis=1), sites, axis=1)
    east[:4] += 0.11
    assert (
        geodbscan.cluster(
            make_point_frame(*offsets_to_lonlat(1, 41, east, north))
        ).settings.eps.meters
        > 500
    )


def test_eps_equal_to_raster_spacing_gets_corrective_hint():
    x, y = 30.0 * np.mgrid[:60, :60].reshape(2, -1)
    raster = make_point_frame(5e5 + x, 5e6 + y, 32633)
    result = geodbscan.cluster(raster, eps=30)
    assert "30 m apart" in result.hint.problem
    assert "--metric planar" in result.summary(format_as_flag)["hints"][0]
    corrected_result = geodbscan.cluster(
        raster, **result.settings.with_changes(**result.hint.changes).to_non_default_dict()
    )
    assert corrected_result.store.clustering.is_core.sum() == 58**2
    assert "planar" not in str(geodbscan.cluster(raster, eps=36).hint)
    city = workloads.generate_layer("city", 20_000).to_crs(32618)
    assert geodbscan.cluster(city, eps=30).hint is None


def test_hint_formats_unitless_eps_in_effective_unit():
    assert "within 0.001 m." in geodbscan.cluster(SNOW_PATH, eps=0.001).hint.problem
    layer_in_feet = workloads.generate_layer("city", 200).to_crs(2263)
    assert "within 3 ft." in geodbscan.cluster(layer_in_feet, eps=3, metric="planar").hint.problem
