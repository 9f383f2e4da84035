"""Hints about the input that can make a result empty or misleading."""

from ..hint import Hint
from ..preprocessing.prepared import PreparedPoints
from ..read.parse.time_of_day import find_time_of_day_column
from ..settings import Length
from ..settings.units import round_to_significant_digits
from .patterns import find_pair_distances, is_evenly_spread

_SPHERE_ERROR = 0.006  # The most by which the sphere and a true projection differ.


def suggest_planar_metric(prepared: PreparedPoints, eps: Length) -> Hint | None:
    """Suggest it on a regular grid, where the sphere's small error decides the neighbors."""
    crs = prepared.layer.crs
    is_haversine_2d = prepared.metric.surface.is_curved and prepared.settings.is_straight_line_2d
    if not (is_haversine_2d and crs and crs.is_projected):
        return None
    limits = eps.meters * (1 - _SPHERE_ERROR), eps.meters * (1 + _SPHERE_ERROR)
    distances, max_complete_distance = prepared.get_cached(find_pair_distances)
    start, stop = distances.searchsorted(limits)
    if limits[1] > max_complete_distance or stop - start < max(0.1 * stop, 20):
        return None
    return Hint(
        f"Many points lie just {prepared.metric.format_length(eps)} apart in the layer's own "
        "coordinates, and the sphere may put them on either side of the radius.",
        "Measure in the layer's plane",
        {"metric": "planar", "eps": Length(eps.value, eps.unit or "m")},
    )


def suggest_time_of_day(prepared: PreparedPoints) -> Hint | None:
    settings = prepared.settings
    if settings.time_of_day or not (prepared.times and prepared.times.is_date_only):
        return None
    if (clock_column := find_time_of_day_column(prepared.layer.attributes)) is None:
        return None
    problem = (
        f"{settings.time!r} holds bare dates, and {clock_column!r} looks like their time of day."
    )
    return Hint(problem, "Join it to the dates", {"time_of_day": clock_column})


def suggest_lower_minimum(prepared: PreparedPoints, min_samples: float) -> Hint | None:
    half_min_samples = min(prepared.points.total_weight, min_samples) / 2
    is_fraction = prepared.settings.weight and half_min_samples < 2
    if not (
        new_min_samples := round_to_significant_digits(half_min_samples)
        if is_fraction
        else min(max(int(half_min_samples), 2), min_samples - 1)
    ):
        return None
    problem = f"All points are noise: too few lie together to reach the minimum of {min_samples:,}."
    return Hint(problem, "Lower the minimum", {"min_samples": new_min_samples})


def suggest_significance_test(prepared: PreparedPoints) -> Hint | None:
    settings = prepared.settings
    # With these, it is not the positions alone that make the clusters.
    if settings.weight or settings.group or settings.time_eps or settings.null_model:
        return None
    # Buildings and the like cannot overlap, so an even spread says nothing of chance.
    has_only_points = prepared.layer.geometry.has_only_points
    if not (has_only_points and settings.is_straight_line_2d and is_evenly_spread(prepared)):
        return None
    problem = (
        "The points are spread about as evenly as random ones, which give clusters too: these "
        "may be no more than chance."
    )
    return Hint(problem, "Test them against chance", {"study_area": ""})
