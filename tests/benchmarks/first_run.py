"""Benchmark of the first run of each feature against a later one, on Snow's 324 points.

`GEODBSCAN_INSTALLED_COMMAND` names the command of a fresh installation by an installer. Without it,
the features run in turn on an empty kernel cache, as after pip.
"""

import os
import tempfile
from functools import partial
from pathlib import Path

from geodbscan_resources import SAMPLES
from tests.benchmarks.timing import (
    GEODBSCAN_EXECUTABLE,
    format_ratio,
    measure_best_times,
    measure_seconds,
    print_table_header,
    print_table_row,
    run_process,
)


def main():
    command = os.environ.get("GEODBSCAN_INSTALLED_COMMAND", GEODBSCAN_EXECUTABLE)
    points = SAMPLES["snow"].path
    streets = SAMPLES["snow"].layers[0]
    print_table_header("The first run", "Feature", "First", "Later", "Against it")
    with tempfile.TemporaryDirectory() as directory:
        environment = os.environ | {"NUMBA_CACHE_DIR": directory}
        output_flags = "-o", Path(directory, "out.gpkg"), "--overwrite"
        for title, arguments in {
            "Suggested settings": [points],
            "Along a network": [points, "--network", streets],
            "Between edges": [streets, "--between=edges"],
            "HDBSCAN": [points, "--method=hdbscan"],
            "Scan": [points, "--cases=Count > 2"],
            "PDF report": [points, "--report", Path(directory, "out.pdf")],
        }.items():
            run = partial(
                run_process, command, "cluster", *arguments, *output_flags, env=environment
            )
            first_time = measure_seconds(run)
            later_time = measure_best_times(run, rounds=3)
            print_table_row(title, first_time, later_time, format_ratio(first_time, later_time))
