"""Bulk inserts of Arrow tables into SQLite through ADBC, which takes batches without the GIL."""

import contextlib
import ctypes
import functools
import itertools
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import adbc_driver_manager as adbc
import adbc_driver_sqlite
import numpy as np
import pyarrow as pa

from ..runtime import Progress

_CELLS_PER_BATCH = 600_000
_CELLS_PER_STATEMENT = 300  # SQLite's overhead per statement equals the cost of several short rows.


class BulkWriter:
    """An ADBC connection to a SQLite file, for bulk inserts."""

    def __init__(self, connection: adbc.AdbcConnection, progress: Progress) -> None:
        self._connection = connection
        self._progress = progress

    def execute(self, sql: str, parameters: pa.Table | None = None) -> None:
        """Execute `sql` once, or once for each row of `parameters`."""
        with adbc.AdbcStatement(self._connection) as statement:
            statement.set_sql_query(sql)
            if parameters is not None:
                statement.bind_stream(parameters)
            statement.execute_update()

    def insert_rows(
        self,
        table_name: str,
        row_count: int,
        column_count: int,
        get_rows: Callable[[int, int], pa.Table],
    ) -> None:
        """Insert `row_count` rows with automatically assigned primary keys.

        `get_rows(start, size)` returns a batch of the `column_count` columns after the key.
        """
        row_placeholders = f"({', '.join(['NULL', *'?' * column_count])})"
        max_group_size = max(_CELLS_PER_STATEMENT // column_count, 1)  # Rows per statement.
        batch_size = max(_CELLS_PER_BATCH // column_count // max_group_size, 1) * max_group_size
        grouped_count = row_count // max_group_size * max_group_size
        batches = [
            (start, min(batch_size, grouped_count - start), max_group_size)
            for start in range(0, grouped_count, batch_size)
        ]
        if grouped_count < row_count:
            batches.append((grouped_count, row_count - grouped_count, 1))

        def prepare_batch(start: int, size: int, group_size: int) -> tuple[str, pa.Table]:
            sql = f"INSERT INTO {table_name} VALUES {', '.join([row_placeholders] * group_size)}"
            return sql, _flatten_row_groups(get_rows(start, size), group_size)

        with ThreadPoolExecutor(1) as executor:
            futures = (executor.submit(prepare_batch, *batch) for batch in batches)
            # `pairwise` submits the next batch before the current one is inserted.
            prefetched = itertools.pairwise(itertools.chain(futures, [None]))
            for index, (future, _) in enumerate(prefetched):
                self._progress.report_fraction(index / len(batches))
                assert future
                self.execute(*future.result())


def _flatten_row_groups(rows: pa.Table, group_size: int) -> pa.Table:
    """Reshape `rows` so that each `group_size` consecutive rows form one wide row."""
    if group_size == 1:
        return rows
    transposed = rows.take(np.arange(len(rows)).reshape(-1, group_size).T.ravel())
    group_count = len(rows) // group_size
    columns = [
        column
        for index in range(group_size)
        for column in transposed.slice(index * group_count, group_count).columns
    ]
    return pa.table(columns, [*map(str, range(len(columns)))])


@functools.cache
def _load_driver() -> int:
    """Load the SQLite driver, and return the address of its entry point.

    ADBC's loader fails on Windows if the driver's path has an accented character.
    """
    library = ctypes.CDLL(adbc_driver_sqlite._driver_path())
    return ctypes.cast(library.AdbcDriverSqliteInit, ctypes.c_void_p).value or 0


@contextlib.contextmanager
def open_bulk_writer(path: Path, progress: Progress) -> Iterator[BulkWriter]:
    """Open `path` for one transaction without a journal.

    That is safe only for a temporary file, which is synced before it is renamed.
    """
    try:
        with (
            adbc.AdbcDatabase(init_func=_load_driver(), uri=str(path)) as adbc_database,
            adbc.AdbcConnection(adbc_database) as connection,
        ):
            database = BulkWriter(connection, progress)
            for sql in ("PRAGMA journal_mode = OFF", "PRAGMA synchronous = OFF", "BEGIN"):
                database.execute(sql)
            yield database
            database.execute("COMMIT")
    except adbc.Error as error:
        raise OSError(str(error).rpartition(": ")[2]) from None
