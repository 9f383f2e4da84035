"""Size and memory limits, checked early so that an oversized file fails immediately."""

import contextlib
from pathlib import Path

import psutil

from ..errors import DataError

MAX_ROWS = 200_000_000
MAX_COLUMNS = 1_900  # A GeoPackage allows 2,000, including the output columns.
MAX_UNPACKED_BYTES = 20 * 10**9

_MIN_BYTES_PER_ROW = 100  # The minimum memory needed to locate and cluster a row.


def check_shape(input_name: str, row_count: int, column_count: int) -> None:
    """Raise `DataError` if a table exceeds the row limit, the column limit or available memory."""
    if row_count > MAX_ROWS:
        raise DataError(
            f"{input_name} has {row_count:,} rows, over the limit of {MAX_ROWS:,}: split it."
        )
    if column_count > MAX_COLUMNS:
        raise DataError(
            f"{input_name} has {column_count:,} columns, over the limit of {MAX_COLUMNS:,}: "
            "drop some."
        )
    check_memory(input_name, row_count * _MIN_BYTES_PER_ROW)


def check_unpacked_size(input_name: str, unpacked_bytes: int) -> None:
    """Raise `DataError` if `unpacked_bytes` exceeds `MAX_UNPACKED_BYTES`."""
    if unpacked_bytes > MAX_UNPACKED_BYTES:
        raise DataError(
            f"{input_name} unpacks to more than the limit of {MAX_UNPACKED_BYTES // 10**9} GB: "
            "unpack it yourself and open what it holds."
        )


def check_memory(input_name: str, required_bytes: float) -> None:
    """Raise `DataError` if `required_bytes` exceeds both 64 MiB and the available memory."""
    if required_bytes <= 2**26:
        return
    available_bytes = get_available_memory()
    if required_bytes > available_bytes:
        raise DataError(
            f"{input_name} needs about {required_bytes / 1e9:,.1f} GB of memory and "
            f"{available_bytes / 1e9:,.1f} GB are free: close other programs, or split the file or "
            "drop columns from it."
        )


def get_available_memory() -> int:
    """Return the available memory in bytes, within any limit on this process or its container."""
    process = psutil.Process()
    available_bytes = psutil.virtual_memory().available
    with contextlib.suppress(RuntimeError, OSError):  # Windows may have its counters disabled.
        available_bytes += psutil.swap_memory().free
    if hasattr(process, "rlimit"):
        address_space_limit = process.rlimit(psutil.RLIMIT_AS)[0]
        if address_space_limit > 0:
            available_bytes = min(available_bytes, address_space_limit - process.memory_info().vms)
    cgroup_limit_path = Path("/sys/fs/cgroup/memory.max")
    if cgroup_limit_path.exists():
        cgroup_limit = cgroup_limit_path.read_text().strip()
        if cgroup_limit.isdecimal():
            available_bytes = min(available_bytes, int(cgroup_limit) - process.memory_info().rss)
    return int(max(available_bytes, 0))
