"""Checks for the system libraries and the display that Qt needs on Linux. Qt itself only aborts."""

import ctypes
import importlib.util
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

_DEBIAN_PACKAGE_OVERRIDES = {
    "libgthread-2.0.so.0": "libglib2.0-0",
    "libglib-2.0.so.0": "libglib2.0-0",
    "libX11-xcb.so.1": "libx11-xcb1",
    "libz.so.1": "zlib1g",
}


def check_qt_requirements() -> str | None:
    """Return an error message if Qt cannot open a window on this Linux system, or else None."""
    if sys.platform != "linux":
        return None
    default_platform = "wayland" if os.environ.get("WAYLAND_DISPLAY") else "xcb"
    platform = os.environ.get("QT_QPA_PLATFORM") or default_platform
    if libraries := find_missing_libraries(platform):
        cause = "Qt needs system libraries that are missing."
        return f"{cause} Install them with:\n\n    {format_install_command(libraries)}\n"
    if platform == "xcb" and not os.environ.get("DISPLAY"):
        return (
            "There is no display to open a window on. The command `geodbscan cluster` needs none."
        )
    return None


def find_missing_libraries(platform: str) -> list[str]:
    """Find the sonames that Qt Widgets and the `platform` plugin need but cannot load."""
    spec = importlib.util.find_spec("PySide6")
    qt_directory = Path(spec.origin).parent / "Qt" if spec and spec.origin else Path()
    candidates = [
        qt_directory / "lib/libQt6Widgets.so.6",
        qt_directory / f"plugins/platforms/libq{platform}.so",
    ]
    library_paths = [str(path) for path in candidates if path.exists()]
    try:
        for library_path in library_paths:
            ctypes.CDLL(library_path)
    except OSError:  # The loader reports only the first missing library. ldd reports all.
        process = subprocess.run(
            ["ldd", *library_paths], capture_output=True, text=True, check=False
        )
        return sorted(set(re.findall(r"(\S+) => not found", process.stdout)))
    return []


def format_install_command(libraries: list[str]) -> str:
    """Format the dnf, zypper or apt command that installs the sonames in `libraries`."""
    if shutil.which("dnf") or shutil.which("zypper"):
        manager = "dnf" if shutil.which("dnf") else "zypper"
        return f"sudo {manager} install " + " ".join(f"'{name}()(64bit)'" for name in libraries)
    return "sudo apt install " + " ".join(sorted(set(map(_to_debian_package, libraries))))


def _to_debian_package(soname: str) -> str:
    """Derive a package name by Debian's policy: name and version, hyphenated between digits."""
    name, _, version = soname.lower().partition(".so.")
    separator = "-" if name[-1].isdigit() else ""
    return _DEBIAN_PACKAGE_OVERRIDES.get(soname, name + separator + version)


if __name__ == "__main__":
    sys.exit(check_qt_requirements())
