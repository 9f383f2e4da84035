"""Isolation of QGIS from geodbscan, since each bundles Python, GDAL, PROJ and Qt."""

from collections.abc import Mapping

_LIBRARY_VARIABLE_PREFIXES = ("PYTHON", "GDAL_", "PROJ_", "QT_")


def strip_library_variables(environment: Mapping[str, str]) -> dict[str, str]:
    """Copy `environment` without library variables, so that either can start the other."""
    return {
        name: value
        for name, value in environment.items()
        if not name.upper().startswith(_LIBRARY_VARIABLE_PREFIXES)
    }
