"""Shortest-path distances between arbitrary locations on a network of lines."""
