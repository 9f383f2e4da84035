import itertools

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import shapely
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.neighbors import KDTree

import geodbscan
from geodbscan.data.palette import CLUSTER_COLORS
from geodbscan.settings.summary import STATISTICS
from tests import reference
from tests.benchmarks import workloads
from tests.factories import EARTHQUAKES_PATH, make_blob_offsets, make_point_frame, offsets_to_lonlat


def test_cluster_statistics_match_member_points():
    result = geodbscan.cluster(EARTHQUAKES_PATH, eps="100km")
    points = result.points
    centers = result.centers
    assert list(result.clusters) == [
        "cluster_id", "rank", "name",
        "size", "cumulative_pct", "core_count", "distinct_locations", "area_m2", "radius_m",
        "density_km2", "color_id", "geometry",
    ]  # fmt: skip
    assert list(centers.sort_values("rank")["size"]) == sorted(centers["size"], reverse=True)
    for center in centers.itertuples():
        members = points[points.cluster_id == center.cluster_id]
        x, y = members.geometry.x, members.geometry.y
        (distances,) = reference.compute_distance_matrix(
            [center.geometry.x], [center.geometry.y], "haversine", x.array, y.array
        )
        assert set(members.cluster_size) == {center.size} == {len(members)}
        assert set(members.color_id) == {center.color_id}
        assert center.core_count == (members.point_type == "core").sum()
        assert center.distinct_locations == len(set(zip(x, y, strict=True)))
        assert center.radius_m == pytest.approx(distances.max())
        assert center.nearest_fid == members.index[distances.argmin()] + 1


def test_neighboring_clusters_have_different_colors():
    points = geodbscan.cluster(
        workloads.generate_layer("city", 100_000), eps=120, min_samples=12
    ).points
    points = points[points.cluster_id >= 0].to_crs(32618)
    xy = points.get_coordinates()
    cluster_ids = points.cluster_id.to_numpy()
    colors = points.color_id.to_numpy()
    neighbor_indices = KDTree(xy).query_radius(xy, 230)
    a = np.repeat(np.arange(len(xy)), [len(indices) for indices in neighbor_indices])
    b = np.concatenate(neighbor_indices)
    cross_cluster_mask = cluster_ids[a] != cluster_ids[b]
    assert (
        len(
            set(
                zip(
                    cluster_ids[a][cross_cluster_mask],
                    cluster_ids[b][cross_cluster_mask],
                    strict=True,
                )
            )
        )
        > 100
    )
    assert (colors[a] != colors[b])[cross_cluster_mask].all()
    assert set(colors) == set(range(len(CLUSTER_COLORS)))


# Machado, Oliveira and Fernandes (2009), at full severity, on linear RGB.
COLOR_VISION_MATRICES = {
    "normal": np.eye(3),
    "protanopia": [[0.152, 1.053, -0.205], [0.115, 0.786, 0.099], [-0.004, -0.048, 1.052]],
    "deuteranopia": [[0.367, 0.861, -0.228], [0.280, 0.673, 0.047], [-0.012, 0.043, 0.969]],
    "tritanopia": [[1.256, -0.077, -0.179], [-0.078, 0.931, 0.148], [0.005, 0.691, 0.304]],
}


@pytest.mark.parametrize("vision_type", COLOR_VISION_MATRICES)
def test_palette_is_distinguishable_with_color_vision_deficiency(vision_type):
    linear_rgb = (
        np.array([list(bytes.fromhex(color[1:])) for color in CLUSTER_COLORS]) / 255
    ) ** 2.2
    to_xyz = np.array([[0.434, 0.376, 0.190], [0.213, 0.715, 0.072], [0.018, 0.109, 0.873]])
    x, y, z = np.cbrt(
        to_xyz @ np.clip(np.array(COLOR_VISION_MATRICES[vision_type]) @ linear_rgb.T, 0, 1)
    )
    lab = np.c_[116 * y, 500 * (x - y), 200 * (y - z)]
    assert min(np.linalg.norm(a - b) for a, b in itertools.combinations(lab, 2)) > 12


@settings(max_examples=25)
@given(st.integers(0, 2**32))
def test_summary_statistics_equal_pandas(seed):
    rng = np.random.default_rng(seed)
    valid_mask = rng.random(300) < rng.choice([0.05, 0.9])
    columns = {
        "whole": pd.Series(rng.integers(-3, 9, 300), dtype="Int64").where(valid_mask),
        "real": np.where(valid_mask, rng.normal(size=300).round(1) + 0.0, np.nan),
        "text": pd.Series(rng.choice(["a", "b", "é"], 300)).where(valid_mask),
    }
    requested = [
        (column, statistic)
        for column in columns
        for statistic in STATISTICS
        if column != "text" or statistic in STATISTICS[3:]
    ]
    result = geodbscan.cluster(
        make_point_frame(*offsets_to_lonlat(3, 4, *make_blob_offsets(rng, 300, 100)), **columns),
        eps=50,
        min_samples=3,
        summarize=[f"{column}:{statistic}" for column, statistic in requested],
    )
    for cluster in result.clusters.itertuples():
        members = result.points[result.points.cluster_id == cluster.cluster_id]
        for column, statistic in requested:
            values = members[column].dropna()
            actual = getattr(cluster, f"{column}_{statistic}")
            if statistic == "distinct":
                assert actual == values.nunique()
            elif values.empty:
                assert pd.isna(actual)
            else:
                expected = values.mode().min() if statistic == "mode" else values.agg(statistic)
                assert actual == (expected if column == "text" else pytest.approx(expected))


def test_outlier_columns_equal_reference():
    rng = np.random.default_rng(3)
    lon, lat = offsets_to_lonlat(180, 10, *make_blob_offsets(rng, 400, 100))
    group = np.append(rng.integers(0, 2, 398), [7, 7])
    points = geodbscan.cluster(
        make_point_frame(lon, lat, g=group), eps=60, group="g", outlier_scores=True
    ).points
    distances = reference.mask_distances(
        reference.compute_distance_matrix(lon, lat, "haversine"), group
    )
    expected = reference.compute_k_distances(distances, 5)
    np.testing.assert_allclose(points.k_distance_m.fillna(np.inf), expected, atol=1e-6)
    np.testing.assert_allclose(points.outlier_score.fillna(np.inf), expected / 60, atol=1e-6)
    assert ((points.outlier_score <= 1) == (points.point_type == "core")).all()
    labels = points.cluster_id.to_numpy()
    scored_noise_mask = (labels < 0) & (group != 7)
    cluster_distances = np.where(labels >= 0, distances, np.inf)[scored_noise_mask]
    assert (points.nearest_cluster_id.notna() == scored_noise_mask).all()
    assert list(points.nearest_cluster_id[scored_noise_mask]) == list(
        labels[cluster_distances.argmin(axis=1)]
    )
    np.testing.assert_allclose(
        points.nearest_cluster_m[scored_noise_mask], cluster_distances.min(axis=1), atol=1e-6
    )


def test_summarize_parses_numeric_and_datetime_strings():
    layer = make_point_frame(
        [1] * 3, [1] * 3, n=["9", "10", "25"], day=["12/31/2019", "1/15/2020", "9/1/2019"],
        at=["2020-01-01T23:00:00-05:00", "2020-01-02T01:00:00Z", None], word=["b", "a", "c"],
    )  # fmt: skip
    requested = ["n:max", "n:sum", "day:max", "at:max", "word:min"]
    (cluster,) = geodbscan.cluster(
        layer, eps=1, min_samples=2, summarize=requested
    ).clusters.itertuples()
    assert (cluster.n_max, cluster.n_sum, cluster.word_min) == (25, 44, "a")
    assert (cluster.day_max, cluster.at_max) == (
        pd.Timestamp("2020-01-15"),
        pd.Timestamp("2020-01-02T04:00Z"),
    )


@pytest.mark.parametrize("suffix", [".gpkg", ".csv"])
def test_empty_result_exports_with_all_options(tmp_path, suffix):
    result = geodbscan.cluster(
        workloads.generate_layer("world", 50),
        eps=1,
        weight="amount",
        min_samples=10**6,
        group="category",
        time="reported",
        period="week",
        outlier_scores=True,
        top=3,
        rank_by="trend",
        summarize=[
            *(f"reported:{statistic}" for statistic in STATISTICS[3:]),
            *(f"amount:{statistic}" for statistic in STATISTICS),
        ],
    )
    result.write(tmp_path / f"out{suffix}")
    result.write_table(tmp_path / "table.csv")
    assert (
        len(result.clusters) == len(result.periods) == len(pd.read_csv(tmp_path / "table.csv")) == 0
    )


@pytest.mark.parametrize(
    ("raw_values", "expected_max"),
    [
        (["$9", "$10", "$100"], 100),
        (["£1,200.50", "£95", "-£3"], 1200.5),
        (["9 km", "10 km", "100 km"], 100),
        (["9%", "10%", "100%"], 100),
        (["A9", "B1", "A10"], "B1"),
    ],
)
def test_summarize_compares_values_with_units_numerically(raw_values, expected_max):
    result = geodbscan.cluster(
        make_point_frame([1] * 3, [1] * 3, v=raw_values), min_samples=1, summarize="v:max"
    )
    assert result.clusters.v_max[0] == expected_max


@pytest.mark.parametrize(
    "raw_values", [["9 km", "800 m", "1 km"], ["$9", "€10", "$1"], ["9", "10", "x"]]
)
def test_summarize_rejects_mixed_units_and_non_numeric_values(raw_values):
    with pytest.raises(geodbscan.DataError, match="among its numbers"):
        _ = geodbscan.cluster(
            make_point_frame([1] * 3, [1] * 3, v=raw_values), eps=1, summarize="v:max"
        ).clusters


def test_weighted_clusters_rank_by_weight_by_default():
    layer = make_point_frame([1] * 9 + [2] * 2, [1] * 11, w=[1] * 9 + [50] * 2)
    assert list(geodbscan.cluster(layer, eps=1, weight="w").clusters["rank"]) == [2, 1]
    size_ranked_result = geodbscan.cluster(layer, eps=1, weight="w", rank_by="size")
    assert list(size_ranked_result.clusters["rank"]) == [1, 2]
    assert size_ranked_result.settings.to_non_default_dict()["rank_by"] == "size"


@pytest.mark.parametrize("suffix", [".gpkg", ".geojson", ".csv"])
def test_multipoint_weight_shares_survive_round_trip(tmp_path, suffix):
    shapes = [shapely.MultiPoint([(10, 50), (10, 50), (10, 50), (20, 50)]), shapely.Point(10, 50)]
    source = gpd.GeoDataFrame({"w": [12, 100]}, geometry=shapes, crs=4326)
    for iteration in range(3):
        result = geodbscan.cluster(source, eps=10, weight="w", summarize="w:sum", top=1)
        assert result.clusters.weight_sum[0] == result.clusters.w_sum[0] == pytest.approx(109)
        source = tmp_path / f"{iteration}{suffix}"
        result.write(source)
