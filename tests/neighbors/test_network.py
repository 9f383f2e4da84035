import geopandas as gpd
import numpy as np
import pytest
import shapely

import geodbscan
from geodbscan.errors import DataError, SettingError
from geodbscan.results.naming import get_cluster_names
from geodbscan.runtime import Progress
from tests import reference
from tests.factories import (
    SNOW_PATH,
    SPHERE,
    STREETS_PATH,
    make_point_frame,
    raises_with_cli_message,
)
from tests.neighbors.checks import assert_matches_distance_matrix, make_layers


def make_random_network(rng):
    """Return lines with loops, dead ends, parallel edges, overpasses and several components."""
    junctions = rng.uniform(-300, 300, (rng.integers(3, 14), 2))
    junction_pairs = rng.integers(0, len(junctions), (rng.integers(3, 25), 2))
    lines = []
    for a, b in junction_pairs:
        inner_vertices = junctions[a] + rng.normal(0, 60, (2 if a == b else rng.integers(0, 3), 2))
        lines.append(shapely.LineString([junctions[a], *inner_vertices, junctions[b]]))
    endpoints = shapely.points(junctions[np.unique(junction_pairs)])
    endpoint_distances = shapely.distance(endpoints[:, None], lines)
    return (
        make_random_network(rng)
        if ((endpoint_distances > 0) & (endpoint_distances < 0.1)).any()
        else np.array(lines)
    )


def make_line_layer(*paths, crs=None, **columns):
    return gpd.GeoDataFrame(columns, geometry=[shapely.LineString(path) for path in paths], crs=crs)


def cluster_on_network(xy, network, **options):
    points = make_point_frame(*np.transpose(xy), crs=network.crs)
    return geodbscan.cluster(
        points, network=network, **{"metric": "planar", "min_samples": 2} | options
    )


@pytest.mark.parametrize("seed", range(90))
def test_search_equals_shortest_path_reference(seed):
    rng = np.random.default_rng(seed)
    streets = make_random_network(rng)
    point_count = rng.integers(5, 120)
    locations = shapely.line_interpolate_point(
        rng.choice(streets, point_count), rng.random(point_count), normalized=True
    )
    xy = shapely.get_coordinates(locations) + rng.normal(0, 4, (point_count, 2))
    duplicate_mask = rng.random(point_count) < 0.2
    xy[duplicate_mask] = xy[rng.integers(0, point_count, duplicate_mask.sum())]
    distances, snap_distances = reference.compute_network_distances(streets, shapely.points(xy))
    points, network, options = make_layers(seed, shapely.points(xy), streets)
    eps = rng.choice([20, 70, 200, 900]) * rng.uniform(0.7, 1.3)
    result = assert_matches_distance_matrix(
        distances, points, options | {"network": network}, rng, eps
    )
    assert result.points.snap_m.to_numpy() == pytest.approx(snap_distances, abs=1e-4)
    assert result.clusters.is_valid.all()


@pytest.mark.parametrize("seed", range(24))
def test_eps_spanning_many_segments_equals_reference(seed):
    rng = np.random.default_rng(seed)
    junctions = 20.0 * np.moveaxis(np.mgrid[:13, :13], 0, 2) + rng.normal(0, 2, (13, 13, 2))
    segment_ends = [
        np.stack([grid[1:], grid[:-1]], 2) for grid in (junctions, junctions.swapaxes(0, 1))
    ]
    streets = shapely.linestrings(np.reshape(segment_ends, (-1, 2, 2)))[rng.random(312) < 0.7]
    locations = shapely.points(240 * rng.beta(2, 4, (150, 2)))
    points, network, options = make_layers(seed, locations, streets)
    distances = reference.compute_network_distances(streets, locations)[0]
    options |= {"network": network, "max_snap": 500}
    assert_matches_distance_matrix(
        distances, points, options, rng, rng.uniform(35, 90), min_samples_stop=30
    )


@pytest.mark.parametrize("seed", range(20))
def test_join_crossings_equals_geos_noding(seed):
    rng = np.random.default_rng(seed)
    streets = shapely.linestrings(rng.uniform(-200, 200, (12, 2, 2)))
    locations = shapely.line_interpolate_point(
        rng.choice(streets, 60), rng.random(60), normalized=True
    )
    distances, _ = reference.compute_network_distances(shapely.union_all(streets).geoms, locations)
    points, network, options = make_layers(seed, locations, streets)
    assert_matches_distance_matrix(
        distances, points, options | {"network": network, "join_crossings": True}, rng, 80
    )


@pytest.mark.parametrize("seed", range(20))
def test_length_on_tree_equals_union_of_paths_between_neighbors(seed):
    rng = np.random.default_rng(seed)
    junctions = rng.uniform(0, 300, (12, 2))
    tree = shapely.linestrings(
        [[junctions[rng.integers(index)], junctions[index]] for index in range(1, 12)]
    )
    locations = shapely.line_interpolate_point(
        rng.choice(tree, 25), rng.random(25), normalized=True
    )
    fractions = (np.arange(40) + 0.5) / 40
    sample_points = shapely.line_interpolate_point(
        tree[:, None], fractions, normalized=True
    ).ravel()
    distances, _ = reference.compute_network_distances(tree, np.append(locations, sample_points))
    result = cluster_on_network(
        shapely.get_coordinates(locations), gpd.GeoDataFrame(geometry=tree), eps=130
    )
    labels = result.points.cluster_id.to_numpy()
    sample_lengths = shapely.length(tree).repeat(40) / 40
    for label, length in zip(result.clusters.cluster_id, result.clusters.length_m, strict=True):
        member_indices = np.flatnonzero(labels == label)
        path_lengths = distances[np.ix_(member_indices, member_indices)]
        sample_distances = distances[member_indices, 25:]
        detours = sample_distances[:, None] + sample_distances - path_lengths[:, :, None]
        on_path_mask = ((detours < 1e-6) & (path_lengths <= 130)[:, :, None]).any(axis=(0, 1))
        assert length == pytest.approx(
            sample_lengths[on_path_mask].sum(), abs=0.5 * len(member_indices) * sample_lengths.max()
        )
        assert result.clusters.geometry[label].buffer(12).covers(sample_points[on_path_mask]).all()


def test_outline_follows_network_segments():
    road = make_line_layer([(0, 0), (0, 400), (150, 400), (150, 0)])
    locations = shapely.line_interpolate_point(road.geometry[0], np.arange(0, 951, 95))
    (cluster,) = cluster_on_network(
        shapely.get_coordinates(locations), road, eps=100
    ).clusters.itertuples()
    assert cluster.length_m == pytest.approx(950)
    assert cluster.geometry.covers(road.geometry[0])
    assert not cluster.geometry.intersects(shapely.box(30, 0, 120, 350))


def test_long_segments_are_great_circles():
    lon, lat = np.array(SPHERE.npts(150, 50, -120, 55, 9)).T
    step = SPHERE.inv(150, 50, -120, 55)[2] / 10
    route = make_line_layer([(150, 50), (-120, 55)], crs=4326)
    result = geodbscan.cluster(
        make_point_frame(lon, lat), network=route, eps=step + 1, min_samples=2, outlier_scores=True
    )
    assert result.points.snap_m.max() < 1e-3
    assert result.points.k_distance_m.to_numpy() == pytest.approx(step)
    assert result.clusters.length_m.tolist() == pytest.approx([8 * step])


@pytest.mark.parametrize(
    ("gap", "is_joined"), [(0, True), (0.04, True), (-0.04, True), (0.06, False), (-0.06, False)]
)
def test_endpoint_within_5_cm_connects_to_line(gap, is_joined):
    x, y = 500_000, 5_000_000
    network = make_line_layer([(x - 99, y), (x + 99, y)], [(x, y + gap), (x, y + 99)], crs=32632)
    for metric in ("planar", "haversine"):
        result = cluster_on_network([(x + 30, y), (x, y + 30)], network, eps=61, metric=metric)
        assert len(result.clusters) == is_joined
        assert ("in one piece" if is_joined else "in 2 pieces") in " ".join(result.notices)


def test_crossing_lines_connect_only_with_join_crossings():
    network = make_line_layer([(-9, 0), (9, 0)], [(0, -9), (0, 0), (0, 9)])
    assert len(cluster_on_network([(3, 0), (0, 3)], network, eps=6).clusters) == 0
    assert (
        len(cluster_on_network([(3, 0), (0, 3)], network, eps=6, join_crossings=True).clusters) == 1
    )


def test_points_beyond_max_snap_are_skipped_and_reported():
    road = make_line_layer([(0, 0), (500, 0)], crs=32632)
    xy = [(10, 50), (20, 0), (30, 51), (40, -80)]
    result = cluster_on_network(xy, road, eps=30)
    assert result.points.point_type.tolist() == ["core", "core", "skipped", "skipped"]
    assert result.points.snap_m.tolist() == [50, 0, 51, 80]
    assert "Skipped 2 rows farther than 50 m from the network (`max_snap`)." in result.notices
    assert cluster_on_network(xy, road, eps=30, max_snap="0.1km").summary()["skipped"] == 0
    with raises_with_cli_message(DataError, "nearest is 900 m away.*--max-snap"):
        cluster_on_network([(0, 900)], road, eps=30)


def test_network_in_different_crs_provides_cluster_names():
    x, y = 500_000, 5_000_000
    streets = make_line_layer(
        [(x, y), (x + 300, y)], [(x, y), (x, y + 300)], [(x, y), (x - 300, y)], crs=32632,
        NAME=["High Street", "Mill Lane", " "],
    )  # fmt: skip
    offsets = [(10, 1), (30, 1), (1, 20), (1, 280), (1, 290), (-280, 1), (-290, 1)]
    points = make_point_frame(*np.add(offsets, (x, y)).T, crs=32632)
    result = geodbscan.cluster(
        points, network=streets.to_crs(4326), eps=40, min_samples=2, metric="planar"
    )
    assert result.clusters.name[:2].tolist() == ["High Street at Mill Lane", "Mill Lane"]
    assert result.clusters.name[2].strip()


def test_join_crossings_connects_snow_street_network():
    unjoined = geodbscan.cluster(SNOW_PATH, network=STREETS_PATH, eps=30, min_samples=10)
    assert unjoined.hint.changes == {"join_crossings": True}
    joined = geodbscan.cluster(
        SNOW_PATH, network=STREETS_PATH, eps=30, min_samples=10, join_crossings=True
    )
    assert "The network of Soho_streets.shp is in one piece." in joined.notices
    assert joined.hint is None


def test_reachable_segments_are_clipped_at_radius():
    network = make_line_layer([(-90, 0), (0, 0), (90, 0)], [(0, 0), (0, 90)], [(30, -50), (30, 50)])
    search = cluster_on_network([(0, 0)], network, eps=1).store.input.search
    x, y, ends, _ = search.trace_reach(10, -2, 40, Progress())
    reachable_lines = shapely.union_all(shapely.linestrings(x[ends], y[ends]))
    assert reachable_lines.equals(shapely.MultiLineString([[(-30, 0), (50, 0)], [(0, 0), (0, 30)]]))
    assert not len(search.trace_reach(-80, -80, 40, Progress()).ends)


def test_saved_result_loads_and_assign_requires_network(tmp_path):
    options = {
        "network": STREETS_PATH,
        "eps": 30,
        "min_samples": 10,
        "join_crossings": True,
        "max_snap": 8,
    }
    result = geodbscan.cluster(SNOW_PATH, **options)
    path = tmp_path / "result.gpkg"
    result.write(path)
    loaded = geodbscan.load(path)
    for name in ("snap_m", "cluster_id", "point_type"):
        assert loaded.points[name].tolist() == result.points[name].tolist()
    assert loaded.clusters.length_m.tolist() == result.clusters.length_m.tolist()
    with raises_with_cli_message(
        DataError, "Soho_streets.shp, which is not beside the result.*--network"
    ):
        loaded.assign(SNOW_PATH)
    is_core = result.points.point_type == "core"
    assigned = loaded.assign(gpd.read_file(SNOW_PATH).to_crs(27700), network=STREETS_PATH)
    assert assigned.cluster_id[is_core].tolist() == result.points.cluster_id[is_core].tolist()
    assert assigned.cluster_id.isna().tolist() == result.points.cluster_id.isna().tolist()


def test_clusters_on_disconnected_components_do_not_match(tmp_path):
    parallel_roads = make_line_layer([(0, 0), (500, 0)], [(0, 30), (500, 30)], crs=32632)
    cluster_on_network([(10, 0), (20, 0), (300, 0), (310, 0)], parallel_roads, eps=50).write(
        tmp_path / "old.gpkg"
    )
    current_result = cluster_on_network(
        [(10, 30), (20, 30), (320, 0), (330, 0)],
        parallel_roads,
        eps=50,
        previous=tmp_path / "old.gpkg",
    )
    assert current_result.clusters.change.tolist() == ["new", "continued"]


@pytest.mark.parametrize(
    "options",
    [
        {"study_area": "area.gpkg"},
        {"depth": "Z:m"},
        {"between": "edges"},
    ],
)
def test_network_rejects_incompatible_options(options):
    with raises_with_cli_message(SettingError, "--network.*(leave out one|choose one)"):
        geodbscan.cluster(SNOW_PATH, network=STREETS_PATH, **options)


def test_input_without_valid_coordinates_is_rejected():
    with raises_with_cli_message(DataError, "No row .* can be placed"):
        cluster_on_network([(np.nan, np.nan)], make_line_layer([(0, 0), (1, 1)]))


def test_network_layer_without_lines_is_rejected():
    with raises_with_cli_message(DataError, "--network: SohoPeople.shp has no lines"):
        geodbscan.cluster(SNOW_PATH, network=SNOW_PATH)


def test_invalid_osm_extract_is_rejected(tmp_path):
    path = tmp_path / "roads.osm.pbf"
    (path).write_text("<OGRVRTDataSource/>")
    with raises_with_cli_message(
        DataError, "--network: roads.osm.pbf.*not an OpenStreetMap extract"
    ):
        geodbscan.cluster(SNOW_PATH, network=path)


@pytest.mark.parametrize(
    ("eps", "min_samples", "expected_counts"), [(100, 3, (31, 194)), (200, 5, (13, 170))]
)
def test_montreal_crash_cluster_counts(data, eps, min_samples, expected_counts):
    crashes_path = data / "distances/montreal_bike_accidents.gpkg"
    streets_path = data / "distances/montreal_streets.gpkg"
    result = geodbscan.cluster(
        crashes_path, network=streets_path, metric="planar", eps=eps, min_samples=min_samples
    )
    assert (result.summary()["clusters"], result.summary()["noise"]) == expected_counts
    assert result.hint is None


def test_overpass_network_has_three_components(data):
    path = data / "distances/rnet_overpass.geojson"
    result = geodbscan.cluster(
        gpd.read_file(path).boundary.explode().to_frame(), network=path, eps="9km", min_samples=1
    )
    assert len(result.clusters) == 3
    assert "in 3 pieces" in " ".join(result.notices)


def test_osm_extract_provides_road_names_and_attribution(data):
    buildings_path = data / "distances" / "helsinki_buildings.gpkg"
    extract_path = data / "distances" / "Helsinki.osm.pbf"
    result = geodbscan.cluster(buildings_path, network=extract_path, eps=60, min_samples=3)
    assert result.clusters.name.str.contains("katu").any()
    assert "OpenStreetMap" in get_cluster_names(result.store).credits[0]
    assert result.hint is None


def make_street_grid(size):
    axis = 10.0 * np.arange(size)
    rows = [[(x, y) for x in axis] for y in axis]
    return make_line_layer(*rows, *np.swapaxes(rows, 0, 1))


@pytest.mark.parametrize("seed", range(10))
def test_many_groups_with_large_eps_equal_manhattan_reference(seed):
    rng = np.random.default_rng(seed)
    groups = rng.integers(0, 30, 200)
    offsets = rng.integers(-4, 5, (200, 2)) * rng.choice([1, 1, 1, 12], (200, 1))
    xy = 10.0 * (rng.integers(0, 90, (30, 2))[groups] + offsets).clip(0, 89)
    eps = rng.choice([255, 455, 2005])
    options = {"eps": eps, "min_samples": 4, "group": "group", "metric": "planar"}
    result = geodbscan.cluster(
        make_point_frame(*xy.T, None, group=groups), network=make_street_grid(90), **options
    )
    distances = reference.mask_distances(np.abs(xy[:, None] - xy).sum(axis=2), groups)
    assert result.points.cluster_id.tolist() == reference.run_dbscan(distances, eps, 4)[0].tolist()


def test_compact_cluster_length_is_independent_of_network_size():
    xy = [(450, 450), (470, 450), (450, 480)]
    lengths = [
        cluster_on_network(xy, make_street_grid(size), eps=1e5).clusters.length_m[0]
        for size in (90, 180)
    ]
    assert lengths[0] == pytest.approx(lengths[1], rel=0.2)


def test_hdbscan_length_spans_members_of_dense_and_sparse_clusters():
    network = make_line_layer([(0, 0), (5000, 0)])
    positions = [(x, 0) for x in (*range(0, 100, 5), *range(3000, 4000, 50))]
    result = cluster_on_network(
        positions, network, method="hdbscan", min_samples=3, min_cluster_size=15
    )
    assert list(result.clusters["length_m"]) == pytest.approx([95, 950])
    assert list(shapely.get_num_geometries(result.clusters.geometry)) == [1, 1]
