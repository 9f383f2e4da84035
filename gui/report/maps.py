"""The maps of a report: what each shows, and the picture under its clusters."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from PySide6.QtGui import QImage, QPainter

from geodbscan.data.arrays import Float64Array
from geodbscan.project.display import COLOR_BY_CLUSTER, COLOR_BY_POINT_TYPE
from geodbscan.report.model import ReportModel, ReportSection
from geodbscan.runtime import LastValueCache, Progress
from geodbscan.settings.report_options import ReportOptions

from ..map.colors import LegendEntry, compute_cluster_color_mapping
from ..map.layers.controls import ControlDots
from ..map.layers.gone_clusters import GoneClusterOutlines
from ..map.layers.heatmap import Heatmap, paint_density
from ..map.layers.moves import MoveLines
from ..map.layers.outlines import project_outlines
from ..map.layers.overlays import OverlayLabels, OverlaysAbove, OverlaysBelow
from ..map.layers.points import PointDots
from ..map.layers.roads import ClusterRoads
from ..map.layers.towns import TownNames
from ..map.raster import DotStyle
from ..map.render_context import MapLayer, RenderContext, Scene
from ..map.renderer import MapRenderer
from ..map.vector import ShapeStyle, apply_opacity
from ..map.viewport import ScreenRect, Viewport
from ..state.projections import WORLD_WIDTH, MapBounds
from ..state.results import MapResult
from ..theme import LIGHT_THEME

_CONTEXT_COLOR = "#6b7785"
_CONTEXT_OPACITIES = 0.1, 0.2, 0.34
_DENSITY_RAMP = "#aab2bd", "#59626f"
_DISTRICT_QUANTILES = 0.005, 0.995  # A few rows always carry the wrong district.


class Backdrop(NamedTuple):
    image: QImage  # Opaque, since PDF viewers give translucent edges a gray fringe.
    legend: list[LegendEntry]


class _DensityShade(MapLayer):
    def paint(self, scene: Scene, context: RenderContext) -> None:
        # Wide and faint, so that it shows no single row and hides no street.
        paint_density(scene, context, _DENSITY_RAMP, 0.2 if scene.basemap else 0.4, cell_pixels=4)
        swatch = DotStyle(5, _DENSITY_RAMP[0], _DENSITY_RAMP[0])
        context.legend.append(LegendEntry("Density of all points", (swatch,)))


class ReportMaps:
    """With `shows_rows`, a backdrop has the points, and otherwise their density.

    Under disclosure control it has neither: no layer that draws from the rows is used.
    """

    def __init__(
        self,
        scene: Scene,
        model: ReportModel,
        options: ReportOptions,
        shows_rows: bool,
        progress: Progress,
    ) -> None:
        assert scene.map_result
        self._model = model
        self._extent = options.extent
        self._progress = progress
        self.projection = scene.projected.projection
        self.credits: dict[str, None] = {}
        geography = model.geography
        self.outlines = project_outlines(geography.rings, geography.is_global, self.projection)
        self.x, self.y = self.projection.project_points(geography.x, geography.y)
        self._map_result: MapResult = scene.map_result
        display = scene.display
        if display.color_by == COLOR_BY_POINT_TYPE or geography.context_cells:
            display = display._replace(color_by=COLOR_BY_CLUSTER)
        color_indices, colors, _ = compute_cluster_color_mapping(
            replace(scene.map_result, nonsignificant_mask=None), display, LIGHT_THEME, progress
        )
        self.colors: list[str] = np.array(colors)[color_indices].tolist()
        no_selection = np.empty(0, np.int64)
        self._scene = scene._replace(
            selected_clusters=no_selection,
            selected_rows=no_selection,
            display=display,
            theme=LIGHT_THEME,
            has_street_map=False,
            basemap=options.basemap,
            shows_point_types=False,
        )
        self._scene_cache = LastValueCache()
        self.data_bounds = scene.projected.bounds
        row_layers: Sequence[type[MapLayer]] = (_DensityShade, GoneClusterOutlines)
        if shows_rows:
            row_layers = (
                ControlDots,
                Heatmap,
                ClusterRoads,
                PointDots,
                MoveLines,
                GoneClusterOutlines,
            )
        if cells := geography.context_cells:
            row_layers = ()
            self._context_shapes = project_outlines(
                cells.rings, np.zeros(len(cells.classes), bool), self.projection
            )
            self._hide_rows()
        self._renderer = MapRenderer(
            (OverlaysBelow, *row_layers, OverlaysAbove, OverlayLabels, TownNames)
        )

    def _hide_rows(self) -> None:
        """Remove from the scene and its extent all that comes from single rows."""
        row_files = {*self._map_result.result.layer.files}
        if previous := self._map_result.result.settings.previous:
            row_files.add(previous.path.absolute())
        overlays = tuple(
            overlay for overlay in self._scene.overlays if not row_files & {*overlay.layer.paths}
        )
        self._scene = self._scene._replace(map_result=None, tables=None, overlays=overlays)
        boxes = np.concatenate([self._context_shapes.bounds, self.outlines.bounds])
        self.data_bounds = _unite_boxes(boxes) or (-1, -1, 1, 1)

    def compute_cluster_bounds(self, labels: Sequence[int]) -> MapBounds:
        """Compute the box around the clusters `labels`, or around the data if there is none."""
        indices = list(labels)
        centers = np.column_stack([self.x[indices], self.y[indices]] * 2)
        return (
            _unite_boxes(np.concatenate([self.outlines.bounds[indices], centers]))
            or self.data_bounds
        )

    def compute_section_bounds(self, section: ReportSection) -> MapBounds:
        cluster_bounds = self.compute_cluster_bounds(section.ranking.labels)
        if section.points is not None:
            projected = self._map_result.projected
            positions = np.column_stack([projected.x[section.points], projected.y[section.points]])
            box = np.quantile(positions, _DISTRICT_QUANTILES, axis=0).ravel()
            return _unite_boxes(np.array([box, cluster_bounds])) or cluster_bounds
        if section is not self._model.overview or self._extent == "clusters":
            west, south, east, north = cluster_bounds
            margin = max(0.1 * max(east - west, north - south), self._compute_min_span(south))
            return west - margin, south - margin, east + margin, north + margin
        if self._extent == "data":
            return _unite_boxes(np.array([self.data_bounds, cluster_bounds])) or cluster_bounds
        west, south, east, north = map(float, self._extent.split(","))
        east += 360 * (east < west and self.projection.is_georeferenced)
        x, y = np.meshgrid(np.linspace(west, east, 9), np.linspace(south, north, 9))
        x, y = self.projection.project_path(x.ravel(), y.ravel(), self.data_bounds[0])
        return x.min(), y.min(), min(x.max(), x.min() + WORLD_WIDTH), y.max()

    def _compute_min_span(self, y: float) -> float:
        """Compute the least extent of a map: three times the radius, or a few streets."""
        scale_factor = float(np.max(self.projection.compute_scale_factor(np.array([y]))))
        min_span = 3 * (self._map_result.store.ground_eps or 0)
        if self._scene.basemap:
            min_span = max(min_span, 150)
        return scale_factor * min_span or self._map_result.projected.min_span

    def fit_view(self, bounds: MapBounds, view: Viewport, margin: float) -> Viewport:
        return view.fit_bounds(bounds, self._compute_min_span(bounds[1]), margin)

    def render_backdrop(
        self, view: Viewport, labels: Sequence[int], occupied_rects: Sequence[ScreenRect] = ()
    ) -> Backdrop:
        """Render all but the outlines and labels. Only the clusters `labels` have their colors."""
        scene = self._scene
        if scene.map_result:
            scene = self._scene_cache.get_or_compute(
                "scene", lambda: self._list_clusters(labels), labels
            )
        frame = self._renderer.render_frame(scene, view, self._progress, occupied_rects)
        background, foreground = frame.background, frame.foreground
        self.credits |= dict.fromkeys(background.attributions)
        context = replace(background, image=background.image.copy())
        legend = [entry for entry in foreground.legend if entry.text != "Could be chance"]
        legend += foreground.overlay_legend
        if cells := self._model.geography.context_cells:
            styles = [
                ShapeStyle(None, fill_color=apply_opacity(_CONTEXT_COLOR, opacity))
                for opacity in _CONTEXT_OPACITIES
            ]
            context.draw_shapes(self._context_shapes, (cells.classes + 1).astype(np.uint16), styles)
            swatch = DotStyle(5, "#c9ced4", "#c9ced4")
            legend.insert(0, LegendEntry("Where the data lies, darker if more", (swatch,)))
        image = context.image.convertToFormat(QImage.Format.Format_RGB32)
        with QPainter(image) as painter:
            painter.drawImage(0, 0, foreground.image)
        return Backdrop(image, [*map(self._reword_entry, legend)])

    def _list_clusters(self, labels: Sequence[int]) -> Scene:
        visible_mask = np.isin(np.arange(len(self.colors)), labels)
        cache = self._map_result.cache if visible_mask.all() else LastValueCache()
        return self._scene._replace(
            map_result=replace(self._map_result, visible_mask=visible_mask, cache=cache)
        )

    def _reword_entry(self, entry: LegendEntry) -> LegendEntry:
        text = {
            "In a cluster": "Points in a listed cluster",
            "Noise": "Other points",
            "Noise and lower ranks": "Other points",
            "Other cases": "Other points",
            "Fewer to more points": "Darker where there are more",
            "Density of all points": "Density of all points",
        }.get(entry.text)
        return entry._replace(text=self._model.noun.replace_points(text)) if text else entry


def _unite_boxes(boxes: Float64Array) -> MapBounds | None:
    """Compute the bounds of `boxes` (n, 4), of which those with NaN are ignored."""
    boxes = boxes[np.isfinite(boxes).all(axis=1)]
    if not len(boxes):
        return None
    west, south = boxes[:, :2].min(axis=0).tolist()
    east, north = boxes[:, 2:].max(axis=0).tolist()
    return west, south, east, north
