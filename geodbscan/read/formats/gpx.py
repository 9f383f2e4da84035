"""Reader for GPX."""

import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from ...runtime import Progress
from ...settings import ReadOptions
from ..parse.xml import check_root, check_well_formed
from ..source import LayerCandidate, RawLayer, choose_layers
from .ogr import check_no_foreign_marker, check_row_count, read_ogr_layer

_FORMAT_NAME = "a GPX file"
_POINT_LAYER_TAGS = {"waypoints": b"wpt", "track_points": b"trkpt", "route_points": b"rtept"}
_LAYER_TAGS = _POINT_LAYER_TAGS | {"tracks": b"trk", "routes": b"rte"}


def read_gpx(path: Path, options: ReadOptions, progress: Progress) -> list[RawLayer]:
    """Read the requested layers with GDAL.

    Rows are counted with a regular expression, since GDAL parses the whole file on every open.
    """
    check_root(path, "gpx")
    data = path.read_bytes()
    check_no_foreign_marker(path, _FORMAT_NAME)
    tags = re.findall(
        rb"(?s)<(?:(%b)[\s>/]|!--.*?(?:-->|\Z)|!\[CDATA\[.*?(?:]]>|\Z))"
        % b"|".join(_LAYER_TAGS.values()),
        data,
    )
    # The line layers only duplicate the point layers.
    candidates = {
        layer: LayerCandidate(tags.count(tag), has_locations=layer in _POINT_LAYER_TAGS)
        for layer, tag in _LAYER_TAGS.items()
    }
    sources = []
    with ThreadPoolExecutor(1) as pool:
        validation = pool.submit(check_well_formed, path, _FORMAT_NAME, data)
        try:
            for layer in choose_layers(path, candidates, options.layer):
                row_count = candidates[layer].row_count or 0
                source = read_ogr_layer(path, _FORMAT_NAME, layer, row_count, progress, {})
                check_row_count(path, _FORMAT_NAME, source, row_count)
                sources.append(source)
        finally:
            validation.result()
    return sources
