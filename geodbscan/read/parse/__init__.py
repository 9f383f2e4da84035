"""Parsers for numbers, times, headers and column types."""
