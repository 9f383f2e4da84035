"""Per-cluster statistics of attribute columns. All of them ignore missing values."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..data.arrays import AnyArray, Float64Array, Int32Array
from ..data.arrow import Column, is_any_true, is_text, set_null_where, to_float64, to_numpy
from ..data.layer import DecimalSeparator
from ..data.times import from_milliseconds, to_python_compatible
from ..errors import AmbiguousInputError, DataError, SettingError
from ..formatting import mention_option
from ..read.parse.numbers import is_mostly_amounts, parse_amounts
from ..read.parse.times import parse_time_column
from ..settings import SummarySpec
from ..settings.summary import STATISTICS

_MAX_CATEGORY_COUNT = 30


def list_supported_statistics(column: Column) -> tuple[str, ...]:
    """List the statistics that `column` supports, judging by its first 1,000 non-null values."""
    if pa.types.is_nested(column.type) or pa.types.is_null(column.type):
        return ()
    _, non_numeric = parse_amounts(column.drop_null().slice(0, 1000), "either")
    return STATISTICS[3:] if len(non_numeric) or pa.types.is_temporal(column.type) else STATISTICS


def check_summary(summary: SummarySpec, column: Column) -> None:
    """Raise `SettingError` if `column` does not support `summary.statistic`."""
    supported = list_supported_statistics(column)
    if summary.statistic not in supported:
        remedy = f"choose from {', '.join(supported)}" if supported else "choose another column"
        non_numeric = (
            parse_amounts(column.drop_null().slice(0, 1000), "either")[1] if supported else []
        )
        example = f" (one is {str(non_numeric[0])[:40]!r})" if len(non_numeric) else ""
        raise SettingError(
            f"{mention_option('summarize')}: {summary.column!r} does not hold numbers{example}, so "
            "it "
            f"has no {summary.statistic}: {remedy}."
        )


def parse_summary_column(
    summary: SummarySpec,
    column: Column,
    date_order: str | None,
    decimal_separator: DecimalSeparator | None,
) -> Column:
    """Parse a text column of numbers or times, because as text "9" would sort after "10".

    Return any other column unchanged.
    """
    if not is_text(column.type) or summary.statistic in ("mode", "distinct"):
        return column
    if list_supported_statistics(column) == STATISTICS or is_mostly_amounts(column):
        numbers, non_numeric = parse_amounts(column, decimal_separator)
        if len(non_numeric):
            raise DataError(
                f"{mention_option('summarize')}: {summary.column!r} holds "
                f"{non_numeric[0].as_py()[:40]!r} "
                "among its numbers: write them all alike and in one unit, or leave such rows out "
                f"with {mention_option('where')}."
            )
        return numbers
    try:
        instants, wall_clock, _ = parse_time_column(summary.column, column, date_order)
    except AmbiguousInputError as error:
        raise DataError(
            f"{error.cause} Name that column with {mention_option('time')} as well."
        ) from None
    except DataError:
        return column
    zone = None if np.array_equal(instants, wall_clock, equal_nan=True) else "UTC"
    return from_milliseconds(instants, zone)


def summarize_column(
    values: Column,
    labels: Int32Array,
    cluster_count: int,
    statistic: str,
    fractions: Float64Array | None = None,
) -> pa.Array:
    """Compute `statistic` of `values` for each cluster.

    `labels` holds the cluster of each value, and `fractions` its weight in a sum.
    """
    if pa.types.is_floating(values.type):
        values = set_null_where(pc.is_nan(values), values)
    if values.null_count:
        is_valid = to_numpy(values.is_valid())
        values = values.drop_null()
        labels = labels[is_valid]
        fractions = None if fractions is None else fractions[is_valid]
    sizes = np.bincount(labels, minlength=cluster_count)
    if statistic in ("sum", "mean"):
        return _compute_sum_or_mean(values, labels, sizes, statistic, fractions)

    # Sorting value ranks, with the label in the high bits, works for every dtype.
    encoded = pc.dictionary_encode(pa.chunked_array(values).combine_chunks())
    order = to_numpy(pc.sort_indices(encoded.dictionary))
    ranks = np.empty(len(order), np.int64)
    ranks[order] = np.arange(len(order))
    keys = np.sort(labels.astype(np.int64) << 32 | ranks[to_numpy(encoded.indices)])
    starts = np.cumsum(sizes) - sizes

    def take_values(key_indices: AnyArray) -> pa.Array:
        """Decode the value at one index of `keys` per cluster, or null for an empty cluster."""
        dictionary_indices = np.zeros(cluster_count, np.int64)
        dictionary_indices[sizes > 0] = order[keys[key_indices[sizes > 0]] & 0xFFFFFFFF]
        return encoded.dictionary.take(pa.array(dictionary_indices, mask=sizes == 0))

    if statistic in ("min", "max"):
        return take_values(starts if statistic == "min" else starts + sizes - 1)
    if statistic == "median":
        lower_medians = take_values(starts + (sizes - 1) // 2).cast(pa.float64(), safe=False)
        upper_medians = take_values(starts + sizes // 2).cast(pa.float64(), safe=False)
        return pc.divide(pc.add(lower_medians, upper_medians), 2)
    run_starts = np.flatnonzero(np.diff(keys, prepend=-1))
    distinct_counts = np.bincount(keys[run_starts] >> 32, minlength=cluster_count)
    if statistic == "distinct":
        return pa.array(distinct_counts)
    # Longest run first in each cluster. The sort is stable, so a tie goes to the lowest value.
    run_order = np.lexsort((-np.diff(run_starts, append=len(keys)), keys[run_starts] >> 32))
    first_runs = np.cumsum(distinct_counts) - distinct_counts
    return take_values(np.append(run_starts[run_order], 0)[first_runs])


def _compute_sum_or_mean(
    values: Column,
    labels: Int32Array,
    sizes: AnyArray,
    statistic: str,
    fractions: Float64Array | None,
) -> pa.Array:
    """Compute the sum or mean per cluster. A sum of integers is exact if it fits in int64."""
    numbers = to_float64(values)
    if statistic == "mean":
        return pa.array(
            np.bincount(labels, numbers, len(sizes)) / np.maximum(sizes, 1), mask=sizes == 0
        )
    is_integer = pa.types.is_integer(values.type) or pa.types.is_boolean(values.type)
    if is_integer and fractions is None and np.abs(numbers).sum() < 2**62:
        totals = np.zeros(len(sizes), np.int64)
        np.add.at(totals, labels, to_numpy(values.cast(pa.int64())))
        return pa.array(totals, mask=sizes == 0)
    terms = numbers if fractions is None else numbers * fractions
    return pa.array(np.bincount(labels, terms, len(sizes)), pa.float64(), mask=sizes == 0)


def is_categorical(column: Column) -> bool:
    """Check whether a numeric `column` has few distinct integers, like district or tag IDs."""
    sample = column.take(np.arange(0, len(column), len(column) // 20_000 + 1)).drop_null()
    if is_text(sample.type):  # Numbers stored as text, such as 01067 or 1.10.
        is_zero_padded = is_any_true(pc.match_substring_regex(sample, r"^0\d"))
        return is_zero_padded or len(pc.unique(sample)) <= min(_MAX_CATEGORY_COUNT, len(sample) / 2)
    numbers = to_float64(sample)
    distinct_numbers = np.unique(numbers[~np.isnan(numbers)])
    is_integer = np.array_equal(distinct_numbers, np.rint(distinct_numbers))
    return is_integer and 0 < len(distinct_numbers) <= min(_MAX_CATEGORY_COUNT, len(numbers) / 2)


def find_most_common_values(values: Column, max_count: int) -> list[tuple[object, int]]:
    """Find the `max_count` most frequent values, with their counts.

    Ties are in ascending order of value, as for the "mode" statistic.
    """
    if pa.types.is_floating(values.type):
        values = set_null_where(pc.is_nan(values), values)
    value_counts = pa.Table.from_struct_array(
        pc.value_counts(to_python_compatible(values.drop_null()))
    )
    order = pc.sort_indices(value_counts, [("counts", "descending"), ("values", "ascending")])
    top_rows = value_counts.take(order[:max_count]).to_pylist()
    return [(row["values"], row["counts"]) for row in top_rows]
