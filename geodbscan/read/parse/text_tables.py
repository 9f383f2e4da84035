"""Type inference for the columns of a text table, according to its decimal separator."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pyarrow as pa
import pyarrow.compute as pc

from ...data.arrow import Column, FieldColumnPair, build_arrow_table, is_text
from ...errors import AmbiguityAnswer, AmbiguousInputError
from ...formatting import mention_option
from ...runtime import CPU_COUNT
from ..source import RawLayer
from .numbers import detect_decimal_separator, find_ambiguous_number
from .type_inference import convert_text_column, drop_blank_rows


def infer_column_types(source: RawLayer, input_name: str) -> RawLayer:
    """Infer the column types of a text table. Any other `source` is returned unchanged."""
    dialect = source.text_dialect
    if dialect is None:
        return source

    def convert_column(column_name: str, column: Column) -> FieldColumnPair:
        if not is_text(column.type):
            return pa.field(column_name, column.type), column
        if column_name in dialect.degree_columns:
            return convert_text_column(column_name, column, "either")
        if dialect.decimal_separator:
            return convert_text_column(column_name, column, dialect.decimal_separator)
        return _convert_with_detected_separator(input_name, column_name, column, dialect.delimiter)

    table = source.attributes
    with ThreadPoolExecutor(CPU_COUNT) as pool:
        columns = list(pool.map(convert_column, table.column_names, table.columns))
    typed_source = replace(
        source,
        attributes=build_arrow_table(columns),
        text_dialect=None,
        decimal_separator=dialect.decimal_separator,
    )
    return drop_blank_rows(typed_source)


def _convert_with_detected_separator(
    input_name: str, column_name: str, column: Column, delimiter: str
) -> FieldColumnPair:
    """Convert `column` with its own decimal separator, in a file whose separator is unknown."""
    field, numbers = convert_text_column(column_name, column, "either")
    if not pa.types.is_floating(field.type):
        return field, numbers
    cells = pc.utf8_trim_whitespace(column)
    decimal_separator = detect_decimal_separator(cells)
    if decimal_separator:
        return convert_text_column(column_name, cells, decimal_separator)
    example = find_ambiguous_number(cells)
    if example is None:
        return convert_text_column(column_name, cells, ".")
    if "," in example:
        if delimiter != ";":
            return pa.field(column_name, cells.type), cells
        # A semicolon delimiter implies a decimal comma.
        return convert_text_column(column_name, cells, ",")
    raise AmbiguousInputError(
        f"Nothing in {input_name} settles whether {example!r} in {column_name!r} has decimals or "
        "thousands.",
        f"Add {mention_option('decimal', 'point')} or {mention_option('decimal', 'comma')}.",
        [
            AmbiguityAnswer(f"Decimals: it is {example}", {"decimal": "point"}),
            AmbiguityAnswer(f"Thousands: it is {example.replace('.', '')}", {"decimal": "comma"}),
        ],
        [[column_name], *([cell or ""] for cell in cells[:5].to_pylist())],
    ).with_option("decimal")
