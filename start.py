"""The launcher, which installs into .venv and then runs the app or a development task.

python start.py [FILE]
python start.py test [PYTEST ARGUMENTS]
python start.py benchmark [PART ...]
python start.py installers [linux] [windows]
"""

import hashlib
import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
VENV_DIRECTORY = ROOT / ".venv"
VENV_PYTHON = VENV_DIRECTORY / ("Scripts/python.exe" if os.name == "nt" else "bin/python")


def install_environment(extras: str) -> None:
    """Install the project with `extras`, unless pyproject.toml and its path are unchanged."""
    digest = hashlib.sha256((ROOT / "pyproject.toml").read_bytes() + bytes(ROOT)).hexdigest()[:16]
    stamp_file = VENV_DIRECTORY / f"installed-{digest}{extras}"
    if stamp_file.exists():
        return
    print("Setting up in .venv. This takes two or three minutes, once.", flush=True)
    if not any(VENV_DIRECTORY.glob("installed-*")):
        venv.create(VENV_DIRECTORY, with_pip=True, symlinks=os.name != "nt")
    pip_command = [str(VENV_PYTHON), "-m", "pip", "install", "--quiet", "--editable", f".{extras}"]
    if subprocess.call(pip_command, cwd=ROOT):
        sys.exit("The installation failed, for the reason that pip gives above.")
    print("Compiling for this computer.", flush=True)
    # If this fails, the app names the cause, or compiles later.
    subprocess.call([str(VENV_PYTHON), "-m", "geodbscan_gui.precompile"], stderr=subprocess.DEVNULL)
    stamp_file.touch()


def main(arguments: list[str]) -> int:
    if sys.version_info < (3, 14):
        sys.exit("geodbscan needs Python 3.14 or later.")
    if arguments[:1] == ["test"]:
        install_environment("[test]")
        if subprocess.call(
            [str(VENV_PYTHON), "-m", "geodbscan_gui.linux"],
            env=os.environ | {"QT_QPA_PLATFORM": "offscreen"},
        ):
            return 1
        xdist_options = ["--numprocesses=auto", "--maxprocesses=8", "--dist=worksteal"]
        command = [str(VENV_PYTHON), "-m", "pytest", *xdist_options, *arguments[1:]]
        return subprocess.call(command, cwd=ROOT)
    if arguments[:1] == ["benchmark"]:
        install_environment("[bench]")
        return subprocess.call(
            [str(VENV_PYTHON), "-m", "tests.benchmarks", *arguments[1:]], cwd=ROOT
        )
    if arguments[:1] == ["installers"]:
        install_environment("[installers]")
        return subprocess.call([str(VENV_PYTHON), "-m", "installers", *arguments[1:]], cwd=ROOT)
    install_environment("")
    return subprocess.call([str(VENV_PYTHON), "-m", "geodbscan_gui", *arguments])


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
