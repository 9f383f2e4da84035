"""File dialogs, exports and QGIS integration."""
