"""A thin Processing plugin. It runs inside QGIS's Python, and imports nothing of geodbscan."""

from typing import Any


def classFactory(iface: Any) -> Any:
    from .provider import Plugin

    return Plugin()
