"""Judging a fit: scores, counting rules, splits and comparisons."""
