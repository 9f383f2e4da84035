"""Data types shared by all stages: layers, geometry, Arrow and WKB helpers, output columns."""
