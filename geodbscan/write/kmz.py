"""Writer for KMZ, for Google Earth: outlines and centers with their statistics, and the points."""

import html
import zipfile
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element, ElementTree, SubElement

import numpy as np
import pyarrow as pa
import shapely

from ..data.arrays import AnyArray
from ..data.arrow import list_field_column_pairs, to_numpy
from ..data.basic_types import to_text_column
from ..data.column_names import rename_conflicting_columns
from ..data.columns import SIGNIFICANCE_LEVEL
from ..data.output import OutputLayer
from ..data.palette import CLUSTER_COLORS, NOISE_COLOR
from ..data.result_metadata import ResultMetadata
from ..errors import DataError
from ..formatting import mention_option
from ..runtime import Progress
from .lonlat import reproject_to_wgs84, split_at_antimeridian
from .styles import XML_CHARACTER_REPLACEMENTS
from .table_formatting import build_ranked_table, get_column_heading, round_table

# Google Earth has this icon built in.
_ICON_URL = "https://maps.google.com/mapfiles/kml/shapes/shaded_dot.png"
_LAYER_TITLES = {
    "centers": "Clusters",
    "clusters": "Outlines",
    "clusters_gone": "Gone",
    "points": "Points",
}


def write_kmz(
    path: Path,
    layers: list[OutputLayer],
    metadata: ResultMetadata,
    location_columns: object,
    progress: Progress,
) -> None:
    """Write a zipped KML document with one <Folder> per layer."""
    if layers[0].projection is None:
        raise DataError(
            "Google Earth needs a place on Earth, and this layer has no CRS: name it with "
            f"{mention_option('crs')}, or write a .gpkg."
        )
    layers_by_name = {layer.name: layer for layer in layers}
    root = Element("kml")
    root.set("xmlns", "http://www.opengis.net/kml/2.2")
    document = _add_element(root, "Document")
    _add_element(document, "name", metadata.source or "Clusters")
    has_points = "points" in layers_by_name
    notices = [] if has_points else ["The points are left out"]
    _add_element(document, "description", ". ".join([*notices, *metadata.credits]))
    for color_id, color in enumerate((NOISE_COLOR, *CLUSTER_COLORS), -1):
        _add_style(document, f"cluster{color_id}", color, 1.1)
        _add_style(document, f"point{color_id}", color, 0.45)
    for name, title in _LAYER_TITLES.items():
        if name in layers_by_name:
            container = _add_element(document, "Folder")
            _add_element(container, "name", title)
            _add_placemarks(container, layers_by_name[name], progress)
    with (
        zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive,
        archive.open("doc.kml", "w") as file,
    ):
        ElementTree(root).write(file, "utf-8", xml_declaration=True)


def _add_element(parent: Element, tag_path: str, text: object = None) -> Element:
    """Add a nested element for each tag in the slash-separated `tag_path`. Return the innermost."""
    element = parent
    for tag in tag_path.split("/"):
        element = SubElement(element, tag)
    element.text = None if text is None else str(text).translate(XML_CHARACTER_REPLACEMENTS)
    return element


def _add_style(document: Element, style_id: str, color: str, icon_scale: float) -> None:
    style = SubElement(document, "Style", id=style_id)
    bgr_color = color[5:] + color[3:5] + color[1:3]
    icon_style = _add_element(style, "IconStyle")
    _add_element(icon_style, "color", f"ff{bgr_color}")
    _add_element(icon_style, "scale", icon_scale)
    _add_element(icon_style, "Icon/href", _ICON_URL)
    line_style = _add_element(style, "LineStyle")
    _add_element(line_style, "color", f"ff{bgr_color}")
    _add_element(line_style, "width", 2)
    _add_element(style, "PolyStyle/color", f"55{bgr_color}")
    # The default balloon would render the placemark's name as HTML.
    _add_element(style, "BalloonStyle/text", "$[description]")


def _add_placemarks(container: Element, layer: OutputLayer, progress: Progress) -> None:
    is_point_layer = layer.name == "points"
    geometries = _build_wgs84_geometries(layer)
    table = layer.table
    color_ids = to_numpy(table["color_id"].fill_null(-1))
    if not is_point_layer:
        rank_order = to_numpy(table["rank"]).argsort()
        table = round_table(build_ranked_table(layer))
        geometries = geometries[rank_order]
        color_ids = color_ids[rank_order]
        if "p_value" in table.column_names:
            color_ids[to_numpy(table["p_value"].fill_null(0)) > SIGNIFICANCE_LEVEL] = -1
        if layer.name == "clusters_gone":
            color_ids[:] = -1
    text_columns = [
        to_text_column(field, column) for field, column in list_field_column_pairs(table)
    ]
    text_table = pa.table(text_columns, table.column_names)
    # GDAL would let a field with either name override the placemark's built-in element.
    field_names = rename_conflicting_columns(table.column_names, ["name", "description"])[0]
    for geometry, color_id, row in zip(geometries, color_ids, text_table.to_pylist(), strict=True):
        progress.raise_if_cancelled()
        if geometry is None or geometry.is_empty:
            continue
        placemark = _add_element(container, "Placemark")
        if not is_point_layer:
            title = " · ".join(filter(None, (f"#{row['rank']}", row.get("name"))))
            _add_element(placemark, "name", title)
        html_rows = (
            f"<tr><td>{html.escape(name if is_point_layer else get_column_heading(name, True))}"
            "</td>"
            f"<td>{html.escape(value)}</td></tr>"
            for name, value in row.items()
            if value is not None
        )
        _add_element(placemark, "description", f"<table>{''.join(html_rows)}</table>")
        _add_element(
            placemark, "styleUrl", f"#{'point' if is_point_layer else 'cluster'}{color_id}"
        )
        extended_data = _add_element(placemark, "ExtendedData")
        for field_name, value in zip(field_names, row.values(), strict=True):
            if value is not None:
                field = SubElement(
                    extended_data, "Data", name=field_name.translate(XML_CHARACTER_REPLACEMENTS)
                )
                _add_element(field, "value", value)
        _add_geometry(placemark, geometry)


def _build_wgs84_geometries(layer: OutputLayer) -> AnyArray:
    coordinates, geometries = reproject_to_wgs84(layer)
    if coordinates is None:
        return split_at_antimeridian(geometries)
    points: AnyArray = shapely.points(*np.nan_to_num(coordinates[:2]))
    points[~np.isfinite(coordinates[0] + coordinates[1])] = None
    return points


def _format_coordinates(geometry: Any) -> str:
    return " ".join(f"{x:.7f},{y:.7f}" for x, y in shapely.get_coordinates(geometry).tolist())


def _add_geometry(parent: Element, geometry: Any) -> None:
    if geometry.geom_type == "Polygon":
        polygon = _add_element(parent, "Polygon")
        exterior_text = _format_coordinates(geometry.exterior)
        _add_element(polygon, "outerBoundaryIs/LinearRing/coordinates", exterior_text)
        for hole in geometry.interiors:
            hole_text = _format_coordinates(hole)
            _add_element(polygon, "innerBoundaryIs/LinearRing/coordinates", hole_text)
    elif geometry.geom_type in ("Point", "LineString"):
        _add_element(parent, f"{geometry.geom_type}/coordinates", _format_coordinates(geometry))
    else:
        multi_geometry = _add_element(parent, "MultiGeometry")
        for part in geometry.geoms:
            _add_geometry(multi_geometry, part)
