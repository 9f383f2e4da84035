"""A report for the command line and for Python, with no window."""

import contextlib
import sys
from collections.abc import Iterator, Sequence

import numpy as np
from PySide6.QtGui import QGuiApplication

from geodbscan.data.layer import Layer
from geodbscan.project.display import DisplayOptions
from geodbscan.project.state import ProjectState
from geodbscan.result import Result
from geodbscan.runtime import Progress
from geodbscan.settings.report_options import ReportOptions
from geodbscan.write.output_file import AtomicOutputFile

from ..map.render_context import Scene
from ..state import jobs
from ..state.overlays import Overlay, add_overlay_layers
from ..state.projected_points import ProjectedPoints
from ..theme import LIGHT_THEME
from .saving import save_report

_DISTRICT_COLOR = "#aeb5be"


def write_report(
    result: Result,
    target: AtomicOutputFile,
    options: ReportOptions,
    layers: Sequence[Layer],
    project: ProjectState | None,
    progress: Progress,
) -> None:
    scene = build_scene(result, layers, project, progress)
    with _ensure_application(), target.stage_replacement() as path:
        save_report(scene, options, target.suffix, path, progress)


def build_scene(
    result: Result, layers: Sequence[Layer], project: ProjectState | None, progress: Progress
) -> Scene:
    no_selection = np.empty(0, np.int64)
    projected = ProjectedPoints.from_prepared_points(result.store.prepared, progress)
    map_result = jobs.build_map_result(result, projected, None, progress)
    map_result, tables = jobs.run_significance_test(map_result, progress)
    overlays = add_overlay_layers(
        (), jobs.add_reference_layer(layers, result.store.input, progress)
    )
    districts = result.store.name_layer
    if (
        districts
        and districts.has_polygons
        and all(districts.layer.paths != layer.paths for layer in layers)
    ):
        # Without labels, since a district's number would pass for a rank.
        overlays = (Overlay(districts.layer, _DISTRICT_COLOR), *overlays)
    display = DisplayOptions()
    if project:
        overlays = jobs.read_overlays(project.overlays, result.layer, progress)
        display = project.display.reset_missing_columns(result.layer.attributes.column_names)
        display = display.reset_unavailable_columns(map_result.style_columns)
    return Scene(
        projected,
        map_result,
        tables,
        display,
        no_selection,
        no_selection,
        LIGHT_THEME,
        overlays,
    )


@contextlib.contextmanager
def _ensure_application() -> Iterator[None]:
    """Create a temporary `QGuiApplication` if none exists, since Qt needs one for fonts."""
    if QGuiApplication.instance():
        yield
        return
    # Elsewhere the native platform needs no display, and only it finds the system's fonts.
    application = QGuiApplication(
        ["", "-platform", "offscreen"] if sys.platform == "linux" else [""]
    )
    try:
        yield
    finally:
        application.shutdown()
