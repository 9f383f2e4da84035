"""The report as one web page, which holds all that it needs and makes no request."""

import base64
import hashlib
import math
import re
from collections.abc import Sequence
from importlib.resources import files
from typing import Any, NamedTuple

import jinja2
import numpy as np
from PySide6.QtCore import QBuffer
from PySide6.QtGui import QImage

from geodbscan.report.model import ReportModel
from geodbscan.report.news import format_zone_area
from geodbscan.report.value_format import format_length
from geodbscan.runtime import Progress
from geodbscan.settings.report_options import ReportOptions
from geodbscan_resources import RESOURCE_DIRECTORY

from ..map.colors import LegendEntry
from ..map.render_context import Scene
from ..map.viewport import Viewport, compute_ground_resolution, round_down_step
from ..state.projections import MapBounds
from .content import build_model, format_credits
from .maps import ReportMaps

MAX_TABLE_ROWS = 20_000

_WEB_DIRECTORY = RESOURCE_DIRECTORY / "web"
_BASE_PIXELS = 340  # The longer side of the first map's extent at zoom 0, which suits a phone.
# For each picture of that extent: its zoom, its side over the extent's, and its pixel ratio.
_OVERVIEW_LEVELS = (0, 2.0, 1.5), (0.5, 1.5, 1.25), (1.5, 1.2, 1.0)
_STREET_LEVEL = 2.25, 1.05, 1.0
_CLOSE_UP_SIZE = 520, 420
_CARD_SIZE = 320, 220  # The middle of the close-up.
_DISTRICT_SIZE = 640, 640
_JPEG_QUALITY = 80
_OUTLINE_STEPS = 160  # Across a cluster. Its vertices are rounded to these.


class _Picture(NamedTuple):
    view: Viewport
    data_url: str


class _WebMaps:
    """Pictures and outlines in the page's coordinates: the pixels of zoom 0, from its center."""

    def __init__(self, maps: ReportMaps, model: ReportModel) -> None:
        self._maps = maps
        self._model = model
        self.bounds = maps.compute_section_bounds(model.overview)
        self._base_view = maps.fit_view(
            self.bounds, Viewport(0, 0, 1, _BASE_PIXELS, _BASE_PIXELS), 0
        )
        self.legend: list[LegendEntry] = []

    def render_picture(self, view: Viewport) -> _Picture:
        image, self.legend = self._maps.render_backdrop(view, self._model.overview.ranking.labels)
        return _Picture(view, _encode_image(image))

    def render_overviews(self, has_streets: bool) -> list[_Picture]:
        west, south, east, north = self.bounds
        base_view = self._base_view
        pictures = []
        for zoom, factor, pixel_ratio in (*_OVERVIEW_LEVELS, *[_STREET_LEVEL] * has_streets):
            scale = base_view.scale / 2**zoom
            margin = (factor - 1) * _BASE_PIXELS * 2**zoom
            width, height = (round(span / scale + margin) for span in (east - west, north - south))
            if zoom < 1:  # It fills the first view, whose edges would otherwise cut names.
                width = height = round(factor * _BASE_PIXELS * 2**zoom)
            pictures.append(
                self.render_picture(
                    Viewport(base_view.x, base_view.y, scale, width, height, pixel_ratio)
                )
            )
        return pictures

    def render_close_up(self, label: int) -> _Picture:
        bounds = self._maps.compute_cluster_bounds([label])
        view = self._maps.fit_view(bounds, Viewport(0, 0, 1, *_CARD_SIZE, 1.25), 0.15)
        return self.render_picture(view._replace(width=_CLOSE_UP_SIZE[0], height=_CLOSE_UP_SIZE[1]))

    def to_page_bounds(self, bounds: MapBounds) -> list[float]:
        base_view = self._base_view
        center = [base_view.x, base_view.y] * 2
        return [(a - b) / base_view.scale for a, b in zip(bounds, center, strict=True)]

    def describe_picture(self, picture: _Picture) -> dict[str, Any]:
        zoom = math.log2(self._base_view.scale / picture.view.scale)
        return {
            "url": picture.data_url,
            "zoom": zoom,
            "bounds": self.to_page_bounds(picture.view.bounds),
        }

    @property
    def meters_per_unit(self) -> float:
        return compute_ground_resolution(self._base_view, self._maps.projection)

    def encode_cluster(self, label: int) -> list[Any]:
        """Encode a cluster as its center, the length of a step, and its rings in whole steps."""
        maps = self._maps
        base_view = self._base_view
        x, y = float(maps.x[label]), float(maps.y[label])
        west, south, east, north = maps.outlines.bounds[label].tolist()
        step = max(east - west, north - south) / _OUTLINE_STEPS
        rings = []
        if step > 0:  # NaN for an outline that this projection cannot draw.
            for ring_x, ring_y in maps.outlines.list_rings(label):
                vertices = np.rint(np.column_stack([ring_x - x, ring_y - y]) / step).astype(int)
                is_new = np.append((vertices[1:] != vertices[:-1]).any(axis=1), False)
                rings.append(vertices[is_new].ravel().tolist())
        center = [
            float(f"{value / base_view.scale:.10g}") for value in (x - base_view.x, y - base_view.y)
        ]
        return [*center, float(f"{step / base_view.scale:.5g}") if rings else 0, rings]

    def describe_close_up(self, label: int) -> dict[str, Any]:
        """Render a card's picture, and describe its outline and scale bar in its pixels."""
        picture = self.render_close_up(label)
        view = picture.view
        map_rings = self._maps.outlines.list_rings(label)
        rings = (np.column_stack(view.to_screen(*ring)).round(1) for ring in map_rings)
        projection = self._maps.projection
        resolution = compute_ground_resolution(view, projection)
        bar_length = round_down_step(80 * resolution)
        return self.describe_picture(picture) | {
            "path": " ".join(f"M{' '.join(map(str, ring.ravel().tolist()))}Z" for ring in rings),
            "bar_width": round(bar_length / resolution, 1),
            "bar_text": format_length(bar_length, projection.is_georeferenced),
        }


def render_web_page(scene: Scene, options: ReportOptions, progress: Progress) -> str:
    """Render the report of a `scene` with p-values and tables as HTML."""
    progress.begin_stage("Laying out the report")
    model = build_model(scene, options, progress, MAX_TABLE_ROWS)
    maps = ReportMaps(scene, model, options, False, progress)
    web_maps = _WebMaps(maps, model)
    close_ups = [web_maps.describe_close_up(card.label) for card in model.cards]
    district_bounds = [*map(maps.compute_section_bounds, model.districts)]
    district_views = (
        maps.fit_view(bounds, Viewport(0, 0, 1, *_DISTRICT_SIZE), 0.08)
        for bounds in district_bounds
    )
    pictures = [*map(web_maps.render_picture, district_views)]
    pictures[:0] = web_maps.render_overviews(bool(options.basemap))
    ranking = model.full_ranking
    row_indices = {label: index for index, label in enumerate(ranking.labels)}
    data = {
        "bounds": web_maps.to_page_bounds(web_maps.bounds),
        "metersPerUnit": web_maps.meters_per_unit if maps.projection.is_georeferenced else None,
        "listedCount": len(model.overview.ranking.labels),
        "rows": ranking.rows,
        "sortKeys": ranking.sort_keys,
        "titles": ranking.titles,
        "numbersAndNames": ranking.numbers_and_names,
        "colors": [maps.colors[label] for label in ranking.labels],
        "chanceRows": sorted(map(row_indices.__getitem__, model.chance_labels)),
        "geoLinks": _list_geo_links(model, maps, ranking.labels),
        "shapes": [*map(web_maps.encode_cluster, ranking.labels)],
        "districts": [
            {
                "summary": section.summary,
                "bounds": web_maps.to_page_bounds(bounds),
                "rows": [*map(row_indices.__getitem__, section.ranking.labels)],
            }
            for section, bounds in zip(model.districts, district_bounds, strict=True)
        ],
    }
    scripts = [_read_leaflet_file("leaflet.js"), (_WEB_DIRECTORY / "report.js").read_text("utf-8")]
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_WEB_DIRECTORY),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        undefined=jinja2.StrictUndefined,
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    return environment.get_template("report.html").render(
        model=model,
        data=data,
        row_indices=row_indices,
        close_ups=close_ups,
        close_up_size=_CLOSE_UP_SIZE,
        card_size=_CARD_SIZE,
        pictures=[*map(web_maps.describe_picture, pictures)],
        legend=web_maps.legend,
        map_credits=[credit for credit in maps.credits if credit != "Natural Earth"],
        credits=format_credits(model, maps.credits),
        backtest_area=model.backtest
        and format_zone_area(model.backtest.steps[-1].area_km2, maps.projection.is_georeferenced),
        styles=[
            _read_leaflet_file("leaflet.css"),
            (_WEB_DIRECTORY / "report.css").read_text("utf-8"),
        ],
        scripts=scripts,
        script_hashes=[
            base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
            for script in scripts
        ],
        leaflet_license=(_WEB_DIRECTORY / "leaflet-license.txt").read_text("utf-8"),
    )


def _list_geo_links(model: ReportModel, maps: ReportMaps, labels: Sequence[int]) -> list[str]:
    if not maps.projection.is_georeferenced:
        return []
    lon, lat = model.geography.x[list(labels)], model.geography.y[list(labels)]
    return [f"geo:{y:.5f},{x:.5f}" for x, y in zip(lon.tolist(), lat.tolist(), strict=True)]


def _read_leaflet_file(name: str) -> str:
    text = (files("xstatic.pkg.leaflet") / "data" / name).read_text("utf-8")
    return re.sub(r"//# sourceMappingURL=.*", "", text)


def _encode_image(image: QImage) -> str:
    buffer = QBuffer()
    buffer.open(QBuffer.OpenModeFlag.WriteOnly)
    image.save(buffer, "JPEG", _JPEG_QUALITY)  # type: ignore[call-overload]
    return f"data:image/jpeg;base64,{base64.b64encode(buffer.data().data()).decode()}"
