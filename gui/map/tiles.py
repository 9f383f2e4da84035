"""Street map tiles from an XYZ tile server, in line with OpenStreetMap's tile usage policy."""

import time
from collections import OrderedDict
from pathlib import Path

from PySide6.QtCore import QObject, QRectF, QTimer, QUrl, Signal
from PySide6.QtGui import QImage, QPainter
from PySide6.QtNetwork import (
    QNetworkAccessManager,
    QNetworkDiskCache,
    QNetworkReply,
    QNetworkRequest,
)

from geodbscan.read.basemaps.tiles import USER_AGENT, TileIndex
from geodbscan.settings.basemaps import TileServer

from ..theme import Theme
from .tile_grid import decode_tile, list_visible_tiles, paint_tile, wrap_tile_column
from .viewport import Viewport

_MAX_FALLBACK_LEVELS = 4
_MAX_CACHED_IMAGES = 400
_RETRY_SECONDS = 60
_DEBOUNCE_MILLISECONDS = 200  # Intermediate viewports of a pan or zoom cause no requests.


class TileLoader(QObject):
    """A loader and cache of tiles.

    It makes no request until a server is set. A tile that fails to load is not drawn.
    """

    tile_loaded = Signal()

    def __init__(self, parent: QObject, cache_directory: Path) -> None:
        super().__init__(parent)
        self.server: TileServer | None = None
        self._cache_directory = cache_directory
        self._network_manager: QNetworkAccessManager | None = None
        self._images: OrderedDict[TileIndex, QImage] = OrderedDict()  # Least recently used first.
        self._pending_replies: dict[TileIndex, QNetworkReply] = {}
        self._failure_times: dict[TileIndex, float] = {}
        self._visible_tiles: set[TileIndex] = set()
        self._debounce_timer = QTimer(self, singleShot=True, interval=_DEBOUNCE_MILLISECONDS)
        self._debounce_timer.timeout.connect(self._fetch_missing_tiles)

    @property
    def is_loading(self) -> bool:
        """Whether requests are scheduled or in flight."""
        return self._debounce_timer.isActive() or bool(self._pending_replies)

    def set_server(self, server: TileServer | None) -> None:
        """Switch to `server`, aborting all requests and clearing the in-memory cache."""
        self.set_view(None)
        self.server = server
        self._images.clear()
        self._failure_times.clear()

    def set_view(self, view: Viewport | None) -> None:
        """Schedule requests for the tiles in `view`, and abort those for other tiles."""
        tiles = list_visible_tiles(view) if view and self.server else []
        self._visible_tiles = set(map(wrap_tile_column, tiles))
        for tile in self._pending_replies.keys() - self._visible_tiles:
            self._pending_replies.pop(tile).abort()
        self._debounce_timer.start()

    def paint(self, painter: QPainter, view: Viewport, theme: Theme) -> None:
        """Paint the tiles in `view`. A missing tile falls back to a crop of a loaded ancestor."""
        painter.save()
        painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform)
        for tile in list_visible_tiles(view):
            zoom, column, row = wrap_tile_column(tile)
            for level in range(min(zoom, _MAX_FALLBACK_LEVELS) + 1):
                if image := self._images.get((zoom - level, column >> level, row >> level)):
                    size = image.width() / 2**level
                    source = QRectF(column % 2**level * size, row % 2**level * size, size, size)
                    paint_tile(painter, view, tile, image, source, theme)
                    break
        painter.restore()

    def _fetch_missing_tiles(self) -> None:
        now = time.monotonic()
        self._failure_times = {
            tile: failure_time
            for tile, failure_time in self._failure_times.items()
            if now - failure_time < _RETRY_SECONDS
        }
        for tile in sorted(self._visible_tiles & self._images.keys()):
            self._images.move_to_end(tile)
        missing_tiles = self._visible_tiles.difference(
            self._images, self._pending_replies, self._failure_times
        )
        for tile in sorted(missing_tiles):
            assert self.server
            request = QNetworkRequest(QUrl(self.server.format_tile_url(*tile)))
            request.setHeader(QNetworkRequest.KnownHeaders.UserAgentHeader, USER_AGENT)
            request.setTransferTimeout(20_000)
            self._pending_replies[tile] = self._get_network_manager().get(request)

    def _get_network_manager(self) -> QNetworkAccessManager:
        if self._network_manager is None:
            self._network_manager = QNetworkAccessManager(self)
            # The disk cache serves fresh entries and revalidates stale ones.
            disk_cache = QNetworkDiskCache(self)
            disk_cache.setCacheDirectory(str(self._cache_directory / "tiles"))
            disk_cache.setMaximumCacheSize(300 * 2**20)
            self._network_manager.setCache(disk_cache)
            self._network_manager.finished.connect(self._on_reply_finished)
        return self._network_manager

    def _on_reply_finished(self, reply: QNetworkReply) -> None:
        reply.deleteLater()
        tile = next(
            (tile for tile, pending in self._pending_replies.items() if pending is reply), None
        )
        if tile is None:
            return
        del self._pending_replies[tile]
        is_success = reply.error() == QNetworkReply.NetworkError.NoError
        image = decode_tile(bytes(reply.readAll().data())) if is_success else QImage()
        if image.isNull():
            self._failure_times[tile] = time.monotonic()
            return
        self._images[tile] = image
        while len(self._images) > max(_MAX_CACHED_IMAGES, len(self._visible_tiles)):
            self._images.popitem(last=False)
        self.tile_loaded.emit()
