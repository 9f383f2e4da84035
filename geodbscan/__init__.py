"""Find clusters and anomalies in geographic points, in real meters."""

from importlib import import_module
from typing import TYPE_CHECKING

from .errors import DataError, GeodbscanError, SettingError

if TYPE_CHECKING:
    from .api import cluster, dbscan, load
    from .estimator import GeoDBSCAN
    from .result import Result

__version__ = "0.1.0"
__all__ = [
    "DataError",
    "GeoDBSCAN",
    "GeodbscanError",
    "Result",
    "SettingError",
    "cluster",
    "dbscan",
    "load",
]

# Imported on first use, so that `geodbscan --help` and the app start fast.
_MODULES_BY_NAME = {
    "cluster": "api",
    "dbscan": "api",
    "load": "api",
    "GeoDBSCAN": "estimator",
    "Result": "result",
}


def __getattr__(name: str) -> object:
    if name not in _MODULES_BY_NAME:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f".{_MODULES_BY_NAME[name]}", __name__), name)
