"""The cluster and attribute tables of a result, as people see them."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from ..data.arrays import AnyArray, Int64Array
from ..data.arrow import to_numpy
from ..data.backtest import Backtest
from ..data.column_names import make_unique_name
from ..data.columns import OutputColumn, get_output_column
from ..data.times import to_python_compatible
from ..result import Result
from ..results.cluster_table import SIMULATED_COLUMNS
from ..results.geometry import build_center_columns
from ..results.naming import get_cluster_names
from ..results.outliers import get_outlier_scores
from ..results.p_values import is_simulation_pending
from ..results.store import ResultStore
from ..runtime import Progress
from .value_format import TREND_ARROWS
from .verdict import format_change


@dataclass(frozen=True, eq=False)
class ResultTables:
    clusters: pa.Table  # By cluster, with its center and without the columns that are never shown.
    ranked_clusters: Int64Array  # The labels, best first.
    attributions: list[str]  # For the names.
    attributes: pa.Table  # The input and output columns, by row of the layer.
    output_columns: list[str]
    rank_columns: dict[str, str]  # For each column of ids, the one that gives their ranks.
    outlier_rows: AnyArray | None  # The rows of the noise, most isolated first, if it is scored.
    backtest: Backtest | None

    def format_cluster_title(self, label: int) -> str:
        """Format the rank and the name of a cluster."""
        rank = self.clusters["rank"][label].as_py()
        name = self.clusters["name"][label].as_py()
        return f"#{rank:,} · {name}" if name else f"#{rank:,}"

    def format_news(self, label: int) -> str:
        """Format what is tested and new about a cluster, for its label on the map."""
        row = self.clusters.slice(label, 1).to_pylist()[0]
        is_new = "change" in row and format_change(row) == "new"
        arrow = TREND_ARROWS.get(row.get("trend_class"), "")
        return " ".join(filter(None, (arrow, "(new)" if is_new else "")))

    def list_attribute_columns(self) -> list[OutputColumn]:
        """List the declarations of the output columns in `attributes`."""
        columns = {name: get_output_column(name) for name in self.output_columns}
        for id_column, rank_column in self.rank_columns.items():
            title = columns[id_column].title.removesuffix(" id")
            columns[id_column] = columns[id_column]._replace(title=f"{title} id")
            columns[rank_column] = OutputColumn(rank_column, title, "The cluster's rank.")
        return list(columns.values())

    def reorder_attribute_columns(self, *leading_names: str) -> pa.Table:
        """Select the attributes for a table on screen, with `leading_names` first."""
        excluded_names = *leading_names, "color_id"
        other_names = [name for name in self.attributes.column_names if name not in excluded_names]
        return self.attributes.select([*leading_names, *other_names])


def build_result_tables(result: Result, progress: Progress) -> ResultTables:
    """Build the tables. P-values that are not yet simulated stay null."""
    store = result.store
    clusters = _build_cluster_rows(result, progress)
    output_tables = result.create_tables(progress)
    outlier_rows = _sort_noise_rows(store, progress) if store.settings.outlier_scores else None
    attributes = output_tables.build_attributes()
    ranks = np.append(result.cluster_table.get_ranks(progress), 0).astype(np.int32)
    is_selection_pending = result.settings.max_p is not None and is_simulation_pending(store)
    rank_columns: dict[str, str] = {}
    for id_column in ("cluster_id", "nearest_cluster_id"):
        if id_column in output_tables.output_columns:
            rank_column = make_unique_name(
                id_column.replace("_id", "_rank"), attributes.column_names
            )
            row_ranks = ranks[store.ids_to_labels(to_numpy(attributes[id_column].fill_null(-1)))]
            attributes = attributes.append_column(
                rank_column, pa.array(row_ranks, mask=row_ranks == 0)
            )
            rank_columns[id_column] = rank_column
    return ResultTables(
        _convert_for_display(clusters),
        result.cluster_table.sort_labels_by_rank(progress),
        get_cluster_names(store, progress).credits,
        _convert_for_display(attributes),
        output_tables.output_columns,
        rank_columns,
        outlier_rows,
        None if is_selection_pending else result.get_backtest(progress),
    )


def _build_cluster_rows(result: Result, progress: Progress) -> pa.Table:
    columns = {}
    for name in result.cluster_table.column_names:
        if name in SIMULATED_COLUMNS and is_simulation_pending(result.store):
            columns[name] = pa.nulls(result.store.cluster_count, pa.float64())
        elif get_output_column(name).visibility != "never":
            columns[name] = result.cluster_table.get_column(name, progress)
    return pa.table(columns | build_center_columns(result.store, progress))


def _sort_noise_rows(store: ResultStore, progress: Progress) -> AnyArray:
    noise_indices = np.flatnonzero(store.labels < 0)
    k_distances = get_outlier_scores(store, progress).k_distances[noise_indices]
    return store.prepared.to_layer_rows(noise_indices[np.argsort(-k_distances)])


def _convert_for_display(table: pa.Table) -> pa.Table:
    return pa.table([*map(to_python_compatible, table.columns)], table.column_names)
