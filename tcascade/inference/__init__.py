"""The sparse design, and the solvers and samplers that work on it."""
