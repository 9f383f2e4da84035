"""The store of a result, and a module for each family of its statistics."""
