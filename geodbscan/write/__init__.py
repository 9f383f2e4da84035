"""Writers that turn tables and plain values into files."""
