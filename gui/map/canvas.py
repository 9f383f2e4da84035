"""The map widget. It transforms the previous frame immediately while a worker renders the next."""

import contextlib
import functools
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from PySide6.QtCore import QEvent, QPointF, QRectF, Qt, Signal
from PySide6.QtGui import QColor, QPainter, QPaintEvent, QResizeEvent, QShowEvent
from PySide6.QtWidgets import QMenu, QWidget

from geodbscan.project.state import MapView
from geodbscan.settings.basemaps import TileServer

from ..state.document import Document
from ..state.projected_points import ProjectedPoints, compute_map_bounds, estimate_count_in_bounds
from ..state.projections import WORLD_WIDTH, MapBounds, MercatorProjection, PolarProjection
from ..state.tasks import TaskRunner
from .decorations import paint_text_box
from .editing_tools import LassoTool, SplitTool
from .gestures import GestureHandler
from .render_context import Scene
from .renderer import Frame, MapRenderer, paint_frame
from .tiles import TileLoader
from .tools import IdentifyTool, MeasureTool, PanTool
from .viewport import Viewport

_CURSOR_MARGIN_PIXELS = 60


class MapCanvas(QWidget):
    """The interactive map of a document."""

    coordinates_changed = Signal(str)  # The formatted coordinates under the cursor.

    def __init__(self, document: Document, cache_directory: Path) -> None:
        super().__init__(mouseTracking=True, focusPolicy=Qt.FocusPolicy.StrongFocus)
        self.setAccessibleName("Map")
        self.setAccessibleDescription(
            "Arrow keys pan, plus and minus zoom, and Enter clicks at the center."
        )
        self.setAttribute(Qt.WidgetAttribute.WA_OpaquePaintEvent)
        self.setMinimumSize(320, 200)
        self.view = Viewport(0, 0, 1, 1, 1)
        self.frame: Frame | None = None
        self.runner = TaskRunner(self)
        self.tile_loader = TileLoader(self, cache_directory)
        tool_classes = {
            "pan": PanTool,
            "identify": IdentifyTool,
            "measure": MeasureTool,
            "lasso": LassoTool,
            "split": SplitTool,
        }
        self.tools = {name: tool_class(self, document) for name, tool_class in tool_classes.items()}
        self._document = document
        self._renderer = MapRenderer()
        self._projected: ProjectedPoints | None = None
        self._street_map_server: TileServer | None = None
        self._fit_on_resize = True  # Until the user pans or zooms.
        self._cursor_position: QPointF | None = None
        self._gestures = GestureHandler(self)
        self._gestures.panned.connect(self.pan_view)
        self._gestures.zoomed.connect(self.zoom_view)
        self._gestures.cursor_moved.connect(self.set_cursor_position)
        self._gestures.clicked.connect(
            lambda position, is_additive: self.tool.handle_click(self.view, position, is_additive)
        )
        self._gestures.right_clicked.connect(
            lambda position: self.tool.handle_right_click(self.view, position)
        )
        self._gestures.dragged.connect(lambda position: self.tool.handle_drag(self.view, position))
        self.context_menu = QMenu(self)
        for tool in self.tools.values():
            tool.menu_requested.connect(self._show_context_menu)
            tool.finished.connect(lambda: self.set_tool(self._lasting_tool_name))
        self.set_tool("pan")
        document.view_requested.connect(self._show_map_view)
        self.tile_loader.tile_loaded.connect(self.update)
        document.zoom_requested.connect(self._zoom_to_selection)
        for signal in (
            document.result_changed,
            document.tables_changed,
            document.selection_changed,
            document.display_changed,
            document.theme_changed,
            document.overlays_changed,
            document.report_options_changed,
        ):
            signal.connect(self._on_document_changed)

    def set_tool(self, name: str) -> None:
        """Activate the tool `name`: a key of `tools`. "split" lasts for one cut."""
        if name == "split":
            self.setFocus()
        else:
            self._lasting_tool_name = name
        self.tool = self.tools[name]
        self._gestures.tool = self.tool
        self.setCursor(self.tool.cursor)
        self.update()

    def set_tile_server(self, server: TileServer | None) -> None:
        """Show the street map from `server`, or hide it if `server` is None."""
        self._street_map_server = server
        self._update_tile_server()

    def _update_tile_server(self) -> None:
        """Take the server that is the project's basemap, or else that of the street map."""
        basemap = self._document.report_options.basemap
        server = basemap if isinstance(basemap, TileServer) else self._street_map_server
        if server != self.tile_loader.server:
            self.tile_loader.set_server(server)
            self.set_view(self.view)

    def set_view(self, view: Viewport) -> None:
        """Show the center and scale of `view`, at the widget's size and pixel ratio."""
        self.view = view._replace(
            width=self.width(), height=self.height(), pixel_ratio=self.devicePixelRatioF()
        )
        self.tile_loader.set_view(self.view if self.active_tile_loader else None)
        self.update()
        self._request_frame()

    def zoom_to_all(self) -> None:
        """Fit the viewport to all points, and refit it on each resize until the user moves it."""
        self._fit_on_resize = True
        self._document.view = None
        if self._projected:
            resized_view = self.view._replace(width=self.width(), height=self.height())
            self.set_view(resized_view.fit_bounds(self._projected.bounds, self._projected.min_span))

    def pan_view(self, offset: QPointF) -> None:
        """Shift the map by `offset` logical pixels."""
        self._navigate_to_view(self.view.pan_by_offset(offset))

    def set_cursor_position(self, position: QPointF | None) -> None:
        """Record the cursor `position`, which is None when the cursor leaves the map."""
        self._cursor_position = position
        if self._projected and position is not None:
            self.coordinates_changed.emit(
                self._projected.projection.format_position(*self.view.to_map(position))
            )
        self.update()

    def zoom_view(self, factor: float, anchor: QPointF | None = None) -> None:
        """Magnify the map by `factor` around the pixel `anchor`, by default the center."""
        if projected := self._projected:
            max_scale = (
                WORLD_WIDTH / 300
                if projected.projection.is_georeferenced
                else projected.min_span * 100
            )
            min_scale = max(projected.min_span * 1e-6, 1e-13 * max(map(abs, projected.bounds)))
            scale = min(max(self.view.scale / factor, min_scale), max_scale)
            self._navigate_to_view(
                self.view.zoom_to_scale(scale, anchor or QRectF(self.rect()).center())
            )

    def compute_extent(self) -> MapBounds:
        """Compute the box around the view, in degrees if the layer has a CRS."""
        assert self._document.projected
        projection = self._document.projected.projection
        west, south, east, north = self.view.bounds
        x, y = np.meshgrid(np.linspace(west, east, 9), np.linspace(south, north, 9))
        x, y = np.transpose([*map(projection.unproject_point, x.ravel(), y.ravel(), strict=True)])
        if isinstance(projection, PolarProjection):
            return x.min(), y.min(), x.max(), y.max()
        if projection.is_georeferenced and east - west >= WORLD_WIDTH:
            return -180, y.min(), 180, y.max()
        return x[0], y.min(), x[-1], y.max()

    def build_scene(self) -> Scene | None:
        """Build an immutable snapshot of the document, or return None if no layer is open."""
        document = self._document
        if document.projected is None:
            return None
        basemap = document.report_options.basemap
        return Scene(
            document.projected,
            document.map_result,
            document.tables,
            document.display,
            np.asarray(document.selected_clusters, np.int64),
            np.asarray(document.selected_rows, np.int64),
            document.theme,
            document.overlays,
            bool(self.active_tile_loader),
            # The tile loader draws a server's tiles, so that no frame waits for them.
            None if isinstance(basemap, TileServer) else basemap,
        )

    @property
    def active_tile_loader(self) -> TileLoader | None:
        """The tile loader, if a server is set and the projection is Web Mercator."""
        is_mercator = self._projected and isinstance(self._projected.projection, MercatorProjection)
        return self.tile_loader if self.tile_loader.server and is_mercator else None

    def _on_document_changed(self) -> None:
        previous = self._projected
        current = self._document.projected
        self._projected = current
        is_out_of_view = False
        if previous and current and previous.unfiltered_layer is not current.unfiltered_layer:
            self.runner.cancel()
            self.frame = None
            self._cursor_position = None
            is_out_of_view = not estimate_count_in_bounds(current.x, current.y, self.view.bounds)
        if is_out_of_view or (
            current and not (previous and previous.viewport_key == current.viewport_key)
        ):
            self.runner.cancel()
            self.frame = None
            self.zoom_to_all()
        else:
            self._request_frame()
        self._update_tile_server()

    def _request_frame(self) -> None:
        scene = self.build_scene()
        if scene and self.isVisible():
            job = functools.partial(self._renderer.render_frame, scene, self.view)
            self.runner.submit(job, self._show_frame, self._document.show_error, interrupt=False)

    def _show_frame(self, frame: Frame) -> None:
        self.frame = frame
        self.update()

    def _navigate_to_view(self, view: Viewport) -> None:
        self._fit_on_resize = False
        self.set_view(view)
        if self._projected:
            center = self._projected.projection.unproject_point(float(view.x), float(view.y))
            self._document.view = MapView(*center, float(view.scale))

    def _show_map_view(self, map_view: MapView) -> None:
        if self._projected:
            x, y = self._projected.projection.project_points(map_view.x, map_view.y)
            self._navigate_to_view(self.view._replace(x=float(x), y=float(y), scale=map_view.scale))

    def _show_context_menu(self, position: QPointF) -> None:
        if len(self._document.selected_clusters):
            self.context_menu.popup(self.mapToGlobal(position.toPoint()))

    @contextlib.contextmanager
    def keep_content_in_place(self) -> Iterator[None]:
        """Keep what is under the cursor there, while a resize moves the map's right edge."""
        view = self.view
        cursor_position = self._cursor_position
        yield
        if cursor_position is not None and self.width() != view.width:
            shift = (self.width() - view.width) / 2
            shift += max(cursor_position.x() + _CURSOR_MARGIN_PIXELS - self.width(), 0)
            self.set_view(view._replace(x=view.x + shift * view.scale))

    def _zoom_to_selection(self) -> None:
        scene = self.build_scene()
        if scene is None:
            return
        projected = scene.projected
        point_groups = [projected.to_point_indices(scene.selected_rows)]
        if scene.map_result:
            point_groups += map(scene.map_result.store.members.get_points, scene.selected_clusters)
        selected_points = np.concatenate(point_groups)
        if len(selected_points):
            bounds = compute_map_bounds(projected.x[selected_points], projected.y[selected_points])
            radius = scene.map_result and scene.map_result.store.ground_eps
            min_span = 6 * radius if radius else projected.min_span
            self._navigate_to_view(self.view.fit_bounds(bounds, min_span, margin=0.15))

    def paintEvent(self, event: QPaintEvent) -> None:
        if self.view.pixel_ratio != self.devicePixelRatioF():  # The window moved to another screen.
            self.set_view(self.view)
        with QPainter(self) as painter:
            if self.frame is None:
                painter.fillRect(self.rect(), QColor(self._document.theme.land))
                return
            show_legend = self._document.display.show_legend
            paint_frame(painter, self.frame, self.view, self.active_tile_loader, show_legend)
            cursor_position = None if self._gestures.is_panning else self._cursor_position
            self.tool.paint(painter, self.view, cursor_position)
            if self.tile_loader.server and not self.active_tile_loader:
                notice = "The street map needs Web Mercator"
                paint_text_box(painter, QPointF(8, 22), notice, self._document.theme)

    def event(self, event: QEvent) -> bool:
        # Qt sends events during `__init__`, before `_gestures` is assigned.
        return ("_gestures" in vars(self) and self._gestures.handle_event(event)) or super().event(
            event
        )

    def showEvent(self, event: QShowEvent) -> None:
        self._request_frame()

    def resizeEvent(self, event: QResizeEvent) -> None:
        if self._fit_on_resize:
            self.zoom_to_all()
        else:
            self.set_view(self.view)
