"""The row filter: one DuckDB SQL expression, evaluated after reading, for any format."""

import re

import duckdb
import numpy as np
import pyarrow as pa

from ..data.arrow import DATETIME_METADATA, Column, decode_column, has_field_metadata, to_numpy
from ..data.column_names import make_unique_name
from ..data.layer import DecimalSeparator
from ..data.times import parse_iso_timestamps, parse_wall_clock_times
from ..errors import SettingError
from ..formatting import format_name_list, mention_option
from ..settings.options import match_name
from .parse.numbers import try_parse_amounts
from .parse.sql import open_sandboxed_database


def _to_sql_column(field: pa.Field, column: Column) -> Column:
    """Convert `column` to a type that DuckDB compares by value."""
    if not has_field_metadata(field, DATETIME_METADATA):
        return decode_column(column)
    try:
        return parse_iso_timestamps(column, "UTC")
    except pa.ArrowInvalid:  # Some values have no UTC offset.
        return parse_wall_clock_times(column)


def evaluate_condition(
    table: pa.Table,
    row_count: int,
    expression: str,
    decimal_separator: DecimalSeparator | None,
    option: str,
) -> pa.Array:
    """Evaluate the SQL `expression` to true, false or null per row. Errors name `option`."""
    referenced_fields = [
        field
        for field in table.schema
        if field.name.replace('"', '""').lower() in expression.lower()
    ]
    # DuckDB is case-insensitive, so of two names that differ in case the exact one must be first.
    referenced_fields.sort(key=lambda field: field.name not in expression)
    columns = {field.name: _to_sql_column(field, table[field.name]) for field in referenced_fields}
    # A window function or a subquery may reorder the rows.
    index_column = make_unique_name("geodbscan_row", table.column_names)

    def run_query() -> pa.Table:
        with open_sandboxed_database() as database:
            relation = database.from_arrow(pa.table(columns | {index_column: np.arange(row_count)}))
            return relation.select(
                duckdb.SQLExpression(expression), duckdb.ColumnExpression(index_column)
            ).to_arrow_table()

    try:
        try:
            result = run_query()
        except duckdb.BinderException, duckdb.ConversionException:
            # Amounts that are stored as text, such as $9 or 1.10, may be meant as numbers.
            columns |= {
                name: try_parse_amounts(column, decimal_separator)
                for name, column in columns.items()
                if not _is_compared_with_text(name, expression)
            }
            result = run_query()
    except duckdb.Error as error:
        raise SettingError(
            f"{mention_option(option)}: "
            f"{_describe_sql_error(error, expression, table.column_names)}"
        ) from None
    if result.schema.types != [pa.bool_(), pa.int64()] or len(result) != row_count:
        raise SettingError(
            f"{mention_option(option)}: give a condition that is true or false for each row."
        )
    result_indices = np.empty(row_count, np.int64)
    result_indices[to_numpy(result[1])] = np.arange(row_count)
    return result[0].combine_chunks().take(result_indices)


def _is_compared_with_text(name: str, expression: str) -> bool:
    comparison = rf"""{re.escape(name)}"?\s*(=|<>|!=|(NOT\s+)?(I?LIKE|IN\s*\())\s*'"""
    return bool(re.search(comparison, expression, re.IGNORECASE))


def _describe_sql_error(error: Exception, expression: str, column_names: list[str]) -> str:
    """Translate a DuckDB error into a message with the most likely remedy."""
    unquoted_text = re.sub(r"'[^']*'|\"[^\"]*\"", " ", expression).lower()
    for name in sorted(column_names, key=len, reverse=True):
        if not name.isidentifier() and not name.isdecimal() and name.lower() in unquoted_text:
            return f'put the name of the column in double quotes: "{name}".'
    if unknown_column := re.search(r'Referenced column "(.*?)" (?:was )?not found', str(error)):
        try:
            match_name(unknown_column[1], column_names, "column")
        except SettingError as lookup_error:
            return f"{lookup_error.message} Text goes in 'single quotes'."
    return (
        f"{str(error).splitlines()[0].rstrip('.!')}. Put text in 'single quotes' and names in "
        f'"double quotes". The columns are: {format_name_list(column_names)}.'
    )
