"""Discovery and launch of QGIS."""

import os
import plistlib
import shutil
import subprocess
import threading
from pathlib import Path
from typing import Any

from geodbscan_resources.qgis_plugin.environment import strip_library_variables

_MACOS_APPLICATIONS_DIRECTORY = Path("/Applications")


def find_qgis() -> str | None:
    """Find the QGIS executable on PATH or in the standard macOS and Windows directories."""
    if executable := shutil.which("qgis") or shutil.which("qgis-ltr"):
        return executable
    program_files = Path(os.environ.get("PROGRAMFILES", "C:/Program Files"))
    plist_paths = sorted(
        _MACOS_APPLICATIONS_DIRECTORY.glob("QGIS*.app/Contents/Info.plist"), key=str
    )
    candidates = [
        *map(_read_bundle_executable, plist_paths),
        *sorted(Path("C:/OSGeo4W/bin").glob("qgis*-bin.exe")),
        *sorted(program_files.glob("QGIS */bin/qgis*-bin.exe")),
    ]
    return str(candidates[-1]) if candidates else None


def _read_bundle_executable(plist_path: Path) -> Path:
    """Read the executable's path from a macOS Info.plist. In QGIS 4, its name has the version."""
    name: str = plistlib.loads(plist_path.read_bytes())["CFBundleExecutable"]
    return plist_path.parent / "MacOS" / name


def open_in_qgis(executable: str, path: Path) -> None:
    """Open the GeoPackage at `path` in a detached QGIS process."""
    # Explicit layer names skip QGIS's layer selection dialog.
    layer_uris = [f"{path}|layername={layer}" for layer in ("clusters", "points", "centers")]
    null_streams: Any = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
    environment = strip_library_variables(os.environ)
    process = subprocess.Popen(
        [executable, *layer_uris], env=environment, start_new_session=True, **null_streams
    )
    threading.Thread(target=process.wait, daemon=True).start()
