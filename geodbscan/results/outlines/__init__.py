"""The outline polygon and the area of each cluster."""
