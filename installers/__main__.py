"""python -m installers [linux] [windows]

It runs on Linux and requires micromamba, and NSIS and Wine for Windows. It writes to dist/.
"""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from PySide6.QtGui import QGuiApplication, QIcon

from geodbscan import __version__
from geodbscan_resources import ICON_PATH

from .runtime import ROOT, build_runtime, build_wheel, compile_kernels, run_command

SCRIPT_DIRECTORY = Path(__file__).parent
OUTPUT_DIRECTORY = ROOT / "dist"


def build_linux_installer(payload_directory: Path) -> Path:
    """Build a shell script with an appended archive of `payload_directory`/runtime."""
    shutil.copy(ICON_PATH, payload_directory / "runtime" / "geodbscan.svg")
    installer = OUTPUT_DIRECTORY / f"geodbscan-{__version__}-linux-x86_64.sh"
    with installer.open("wb") as file:
        file.write((SCRIPT_DIRECTORY / "linux.sh").read_bytes())
        file.flush()
        tar_command = [
            "tar",
            "--create",
            "--use-compress-program=xz -T0",
            "-C",
            str(payload_directory),
            "runtime",
        ]
        subprocess.run(tar_command, stdout=file, check=True)
    installer.chmod(0o755)
    return installer


def build_windows_installer(payload_directory: Path) -> Path:
    """Build an NSIS installer of `payload_directory`/runtime."""
    application = QGuiApplication(["", "-platform", "offscreen"])
    if (
        not QIcon(str(ICON_PATH))
        .pixmap(256)
        .save(str(payload_directory / "runtime" / "geodbscan.ico"))
    ):
        sys.exit("Qt could not write the icon.")
    application.shutdown()
    installer = OUTPUT_DIRECTORY / f"geodbscan-{__version__}-windows-x64.exe"
    definitions = {
        "VERSION": __version__,
        "PAYLOAD_DIRECTORY": payload_directory,
        "INSTALLER": installer,
    }
    run_command(
        "makensis",
        "-V2",
        *(f"-D{name}={value}" for name, value in definitions.items()),
        SCRIPT_DIRECTORY / "windows.nsi",
    )
    return installer


def main(systems: list[str]) -> None:
    """Build the installer of each of `systems`, or all installers if it is empty."""
    builders = {"linux": build_linux_installer, "windows": build_windows_installer}
    systems = systems or list(builders)
    if unknown_systems := set(systems) - set(builders):
        sys.exit(
            f"There is no installer for {unknown_systems.pop()}. Choose from {', '.join(builders)}."
        )
    windows_programs = "makensis", "wine", "x86_64-w64-mingw32-ld"
    for program in ("git", "micromamba", "xz", *(windows_programs if "windows" in systems else ())):
        if not shutil.which(program):
            sys.exit(f"Building the installers needs {program}, which is not on the PATH.")
    OUTPUT_DIRECTORY.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory() as temp_directory:
        wheel = build_wheel(Path(temp_directory))
        for system in systems:
            prefix = Path(temp_directory, system, "runtime")
            build_runtime(system, wheel, prefix)
            compile_kernels(system, prefix)
            installer = builders[system](Path(temp_directory, system))
            print(f"Wrote {installer.relative_to(ROOT)}, {installer.stat().st_size / 1e6:.0f} MB.")


if __name__ == "__main__":
    main(sys.argv[1:])
