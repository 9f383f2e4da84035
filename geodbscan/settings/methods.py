"""The clustering methods, and the choice among them. `values` are those of `Settings`."""

from collections.abc import Collection, Mapping
from typing import Any, NamedTuple

from ..formatting import mention_option
from .significance import SCAN_NULL_MODELS, SIGNIFICANCE_OPTIONS, get_null_model_name


class MethodEntry(NamedTuple):
    title: str
    options: tuple[str, ...]  # The method-specific options that it accepts.
    completed_options: tuple[str, ...] = ()  # Those that it suggests if they are left out.


_SCAN_OPTIONS = ("weight", "group", "max_gap", *SIGNIFICANCE_OPTIONS)
# Any of these asks for DBSCAN where the scan would be the default.
FIXED_RADIUS_OPTIONS = (
    "eps", "min_samples", "scale", "time_eps", "border", "outlier_scores", "min_ratio",
    "prospective", "max_diameter", "backtest",
)  # fmt: skip
# Each key names a module of `geodbscan.methods`, which is imported on first use.
METHODS = {
    "dbscan": MethodEntry(
        "DBSCAN", (*FIXED_RADIUS_OPTIONS, *_SCAN_OPTIONS), ("min_samples", "eps")
    ),
    "hdbscan": MethodEntry(
        "HDBSCAN", ("min_samples", "selection", "merge_within"), ("min_samples", "min_cluster_size")
    ),
    "scan": MethodEntry("Adaptive scan", _SCAN_OPTIONS),
}


def choose_default_method(values: Mapping[str, Any], given_options: Collection[str]) -> str:
    """Choose the scan if it has a null model, and none of `given_options` needs a radius."""
    needs_radius = any(name in given_options for name in FIXED_RADIUS_OPTIONS)
    can_scan = get_null_model_name(values) in SCAN_NULL_MODELS
    return "scan" if can_scan and not needs_radius else "dbscan"


def find_method_option_error(option: str, values: Mapping[str, Any]) -> str | None:
    """Find the validation error of an `option` that only other methods accept."""
    methods = [name for name, entry in METHODS.items() if option in entry.options]
    if not methods or values["method"] in methods:
        return None
    method = mention_option("method", values["method"])
    return f"{mention_option(option)} does not apply to {method}. Leave it out."
