"""The sections of `pages_by`: each value of a column, with its own extent and top clusters."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from ..data.arrays import Int64Array
from ..data.column_names import find_named_column
from ..errors import SettingError
from ..formatting import format_column_title, mention_option
from ..preprocessing.groups import encode_groups, format_group_names
from ..results.change import count_label_pairs
from ..results.disclosure.counts import holds_date
from .context import ReportContext

MAX_DISTRICT_COUNT = 200


class District(NamedTuple):
    title: str
    labels: Int64Array  # Its clusters, in order of rank.
    points: Int64Array  # All that have its value.


def find_districts(context: ReportContext) -> list[District]:
    """Find the districts that have a cluster. A cluster takes the value of most of its rows."""
    column_name = context.options.pages_by
    if not column_name:
        return []
    store = context.store
    try:
        name, column = find_named_column(context.result.layer.attributes, column_name)
        if pa.types.is_nested(column.type):
            raise SettingError(f"{name!r} holds lists or objects: choose another column.")
    except SettingError as error:
        raise SettingError(f"{mention_option('pages_by')}: {error.message}") from None
    row_districts, values = encode_groups(name, column)
    point_districts = store.prepared.take_point_values(row_districts)
    labels, districts, counts = count_label_pairs(store.labels, point_districts)
    order = np.lexsort((-districts, counts))
    if context.publication:  # The value of a few rows is theirs, and not the cluster's.
        order = order[counts[order] >= context.publication.rule.threshold]
    cluster_districts = np.full(store.cluster_count, -1)
    cluster_districts[labels[order]] = districts[order]  # The commonest is written last.
    keep_mask = context.result.cluster_table.compute_keep_mask(
        None, context.settings.max_p, context.progress
    )
    if not context.settings.top:
        keep_mask = np.isin(np.arange(store.cluster_count), context.selected_labels)
    ranked_labels = context.ranked_labels[keep_mask[context.ranked_labels]]
    used_districts = np.setdiff1d(cluster_districts[ranked_labels], [-1])
    if len(used_districts) > MAX_DISTRICT_COUNT:
        raise SettingError(
            f"{mention_option('pages_by')}: {name!r} would give {len(used_districts):,} pages, and "
            f"the limit is {MAX_DISTRICT_COUNT}: choose a column with fewer values."
        )
    texts = format_group_names(values)
    if context.publication and any(holds_date(texts[district]) for district in used_districts):
        raise SettingError(
            f"{mention_option('pages_by')}: {name!r} holds days, and under "
            f"{mention_option('suppress_below')} times are no finer than a month: choose "
            "another column."
        )
    return [
        District(
            _format_district_title(format_column_title(name), texts[district]),
            ranked_labels[cluster_districts[ranked_labels] == district],
            np.flatnonzero(point_districts == district),
        )
        for district in used_districts
    ]


def _format_district_title(column_title: str, value: str) -> str:
    if not value:
        return f"No {column_title.lower()}"
    return f"{column_title} {value}" if value[0].isdigit() else value[:120]
