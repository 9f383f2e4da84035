"""Disclosure control: what may be published of a result, without any single row."""
