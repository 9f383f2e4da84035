"""References to secondary layers, such as a network or a study area."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

# The keys that may follow a path as `|key=value`, and the reading option that each one sets.
_OPTIONS_BY_KEY = {"layername": "layer", "crs": "crs", "x": "x", "y": "y", "encoding": "encoding"}
_KEY_PATTERN = re.compile(rf"\|({'|'.join(_OPTIONS_BY_KEY)})=")


def is_plain_file_name(name: str) -> bool:
    """Check that `name` can only mean an entry of one directory.

    >>> [is_plain_file_name(name) for name in ("a.gpkg", "..", "x/a.gpkg", "")]
    [True, False, False, False]
    """
    return name not in ("", "..") and "\0" not in name and Path(name).name == name


@dataclass(frozen=True)
class LayerReference:
    """A path, with `|layername=NAME` as in QGIS where the file has several; or a GeoDataFrame.

    >>> LayerReference.parse("maps/city.gpkg|layername=wards").file_name
    'city.gpkg|layername=wards'
    """

    text: str
    frame: Any = field(default=None, compare=False, repr=False)
    frame_id: int = 0  # Frames are compared by identity.
    # Whether it comes from a result's metadata, and the content hash stored there, if any.
    is_stored: bool = field(default=False, compare=False)
    stored_hash: str | None = field(default=None, compare=False)

    @classmethod
    def parse(cls, raw_value: object) -> LayerReference:
        if isinstance(raw_value, str | os.PathLike):
            return cls(os.fsdecode(raw_value))
        if isinstance(raw_value, cls):
            return raw_value
        return cls("a data frame", raw_value, id(raw_value))

    @classmethod
    def from_path(cls, path: Path, read_options: Mapping[str, Any]) -> LayerReference:
        """Build a reference to `path`, with a `|key=value` suffix for each of `read_options`."""
        suffixes = (
            f"|{key}={read_options[option]}"
            for key, option in _OPTIONS_BY_KEY.items()
            if read_options[option]
        )
        return cls(str(path) + "".join(suffixes))

    @property
    def path(self) -> Path:
        return Path(_KEY_PATTERN.split(self.text)[0])

    def with_path(self, path: Path) -> LayerReference:
        """Build a reference to `path` with the same suffixes."""
        return LayerReference(str(path) + self._suffixes)

    @property
    def _suffixes(self) -> str:
        return self.text[len(_KEY_PATTERN.split(self.text)[0]) :]

    @property
    def read_options(self) -> dict[str, str]:
        """The reading options in the `|key=value` suffixes, by option name."""
        _, *parts = _KEY_PATTERN.split(self.text)
        return {
            _OPTIONS_BY_KEY[key]: value for key, value in zip(parts[::2], parts[1::2], strict=True)
        }

    @property
    def file_name(self) -> str:
        """The reference without its directory, but with its suffixes."""
        name = Path(os.path.abspath(self.path.expanduser())).name  # noqa: PTH100
        return name + self._suffixes

    @property
    def exists(self) -> bool:
        """Whether the layer exists.

        A stored reference is untrusted, so it must not resolve to a directory other than a .gdb,
        which could contain private files.
        """
        path = self.path.expanduser()
        if self.is_stored and path.suffix.lower() != ".gdb":
            return path.is_file()
        return self.frame is not None or path.exists()

    @property
    def is_plain_file_name(self) -> bool:
        return is_plain_file_name(_KEY_PATTERN.split(self.text)[0])

    @property
    def cache_key(self) -> object:
        """A cache key that changes when the file is modified."""
        path = self.path.expanduser()
        return self, path.exists() and path.stat().st_mtime_ns

    def __str__(self) -> str:
        return self.text
