"""Hazard models: who influences whom, in continuous time."""
