"""How many clusters had each kind of change since the previous result."""

import numpy as np

from ..data.arrow import to_numpy
from ..runtime import Progress
from .change_significance import get_gone_clusters, mark_significant_changes
from .cluster_table import ClusterTable


def count_changes(table: ClusterTable, top: int | None, progress: Progress) -> dict[str, int]:
    """Count the `top` clusters of each kind of change, and the previous ones that are gone."""
    top_mask = table.compute_keep_mask(top, None, progress)
    change_types = to_numpy(table.get_column("change", progress))[top_mask].tolist()
    counts = {name: change_types.count(name) for name in ("continued", "new", "merged", "split")}
    gone_clusters = get_gone_clusters(table.store, progress)
    return counts | {"gone": len(gone_clusters.shapes) if gone_clusters else 0}


def count_significant_changes(
    table: ClusterTable, top: int | None, progress: Progress
) -> dict[str, int] | None:
    """Count those new and gone clusters that pass the test, or return None without a test."""
    changes = table.select_columns(("change", "change_p_value"), progress)
    gone_clusters = get_gone_clusters(table.store, progress)
    gone_changes = gone_clusters.statistics if gone_clusters else changes.slice(0, 0)
    for part in (changes, gone_changes):
        if "change_p_value" not in part.column_names or part["change_p_value"].null_count:
            return None
    new_mask = (to_numpy(changes["change"]) == "new") & table.compute_keep_mask(top, None, progress)
    return {
        "new": int(np.count_nonzero(new_mask & mark_significant_changes(changes))),
        "gone": int(np.count_nonzero(mark_significant_changes(gone_changes))),
    }
