"""The source of all that a report says: one result, under its options and disclosure control."""

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..data.arrays import Int64Array
from ..data.layer import Layer
from ..formatting import CASE_NOUN, Noun
from ..result import Result
from ..results.clusters import ClusterExtents
from ..results.disclosure.publication import Publication
from ..results.geometry import get_extents
from ..results.names.features import NameLayer
from ..runtime import Progress
from ..settings.report_options import ReportOptions
from .tables import ResultTables

type ClusterRow = dict[str, Any]  # By column. Text stands for a figure that is suppressed.

_AREA_NOUN = Noun("area", "areas")
_MAX_CORNER_RADIUS_METERS = 400  # A wider cluster lies around its corner, and not at it.


class ReportContext:
    """`tables` hold the p-values. Named lines among `street_layers` say where each cluster is."""

    def __init__(
        self,
        result: Result,
        tables: ResultTables,
        options: ReportOptions,
        street_layers: Sequence[Layer],
        progress: Progress,
    ) -> None:
        self.result = result
        self.store = result.store
        self.settings = settings = result.settings
        self.tables = tables
        self.options = options
        self.progress = progress
        self.is_georeferenced = result.store.prepared.is_georeferenced
        self._street_layers = street_layers
        self._rows: dict[int, ClusterRow] = {}
        threshold = options.get_suppression_threshold(settings)
        self.publication = (
            Publication(result.cluster_table, threshold, progress) if threshold else None
        )
        has_cases = settings.cases or settings.population
        self.noun = options.noun or (CASE_NOUN if has_cases else result.layer.noun)
        # With a count of cases in each row, the noun is that of the cases.
        self.counts_by_weight = bool(settings.population and settings.weight)
        self.row_noun = _AREA_NOUN if self.counts_by_weight else self.noun

    @functools.cached_property
    def ranked_labels(self) -> Int64Array:
        """All clusters, in the order of their printed ranks."""
        return (
            np.argsort(self.publication.ranks) if self.publication else self.tables.ranked_clusters
        )

    @functools.cached_property
    def selected_labels(self) -> Int64Array:
        """The clusters that the result keeps, in order of rank."""
        ranked_labels = self.ranked_labels
        return ranked_labels[np.isin(ranked_labels, self.result.list_output_labels(self.progress))]

    def get_rows(self, labels: Sequence[int]) -> list[ClusterRow]:
        if new_labels := [label for label in labels if label not in self._rows]:
            if self.publication:
                rows = self.publication.build_rows(new_labels)
            else:
                rows = self.tables.clusters.take(new_labels).to_pylist()
                for row, corner in zip(rows, self._find_corners(new_labels), strict=True):
                    is_new = corner and not (row["name"] or "").startswith(corner)
                    is_wide = self.is_georeferenced and row["radius_m"] > _MAX_CORNER_RADIUS_METERS
                    row["where"] = f"{'Around ' * is_wide}{corner}" if is_new else None
            self._rows.update(zip(new_labels, rows, strict=True))
        return [self._rows[label] for label in labels]

    def _find_corners(self, labels: list[int]) -> list[str | None]:
        corners = pa.nulls(len(labels), pa.large_string())
        for streets in self._named_streets:
            extents = ClusterExtents._make(
                np.take(values, labels, axis=-1) for values in get_extents(self.store)
            )
            names, is_adjacent = streets.name_by_nearest(self.store.prepared, extents)
            corners = pc.coalesce(corners, pc.if_else(is_adjacent, names, None))
        texts: list[str | None] = corners.to_pylist()
        return texts

    @functools.cached_property
    def _named_streets(self) -> list[NameLayer]:
        layers = (
            layer
            for layer in self._street_layers
            if bool(layer.projection) == self.is_georeferenced
        )
        return [*filter(None, map(NameLayer.from_named_lines, layers))]

    def protect_count[Count: (int, float)](self, count: Count) -> Count | str:
        return self.publication.rule.protect_count(count) if self.publication else count

    @property
    def is_total_shown(self) -> bool:
        return not self.publication or self.publication.is_total_safe


def format_title(row: ClusterRow) -> str:
    return " · ".join(filter(None, (f"#{row['rank']:,}", row["name"])))
