"""State that geodbscan shares with its host process, and with later processes."""

import os
import shutil
import subprocess
import sys
import warnings
from pathlib import Path

import pytest

from geodbscan.data.gdal import prepare_gdal_path
from geodbscan_resources import RESOURCE_DIRECTORY


@pytest.mark.parametrize("host_enters_first", [False, True])
def test_warning_filters_are_restored_when_contexts_overlap(host_enters_first):
    """Reproduce the call order of a writer thread that overlaps with Numba's compiler."""
    expected = list(warnings.filters)
    contexts = [prepare_gdal_path(Path("a.gpkg")), warnings.catch_warnings()]
    if host_enters_first:
        contexts.reverse()
    for context in contexts:
        context.__enter__()
    for context in contexts:
        context.__exit__(None, None, None)
    assert warnings.filters == expected


def test_proj_makes_no_request_with_network_enabled(tmp_path, recording_server):
    code = (
        "import numpy, pyproj, geodbscan, tests.factories\n"
        "x = 530_000 + numpy.arange(100_000) % 5\n"
        "points = tests.factories.make_point_frame(x, 0 * x + 180_000, 27700)\n"
        "print(len(geodbscan.cluster(points, eps=9).clusters), pyproj.network.is_network_enabled())"
    )
    environment = os.environ | {
        "PROJ_NETWORK": "ON",
        "PROJ_NETWORK_ENDPOINT": recording_server.url,
        "PROJ_USER_WRITABLE_DIRECTORY": str(tmp_path),
    }
    completed = subprocess.run([sys.executable, "-c", code], env=environment, capture_output=True)
    assert (completed.stdout.split(), recording_server.requests) == ([b"1", b"True"], [])


def test_kernel_cache_invalidated_by_imported_helper_or_constant(tmp_path):
    def write_module(name, text):
        (tmp_path / f"{name}.py").write_text(f"from geodbscan.engine.jit import *\n{text}")

    def run_kernel():
        code = "import main; print(main.is_cached(main.compute), main.compute())"
        command = [sys.executable, "-B", "-c", code]
        return subprocess.check_output(command, cwd=tmp_path, text=True).strip()

    helper_template = (
        "from constants import BASE\n@inline_kernel\ndef get_value(): return BASE + {}"
    )
    write_module("constants", "BASE = 10")
    write_module("helpers", helper_template.format(1))
    write_module(
        "main", "from helpers import get_value\n@kernel\ndef compute(): return get_value()"
    )
    assert [run_kernel(), run_kernel()] == ["False 11", "True 11"]
    write_module("constants", "BASE = 20")
    assert run_kernel() == "False 21"
    write_module("helpers", helper_template.format(2))
    assert run_kernel() == "False 22"


def test_qgis_plugin_imports_on_python_3_9(tmp_path):
    interpreter = shutil.which("python3.9")
    environment = os.environ | {"PYENV_VERSION": "3.9"}
    if not interpreter or subprocess.run([interpreter, "-V"], env=environment).returncode:
        pytest.skip("Python 3.9 is not installed")
    plugin_directory = shutil.copytree(
        RESOURCE_DIRECTORY / "qgis_plugin", tmp_path / "plugin", copy_function=shutil.copyfile
    )
    (plugin_directory / "installation.json").write_text("{}")
    code = (
        "import sys, unittest.mock\n"
        "for name in ('qgis', 'qgis.core', 'qgis.PyQt', 'qgis.PyQt.QtGui'):\n"
        "    sys.modules[name] = unittest.mock.MagicMock()\n"
        "import plugin\n"
        "print(type(plugin.classFactory(None)).__name__)"
    )
    output = subprocess.check_output([interpreter, "-c", code], cwd=tmp_path, env=environment)
    assert output.strip() == b"Plugin"
