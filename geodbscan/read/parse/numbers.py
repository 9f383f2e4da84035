"""Parsing of numbers with locale-specific separators, currencies and units."""

import pyarrow as pa
import pyarrow.compute as pc

from ...data.arrays import Float64Array
from ...data.arrow import (
    Column,
    compute_match_fraction,
    is_all_true,
    is_any_true,
    is_number,
    is_text,
    set_null_where,
    to_numpy,
)
from ...data.layer import DecimalSeparator
from ...errors import DataError
from ...formatting import mention_option

MISSING_VALUE_TOKENS = pa.array(
    ["", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null", "None", "-"]
)

_NUMBER_PATTERN = r"^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$"
_GROUPED_NUMBER_TEMPLATE = r"^[-+]?[1-9]\d{0,2}([%s]\d{3})+([%s]\d*)?$"
_AMBIGUOUS_NUMBER_PATTERN = r"^[-+]?[1-9]\d{0,2}[.,]\d{3}$"  # A thousands or decimal separator.
_SPACES_AND_APOSTROPHES = r" '\x{a0}\x{202f}\x{2019}"
# Leading zeros, a code such as 12E3, or too many digits for a float.
_IDENTIFIER_PATTERN = r"^[-+]?0\d|^\d+[eE]\d+$|^[-+]?\d{16,}$"
_AMOUNT_PATTERN = (
    r"^(?P<sign>[-+]?)(?P<prefix>[A-Z]{0,2}\p{Sc}|[A-Z]{3}\pZ)?\pZ?(?P<number>-?\.?\d[\d.,'\pZ]*?)"
    r"(?P<suffix>\pZ?[%\p{Sc}]|\pZ[\pL°][\pL/²³]{0,5}|[a-z]{1,2}|[KMB]|[A-Z][A-Za-z]{1,2})?$"
)
_MULTIPLIER_EXPONENTS = {"K": 3, "k": 3, "M": 6, "B": 9, "bn": 9}  # Powers of ten.
_MULTIPLIER_PATTERN = rf"(\d)\pZ?({'|'.join(_MULTIPLIER_EXPONENTS)})(\pZ?\p{{Sc}})?$"


def detect_decimal_separator(cells: Column) -> DecimalSeparator | None:
    """Detect the decimal separator of `cells`, or None if all are ambiguous like 1.234 or 1,234."""
    ambiguous_mask = pc.match_substring_regex(cells, _AMBIGUOUS_NUMBER_PATTERN)
    unambiguous_cells = cells.filter(pc.invert(ambiguous_mask))
    has_point = is_any_true(pc.match_substring_regex(unambiguous_cells, r"^[^.]*\.[^.,]*$|,.*,"))
    has_comma = is_any_true(pc.match_substring_regex(unambiguous_cells, r"^[^,]*,[^.,]*$|\..*\."))
    if has_point:
        return "either" if has_comma else "."
    return "," if has_comma else None


def find_ambiguous_number(cells: Column) -> str | None:
    """Find the first cell whose separator could be for thousands or for decimals."""
    ambiguous_cells = cells.filter(pc.match_substring_regex(cells, _AMBIGUOUS_NUMBER_PATTERN))
    return str(ambiguous_cells[0].as_py()) if len(ambiguous_cells) else None


def parse_numbers_strictly(cells: Column, decimal_separator: DecimalSeparator) -> Column | None:
    """Parse `cells` as int64 or float64, or return None unless all are numbers.

    Postal codes, phone numbers and long identifiers do not count as numbers.
    """
    if is_all_true(pc.ascii_is_decimal(cells)):  # Fast path for the most common case.
        has_leading_zeros = is_any_true(pc.not_equal(cells.filter(pc.starts_with(cells, "0")), "0"))
        return None if has_leading_zeros else _try_cast(cells, pa.int64())
    numbers = None if decimal_separator == "," else _try_cast(cells, pa.float64())
    if numbers is None:
        cells = _normalize_separators(cells, decimal_separator)
        numbers = _try_cast(cells, pa.float64())
    if numbers is None or not is_all_true(pc.is_finite(numbers)):
        return None
    unsigned_cells = pc.ascii_ltrim(cells, "+-")
    if is_all_true(pc.ascii_is_decimal(unsigned_cells)):
        has_leading_zeros = is_any_true(pc.match_substring_regex(cells, r"^-?0\d"))
        return None if has_leading_zeros else _try_cast(cells, pa.int64())
    # Only these can be identifiers, and matching the others would take longer than parsing them.
    candidate_mask = pc.or_(
        pc.equal(pc.floor(numbers), numbers), pc.starts_with(unsigned_cells, "0")
    )
    if is_any_true(pc.match_substring_regex(cells.filter(candidate_mask), _IDENTIFIER_PATTERN)):
        return None
    if decimal_separator == "either" or _preserves_distinct_values(cells, numbers):
        return numbers
    return None


def _preserves_distinct_values(cells: Column, numbers: Column) -> bool:
    """Check that no two distinct `cells`, such as plots 1.1 and 1.10, parse to the same number."""
    candidate_mask = pc.is_in(numbers, pc.unique(numbers.filter(pc.ends_with(cells, "0"))))
    distinct_cell_count = pc.count_distinct(cells.filter(candidate_mask))
    return bool(distinct_cell_count == pc.count_distinct(numbers.filter(candidate_mask)))


def parse_numbers_leniently(
    column: Column, decimal_separator: DecimalSeparator | None = None
) -> tuple[Column, Column]:
    """Parse `column` as float64, with null for invalid cells, and also return the invalid cells.

    `decimal_separator` is that of the file. It applies only if the column's own is undetectable.
    """
    if is_number(column.type) or pa.types.is_boolean(column.type):
        return column.cast(pa.float64(), safe=False), pa.array([], pa.string())
    if not (is_text(column.type) or pa.types.is_null(column.type)):
        return pa.nulls(len(column), pa.float64()), column.drop_null()
    cells = _clean_cells(column)
    candidates = set_null_where(pc.match_substring_regex(cells, "[a-df-zA-DF-Z]"), cells)
    if decimal_separator != "either":
        decimal_separator = detect_decimal_separator(candidates) or decimal_separator
    if decimal_separator is None:
        candidates = set_null_where(pc.match_substring(candidates, ","), candidates)
    candidates = _normalize_separators(candidates, decimal_separator or ".")
    invalid_mask = pc.invert(pc.match_substring_regex(candidates, _NUMBER_PATTERN))
    numbers = set_null_where(invalid_mask, candidates)
    return numbers.cast(pa.float64()), cells.filter(pc.is_null(numbers)).drop_null()


def parse_amounts(
    column: Column, decimal_separator: DecimalSeparator | None
) -> tuple[Column, Column]:
    """Parse amounts such as $9, 9 km or 2.5K, with the result of `parse_numbers_leniently`.

    Every cell must have the same currency or unit, if any.
    """
    if is_text(column.type):
        column = _clean_cells(column)
        if is_any_true(pc.match_substring_regex(column, _MULTIPLIER_PATTERN)):
            return _parse_multiplied_amounts(column, decimal_separator)
        sample = pc.extract_regex(column.drop_null().slice(0, 1), _AMOUNT_PATTERN).to_pylist()
        first_match = sample[0] if sample else None
        if first_match and (first_match["prefix"] or first_match["suffix"]):
            matches = pc.extract_regex(column, _AMOUNT_PATTERN)
            sign, prefix, number, suffix = (pc.struct_field(matches, index) for index in range(4))
            unit_counts = {pc.count_distinct(unit).as_py() for unit in (prefix, suffix)}
            if matches.null_count == column.null_count and unit_counts == {1}:
                column = pc.binary_join_element_wise(sign, number, pa.scalar("", column.type))
    return parse_numbers_leniently(column, decimal_separator)


def _parse_multiplied_amounts(
    cells: Column, decimal_separator: DecimalSeparator | None
) -> tuple[Column, Column]:
    """Parse amounts, some of which end in a key of `_MULTIPLIER_EXPONENTS`."""
    unscaled_cells = pc.replace_substring_regex(cells, _MULTIPLIER_PATTERN, r"\1\3")
    numbers, _ = parse_amounts(unscaled_cells, decimal_separator)
    suffixes = pc.extract_regex(cells, r"\d\pZ?(?P<suffix>\pL+)\pZ?\p{Sc}?$")
    multipliers = pa.array([*_MULTIPLIER_EXPONENTS], cells.type)
    indices = pc.index_in(pc.struct_field(suffixes, 0), multipliers)
    exponents = pa.array([*_MULTIPLIER_EXPONENTS.values()]).take(indices).fill_null(0)
    # Rounding removes the error of binary fractions, as in 2.01 * 1000.
    scaled_numbers = pc.round(pc.multiply(numbers, pc.power(10.0, exponents)), 6)
    numbers = pc.if_else(pc.equal(exponents, 0), numbers, scaled_numbers)
    return numbers, cells.filter(pc.is_null(numbers)).drop_null()


def parse_amounts_strictly(
    name: str, column: Column, decimal_separator: DecimalSeparator | None, option: str
) -> Float64Array:
    """Parse the column that `option` names. Empty cells are NaN, and invalid ones are an error."""
    numbers, invalid_cells = parse_amounts(column, decimal_separator)
    if len(invalid_cells):
        raise DataError(
            f"Column {name!r} holds {str(invalid_cells[0].as_py())[:40]!r}, which is not plainly a "
            f"number: correct such cells, name the decimal mark with {mention_option('decimal')}, "
            "or "
            f"choose another column for {mention_option(option)}."
        )
    return to_numpy(numbers)


def try_parse_amounts(column: Column, decimal_separator: DecimalSeparator | None) -> Column:
    """Parse a text column whose cells are all amounts. Any other column is returned unchanged."""
    if not (is_text(column.type) and is_mostly_amounts(column)):
        return column
    numbers, invalid_cells = parse_amounts(column, decimal_separator)
    return column if len(invalid_cells) else numbers


def has_numeric_values(column: Column) -> bool:
    """Check whether the first 1,000 rows are numbers, or amounts that are stored as text."""
    return is_number(try_parse_amounts(column.slice(0, 1000), "either").type)


def is_mostly_amounts(cells: Column) -> bool:
    """Check whether most `cells` are numbers, with or without a currency or a unit."""
    return compute_match_fraction(cells.drop_null().slice(0, 1000), _AMOUNT_PATTERN) > 0.5


def _clean_cells(column: Column) -> Column:
    """Trim whitespace and degree signs, and replace missing-value tokens with null."""
    cells = pc.utf8_trim(column.cast(pa.large_string()), " \t\u00a0°")
    return set_null_where(pc.is_in(cells, MISSING_VALUE_TOKENS), cells)


def _try_cast(cells: Column, dtype: pa.DataType) -> Column | None:
    try:
        cells.slice(0, 100).cast(dtype)  # A failing cast is slow, so try a sample first.
        return cells.cast(dtype)
    except pa.ArrowInvalid:
        return None


def _normalize_separators(cells: Column, decimal_separator: DecimalSeparator) -> Column:
    """Rewrite numbers such as 1.234,5 or 1 234.5 as 1234.5.

    Cells that contradict `decimal_separator` remain unparsable.
    """
    if not is_all_true(pc.string_is_ascii(cells)):  # Full-width digits, and Unicode minus signs.
        cells = pc.replace_substring_regex(cells, "[\u2212\uff0d]", "-")
        for wide_char, ascii_char in zip("０１２３４５６７８９．", "0123456789.", strict=True):
            cells = pc.replace_substring(cells, wide_char, ascii_char)
    for thousands_chars, decimal_chars in ((_SPACES_AND_APOSTROPHES, ".,"), (",", "."), (".", ",")):
        if thousands_chars == decimal_separator:
            continue
        grouped_pattern = _GROUPED_NUMBER_TEMPLATE % (thousands_chars, decimal_chars)
        grouped_mask = pc.match_substring_regex(cells, grouped_pattern)
        if decimal_separator == "either":
            ambiguous_mask = pc.match_substring_regex(cells, _AMBIGUOUS_NUMBER_PATTERN)
            grouped_mask = pc.and_not(grouped_mask, ambiguous_mask)
        if is_any_true(grouped_mask):
            cells = pc.if_else(
                grouped_mask, pc.replace_substring_regex(cells, f"[{thousands_chars}]", ""), cells
            )
    if decimal_separator == ",":
        cells = pc.replace_substring(cells, ".", "?")
    return cells if decimal_separator == "." else pc.replace_substring(cells, ",", ".")
