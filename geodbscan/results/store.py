"""The values of one clustering. A live result computes them, and a loaded one reads them."""

import functools
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple, cast

import numpy as np

from ..algorithms.algorithm import Clustering
from ..data.arrays import AnyArray, BoolArray, Int32Array
from ..data.arrow import to_float64, to_numpy
from ..data.layer import Layer
from ..methods.clustering_input import ClusteringInput
from ..methods.method import MethodOutput
from ..preprocessing.prepared import PreparedPoints
from ..read.saved_result import SavedResult
from ..runtime import Progress
from ..settings import Settings
from .clusters import ClusterMembership, group_by_label
from .names.features import NameLayer

type ValueReader = Callable[[ResultStore], Any]


class EditOutcome(NamedTuple):
    """What the `edit` option did to a clustering."""

    unedited: ResultStore
    cluster_ids: Int32Array  # By label. The ids of merged and dropped clusters leave gaps.
    edited_mask: BoolArray  # By label.
    obstacles: list[str | None]  # By edit: why it does not apply.
    anchor_points: list[int | None]  # By edit: the point at its first anchor.
    # Builds a store that has the parts of each merged cluster as clusters.
    build_parts: Callable[[], ResultStore] | None = None


@dataclass(frozen=True, eq=False)
class ResultStore:
    """One clustering and its cached values. Results that differ only in `top` share it."""

    input: ClusteringInput
    settings: Settings  # With nothing left to suggest.
    output: MethodOutput
    name_layer: NameLayer | None = None
    census_layer: Layer | None = None
    previous: ResultStore | None = None
    saved: SavedResult | None = None  # The tables of a loaded result.
    edits: EditOutcome | None = None  # Of a live result with edits.
    readers: Mapping[StoredValue[Any], ValueReader] = field(default_factory=dict)
    values: dict[StoredValue[Any], Any] = field(default_factory=dict, init=False, repr=False)

    @property
    def prepared(self) -> PreparedPoints:
        return self.input.prepared

    @property
    def clustering(self) -> Clustering:
        return self.output.clustering

    @property
    def labels(self) -> Int32Array:
        return self.output.clustering.labels

    @functools.cached_property
    def cluster_count(self) -> int:
        return int(self.labels.max(initial=-1)) + 1

    @functools.cached_property
    def members(self) -> ClusterMembership:
        return group_by_label(self.labels, self.cluster_count)

    @functools.cached_property
    def cluster_ids(self) -> Int32Array:
        """The `cluster_id` of each label. Edits and a saved part of a result leave gaps."""
        if self.edits:
            return self.edits.cluster_ids
        if self.saved:
            return to_float64(self.saved.clusters.statistics["cluster_id"]).astype(np.int32)
        return np.arange(self.cluster_count, dtype=np.int32)

    @property
    def edited_mask(self) -> BoolArray:
        """Whether each cluster was merged or split."""
        if self.saved and self.settings.edit:
            return to_numpy(self.saved.clusters.statistics["is_edited"].fill_null(False))
        return self.edits.edited_mask if self.edits else np.zeros(self.cluster_count, np.bool_)

    @property
    def eps(self) -> float | None:
        """The radius in the units of `prepared.points`."""
        return (
            self.prepared.metric.to_metric_units(self.settings.eps) if self.settings.eps else None
        )

    @property
    def ground_eps(self) -> float | None:
        """The radius in the units of `prepared.positions`."""
        return self.eps and self.eps * self.prepared.metric.mean_ground_scale

    def labels_to_ids(self, labels: AnyArray) -> Int32Array:
        """Convert labels to cluster ids. The noise label, -1, is its own id."""
        cluster_ids: Int32Array = np.append(self.cluster_ids, np.int32(-1))[labels]
        return cluster_ids

    def ids_to_labels(self, cluster_ids: AnyArray) -> Int32Array:
        """Convert cluster ids to labels, with -1 for an id that no cluster has."""
        label_by_id = np.full(self.cluster_ids.max(initial=0) + 2, -1, np.int32)
        label_by_id[self.cluster_ids] = np.arange(self.cluster_count)
        labels: Int32Array = label_by_id[np.clip(cluster_ids, -1, len(label_by_id) - 1)]
        return labels


class StoredValue[Value]:
    """Decorate `compute(store, progress)`, so that it runs at most once for each store.

    A store's `readers` take the place of `compute`. A canceled call caches nothing.
    """

    def __init__(self, compute: Callable[[ResultStore, Progress], Value]) -> None:
        self.compute = compute
        self.__module__ = compute.__module__
        self.__doc__ = compute.__doc__

    def __call__(self, store: ResultStore, progress: Progress | None = None) -> Value:
        if self not in store.values:
            reader = store.readers.get(self)
            value = reader(store) if reader else self.compute(store, progress or Progress())
            store.values[self] = value
        return cast(Value, store.values[self])

    def is_ready(self, store: ResultStore) -> bool:
        """Check whether the value is there without any computation."""
        return self in store.values or self in store.readers

    def __reduce__(self) -> str:
        """Pickle by name, so that a store's keys survive."""
        return self.compute.__name__
