"""Builders of SQL conditions for `where`, with identifiers and literals safely quoted."""

import math
import re
from collections.abc import Sequence

_TOKEN_PATTERN = re.compile(r"""'[^'\\]*'|"[^"]*"|\w+|--|/\*|[()\[\]$\\]""")


def _quote_identifier(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def _format_literal(value: object) -> str:
    if isinstance(value, int) or (isinstance(value, float) and math.isfinite(value)):
        return str(value).lower()
    return "'" + str(value).replace("'", "''") + "'"


def build_in_condition(column_name: str, values: Sequence[object]) -> str:
    """Build the condition that a column equals one of `values`. None matches NULL.

    >>> print(build_in_condition("kind", ["O'Hare", None]))
    ("kind" = 'O''Hare' OR "kind" IS NULL)
    """
    literals = [_format_literal(value) for value in values if value is not None]
    terms = []
    if literals:
        terms.append(f"= {literals[0]}" if len(literals) == 1 else f"IN ({', '.join(literals)})")
    if len(literals) < len(values):
        terms.append("IS NULL")
    condition = " OR ".join(f"{_quote_identifier(column_name)} {term}" for term in terms)
    return f"({condition})" if len(terms) > 1 else condition


def build_range_condition(column_name: str, min_value: object, max_value: object) -> str:
    """Build the condition that a column is in an inclusive range. Either bound may be None.

    >>> print(build_range_condition("mag", 4, None))
    "mag" >= 4
    """
    comparisons = ((">=", min_value), ("<=", max_value))
    return " AND ".join(
        f"{_quote_identifier(column_name)} {operator} {_format_literal(bound)}"
        for operator, bound in comparisons
        if bound is not None
    )


def split_conjunction(expression: str) -> list[str]:
    """Split an SQL condition at each outermost AND, if it is a plain conjunction.

    >>> split_conjunction("a BETWEEN 1 AND 2 and (b OR c) AND d = 'x AND y'")
    ['a BETWEEN 1 AND 2', '(b OR c)', "d = 'x AND y'"]
    >>> split_conjunction("a AND b OR c")
    ['a AND b OR c']
    """
    terms = []
    start = 0
    depth = 0
    is_in_between = False
    for match in _TOKEN_PATTERN.finditer(expression):
        token = match[0].upper()
        depth += (token in ("(", "[", "CASE")) - (token in (")", "]", "END"))
        if token in ("--", "/*", "$", "\\") or (token == "OR" and not depth):
            return [expression]
        if depth or token not in ("AND", "BETWEEN"):
            continue
        if token == "AND" and not is_in_between:
            terms.append(expression[start : match.start()].strip())
            start = match.end()
        is_in_between = token == "BETWEEN"
    return [*terms, expression[start:].strip()]
