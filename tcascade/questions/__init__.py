"""Questions for a fit, answered through the `Process` contract."""
