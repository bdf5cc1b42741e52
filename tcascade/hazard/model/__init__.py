"""The declaration of a hazard model: its components, priors and parameters. It imports no inference method."""
