"""The announcement that kernels are being compiled, so that no wait goes unexplained."""

import contextlib
import functools
import logging
from collections.abc import Iterator

COMPILATION_MESSAGE = "Compiling for this computer, which happens only once"
LOGGER = logging.getLogger("geodbscan")

_nesting_depth = 0  # Numba's lock lets one thread compile at a time.


def is_compiling() -> bool:
    """Check whether this process is compiling a kernel."""
    return _nesting_depth > 0


@contextlib.contextmanager
def announce_compilation() -> Iterator[None]:
    """Mark the block as compilation, and log `COMPILATION_MESSAGE` once in each process."""
    global _nesting_depth
    _log_first_compilation()
    _nesting_depth += 1
    try:
        yield
    finally:
        _nesting_depth -= 1


@functools.cache
def _log_first_compilation() -> None:
    LOGGER.warning("%s.", COMPILATION_MESSAGE)
