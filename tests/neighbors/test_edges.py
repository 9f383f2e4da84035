import geopandas as gpd
import numpy as np
import pytest
import shapely
from sklearn.cluster import DBSCAN

import geodbscan
from geodbscan.engine.bvh import ORIENTED_BOX_COLUMN
from geodbscan.runtime import Progress
from tests.factories import SPHERE
from tests.neighbors.checks import assert_matches_distance_matrix, make_layers


def make_random_shape(rng, spread):
    center = rng.uniform(-spread, spread, 2)
    size = rng.choice([3, 10, 60])
    shape_variant = rng.integers(8)
    vertices = center + rng.normal(0, size, (rng.choice([3, 5, 40]), 2))
    hull = shapely.convex_hull(shapely.multipoints(vertices))
    if shape_variant == 0:
        return shapely.Point(center)
    if shape_variant == 1:
        return shapely.LineString(vertices)
    if shape_variant == 2:
        return shapely.Polygon(vertices[:5])  # The ring may self-intersect.
    if shape_variant == 3:
        return shapely.Point(center).buffer(2 * size) - shapely.Point(center).buffer(1.6 * size)
    if shape_variant == 4:
        return shapely.MultiPolygon(
            [hull, shapely.Point(rng.uniform(-spread, spread, 2)).buffer(2)]
        )
    if shape_variant == 5:
        return shapely.GeometryCollection([make_random_shape(rng, spread), hull])
    return shapely.force_3d(hull, 7) if shape_variant == 6 else hull


def cluster_shapes(shapes, crs=None, **options):
    default_options = {
        "metric": "haversine" if crs else "planar",
        "min_samples": 2,
        "between": "edges",
    }
    return geodbscan.cluster(
        gpd.GeoDataFrame(geometry=list(shapes), crs=crs), **default_options | options
    )


@pytest.mark.parametrize("seed", range(90))
def test_edge_distance_equals_geos_reference(seed):
    rng = np.random.default_rng(seed)
    spread = rng.choice([150, 500])
    shapes = np.array([make_random_shape(rng, spread) for _ in range(rng.integers(3, 90))])
    layer, options = make_layers(seed, shapely.force_2d(shapes) if seed % 3 else shapes)
    distances = shapely.distance(shapes[:, None], shapes)
    eps = rng.choice([0, 7.5, 40, 300])
    result = assert_matches_distance_matrix(
        distances, layer, options | {"between": "edges"}, rng, eps, with_time=True, tolerance=5e-3
    )
    assert result.clusters.is_valid.all()


@pytest.mark.parametrize("seed", range(12))
@pytest.mark.parametrize("crs", [None, 32632])
def test_outlines_cover_entire_member_geometries(seed, crs):
    rng = np.random.default_rng(seed)
    shapes = np.array([make_random_shape(rng, 600) for _ in range(80)])
    shapes = shapely.transform(shapes, lambda xy: np.add(xy, [500_000, 5_000_000]))
    result = cluster_shapes(shapes, crs, eps=rng.choice([0, 5, 30]), min_samples=rng.integers(1, 4))
    members = result.points[result.points.cluster_id >= 0]
    outlines = result.clusters.geometry[members.cluster_id].to_numpy()
    assert shapely.covers(outlines, members.make_valid().to_numpy()).all()
    assert result.clusters.area_m2.to_numpy() == pytest.approx(result.clusters.area, rel=0.02)


@pytest.mark.parametrize("crs", [4326, 3067])
def test_touching_polygons_are_neighbors_at_eps_zero_on_sphere(crs):
    """Cover T-junctions: the small boxes have vertices in the middle of the large box's edges."""
    x, y, unit = (25, 60, 1e-3) if crs == 4326 else (385_000, 6_672_000, 100)
    boxes = [(0, 0, 9, 5), (4, 5, 5, 6), (4, -1, 5, 0), (9, 2, 10, 3), (4, 6.001, 5, 7)]
    shapes = shapely.box(*(np.array(boxes) * unit + [x, y, x, y]).T)
    assert cluster_shapes(shapes, crs, eps=0).points.cluster_id.tolist() == [0, 0, 0, 0, -1]


@pytest.mark.parametrize(("lon", "lat"), [(0, 90), (0, -90), (180, 10), (30, 0)])
def test_large_polygon_has_zero_distance_to_interior_points(lon, lat):
    ring = SPHERE.fwd(*np.broadcast_arrays(float(lon), float(lat), np.arange(0.0, 360, 3), 3e6))[:2]
    query_lonlat = SPHERE.fwd([lon] * 3, [lat] * 3, [40] * 3, [0, 2.9e6, 3.1e6])[:2]
    shapes = [shapely.Polygon(np.transpose(ring)), *shapely.points(*query_lonlat)]
    assert cluster_shapes(shapes, 4326, eps=0).points.cluster_id.tolist() == [0, 0, 0, -1]


def test_large_eps_and_long_linestring_match_sklearn():
    rng = np.random.default_rng(1)
    x, y = rng.normal(0, 300, (2, 1500))
    coast_x = np.linspace(-900, 900, 5000)
    coast = shapely.LineString(np.column_stack([coast_x, 500 + 40 * np.sin(coast_x / 9)]))
    shapes = np.append(shapely.box(x, y, x + 8, y + 5), coast)
    distances = shapely.distance(shapes[:, None], shapes)
    for eps, min_samples in ((12, 4), (90, 60), (400, 700)):
        expected = DBSCAN(eps, min_samples=min_samples, metric="precomputed").fit_predict(distances)
        assert (
            cluster_shapes(shapes, eps=eps, min_samples=min_samples).points.cluster_id.tolist()
            == expected.tolist()
        )


def test_planar_metric_handles_degrees_up_to_180():
    result = cluster_shapes(
        shapely.box([179, 0, 178], 0, [180, 1, 179], 1),
        4326,
        eps=0,
        metric="planar",
        outlier_scores=True,
    )
    assert result.points.cluster_id.tolist() == [0, -1, 0]
    assert result.points.outlier_score.fillna(-1).tolist() == [0, -1, 0]


def test_centroid_notice_mentions_between_option():
    shapes = shapely.box([0, 10], 0, [10, 20], 10)
    assert "use `between='edges'`." in cluster_shapes(shapes, eps=1, between=None).notices[-1]
    assert not any("centroids" in notice for notice in cluster_shapes(shapes, eps=1).notices)


def test_eps_is_suggested_from_edge_distances():
    x = np.append(np.arange(30) * 103, 9000 + np.arange(30) * 103)
    result = cluster_shapes(shapely.box(x, 0, x + 100, 100), min_samples=3)
    assert result.settings.eps.value < 110
    assert len(result.clusters) == 2


@pytest.mark.parametrize(
    ("eps", "min_samples", "expected_counts", "centroid_cluster_count"),
    [(0, 2, (59, 135), 0), (10, 3, (55, 101), 1)],
)
def test_helsinki_building_cluster_counts(
    data, eps, min_samples, expected_counts, centroid_cluster_count
):
    path = data / "distances/helsinki_buildings.gpkg"
    options = {"eps": eps, "min_samples": min_samples}
    summary = geodbscan.cluster(path, between="edges", metric="planar", **options).summary()
    assert (summary["clusters"], summary["noise"]) == expected_counts
    assert (
        geodbscan.cluster(path, metric="planar", **options).summary()["clusters"]
        == centroid_cluster_count
    )


@pytest.mark.parametrize("seed", range(18))
def test_long_diagonal_features_equal_geos_reference(seed):
    rng = np.random.default_rng(seed)
    starts = rng.uniform(0, 300, (120, 1)) * [1, -1] + rng.uniform(0, 200, (120, 1))
    shapes = shapely.linestrings(np.stack([starts, starts + rng.normal(3000, 2, (120, 2))], axis=1))
    shapes[::5] = shapely.buffer(shapes[::5], 0.5, cap_style="flat")
    shapes[::11] = shapely.centroid(shapes[::11])
    shapes = shapely.transform(shapes, lambda xy: xy / 50)  # Keeps the tolerance under 1 mm.
    layer, options = make_layers(seed, shapes)
    distances = shapely.distance(shapes[:, None], shapes)
    options["between"] = "edges"
    result = assert_matches_distance_matrix(
        distances, layer, options, rng, rng.choice([0.05, 0.2]), with_time=True, tolerance=1e-3
    )
    assert result.store.input.search._get_index(Progress()).boxes.shape[1] > ORIENTED_BOX_COLUMN
