"""Which options combine into a valid significance test. `values` are those of `Settings`."""

from collections.abc import Mapping
from typing import Any

from ..formatting import mention_option

DEFAULT_SIMULATIONS = 999
# Each of these options asks for a test, as do `prospective`, and `simulations` with a time gap or a
# network.
NULL_MODEL_OPTIONS = "cases", "population", "study_area"
# By null model: its module in `geodbscan.significance`, which loads only when it runs.
NULL_MODEL_MODULES = {
    "cases": "case_control",
    "population": "population",
    "study_area": "study_area",
    "network": "network_length",
    "times": "time_permutation",
}
SCAN_NULL_MODELS = (*NULL_MODEL_OPTIONS, "network")
SIGNIFICANCE_OPTIONS = (
    *NULL_MODEL_OPTIONS,
    "population_layer",
    "simulations",
    "independent_rows",
    "seed",
    "max_p",
)
_TEST_TUNING_OPTIONS = "min_ratio", "simulations", "independent_rows", "seed", "max_p"


def get_null_model_name(values: Mapping[str, Any]) -> str | None:
    """Get the name of the null model that `values` ask for, if any."""
    if option := next((name for name in NULL_MODEL_OPTIONS if values[name]), None):
        return option
    has_simulations = values["simulations"] is not None
    if values["time_eps"]:
        return "times" if has_simulations or values["prospective"] else None
    return "network" if has_simulations and values["network"] else None


def _describe_null_model_choices() -> str:
    null_models = ", ".join(map(mention_option, NULL_MODEL_OPTIONS))
    return f"{null_models}, or {mention_option('simulations')} with {mention_option('network')}"


def find_missing_test_error(option: str, values: Mapping[str, Any]) -> str | None:
    """Find the validation error of an `option` that means something only in a test."""
    if option in _TEST_TUNING_OPTIONS and not get_null_model_name(values):
        choices = f"{_describe_null_model_choices()} or {mention_option('time_eps')}"
        return f"{mention_option(option)} needs something to compare with: {choices}."
    if option == "max_p" and values["simulations"] == 0:
        simulations = mention_option("simulations")
        return f"{mention_option(option)} needs p-values, and so {simulations} above 0."
    return None


def find_test_conflict(values: Mapping[str, Any]) -> str | None:
    """Find the validation error of a null model with the other `values`, if there is one."""
    mentions = [mention_option(name) for name in NULL_MODEL_OPTIONS if values[name]]
    weight = mention_option("weight")
    if values["method"] == "scan" and not get_null_model_name(values):
        method = mention_option("method", "scan")
        return f"{method} needs something to compare with: {_describe_null_model_choices()}."
    if len(mentions) > 1:
        return f"{' and '.join(mentions)} are different tests: choose one."
    if mentions and values["time_eps"]:
        return (
            f"{mentions[0]} has no test with {mention_option('time_eps')}: leave out one of them."
        )
    if values["weight"] and get_null_model_name(values) in ("cases", "times"):
        time_option = "prospective" if values["prospective"] else "simulations"
        test_option = mention_option("cases" if values["cases"] else time_option)
        return f"{test_option} counts rows, and has no test with {weight}: leave out one."
    if values["population"] and not (values["weight"] or values["population_layer"]):
        layer = mention_option("population_layer")
        return f"{mentions[0]} needs {weight} for the cases in each place, or {layer}."
    return None
