"""A search of all that is in the published files for any member's position or attributes."""

import base64
import re
import zipfile
import zlib

import numpy as np
import pypdf
import pytest
from PySide6.QtGui import QImage

import geodbscan
from tests.factories import SPHERE, make_point_frame, offsets_to_lonlat
from tests.report.models import extract_page_texts

CASE_COUNT = 60
OPTIONS = {"cases": "kind = 'case'", "time": "onset", "period": "week", "simulations": 99}


def make_patients(shift_meters=0.0):
    """Make a cluster of 4 cases, one of 30, other cases, and controls."""
    rng = np.random.default_rng(5)
    offsets = rng.uniform(-4000, 4000, (2, 1500))
    offsets[:, :4] = rng.normal(0, 8, (2, 4)) + 2500
    offsets[:, 4:34] = rng.normal(0, 150, (2, 30)) - 1000
    offsets[:, :CASE_COUNT] += shift_meters
    numbers = np.arange(1500)
    return make_point_frame(
        *offsets_to_lonlat(-2.63, 53.65, *offsets),
        kind=np.where(numbers < CASE_COUNT, "case", "control"),
        patient=[f"Zq{number}patient" for number in numbers],
        job=np.where(numbers % 11, "clerk", "falconer"),
        income=numbers + 731_000.25,
        onset=np.datetime64("2023-01-02T07:41") + rng.integers(0, 300, 1500) * 1440,
    )


def read_all_text(path):
    """Read a file's bytes, and all that is compressed or embedded in it."""
    content = path.read_bytes()
    parts = [content]
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            parts += [archive.read(name) for name in archive.namelist()]
    elif path.suffix == ".pdf":
        parts.append(str([pypdf.PdfReader(path).metadata, extract_page_texts(path)]).encode())
        streams = re.findall(rb"(?s)/FlateDecode[^>]*>>\s*stream\r?\n(.*?)endstream", content)
        parts += [zlib.decompressobj().decompress(stream) for stream in streams]
    parts += map(base64.b64decode, re.findall(rb"base64,([\w+/=]+)", content))
    return b"\n".join(parts).decode("latin-1")


def find_leaks(text, rows):
    cases = rows[:CASE_COUNT]
    values = ["falconer", *cases.patient, *cases.onset.dt.strftime("%Y-%m-%d")]
    values += [f"{income:{style}}" for income in cases.income for style in (".2f", ",.0f")]
    leaks = [value for value in values if value in text]
    pairs = re.findall(r"(-2\.\d{3,})\D{1,60}?(53\.\d{3,})", text)
    pairs += [pair[::-1] for pair in re.findall(r"(53\.\d{3,})\D{1,60}?(-2\.\d{3,})", text)]
    for lon, lat in {*pairs}:
        origin = np.full(CASE_COUNT, float(lon)), np.full(CASE_COUNT, float(lat))
        if SPHERE.inv(*origin, cases.geometry.x.values, cases.geometry.y.values)[2].min() < 10:
            leaks.append((lon, lat))
    return leaks


@pytest.mark.parametrize(
    ("output", "extra_flag", "name"),
    [
        ("a.gpkg", "--report", "a.pdf"),
        ("a.gpkg", "--report", "a.html"),
        ("a.gpkg", "--table", "a.csv"),
        ("a.gpkg", "--table", "a.xlsx"),
        ("a.kmz", None, "a.kmz"),
    ],
)
def test_no_member_is_in_published_file(qapp, run_command, tmp_path, output, extra_flag, name):
    rows = make_patients()
    rows.to_file(tmp_path / "patients.gpkg")
    flags = [f"--{option}={value}" for option, value in OPTIONS.items()]
    flags += ["--summarize=income:max", "--summarize=patient:mode", "--overwrite"]
    flags += [extra_flag, name] if extra_flag else []
    is_report = extra_flag == "--report"
    flags += ["--card-attribute=job", "--card-attribute=patient"] * is_report

    def write_and_search(*threshold_flags):
        outcome = run_command("cluster", "patients.gpkg", "-o", output, *flags, *threshold_flags)
        assert outcome.exit_code == 0, outcome.output
        text = read_all_text(tmp_path / name)
        return text, find_leaks(text, rows)

    text, leaks = write_and_search(*["--suppress-below=5"] * (not is_report))
    assert leaks == []
    assert "fewer than 5" in text
    if output == "a.gpkg":
        assert len(geodbscan.load(tmp_path / output).points) == len(rows)
    assert write_and_search("--suppress-below=0")[1], "the search finds nothing in any file"


def test_pictures_do_not_depend_on_positions_within_cells(qapp, tmp_path):
    def render_page(shift_meters, **options):
        rows = make_patients()
        moved_rows = make_patients(shift_meters)
        rows.loc[:3, "geometry"] = moved_rows.geometry[:4]
        path = tmp_path / "a.png"
        result = geodbscan.cluster(rows, eps=60, min_samples=4, where="kind = 'case'")
        result.write_report(path, overwrite=True, extent="clusters", **options)
        return QImage(str(path))

    assert render_page(0, suppress_below=5) == render_page(12, suppress_below=5)
    assert render_page(0) != render_page(12)
