"""Benchmarks of whole processes against the last release, each with its own defaults."""

import os
import sys
import tempfile
from functools import partial
from pathlib import Path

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
from tests.documentation import REPOSITORY_ROOT
from tests.factories import EARTHQUAKES_PATH

RELEASE_COMMIT = "7ae190b"
EXPORT_SCRIPT = """
import sys, time, geodbscan
result = geodbscan.cluster(sys.argv[1], eps=16, min_samples=20)
start_time = time.perf_counter()
result.write(sys.argv[2])
print(time.perf_counter() - start_time)
"""


def install_version(commit, directory):
    """Install `commit` into `directory` without dependencies, and return a function to run it.

    The function runs Python with its arguments, followed by an output path.
    """
    run_process(
        sys.executable,
        "-m",
        "pip",
        "install",
        "--no-deps",
        "-t",
        directory,
        f"git+file://{REPOSITORY_ROOT}@{commit}",
    )
    environment = os.environ | {"PYTHONPATH": str(directory)}

    def run_python(*arguments):
        output_path = DATA_DIRECTORY / "geodbscan.gpkg"
        output_path.unlink(missing_ok=True)
        return run_process(sys.executable, "-P", *arguments, output_path, env=environment)

    return run_python


def main():
    print_table_header(f"Against release {RELEASE_COMMIT}", "Work", "HEAD", "Release", "Speed-up")
    with tempfile.TemporaryDirectory() as temporary_directory:
        version_runners = [
            install_version(commit, Path(temporary_directory, commit))
            for commit in (run_process("git", "rev-parse", "HEAD").strip(), RELEASE_COMMIT)
        ]
        city_flags = "--eps=50m", "--min-samples=20"
        for title, source, flags in (
            ("The earthquake sample", EARTHQUAKES_PATH, ["--eps=100km"]),
            *(
                (f"1M points, `{suffix}`", get_workload_file(suffix), city_flags)
                for suffix in (".gpkg", ".shp", ".geojson")
            ),
        ):
            command = "-m", "geodbscan", "cluster", source, *flags, "-o"
            current_time, release_time = measure_best_times(
                *(partial(run_python, *command) for run_python in version_runners), rounds=6
            )
            print_table_row(
                title, current_time, release_time, format_ratio(release_time, current_time)
            )
        source = get_workload_file(".gpkg", 10 * MILLION)
        round_times = [
            [float(run_python("-c", EXPORT_SCRIPT, source)) for run_python in version_runners]
            for _ in range(2)
        ]
        current_time, release_time = map(min, zip(*round_times, strict=True))
        print_table_row(
            "The export of 10M points",
            current_time,
            release_time,
            format_ratio(release_time, current_time),
        )
