"""Benchmarks of k-distances against SciPy, and of HDBSCAN against its two fastest peers."""

from functools import partial
from pathlib import Path

import numpy as np
from scipy.spatial import cKDTree

import geodbscan
from geodbscan.engine.kdistance import NeighborIndex
from geodbscan.engine.point_set import create_validated_points
from geodbscan.engine.surfaces import SPHERE
from geodbscan.pipeline import Pipeline
from geodbscan.runtime import CPU_COUNT, Progress
from geodbscan.settings import Settings
from tests.benchmarks import workloads
from tests.benchmarks.timing import (
    DATA_DIRECTORY,
    MILLION,
    format_ratio,
    measure_best_times,
    print_table_header,
    print_table_row,
    restrict_to_avx2,
    run_process,
    to_unit_vectors,
)
from tests.factories import read_input
from tests.reference import EARTH_RADIUS

HDBSCAN_OPTIONS = {"method": "hdbscan", "min_samples": 20, "min_cluster_size": 50}


def benchmark_k_distances():
    lon, lat = workloads.generate_points("city", MILLION).T.copy()
    vectors = to_unit_vectors(lon, lat)

    def run_geodbscan():
        index = NeighborIndex(create_validated_points(lon, lat, SPHERE), Progress())
        index.compute_k_distances(20, Progress())

    print_table_header("k-distances, city, 1M points, k = 20", "geodbscan", "`cKDTree`", "Speed-up")
    geodbscan_time, peer_time = measure_best_times(
        run_geodbscan, lambda: cKDTree(vectors).query(vectors, [20], workers=CPU_COUNT), rounds=3
    )
    print_table_row(geodbscan_time, peer_time, format_ratio(peer_time, geodbscan_time))


def measure_hdbscan_peers(lon, lat, is_local):
    """Time both peers on 3-D meters, and on 2-D meters if the points are `is_local`."""
    prefix = DATA_DIRECTORY / "hdbscan-peers"
    python = prefix / "bin" / "python"
    if not prefix.exists():  # `hdbscan-rs` has no build for a later Python.
        run_process("micromamba", "create", "-y", "-p", prefix, "-c", "conda-forge", "python=3.13")
        run_process(python, "-m", "pip", "install", "hdbscan-rs", "quitefastmst")
    paths = DATA_DIRECTORY / "3d.npy", DATA_DIRECTORY / "2d.npy"
    np.save(paths[0], EARTH_RADIUS * to_unit_vectors(lon, lat))
    np.save(paths[1], EARTH_RADIUS * np.radians(np.c_[lon * np.cos(np.radians(lat.mean())), lat]))
    script = Path(__file__).with_name("hdbscan_peers.py")
    return [*map(float, run_process(python, "-P", script, *paths[: 1 + is_local]).split())]


def benchmark_hdbscan():
    print_table_header(
        "HDBSCAN, 1M points, 20 and 50",
        "Workload",
        "To `points`",
        "`hdbscan-rs`",
        "Speed-up",
        "To labels",
        "`quitefastmst`'s tree",
        "Against it",
    )
    for name in ("city", "world", "tracks", "uniform"):
        frame = workloads.generate_layer(name, MILLION, 11)[["geometry"]]
        layer = read_input(frame)
        points_time, labels_time = measure_best_times(
            partial(lambda frame: geodbscan.cluster(frame, **HDBSCAN_OPTIONS).points, frame),
            lambda layer=layer: Pipeline(layer).run(Settings(**HDBSCAN_OPTIONS), Progress()),
            rounds=3,
        )
        peer_time, tree_time = measure_hdbscan_peers(*layer.lonlat[:2], name != "world")
        print_table_row(
            name,
            points_time,
            peer_time,
            format_ratio(peer_time, points_time),
            labels_time,
            tree_time,
            format_ratio(labels_time, tree_time),
        )


def main():
    restrict_to_avx2("neighbors")
    benchmark_k_distances()
    benchmark_hdbscan()
