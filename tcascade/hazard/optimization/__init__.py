"""The convex solvers behind `--method map`."""
