"""Simulating a hazard model, and forecasting from it."""
