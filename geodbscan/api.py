"""The functions of the Python API."""

import os
from collections.abc import Sequence
from dataclasses import fields
from datetime import date, timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from .data.arrays import AnyArray, Float64Array
from .engine import dbscan as engine
from .engine.point_set import create_validated_points
from .engine.surfaces import PLANE, SPHERE
from .errors import SettingError
from .runtime import Progress
from .settings import Duration, ReadOptions, Settings
from .settings.clustering import DEFAULT_MIN_SAMPLES
from .settings.options import match_name

if TYPE_CHECKING:
    from pandas import DataFrame

    from .result import Result

    type Input = str | os.PathLike[str] | DataFrame


def dbscan(
    x: ArrayLike,
    y: ArrayLike,
    eps: float | str,
    min_samples: float = DEFAULT_MIN_SAMPLES,
    *,
    metric: str = "haversine",
    border: str = "first",
    weight: ArrayLike | None = None,
    group: ArrayLike | None = None,
    time: ArrayLike | None = None,
    time_eps: object = None,
    min_cluster_size: int | None = None,
) -> engine.Fit:
    """Cluster points with exact DBSCAN.

    Parameters
    ----------
    x, y : array_like
        Longitudes and latitudes in degrees, or any numbers if `metric` is "planar".
    eps : float or str
        The radius: meters or text such as "1.5km"; if planar, a number in the units of x and y.
    min_samples : int, or float with `weight`
        The number or the weight of the neighbors that make a point core, itself included.
    metric : {"haversine", "planar"}
    border : {"first", "nearest", "noise"}
        The assignment of a border point: one within `eps` of a core point, but not core itself.
    weight, group, time : array_like, optional
        One value for each point. Times are `datetime64` values or plain numbers.
    time_eps : str, timedelta or float
        The largest time gap between neighbors, such as "2h"; a number if the times are numbers.
    min_cluster_size : int, optional
        Smaller clusters become noise.

    Returns
    -------
    Fit
        `labels` numbers the clusters from 0, with -1 for noise. `is_core` marks core points.

    Examples
    --------
    >>> dbscan([179.9995, -179.9995, 10], [0, 0, 0], eps=250, min_samples=2).labels
    array([ 0,  0, -1], dtype=int32)
    """
    settings = Settings.from_mapping(
        {
            "eps": eps,
            "min_samples": min_samples,
            "min_cluster_size": min_cluster_size,
            "metric": metric,
            "border": border,
            "weight": None if weight is None else "weight",
        }
    )
    surface = SPHERE if settings.metric == "haversine" else PLANE
    if settings.eps is None:
        raise SettingError("Give eps. To have it suggested, use geodbscan.cluster.")
    if settings.eps.unit and not surface.is_curved:
        raise SettingError("Planar arrays have no unit: give eps as a bare number.")
    times, time_tolerance = _parse_time_arguments(time, time_eps)
    points = create_validated_points(x, y, surface, weight, group, times, time_tolerance)
    min_weight = settings.min_samples or DEFAULT_MIN_SAMPLES
    fit = engine.run_dbscan(points, settings.eps.meters, min_weight, settings.border, Progress())
    if not settings.min_cluster_size:
        return fit
    from .algorithms.algorithm import Clustering

    clustering = Clustering(fit.labels, fit.is_core, {})
    labels = clustering.keep_clusters(
        clustering.count_members() >= settings.min_cluster_size
    ).labels
    return engine.Fit(labels, fit.is_core & (labels >= 0))


def _parse_time_arguments(time: ArrayLike | None, time_eps: Any) -> tuple[ArrayLike | None, float]:
    """Convert `time` and `time_eps` to numbers in one unit: milliseconds for datetimes."""
    if (time is None) != (time_eps is None):
        raise SettingError("Give time and time_eps together.")
    if time is None:
        return None, 0.0
    # A pandas column with a time zone would otherwise become an object array.
    times = np.asarray(time, "M8[ms]" if hasattr(getattr(time, "dtype", None), "tz") else None)
    if times.dtype.kind == "M":
        if isinstance(time_eps, np.timedelta64):
            time_eps = time_eps.astype("m8[us]").item()
        return _to_epoch_milliseconds(times), Duration.parse(time_eps).milliseconds
    if not (
        isinstance(time_eps, int | float | np.integer | np.floating) and 0 <= time_eps < np.inf
    ):
        raise SettingError("With times that are not datetime64, time_eps is a number from 0 up.")
    return times, float(time_eps)


def _to_epoch_milliseconds(times: AnyArray) -> Float64Array:
    """Convert datetime64 `times` to milliseconds since the epoch, with NaN for NaT."""
    unit, units_per_tick = np.datetime_data(times.dtype)
    if unit not in ("W", "D", "h", "m", "s", "ms"):
        return _to_epoch_milliseconds(times.astype("M8[ms]"))
    # Multiplying is faster than NumPy's conversion between units.
    tick_milliseconds = np.array(units_per_tick, f"m8[{unit}]") / np.timedelta64(1, "ms")
    milliseconds: Float64Array = np.multiply(
        times.view(np.int64), tick_milliseconds, dtype=np.float64
    )
    milliseconds[np.isnat(times)] = np.nan
    return milliseconds


def cluster(
    source: "Input | Sequence[Input]",
    /,
    *more_sources: "Input",
    settings: str | os.PathLike[str] | None = None,
    eps: float | str | None = None,
    min_samples: float | None = None,
    scale: str | None = None,
    method: str | None = None,
    min_cluster_size: int | None = None,
    max_diameter: float | str | None = None,
    selection: str | None = None,
    merge_within: float | str | None = None,
    weight: str | None = None,
    group: str | None = None,
    time: str | None = None,
    time_of_day: str | None = None,
    time_eps: str | timedelta | None = None,
    date_order: str | None = None,
    time_digits: str | None = None,
    time_zone: str | None = None,
    since: str | date | None = None,
    until: str | date | None = None,
    hours: str | Sequence[int] | None = None,
    weekdays: str | Sequence[str] | None = None,
    last: str | timedelta | None = None,
    backtest: str | timedelta | None = None,
    period: str | None = None,
    recent: str | timedelta | None = None,
    track: str | None = None,
    max_gap: str | timedelta | None = None,
    metric: str | None = None,
    between: str | None = None,
    network: "Input | None" = None,
    max_snap: float | str | None = None,
    join_crossings: bool | None = None,
    depth: str | None = None,
    height: str | None = None,
    border: str | None = None,
    outline: str | None = None,
    outlier_scores: bool | None = None,
    summarize: Sequence[str] | None = None,
    cases: str | None = None,
    population: str | None = None,
    population_layer: "Input | None" = None,
    study_area: "Input | None" = None,
    min_ratio: float | None = None,
    simulations: int | None = None,
    independent_rows: bool | None = None,
    prospective: bool | None = None,
    seed: int | None = None,
    max_p: float | None = None,
    previous: str | os.PathLike[str] | None = None,
    name_from: "Input | None" = None,
    name_column: str | None = None,
    name_at: Sequence[str] | None = None,
    edit: Sequence[str] | None = None,
    rank_by: str | None = None,
    top: int | None = None,
    layer: str | None = None,
    crs: object = None,
    x: str | None = None,
    y: str | None = None,
    swap_xy: bool | None = None,
    encoding: str | None = None,
    decimal: str | None = None,
    where: str | None = None,
    within: "Input | None" = None,
    **unknown_options: object,
) -> "Result":
    """Cluster a file or a GeoDataFrame.

    Parameters
    ----------
    source, *more_sources : path or GeoDataFrame, or a list of them
    eps, min_samples, ...
        The command line's flags, with underscores, such as `eps="250m"` and `min_samples=10`.
        None selects the default.
    settings : path, optional
        An earlier result, whose options apply wherever a keyword is None. "" clears one.

    Returns
    -------
    Result
        With `points`, `clusters` and `centers` as GeoDataFrames, and `write` to save them.

    Examples
    --------
    >>> from geodbscan_resources import SAMPLES
    >>> cluster(SAMPLES["snow"].path, eps="30m", min_samples=10)
    <Result: 6 clusters and 98 noise in 324 rows>
    """
    options = dict(locals())
    from .pipeline import Pipeline
    from .read.option_inheritance import resolve_run_options
    from .warmup import start_compiling_outputs

    option_names = [field.name for field in (*fields(Settings), *fields(ReadOptions))]
    for name, value in unknown_options.items():
        options[match_name(name, option_names, "option")] = value
    request = resolve_run_options(options)
    start_compiling_outputs()
    progress = Progress()
    sources = [source, *more_sources] if more_sources else source
    pipeline = Pipeline(request.read_input(sources, progress))
    return pipeline.run_request(request, progress)


def load(
    path: str | os.PathLike[str],
    *,
    network: "Input | None" = None,
    population_layer: "Input | None" = None,
) -> "Result":
    """Load a result from its GeoPackage, with the labels, statistics and names that were saved.

    Parameters
    ----------
    path : path
    network, population_layer : path or GeoDataFrame, optional
        The layer that the result was made with. By default it is the file of that name beside the
        result, which is refused if its content differs.
    """
    from . import pipeline
    from .read.layer_files import check_unchanged

    named_layers = {"network": network, "population_layer": population_layer}
    result = pipeline.load_result(Path(path), Progress(), named_layers)
    for option in named_layers:
        check_unchanged(getattr(result.settings, option), option)
    return result
