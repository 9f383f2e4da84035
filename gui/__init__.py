"""The desktop app. It contains no clustering, reading or writing logic."""
