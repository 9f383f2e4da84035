"""The values of the `basemap` option: a file, or the address of a tile server."""

from typing import NamedTuple
from urllib.parse import urlsplit

from ..errors import SettingError
from .layers import LayerReference

type BasemapSource = LayerReference | TileServer

OPENSTREETMAP_URL_TEMPLATE = "https://tile.openstreetmap.org/{z}/{x}/{y}.png"
BASEMAP_SUFFIXES = {".pbf": "OpenStreetMap extract", ".mbtiles": "Raster MBTiles"}


class TileServer(NamedTuple):
    """An XYZ tile server."""

    url_template: str  # With the placeholders {z}, {x} and {y}.
    attribution: str

    @classmethod
    def from_url_template(cls, url_template: str, attribution: str = "") -> TileServer:
        """Validate `url_template` and create its server. An empty one selects OpenStreetMap."""
        url_template = url_template.strip() or OPENSTREETMAP_URL_TEMPLATE
        try:
            url_parts = urlsplit(url_template)
            is_valid = url_parts.scheme in ("http", "https") and url_parts.hostname
        except ValueError:
            is_valid = False
        if not is_valid or not all(f"{{{axis}}}" in url_template for axis in "zxy"):
            raise SettingError("A tile address starts with https:// and holds {z}, {x} and {y}.")
        if url_template == OPENSTREETMAP_URL_TEMPLATE:
            return cls(url_template, "© OpenStreetMap contributors")
        return cls(url_template, attribution.strip() or f"Tiles from {url_parts.hostname}")

    def format_tile_url(self, zoom: int, column: int, row: int) -> str:
        url = self.url_template.replace("{z}", str(zoom))
        return url.replace("{x}", str(column)).replace("{y}", str(row))

    def __str__(self) -> str:
        return self.url_template


def parse_basemap(raw_value: object) -> BasemapSource:
    if isinstance(raw_value, TileServer):
        return raw_value
    if isinstance(raw_value, str) and "://" in raw_value:
        server = TileServer.from_url_template(raw_value)
        hostname = f".{urlsplit(server.url_template).hostname}".rstrip(".")
        if hostname.endswith((".openstreetmap.org", ".osm.org")):
            raise SettingError(
                "OpenStreetMap's tile policy forbids storing its tiles for offline use, as a "
                "report does: give an .osm.pbf extract, or another server."
            )
        return server
    reference = LayerReference.parse(raw_value)
    if reference.path.suffix.lower() not in BASEMAP_SUFFIXES:
        raise SettingError(
            "give an .osm.pbf, a raster .mbtiles, or an address with {z}, {x} and {y}, not "
            f"{reference.text!r}."
        )
    return reference
