"""Benchmark of a full redraw at 1600 by 1000 pixels, against QGIS and datashader."""

import itertools
import os
from pathlib import Path

import datashader
import numpy as np
import pandas as pd
from datashader import transfer_functions
from PySide6.QtCore import QPointF
from PySide6.QtGui import QGuiApplication

from geodbscan.data.palette import CLUSTER_COLORS, NOISE_COLOR
from geodbscan.project.display import DisplayOptions
from geodbscan.report.tables import build_result_tables
from geodbscan.runtime import Progress
from geodbscan.settings import Settings
from geodbscan_gui.map.render_context import Scene
from geodbscan_gui.map.renderer import MapRenderer
from geodbscan_gui.map.viewport import Viewport
from geodbscan_gui.state import jobs
from geodbscan_gui.state.overlays import add_overlay_layers
from geodbscan_gui.theme import LIGHT_THEME
from tests.benchmarks.timing import (
    DATA_DIRECTORY,
    MILLION,
    QGIS_LAUNCHER,
    format_ratio,
    get_overlay_file,
    get_workload_file,
    measure_best_times,
    print_table_header,
    print_table_row,
    run_process,
)
from tests.factories import read_input


def prepare_redraw(row_count, eps, *overlay_paths):
    """Cluster the city workload, and return the map result, the viewport and a redraw function.

    A redraw includes land, outlines and labels. Only projected shapes are cached between frames.
    """
    settings = Settings(eps=eps, min_samples=20)
    progress = Progress()
    empty_selection = np.empty(0, int)
    opened_layer = jobs.open_layer(
        read_input(get_workload_file(".parquet", row_count)), settings, False, progress
    )
    map_result = jobs.run_clustering(
        opened_layer.pipeline, settings, opened_layer.projected, None, False, None, progress
    )
    overlays = add_overlay_layers((), [*map(read_input, overlay_paths)])
    tables = build_result_tables(map_result.result, progress)
    scene = Scene(
        map_result.projected,
        map_result,
        tables,
        DisplayOptions(),
        empty_selection,
        empty_selection,
        LIGHT_THEME,
        overlays,
    )
    view = Viewport(0, 0, 1, 1600, 1000).fit_bounds(map_result.projected.bounds, 1, margin=0)
    pan_offsets = itertools.count()
    return (
        map_result,
        view,
        lambda: MapRenderer().render_frame(
            scene, view.pan_by_offset(QPointF(next(pan_offsets), 0)), progress
        ),
    )


def compare_with_qgis(title, row_count, eps, *overlay_paths):
    map_result, _, redraw = prepare_redraw(row_count, eps, *overlay_paths)
    map_result.result.write(DATA_DIRECTORY / "drawn.gpkg", overwrite=True)
    script = Path(__file__).with_name("qgis_drawing.py")
    peer_time = float(
        run_process(
            QGIS_LAUNCHER, "python", script, DATA_DIRECTORY / "drawn.gpkg", *overlay_paths
        ).split()[-1]
    )
    geodbscan_time = measure_best_times(redraw, rounds=10)
    print_table_row(
        title, geodbscan_time, "QGIS", peer_time, format_ratio(peer_time, geodbscan_time)
    )


def main():
    os.environ["QT_QPA_PLATFORM"] = "offscreen"
    _application = QGuiApplication([])
    print_table_header(
        "A full redraw at 1600 × 1000", "Points", "geodbscan", "Peer", "Its time", "Speed-up"
    )
    compare_with_qgis("1M", MILLION, 50)
    for geometry_type in ("lines", "polygons"):
        for row_count, eps in ((10_000, 400), (MILLION, 50)):
            compare_with_qgis(
                f"{row_count:,}, over 100,000 {geometry_type}",
                row_count,
                eps,
                get_overlay_file(geometry_type),
            )

    map_result, view, redraw = prepare_redraw(10 * MILLION, 15)
    colors = pd.Categorical(np.append(map_result.color_indices, -1)[map_result.labels])
    frame = pd.DataFrame(
        {"x": map_result.projected.x, "y": map_result.projected.y, "color": colors}
    )
    canvas = datashader.Canvas(1600, 1000, view.bounds[::2], view.bounds[1::2])

    def render_with_datashader():
        counts = canvas.points(frame, "x", "y", datashader.count_cat("color"))
        transfer_functions.spread(
            transfer_functions.shade(counts, color_key=[NOISE_COLOR, *CLUSTER_COLORS])
        )

    geodbscan_time, peer_time = measure_best_times(redraw, render_with_datashader)
    print_table_row(
        "10M", geodbscan_time, "datashader", peer_time, format_ratio(peer_time, geodbscan_time)
    )
