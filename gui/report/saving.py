"""Saving of a report in the format of its file name."""

from pathlib import Path

from geodbscan.runtime import Progress
from geodbscan.settings.report_options import ReportOptions

from ..map.render_context import Scene


def save_report(
    scene: Scene, options: ReportOptions, suffix: str, path: Path, progress: Progress
) -> None:
    """Save the report of a `scene` with p-values and tables, in the format of `suffix`."""
    if suffix == ".html":
        from .web_page import render_web_page

        path.write_text(render_web_page(scene, options, progress), "utf-8", "replace", newline="\n")
    else:
        from .briefing import ReportLayout

        ReportLayout(scene, options, progress).pages.save(path, suffix == ".png", progress)
