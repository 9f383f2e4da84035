"""The metadata that an exported file stores about itself. Field names are the file format."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Annotated, Any

import msgspec

from ..errors import DataError, SettingError
from ..settings import ReadOptions, Settings
from ..settings.layers import is_plain_file_name
from ..settings.options import OptionSet
from .backtest import Backtest
from .columns import POINT_COLUMNS

FORMAT_VERSION = 3
METADATA_KEY = "GEODBSCAN"
# Version 1 stored only the settings that differed from these.
_VERSION_1_DEFAULTS = {
    "method": "dbscan", "scale": "regions", "metric": "haversine", "border": "first",
    "outline": "concave", "rank_by": "size",
}  # fmt: skip
_JSON_TYPES_BY_VALUE_TYPE: dict[str, Any] = {
    "count": int,
    "amount": float,
    "number": float,
    "switch": bool,
    "list": list[str],
}


@dataclass(frozen=True)
class ResultMetadata:
    """The settings and the contents of an exported file, as stored in it."""

    source: str  # A file name, never a path.
    settings: dict[str, Any]
    reading: dict[str, Any]
    columns: list[str]  # The columns of `points` that geodbscan added.
    layers: list[str]
    credits: list[str] = field(default_factory=list)  # Attributions for the cluster names.
    is_part: bool = False  # Whether it holds only some of the clusters, or only the noise.
    layer_hashes: dict[str, str] = field(default_factory=dict)  # Of secondary layers, by option.
    declared_crs: str | None = None  # Of the source, if `reading` overrides it.
    geometry_checksum: int | None = None  # Of the `points` of a GeoPackage.
    backtest: Backtest | None = None
    format_version: Annotated[int, msgspec.Meta(ge=1)] = FORMAT_VERSION

    def to_json(self) -> str:
        return json.dumps(asdict(self))

    @classmethod
    def from_json(cls, text: str | bytes) -> ResultMetadata:
        """Parse and validate metadata of any format version. `text` is untrusted."""
        try:
            values = msgspec.convert(json.loads(text), dict[str, Any])
            if msgspec.convert(values.get("format_version"), int) <= FORMAT_VERSION:
                metadata = _migrate_metadata(msgspec.convert(values, cls), "is_part" in values)
                _validate_metadata(metadata)
                return metadata
        except (ValueError, RecursionError) as error:
            cause = error.message if isinstance(error, SettingError) else str(error)
            raise DataError(
                f"The settings that geodbscan stored in the file are damaged "
                f"({cause[:200].rstrip('.')}): get a fresh copy, or cluster its source again."
            ) from None
        raise DataError("The file was written by a newer geodbscan. Upgrade to use it.")

    def resolve_settings(self, directory: Path) -> Settings:
        """Build the settings, with their secondary layers in the result's `directory`."""
        return Settings.from_mapping(self.settings).resolve_layer_paths(
            directory, self.layer_hashes
        )

    def resolve_read_options(self, directory: Path) -> ReadOptions:
        """Build the reading options, with their secondary layer in the result's `directory`."""
        return ReadOptions.from_mapping(self.reading).resolve_layer_paths(
            directory, self.layer_hashes
        )


def _migrate_metadata(metadata: ResultMetadata, has_is_part_key: bool) -> ResultMetadata:
    """Fill in the fields that earlier format versions omitted."""
    values = vars(metadata).copy()
    if metadata.format_version == 1:
        values["settings"] = _VERSION_1_DEFAULTS | metadata.settings
    if not has_is_part_key:  # Both a selection and a filter add `source_row`.
        is_filtered = metadata.reading.get("where") and not metadata.settings.get("top")
        values["is_part"] = "source_row" in metadata.columns and not is_filtered
    return ResultMetadata(**values)


def _validate_metadata(metadata: ResultMetadata) -> None:
    """Raise `ValueError` for any value that geodbscan would not have stored."""
    if metadata.source and not is_plain_file_name(metadata.source):
        raise ValueError(f"source must be a file name, not {metadata.source!r}")
    known_columns = {column.name for column in POINT_COLUMNS}
    for index, name in enumerate(metadata.columns):
        if name not in known_columns or name in metadata.columns[:index]:
            raise ValueError(f"columns has the unknown or repeated name {name!r}")
    _validate_options(Settings, metadata.settings)
    _validate_options(ReadOptions, metadata.reading)


def check_json_types(option_set: type[OptionSet], values: dict[str, Any]) -> None:
    """Raise `ValueError` if an option's value has another JSON type than geodbscan stores."""
    for option in option_set.list_options():
        try:
            json_type = _JSON_TYPES_BY_VALUE_TYPE.get(option.value_type, str)
            msgspec.convert(values.get(option.name), json_type | None)
        except msgspec.ValidationError as error:
            raise ValueError(f"{option.name}: {error}") from None


def _validate_options(option_set: type[OptionSet], values: dict[str, Any]) -> None:
    check_json_types(option_set, values)
    for name, reference in option_set.from_mapping(values).get_layer_references().items():
        if not reference.is_plain_file_name:
            raise ValueError(f"{name} must be a file name, not {reference.text!r}")
