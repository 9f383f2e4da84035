"""Clustering algorithms on arrays. They use only NumPy and Numba: no files and no CRS."""
