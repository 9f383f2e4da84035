"""The command-line interface. It loads NumPy, Numba and GDAL only once a command runs."""

import io
import sys

from ..runtime.startup import end_process, tune_interpreter


def main() -> None:
    """Run the command in `sys.argv`, and exit the process with its status."""
    tune_interpreter()
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):  # A Windows pipe may not encode all characters.
            stream.reconfigure(errors="backslashreplace")
    from .commands import app

    try:
        # On Windows, Typer would expand data[1].csv and `--layer *` as glob patterns.
        app(prog_name="geodbscan", windows_expand_args=False)
    except SystemExit as system_exit:
        code = system_exit.code
        end_process(code if isinstance(code, int) else int(bool(code)))
