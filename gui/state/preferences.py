"""User preferences that persist between runs."""

from pathlib import Path

from PySide6.QtCore import QByteArray, QSettings, QStandardPaths

_MAX_RECENT_FILES = 10


class Preferences:
    """An INI file in the user's configuration directory.

    If `directory` is given, it holds the INI file, the tile cache and the recovery copies.
    """

    def __init__(self, directory: Path | None = None) -> None:
        ini_format = QSettings.Format.IniFormat
        if directory:
            self._store = QSettings(str(directory / "geodbscan.ini"), ini_format)
            self.cache_directory = directory
            self.recovery_directory = directory / "recovery"
        else:
            self._store = QSettings(ini_format, QSettings.Scope.UserScope, "geodbscan", "geodbscan")
            cache_location = QStandardPaths.StandardLocation.GenericCacheLocation
            self.cache_directory = Path(
                QStandardPaths.writableLocation(cache_location), "geodbscan"
            )
            data_location = QStandardPaths.StandardLocation.GenericStateLocation
            self.recovery_directory = Path(
                QStandardPaths.writableLocation(data_location), "geodbscan", "recovery"
            )

    def get_string(self, key: str, default: str = "") -> str:
        return str(self._store.value(key, default))

    def get_bool(self, key: str) -> bool:
        """Read `key` as a boolean. A missing key is False."""
        return self.get_string(key).lower() == "true"

    def get_bytes(self, key: str) -> QByteArray:
        """Read `key` as bytes. A missing key or a value of another type gives an empty array."""
        value = self._store.value(key)
        return value if isinstance(value, QByteArray) else QByteArray()

    def set_value(self, key: str, value: object) -> None:
        self._store.setValue(key, value)

    def save(self) -> None:
        self._store.sync()

    @property
    def recent_files(self) -> list[Path]:
        """The recently opened files, newest first."""
        return [Path(line) for line in self.get_string("recent").split("\n") if line]

    def add_recent_file(self, path: Path) -> None:
        """Insert or move `path` to the front of `recent_files`."""
        paths = list(dict.fromkeys([path, *self.recent_files]))[:_MAX_RECENT_FILES]
        self.set_value("recent", "\n".join(map(str, paths)))
