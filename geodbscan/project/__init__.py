"""Projects: all that a user has chosen, and the file that keeps it. No import here is slow."""
