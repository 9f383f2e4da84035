"""Project files, and `geodbscan run`. Never regenerate tests/stored."""

import json
import os
import shutil
from pathlib import Path

import pandas as pd
import pytest
from typer.testing import CliRunner

import geodbscan
from geodbscan.cli.commands import app
from geodbscan.errors import DataError
from geodbscan.project import schema
from geodbscan.project.display import DisplayOptions
from geodbscan.project.files import Project, find_outside_paths, read_project, write_project
from geodbscan.project.state import MapView, OverlayState, ProjectState
from geodbscan.settings import ReadOptions, Settings
from geodbscan.settings.report_options import ReportOptions
from tests.factories import SNOW_PATH

STORED_DIRECTORY = Path(__file__).parent / "stored"


@pytest.fixture
def project_path(tmp_path):
    """A copy of the stored project: four groups of six sightings, with three edits."""
    directory = tmp_path / "job"
    shutil.copytree(STORED_DIRECTORY / "project-1", directory, copy_function=shutil.copyfile)
    return directory / "roosts.geodbscan"


def run_project(*arguments):
    return CliRunner().invoke(app, ["run", *map(str, arguments)], catch_exceptions=False)


def change_project(path, **changes):
    path.write_text(json.dumps(json.loads(path.read_bytes()) | changes))


def test_each_format_version_has_stored_project():
    names = {path.name for path in STORED_DIRECTORY.glob("project-*")}
    assert names == {f"project-{version + 1}" for version in range(schema.FORMAT_VERSION)}


def test_version_1_project_keeps_its_null_model_and_publishing_options(project_path):
    state = read_project(project_path.with_name("published.geodbscan")).state
    assert state.settings == Settings(
        cases="count > 1", method="scan", independent_rows=True, time="seen", last="90d"
    )
    assert state.report == ReportOptions(
        noun=("goose", "geese"), suppress_below=3, pages_by="count", extent="3.9,51.9,4.1,52.1",
        basemap="https://tiles.example/{z}/{x}/{y}.png", report_column=["size"],
        card_attribute=["count"],
    )  # fmt: skip


def test_version_1_project_opens_whole(project_path):
    directory = project_path.parent
    districts = directory / "layers" / "districts.geojson"
    edits = [
        "merge 4,52 4.01,52",
        "drop 4.02,52 within 35",
        "split 4.03,52 line 4.03015,51.9 4.03015,52.1",
    ]
    settings = Settings(
        eps="20m", min_samples=2, weight="count", time="seen", hours="0-4", top=3, method="dbscan",
        name_from=districts, name_column="district", name_at="4,52=Roost ü", edit=edits,
        metric="haversine", border="first", outline="concave", rank_by="weight_sum",
    )  # fmt: skip
    display = DisplayOptions(
        show_noise=False, point_size=2, color_by="\0size", size_by="count",
        toggled_columns={"count"}, toggled_table_columns={"core_count"},
    )  # fmt: skip
    state = read_project(project_path).state
    assert state == ProjectState(
        (directory / "sightings.csv",),
        ReadOptions(where="count > 0", within=districts),
        settings,
        display,
        (OverlayState(districts, ReadOptions(), "#a0522d", "district", False, True),),
        ReportOptions(title="Roosts", note="Survey of 2024", paper="letter"),
    )
    assert state.view == MapView(4.01, 52, 5)


def test_paths_and_samples_survive_round_trip(tmp_path):
    network = f"{tmp_path / 'ü #1' / 'roads.gpkg'}|layername=a/b"
    state = ProjectState((SNOW_PATH,), ReadOptions(), Settings(network=network))
    write_project(Project(state, {}), tmp_path / "a.geodbscan")
    values = json.loads((tmp_path / "a.geodbscan").read_bytes())
    assert values["settings"] == {"network": "ü #1/roads.gpkg|layername=a/b"}
    assert read_project(tmp_path / "a.geodbscan").state == state
    assert find_outside_paths(state.list_paths(), tmp_path / "a.geodbscan") == []


def test_run_writes_all_rows_and_the_top_in_table_and_report(project_path, tmp_path, qapp):
    change_project(
        project_path, settings=json.loads(project_path.read_bytes())["settings"] | {"top": 2}
    )
    outputs = (
        "-o",
        tmp_path / "a.gpkg",
        "--table",
        tmp_path / "a.csv",
        "--report",
        tmp_path / "a.pdf",
    )
    invocation = run_project(project_path, *outputs)
    assert invocation.exit_code == 0, invocation.stderr
    assert "has changed" not in invocation.stderr
    result = geodbscan.load(tmp_path / "a.gpkg")
    assert result.points["cluster_id"].tolist() == [0] * 10 + [-1] * 5 + [4, 4, 3, 3, 3]
    assert pd.read_csv(tmp_path / "a.csv")["name"].tolist()[:1] == ["Roost ü"]
    assert len(pd.read_csv(tmp_path / "a.csv")) == 2
    assert "Roosts".encode("utf-16-be") in (tmp_path / "a.pdf").read_bytes()


def test_run_takes_new_data_and_compares(project_path, tmp_path):
    assert run_project(project_path, "-o", tmp_path / "a.gpkg").exit_code == 0
    old_path = project_path.with_name("sightings.csv")
    rows = pd.read_csv(old_path)
    rows.assign(lat=rows["lat"] + 2e-5).to_csv(tmp_path / "next.csv", index=False)
    old_path.unlink()
    arguments = "-o", tmp_path / "b.gpkg", "--previous", tmp_path / "a.gpkg", "--json"
    invocation = run_project(project_path, *arguments)
    assert (invocation.exit_code, "sightings.csv, which is missing" in invocation.stderr) == (
        1,
        True,
    )
    invocation = run_project(project_path, tmp_path / "next.csv", *arguments)
    summary = json.loads(invocation.stdout)
    assert (summary["clusters"], summary["changes"]["continued"]) == (3, 3)
    assert any("hours 0-4), and dropped 4 rows" in notice for notice in summary["notices"])


def test_run_names_a_changed_file(project_path, tmp_path):
    with project_path.with_name("sightings.csv").open("a") as file:
        file.write("4.0,52.0,1,2024-05-01 01:00\n")
    assert (
        "sightings.csv has changed" in run_project(project_path, "-o", tmp_path / "a.gpkg").stderr
    )


@pytest.mark.parametrize(
    "changes",
    [
        {"inputs": ["../private.csv"]},
        {"inputs": ["layers/../../private.csv"]},
        {"inputs": ["$SAMPLES/../__init__.py"]},
        {"inputs": ["link.csv"]},
        {"inputs": ["layers"]},
        {"settings": {"name_from": "../private.csv|layername=a"}},
        {"reading": {"within": "../private.csv"}},
        {"layers": [{"path": "../private.csv", "color": "#000000"}]},
    ],
)
def test_run_refuses_to_read_outside_the_directory(project_path, tmp_path, changes):
    private_path = shutil.copy(project_path.with_name("sightings.csv"), tmp_path / "private.csv")
    if changes.get("inputs") in (["link.csv"], ["layers"]):
        if os.name == "nt":
            pytest.skip("Links need privileges")
        project_path.with_name("link.csv").symlink_to(private_path)
        (project_path.parent / "layers" / "link.csv").symlink_to(private_path)
    change_project(project_path, **changes)
    invocation = run_project(
        project_path, "-o", tmp_path / "a.gpkg", "--report", tmp_path / "a.pdf"
    )
    assert (invocation.exit_code, "--allow-outside" in invocation.stderr) == (1, True)
    assert not (tmp_path / "a.gpkg").exists()


def test_allow_outside_permits_it(project_path, tmp_path):
    shutil.move(project_path.with_name("sightings.csv"), tmp_path)
    change_project(project_path, inputs=[str(tmp_path / "sightings.csv")])
    assert run_project(project_path, "-o", tmp_path / "a.gpkg", "--allow-outside").exit_code == 0


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"geodbscan_project": 2, "added_later": 1}, "newer geodbscan"),
        ({"inputs": []}, "inputs"),
        ({"inputs": ["a\0"]}, "inputs"),
        ({"setings": {}}, "setings"),
        ({"settings": {"esp": "5m"}}, "Did you mean 'eps'"),
        ({"settings": {"eps": "far"}}, "eps"),
        ({"settings": {"network": 5}}, "network"),
        ({"settings": {"edit": "merge"}}, "edit"),
        ({"style": {"hidden": ["all"]}}, "part of the map"),
        ({"style": {"point_size": 1e9}}, "point_size"),
        ({"view": {"x": 0, "y": float("nan"), "scale": 1}}, "view"),
        ({"layers": [{"path": "a", "color": "red; x"}]}, "color"),
    ],
)
def test_damaged_project_is_refused_with_its_cause(project_path, changes, message):
    change_project(project_path, **changes)
    with pytest.raises(DataError, match=message):
        read_project(project_path)


@pytest.mark.parametrize(
    "content", [b"", b"[]", b"\xff\xfe\xfd", b'{"inputs": ["a', b"[" * 100_000]
)
def test_file_that_is_no_project_is_refused(tmp_path, content):
    (tmp_path / "a.geodbscan").write_bytes(content)
    with pytest.raises(DataError, match="is no geodbscan project"):
        read_project(tmp_path / "a.geodbscan")
