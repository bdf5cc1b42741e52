"""`Fit.check`: four questions about a fit, each with a plain verdict."""
