"""Default QGIS styles, stored in a GeoPackage's `layer_styles` table."""

import sqlite3
from importlib.resources import files
from string import Template
from typing import NamedTuple
from xml.sax.saxutils import escape, quoteattr

from ..data.columns import COLUMNS_BY_NAME, SIGNIFICANCE_LEVEL
from ..data.palette import CLUSTER_COLORS, NOISE_COLOR
from ..data.result_metadata import ResultMetadata

STYLE_TABLE = "layer_styles"

# A `str.translate` table that replaces control characters and noncharacters with spaces.
XML_CHARACTER_REPLACEMENTS = dict.fromkeys([*range(32), 0xFFFE, 0xFFFF], " ")
_HAS_CRS_SQL = """
    SELECT 1 FROM gpkg_contents JOIN gpkg_spatial_ref_sys USING (srs_id)
    WHERE table_name = ? AND srs_name NOT LIKE 'undefined%'"""
_CREATE_TABLE_SQL = f"""
    CREATE TABLE {STYLE_TABLE} (
        id INTEGER PRIMARY KEY AUTOINCREMENT NOT NULL, f_table_catalog TEXT(256),
        f_table_schema TEXT(256), f_table_name TEXT(256), f_geometry_column TEXT(256),
        styleName TEXT(30), styleQML TEXT, styleSLD TEXT, useAsDefault BOOLEAN, description TEXT,
        owner TEXT(30), ui TEXT(30), update_time DATETIME
    )"""
_REGISTER_TABLE_SQL = f"""
    INSERT INTO gpkg_contents (table_name, data_type, identifier, srs_id)
    VALUES ('{STYLE_TABLE}', 'attributes', '{STYLE_TABLE}', 0)"""
# QGIS finds a style only if the schema is the empty string, not NULL.
_INSERT_STYLE_SQL = f"""
    INSERT INTO {STYLE_TABLE} (
        f_table_catalog, f_table_schema, f_table_name, f_geometry_column, styleName, styleQML,
        useAsDefault
    ) VALUES ('', '', ?, ?, 'geodbscan', ?, 1)"""


class _Category(NamedTuple):
    value: object
    label: str
    color: str
    size: float
    level: int  # Higher levels are drawn on top.


_NOT_SIGNIFICANT = _Category(-2, "Could be chance", "#a9c4d6", 1.4, 2)
_CONTROL = _Category(-3, "Control", "#e2d3ae", 0.9, 0)
_GONE = _Category(1, "Gone", "#636a75", 0, 0)
_BELOW_THRESHOLD = _Category(0, "Near the threshold", "#c4c8cf", 0, 0)
_MOVE_CATEGORIES = [
    _Category(1, "1 or 2 moves", "#b4b9c2", 0.15, 0),
    _Category(2, "3 to 9 moves", "#7d8490", 0.45, 0),
    _Category(3, "10 or more moves", "#3d434d", 1.0, 0),
]
_MOVE_CATEGORY_EXPRESSION = "1 + (move_count &gt; 2) + (move_count &gt; 9)"
_NOISE = _Category(-1, "Noise", NOISE_COLOR, 1.0, 1)
_OTHER_CASE = _Category(-1, "Case in no cluster", "#4a505a", 1.3, 1)
_SKIPPED = _Category("", "Skipped", "#dddddd", 0.8, 0)  # An empty value matches all other rows.


def add_styles(database: sqlite3.Connection, metadata: ResultMetadata) -> None:
    """Create the style table, with a default style for each layer that has geometry."""
    database.execute(_CREATE_TABLE_SQL)
    database.execute(_REGISTER_TABLE_SQL)
    if "clusters" in metadata.layers:
        not_significant_sql = _build_not_significant_condition(database, metadata)
        legend = _build_cluster_legend(database, not_significant_sql)
    else:  # The output of `assign` has only points.
        not_significant_sql = "0"
        legend = _build_point_legend(database)
    query = "SELECT table_name, column_name, geometry_type_name FROM gpkg_geometry_columns"
    layers = database.execute(query).fetchall()
    has_shapes = any(
        layer == "points" and _get_symbol_type(geometry_type) != "marker"
        for layer, _, geometry_type in layers
    )
    # Among lines or polygons, a center only carries its label.
    center_size = 0 if has_shapes else 2.6
    for layer, geometry_column, geometry_type in layers:
        conditions = {}
        if metadata.settings["simulations"]:
            conditions[_NOT_SIGNIFICANT] = not_significant_sql
        if layer == "points" and metadata.settings["cases"]:
            conditions[_CONTROL] = "point_type = 'control'"
        variables = {
            "aliases": _render_aliases(database, layer, metadata),
            "credits": escape(". ".join(metadata.credits)),
            "attribute": _build_category_expression(conditions),
            "labeled_ones": f"(NOT ({not_significant_sql}) OR rank &lt;= 3)",
        }
        size = center_size if layer == "centers" else 1.6
        categories = [
            _Category(color_id, label, CLUSTER_COLORS[color_id], size, 3)
            for color_id, label in legend.items()
        ]
        categories += conditions.keys()
        if layer == "points":
            categories += [_OTHER_CASE if metadata.settings["cases"] else _NOISE, _SKIPPED]
        elif layer == "clusters_gone":
            categories = [_GONE, _BELOW_THRESHOLD]
            variables["attribute"] = _build_gone_expression(database)
        elif layer == "moves":
            categories = _MOVE_CATEGORIES
            variables["attribute"] = _MOVE_CATEGORY_EXPRESSION
        qml = _render_style(layer, _get_symbol_type(geometry_type), categories, variables)
        database.execute(_INSERT_STYLE_SQL, [layer, geometry_column, qml])


def _build_gone_expression(database: sqlite3.Connection) -> str:
    """Build the expression that is 1 for a tested change. An older result has no test."""
    query = "SELECT 1 FROM pragma_table_info('clusters_gone') WHERE name = 'change_p_value'"
    if not database.execute(query).fetchone():
        return "0"
    return f"CASE WHEN change_p_value &lt;= {SIGNIFICANCE_LEVEL} THEN 1 ELSE 0 END"


def _get_symbol_type(geometry_type: str) -> str:
    if "POLYGON" in geometry_type:
        return "fill"
    return "line" if "LINE" in geometry_type else "marker"


def _render_aliases(database: sqlite3.Connection, layer: str, metadata: ResultMetadata) -> str:
    """Render an <alias> element for each output column of `layer`."""
    fields = database.execute("SELECT name FROM pragma_table_info(?)", [layer])
    output_columns = metadata.columns if layer == "points" else [name for (name,) in fields]
    has_crs = database.execute(_HAS_CRS_SQL, [layer]).fetchone()
    return "".join(
        f'<alias field="{column.name}" name="{column.heading if has_crs else column.title}"/>'
        for column in filter(None, map(COLUMNS_BY_NAME.get, output_columns))
    )


def _build_category_expression(conditions: dict[_Category, str]) -> str:
    """Build the expression for a row's category: the first match in `conditions`, or `color_id`."""
    when_clauses = "".join(
        f"WHEN {condition} THEN {category.value} " for category, condition in conditions.items()
    )
    return f"CASE {when_clauses}ELSE color_id END" if conditions else "color_id"


def _build_cluster_legend(database: sqlite3.Connection, not_significant_sql: str) -> dict[int, str]:
    """Label each color id in use with its top-ranked cluster and the number of other clusters.

    The labels are in rank order.
    """
    # SQLite takes `name` from the row that has the minimum rank.
    query = (
        "SELECT color_id, min(rank), name, count(*) FROM clusters "
        f"WHERE NOT ({not_significant_sql}) GROUP BY 1 ORDER BY 2"
    )
    legend = {}
    for color_id, rank, name, cluster_count in database.execute(query):
        suffix = f" and {cluster_count - 1:,} more" if cluster_count > 1 else ""
        title = f"#{rank} · {name}" if name else f"#{rank}"
        legend[color_id] = title.translate(XML_CHARACTER_REPLACEMENTS) + suffix
    return legend


def _build_point_legend(database: sqlite3.Connection) -> dict[int, str]:
    query = "SELECT DISTINCT color_id FROM points WHERE color_id >= 0 ORDER BY 1"
    return {color_id: "In a cluster" for (color_id,) in database.execute(query)}


def _build_not_significant_condition(database: sqlite3.Connection, metadata: ResultMetadata) -> str:
    """Build the SQL condition, valid in every layer, that a row's cluster is not significant."""
    if not metadata.settings["simulations"]:
        return "0"
    # An edited cluster has no p-value, and keeps its color.
    query = "SELECT cluster_id FROM clusters WHERE ifnull(p_value, 0) <= ?"
    rows = database.execute(query, [SIGNIFICANCE_LEVEL])
    significant_ids = [str(cluster_id) for (cluster_id,) in rows]
    return f"cluster_id NOT IN ({', '.join(['-1', *significant_ids])})"


def _render_template(template_name: str, **variables: object) -> str:
    text = (files("geodbscan_resources") / "styles" / f"{template_name}.xml").read_text("utf-8")
    return Template(text).substitute(variables)


def _format_rgba(color: str, alpha: int = 255) -> str:
    return ",".join(map(str, (*bytes.fromhex(color[1:]), alpha)))


def _render_style(
    layer: str, symbol_type: str, categories: list[_Category], variables: dict[str, str]
) -> str:
    """Render the QML of `layer`, with `variables` substituted into its templates.

    There is one category per color, not per cluster, since thousands of categories stall QGIS.
    """
    category_elements = []
    symbol_elements = []
    opacity = {"clusters": 50, "clusters_gone": 0}.get(layer, 255)
    edge_opacity = 0 if layer == "points" and symbol_type == "marker" else 255
    for index, (value, label, color, size, level) in enumerate(categories):
        value_type = "string" if value == "" else "integer"
        category_elements.append(
            f'<category render="true" symbol="{index}" type="{value_type}" value="{value}" '
            f"label={quoteattr(label)}/>"
        )
        is_hidden = layer == "centers" and not size
        symbol_elements.append(
            _render_template(
                symbol_type,
                name=index,
                size=size,
                width=size if layer == "moves" else 0.6,
                level=level,
                color=_format_rgba(color, opacity),
                edge=_format_rgba(
                    color if opacity < 255 else "#ffffff", 0 if is_hidden else edge_opacity
                ),
                stroke="solid" if opacity else "dash",
            )
        )
    return _render_template(
        "layer",
        categories="".join(category_elements),
        symbols="".join(symbol_elements),
        levels=int(layer == "points"),
        labeled=int(layer == "centers"),
        labels=_render_template("labels", **variables) if layer == "centers" else "",
        **variables,
    )
