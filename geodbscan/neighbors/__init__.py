"""Neighbor searches: one module for each distance."""
