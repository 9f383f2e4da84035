"""Progress, threads, the worker process and temporary files."""

from .cache import LastValueCache
from .progress import Progress
from .threads import CPU_COUNT, run_in_chunks

__all__ = ["CPU_COUNT", "LastValueCache", "Progress", "run_in_chunks"]
