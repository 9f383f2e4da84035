"""Which points of two results are the same rows, though no file need have an id."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..data.arrays import AnyArray, BoolArray, Int64Array
from ..data.arrow import decode_column, is_number, is_text, to_float64, to_numpy
from ..engine.point_set import hash_rows
from ..preprocessing.prepared import PreparedPoints

_POSITION_DECIMALS = 7  # Of a degree, about a centimeter.
# Of the previous rows. If this share recurs, the new file continues the old one. Below it, rows
# may merely share an address, as some do in any two samples.
_MIN_SHARE_WITH_TIMES = 0.5
_MIN_SHARE_WITHOUT_TIMES = 0.95


class RowMatch(NamedTuple):
    """By point of one of the two results."""

    location_keys: Int64Array
    is_unmatched: BoolArray  # The other result does not hold it.
    is_repeat: BoolArray  # An earlier point of its own result has the same location and time.


class RowMatches(NamedTuple):
    current: RowMatch
    previous: RowMatch
    is_continuation: bool  # Whether the matches are too many to be coincidences.


def match_rows(prepared: PreparedPoints, previous: PreparedPoints) -> RowMatches:
    """Match rows one to one by location and time, or without times by location and attributes."""
    location_keys = [*map(compute_position_keys, (prepared, previous))]
    keys = location_keys
    has_times = bool(prepared.times and previous.times)
    if prepared.times and previous.times:
        keys = [
            key ^ hash_rows(np.nan_to_num(times.instants))
            for key, times in zip(keys, (prepared.times, previous.times), strict=True)
        ]
    unmatched_masks, repeat_masks = _match_keys(*keys)
    min_share = _MIN_SHARE_WITH_TIMES if has_times else _MIN_SHARE_WITHOUT_TIMES
    is_continuation = 1 - unmatched_masks[1].mean() >= min_share
    if not has_times:
        repeat_masks = [np.zeros_like(mask) for mask in repeat_masks]
    if not (has_times or is_continuation):
        all_keys = np.concatenate(keys) ^ _hash_shared_attributes(prepared, previous)
        unmatched_masks, _ = _match_keys(all_keys[: len(prepared)], all_keys[len(prepared) :])
    matches = map(RowMatch, location_keys, unmatched_masks, repeat_masks, strict=True)
    return RowMatches(next(matches), next(matches), bool(is_continuation))


def compute_position_keys(prepared: PreparedPoints) -> Int64Array:
    positions = prepared.positions
    if not prepared.is_georeferenced:
        return hash_rows(positions.x, positions.y)
    return hash_rows(positions.x.round(_POSITION_DECIMALS), positions.y.round(_POSITION_DECIMALS))


def _match_keys(
    first_keys: Int64Array, second_keys: Int64Array
) -> tuple[list[BoolArray], list[BoolArray]]:
    """Mark in each array the keys beyond their count in the other, and those after their first."""
    orders = [np.argsort(keys) for keys in (first_keys, second_keys)]
    sorted_keys = first_keys[orders[0]], second_keys[orders[1]]
    unmatched_masks = []
    repeat_masks = []
    for order, keys, other_keys in zip(orders, sorted_keys, sorted_keys[::-1], strict=True):
        occurrences = np.arange(len(keys)) - keys.searchsorted(keys)
        other_counts = other_keys.searchsorted(keys, "right") - other_keys.searchsorted(keys)
        unmatched_mask, repeat_mask = np.empty((2, len(keys)), np.bool_)
        unmatched_mask[order] = occurrences >= other_counts
        repeat_mask[order] = occurrences > 0
        unmatched_masks.append(unmatched_mask)
        repeat_masks.append(repeat_mask)
    return unmatched_masks, repeat_masks


def _hash_shared_attributes(prepared: PreparedPoints, previous: PreparedPoints) -> Int64Array:
    """Hash the columns that hold numbers in both results, or text in both. `prepared` is first."""
    names = {*prepared.layer.attributes.column_names} & {*previous.layer.attributes.column_names}
    codes: list[AnyArray] = []
    for name in sorted(names - {"source_file", *prepared.layer.location_columns}):
        columns = [
            points.take_point_values(decode_column(points.layer.attributes[name]))
            for points in (prepared, previous)
        ]
        if all(is_number(column.type) for column in columns):
            codes.append(np.nan_to_num(np.concatenate([*map(to_float64, columns)])))
        elif all(is_text(column.type) for column in columns):
            chunks = [
                chunk for column in columns for chunk in column.cast(pa.large_string()).chunks
            ]
            encoded = pc.dictionary_encode(pa.chunked_array(chunks).fill_null(""))
            codes.append(to_numpy(encoded.combine_chunks().indices))
    return hash_rows(np.zeros(len(prepared) + len(previous)), *codes)
