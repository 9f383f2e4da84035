"""What both formats of a report start from: its model, built for a scene."""

from collections.abc import Iterable

from geodbscan import __version__
from geodbscan.errors import DataError
from geodbscan.formatting import mention_option
from geodbscan.read.basemaps.loading import load_basemap
from geodbscan.read.basemaps.street_map import StreetMap
from geodbscan.report.context import ReportContext
from geodbscan.report.model import ReportModel, build_report_model
from geodbscan.runtime import Progress
from geodbscan.settings.report_options import ReportOptions

from ..map.render_context import Scene


def build_model(
    scene: Scene, options: ReportOptions, progress: Progress, max_table_rows: int = 0
) -> ReportModel:
    """Build the model of a `scene` with p-values and tables, and check its basemap."""
    assert scene.map_result
    assert scene.tables
    result = scene.map_result.result
    street_layers = [overlay.layer for overlay in scene.overlays]
    if options.basemap:
        if not scene.projected.projection.is_georeferenced:
            raise DataError(
                f"{mention_option('basemap')} needs a place on Earth, and {result.layer.name} has "
                f"no CRS: name it with {mention_option('crs')}."
            )
        if isinstance(basemap := load_basemap(options.basemap, progress), StreetMap):
            street_layers.append(basemap.roads)
    context = ReportContext(result, scene.tables, options, street_layers, progress)
    return build_report_model(context, max_table_rows)


def format_credits(model: ReportModel, map_credits: Iterable[str]) -> str:
    sources = (
        "Land from Natural Earth" if credit == "Natural Earth" else credit for credit in map_credits
    )
    return (
        ". ".join(dict.fromkeys([f"Made with geodbscan {__version__}", *sources, *model.credits]))
        + "."
    )
