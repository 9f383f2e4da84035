"""Benchmarks of whole processes, from file to file, against `qgis_process`."""

import json
import signal
import subprocess
import tempfile
import time
from functools import partial
from pathlib import Path

import geopandas as gpd
import numpy as np
import shapely

from tests.benchmarks import workloads
from tests.benchmarks.distances import UTM_EPSG, generate_street_grid, sample_street_points
from tests.benchmarks.timing import (
    DATA_DIRECTORY,
    GEODBSCAN_EXECUTABLE,
    MILLION,
    QGIS_LAUNCHER,
    format_ratio,
    get_workload_file,
    measure_best_times,
    measure_seconds,
    print_table_header,
    print_table_row,
    run_process,
    write_street_grid,
)
from tests.factories import EARTHQUAKES_PATH


def run_geodbscan(source, *flags, **options):
    """Run `geodbscan cluster` on `source`, and return its JSON summary."""
    (DATA_DIRECTORY / "geodbscan.gpkg").unlink(missing_ok=True)
    return json.loads(
        run_process(
            GEODBSCAN_EXECUTABLE,
            "cluster",
            source,
            "-o",
            DATA_DIRECTORY / "geodbscan.gpkg",
            "--json",
            *flags,
            **options,
        )
    )


def make_qgis_runner():
    """Return a function that runs `qgis_process` without the cost of activating its environment."""
    environment = json.loads(
        run_process(
            QGIS_LAUNCHER, "python", "-c", "import json, os; print(json.dumps(dict(os.environ)))"
        )
    )

    def run_qgis(source, eps, min_samples):
        output_path = DATA_DIRECTORY / "qgis.gpkg"
        output_path.unlink(missing_ok=True)
        flags = (
            f"--INPUT={source}",
            f"--EPS={eps}",
            f"--MIN_SIZE={min_samples}",
            f"--OUTPUT={output_path}",
        )
        run_process(
            Path(environment["CONDA_PREFIX"], "bin", "qgis_process"),
            "run",
            "native:dbscanclustering",
            *flags,
            env=environment,
        )

    return run_qgis


def write_street_workload(point_count):
    """Write points within some meters of 500,000 street segments, and return both paths."""
    paths = DATA_DIRECTORY / "street-points.gpkg", DATA_DIRECTORY / "street-lines.gpkg"
    rng = np.random.default_rng(5)
    segment_ends, junctions = generate_street_grid(528, rng)
    xy = sample_street_points(point_count, segment_ends, junctions, rng)[2]
    points = shapely.points(xy + rng.normal(0, 4, xy.shape))
    layer = workloads.generate_layer("city", point_count)
    layer.set_geometry(points, crs=UTM_EPSG).to_file(paths[0])
    lines = shapely.linestrings(junctions[segment_ends])
    gpd.GeoDataFrame(geometry=lines, crs=UTM_EPSG).to_file(paths[1])
    return paths


def benchmark_network_command():
    print_table_header("Along a network, 1M points", "Input", "Network", "Plain", "Against it")
    for title, (source, streets), max_snap in (
        ("On 500,000 segments", write_street_workload(MILLION), "50m"),
        (
            "Up to 140 m off 100,000 segments",
            (get_workload_file(".gpkg", seed=7), write_street_grid(MILLION)),
            "2km",
        ),
    ):
        run_plain = partial(run_geodbscan, source, "--eps=60m", "--min-samples=18")
        network_time, plain_time = measure_best_times(
            partial(run_plain, "--network", streets, "--max-snap", max_snap), run_plain, rounds=3
        )
        print_table_row(title, network_time, plain_time, format_ratio(network_time, plain_time))


def benchmark_interrupts():
    """Measure the exit latency after SIGINT at each stage of a long run."""
    print_table_header("Ctrl-C, 10M points", "Sent after", "Ends within", "Files left")
    source = get_workload_file(".gpkg", 10 * MILLION)
    for delay in (0.2, 1.0, 2.5, 4.0, 6.0, 9.0, 15.0):
        with tempfile.TemporaryDirectory() as directory:
            command = [GEODBSCAN_EXECUTABLE, "cluster", source, "-o", Path(directory, "out.gpkg")]
            with subprocess.Popen(command, stderr=subprocess.DEVNULL) as process:
                time.sleep(delay)
                process.send_signal(signal.SIGINT)
                print_table_row(
                    delay, measure_seconds(process.wait), len(list(Path(directory).iterdir()))
                )


def main():
    run_qgis = make_qgis_runner()
    city_flags = ("--eps=50m", "--min-samples=20")
    print_table_header("File to file, whole processes", "Input", "geodbscan", "QGIS", "Speed-up")
    for suffix in (".gpkg", ".shp", ".geojson"):
        source = get_workload_file(suffix)
        utm_source = get_workload_file(suffix, crs=32618)
        geodbscan_time, qgis_time = measure_best_times(
            partial(run_geodbscan, source, *city_flags),
            partial(run_qgis, utm_source, 50, 20),
            rounds=2,
        )
        print_table_row(
            f"1M points, `{suffix}`",
            geodbscan_time,
            qgis_time,
            format_ratio(qgis_time, geodbscan_time),
        )
    geodbscan_time, qgis_sample_time = measure_best_times(
        partial(run_geodbscan, EARTHQUAKES_PATH, "--eps=100km"),
        partial(run_qgis, EARTHQUAKES_PATH, 1, 5),
    )
    print_table_row(
        "The earthquake sample",
        geodbscan_time,
        qgis_sample_time,
        format_ratio(qgis_sample_time, geodbscan_time),
    )

    print_table_header(
        "What more output costs, 1M points from GeoPackage", "Case", "Time", "Against the first"
    )
    source = get_workload_file(".gpkg")
    summaries = ("amount:mean", "amount:median", "category:mode")
    summary_flags = [
        *(f"--summarize={summary}" for summary in summaries),
        "--time=reported",
        "--period=month",
    ]
    baseline_time, summary_time = measure_best_times(
        partial(run_geodbscan, source, *city_flags),
        partial(run_geodbscan, source, *city_flags, *summary_flags),
        rounds=4,
    )
    print_table_row("City", baseline_time, "")
    print_table_row(
        "With three summaries and a period table",
        summary_time,
        format_ratio(summary_time, baseline_time),
    )
    source = get_workload_file(".gpkg", name="uniform")
    run_few_clusters, run_many_clusters = (
        partial(run_geodbscan, source, *flags)
        for flags in (("--eps=135m", "--min-samples=3"), ("--eps=70m", "--min-samples=3"))
    )
    times = measure_best_times(run_few_clusters, run_many_clusters, rounds=3)
    print_table_row(f"Uniform, {run_few_clusters()['clusters']:,} clusters", times[0], "")
    print_table_row(
        f"Uniform, {run_many_clusters()['clusters']:,} clusters",
        times[1],
        format_ratio(times[1], times[0]),
    )
    benchmark_network_command()
    benchmark_interrupts()
