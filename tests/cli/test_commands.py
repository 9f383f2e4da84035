import json
import os
import shlex
import subprocess
import sys

import numpy as np
import pandas as pd
import pyogrio
import pytest
from sklearn.cluster import DBSCAN

import geodbscan
from geodbscan.settings import ReadOptions, Settings, code_generation
from tests import reference
from tests.factories import EARTHQUAKES_PATH, RINGS_PATH, SNOW_PATH, read_input, write_geojson


def read_labels(path):
    return pyogrio.read_dataframe(path, layer="points").cluster_id


@pytest.mark.parametrize(
    ("source", "eps", "min_samples", "weight", "expected_counts"),
    [
        (EARTHQUAKES_PATH, 100_000, 5, None, (16, 155)),
        (SNOW_PATH, 30, 10, None, (6, 98)),
        (SNOW_PATH, 30, 10, "Count", (4, 98)),
    ],
)
def test_cluster_command_matches_api_and_sklearn(
    run_command, source, eps, min_samples, weight, expected_counts
):
    flags = [
        "--eps",
        f"{eps}m",
        "--min-samples",
        min_samples,
        *(["--weight", weight] if weight else []),
    ]
    completed = run_command("cluster", source, "-o", "out.gpkg", "--json", *flags)
    summary = json.loads(completed.stdout)
    assert (
        summary["clusters"],
        summary["noise"],
        summary["skipped"],
        summary["eps"],
        summary["notices"],
    ) == (*expected_counts, 0, eps, [])
    points = geodbscan.cluster(source, eps=eps, min_samples=min_samples, weight=weight).points
    radians = np.radians(points.to_crs(4326).get_coordinates()[["y", "x"]])
    model = DBSCAN(eps / reference.EARTH_RADIUS, min_samples=min_samples, metric="haversine")
    expected = model.fit_predict(radians, sample_weight=weight and points[weight])
    assert list(read_labels("out.gpkg")) == list(points.cluster_id) == list(expected)


def test_notices_and_hints_go_to_stderr(run_command):
    completed = run_command("cluster", SNOW_PATH, "-o", "out.csv")
    assert completed.stdout.startswith("324 rows: ")
    assert "Note: Using a suggested radius" in completed.stderr
    assert (
        "Hint: All points are noise"
        in run_command("cluster", SNOW_PATH, "-o", "noise.csv", "--eps", "1ft").stderr
    )


def test_suggest_matches_cluster_defaults(run_command):
    suggestion = json.loads(run_command("suggest", SNOW_PATH, "--json").stdout)
    summary = json.loads(run_command("cluster", SNOW_PATH, "-o", "out.gpkg", "--json").stdout)
    assert [suggestion[key] for key in ("eps", "min_samples", "clusters")] == [
        summary[key] for key in ("eps", "min_samples", "clusters")
    ]
    assert suggestion["hotspots"]["eps"] < suggestion["regions"]["eps"]
    assert "--min-samples 12" in run_command("suggest", SNOW_PATH, "--min-samples", 12).stdout


def test_info_reports_rows_columns_and_crs(run_command):
    summary = json.loads(run_command("info", SNOW_PATH, "--json").stdout)
    assert (summary["rows"], summary["columns"]) == (324, {"Id": "integer", "Count": "integer"})
    assert "EPSG:3857" in summary["crs"]
    completed = run_command("info", RINGS_PATH)
    assert (completed.exit_code, "1,500" in completed.stdout, "--crs" in completed.stderr) == (
        0,
        True,
        True,
    )


@pytest.mark.parametrize(
    ("arguments", "exit_code", "message"),
    [
        (["missing.shp"], 1, "There is no file"),
        ([RINGS_PATH], 1, "--metric planar"),
        ([SNOW_PATH, "--eps", "5 parsecs"], 2, "--eps: '5 parsecs' is not a distance"),
        ([SNOW_PATH, "--eps", "1,5km"], 2, "decimal point"),
        ([SNOW_PATH, "--min-samples", "0"], 2, "from 1 up"),
        ([SNOW_PATH, "--weight", "deaths"], 2, "The choices are: Id, Count"),
        ([SNOW_PATH, "--time-eps", "2h"], 2, "--time-eps needs --time"),
        ([SNOW_PATH, "--time", "Id", "--time-eps", "2m"], 2, "not a time gap"),
        ([SNOW_PATH, "--method", "hdbscan", "--eps", "5"], 2, "--eps does not apply"),
        ([SNOW_PATH, "--method", "hdbscan", "--weight", "Count"], 2, "--weight does not apply"),
        ([SNOW_PATH, "--summarize", "Count"], 2, "COLUMN:STATISTIC"),
        ([EARTHQUAKES_PATH, "--summarize", "place:mean"], 2, "does not hold numbers"),
        ([SNOW_PATH, "--rank-by", "nothing"], 2, "--rank-by"),
        ([SNOW_PATH, "--x", "Id"], 2, "together"),
        ([SNOW_PATH, "--crs", "EPSG:0"], 2, "unknown"),
        ([SNOW_PATH, "--table", "table.ods"], 2, "must end in .csv"),
    ],
)
def test_invalid_arguments_print_one_line_and_write_no_file(
    run_command, tmp_path, arguments, exit_code, message
):
    completed = run_command("cluster", *arguments, "-o", "out.gpkg")
    (line,) = [line for line in completed.stderr.splitlines() if not line.startswith("Compiling")]
    assert (completed.exit_code, completed.stdout) == (exit_code, "")
    assert message in line
    assert not list(tmp_path.iterdir())


def test_info_escapes_terminal_control_characters(run_command, tmp_path):
    completed = run_command("info", write_geojson(tmp_path / "a.geojson", [{"\x1b[2Jname": 1}]))
    assert "\\x1b[2Jname" in completed.stdout


def test_info_escapes_unencodable_characters(tmp_path):
    path = write_geojson(tmp_path / "站点.geojson", [{"名": 1}])
    command = [sys.executable, "-m", "geodbscan", "info", path]
    assert b"\\u540d" in subprocess.check_output(
        command, env=os.environ | {"PYTHONIOENCODING": "cp1252"}
    )


@pytest.mark.parametrize("arguments", [["--help"], ["cluster", "--help"]])
def test_help_skips_heavy_imports(arguments):
    command = [sys.executable, "-X", "importtime", "-m", "geodbscan", *arguments]
    completed = subprocess.run(command, capture_output=True, text=True, check=True)
    imported_modules = {line.rpartition("|")[2].strip() for line in completed.stderr.splitlines()}
    assert "typer" in imported_modules
    assert not imported_modules & {"numba", "numpy", "pandas", "pyarrow", "pyogrio"}


def test_help_lists_every_option_flag(run_command):
    help_text = run_command("cluster", "--help").stdout
    assert [
        option.flag
        for option in (*Settings.list_options(), *ReadOptions.list_options())
        if option.flag[:12] not in help_text
    ] == []


def test_generated_command_and_code_reproduce_result(run_command, tmp_path):
    source = tmp_path / "it's $(here).geojson"
    source.write_bytes(EARTHQUAKES_PATH.read_bytes())
    result = geodbscan.cluster(
        source, where="-mag < -1 AND \"type\" <> 'it''s'", group="net", time="time", time_eps="2d",
        border="nearest", summarize=["mag:max", "place:mode"], outlier_scores=True,
    )  # fmt: skip
    recipe_arguments = [source], result.layer.options, result.settings
    assert (
        run_command(
            *shlex.split(code_generation.generate_command(*recipe_arguments, powershell=False))[1:]
        ).exit_code
        == 0
    )
    assert list(read_labels(code_generation.get_default_output_path(source))) == list(
        result.points.cluster_id
    )
    assert (
        read_input(code_generation.get_default_output_path(source)).result_metadata.settings
        == result.settings.to_full_dict()
    )
    namespace = {}
    exec(code_generation.generate_python_code(*recipe_arguments), namespace)
    pd.testing.assert_frame_equal(namespace["result"].points, result.points)
    assert "it''s $(here).geojson'" in code_generation.generate_command(
        *recipe_arguments, powershell=True
    )


def test_misspelled_keyword_suggests_correction():
    with pytest.raises(geodbscan.SettingError, match="Did you mean 'min_samples'"):
        geodbscan.cluster(SNOW_PATH, min_sample=3)
