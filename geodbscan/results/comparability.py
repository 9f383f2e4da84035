"""Why a result may differ from a previous one although the data does not."""

from collections.abc import Mapping

from ..formatting import mention_option
from ..settings import ReadOptions, Settings
from .store import ResultStore

# The options that affect which cluster a row is in.
_LABEL_OPTIONS = (
    "method", "eps", "min_samples", "min_cluster_size", "selection", "merge_within", "weight",
    "group", "time_eps", "metric", "border", "cases", "population", "min_ratio",
    "population_layer", "study_area", "hours", "weekdays", "where", "within", "between", "network",
    "max_snap", "join_crossings", "depth", "height", "prospective", "max_diameter", "last",
)  # fmt: skip


def list_comparability_notices(
    previous: ResultStore | None,
    settings: Settings,
    read_options: ReadOptions,
    layer_hashes: Mapping[str, str],
) -> list[str]:
    """List how `previous` was made differently from a run with these options and layers."""
    if not (previous and previous.saved):
        return []
    metadata = previous.saved.metadata
    previous_values = previous.settings.to_full_dict() | metadata.reading
    values = settings.to_full_dict() | read_options.to_full_dict()
    differences = [
        mention_option(option, previous_value) if previous_value else f"no {mention_option(option)}"
        for option in _LABEL_OPTIONS
        if (previous_value := previous_values.get(option)) != values[option]
    ]
    differences += [
        f"another version of {previous_values[option]}"
        for option, stored_hash in metadata.layer_hashes.items()
        if option in _LABEL_OPTIONS
        and previous_values.get(option) == values[option]
        and layer_hashes.get(option, stored_hash) != stored_hash
    ]
    file_name = previous.prepared.layer.name
    notices = []
    if differences:
        notices.append(
            f"{file_name} was made with {', '.join(differences)}, so a change may come from the "
            "settings and not from the data."
        )
    if metadata.is_part:
        notices.append(
            f"{file_name} holds only some of its clusters, so no change is tested or announced. "
            f"Compare with a result that was saved without {mention_option('top')}."
        )
    return notices
