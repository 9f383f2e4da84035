"""A quick guess at which columns hold dates, from their types, names and first values."""

import re

import pyarrow as pa
import pyarrow.compute as pc

from ...data.arrow import (
    DATETIME_METADATA,
    Column,
    decode_column,
    has_field_metadata,
    is_number,
    is_text,
)

_SAMPLE_SIZE = 200
_NAME_PATTERN = re.compile(r"(?i)date|datum|fecha|time|zeit|epoch|year|jahr|ann[ée]e|año|jaar")
_DATE_PATTERN = "|".join(
    (
        r"\b\d{1,4}[-/.]\w{1,9}[-/.]\d{2,4}",  # 2024-01-31, 31/1/24, 31-Jan-24
        r"(?i)\b(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\b.{1,8}\d{4}",
        r"^\s*([12]\d{3}[-/]\d\d?|\d\d?[-/][12]\d{3})\s*$",  # A month.
        r"^\s*(19|20)\d\d(0[1-9]|1[0-2])[0-3]\d(\d{4}|\d{6})?\s*$",  # 20240131
        r"^\s*1\d{9}(\d{3})?\s*$",  # Seconds or milliseconds since 1970, from 2001 to 2033.
    )
)


def list_likely_time_columns(table: pa.Table) -> list[str]:
    return [field.name for field in table.schema if _is_likely_time(field, table[field.name])]


def _is_likely_time(field: pa.Field, column: Column) -> bool:
    dtype = field.type
    if pa.types.is_timestamp(dtype) or pa.types.is_date(dtype):
        return True
    if has_field_metadata(field, DATETIME_METADATA):
        return True
    sample = decode_column(column.slice(0, 50 * _SAMPLE_SIZE).drop_null().slice(0, _SAMPLE_SIZE))
    if not (len(sample) and (is_text(sample.type) or is_number(sample.type))):
        return False
    texts = sample.cast(pa.large_string())
    pattern = _DATE_PATTERN + (r"|^\s*[\d.]{4,}\s*$" if _NAME_PATTERN.search(field.name) else "")
    return bool(pc.mean(pc.match_substring_regex(texts, pattern).cast(pa.int8())).as_py() >= 0.5)
