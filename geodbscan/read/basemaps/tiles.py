"""Raster tiles in the XYZ scheme, from an MBTiles file or from a server."""

import http.client
import sqlite3
import urllib.error
import urllib.request
from abc import ABC, abstractmethod
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from html.parser import HTMLParser
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from ... import __version__
from ...data.sqlite import open_read_only
from ...errors import DataError
from ...formatting import mention_option
from ...runtime import Progress
from ...settings.basemaps import TileServer

type TileIndex = tuple[int, int, int]  # Zoom, column, and row from the north.

USER_AGENT = f"geodbscan/{__version__} (desktop app for clustering geographic points)"
MAX_ZOOM = 19

_MAX_CONNECTIONS = 2
_MAX_CACHED_TILES = 4000
_MAX_TILE_BYTES = 5_000_000
_TIMEOUT_SECONDS = 20
_IMAGE_SIGNATURES = b"\x89PNG", b"\xff\xd8", b"RIFF"


class TileSource(ABC):
    attribution: str
    min_zoom = 0
    max_zoom = MAX_ZOOM

    @abstractmethod
    def read_tiles(self, tiles: Sequence[TileIndex], progress: Progress) -> list[bytes | None]:
        """Read the encoded image of each of `tiles`, or None where there is none."""


class _TextExtractor(HTMLParser):
    text = ""

    def handle_data(self, data: str) -> None:
        self.text += data


class MBTiles(TileSource):
    def __init__(self, path: Path) -> None:
        self._path = path
        metadata = dict(self._run_query("SELECT name, value FROM metadata"))
        first_tiles = self._run_query("SELECT tile_data FROM tiles LIMIT 1")
        if not (first_tiles and _is_image(first_tiles[0][0])):
            raise DataError(
                f"{path.name} holds vector tiles or none: give raster tiles, or an .osm.pbf."
            )
        ((self.min_zoom, self.max_zoom),) = self._run_query(
            "SELECT (SELECT min(zoom_level) FROM tiles), (SELECT max(zoom_level) FROM tiles)"
        )
        extractor = _TextExtractor()  # The specification allows HTML.
        extractor.feed(str(metadata.get("attribution") or ""))
        extractor.close()
        self.attribution = " ".join(extractor.text.split())[:200] or f"Tiles from {path.name}"

    def _run_query(self, query: str, *parameters: int) -> list[tuple[Any, ...]]:
        try:
            with open_read_only(self._path) as database:
                return database.execute(query, parameters).fetchall()
        except sqlite3.Error as error:
            raise DataError(
                f"{self._path.name} is no MBTiles file ({error}): get a fresh copy."
            ) from None

    def read_tiles(self, tiles: Sequence[TileIndex], progress: Progress) -> list[bytes | None]:
        query = "SELECT tile_data FROM tiles WHERE (zoom_level, tile_column, tile_row) = (?, ?, ?)"
        # MBTiles counts rows from the south.
        matches = (self._run_query(query, zoom, x, 2**zoom - 1 - y) for zoom, x, y in tiles)
        return [rows[0][0] if rows and _is_image(rows[0][0]) else None for rows in matches]


class RemoteTiles(TileSource):
    """The tiles of a server. Each is requested once, over at most two connections."""

    def __init__(self, server: TileServer) -> None:
        self.attribution = server.attribution
        self._server = server
        self._cache: dict[TileIndex, bytes | None] = {}

    def read_tiles(self, tiles: Sequence[TileIndex], progress: Progress) -> list[bytes | None]:
        if len(self._cache) > _MAX_CACHED_TILES:
            self._cache = {}
        cache = self._cache

        def cache_tile(tile: TileIndex) -> None:
            progress.raise_if_cancelled()
            cache[tile] = self._fetch_tile(tile)

        with ThreadPoolExecutor(_MAX_CONNECTIONS) as executor:
            list(executor.map(cache_tile, sorted({*tiles} - cache.keys())))
        return [cache[tile] for tile in tiles]

    def _fetch_tile(self, tile: TileIndex) -> bytes | None:
        url = self._server.format_tile_url(*tile)
        request = urllib.request.Request(url, headers={"User-Agent": USER_AGENT})
        try:
            with urllib.request.urlopen(request, timeout=_TIMEOUT_SECONDS) as response:
                content: bytes = response.read(_MAX_TILE_BYTES)
        except (OSError, ValueError, http.client.HTTPException) as error:
            if isinstance(error, urllib.error.HTTPError):
                error.close()
                if error.code == http.client.NOT_FOUND:
                    return None
            cause = str(getattr(error, "reason", error))
        else:
            if _is_image(content) or not content:
                return content or None
            cause = "its answer is no image"
        # The message leaves out the address, which may hold a key.
        raise DataError(
            f"{mention_option('basemap')}: {urlsplit(url).hostname} gave no tile ({cause}): check "
            "the address and the connection, or give a file."
        )


def _is_image(content: object) -> bool:
    return isinstance(content, bytes) and content.startswith(_IMAGE_SIGNATURES)
