"""Benchmarks of the real window: slider latency and the longest stall of the GUI thread."""

import itertools
import os
import statistics
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
from PySide6.QtCore import QEventLoop, Qt, QTimer
from PySide6.QtWidgets import QApplication

import geodbscan
from geodbscan.settings import ReadOptions, Settings
from geodbscan.settings.edits import Cut
from geodbscan_gui.state.document import Document
from geodbscan_gui.state.jobs import EditRequest
from geodbscan_gui.state.preferences import Preferences
from geodbscan_gui.state.tasks import TaskRunner
from geodbscan_gui.window import MainWindow
from tests.benchmarks.timing import (
    DATA_DIRECTORY,
    MILLION,
    format_ratio,
    get_overlay_file,
    get_workload_file,
    measure_best_times,
    measure_seconds,
    print_table_header,
    print_table_row,
    run_process,
)


class BenchmarkApp:
    """The app's window, offscreen and with temporary preferences."""

    def __init__(self):
        os.environ["QT_QPA_PLATFORM"] = "offscreen"
        sys.setswitchinterval(0.001)  # As in the app's own launcher.
        self._application = QApplication([])
        self._preferences_directory = tempfile.TemporaryDirectory()
        self.window: MainWindow = MainWindow(Preferences(Path(self._preferences_directory.name)))
        self.document: Document = self.window.document
        self.window.setWindowState(Qt.WindowState.WindowNoState)
        self.window.resize(2130, 1450)
        self.window.show()
        self.window.finish_startup(None)
        self.wait_until(lambda: self.document.warmup_runner.is_idle)

    def wait_until(self, predicate):
        """Run the event loop until `predicate()`, and return the longest stall in seconds.

        A stall is the interval between two ticks of a 1 ms timer on the GUI thread.
        """
        loop = QEventLoop()
        timer = QTimer(interval=1, timerType=Qt.TimerType.PreciseTimer)
        tick_times = [time.perf_counter()]

        def _on_tick():
            tick_times.append(time.perf_counter())
            if predicate():
                loop.quit()

        timer.timeout.connect(_on_tick)
        timer.start()
        loop.exec()
        timer.stop()
        return max(b - a for a, b in itertools.pairwise(tick_times))

    def is_result_displayed(self):
        frame = self.window.workspace.canvas.frame
        return (
            not (self.document.read_runner.is_busy or self.document.cluster_runner.is_busy)
            and frame
            and frame.scene.map_result is self.document.map_result
        )

    def is_idle(self):
        return all(
            runner.is_idle
            for runner in (*self.document.runners, self.window.workspace.canvas.runner)
        )

    def open_file(self, path, **settings):
        self.document.open_files(path, ReadOptions(), Settings(**settings))
        return self.wait_until(self.is_idle)

    def export_result(self):
        self.window.workspace.export_controller.export_result(
            self.document.map_result.result, DATA_DIRECTORY / "from-app.gpkg"
        )
        return self.wait_until(self.is_idle)


def benchmark_slider_latency(app: BenchmarkApp):
    app.open_file(get_workload_file(".parquet"), eps="50m", min_samples=20)
    app.document.add_layers([get_overlay_file("lines")])
    canvas = app.window.workspace.canvas
    slider = app.window.workspace.dock_layout.settings_panel.radius_control.slider
    app.window.resize(
        app.window.width() + 1600 - canvas.width(), app.window.height() + 1000 - canvas.height()
    )
    app.wait_until(app.is_idle)
    print_table_header(
        f"From slider to colors, 1M points, {canvas.width()} × {canvas.height()}",
        "Move",
        "Median",
        "Engine alone",
        "Beyond the engine",
    )
    points = app.document.projected.prepared.points
    for title, is_dragging in (("Dragging", True), ("A single step", False)):
        slider.setSliderDown(is_dragging)
        total_times = []
        engine_times = []
        for step in (3, 3, 3, -5, -5, -5, 2, 2, 2):
            total_times.append(
                measure_seconds(
                    lambda step=step: (
                        slider.setValue(slider.value() + step),
                        app.wait_until(app.is_result_displayed),
                        canvas.repaint(),
                    )
                )
            )
            app.wait_until(
                lambda: (
                    app.is_idle() and app.window.workspace.dock_layout.radius_panel.runner.is_idle
                )
            )
            engine_times.append(
                measure_best_times(
                    partial(geodbscan.dbscan, points.x, points.y, app.document.settings.eps, 20),
                    rounds=2,
                )
            )
        total_median = statistics.median(total_times)
        engine_median = statistics.median(engine_times)
        print_table_row(title, total_median, engine_median, total_median - engine_median)


def benchmark_edits_and_saving(app: BenchmarkApp):
    """Time each action until it shows, on the largest clusters that are not yet edited."""
    app.window.resize(1920, 1080)
    app.open_file(get_workload_file(".gpkg"), eps="50m", min_samples=20)
    document = app.document
    projects = app.window.workspace.project_controller
    projects.path = DATA_DIRECTORY / "benchmark.geodbscan"

    def wait_until_idle():
        runners = app.window.findChildren(TaskRunner)
        timer = projects.autosave_timer
        app.wait_until(lambda: not timer.isActive() and all(runner.is_idle for runner in runners))

    def measure_edit(operation, cluster_count):
        store = document.result.store
        sizes = store.members.sizes * (~store.edits.edited_mask if store.edits else 1)
        labels = np.argsort(-sizes)[:cluster_count].tolist()
        cut = None
        if operation == "split":
            x = float(np.median(store.prepared.positions.x[store.members.get_points(labels[0])]))
            cut = Cut("line", (((x, -1.0), (x, 1.0)),))
        document.set_selection(clusters=labels)
        wait_until_idle()
        start_time = time.perf_counter()
        document.edit_clusters(EditRequest(operation, cut))
        app.wait_until(app.is_result_displayed)
        colors_time = time.perf_counter() - start_time
        app.wait_until(app.is_idle)
        return colors_time, time.perf_counter() - start_time

    def measure_saving():
        seconds = measure_seconds(lambda: (projects.save_project(), app.wait_until(app.is_idle)))
        return seconds, seconds

    print_table_header(
        "Edits and saving, 1M points", "Action", "Shows: median", "Slowest", "With tables: median"
    )
    for title, measure_action in (
        ("Save the project", measure_saving),
        ("Split the largest cluster", partial(measure_edit, "split", 1)),
        ("Merge the 2 largest", partial(measure_edit, "merge", 2)),
        ("Drop the largest", partial(measure_edit, "drop", 1)),
        ("Merge 20", partial(measure_edit, "merge", 20)),
    ):
        times = []
        for _ in range(5):
            wait_until_idle()
            times.append(measure_action())
        display_times, total_times = np.array(times).T
        print_table_row(
            title, np.median(display_times), display_times.max(), np.median(total_times)
        )


def benchmark_gui_stalls(app: BenchmarkApp):
    source = get_workload_file(".gpkg", 10 * MILLION)
    print_table_header(
        "The app with 10M points", "Step", "Takes", "Longest stall of the GUI thread"
    )
    tables = app.window.workspace.dock_layout.bottom_tabs

    def make_measured_step(action):
        return lambda: max(measure_seconds(action), app.wait_until(app.is_idle))

    for title, step in (
        ("Open, suggest, cluster, draw", lambda: app.open_file(source)),
        (
            "Change the radius",
            make_measured_step(lambda: app.document.update_settings(eps="12m", min_samples=20)),
        ),
        ("Zoom", make_measured_step(lambda: app.window.workspace.canvas.zoom_view(4))),
        (
            "Show the attribute table",
            make_measured_step(
                lambda: tables.setCurrentWidget(
                    app.window.workspace.dock_layout.attributes_panel.view
                )
            ),
        ),
        ("Export", app.export_result),
    ):
        start_time = time.perf_counter()
        longest_stall = step()
        print_table_row(title, time.perf_counter() - start_time, longest_stall)


def benchmark_new_radius(app: BenchmarkApp):
    """Time a typed radius until its colors show, on the layer that is open."""
    print_table_header("A new radius, 10M points", "eps (m)", "Colors", "Engine", "Against it")
    points = app.document.projected.prepared.points
    runners = app.window.findChildren(TaskRunner)

    def show_radius(eps):
        app.document.update_settings(eps=f"{eps}m")
        app.wait_until(app.is_result_displayed)

    for eps in (9, 15, 23):
        app.wait_until(lambda: all(runner.is_idle for runner in runners))
        engine_time = measure_best_times(
            partial(geodbscan.dbscan, points.x, points.y, eps, 20), rounds=2
        )
        colors_time = measure_seconds(partial(show_radius, eps))
        print_table_row(eps, colors_time, engine_time, format_ratio(colors_time, engine_time))


STARTUP_SCRIPT = """
import os
from geodbscan_gui import launch, window
window.MainWindow.finish_startup = lambda *_: os._exit(0)
launch.main()
"""


def main():
    app = BenchmarkApp()
    benchmark_slider_latency(app)
    benchmark_edits_and_saving(app)
    benchmark_gui_stalls(app)
    benchmark_new_radius(app)
    print_table_header("Starting", "What", "Time")
    print_table_row(
        "Until the window shows",
        measure_best_times(partial(run_process, sys.executable, "-c", STARTUP_SCRIPT)),
    )
    print_table_row(
        "`geodbscan --help`",
        measure_best_times(partial(run_process, sys.executable, "-m", "geodbscan", "--help")),
    )
    os._exit(0)
