"""The geodbscan subprocess, with progress reporting and cancellation."""

import json
import os
import re
import subprocess
import threading
from typing import Any

from .environment import strip_library_variables

_OUTPUT_FORMAT_VARIABLES = {"GEODBSCAN_PROGRESS": "lines", "GEODBSCAN_SPELLING": "labels"}


class CommandError(Exception):
    """A command that could not start, or exited with a nonzero status."""


def run_command(command: list[str], feedback: Any) -> Any:
    """Run `command` and return the JSON that it prints, or None if `feedback` cancels it."""
    try:
        process = subprocess.Popen(
            command,
            env=strip_library_variables(os.environ) | _OUTPUT_FORMAT_VARIABLES,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
            errors="replace",
            creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
        )
    except OSError as error:
        raise CommandError(
            f"geodbscan is no longer at {command[0]} ({error.strerror}). Write the plugin again "
            "with `geodbscan qgis-plugin`, and install that."
        ) from None

    def terminate_on_cancel() -> None:
        while not finished_event.wait(0.1):
            if feedback.isCanceled():
                process.terminate()
                return

    finished_event = threading.Event()
    summary = None
    error_lines = []
    stage = ""
    threading.Thread(target=terminate_on_cancel, daemon=True).start()
    with process:
        try:
            for line in map(str.rstrip, process.stdout or ()):
                if progress_match := re.fullmatch(r"Progress: (\d+)% (.*)", line):
                    feedback.setProgress(int(progress_match[1]))
                    if progress_match[2] != stage:
                        stage = progress_match[2]
                        feedback.setProgressText(stage)
                elif line.startswith(("Note: ", "Hint: ")):
                    feedback.pushInfo(line)
                elif line.startswith("{"):
                    summary = json.loads(line)
                else:
                    error_lines.append(line.removeprefix("Error: "))
        finally:
            finished_event.set()
    if process.returncode and not feedback.isCanceled():
        raise CommandError(
            "\n".join(error_lines) or f"geodbscan ended with status {process.returncode}."
        )
    return None if process.returncode else summary
