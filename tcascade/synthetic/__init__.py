"""Data simulated from a known network, or from a fit."""
