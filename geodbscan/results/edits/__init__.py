"""Manual corrections: merging, splitting and dropping clusters."""
