"""How an edit in the window becomes a change of settings."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from geodbscan.settings import Length, Settings
from geodbscan.settings.clustering import TIME_FILTERS
from geodbscan.settings.distances import DISTANCES, list_distance_options
from geodbscan.settings.methods import FIXED_RADIUS_OPTIONS
from geodbscan.settings.significance import SCAN_NULL_MODELS, get_null_model_name
from geodbscan.settings.units import METERS_PER_UNIT, round_to_significant_digits

if TYPE_CHECKING:
    from geodbscan.preprocessing.metrics import Metric

TIME_FORMAT_OPTIONS = "date_order", "time_digits", "time_of_day"  # They belong to one column.
_RADIUS_DIGITS = 3


def complete_changes(
    settings: Settings, requested: Mapping[str, Any], suggested_radius: Length | None
) -> dict[str, Any]:
    """Select the `requested` values that differ, and clear the options that they invalidate."""
    values = vars(settings)
    changes = {name: value for name, value in requested.items() if value != values[name]}
    if "metric" in changes:
        changes["eps"] = requested.get("eps")
    is_new_distance = list_distance_options(values | changes) != list_distance_options(values)
    if is_new_distance and settings.eps == suggested_radius and "eps" not in requested:
        changes["eps"] = None
    if "method" in changes:
        changes["min_cluster_size"] = None
    if "time" in changes:
        changes = dict.fromkeys((*TIME_FORMAT_OPTIONS, *TIME_FILTERS)) | changes
    return changes


def apply_time_filters(settings: Settings, time_filters: Mapping[str, Any]) -> Settings:
    """Apply the values of the filter editor, and reset the format of another time column."""
    if time_filters.get("time") != settings.time:
        time_filters = {**dict.fromkeys(TIME_FORMAT_OPTIONS), **time_filters}
    return settings.with_changes(**time_filters)


def complete_method_changes(
    settings: Settings, changes: Mapping[str, Any], last_radius_settings: Settings
) -> dict[str, Any]:
    """Switch to the scan when a baseline is chosen, and restore the radius when it is left."""
    changes = dict(changes)
    can_scan = get_null_model_name(vars(settings) | changes) in SCAN_NULL_MODELS
    is_new_baseline = can_scan and settings.null_model not in SCAN_NULL_MODELS
    names_method = any(changes.get(name) for name in ("method", *FIXED_RADIUS_OPTIONS))
    if is_new_baseline and not names_method and not settings.time_eps:
        changes["method"] = "scan"
    leaves_scan = settings.method == "scan" and (changes.get("method") == "dbscan" or not can_scan)
    has_same_points = all(
        vars(last_radius_settings)[name] == (vars(settings) | changes)[name]
        for name in ("metric", "weight", *DISTANCES)
    )
    if leaves_scan and has_same_points:
        radius = {"eps": last_radius_settings.eps, "min_samples": last_radius_settings.min_samples}
        changes = {"method": "dbscan"} | radius | changes
    return changes


def round_radius(length: float, metric: Metric, current_radius: Length | None) -> Length:
    """Round `length`, which is in the units of `metric`, in the unit of `current_radius`."""
    unit = (current_radius.unit if current_radius else "") or metric.unit
    meters = length * (metric.meters_per_unit or 1)
    if unit in ("m", "km"):
        return Length.from_meters(round_to_significant_digits(meters, _RADIUS_DIGITS))
    value = meters / METERS_PER_UNIT[unit] if unit else length
    return Length(round_to_significant_digits(value, _RADIUS_DIGITS), unit)
