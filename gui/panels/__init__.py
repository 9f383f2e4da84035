"""The panels, one per module. They communicate only through the document."""
