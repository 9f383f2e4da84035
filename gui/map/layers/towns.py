"""Town names from the gazetteer."""

import functools

import numpy as np
from PySide6.QtGui import QFont

from geodbscan.data.arrays import Float64Array
from geodbscan.data.gazetteer import load_gazetteer

from ...state.projections import MapProjection
from ...theme import derive_font
from ..label_placement import paint_labels, truncate_label
from ..render_context import MapLayer, RenderContext, Scene
from ..street_names import MAX_STREET_NAME_RESOLUTION
from ..viewport import compute_ground_resolution
from .cluster_coverage import count_covered_cells

_SQUARE_PIXELS_PER_LABEL = 22_000
_MAX_CANDIDATE_COUNT = 250
_MIN_METERS_PER_PIXEL = 1.5  # A town's position is accurate to only about 100 m.


class TownNames(MapLayer):
    """Town labels in descending order of population, up to a fixed label density."""

    def paint(self, scene: Scene, context: RenderContext) -> None:
        projection = scene.projected.projection
        view = context.view
        is_enabled = (
            scene.display.show_towns and projection.is_georeferenced and not scene.has_street_map
        )
        min_resolution = MAX_STREET_NAME_RESOLUTION if scene.basemap else _MIN_METERS_PER_PIXEL
        if not is_enabled or compute_ground_resolution(view, projection) < min_resolution:
            return
        gazetteer = load_gazetteer()
        x, y = view.to_screen(*_project_towns(projection))
        in_view_mask = (x > 0) & (x < view.width) & (y > 0) & (y < view.height)
        towns = np.flatnonzero(in_view_mask)[:_MAX_CANDIDATE_COUNT]
        if not len(towns):
            return
        # The threshold is relative to the largest town in view, so that only a few are bold.
        populations = gazetteer.populations[towns]
        major_mask = populations > max(populations[0] / 4, 100_000)
        minor_font = derive_font(QFont(), 0.85)
        major_font = derive_font(QFont(), 0.92, bold=True)
        fonts = (major_font if is_major else minor_font for is_major in major_mask.tolist())
        names = map(truncate_label, gazetteer.names.take(towns).to_pylist())
        count_overlaps = None
        if scene.map_result and scene.tables and len(scene.map_result.color_indices):
            count_overlaps = functools.partial(
                count_covered_cells, map_result=scene.map_result, context=context
            )
        painted_count = paint_labels(
            context,
            zip(x[towns], y[towns], names, fonts, strict=True),
            scene.theme.muted_text,
            scene.theme.land,
            anchor_offset=0,
            padding=12,
            max_count=max(view.width * view.height // _SQUARE_PIXELS_PER_LABEL, 3),
            count_overlaps=count_overlaps,
        )
        if painted_count:
            context.attributions.append("GeoNames")


@functools.lru_cache(maxsize=1)
def _project_towns(projection: MapProjection) -> tuple[Float64Array, Float64Array]:
    gazetteer = load_gazetteer()
    return projection.project_points(gazetteer.lon, gazetteer.lat)
