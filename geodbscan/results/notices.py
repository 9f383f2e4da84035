"""What a result's tables renamed or assumed."""

from collections.abc import Iterator

from ..data.column_names import rename_conflicting_columns
from ..formatting import format_count
from ..runtime import Progress
from .attribute_statistics import name_summary_columns
from .cluster_table import ClusterTable
from .edits.application import list_edit_notices
from .naming import get_user_name_labels
from .time_statistics import list_time_notices


def list_statistics_notices(
    cluster_table: ClusterTable, top: int | None, output_columns: list[str]
) -> Iterator[str]:
    """List the notices for the `top` clusters, and for points with these `output_columns`."""
    store = cluster_table.store
    settings = store.settings
    prepared = store.prepared
    input_columns = prepared.layer.attributes.column_names
    yield from rename_conflicting_columns(input_columns, output_columns)[1]
    if "cluster_name" in map(str.lower, input_columns):
        yield "In formats that hold only points, the input's 'cluster_name' gets the ending _1."
    for summary, name in name_summary_columns(settings).items():
        if name != summary.output_column:
            yield f"The summary {summary} is named {name!r}, as {summary.output_column!r} is taken."
    for user_name, label in get_user_name_labels(store).items():
        if label < 0:
            position = f"{user_name.anchor.x:g}, {user_name.anchor.y:g}"
            yield f"No cluster lies at {position} to take the name {user_name.text!r}."
    yield from list_edit_notices(store)
    yield from list_time_notices(store)
    if tie_count := cluster_table.count_dropped_ties(top, Progress()):
        yield (
            f"The top {top:,} ends in a tie: it leaves out {format_count(tie_count, 'cluster')} "
            "with "
            f"the same {settings.rank_by} as #{top:,}."
        )
    if (
        settings.outlier_scores
        and prepared.is_georeferenced
        and not prepared.metric.meters_per_unit
    ):
        yield "Under the planar metric, outlier distances are in the layer's own units."
