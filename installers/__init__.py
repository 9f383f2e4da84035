"""The build of the installers, which bundle Python. `python start.py installers` runs it."""
