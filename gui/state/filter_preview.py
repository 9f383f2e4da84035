"""The number of rows that a filter would keep."""

from dataclasses import replace
from functools import partial

import numpy as np

from geodbscan.data.arrow import to_numpy
from geodbscan.data.layer import Layer
from geodbscan.data.overlay import find_rows_in_polygons
from geodbscan.pipeline import Pipeline
from geodbscan.read.load import read_layer, read_second_layer
from geodbscan.read.time_filter import filter_by_time
from geodbscan.runtime import LastValueCache, Progress
from geodbscan.settings import ReadOptions, Settings
from geodbscan.settings.clustering import TIME_FILTERS


class FilterPreview:
    """A counter that reads the input again only once, and only if `layer` lacks some rows."""

    def __init__(self, layer: Layer) -> None:
        self._layer = layer
        self._cache = LastValueCache()

    def count_rows(
        self, options: ReadOptions, settings: Settings, progress: Progress
    ) -> tuple[int, int]:
        """Count the rows that `options` and `settings` keep, and all rows."""
        pipeline = self._cache.get_or_compute("all rows", partial(self._read_all_rows, progress))
        layer = pipeline.layer
        keep_mask = np.ones(len(layer), np.bool_)
        if options.where:
            from geodbscan.read.where import evaluate_condition

            arguments = len(layer), options.where, layer.decimal_separator, "where"
            keep_mask &= to_numpy(evaluate_condition(layer.attributes, *arguments).fill_null(False))
        if within := options.within:

            def find_inside_rows() -> np.ndarray:
                polygons = read_second_layer(within, "within", layer, progress)
                return find_rows_in_polygons(polygons, polygons.to_shapes(), layer)[1]

            inside_rows = self._cache.get_or_compute("within", find_inside_rows, within)
            keep_mask &= np.bincount(inside_rows, minlength=len(layer)) > 0
        rows = np.flatnonzero(keep_mask)
        has_time_filter = any(getattr(settings, name) for name in TIME_FILTERS)
        if len(rows) and has_time_filter and (times := pipeline.get_times(settings)):
            selection, _ = filter_by_time(layer.take(rows), times.take(rows), settings)
            return len(selection.layer), len(layer)
        return len(rows), len(layer)

    def _read_all_rows(self, progress: Progress) -> Pipeline:
        layer = self._layer
        options = replace(layer.options, where=None, within=None)
        return Pipeline(
            layer if options == layer.options else read_layer(layer.paths, options, progress)
        )
