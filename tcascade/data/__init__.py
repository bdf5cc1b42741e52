"""Cascades, and the readers that make them from files and data frames."""
