"""The baseline hazard as fixed features: latent groups, the filter, and the filtered channels."""
