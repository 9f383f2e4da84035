"""Reads the columns that a clustering needs, applies the row filters, and builds the points."""

import itertools
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from ..data.arrays import AnyArray, BoolArray, Float64Array
from ..data.arrow import Column
from ..data.column_names import find_named_column
from ..data.layer import Layer
from ..data.location import LonLat, find_failed_geocodes
from ..engine.point_set import PointSet, create_validated_points
from ..engine.surfaces import SPHERE
from ..errors import AmbiguousInputError, DataError
from ..formatting import format_count, format_percentage, mention_option
from ..read.parse.numbers import parse_amounts_strictly
from ..read.parse.times import ParsedTimes
from ..settings import Settings
from .groups import encode_groups
from .heights import convert_to_heights, read_vertical_values
from .metrics import Metric, PlanarMetric
from .prepared import PreparedPoints
from .row_filters import RowFilter, apply_row_filters

# One row with this share of the weight, among at least this many, looks like a placeholder.
_DOMINANT_WEIGHT_SHARE = 0.9
_MIN_WEIGHTED_ROWS = 20


class _RowValues(NamedTuple):
    """The parsed columns, by row of the layer."""

    location_mask: BoolArray
    lonlat: LonLat | None
    weights: Float64Array | None
    groups: AnyArray | None
    group_values: Column | None
    times: ParsedTimes | None
    vertical_values: Float64Array | None


def prepare_points(
    layer: Layer,
    times: ParsedTimes | None,
    settings: Settings,
    extra_filters: Iterable[RowFilter] = (),
) -> PreparedPoints:
    """Build the points of `layer`. `times` are by row, and `extra_filters` apply last."""
    values = _read_row_values(layer, times, settings)
    row_filters = itertools.chain(_list_row_filters(layer, values, settings), extra_filters)
    keep_mask, skipped_rows = apply_row_filters(row_filters, len(layer))
    notices = [skipped.notice for skipped in skipped_rows if skipped.reason]
    if values.lonlat:  # They are about locations too, and so follow the notice on missing ones.
        index = int(not values.location_mask.all())
        notices[index:index] = values.lonlat.notices
    notices += _list_notices(layer, values, settings, keep_mask)
    if len(layer) and not keep_mask.any():  # A saved result may have no rows at all.
        raise DataError(f"No row of {layer.name} can be placed. {' '.join(notices)}")
    rows = None if keep_mask.all() else np.flatnonzero(keep_mask)

    def select_rows(row_values: Any) -> Any:
        return row_values if rows is None or row_values is None else row_values[rows]

    positions = None
    if values.lonlat:
        positions = PointSet(select_rows(values.lonlat.lon), select_rows(values.lonlat.lat), SPHERE)
    if positions is not None and settings.metric == "haversine":
        x, y = positions.x, positions.y
        metric = Metric()
    else:
        x, y = select_rows(layer.geometry.x), select_rows(layer.geometry.y)
        metric = PlanarMetric(layer.projection if values.lonlat else None, x, y)
    times = times and ParsedTimes(select_rows(times.instants), select_rows(times.wall_clock), [])
    points = create_validated_points(
        x,
        y,
        metric.surface,
        select_rows(values.weights),
        select_rows(values.groups),
        times.instants if times and settings.time_eps else None,
        settings.time_eps.milliseconds if settings.time_eps else 0.0,
    )
    if positions is None:
        positions = points.drop_attributes()
    if values.vertical_values is not None:
        heights = convert_to_heights(select_rows(values.vertical_values), settings, metric)
        points = replace(points, heights=heights)
    return PreparedPoints(
        layer, rows, points, positions, metric, times, values.group_values, settings, notices
    )


def _read_row_values(layer: Layer, times: ParsedTimes | None, settings: Settings) -> _RowValues:
    location_mask = np.isfinite(layer.geometry.x) & np.isfinite(layer.geometry.y)
    lonlat = None
    if location_mask.any() or not len(layer):
        try:
            lonlat = layer.lonlat
        except AmbiguousInputError:
            if settings.metric == "haversine":
                raise
    weights = _read_weights(layer, settings.weight) if settings.weight else None
    groups = group_values = None
    if settings.group:
        groups, group_values = encode_groups(*find_named_column(layer.attributes, settings.group))
    vertical_values = read_vertical_values(layer, settings)
    return _RowValues(location_mask, lonlat, weights, groups, group_values, times, vertical_values)


def _read_weights(layer: Layer, requested_name: str) -> Float64Array:
    name, column = find_named_column(layer.attributes, requested_name)
    weights = parse_amounts_strictly(name, column, layer.decimal_separator, "weight")
    invalid_rows = np.flatnonzero((weights < 0) | np.isinf(weights))
    if len(invalid_rows):
        raise DataError(
            f"A weight must be zero or more, but {name!r} is {weights[invalid_rows[0]]:g} or the "
            f"like in {format_count(len(invalid_rows), 'row')}: correct them, or leave them out "
            "with "
            f"{mention_option('where')}."
        )
    return weights if layer.feature_fractions is None else weights * layer.feature_fractions


def _list_row_filters(layer: Layer, values: _RowValues, settings: Settings) -> Iterator[RowFilter]:
    yield RowFilter(~values.location_mask, "without a location")
    if values.lonlat:
        lon, lat, _ = values.lonlat
        yield RowFilter(~np.isfinite(lon), "")
        if settings.metric == "haversine":
            placeholders = find_failed_geocodes(lon, lat, layer.geometry.x, layer.geometry.y)
            for degrees, mask in placeholders.items():
                yield RowFilter(mask, f"at exactly {degrees}, {degrees} as failed geocodes")
    if values.weights is not None:
        yield RowFilter(np.isnan(values.weights), "without a weight")
    if values.times and settings.time_eps:
        yield RowFilter(np.isnan(values.times.instants), "without a time")
    if values.vertical_values is not None:
        yield RowFilter(np.isnan(values.vertical_values), f"without a {settings.vertical_option}")


def _list_notices(
    layer: Layer, values: _RowValues, settings: Settings, keep_mask: BoolArray
) -> Iterator[str]:
    if values.lonlat:
        if settings.metric == "planar" and layer.crs and layer.crs.is_geographic:
            yield "Under the planar metric, this layer's radius is in degrees."
    elif values.location_mask.any():
        yield "The layer has no place on Earth, so lengths and areas are in its own units."
    if values.weights is not None and keep_mask.sum() >= _MIN_WEIGHTED_ROWS:
        max_weight = values.weights.max(where=keep_mask, initial=0)
        total_weight = values.weights.sum(where=keep_mask)
        if max_weight > _DOMINANT_WEIGHT_SHARE * total_weight:
            yield (
                f"One row weighs {max_weight:,.12g}, which is "
                f"{format_percentage(max_weight, total_weight)} "
                "of all weight. If that stands for a missing value, filter it out."
            )
    if values.times:
        yield from values.times.notices
        undated_count = int(np.count_nonzero(np.isnan(values.times.instants) & keep_mask))
        if undated_count:
            yield f"Time figures leave out {format_count(undated_count, 'row')} without a time."
    yield from _list_centroid_notices(layer, settings, keep_mask)
    vertical_values = values.vertical_values
    if vertical_values is not None and keep_mask.any() and not np.ptp(vertical_values[keep_mask]):
        yield f"Every row has the same {settings.vertical_option}, so it parts none."


def _list_centroid_notices(layer: Layer, settings: Settings, keep_mask: BoolArray) -> Iterator[str]:
    extended_mask = layer.geometry.is_line_or_polygon
    if extended_mask is None or settings.between == "edges":
        return
    row_count = int(np.count_nonzero(extended_mask & keep_mask))
    if row_count:
        notice = (
            f"Clustered {format_count(row_count, 'row')} of lines or polygons by their centroids."
        )
        if settings.is_straight_line_2d and not settings.null_model:
            notice += f" To measure from edge to edge, use {mention_option('between', 'edges')}."
        yield notice
