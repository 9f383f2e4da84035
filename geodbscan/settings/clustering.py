"""The clustering settings: defaults that depend on other options, and valid combinations."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from typing import Any

from ..errors import SettingError
from ..formatting import mention_option
from .clustering_options import ClusteringOptions
from .distances import (
    DISTANCES,
    STRAIGHT_LINE_DISTANCE,
    DistanceEntry,
    find_distance_conflict,
    list_distance_options,
)
from .methods import choose_default_method, find_method_option_error
from .options import Option
from .significance import (
    DEFAULT_SIMULATIONS,
    NULL_MODEL_OPTIONS,
    find_missing_test_error,
    find_test_conflict,
    get_null_model_name,
)

DEFAULT_MIN_SAMPLES = 5
TIME_FILTERS = ("since", "until", "hours", "weekdays", "last", "backtest")


@dataclass(frozen=True)
class Settings(ClusteringOptions):
    """The clustering and reporting options. An unset `eps` or `min_samples` is suggested later."""

    def __post_init__(self) -> None:
        given_options = [name for name, value in vars(self).items() if value is not None]
        super().__post_init__()
        if "method" not in given_options:
            object.__setattr__(self, "method", choose_default_method(vars(self), given_options))
        if self.simulations is None:
            object.__setattr__(
                self, "simulations", self.get_default(self.get_option("simulations"))
            )
        object.__setattr__(self, "rank_by", self.rank_by or self.default_rank_by)
        if not self.weight and isinstance(self.min_samples, float):
            raise SettingError(
                f"{mention_option('min_samples')}: give a whole number from 1 up, not "
                f"{self.min_samples!r}."
            )
        for declaration, _ in self.iter_non_default():
            if message := _find_option_error(declaration, vars(self)):
                raise SettingError(message)
        if self.backtest and self.eps and not self.eps.value:
            raise SettingError(
                f"{mention_option('backtest')} compares areas, and needs {mention_option('eps')} "
                "above 0."
            )
        if message := find_distance_conflict(vars(self)) or find_test_conflict(vars(self)):
            raise SettingError(message)

    @property
    def distance(self) -> DistanceEntry:
        """The registry entry of the selected distance."""
        return next(
            (DISTANCES[name] for name in list_distance_options(vars(self))), STRAIGHT_LINE_DISTANCE
        )

    @property
    def is_straight_line_2d(self) -> bool:
        """Whether the distance is the two-dimensional straight line between two points."""
        return self.distance == STRAIGHT_LINE_DISTANCE

    @property
    def vertical_option(self) -> str:
        """The name of the option that gives the third dimension, if one does."""
        return "depth" if self.depth else "height"

    @property
    def null_model(self) -> str | None:
        """The null model of the significance test: a key of `NULL_MODEL_MODULES`, or None."""
        return get_null_model_name(vars(self))

    @property
    def track_column(self) -> str | None:
        """The column whose values are tracks, if there are times too."""
        return (self.track or self.group) if self.time else None

    @property
    def has_trend(self) -> bool:
        """Whether there are periods, or two recent windows, for a trend."""
        return bool(self.period or self.recent)

    @property
    def size_column(self) -> str:
        """The column of the cluster table that measures a cluster's size or total weight."""
        return "weight_sum" if self.weight else "size"

    @property
    def default_rank_by(self) -> str:
        """The default of `rank_by`, which depends on other options."""
        return "llr" if self.null_model else self.size_column

    @property
    def _has_implied_test(self) -> bool:
        """Whether an option other than `simulations` asks for a test."""
        return self.prospective or self.null_model in NULL_MODEL_OPTIONS

    def _list_changed_options(self, values: Mapping[str, Any]) -> list[str]:
        """List the options of `values` that are neither None nor their declared default."""
        return [
            declaration.name
            for declaration in self.list_options()
            if values.get(declaration.name) not in (None, declaration.default)
        ]

    def get_default(self, declaration: Option) -> Any:
        if declaration.name == "simulations" and self._has_implied_test:
            return DEFAULT_SIMULATIONS
        if declaration.name == "method":
            return choose_default_method(vars(self), self._list_changed_options(vars(self)))
        return self.default_rank_by if declaration.name == "rank_by" else declaration.default

    def list_preparation_values(self, exclude: Collection[str] = ()) -> list[object]:
        """List the values that the prepared points depend on, except the options in `exclude`."""
        return [
            vars(self)[declaration.name]
            for declaration in self.list_options()
            if declaration.affects_points and declaration.name not in exclude
        ]

    def is_applicable(self, name: str) -> bool:
        """Check whether the option `name` may be set, given the other options."""
        return _find_option_error(self.get_option(name), vars(self)) is None

    def find_change_error(self, **changes: Any) -> str | None:
        """Find the message with which `with_changes` would reject `changes`, if it would."""
        try:
            self.with_changes(**changes)
        except SettingError as error:
            return error.message
        return None

    def without_layer(self, option: str) -> Settings:
        """Return a copy without the secondary layer of `option`, or what depends on it."""
        return self.with_changes(**{"population" if option == "population_layer" else option: None})

    def with_changes(self, **changes: Any) -> Settings:
        """Return a copy with `changes`, resetting the options that they make inapplicable."""
        values = vars(self) | changes
        if "rank_by" not in changes and self.rank_by == self.default_rank_by:
            values["rank_by"] = None
        ends_test = self.null_model and get_null_model_name(values) != self.null_model
        # Otherwise `simulations` would ask for another test, by time or along the network.
        if (
            ends_test
            and "simulations" not in changes
            and not any(map(values.get, NULL_MODEL_OPTIONS))
        ):
            values["simulations"] = None
        if values["method"] is None or (self.method == "scan" and "method" not in changes):
            given_options = self._list_changed_options(changes if values["method"] else values)
            if changes.get("scale"):
                given_options.append("scale")
            values["method"] = choose_default_method(values, given_options)
        for declaration in self.list_options():
            if _find_option_error(declaration, values):
                values[declaration.name] = declaration.default
        if self.weight and not values["weight"] and isinstance(values["min_samples"], float):
            values["min_samples"] = None
        return replace(self, **values)


def _find_option_error(declaration: Option, values: dict[str, Any]) -> str | None:
    """Return the error message for setting `declaration` together with `values`, or None."""
    if message := find_method_option_error(declaration.name, values):
        return message
    if missing_options := [
        mention_option(name) for name in declaration.required_options if not values[name]
    ]:
        return f"{mention_option(declaration.name)} needs {' and '.join(missing_options)}."
    if declaration.name == "max_gap" and not (values["track"] or values["group"]):
        tracks = f"{mention_option('track')} or {mention_option('group')}"
        return f"{mention_option('max_gap')} needs {tracks}."
    return find_missing_test_error(declaration.name, values)
