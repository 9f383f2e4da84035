"""Compiling ahead of time, and clustering before the grid's kernels are compiled."""

import ast
import itertools
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import geodbscan
from geodbscan.neighbors import straight
from geodbscan_resources import SAMPLES

ROOT = Path(__file__).parents[2]
SCRIPT = """
from geodbscan.engine import jit
from geodbscan_gui import precompile
precompile.main()
print(*(item.__name__ for item in jit._KERNELS if item.signatures))
"""


@pytest.mark.timeout(900)
def test_precompilation_runs_every_kernel():
    process = subprocess.run([sys.executable, "-c", SCRIPT], capture_output=True, text=True)
    assert process.returncode == 0, process.stderr
    sources = [*(ROOT / "geodbscan").rglob("*.py"), *(ROOT / "gui").rglob("*.py")]
    functions = [
        node
        for path in sources
        for node in ast.parse(path.read_text("utf-8")).body
        if isinstance(node, ast.FunctionDef) and node.decorator_list
    ]
    decorators = {node: ast.unparse(node.decorator_list[0]) for node in functions}
    # A cached kernel loads without the kernels that it calls.
    callee_names = {
        child.id
        for node in functions
        for child in ast.walk(node)
        if decorators[node].endswith("kernel") and isinstance(child, ast.Name)
    }
    expected = {node.name for node in functions if decorators[node] == "kernel"} - callee_names
    assert len(expected) > 60
    assert expected - set(process.stdout.split()) == set()


@pytest.mark.parametrize("options", [{}, {"border": "first", "eps": "25m", "weight": "Count"}])
def test_result_does_not_depend_on_whether_the_grid_is_compiled(monkeypatch, options):
    monkeypatch.setattr(straight, "is_grid_compiled", lambda: True)
    expected = geodbscan.cluster(SAMPLES["snow"].path, **options)
    monkeypatch.setattr(straight, "is_grid_compiled", lambda: False)
    monkeypatch.setattr(straight, "_GENERIC_CALL_COUNTER", itertools.count())
    monkeypatch.delattr("geodbscan.engine.dbscan.build_grid")
    monkeypatch.delattr("geodbscan.engine.cluster_assignment.build_grid")
    actual = geodbscan.cluster(SAMPLES["snow"].path, **options)
    assert actual.summary() == expected.summary()
    np.testing.assert_array_equal(actual.store.labels, expected.store.labels)
