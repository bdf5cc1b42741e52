"""The hazard models in NumPyro: the definition that the compiled sampler and solvers are tested against."""
