"""Built-in kernels, weights, mappings and priors."""
