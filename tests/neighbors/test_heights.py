import geopandas as gpd
import numpy as np
import pytest
import shapely

import geodbscan
from geodbscan.errors import DataError, SettingError
from geodbscan.runtime import Progress
from tests import reference
from tests.factories import (
    EARTHQUAKES_PATH,
    ORIGINS,
    make_blob_offsets,
    make_point_frame,
    offsets_to_lonlat,
    raises_with_cli_message,
)
from tests.neighbors.checks import assert_matches_distance_matrix


@pytest.mark.parametrize("seed", range(90))
def test_3d_distance_equals_reference(seed):
    rng = np.random.default_rng(seed)
    eps = rng.choice([2, 300, 80_000, 2_500_000])
    point_count = rng.integers(5, 400)
    x, y = make_blob_offsets(rng, point_count, eps)
    heights = (
        rng.normal(0, eps * rng.choice([0.1, 1, 4]), point_count) + rng.choice([0, -7e5])
    ).clip(-2e6, 2e6)
    heights[0] = rng.choice([heights[0], 2e6, -2e6])
    metric = "haversine" if seed % 3 else "planar"
    if seed % 3:
        x, y = offsets_to_lonlat(*ORIGINS[seed % len(ORIGINS)], x, y)
    layer = make_point_frame(x, y, 4326 if seed % 3 else None, up=heights, down=-heights / 1000)
    options = {"height": "up:m"} if seed % 2 else {"depth": "down:km"}
    options = options if seed % 3 else {"height": "up:units"}
    distances = reference.compute_3d_distances(x, y, heights, metric)
    assert_matches_distance_matrix(
        distances, layer, options | {"metric": metric}, rng, eps, with_time=True
    )


def test_hdbscan_uses_3d_distance():
    rng = np.random.default_rng(3)
    x, y = offsets_to_lonlat(180, -20, *make_blob_offsets(rng, 200, 9000))
    heights = rng.normal(0, 30_000, 200)
    result = geodbscan.cluster(
        make_point_frame(x, y, up=heights), height="up:m", method="hdbscan", min_samples=5
    )
    lengths = result.store.input.search.run_spanning_tree_kernel(5, Progress()).lengths
    distances = reference.compute_3d_distances(x, y, heights, "haversine")
    assert lengths == pytest.approx(reference.compute_mst_lengths(distances, 5))


def test_uppercase_z_reads_geometry_and_clusters_report_depth_range():
    shapes = [*shapely.points(10, 50, [1, 1.5, 9, 9.25]), shapely.Point(10, 50)]
    shapes.append(shapely.LineString([(10, 50, 1), (10.0001, 50, 3)]))
    layer = gpd.GeoDataFrame({"z": np.zeros(6)}, geometry=shapes, crs=4326)
    result = geodbscan.cluster(layer, depth="Z:km", eps="1km", min_samples=2)
    assert result.points.cluster_id.fillna(-9).tolist() == [0, 0, 1, 1, -9, 0]
    assert "Skipped 1 row without a depth." in result.notices
    ranges = result.clusters[["depth_min_m", "depth_max_m"]].to_numpy().tolist()
    assert ranges == [[1000, 2000], [9000, 9250]]
    column_result = geodbscan.cluster(layer, depth="z:km", eps="1km", min_samples=2)
    assert len(column_result.clusters) == 1
    assert "Every row has the same depth, so it parts none." in column_result.notices
    assert result.clusters.geometry[0].intersects(result.clusters.geometry[1])


def test_heights_in_meters_convert_to_crs_in_feet():
    layer = make_point_frame([1e6] * 3, [2e5] * 3, 2263, Z=["0 m", "3 m", "6.1 m"])
    result = geodbscan.cluster(layer, height="z:meters", eps=10, min_samples=2, metric="planar")
    assert result.points.cluster_id.tolist() == [0, 0, -1]
    assert result.clusters.height_max_m.tolist() == [3]


def test_matching_and_assign_account_for_depth(tmp_path):
    options = {"depth": "depth:km", "eps": "5km", "min_samples": 2}
    previous_result = geodbscan.cluster(
        make_point_frame([10] * 2, [50] * 2, depth=[10, 11]), **options
    )
    path = tmp_path / "old.gpkg"
    previous_result.write(path)
    current_rows = make_point_frame([10] * 4, [50] * 4, depth=[300, 301, 12, 13])
    assert geodbscan.cluster(
        current_rows, settings=path, previous=path
    ).clusters.change.tolist() == [
        "new",
        "continued",
    ]
    assert geodbscan.load(path).assign(current_rows).cluster_id.tolist() == [-1, -1, 0, 0]


@pytest.mark.parametrize(
    ("options", "error_type", "message"),
    [
        ({"depth": "depth"}, SettingError, "--depth: write COLUMN:UNIT"),
        ({"depth": "depth:units"}, SettingError, "name the unit, as in depth:m"),
        ({"depth": "depth:km", "metric": "planar"}, SettingError, "write depth:units"),
        ({"depth": "depth:mi"}, DataError, "holds 5,000 mi, which is past the limit of 2,000 km"),
        ({"height": "Z:m"}, DataError, "--height: the geometry .* has no Z"),
        ({"height": "note:m"}, DataError, "holds 'deep'.*--height"),
        ({"height": "depth:m", "depth": "depth:m"}, SettingError, "different distances"),
        (
            {"depth": "depth:m", "study_area": "area.gpkg"},
            SettingError,
            "--study-area needs straight lines .* does not work with --depth",
        ),
    ],
)
def test_invalid_height_and_depth_options_are_rejected(options, error_type, message):
    with raises_with_cli_message(error_type, message):
        geodbscan.cluster(
            make_point_frame([10, 11], [50, 50], depth=[1, 5000], note=["deep", "5"]), **options
        )


def test_earthquake_sample_reads_depth_from_z():
    result = geodbscan.cluster(EARTHQUAKES_PATH, depth="Z:km")
    max_depth_km = result.points[result.points.cluster_id >= 0].geometry.z.max()
    assert result.clusters.depth_max_m.max() == pytest.approx(1000 * max_depth_km)


@pytest.mark.parametrize(("depth", "expected_counts"), [("depth:km", (14, 337)), (None, (9, 130))])
def test_fiji_earthquake_cluster_counts(data, depth, expected_counts):
    path = data / "real/fiji_quakes_lon_over_180.csv"
    summary = geodbscan.cluster(path, eps="75km", min_samples=10, depth=depth).summary()
    assert (summary["clusters"], summary["noise"]) == expected_counts
