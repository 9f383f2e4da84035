"""What a clustering found, as users and front ends get it."""

import functools
import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np

from .data.arrays import AnyArray, BoolArray
from .data.backtest import Backtest
from .data.columns import SIGNIFICANCE_LEVEL
from .data.layer import Layer
from .data.output import OutputContent, OutputLayer
from .data.result_metadata import ResultMetadata
from .errors import DataError, SettingError
from .formatting import OptionFormatter, format_as_keyword, format_message, mention_option
from .hint import Hint
from .project.state import ProjectState
from .read.layer_files import list_layer_files, list_referenced_files
from .read.load import read_second_layer
from .read.reading_template import ReadingTemplate, read_new_points
from .results.assignment import assign_layer
from .results.backtest import get_backtest
from .results.change_counts import count_changes, count_significant_changes
from .results.cluster_table import ClusterTable
from .results.disclosure.publication import Publication
from .results.edits.creation import convert_to_cut, create_drops, create_merge, create_splits
from .results.naming import get_cluster_names
from .results.notices import list_statistics_notices
from .results.output_tables import OutputTables
from .results.p_values import get_p_values
from .results.store import ResultStore
from .runtime import Progress
from .settings import ReadOptions, Settings
from .settings.edits import ClusterEdit
from .settings.layers import LayerReference
from .settings.options import match_name
from .settings.report_options import ReportOptions
from .write.export import export_output, export_table
from .write.output_file import AtomicOutputFile
from .write.registry import OUTPUT_FORMATS, REPORT_FORMATS, TABLE_FORMATS

if TYPE_CHECKING:
    from geopandas import GeoDataFrame
    from pandas import DataFrame


class ResultSource(Protocol):
    """What gives the result of the same layer under other settings."""

    def run(self, requested: Settings, progress: Progress) -> Result: ...


@dataclass(frozen=True, eq=False, repr=False)
class Result:
    """The clusters of one layer. Outlines and tables are made when they are first used."""

    cluster_table: ClusterTable
    settings: Settings  # Those in force, suggested ones included.
    hint: Hint | None
    caption: str  # The method and its settings in a few words.
    run_notices: list[str]  # The notices that are known without any further computation.
    layer_hashes: dict[str, str]  # Of the second layers that it was made with, by option.
    source: ResultSource
    extra_inputs: tuple[Path, ...] = ()  # Files that were read and that no setting names.
    _selected_labels: AnyArray | None = None

    @property
    def store(self) -> ResultStore:
        return self.cluster_table.store

    @property
    def layer(self) -> Layer:
        return self.store.prepared.layer

    @property
    def read_options(self) -> ReadOptions:
        """The options that its source was read with."""
        if saved := self.store.saved:
            return saved.metadata.resolve_read_options(self.layer.paths[0].parent)
        return self.layer.options

    @property
    def reading_template(self) -> ReadingTemplate:
        """The template for reading another file like its source."""
        saved = self.store.saved
        declared_crs = saved.metadata.declared_crs if saved else self.layer.overridden_crs
        return ReadingTemplate(self.read_options, declared_crs, lambda: self.layer)

    @property
    def input_files(self) -> list[Path]:
        """The files that it comes from, which no export may replace."""
        return [*self.layer.files, *list_referenced_files(self.settings), *self.extra_inputs]

    @property
    def notices(self) -> list[str]:
        """All that was skipped, renamed or assumed."""
        return self._format_notices(format_as_keyword)

    def _format_notices(self, format_option: OptionFormatter) -> list[str]:
        output_columns = self.create_tables(Progress()).output_columns
        notices = list_statistics_notices(self.cluster_table, self.settings.top, output_columns)
        return [format_message(notice, format_option) for notice in (*self.run_notices, *notices)]

    def summary(self, format_option: OptionFormatter = format_as_keyword) -> dict[str, Any]:
        """Return the counts and settings that `geodbscan cluster --json` prints."""
        summary = self.summarize_clustering(format_option)
        if self.settings.simulations:
            summary["significant"] = int((get_p_values(self.store) <= SIGNIFICANCE_LEVEL).sum())
        if self.settings.previous:
            change_inputs = self.cluster_table, self.settings.top, Progress()
            summary["changes"] = count_changes(*change_inputs)
            summary["significant_changes"] = count_significant_changes(*change_inputs)
        if backtest := self.get_backtest(Progress()):
            summary["backtest"] = backtest.summarize()
        return summary

    def summarize_clustering(
        self, format_option: OptionFormatter = format_as_keyword
    ) -> dict[str, Any]:
        """Build the part of `summary` that needs no simulation."""
        store = self.store
        prepared = store.prepared
        control_count = 0 if prepared.control_rows is None else len(prepared.control_rows)
        return {
            "rows": len(self.layer),
            "input_rows": self.layer.unfiltered_row_count,
            "clusters": store.cluster_count,
            "noise": len(prepared) - len(store.members.order),
            "controls": control_count,
            "skipped": len(self.layer) - len(prepared) - control_count,
            "eps": store.eps,
            "eps_unit": self.settings.eps and (prepared.metric.unit or "layer units"),
            "min_samples": self.settings.min_samples,
            "settings": self.settings.to_non_default_dict(),
            "notices": self._format_notices(format_option),
            "hints": [format_message(self.hint.message, format_option)] if self.hint else [],
        }

    def get_backtest(self, progress: Progress) -> Backtest | None:
        """Get the backtest of the clusters in its layers, if one was asked for."""
        if not self.settings.backtest:
            return None
        labels = self.cluster_table.sort_labels_by_rank(progress)
        labels = labels[np.isin(labels, self.list_output_labels(progress))]
        return get_backtest(self.store, labels, progress)

    def only(self, cluster_ids: Iterable[int]) -> "Result":
        """Return the same result with just these clusters in its layers. -1 selects the noise."""
        ids = np.unique(np.fromiter(cluster_ids, np.int64))
        labels = np.full(len(ids), -1, np.int32)
        labels[ids != -1] = self._find_labels(ids[ids != -1])
        if self._selected_labels is not None:
            unselected_ids = ids[~np.isin(labels, self._selected_labels)]
            if len(unselected_ids):
                raise SettingError(
                    f"Cluster {unselected_ids[0]} is not in this selection: call only() on the "
                    "whole result."
                )
        keep_mask = np.append(self.compute_keep_mask(Progress()), True)
        if len(dropped_ids := ids[~keep_mask[labels]]):
            has_max_p = self.settings.max_p is not None
            kept_text = "those that are kept" if has_max_p else f"the top {self.settings.top:,}"
            raise SettingError(
                f"Cluster {dropped_ids[0]} is not among {kept_text}: call without_top() first."
            )
        return replace(self, _selected_labels=labels)

    def merge(self, cluster_ids: Iterable[int]) -> "Result":
        """Return a result in which these clusters are one, with the lowest of their ids."""
        labels = self._find_labels(cluster_ids)
        return self.add_edits(create_merge(self.store, labels, Progress()), Progress())

    def split(self, cluster_id: int, polygon: Any) -> "Result":
        """Return a result in which `polygon` divides a cluster. The smaller part gets a new id.

        `polygon` is a Shapely polygon in the layer's CRS, or a GeoSeries. A LineString, whose ends
        are extended, serves too.
        """
        labels = self._find_labels([cluster_id])
        cut = convert_to_cut(polygon, self.layer)
        return self.add_edits(create_splits(self.store, labels, cut, Progress()), Progress())

    def drop(self, cluster_ids: Iterable[int]) -> "Result":
        """Return a result in which the points of these clusters are noise."""
        labels = self._find_labels(cluster_ids)
        return self.add_edits(create_drops(self.store, labels, Progress()), Progress())

    def add_edits(self, edits: Sequence[ClusterEdit], progress: Progress) -> "Result":
        """Return the result with `edits` after its own. Raise `SettingError` if one fails."""
        if self._selected_labels is not None:
            raise SettingError("Edit the whole result first, and call only() afterward.")
        if self.store.saved:
            self._check_reproducible(progress)
        settings = replace(self.settings, edit=(*self.settings.edit, *edits))
        result = self.source.run(settings, progress)
        obstacles = result.store.edits.obstacles if result.store.edits else []
        for edit, obstacle in zip(edits, obstacles[len(self.settings.edit) :], strict=True):
            if obstacle:
                raise SettingError(f"Cannot {edit.operation}: {obstacle}.")
        return replace(result, run_notices=self.run_notices, extra_inputs=self.extra_inputs)

    def _check_reproducible(self, progress: Progress) -> None:
        """Check that clustering a loaded result's points again gives its clusters."""
        if not self.layer.is_partial_result:
            store = self.source.run(self.settings, progress).store
            if np.array_equal(store.labels, self.store.labels):
                return
        raise DataError(
            f"{self.layer.name} does not hold all that its clusters were made from: cluster its "
            "source again, and edit that result."
        )

    def _find_labels(self, cluster_ids: Iterable[int]) -> list[int]:
        ids = np.fromiter(cluster_ids, np.int64)
        labels = self.store.ids_to_labels(ids)
        if len(unknown_ids := ids[labels < 0]):
            raise SettingError(
                f"There is no cluster {unknown_ids[0]}, among {self.store.cluster_count:,}."
            )
        return [*map(int, labels)]

    def without_top(self) -> "Result":
        """Return the same result with all its clusters, whatever `top` and `max_p` keep."""
        return replace(self, settings=self.settings.with_changes(top=None, max_p=None))

    @property
    def is_selection(self) -> bool:
        """Whether its layers may hold only some of the clusters and rows."""
        has_limit = self.settings.top or self.settings.max_p is not None
        return bool(has_limit or self._selected_labels is not None)

    def list_output_labels(self, progress: Progress) -> AnyArray:
        """List the labels in its layers, with -1 if it was told to keep the noise."""
        if self._selected_labels is not None:
            return self._selected_labels
        return np.flatnonzero(self.compute_keep_mask(progress))

    def compute_keep_mask(self, progress: Progress) -> BoolArray:
        """Mark the clusters that `top` and `max_p` keep."""
        settings = self.settings
        return self.cluster_table.compute_keep_mask(settings.top, settings.max_p, progress)

    def create_tables(self, progress: Progress, include_names: bool = False) -> OutputTables:
        list_labels = functools.partial(self.list_output_labels, progress)
        select_labels = list_labels if self.is_selection else None
        return OutputTables(self.cluster_table, select_labels, progress, include_names)

    def build_metadata(self, output_columns: list[str], progress: Progress) -> ResultMetadata:
        """Build the metadata of a file whose points have these `output_columns`."""
        source = self.layer.name if self.layer.paths else ""
        if saved := self.store.saved:
            source = saved.metadata.source
        return ResultMetadata(
            source,
            self.settings.to_full_dict(),
            self.read_options.to_full_dict(),
            output_columns,
            [],
            get_cluster_names(self.store, progress).credits,
            self.is_selection or self.layer.is_partial_result,
            self.layer_hashes,
            self.reading_template.declared_crs,
            backtest=self.get_backtest(progress),
        )

    def build_output(
        self, suffix: str, progress: Progress, suppress_below: int | None = None
    ) -> OutputContent:
        """Build the content of a file of type `suffix`. Only KMZ takes `suppress_below`."""
        if suppress_below and suffix == ".kmz":
            layers = self._build_published_layers(suppress_below, progress)
            return OutputContent(iter(layers), lambda: self.build_metadata([], progress), 0, ())
        tables = self.create_tables(progress, bool(OUTPUT_FORMATS[suffix].writer_name))
        build_metadata = functools.partial(self.build_metadata, tables.output_columns, progress)
        layer = self.layer
        return OutputContent(
            tables.iter_layers(), build_metadata, len(layer), layer.location_columns
        )

    def assign(
        self,
        source: Any,
        /,
        *,
        population_layer: object = None,
        network: object = None,
        **reading: Any,
    ) -> "GeoDataFrame":
        """Label the rows of a file or a data frame. The clusters stay as they are.

        Each gets the `cluster_id` of the nearest core point within eps, or -1. `reading` takes the
        reading options of `cluster`, and inherits those that fit. Notices come as
        `attrs["notices"]`.
        """
        option_names = [option.name for option in ReadOptions.list_options()]
        values = {
            match_name(name, option_names, "option"): value for name, value in reading.items()
        }
        layer = read_new_points(source, values, self.reading_template, Progress())
        assignment = assign_layer(self.store, layer, population_layer, network, Progress())
        frame = _restore_index(assignment.points.to_frame(), layer, assignment.output_columns)
        frame.attrs["notices"] = [
            format_message(notice, format_as_keyword) for notice in assignment.notices
        ]
        return frame

    @functools.cached_property
    def points(self) -> "GeoDataFrame":
        """A GeoDataFrame of the input's rows, with the output columns added."""
        tables = self.create_tables(Progress())
        return _restore_index(tables.build_points().to_frame(), self.layer, tables.output_columns)

    @functools.cached_property
    def clusters(self) -> "GeoDataFrame":
        """A GeoDataFrame with an outline and statistics for each cluster."""
        return self.create_tables(Progress()).build_clusters().to_frame()

    @functools.cached_property
    def centers(self) -> "GeoDataFrame":
        """A GeoDataFrame with the center of each cluster."""
        return self.create_tables(Progress()).build_centers().to_frame()

    @functools.cached_property
    def stretches(self) -> "GeoDataFrame | None":
        """A GeoDataFrame with the lines that each cluster covers, or None without a network."""
        layer = self.create_tables(Progress()).build_stretches()
        return layer and layer.to_frame()

    @functools.cached_property
    def periods(self) -> "DataFrame | None":
        """A DataFrame of counts by cluster and period, or None if no period was asked for."""
        layer = self.create_tables(Progress()).build_periods()
        return layer and layer.to_frame()

    @functools.cached_property
    def visits(self) -> "DataFrame | None":
        """A DataFrame with a row for each visit of a track to a cluster, if there are tracks."""
        layer = self.create_tables(Progress()).build_visits()
        return layer and layer.to_frame()

    @functools.cached_property
    def moves(self) -> "GeoDataFrame | None":
        """A GeoDataFrame of the moves from cluster to cluster, if there are tracks."""
        layer = self.create_tables(Progress()).build_moves()
        return layer and layer.to_frame()

    @functools.cached_property
    def gone(self) -> "GeoDataFrame | None":
        """A GeoDataFrame of the previous clusters that nothing continues, if there are previous."""
        layer = self.create_tables(Progress()).build_gone_clusters()
        return layer and layer.to_frame()

    def write(
        self,
        path: str | os.PathLike[str],
        *,
        suppress_below: int | None = None,
        overwrite: bool = False,
    ) -> None:
        """Save as .gpkg, .xlsx or .kmz, or the points alone as .geojson, .parquet or .csv.

        `suppress_below` applies disclosure control, which only a .kmz can have.
        """
        target = AtomicOutputFile(Path(path), overwrite, self.input_files)
        threshold = ReportOptions(suppress_below=suppress_below).suppress_below
        if threshold and target.suffix != ".kmz":
            raise SettingError(
                f"A {target.suffix} holds every row, so {mention_option('suppress_below')} cannot "
                "apply: write a .kmz, a table or a report."
            )
        export_output(target, self.build_output(target.suffix, Progress(), threshold), Progress())

    def write_table(
        self,
        path: str | os.PathLike[str],
        *,
        suppress_below: int | None = None,
        overwrite: bool = False,
    ) -> None:
        """Save the cluster table as .csv or .xlsx, in order of rank and with each center."""
        target = AtomicOutputFile(Path(path), overwrite, self.input_files, TABLE_FORMATS)
        self.export_table(
            target, Progress(), ReportOptions(suppress_below=suppress_below).suppress_below
        )

    def export_table(
        self, target: AtomicOutputFile, progress: Progress, suppress_below: int | None = None
    ) -> None:
        if suppress_below:
            layers = self._build_published_layers(suppress_below, progress)[:1]
        else:
            tables = self.create_tables(progress)
            layers = [tables.build_centers(), *tables.list_extra_tables()]
        export_table(target, layers, self.build_metadata([], progress), progress)

    def _build_published_layers(self, threshold: int, progress: Progress) -> list[OutputLayer]:
        labels = self.list_output_labels(progress)
        publication = Publication(self.cluster_table, threshold, progress)
        return [*publication.build_layers(labels[labels >= 0].tolist())]

    def write_report(
        self,
        path: str | os.PathLike[str],
        *,
        title: str = "",
        note: str = "",
        paper: str | None = None,
        noun: str | tuple[str, str] | None = None,
        suppress_below: int | None = None,
        pages_by: str | None = None,
        basemap: str | os.PathLike[str] | None = None,
        extent: str | Sequence[float] | None = None,
        report_column: Sequence[str] | None = None,
        card_attribute: Sequence[str] | None = None,
        show: Iterable[object] = (),
        overwrite: bool = False,
    ) -> None:
        """Save a report as .pdf or .html, or its first page as .png.

        The keywords are the command's flags, with underscores. `show` lists layers for its maps.
        """
        options = ReportOptions.from_mapping(locals())
        references = [*map(LayerReference.parse, [show] if isinstance(show, str) else show)]
        overlay_files = [file for reference in references for file in list_layer_files(reference)]
        target = AtomicOutputFile(
            Path(path), overwrite, [*self.input_files, *overlay_files], REPORT_FORMATS
        )
        self.export_report(target, options, references, Progress())

    def export_report(
        self,
        target: AtomicOutputFile,
        options: ReportOptions,
        overlay_references: Iterable[LayerReference],
        progress: Progress,
        project: ProjectState | None = None,
    ) -> None:
        """Write a report. Its maps have the style and the layers of `project`, if there is one."""
        from importlib.metadata import entry_points

        if not len(self.layer):
            raise DataError(
                f"{self.layer.name} kept no cluster, and has no rows for a map: make the report "
                "from its source."
            )
        layers = [
            read_second_layer(layer, "show", self.layer, progress) for layer in overlay_references
        ]
        write_report = entry_points(group="geodbscan")["report"].load()
        write_report(self, target, options, layers, project, progress)

    def __repr__(self) -> str:
        return "<Result: {clusters:,} clusters and {noise:,} noise in {rows:,} rows>".format(
            **self.summarize_clustering()
        )


def _restore_index(frame: Any, layer: Layer, output_columns: list[str]) -> Any:
    """Give `frame` the index of the data frame that `layer` came from, if any."""
    if (index := layer.frame_index) is not None:
        frame.index = (
            index[frame["source_row"].to_numpy()] if "source_row" in output_columns else index
        )
    return frame
