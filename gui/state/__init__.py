"""Application state and the background jobs that update it. This package has no widgets."""
