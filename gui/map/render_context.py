"""The map layer interface, with its input (`Scene`) and its output (`RenderContext`)."""

import contextlib
import functools
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from PySide6.QtGui import QImage, QPainter

from geodbscan.data.arrays import AnyArray, BoolArray, Float64Array
from geodbscan.project.display import DisplayOptions
from geodbscan.report.tables import ResultTables
from geodbscan.runtime import LastValueCache, Progress
from geodbscan.settings.basemaps import BasemapSource

from ..state.overlays import Overlay
from ..state.projected_points import ProjectedPoints
from ..state.results import MapResult
from ..state.shapes import ShapeArray
from ..theme import Theme
from .colors import LegendEntry
from .decorations import compute_decoration_rects
from .raster import DotStyle, PixelArray, StyleIndexArray, draw_points
from .vector import ShapeStyle, draw_shapes
from .viewport import ScreenRect, Viewport


class Scene(NamedTuple):
    """An immutable snapshot of everything that a frame shows."""

    projected: ProjectedPoints
    map_result: MapResult | None
    tables: ResultTables | None  # While None, outlines are skipped so as not to delay the colors.
    display: DisplayOptions
    selected_clusters: AnyArray  # The labels of the selected clusters.
    selected_rows: AnyArray  # The selected layer rows.
    theme: Theme
    overlays: tuple[Overlay, ...] = ()
    has_street_map: bool = False
    basemap: BasemapSource | None = None
    shows_point_types: bool = True  # A report's readers need not know of core and border points.


@dataclass
class RenderContext:
    """An image that map layers paint in order, with their legend entries and attributions."""

    view: Viewport
    image: QImage
    progress: Progress
    legend: list[LegendEntry] = field(default_factory=list)
    overlay_legend: list[LegendEntry] = field(default_factory=list)  # For overlays, topmost first.
    attributions: list[str] = field(default_factory=list)
    # Further labels must not overlap these.
    occupied_rects: list[ScreenRect] = field(default_factory=list)

    def draw_dots(
        self,
        x: Float64Array,
        y: Float64Array,
        style_indices: StyleIndexArray,
        dot_styles: Sequence[DotStyle],
    ) -> None:
        """Draw a dot at each map position. Style index `n` is `dot_styles[n - 1]`; 0 is hidden."""
        pixels = get_pixel_array(self.image)
        draw_points(x, y, style_indices, dot_styles, self.view, pixels, self.progress)

    def draw_shapes(
        self,
        shapes: ShapeArray,
        style_indices: StyleIndexArray | None,
        shape_styles: Sequence[ShapeStyle],
    ) -> None:
        """Draw `shapes`. Style index `n` is `shape_styles[n - 1]`; 0 is hidden.

        If `style_indices` is None, all shapes use the first style.
        """
        pixels = get_pixel_array(self.image)
        draw_shapes(shapes, style_indices, shape_styles, self.view, pixels, self.progress)

    @functools.cached_property
    def _decoration_rects(self) -> list[ScreenRect]:
        # Caching is safe: labels are drawn last, when the legend is complete.
        return compute_decoration_rects(self.view, self.legend + self.overlay_legend)

    def compute_free_mask(self, rects: Float64Array) -> BoolArray:
        """Compute which `rects` (4, n) are inside the view and overlap no label or decoration."""
        left, top, right, bottom = rects
        inside_mask = (
            (left >= 2)
            & (top >= 2)
            & (right <= self.view.width - 2)
            & (bottom <= self.view.height - 2)
        )
        obstacles = np.array([*self.occupied_rects, *self._decoration_rects]).T[:, :, None]
        overlap_mask = (
            (left < obstacles[2])
            & (right > obstacles[0])
            & (top < obstacles[3])
            & (bottom > obstacles[1])
        )
        free_mask: BoolArray = inside_mask & ~overlap_mask.any(axis=0)
        return free_mask


class MapLayer(ABC):
    """One visual element of the map. It has its renderer's lifetime and is used on one thread."""

    def __init__(self) -> None:
        self.cache = LastValueCache()

    @abstractmethod
    def paint(self, scene: Scene, context: RenderContext) -> None:
        """Paint this layer of `scene` onto `context.image`."""


def create_blank_image(view: Viewport) -> QImage:
    """Create a transparent image with the device size and pixel ratio of `view`."""
    image = QImage(*view.device_size, QImage.Format.Format_ARGB32_Premultiplied)
    image.setDevicePixelRatio(view.pixel_ratio)
    get_pixel_array(image).fill(0)
    return image


def get_pixel_array(image: QImage) -> PixelArray:
    """Get a writable (height, width) view of the memory of `image`."""
    return np.frombuffer(image.bits(), np.uint32).reshape(image.height(), image.width())


@contextlib.contextmanager
def open_painter(image: QImage) -> Iterator[QPainter]:
    """Open an antialiasing painter on `image`."""
    with QPainter(image) as painter:
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        yield painter


def warm_up_rendering(progress: Progress) -> None:
    """Compile or load the rasterization kernels by drawing a one-pixel image."""
    view = Viewport(0, 0, 1, 1, 1)
    zeros = np.zeros(1)
    context = RenderContext(view, create_blank_image(view), progress)
    context.draw_dots(zeros, zeros, np.ones(1, np.uint16), [DotStyle(1, "#000000", "#000000")])
    context.draw_shapes(
        ShapeArray.from_rings(zeros, zeros, np.arange(2), zeros, 1, True),
        None,
        [ShapeStyle("#000000")],
    )
