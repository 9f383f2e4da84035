"""python -m tests.benchmarks [PART ...]

Print Markdown tables. Every ratio compares two timings from the same run.
"""

import subprocess
import sys
from importlib import import_module

PARTS = (
    "engine",
    "neighbors",
    "distances",
    "files",
    "first_run",
    "release",
    "formats",
    "drawing",
    "app",
    "scaling",
    "features",
    "significance",
    "calibration",
    "power",
    "news",
    "repeating",
)

if __name__ == "__main__":
    requested_parts = sys.argv[1:] or PARTS
    if unknown_parts := set(requested_parts) - set(PARTS):
        sys.exit(f"There is no part {unknown_parts.pop()}. Choose from {', '.join(PARTS)}.")
    if len(requested_parts) == 1:
        import_module(f"tests.benchmarks.{requested_parts[0]}").main()
    else:  # One process per part, so that none inherits another's threads or memory.
        sys.exit(
            max(
                subprocess.call([sys.executable, "-m", __package__, part])
                for part in requested_parts
            )
        )
