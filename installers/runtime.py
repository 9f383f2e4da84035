"""A relocatable directory with Python, geodbscan and its dependencies."""

import os
import shutil
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

from geodbscan.engine.kernel_cache import PORTABLE_FEATURES, PORTABLE_PROCESSORS

ROOT = Path(__file__).parents[1]

_LINUX_PYTHON_VERSION = "3.15"
_WINDOWS_PYTHON_VERSION = "3.14"  # conda-forge has no Windows build of 3.15.


class TargetPlatform(NamedTuple):
    """The package tags and the directory layout of one operating system."""

    python_version: str
    conda_platform: str
    wheel_platform: str
    stdlib_directory: str
    extension_directory: str
    path_file: str  # It fixes sys.path, overriding variables that programs such as ArcGIS set.
    conda_packages: tuple[str, ...] = ()  # Installed in addition to Python.


PLATFORMS = {
    "linux": TargetPlatform(
        _LINUX_PYTHON_VERSION,
        "linux-64",
        "x86_64-manylinux_2_34",
        f"lib/python{_LINUX_PYTHON_VERSION}",
        f"lib/python{_LINUX_PYTHON_VERSION}/lib-dynload",
        f"bin/python{_LINUX_PYTHON_VERSION}._pth",
        ("xcb-util-cursor", "xcb-util-keysyms", "xcb-util-wm"),
    ),
    "windows": TargetPlatform(
        _WINDOWS_PYTHON_VERSION,
        "win-64",
        "windows",
        "Lib",
        "DLLs",
        f"python{_WINDOWS_PYTHON_VERSION.replace('.', '')}._pth",
    ),
}
# Qt's xcb plugin requires these, and many desktops lack them.
_XCB_LIBRARIES = ("cursor", "icccm", "image", "keysyms", "render-util", "util")

_UNUSED_IN_PYTHON = """
    conda-meta etc include libs man sbin share ssl Scripts Tools Library compiler_compat x86_64-*
    **/*.pdb **/*.a lib/cmake lib/pkgconfig lib/terminfo lib/icu lib/*tcl* lib/*tk* lib/libicu*
    lib/libpython* lib/libxcb* lib/libX* lib/lib*san.so* DLLs/_test* DLLs/_tk*
"""
_UNUSED_IN_STDLIB = "config-* ensurepip idlelib lib2to3 test tkinter turtledemo site-packages/*"
# Only the Python API loads these.
_UNUSED_PACKAGES = ("geopandas", "pandas", "scikit-learn")
_UNUSED_IN_PACKAGES = """
    bin */tests */*/tests */include **/*.pyi **/*.lib **/*.pxd **/*.pyx **/*.pxi pyqtgraph/examples
    pyarrow/*flight* pyarrow/src pyarrow/*_tests* pyarrow/libarrow_python.so pyarrow/*.so.*.0.0
    PySide6/**/*Qml* PySide6/**/*qml* PySide6/**/*Quick* PySide6/**/*Labs* PySide6/**/*Lottie*
    PySide6/**/*Designer* PySide6/**/designer* PySide6/**/*Help* PySide6/**/*Sql* PySide6/doc
    PySide6/**/sqldrivers PySide6/**/*UiTools* PySide6/**/translations PySide6/**/metatypes
    PySide6/**/libexec PySide6/**/*Compositor* PySide6/**/*integration-server PySide6/*.exe
    PySide6/assistant PySide6/linguist PySide6/lupdate PySide6/lrelease PySide6/opengl32sw.dll
    PySide6/glue PySide6/typesystems PySide6/scripts
"""


def run_command(*command: object) -> str:
    """Run `command` and return its standard output. Raise on a nonzero exit status."""
    process = subprocess.run([*map(str, command)], stdout=subprocess.PIPE, text=True, check=True)
    return process.stdout


def build_wheel(directory: Path) -> Path:
    """Build a wheel in `directory` from the files that git tracks, excluding stale build output."""
    source_directory = directory / "source"
    for name in run_command("git", "-C", ROOT, "ls-files", "-z").split("\0")[:-1]:
        (source_directory / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / name, source_directory / name)
    run_command(
        sys.executable, "-m", "uv", "build", "-q", "--wheel", "-o", directory, source_directory
    )
    return next(directory.glob("*.whl"))


def build_runtime(system: str, wheel: Path, prefix: Path) -> None:
    """Install Python and `wheel` into `prefix` for `system`, a key of `PLATFORMS`."""
    platform = PLATFORMS[system]
    stdlib_directory = prefix / platform.stdlib_directory
    site_packages = stdlib_directory / "site-packages"
    python_spec = f"python={platform.python_version}"
    package_arguments = [
        "--platform",
        platform.conda_platform,
        "-c",
        "conda-forge",
        python_spec,
        *platform.conda_packages,
    ]
    run_command(
        "micromamba", "create", "-qy", "--always-copy", "--no-pyc", "-p", prefix, *package_arguments
    )
    _remove_matching_paths(stdlib_directory, _UNUSED_IN_STDLIB)
    _install_wheel(wheel, platform, site_packages)
    _copy_shared_libraries(system, prefix, site_packages)
    _remove_matching_paths(
        prefix,
        _UNUSED_IN_PYTHON
        + {"linux": "bin/[!p]* bin/p[!y]* bin/pydoc* bin/*-config", "windows": "bin lib"}[system],
    )
    _remove_matching_paths(site_packages, _UNUSED_IN_PACKAGES)
    relative_prefix = "../" * platform.path_file.count("/")
    import_paths = (
        platform.stdlib_directory,
        platform.extension_directory,
        f"{platform.stdlib_directory}/site-packages",
    )
    (prefix / platform.path_file).write_text(
        "".join(f"{relative_prefix}{path}\n" for path in import_paths)
    )
    # An installer changes modification times, which would invalidate timestamp-based bytecode.
    compile_options = "-qq", "-j0", "-f", "--invalidation-mode=unchecked-hash", "-s", prefix
    # Bytecode is specific to a version, so a native Python of the same version compiles it.
    native_prefix = wheel.with_name(f"python-{platform.python_version}")
    run_command(
        "micromamba", "create", "-qy", "-p", native_prefix, "-c", "conda-forge", python_spec
    )
    run_command(
        native_prefix / "bin" / "python", "-m", "compileall", *compile_options, stdlib_directory
    )


def compile_kernels(system: str, prefix: Path) -> None:
    """Compile the kernels into the runtime at `prefix`, with its own Python, for each processor."""
    command = [prefix / "bin" / "python3"]
    environment = os.environ | {"NUMBA_CPU_FEATURES": PORTABLE_FEATURES}
    environment.pop("NUMBA_CACHE_DIR", None)
    if system == "windows":
        command = [ROOT / "tests" / "tools" / "with-wine"]
        environment["WINE_PYTHON"] = str(prefix / "python.exe")
    for processor in PORTABLE_PROCESSORS:
        subprocess.run(
            [*command, "-m", "geodbscan_gui.precompile"],
            env=environment | {"NUMBA_CPU_NAME": processor},
            check=True,
        )


def _install_wheel(wheel: Path, platform: TargetPlatform, site_packages: Path) -> None:
    overrides = wheel.with_name("overrides.txt")
    overrides.write_text("".join(f"{name}; python_version < '0'\n" for name in _UNUSED_PACKAGES))
    target_options = (
        "--python-version",
        platform.python_version,
        "--python-platform",
        platform.wheel_platform,
        "--target",
        site_packages,
    )
    install_options = "--only-binary=:all:", "--link-mode=copy", "--override", overrides
    run_command(
        sys.executable, "-m", "uv", "pip", "install", "-q", *target_options, *install_options, wheel
    )
    _remove_matching_paths(
        site_packages, "*.dist-info/direct_url.json"
    )  # It contains a path of the build host.


def _copy_shared_libraries(system: str, prefix: Path, site_packages: Path) -> None:
    """Copy conda's shared libraries to where the loader finds them without a search path."""
    if system == "linux":
        for name in _XCB_LIBRARIES:
            shutil.copy(
                next(prefix.glob(f"lib/libxcb-{name}.so.?")), site_packages / "PySide6/Qt/lib"
            )
    else:
        for library in prefix.glob("Library/bin/*.dll"):
            if not library.name.startswith(("icu", "tcl", "tk")):
                shutil.copy(library, prefix)


def _remove_matching_paths(directory: Path, patterns: str) -> None:
    """Remove all paths in `directory` that match the whitespace-separated glob `patterns`."""
    for pattern in patterns.split():
        for path in list(directory.glob(pattern)):
            if path.is_dir() and not path.is_symlink():
                shutil.rmtree(path)
            else:
                path.unlink(missing_ok=True)
