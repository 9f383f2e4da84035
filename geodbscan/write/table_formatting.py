"""Formatting of cluster tables for display: rank order, headings and significant digits."""

import math

import pyarrow as pa
import pyarrow.compute as pc

from ..data.arrow import Column, is_all_true
from ..data.columns import COLUMNS_BY_NAME, get_output_column
from ..data.output import OutputLayer
from .flat import build_table_with_locations

# Like summary columns, these are rounded only enough to hide floating-point error.
_HIGH_PRECISION_COLUMNS = ("weight_sum", "observed", "x", "y")


def build_ranked_table(layer: OutputLayer) -> pa.Table:
    """Build a table of the visible columns, sorted by rank. A point layer gets its coordinates."""
    table = build_table_with_locations(
        layer if layer.geometry_type == "Point" else layer._replace(wkb=None), ()
    )
    visible_names = [
        name for name in table.column_names if get_output_column(name).visibility != "never"
    ]
    return table.select(visible_names).sort_by("rank")


def get_column_heading(name: str, is_georeferenced: bool) -> str:
    """Get the heading of the column `name`, with its unit only if `is_georeferenced`."""
    return get_output_column(name).heading if is_georeferenced else get_output_column(name).title


def round_table(table: pa.Table) -> pa.Table:
    """Round each column of `table` to its display precision."""
    return pa.table({name: _round_column(name, table[name]) for name in table.column_names})


def _round_column(name: str, column: Column) -> Column:
    if pa.types.is_timestamp(column.type):
        milliseconds = column.cast(pa.timestamp("ms"), safe=False)
        are_whole_seconds = is_all_true(pc.equal(pc.subsecond(milliseconds), 0))
        seconds = column.cast(pa.timestamp("s", column.type.tz), safe=False)
        return seconds.cast(pa.string()) if are_whole_seconds else column
    if not pa.types.is_floating(column.type) or name == "group":
        return column
    values = [value and _round_value(name, value) for value in column.to_pylist()]
    # Large floats would be written in scientific notation.
    are_integers = all(value is None or (value % 1 == 0 and abs(value) < 1e18) for value in values)
    return pa.array(values, pa.float64()).cast(pa.int64() if are_integers else pa.float64())


def _round_value(column_name: str, value: float) -> float:
    if not math.isfinite(value):
        return value
    if column_name in ("latitude", "longitude"):
        return round(value, 6)
    is_high_precision = column_name in _HIGH_PRECISION_COLUMNS or column_name not in COLUMNS_BY_NAME
    significant_digits = 12 if is_high_precision else 4
    return round(value, max(significant_digits - 1 - math.floor(math.log10(abs(value))), 0))
