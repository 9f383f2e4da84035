"""Benchmarks of the engine: against the `dbscan` package, on worst cases, and per option."""

import statistics
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context

import numpy as np

import geodbscan
from tests.benchmarks import workloads
from tests.benchmarks.timing import (
    MILLION,
    format_ratio,
    measure_best_times,
    print_table_header,
    print_table_row,
    restrict_to_avx2,
    to_chord_length,
    to_unit_vectors,
)
from tests.factories import offsets_to_lonlat
from tests.reference import EARTH_RADIUS


def measure_peer_time(lon, lat, eps, min_samples):
    """Time the `dbscan` package on 3-D unit vectors and on 2-D meters, and return the minimum."""
    from dbscan import DBSCAN

    planar_coordinates = EARTH_RADIUS * np.radians(np.c_[lon * np.cos(np.radians(lat.mean())), lat])
    run_on_unit_vectors = partial(
        DBSCAN, to_unit_vectors(lon, lat), to_chord_length(eps), min_samples
    )
    return min(
        measure_best_times(
            run_on_unit_vectors, partial(DBSCAN, planar_coordinates, eps, min_samples), rounds=3
        )
    )


def compare_with_peer(title, cases, seed):
    print_table_header(title, "Workload", "eps (m)", "Minimum", "geodbscan", "`dbscan`", "Speed-up")
    speedups = []
    for name, eps, min_samples in cases:
        lon, lat = workloads.generate_points(name, MILLION, seed).T.copy()
        round_times = []
        for _ in range(2):
            # A separate process, because the peer's idle threads keep using 25% of a core.
            with ProcessPoolExecutor(1, get_context("spawn")) as executor:
                peer_round_time = executor.submit(
                    measure_peer_time, lon, lat, eps, min_samples
                ).result()
            round_times.append(
                (
                    measure_best_times(
                        partial(geodbscan.dbscan, lon, lat, eps, min_samples), rounds=3
                    ),
                    peer_round_time,
                )
            )
        geodbscan_time, peer_time = map(min, zip(*round_times, strict=True))
        speedups.append(peer_time / geodbscan_time)
        print_table_row(
            name,
            eps,
            min_samples,
            geodbscan_time,
            peer_time,
            format_ratio(peer_time, geodbscan_time),
        )
    print_table_row(
        "Geometric mean", *[""] * 4, format_ratio(statistics.geometric_mean(speedups), 1)
    )


def benchmark_worst_cases():
    print_table_header("Hard inputs, 1M points", "Input", "Time")
    rng = np.random.default_rng(0)
    half_count = MILLION // 2
    disks = 30 * np.sqrt(rng.random(MILLION)) * np.exp(2j * np.pi * rng.random(MILLION))
    disks[half_count:] += 160.1 * np.exp(0.7j)
    lines = (60 * rng.random(MILLION) + 100.001j * (np.arange(MILLION) >= half_count)) * np.exp(
        0.7j
    )
    world = workloads.generate_points("world", MILLION).T.copy()
    for name, (lon, lat), eps, min_samples in (
        ("Identical points", np.ones((2, MILLION)), 100, 5),
        (
            "Two dense blobs 1.001 eps apart",
            offsets_to_lonlat(8, 47, disks.real, disks.imag),
            100,
            5,
        ),
        (
            "Two dense lines 1.00001 eps apart",
            offsets_to_lonlat(8, 47, lines.real, lines.imag),
            100,
            5,
        ),
        (
            "A blob on the pole",
            offsets_to_lonlat(0, 90, *rng.normal(0, 3000, (2, MILLION))),
            100,
            20,
        ),
        ("World, eps 1 mm", world, 0.001, 2),
        ("World, eps 20,000 km", world, 2e7, 5),
        ("World, 1,000 km, minimum 20,000", world, 1e6, 20_000),
    ):
        print_table_row(
            name,
            measure_best_times(partial(geodbscan.dbscan, lon, lat, eps, min_samples), rounds=2),
        )


def benchmark_options():
    print_table_header("Options, 1M points", "Workload", "Option", "Time", "Against plain")
    rng = np.random.default_rng(0)
    timestamps = rng.integers(0, 365 * 86_400, MILLION).astype("M8[s]")
    for name, eps, min_samples in (("city", 50, 20), ("tracks", 30, 10)):
        run_baseline = partial(
            geodbscan.dbscan, *workloads.generate_points(name, MILLION).T.copy(), eps, min_samples
        )
        for title, keywords in {
            "weights": {"weight": rng.gamma(2, 0.5, MILLION)},
            "1 group": {"group": np.zeros(MILLION, int)},
            "10 groups": {"group": rng.integers(0, 10, MILLION)},
            "100,000 groups": {"group": rng.integers(0, 100_000, MILLION)},
            "time, 2 h of a year": {"time": timestamps, "time_eps": "2h"},
            "time, 7 d": {"time": timestamps, "time_eps": "7d"},
            "time, 60 d": {"time": timestamps, "time_eps": "60d"},
        }.items():
            baseline_time, option_time = measure_best_times(
                run_baseline, partial(run_baseline, **keywords)
            )
            print_table_row(name, title, option_time, format_ratio(option_time, baseline_time))


def main():
    restrict_to_avx2("engine")
    compare_with_peer("Engine, 1M points", [*workloads.BENCHMARK_CASES, ("city", 140, 90)], seed=29)
    holdout_cases = [
        ("city", 35, 7),
        ("city", 190, 130),
        ("city", 450, 700),
        ("world", 2500, 9),
        ("world", 90_000, 800),
        ("tracks", 55, 18),
        ("tracks", 260, 95),
        ("uniform", 135, 8),
        ("uniform", 310, 45),
    ]
    compare_with_peer("Engine, other seeds and radii", holdout_cases, seed=23)
    benchmark_worst_cases()
    benchmark_options()
