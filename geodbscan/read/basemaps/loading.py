"""Loading of the basemap that an option names."""

from functools import partial

from ...errors import DataError, GeodbscanError
from ...formatting import mention_option
from ...runtime import LastValueCache, Progress
from ...settings.basemaps import BasemapSource, TileServer
from .street_map import StreetMap, read_street_map
from .tiles import MBTiles, RemoteTiles, TileSource

_CACHE = LastValueCache()


def load_basemap(source: BasemapSource, progress: Progress) -> StreetMap | TileSource:
    """Load `source`, or return it from the last call. No tile is requested yet."""
    cache_key = source if isinstance(source, TileServer) else source.cache_key
    try:
        return _CACHE.get_or_compute("basemap", partial(_read_basemap, source, progress), cache_key)
    except GeodbscanError as error:
        raise DataError(f"{mention_option('basemap')}: {error.message}") from None


def _read_basemap(source: BasemapSource, progress: Progress) -> StreetMap | TileSource:
    if isinstance(source, TileServer):
        return RemoteTiles(source)
    path = source.path.expanduser()
    if not path.is_file():
        raise DataError(f"there is no file {path}: check its name.")
    return MBTiles(path) if path.suffix.lower() == ".mbtiles" else read_street_map(path, progress)
