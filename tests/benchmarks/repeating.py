"""Benchmarks of `predict`, `assign`, `--previous` and `--report`, against clustering alone."""

import os
import sys
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from geodbscan import GeoDBSCAN
from tests.benchmarks import workloads
from tests.benchmarks.timing import (
    DATA_DIRECTORY,
    MILLION,
    format_ratio,
    get_workload_file,
    measure_best_times,
    print_table_header,
    print_table_row,
    run_process,
)


def measure_time_features(run_geodbscan):
    """Time each option against the command with `--time` alone, on a month of 200 tracks."""
    rng = np.random.default_rng(4)
    lon, lat = workloads.generate_points("city", MILLION, 4).T
    seconds = np.sort(rng.integers(0, 30 * 86_400, MILLION))
    times = np.datetime64("2024-01-01", "ms") + seconds.astype("m8[s]")
    source = DATA_DIRECTORY / "timed.parquet"
    pq.write_table(
        pa.table({"lon": lon, "lat": lat, "t": times, "id": rng.integers(0, 200, MILLION)}), source
    )
    flags = "--eps=50", "--min-samples=20", "--time=t", "--overwrite"
    run_cluster = partial(run_geodbscan, "cluster", source, *flags, "-o", DATA_DIRECTORY / "b.gpkg")
    previous_path = DATA_DIRECTORY / "timed.gpkg"
    run_geodbscan("cluster", source, *flags, "--until=2024-01-28", "-o", previous_path)
    for flag in (
        "--last=20d", "--period=day", "--recent=7d", "--backtest=7d", "--max-diameter=400m",
        "--track=id", f"--previous={previous_path}",
    ):  # fmt: skip
        plain_time, feature_time = measure_best_times(
            run_cluster, partial(run_cluster, flag), rounds=3
        )
        title = f"`{flag.partition('=')[0]}`, city with times, 1M"
        print_table_row(title, feature_time, plain_time, format_ratio(feature_time, plain_time))


def main():
    print_table_header("Against the plain job", "Job", "Takes", "The plain job", "Against it")
    for name, eps, min_samples in (("city", 35, 12), ("world", 4000, 15), ("tracks", 75, 25)):
        reference_points = workloads.generate_points(name, MILLION, 3)
        model = GeoDBSCAN(eps, min_samples=min_samples)
        query_points = reference_points + np.random.default_rng(0).normal(
            0, 2e-4, reference_points.shape
        )
        query_points[:, 1] = query_points[:, 1].clip(-90, 90)
        baseline_time, feature_time = measure_best_times(
            partial(model.fit, reference_points), partial(model.predict, query_points)
        )
        print_table_row(
            f"`predict` against `fit`, {name}, 1M",
            feature_time,
            baseline_time,
            format_ratio(feature_time, baseline_time),
        )

    run_geodbscan = partial(run_process, sys.executable, "-m", "geodbscan")
    source = get_workload_file(".gpkg")
    previous_path = DATA_DIRECTORY / "first.gpkg"
    run_cluster = partial(
        run_geodbscan, "cluster", source, "--eps=50", "--min-samples=20", "--overwrite"
    )
    run_cluster("-o", previous_path)
    output_flags = "-o", DATA_DIRECTORY / "next.gpkg"
    baseline_time, assign_time, previous_time = measure_best_times(
        partial(run_cluster, *output_flags),
        partial(run_geodbscan, "assign", previous_path, source, *output_flags, "--overwrite"),
        partial(run_cluster, *output_flags, "--previous", previous_path),
        rounds=2,
    )
    print_table_row(
        "`assign`, city, 1M", assign_time, baseline_time, format_ratio(assign_time, baseline_time)
    )
    print_table_row(
        "`--previous`, city, 1M",
        previous_time,
        baseline_time,
        format_ratio(previous_time, baseline_time),
    )

    measure_time_features(run_geodbscan)
    if directory := os.environ.get("GEODBSCAN_TEST_DATA"):
        source = Path(directory, "real", "chicago_assaults_2010_2019.csv")
        flags = [
            "--eps=100",
            "--min-samples=50",
            "--time=date",
            "--period=year",
            "--top=20",
            "--overwrite",
        ]
        run_cluster = partial(run_geodbscan, "cluster", source, *flags, *output_flags)
        paths = DATA_DIRECTORY / "a.pdf", DATA_DIRECTORY / "a.html"
        baseline_time, *report_times = measure_best_times(
            run_cluster, *(partial(run_cluster, "--report", path) for path in paths), rounds=3
        )
        for path, seconds in zip(paths, report_times, strict=True):
            title = (
                f"`--report a{path.suffix}`, Chicago's top 20, {path.stat().st_size / 1e6:.1f} MB"
            )
            print_table_row(title, seconds, baseline_time, format_ratio(seconds, baseline_time))
