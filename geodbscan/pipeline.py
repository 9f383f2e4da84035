"""Layer and settings in, result out: the one path that every front end takes."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path

from .data.column_names import find_named_column
from .data.layer import Layer
from .errors import AmbiguousInputError, DataError, GeodbscanError, SettingError
from .formatting import mention_option
from .hint import Hint
from .methods.clustering_input import ClusteringInput, build_clustering_input
from .methods.method import create_method
from .neighbors.distance import create_distance
from .read.layer_files import compute_layer_hashes, describe_changed_layers
from .read.load import read_second_layer
from .read.option_inheritance import RunOptions
from .read.parse.times import ParsedTimes, read_row_times
from .read.saved_result import read_saved_points, read_saved_result
from .read.time_filter import filter_by_time
from .result import Result
from .results.change import get_change
from .results.cluster_table import ClusterTable
from .results.comparability import list_comparability_notices
from .results.edits.application import apply_edits
from .results.loading import restore_store
from .results.names.features import NameLayer
from .results.naming import inherit_user_names
from .results.store import ResultStore
from .results.summaries import check_summary
from .results.time_statistics import get_calendar
from .runtime import LastValueCache, Progress
from .settings import Settings, SummarySpec
from .settings.clustering import TIME_FILTERS

PARTIAL_INPUT_NOTICE = (
    "This file holds only part of the data, so clustering it again gives other clusters than the "
    "original file would."
)


class Pipeline:
    """One layer, clustered any number of times. Any thread may call it."""

    def __init__(self, layer: Layer) -> None:
        self.layer = layer
        self._cache = LastValueCache()

    def get_times(self, settings: Settings) -> ParsedTimes | None:
        """Get the time of each row, before any time filter."""
        if not settings.time:
            return None
        parse_times = partial(read_row_times, self.layer.attributes, settings)
        return self._cache.get_or_compute(
            "times", parse_times, settings.list_preparation_values(exclude=TIME_FILTERS)
        )

    def get_input(self, settings: Settings, progress: Progress | None = None) -> ClusteringInput:
        """Get the prepared points with their search and null model, cached for all radii."""
        build_input = partial(self._build_input, settings, progress or Progress())
        network_key = settings.network and settings.network.cache_key
        cache_key = settings.list_preparation_values(), settings.null_model, network_key
        return self._cache.get_or_compute("input", build_input, cache_key)

    def _build_input(self, settings: Settings, progress: Progress) -> ClusteringInput:
        layer = self.layer
        times = self.get_times(settings)
        later = None
        if times and any(getattr(settings, name) for name in TIME_FILTERS):
            (layer, times), later = filter_by_time(layer, times, settings)
        distance = create_distance(settings, self.layer, self._cache)
        context = settings, distance, self._get_null_model_layer(settings), progress
        clustering_input = build_clustering_input(layer, times, *context)
        if later is None:
            return clustering_input
        try:
            later_input = build_clustering_input(later.layer, later.times, *context)
        except DataError as error:
            backtest = mention_option("backtest", settings.backtest)
            raise DataError(f"In the rows that {backtest} holds out: {error.message}") from None
        return clustering_input._replace(later_points=later_input.prepared)

    def _get_null_model_layer(self, settings: Settings) -> Layer | None:
        for option in ("population_layer", "study_area"):
            if reference := getattr(settings, option):
                read_layer = partial(read_second_layer, reference, option, self.layer, Progress())
                return self._cache.get_or_compute(
                    "null model layer", read_layer, reference.cache_key
                )
        return None

    def _get_name_layer(self, settings: Settings, progress: Progress) -> NameLayer | None:
        if (reference := settings.name_from) is None:
            return None

        def read_name_layer() -> NameLayer:
            layer = read_second_layer(reference, "name_from", self.layer, progress)
            return NameLayer(layer, settings.name_column)

        return self._cache.get_or_compute(
            "names", read_name_layer, (reference.cache_key, settings.name_column)
        )

    def _get_previous_store(self, settings: Settings, progress: Progress) -> ResultStore | None:
        if (reference := settings.previous) is None:
            return None

        def load_store() -> ResultStore:
            try:
                return load_result(reference.path, progress).store
            except GeodbscanError as error:
                raise DataError(f"{mention_option('previous')}: {error.message}") from None

        return self._cache.get_or_compute("previous", load_store, reference.cache_key)

    def run(self, requested: Settings, progress: Progress) -> Result:
        """Cluster the layer. Invalid settings raise an error here, not during an export."""
        summaries = tuple(map(self._resolve_summary, requested.summarize))
        requested = replace(requested, summarize=summaries)
        previous = self._get_previous_store(requested, progress)
        progress.begin_stage("Placing points")
        clustering_input = self.get_input(requested, progress)
        method = create_method(clustering_input, requested, progress)
        census_layer = self._get_null_model_layer(requested) if requested.population_layer else None
        name_layer = self._get_name_layer(requested, progress)
        settings = replace(method.settings, edit=())

        def fit_method() -> tuple[ResultStore, Hint | None]:
            output = method.fit()
            store = ResultStore(
                clustering_input, settings, output, name_layer, census_layer, previous
            )
            return store, method.find_hint(store.members.sizes)

        # Cached, so that an edit does not cluster again.
        fit_key = clustering_input.prepared, settings, name_layer, previous
        store, hint = self._cache.get_or_compute("fit", fit_method, fit_key)
        if requested.edit:
            store = apply_edits(store, requested.edit, progress)
        if previous:
            get_change(store, progress)
            store = inherit_user_names(store, progress)
        if calendar := get_calendar(store):
            calendar.check_size(store.cluster_count)
        cluster_table = ClusterTable(store)
        cluster_table.get_ranks(progress)

        read_options = self.layer.options
        layer_hashes = compute_layer_hashes([requested, read_options])
        notices = [*store.prepared.layer.notices, *store.prepared.notices, *method.notices]
        notices += list_comparability_notices(previous, method.settings, read_options, layer_hashes)
        if self.layer.is_partial_result:
            notices.append(PARTIAL_INPUT_NOTICE)
        caption = method.format_caption()
        return Result(cluster_table, store.settings, hint, caption, notices, layer_hashes, self)

    def run_request(self, request: RunOptions, progress: Progress) -> Result:
        """Run with partly inherited settings, and report which ones are inherited."""
        try:
            result = self.run(request.settings, progress)
        except DataError as error:
            if isinstance(error, AmbiguousInputError) or not request.inherited_filters:
                raise
            raise DataError(f"{error.message} {request.describe_inherited_filters('')}") from None
        notices = [*request.list_notices(result.layer), *result.run_notices]
        return replace(result, run_notices=notices, extra_inputs=tuple(request.list_input_files()))

    def restore_result(
        self, progress: Progress, named_layers: Mapping[str, object] | None = None
    ) -> Result:
        """Restore the result whose unfiltered points this layer is.

        `named_layers` replace, by option, the second layers that it would look for beside itself.
        """
        path = self.layer.paths[0]
        progress.begin_stage(f"Reading {path.name}")
        saved = read_saved_result(path)
        settings = saved.metadata.resolve_settings(path.parent)
        for option, layer in (named_layers or {}).items():
            if layer is None:
                continue
            if getattr(settings, option) is None:
                raise SettingError(
                    f"{path.name} was made without {mention_option(option)}: leave it out."
                )
            settings = settings.with_changes(**{option: layer})
        times = self.get_times(settings) if len(self.layer) else None
        distance = create_distance(settings, self.layer, self._cache)
        store = restore_store(self.layer, times, settings, saved, distance)
        notices = [*self.layer.notices, *store.prepared.notices]
        notices += describe_changed_layers([settings], path.name)
        if saved.metadata.is_part:
            notices.append(f"{path.name} holds only part of its data, such as the top clusters.")
        caption = create_method(store.input, settings, progress).format_caption()
        layer_hashes = saved.metadata.layer_hashes
        return Result(ClusterTable(store), settings, None, caption, notices, layer_hashes, self)

    def _resolve_summary(self, summary: SummarySpec) -> SummarySpec:
        """Check `summary` against its column, and give it that column's exact name."""
        name, column = find_named_column(self.layer.attributes, summary.column)
        check_summary(summary, column)
        return summary._replace(column=name)


def load_result(
    path: Path, progress: Progress, named_layers: Mapping[str, object] | None = None
) -> Result:
    points = read_saved_points(path.expanduser(), progress)
    return Pipeline(points).restore_result(progress, named_layers)
