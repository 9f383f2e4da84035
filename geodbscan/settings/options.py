"""Option declaration and parsing. One declaration drives the form, the flag and the QGIS plugin."""

import difflib
import functools
import math
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any, Literal, Self

from ..errors import SettingError
from ..formatting import format_as_flag, format_name_list, mention_option
from .layers import LayerReference
from .units import Duration, Length

OptionValueType = Literal[
    "distance", "duration", "count", "amount", "number", "choice", "switch", "column", "layer",
    "result", "text", "list",
]  # fmt: skip


@dataclass(frozen=True)
class Option:
    """The declaration of one option. The type "amount" is a count, or any weight above 0."""

    name: str
    default: Any
    value_type: OptionValueType
    label: str
    help: str
    metavar: str = ""
    placeholder: str = "None"  # The text that a form shows while the option is unset.
    choices: Collection[str] = ()  # A dictionary maps each choice to its title.
    min_value: float = 1  # The inclusive bounds of a count or a number.
    max_value: float = 2**53 - 1
    item_parser: Callable[[Any], object] = str  # Parses a text value, or one entry of a list.
    layer_option: str = (
        ""  # For a column of a secondary layer: the option that specifies that layer.
    )
    required_options: tuple[str, ...] = ()  # The options that must be set for this one to apply.
    is_sequence: bool = False  # Whether a list keeps repeated entries, as steps in order.
    affects_points: bool = False  # Whether it affects the prepared points.

    @property
    def flag(self) -> str:
        return format_as_flag(self.name)

    @property
    def choice_titles(self) -> dict[str, str]:
        """The display title of each choice."""
        explicit_titles = self.choices if isinstance(self.choices, dict) else {}
        return {choice: explicit_titles.get(choice, choice.capitalize()) for choice in self.choices}

    def parse(self, raw_value: Any) -> object:
        """Parse `raw_value`, or return the default for None. Raise `SettingError` if invalid."""
        if raw_value is None:
            return self.default
        try:
            return self._parse_value(raw_value)
        except SettingError as error:
            raise SettingError(f"{mention_option(self.name)}: {error.message}") from None

    def _parse_value(self, raw_value: Any) -> object:
        match self.value_type:
            case "distance":
                return Length.parse(raw_value)
            case "duration":
                return Duration.parse(raw_value)
            case "count":
                count = _parse_float(raw_value)
                if not (self.min_value <= count <= self.max_value and count % 1 == 0):
                    upper_bound = "up" if self.max_value > 2**52 else f"to {self.max_value:,}"
                    raise SettingError(
                        f"give a whole number from {self.min_value} {upper_bound}, not "
                        f"{raw_value!r}."
                    )
                return int(count)
            case "amount":
                amount = _parse_float(raw_value)
                if not 0 < amount <= self.max_value:
                    raise SettingError(
                        f"give a whole number from 1 up, or a weight above 0, not {raw_value!r}."
                    )
                return int(amount) if amount.is_integer() else amount
            case "number":
                number = _parse_float(raw_value)
                if not self.min_value <= number <= self.max_value:
                    raise SettingError(
                        f"give a number from {self.min_value:,} to {self.max_value:,}, not "
                        f"{raw_value!r}."
                    )
                return number
            case "layer" | "result":
                if isinstance(raw_value, str) and not raw_value:
                    return None
                return LayerReference.parse(raw_value)
            case "choice":
                if str(raw_value).lower() not in self.choices:
                    raise SettingError(f"choose from {', '.join(self.choices)}, not {raw_value!r}.")
                return str(raw_value).lower()
            case "switch":
                if raw_value not in (True, False):
                    raise SettingError(f"give True or False, not {raw_value!r}.")
                return bool(raw_value)
            case "list":
                entries = [raw_value] if isinstance(raw_value, str) else raw_value
                items = map(self.item_parser, entries)
                return tuple(items if self.is_sequence else dict.fromkeys(items))
        return self.item_parser(raw_value) if raw_value != "" else None


def _parse_float(raw_value: object) -> float:
    """Parse `raw_value` as a float, or return NaN."""
    try:
        return float(str(raw_value))
    except ValueError:
        return math.nan


def declare_option(
    value_type: OptionValueType, label: str, help: str, default: Any = None, **details: Any
) -> Any:
    """Declare a field of an `OptionSet`. `details` are further fields of `Option`.

    The field is None until it is parsed, which tells an omitted option from an explicit default.
    """
    metadata = {"default": default, "value_type": value_type, "label": label, "help": help}
    return field(default=None, metadata=metadata | details)


@dataclass(frozen=True)
class OptionSet:
    """A set of option values, which are parsed and validated on construction."""

    def __post_init__(self) -> None:
        for declaration in self.list_options():
            value = declaration.parse(getattr(self, declaration.name))
            object.__setattr__(self, declaration.name, value)

    @classmethod
    @functools.cache
    def list_options(cls) -> tuple[Option, ...]:
        return tuple(Option(spec.name, **spec.metadata) for spec in fields(cls))

    @classmethod
    def get_option(cls, name: str) -> Option:
        return next(declaration for declaration in cls.list_options() if declaration.name == name)

    @classmethod
    def from_mapping(cls, values: Mapping[str, Any]) -> Self:
        """Build an instance from `values`, ignoring keys that are not options of this class."""
        return cls(**{spec.name: values[spec.name] for spec in fields(cls) if spec.name in values})

    def get_default(self, declaration: Option) -> Any:
        """Get the default of `declaration`. In a subclass it may depend on other options."""
        return declaration.default

    def iter_non_default(self) -> Iterator[tuple[Option, Any]]:
        """Yield each option that differs from its default, with its value."""
        for declaration in self.list_options():
            value = getattr(self, declaration.name)
            if value != self.get_default(declaration):
                yield declaration, value

    def get_layer_references(self) -> dict[str, LayerReference]:
        """Get the references to secondary layers, by option name."""
        return {
            name: value for name, value in vars(self).items() if isinstance(value, LayerReference)
        }

    def resolve_layer_paths(self, directory: Path, hashes: Mapping[str, str]) -> Self:
        """Resolve stored file names in the result's `directory`. `hashes` are by option."""
        resolved: dict[str, Any] = {
            name: LayerReference(
                str(directory.absolute() / reference.text),
                is_stored=True,
                stored_hash=hashes.get(name),
            )
            for name, reference in self.get_layer_references().items()
        }
        return replace(self, **resolved)

    def map_layer_paths(self, convert_path: Callable[[Path], Path]) -> Self:
        """Replace the path of each secondary layer by `convert_path(path)`."""
        references: dict[str, Any] = {
            name: reference.with_path(convert_path(reference.path))
            for name, reference in self.get_layer_references().items()
        }
        return replace(self, **references) if references else self

    def without_path(self, path: Path) -> Self:
        """Clear each option whose secondary layer is at `path`."""
        references = self.get_layer_references()
        changes: dict[str, Any] = {
            name: None for name in references if references[name].path == path
        }
        return replace(self, **changes)

    def find_missing_layers(self) -> dict[str, LayerReference]:
        """Find the references to layers that do not exist, by option name."""
        references = self.get_layer_references()
        return {name: reference for name, reference in references.items() if not reference.exists}

    def to_non_default_dict(self) -> dict[str, Any]:
        """Convert the non-default options to JSON values, which `from_mapping` reads back."""
        return {
            declaration.name: _to_json_value(value)
            for declaration, value in self.iter_non_default()
        }

    def to_full_dict(self) -> dict[str, Any]:
        """Convert all options to JSON values, so that a changed default cannot alter stored ones.

        A layer is stored by file name, because a result must not reveal a path.
        """
        return {
            name: value.file_name if isinstance(value, LayerReference) else _to_json_value(value)
            for name, value in vars(self).items()
        }

    def to_arguments(self) -> list[str]:
        """Convert the non-default options to command-line arguments."""
        arguments = []
        for declaration, value in self.iter_non_default():
            for entry in value if declaration.value_type == "list" else [value]:
                if entry is True:
                    arguments.append(declaration.flag)
                elif str(entry).startswith("-"):
                    arguments.append(f"{declaration.flag}={entry}")
                else:
                    arguments += [declaration.flag, str(entry)]
        return arguments


def _to_json_value(value: object) -> object:
    if type(value) is tuple:  # A named tuple is one value.
        return [str(entry) for entry in value]
    return value if isinstance(value, int | float | None) else str(value)


def match_name(requested_name: str, names: Iterable[str], noun: str) -> str:
    """Find `requested_name` in `names`, ignoring case and padding if the match is unique.

    Otherwise raise `SettingError`, whose message calls the missing item a `noun`.
    """
    names = list(names)
    normalized_name = requested_name.strip().casefold()
    matches = [name for name in names if name.strip().casefold() == normalized_name]
    if requested_name in names:
        return requested_name
    if len(matches) == 1:
        return matches[0]
    close_matches = matches or difflib.get_close_matches(requested_name, names, 1)
    suggestion = f" Did you mean {close_matches[0]!r}?" if close_matches else ""
    raise SettingError(
        f"There is no {noun} {requested_name!r}.{suggestion} The choices are: "
        f"{format_name_list(names)}."
    )
