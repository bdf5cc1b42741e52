"""The built-in diffusion models, one family to a file or folder."""
