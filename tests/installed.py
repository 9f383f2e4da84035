"""Smoke test of a clean installation. Run in an empty directory: python installed.py COMMAND..."""

import json
import subprocess
import sys
import time
import zipfile
from pathlib import Path

from PySide6.QtGui import QColor
from PySide6.QtNetwork import QSslSocket
from PySide6.QtWidgets import QApplication

import geodbscan
from geodbscan.runtime.startup import end_process
from geodbscan_gui.state.preferences import Preferences
from geodbscan_gui.window import MainWindow
from geodbscan_resources import SAMPLES

assert "site-packages" in Path(geodbscan.__file__).parts
SNOW_SAMPLE = SAMPLES["snow"]


def run_geodbscan(*arguments, command=sys.argv[1:]):
    return subprocess.check_output(
        [*command, *map(str, arguments)], stdin=subprocess.DEVNULL, encoding="utf-8"
    )


def count_clusters(source, output, *flags, command=sys.argv[1:]):
    stdout = run_geodbscan(
        "cluster",
        source,
        "-o",
        output,
        "--eps=30m",
        "--min-samples=10",
        "--json",
        *flags,
        command=command,
    )
    return json.loads(stdout)["clusters"]


# Together, these runs import every library that a format or an option needs.
assert (
    count_clusters(SNOW_SAMPLE.path, "snow é.gpkg", "--report=snow.pdf", "--table=table.xlsx") == 6
)
assert count_clusters(SNOW_SAMPLE.path, "streets.kmz", "--network", SNOW_SAMPLE.layers[0]) == 7
for name in ("snow.parquet", "snow.geojson", "snow.csv", "snow.xlsx"):
    assert count_clusters("snow é.gpkg", name, "--where=Count is not null") == 6
    assert (
        count_clusters(name, "again.gpkg", "--overwrite", *["--layer=Points"] * ("xlsx" in name))
        == 6
    )
Path("many.csv").write_text("lon;lat;lieu\n" + "2,35;48,85;café de l'été\n" * 30_000, "cp1252")
assert count_clusters("many.csv", "many.geojson") == 1  # Uses the worker process.

run_geodbscan("qgis-plugin", "-o", "plugin.zip")
with zipfile.ZipFile("plugin.zip") as plugin:
    plugin_command = json.loads(plugin.read("geodbscan_qgis/installation.json"))["command"]
assert count_clusters(SNOW_SAMPLE.path, "plugin.gpkg", command=plugin_command) == 6


def get_sample_frame(window: MainWindow, sample_name):
    """Return the canvas's frame if it shows the result of that sample, or else None."""
    frame = window.workspace.canvas.frame if window.document.layer else None
    if not (frame and frame.scene.tables):
        return None
    paths = frame.scene.projected.prepared.layer.paths
    return frame if paths == (SAMPLES[sample_name].path,) else None


application = QApplication([])
window = MainWindow(Preferences(Path.cwd()))
window.show()
for name in ("rings", "snow", "earthquakes"):
    window.welcome_page.sample_buttons[name].click()
    deadline = time.monotonic() + 120
    while (frame := get_sample_frame(window, name)) is None:
        assert time.monotonic() < deadline, f"Sample {name!r} was not drawn within 120 s"
        application.processEvents()
        time.sleep(0.01)
basemap_colors = {
    frame.background.image.pixel(x, frame.background.image.height() // 2)
    for x in range(frame.background.image.width())
}
assert {
    QColor(window.document.theme.sea).rgb(),
    QColor(window.document.theme.land).rgb(),
} <= basemap_colors
assert QSslSocket.availableBackends()  # The street map needs TLS.
assert not window.windowIcon().pixmap(32).isNull()
assert not window.menus.actions["Open"].icon().isNull()
print(f"The installation works on Python {sys.version.split()[0]}.", flush=True)
end_process(0)
