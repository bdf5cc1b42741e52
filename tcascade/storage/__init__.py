"""Saved fits and exports."""
