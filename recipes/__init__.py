"""Experiments on the public API, run as `tcascade recipe NAME`."""
