"""Benchmark of each feature from file to file, through Python, the command line and the app."""

import os
from functools import partial

import geodbscan
from geodbscan.runtime import Progress
from geodbscan.settings import Settings
from geodbscan.settings.report_options import ReportOptions
from geodbscan_gui.report.saving import save_report
from tests.benchmarks.app import BenchmarkApp
from tests.benchmarks.timing import (
    DATA_DIRECTORY,
    GEODBSCAN_EXECUTABLE,
    MILLION,
    get_workload_file,
    measure_best_times,
    print_table_header,
    print_table_row,
    run_process,
    write_street_grid,
)

OUTPUT_PATH = DATA_DIRECTORY / "feature.gpkg"


def build_feature_options(row_count):
    eps = 70 * (MILLION / row_count) ** 0.5
    base_options = {"eps": f"{eps:.0f}m", "min_samples": 15}
    hdbscan_options = {"method": "hdbscan", "min_samples": 20, "min_cluster_size": 50}
    network_options = {"network": write_street_grid(row_count), "max_snap": "2km"}
    return {
        "Plain": base_options,
        "Suggested settings": {},
        "Weights and groups": base_options | {"weight": "amount", "group": "category"},
        "Time": base_options | {"time": "reported", "time_eps": "30d"},
        "Outlier scores": base_options | {"outlier_scores": True},
        "Summaries and periods": base_options
        | {"summarize": ["amount:median", "category:mode"], "time": "reported", "period": "month"},
        "HDBSCAN": hdbscan_options,
        "Chance, 99 simulations": base_options | {"cases": "category = 'fire'", "simulations": 99},
        "Against a previous result": base_options
        | {"previous": DATA_DIRECTORY / f"previous-{row_count}.gpkg"},
        "Along a network": base_options | network_options,
        "In depth": base_options | {"depth": "amount:m"},
        "Between edges": base_options | {"between": "edges"},
        "Scan, 99 simulations": {"cases": "category = 'fire'", "simulations": 99},
        "Outbreak, 99 simulations": base_options
        | {"time": "reported", "time_eps": "7d", "prospective": True, "simulations": 99},
        "The last 90 days": base_options | {"time": "reported", "last": "90d"},
        "Backtest": base_options | {"time": "reported", "backtest": "90d"},
        "Limit on width": base_options | {"max_diameter": f"{6 * eps:.0f}m"},
        "Tracks": base_options | {"time": "reported", "track": "category"},
        "HDBSCAN along a network": hdbscan_options | network_options,
        "PDF report": base_options | {"report": ".pdf"},
        "Web page": base_options | {"report": ".html"},
        "Suppressed web page": base_options | {"report": ".html", "suppress_below": 5},
    }


def run_in_python(source, report=None, suppress_below=None, **options):
    result = geodbscan.cluster(source, **options)
    result.write(OUTPUT_PATH, overwrite=True)
    if report:
        path = OUTPUT_PATH.with_suffix(report)
        result.write_report(path, suppress_below=suppress_below, overwrite=True)


def run_command(source, report=None, suppress_below=None, **options):
    flags = Settings(**options).to_arguments()
    flags += ["--report", OUTPUT_PATH.with_suffix(report)] if report else []
    flags += ["--suppress-below", suppress_below] if suppress_below else []
    run_process(GEODBSCAN_EXECUTABLE, "cluster", source, "-o", OUTPUT_PATH, "--overwrite", *flags)


def run_in_app(app: BenchmarkApp, source, report=None, suppress_below=None, **options):
    app.open_file(source, **options)
    app.export_result()
    if report:
        scene = app.window.workspace.canvas.build_scene()
        report_options = ReportOptions(suppress_below=suppress_below)
        save_report(scene, report_options, report, OUTPUT_PATH.with_suffix(report), Progress())


def main():
    app = BenchmarkApp()
    print_table_header(
        "Each feature, from GeoPackage to GeoPackage: seconds at 1,000 rows, and at 1M",
        "Feature",
        *["Python, warm", "Command", "App, warm"] * 2,
    )
    features_by_source = {}
    for row_count in (1000, MILLION):
        source = get_workload_file(".gpkg", row_count, seed=7)
        features = features_by_source[source] = build_feature_options(row_count)
        previous_path = features["Against a previous result"]["previous"]
        geodbscan.cluster(source, **features["Plain"]).write(previous_path, overwrite=True)
    for title in features:
        times = []
        for (source, features), rounds in zip(features_by_source.items(), (2, 1), strict=True):
            interfaces = run_in_python, run_command, partial(run_in_app, app)
            jobs = (partial(interface, source, **features[title]) for interface in interfaces)
            times += measure_best_times(*jobs, rounds=rounds)
        print_table_row(title, *times)
    os._exit(0)
