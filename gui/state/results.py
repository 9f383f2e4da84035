"""A result as the window holds it."""

from dataclasses import dataclass, field
from typing import Any

from geodbscan.data.arrays import BoolArray, Int32Array
from geodbscan.data.columns import get_output_column
from geodbscan.result import Result
from geodbscan.results.store import ResultStore
from geodbscan.runtime import LastValueCache

from .projected_points import ProjectedPoints


@dataclass(frozen=True, eq=False)
class MapResult:
    """A result with all that is needed to color its points."""

    result: Result
    projected: ProjectedPoints
    color_indices: Int32Array  # By cluster.
    has_inherited_colors: (
        bool  # True in a drag, where the colors follow the last ones and are not `color_id`.
    )
    visible_mask: BoolArray  # By cluster: whether `top` and `max_p` keep it.
    summary: dict[str, Any]  # As from `Result.summarize_clustering`.
    core_count: int | None  # None if the method has no core points.
    nonsignificant_mask: BoolArray | None  # By cluster. None until the p-values are known.
    # Derived values that several map layers share.
    cache: LastValueCache = field(default_factory=LastValueCache)

    @property
    def store(self) -> ResultStore:
        return self.result.store

    @property
    def labels(self) -> Int32Array:
        return self.store.labels

    @property
    def score_columns(self) -> list[str]:
        """The output columns that points can be colored or sized by."""
        outlier_columns = ["outlier_score"] if self.result.settings.outlier_scores else []
        return [*outlier_columns, *self.store.clustering.columns]

    @property
    def style_columns(self) -> list[str]:
        """All output columns that a style can name."""
        return [*self.score_columns, *self.statistic_columns]

    @property
    def statistic_columns(self) -> list[str]:
        """The columns of the cluster table that clusters can be colored by."""
        excluded_names = {"p_value"} if self.core_count is not None else {"p_value", "core_count"}
        return [
            name
            for name in self.result.cluster_table.column_names
            if get_output_column(name).unit != "code" and name not in excluded_names
        ]
