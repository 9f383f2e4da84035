"""python -m geodbscan_gui.precompile

Compile all kernels into the cache, so that no feature waits at its first use.
"""

import logging
import sys

from geodbscan.precompilation import list_missing_kernels, run_all_features
from geodbscan.runtime import Progress
from geodbscan.runtime.compilation import LOGGER
from geodbscan.runtime.startup import tune_interpreter


def main() -> None:
    """Compile, and exit with an error if a kernel is left out."""
    tune_interpreter()
    LOGGER.setLevel(logging.ERROR)
    run_all_features(Progress())
    from .map.render_context import warm_up_rendering

    warm_up_rendering(Progress())
    if missing_names := list_missing_kernels():
        sys.exit(f"These kernels were not compiled: {', '.join(missing_names)}.")


if __name__ == "__main__":
    main()
