import numpy as np
import pyproj
import pytest
import shapely
from hypothesis import given, settings
from hypothesis import strategies as st

import geodbscan
from tests import reference
from tests.benchmarks import workloads
from tests.factories import (
    EARTHQUAKES_PATH,
    ORIGINS,
    RINGS_PATH,
    SPHERE,
    make_blob_offsets,
    make_point_frame,
    offsets_to_lonlat,
)


def assert_valid_outlines(result):
    """Assert that every outline is a valid MultiPolygon that covers its members."""
    points = result.points
    outlines = result.clusters.geometry.to_numpy()
    assert len(outlines)
    assert (shapely.get_type_id(outlines) == shapely.GeometryType.MULTIPOLYGON).all()
    assert shapely.is_valid(outlines).all()
    members = points[points.cluster_id >= 0]
    shapely.prepare(outlines)
    assert shapely.covers(outlines[members.cluster_id], members.geometry.to_numpy()).all()


def assert_disjoint_outlines(clusters):
    """Assert that no two outlines intersect."""
    shapes = clusters.geometry.to_numpy()
    a, b = shapely.STRtree(shapes).query(shapes, predicate="intersects")
    assert (a == b).all()


def compute_geodesic_areas(outlines):
    shapes = shapely.orient_polygons(outlines.to_crs(4326).to_numpy())
    return [abs(SPHERE.geometry_area_perimeter(shape)[0]) for shape in shapes]


@settings(max_examples=250)
@given(
    st.integers(0, 2**32),
    st.sampled_from([0.001, 5, 300, 2e4, 4e5, 2e6, 1.5e7]),
    st.sampled_from(["concave", "convex"]),
    st.sampled_from(["plain", "to 360", "mixed"]),
)
def test_outlines_are_valid_at_any_location(seed, eps, outline, longitude_convention):
    rng = np.random.default_rng(seed)
    lon, lat = offsets_to_lonlat(*rng.choice(ORIGINS), *make_blob_offsets(rng, 300, eps))
    wrap_mask = {"plain": False, "to 360": True, "mixed": rng.random(300) < 0.5}[
        longitude_convention
    ]
    result = geodbscan.cluster(
        make_point_frame(np.where(wrap_mask, lon % 360, lon), lat),
        eps=eps,
        min_samples=3,
        outline=outline,
    )
    assert_valid_outlines(result)
    assert (result.clusters.area_m2 > 0).all()
    if outline == "concave":
        assert_disjoint_outlines(result.clusters)


@pytest.mark.parametrize(
    ("crs", "origin"),
    [
        (3857, (180, -17)), (3857, (10, 70)), (3413, (0, 90)), (3031, (180, -80)), (3832, (180, 0)),
        (3832, (-30, 0)), (2263, (-73.9, 40.7)), (4267, (-100, 40)), (32760, (180, -17)),
        (8857, (180, 50)), (4807, (2, 47)), (4269, (180, 52)),
    ],
)  # fmt: skip
@pytest.mark.parametrize("eps", [50, 30_000])
def test_outlines_are_valid_and_statistics_are_invariant_to_crs(crs, origin, eps):
    east, north = make_blob_offsets(np.random.default_rng(1), 500, eps)
    points = make_point_frame(
        *offsets_to_lonlat(
            *origin, np.append(east, np.linspace(-9, 9, 99) * eps), np.append(north, [eps] * 99)
        )
    )
    expected = geodbscan.cluster(points, eps=eps, min_samples=4).clusters
    result = geodbscan.cluster(points.to_crs(crs), eps=eps, min_samples=4)
    assert_valid_outlines(result)
    assert result.clusters.crs == result.centers.crs == pyproj.CRS(crs)
    for column in ("size", "area_m2", "radius_m"):
        np.testing.assert_allclose(result.clusters[column], expected[column], rtol=0.02, atol=1e-3)
    np.testing.assert_allclose(
        compute_geodesic_areas(result.clusters.geometry), expected.area_m2, rtol=0.03
    )


@pytest.mark.parametrize("origin", ORIGINS)
def test_disk_center_radius_and_area_match_analytic_values(origin):
    rng = np.random.default_rng(0)
    half_offsets = 50_000 * np.sqrt(rng.random(10_000)) * np.exp(2j * np.pi * rng.random(10_000))
    offsets = np.append(half_offsets, -half_offsets)
    result = geodbscan.cluster(
        make_point_frame(*offsets_to_lonlat(*origin, offsets.real, offsets.imag)), eps="3km"
    )
    (cluster,) = result.clusters.itertuples()
    (center,) = result.centers.geometry
    assert SPHERE.inv(*origin, center.x, center.y)[2] < 0.01
    assert cluster.radius_m == pytest.approx(np.abs(offsets).max())
    assert cluster.area_m2 == pytest.approx(np.pi * 50_000**2, rel=0.02)
    assert cluster.density_km2 == pytest.approx(20_000 / cluster.area_m2 * 1e6)
    assert compute_geodesic_areas(result.clusters.geometry) == pytest.approx(
        [cluster.area_m2], rel=0.002
    )


def test_concave_outline_of_arc_is_much_smaller_than_convex():
    angles = np.linspace(0, np.pi, 2000)
    arc = make_point_frame(*offsets_to_lonlat(179, -20, 3e5 * np.cos(angles), 3e5 * np.sin(angles)))
    concave = geodbscan.cluster(arc, eps="10km", outline="concave")
    convex = geodbscan.cluster(arc, eps="10km", outline="convex")
    assert_valid_outlines(concave)
    assert convex.clusters.area_m2[0] == pytest.approx(np.pi * 3e5**2 / 2, rel=0.02)
    assert concave.clusters.area_m2[0] < 0.05 * convex.clusters.area_m2[0]


def test_degenerate_clusters_are_buffered_by_tenth_of_eps():
    stack = geodbscan.cluster(make_point_frame([5] * 9, [5] * 9), eps=100).clusters
    assert stack.area_m2[0] == pytest.approx(np.pi * 10**2, rel=0.06)
    assert stack.distinct_locations[0] == 1
    line = geodbscan.cluster(
        make_point_frame(*offsets_to_lonlat(5, 5, np.arange(0, 1001, 20), 0)), eps=100
    ).clusters
    assert line.area_m2[0] == pytest.approx(1000 * 20 + np.pi * 10**2, rel=0.01)


def test_global_cluster_outline_covers_sphere():
    rng = np.random.default_rng(0)
    lon, lat = rng.uniform(-180, 180, 20_000), np.degrees(np.arcsin(rng.uniform(-1, 1, 20_000)))
    result = geodbscan.cluster(make_point_frame(lon, lat), eps="900km")
    assert_valid_outlines(result)
    assert result.clusters.area_m2[0] == pytest.approx(
        4 * np.pi * reference.EARTH_RADIUS**2, rel=0.01
    )


@pytest.mark.parametrize("step", [1e-9, 1, 1e9])
def test_planar_lattice_outline_is_valid_at_any_scale(step):
    x, y = np.mgrid[:40, :40].reshape(2, -1)
    keep_mask = (x % 10 < 3) | (y < 3)
    result = geodbscan.cluster(
        make_point_frame(x[keep_mask] * step, y[keep_mask] * step, None),
        eps=1.01 * step,
        min_samples=3,
        metric="planar",
    )
    assert_valid_outlines(result)
    assert result.clusters.area_m2[0] == pytest.approx(result.clusters.area[0])
    assert result.clusters.area_m2[0] < 500 * step**2
    assert any("own units" in notice for notice in result.notices)


@pytest.mark.parametrize(
    ("workload_name", "eps", "min_samples"),
    [("city", 150, 8), ("world", 3e5, 5), ("tracks", 80, 3)],
)
def test_workload_outlines_are_valid_and_disjoint(workload_name, eps, min_samples):
    result = geodbscan.cluster(
        workloads.generate_layer(workload_name, 40_000), eps=eps, min_samples=min_samples
    )
    assert_valid_outlines(result)
    assert_disjoint_outlines(result.clusters)


def test_hdbscan_outlines_are_valid_and_disjoint():
    result = geodbscan.cluster(EARTHQUAKES_PATH, method="hdbscan")
    assert_valid_outlines(result)
    assert_disjoint_outlines(result.clusters)


def test_outer_ring_outline_excludes_inner_ring():
    clusters = geodbscan.cluster(RINGS_PATH, metric="planar").clusters
    assert_disjoint_outlines(clusters)
    # The circles have radii of 0.5 and 1, and the noise has a standard deviation of 0.05.
    widths = np.sort(clusters.area_m2) / (2 * np.pi * np.array([0.5, 1]))
    assert ((widths > 2 * 0.05) & (widths < 5 * 0.05)).all()
    np.testing.assert_allclose(clusters.area_m2, clusters.area)


@pytest.mark.parametrize("origin", ORIGINS)
def test_ring_outline_has_hole(origin):
    ring_offsets = 1000 * np.exp(2j * np.pi * np.arange(2000) / 2000)
    result = geodbscan.cluster(
        make_point_frame(*offsets_to_lonlat(*origin, ring_offsets.real, ring_offsets.imag)), eps=30
    )
    assert_valid_outlines(result)
    assert 0.03e6 < result.clusters.area_m2[0] < 2 * np.pi * 1000 * 60
    assert not result.clusters.intersects(shapely.Point(origin))[0]


@settings(max_examples=60)
@given(st.integers(0, 2**32), st.sampled_from([3, 10]), st.booleans())
def test_outlines_are_disjoint_and_exclude_area_far_from_members(seed, min_samples, is_lattice):
    rng = np.random.default_rng(seed)
    x, y = np.append(make_blob_offsets(rng, 700, 2), rng.uniform(-9, 9, (2, 500)), axis=1)
    x, y = np.round([x, y]) if is_lattice else (x, y)
    result = geodbscan.cluster(
        make_point_frame(x, y, None), eps=1, min_samples=min_samples, metric="planar"
    )
    assert_valid_outlines(result)
    assert_disjoint_outlines(result.clusters)
    np.testing.assert_allclose(result.clusters.area_m2, result.clusters.area)
    query_points = rng.uniform(-12, 12, (2, 3000))
    labels = result.points.cluster_id.to_numpy()
    for cluster in result.clusters.itertuples():
        covered = query_points[:, shapely.contains_xy(cluster.geometry, *query_points)]
        member_mask = labels == cluster.cluster_id
        distances = reference.compute_distance_matrix(
            *covered, "planar", x[member_mask], y[member_mask]
        )
        max_edge_length = max(2, cluster.radius_m / 10)
        assert (distances.min(axis=1) < 0.6 * max_edge_length).all()


def test_outlines_overlap_only_across_groups():
    lon, lat = offsets_to_lonlat(
        5, 50, *np.tile(make_blob_offsets(np.random.default_rng(0), 3000, 100), 2)
    )
    layer = make_point_frame(lon, lat, kind=np.repeat(["a", "b"], 3000))
    clusters = geodbscan.cluster(layer, eps=40, min_samples=12, group="kind").clusters
    clusters_a = clusters[clusters.group == "a"]
    clusters_b = clusters[clusters.group == "b"]
    assert_disjoint_outlines(clusters_a)
    np.testing.assert_allclose(clusters_a.area_m2, clusters_b.area_m2)


def test_chicago_outlines_are_valid_and_disjoint(data):
    result = geodbscan.cluster(
        data / "real/chicago_assaults_2010_2019.csv", eps=100, min_samples=50
    )
    assert_valid_outlines(result)
    assert_disjoint_outlines(result.clusters)
    np.testing.assert_allclose(
        compute_geodesic_areas(result.clusters.geometry), result.clusters.area_m2, 1e-3
    )


def test_stack_has_zero_radius_and_density_based_on_eps_circle():
    (stack,) = geodbscan.cluster(
        make_point_frame([-87.6] * 75, [41.7] * 75), eps=100
    ).clusters.itertuples()
    assert stack.radius_m == 0
    assert stack.density_km2 == pytest.approx(75 / (np.pi * 0.1**2))
