"""Benchmarks of network distance against SciPy, edge distance against PostGIS, and depth."""

import contextlib
import os
import shutil
import tempfile
from functools import partial
from pathlib import Path

import geopandas as gpd
import numpy as np
import shapely
from scipy.sparse import coo_array, vstack
from scipy.sparse.csgraph import dijkstra
from sklearn.cluster import DBSCAN

import geodbscan
from geodbscan.neighbors.distance import create_distance
from geodbscan.pipeline import Pipeline
from geodbscan.runtime import Progress
from geodbscan.settings import Settings
from tests.benchmarks import workloads
from tests.benchmarks.timing import (
    DATA_DIRECTORY,
    GEODBSCAN_EXECUTABLE,
    MILLION,
    format_ratio,
    measure_best_times,
    measure_seconds,
    print_table_header,
    print_table_row,
    run_process,
)
from tests.factories import make_point_frame, read_input

UTM_EPSG = 32618
UTM_ORIGIN = np.array([560_000, 4_480_000])


def generate_street_grid(junctions_per_side, rng):
    """Generate a jittered 90 m grid with 10% of its segments removed.

    Return the junction indices of each segment (segments, 2) and the junction coordinates.
    """
    junction_ids = np.arange(junctions_per_side * junctions_per_side).reshape(
        junctions_per_side, junctions_per_side
    )
    segment_ends = np.vstack(
        [
            np.c_[junction_ids[1:].ravel(), junction_ids[:-1].ravel()],
            np.c_[junction_ids[:, 1:].ravel(), junction_ids[:, :-1].ravel()],
        ]
    )
    junctions = 90.0 * np.c_[np.divmod(junction_ids.ravel(), junctions_per_side)] + rng.normal(
        0, 9, (junctions_per_side * junctions_per_side, 2)
    )
    return segment_ends[rng.random(len(segment_ends)) > 0.1], junctions + UTM_ORIGIN


def sample_street_points(point_count, segment_ends, junctions, rng):
    """Sample points on the segments, with strongly unequal weights per segment.

    Return each point's segment index, fraction along that segment, and coordinates.
    """
    midpoints = junctions[segment_ends].mean(axis=1)
    extent = np.ptp(junctions[:, 0])
    weights = np.full(len(segment_ends), 0.2)
    for hub in junctions[rng.integers(0, len(junctions), 60)]:
        width = extent * rng.uniform(0.005, 0.04)
        weights += 4 * rng.pareto(2) * np.exp(-np.square((midpoints - hub) / width).sum(axis=1))
    weights *= rng.gamma(1, 1, len(segment_ends))
    segment_indices = rng.choice(len(segment_ends), point_count, p=weights / weights.sum())
    fractions = rng.random(point_count)
    starts, stops = junctions[segment_ends[segment_indices].T]
    return segment_indices, fractions, starts + fractions[:, None] * (stops - starts)


def cluster_with_scipy(segment_ends, junctions, segment_indices, fractions, eps, min_samples):
    """Compute labels with SciPy and scikit-learn, from points that are already snapped."""
    point_count = len(segment_indices)
    lengths = np.linalg.norm(np.subtract(*junctions[segment_ends.T]), axis=1)
    all_segments = np.arange(len(segment_ends))
    node_segments = np.r_[all_segments, segment_indices, all_segments]
    node_fractions = np.r_[0 * all_segments, fractions, 0 * all_segments + 1]
    order = np.lexsort((node_fractions, node_segments))
    nodes = np.r_[
        point_count + segment_ends[:, 0], np.arange(point_count), point_count + segment_ends[:, 1]
    ][order]
    edge_indices = np.flatnonzero(np.diff(node_segments[order]) == 0)
    edge_lengths = (
        np.diff(node_fractions[order])[edge_indices] * lengths[node_segments[order][edge_indices]]
    )
    graph = coo_array(
        (edge_lengths, (nodes[edge_indices], nodes[edge_indices + 1])), (nodes.max() + 1,) * 2
    )
    graph = (graph + graph.T).tocsr()
    blocks = []
    for start in range(0, point_count, 250):
        distances = dijkstra(
            graph, indices=np.arange(start, min(start + 250, point_count)), limit=eps
        )[:, :point_count]
        neighbor_indices = np.nonzero(distances <= eps)
        blocks.append(coo_array((distances[neighbor_indices], neighbor_indices), distances.shape))
    return DBSCAN(eps, min_samples=min_samples, metric="precomputed").fit_predict(
        vstack(blocks).tocsr()
    )


def compute_labels(layer, **settings):
    """Compute the labels of a loaded `layer`, including all preparation."""
    return Pipeline(layer).run(Settings(**settings), Progress()).store.labels


def benchmark_network_distance(rng):
    print_table_header(
        "Along a network, 20,000 points on 18,000 segments",
        "eps (m)",
        "Minimum",
        "geodbscan",
        "SciPy and scikit-learn",
        "Speed-up",
    )
    segment_ends, junctions = generate_street_grid(100, rng)
    lines = gpd.GeoDataFrame(geometry=shapely.linestrings(junctions[segment_ends]), crs=UTM_EPSG)
    segment_indices, fractions, xy = sample_street_points(20_000, segment_ends, junctions, rng)
    layer = read_input(make_point_frame(*xy.T, UTM_EPSG))
    for eps, min_samples in ((50, 5), (200, 30)):
        run_geodbscan = partial(
            compute_labels, layer, network=lines, metric="planar", eps=eps, min_samples=min_samples
        )
        run_scipy = partial(
            cluster_with_scipy,
            segment_ends,
            junctions,
            segment_indices,
            fractions,
            eps,
            min_samples,
        )
        assert np.array_equal(run_geodbscan(), run_scipy())
        times = measure_best_times(run_geodbscan, run_scipy, rounds=3)
        print_table_row(eps, min_samples, *times, format_ratio(times[1], times[0]))

    segment_ends, junctions = generate_street_grid(528, rng)
    lines = gpd.GeoDataFrame(
        geometry=shapely.linestrings(junctions[segment_ends]), crs=UTM_EPSG
    ).to_crs(4326)
    points = make_point_frame(
        *sample_street_points(MILLION, segment_ends, junctions, rng)[2].T, UTM_EPSG
    ).to_crs(4326)
    pipeline = Pipeline(read_input(points))
    settings = Settings(network=lines)
    road_network = create_distance(settings, pipeline.layer, pipeline._cache).network
    steps = {
        "reading": road_network.get_layer,
        "building": road_network.get_topology,
        "snapping": partial(road_network.snap_rows, pipeline.layer),
    }
    steps["sorting"] = lambda progress: pipeline.get_input(settings).search._get_sorted(progress)
    setup_times = ", ".join(
        f"{name} {measure_seconds(partial(step, Progress())):.2f} s" for name, step in steps.items()
    )
    print_table_header(
        f"A new radius, 1M points on {len(segment_ends):,} segments (once: {setup_times})",
        "eps (m)",
        "Minimum",
        "Network",
        "Straight",
        "Ratio",
    )
    search = pipeline.get_input(settings).search
    for eps, min_samples in ((10, 10), (50, 20), (120, 5), (300, 200), (1000, 50), (1000, 2000)):
        times = measure_best_times(
            partial(search.run_dbscan_kernel, eps, min_samples, "first", Progress()),
            partial(geodbscan.dbscan, search.points.x, search.points.y, eps, min_samples),
            rounds=3,
        )
        print_table_row(eps, min_samples, *times, format_ratio(*times))


def generate_buildings(building_count, rng):
    """Generate rotated rectangles and L shapes of 6 to 25 m, 90% of them in towns."""
    towns = rng.uniform(0, 40_000, (150, 2))
    centers = towns[rng.integers(0, 150, building_count)] + rng.normal(0, 350, (building_count, 2))
    centers[: building_count // 10] = rng.uniform(0, 40_000, (building_count // 10, 2))
    templates = ([0, 1, 1 + 1j, 1j], [0, 1, 1 + 0.5j, 0.5 + 0.5j, 0.5 + 1j, 1j])
    shapes = []
    for template, template_centers in zip(templates, (centers[::2], centers[1::2]), strict=True):
        width, benchmark_depth = rng.uniform(6, 25, (2, len(template_centers), 1))
        rotated = (np.real(template) * width + 1j * np.imag(template) * benchmark_depth) * np.exp(
            6.3j * rng.random((len(template_centers), 1))
        )
        shapes.append(
            shapely.polygons(
                np.dstack([rotated.real, rotated.imag]) + (template_centers + UTM_ORIGIN)[:, None]
            )
        )
    return rng.permutation(np.concatenate(shapes))


@contextlib.contextmanager
def start_postgis():
    """Start a temporary server on a Unix socket only, and yield a function that runs SQL on it."""
    prefix = DATA_DIRECTORY / "postgis"
    if not prefix.exists():
        run_process("micromamba", "create", "-y", "-p", prefix, "-c", "conda-forge", "postgis")
    user_options = {"user": "nobody"} if os.geteuid() == 0 else {}
    with tempfile.TemporaryDirectory() as temporary_directory:
        if user_options:
            shutil.chown(temporary_directory, "nobody")
        data_directory = Path(temporary_directory, "data")
        bin_directory = prefix / "bin"
        run_tool = partial(run_process, cwd=temporary_directory, **user_options)
        run_tool(bin_directory / "initdb", data_directory)
        run_tool(
            bin_directory / "pg_ctl",
            "start",
            "-D",
            data_directory,
            "-l",
            "log",
            "-o",
            f"-k {temporary_directory} -h '' -c work_mem=1GB",
        )
        try:
            yield lambda sql, **options: run_tool(
                bin_directory / "psql",
                "-h",
                temporary_directory,
                "-At",
                "-c",
                sql,
                "postgres",
                **options,
            )
        finally:
            run_tool(bin_directory / "pg_ctl", "stop", "-D", data_directory)


def benchmark_edge_distance(rng):
    print_table_header(
        "From edge to edge, 200,000 buildings",
        "Input",
        "eps (m)",
        "Minimum",
        "Planar",
        "Haversine",
        "PostGIS",
        "Speed-up",
    )
    building_shapes = generate_buildings(200_000, rng)
    angles = np.linspace(0, 2 * np.pi, 100_000)
    coast_vertices = (19_000 + 900 * np.sin(40 * angles) + 60 * np.sin(1500 * angles)) * np.exp(
        1j * angles
    )
    coast = shapely.linestrings(
        np.c_[coast_vertices.real, coast_vertices.imag] + UTM_ORIGIN + 20_000
    )
    with start_postgis() as run_sql:
        run_sql("CREATE EXTENSION postgis; CREATE TABLE shapes (shape geometry)")
        run_sql(
            "COPY shapes FROM STDIN", input="\n".join(shapely.to_wkb(building_shapes, hex=True))
        )
        for title, shapes, eps, min_samples in (
            ("Buildings", building_shapes, 20, 5),
            ("Buildings", building_shapes, 0, 2),
            ("Buildings", building_shapes, 150, 40),
            ("With a coastline", np.append(building_shapes, coast), 20, 5),
            (
                "With an island around them",
                np.append(building_shapes, shapely.Polygon(coast)),
                20,
                5,
            ),
        ):
            layer = read_input(gpd.GeoDataFrame(geometry=shapes, crs=UTM_EPSG))
            run_geodbscan = partial(
                compute_labels, layer, between="edges", eps=eps, min_samples=min_samples
            )
            times = measure_best_times(
                partial(run_geodbscan, metric="planar"), run_geodbscan, rounds=3
            )
            if shapes is not building_shapes:
                print_table_row(title, eps, min_samples, *times, "", "")
                continue
            cluster_query = (
                f"SELECT ST_ClusterDBSCAN(shape, {eps}, {min_samples}) OVER () AS id FROM shapes"
            )
            run_postgis = partial(run_sql, f"SELECT count(id) FROM ({cluster_query}) AS ids")
            assert int(run_postgis()) == np.count_nonzero(run_geodbscan(metric="planar") >= 0)
            postgis_time = measure_best_times(run_postgis, rounds=2)
            print_table_row(
                title, eps, min_samples, *times, postgis_time, format_ratio(postgis_time, times[0])
            )


def benchmark_depth(rng):
    print_table_header(
        "In depth, 1M points",
        "Workload",
        "eps (m)",
        "Minimum",
        "Depths",
        "Labels",
        "Against flat",
        "Command",
        "Against flat",
    )
    for name, eps, min_samples, max_depth in (
        ("world", 20_000, 50, 700_000),
        ("world", 4000, 10, 30_000),
        ("city", 50, 20, 200),
    ):
        points = make_point_frame(
            *workloads.generate_points(name, MILLION).T, down=max_depth * rng.beta(0.6, 4, MILLION)
        )
        path = DATA_DIRECTORY / "depths.parquet"
        points.to_parquet(path)
        compute_flat_labels = partial(
            compute_labels, read_input(points), eps=eps, min_samples=min_samples
        )
        depth_time, flat_time = measure_best_times(
            partial(compute_flat_labels, depth="down:m"), compute_flat_labels
        )
        command = [
            GEODBSCAN_EXECUTABLE,
            "cluster",
            path,
            "-o",
            DATA_DIRECTORY / "out.gpkg",
            "--overwrite",
        ]
        run_flat_command = partial(
            run_process, *command, "--eps", eps, "--min-samples", min_samples
        )
        depth_command_time, flat_command_time = measure_best_times(
            partial(run_flat_command, "--depth", "down:m"), run_flat_command, rounds=2
        )
        print_table_row(
            name,
            eps,
            min_samples,
            f"to {max_depth / 1000:g} km",
            depth_time,
            format_ratio(depth_time, flat_time),
            depth_command_time,
            format_ratio(depth_command_time, flat_command_time),
        )


def main():
    DATA_DIRECTORY.mkdir(exist_ok=True)
    for benchmark in (benchmark_network_distance, benchmark_edge_distance, benchmark_depth):
        benchmark(np.random.default_rng(0))
