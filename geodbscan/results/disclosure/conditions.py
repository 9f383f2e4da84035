"""Whether an SQL condition may be printed."""

import re

import pyarrow as pa
import pyarrow.compute as pc

from ...data.arrow import list_field_column_pairs
from ...data.basic_types import to_text_column
from .counts import SuppressionRule

_LITERAL_PATTERN = re.compile(r"'((?:[^']|'')*)'|(?<![\w.\"])(-?\d[\d.]*)")
_NUMBER_PATTERN = re.compile(r"-?\d+\.?\d*")
# A pattern, a function or a comment can name a row without being equal to any of its values.
_OPAQUE_PATTERN = re.compile(r"(?i)\b(i?like|glob|similar)\b|~|--|/\*|\b(?!in|and|or|not)\w+\(")


def names_rare_value(expression: str, table: pa.Table, rule: SuppressionRule) -> bool:
    """Check whether `expression` may hold a value that only a few rows of `table` have."""
    if _OPAQUE_PATTERN.search(expression):
        return True
    literals = [
        text.replace("''", "'") or number for text, number in _LITERAL_PATTERN.findall(expression)
    ]
    value_set = pa.array(literals, pa.large_string())
    number_texts = filter(_NUMBER_PATTERN.fullmatch, literals)
    numbers = pa.array(map(float, number_texts), pa.float64())
    for field, column in list_field_column_pairs(table):
        if field.name.lower() in expression.lower():
            texts = to_text_column(field, column)
            matches = pc.index_in(texts.cast(pa.large_string()), value_set).drop_null()
            if pa.types.is_floating(field.type) or pa.types.is_integer(field.type):
                matches = pc.index_in(column.cast(pa.float64(), safe=False), numbers).drop_null()
            if any(rule.is_small(entry["counts"].as_py()) for entry in pc.value_counts(matches)):
                return True
    return False
