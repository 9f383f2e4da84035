"""Generation of a shell command or Python code that reproduces a result."""

import math
import os
import re
import shlex
from collections.abc import Iterable, Sequence
from pathlib import Path

from .clustering import Settings
from .reading import ReadOptions


def _join_arguments(arguments: Iterable[str], powershell: bool) -> str:
    """Quote and join `arguments` for PowerShell or a POSIX shell."""
    if not powershell:
        return shlex.join(arguments)
    return " ".join(
        argument
        if re.fullmatch(r"--[a-z-]+|[A-Za-z_]\w*|\d+", argument)
        else "'" + re.sub("['‘’‚‛]", r"\g<0>\g<0>", argument) + "'"
        for argument in arguments
    )


def _format_path(path: Path) -> str:
    """Format `path` as an argument that cannot be taken for a flag."""
    return f"./{path}" if str(path).startswith("-") else str(path)


def get_default_output_path(input_path: Path) -> Path:
    """Get the default output path: NAME_clusters.gpkg in the directory of `input_path`."""
    return input_path.with_name(f"{input_path.name.partition('.')[0]}_clusters.gpkg")


def generate_command(
    paths: Sequence[Path],
    read_options: ReadOptions,
    settings: Settings,
    powershell: bool = os.name == "nt",
    width: float = math.inf,
) -> str:
    """Generate the command for PowerShell or a POSIX shell, wrapped at `width` characters."""
    output_path = Path(get_default_output_path(paths[0]).name)
    arguments = ["geodbscan", "cluster", *map(_format_path, paths)]
    arguments += ["--output", _format_path(output_path)]
    arguments += read_options.to_arguments() + settings.to_arguments()
    phrases: list[list[str]] = []  # A flag stays on one line with its value.
    for argument in arguments:
        if phrases and phrases[-1][-1].startswith("--") and not argument.startswith("-"):
            phrases[-1].append(argument)
        else:
            phrases.append([argument])
    lines: list[list[str]] = [[]]
    for phrase in phrases:
        if lines[-1] and len(_join_arguments([*lines[-1], *phrase], powershell)) > width:
            lines.append([])
        lines[-1] += phrase
    line_continuation = " `\n" if powershell else " \\\n"
    return line_continuation.join(_join_arguments(line, powershell) for line in lines)


def generate_python_code(
    paths: Sequence[Path], read_options: ReadOptions, settings: Settings
) -> str:
    """Generate a Python script that calls `geodbscan.cluster`."""
    path_texts = [*map(str, paths)]
    source = repr(path_texts if len(path_texts) > 1 else path_texts[0])
    values = read_options.to_non_default_dict() | settings.to_non_default_dict()
    keywords = [f"{name}={value!r}" for name, value in values.items()]
    arguments = "".join(f"    {argument},\n" for argument in (source, *keywords))
    return f"import geodbscan\n\nresult = geodbscan.cluster(\n{arguments})\n"
