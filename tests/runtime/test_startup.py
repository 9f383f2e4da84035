"""Startup of the CLI and the app through their entry points, in subprocesses."""

import os
import subprocess
import sys

import pytest

import geodbscan
from tests.factories import EARTHQUAKES_PATH, SNOW_PATH

# Runs at exit, since the CLI and the app both exit through `end_process`.
EXIT_HOOK_SCRIPT = """
import sys
from geodbscan.runtime import startup
original_exit = startup.end_process
def report_imports_and_exit(status):
    print("loaded:", *sorted(sys.modules.keys() & {"geopandas", "pandas", "scipy"}))
    import geopandas, pyarrow, scipy.spatial
    print("rows:", len(pyarrow.table({"a": [1, 2]}).to_pandas()), flush=True)
    original_exit(status)
startup.end_process = report_imports_and_exit
"""

APP_SCRIPT = """
from PySide6.QtCore import QTimer
from geodbscan_gui import launch, window
original_start = window.MainWindow.finish_startup
def start_and_poll(self, path):
    def poll_result():
        document = self.document
        frame = self.document.layer and self.workspace.canvas.frame
        if frame and frame.scene.tables:
            document.set_selection(clusters=[0])
            if self.workspace.dock_layout.details_panel.profile.statistics:
                print("clusters:", document.map_result.summary["clusters"])
                self.close()
    QTimer(self, interval=200, timeout=poll_result).start()
    original_start(self, path)
window.MainWindow.finish_startup = start_and_poll
def exit_with_traceback(self, error):
    sys.__excepthook__(None, error, None)
    original_exit(9)
window.MainWindow.report_bug = exit_with_traceback
launch.main()
"""


def run_script(script, *arguments, **environment):
    command = [sys.executable, "-c", EXIT_HOOK_SCRIPT + script, *arguments]
    completed = subprocess.run(
        command, capture_output=True, text=True, timeout=240, env=os.environ | environment
    )
    assert completed.returncode == 0, completed.stderr
    return completed.stdout.splitlines()


@pytest.mark.parametrize("options", [[], ["--where", "mag > 1", "--time", "time", "--top", "3"]])
def test_cli_defers_heavy_imports(tmp_path, options):
    script = "from geodbscan.cli import main; main()"
    output_lines = run_script(
        script, "cluster", EARTHQUAKES_PATH, "-o", tmp_path / "a.gpkg", *options
    )
    assert output_lines[-2:] == ["loaded:", "rows: 2"]


@pytest.mark.skipif(sys.platform != "linux", reason="Elsewhere it would use the real preferences")
def test_app_launch_displays_result(tmp_path):
    output_lines = run_script(APP_SCRIPT, SNOW_PATH, XDG_CONFIG_HOME=str(tmp_path))
    expected = geodbscan.cluster(SNOW_PATH).summary()["clusters"]
    assert output_lines == [f"clusters: {expected}", "loaded:", "rows: 2"]
