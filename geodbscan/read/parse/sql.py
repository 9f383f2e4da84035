"""A sandboxed DuckDB connection, for filters and for parsing dates."""

import duckdb


def open_sandboxed_database() -> duckdb.DuckDBPyConnection:
    """Open an in-memory database with no access to files, the network or Python variables."""
    database = duckdb.connect(config={"temp_directory": ""})
    database.execute("SET TimeZone = 'UTC'")
    for setting in (
        "autoinstall_known_extensions",
        "autoload_known_extensions",
        "python_enable_replacements",
        "enable_external_access",
    ):
        database.execute(f"SET {setting} = false")
    return database.execute("SET lock_configuration = true")
