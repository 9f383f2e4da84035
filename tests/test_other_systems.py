"""Tests of Windows and macOS behavior that run on any operating system."""

import json
import plistlib
import shutil
import subprocess
import sys

import psutil

from geodbscan.read.limits import get_available_memory
from geodbscan_gui.files import qgis
from tests.factories import SNOW_PATH, read_input


def count_rows(directory, *arguments):
    command = [sys.executable, "-m", "geodbscan", "info", "--json", *arguments]
    return json.loads(subprocess.check_output(command, cwd=directory))["rows"]


def test_brackets_are_literal_and_asterisk_is_a_wildcard(tmp_path):
    for row_count, name in enumerate(("data1.csv", "data[1].csv", "data[1]b.csv"), 1):
        (tmp_path / name).write_text("lon,lat\n" + "1,2\n" * row_count)
    assert count_rows(tmp_path, "data[1].csv") == 2
    assert count_rows(tmp_path, "data[1]*.csv") == 5
    assert count_rows(tmp_path, ".", "--layer", "*") == 6


def test_shapefile_sidecar_names_are_case_insensitive(tmp_path):
    for name in ("Deaths.shp", "DEATHS.SHX", "deaths.dbf", "deaths.Prj"):
        shutil.copy(SNOW_PATH.with_suffix(name[-4:].lower()), tmp_path / name)
    for name in ("Deaths.shp", "deaths.dbf"):
        layer = read_input(tmp_path / name)
        assert (layer.attributes, layer.crs) == (
            read_input(SNOW_PATH).attributes,
            read_input(SNOW_PATH).crs,
        )


def test_free_memory_without_swap_counters(monkeypatch):
    def raise_counter_error():
        raise RuntimeError("PdhAddEnglishCounterW failed")

    monkeypatch.setattr(psutil, "swap_memory", raise_counter_error)
    assert 0 < get_available_memory() <= psutil.virtual_memory().total


def test_find_qgis_selects_newest_macos_bundle(tmp_path, monkeypatch):
    for name in ("QGIS-LTR", "QGIS-final-4_0_0"):
        contents = tmp_path / f"{name}.app" / "Contents"
        contents.mkdir(parents=True)
        (contents / "Info.plist").write_bytes(plistlib.dumps({"CFBundleExecutable": name}))
    monkeypatch.setattr(qgis, "_MACOS_APPLICATIONS_DIRECTORY", tmp_path)
    monkeypatch.setattr(shutil, "which", lambda _: None)
    monkeypatch.setenv("PROGRAMFILES", str(tmp_path))
    assert qgis.find_qgis() == str(contents / "MacOS" / "QGIS-final-4_0_0")
