"""The map: its canvas, viewport, renderer, layers and interactive tools."""
