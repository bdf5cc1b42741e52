"""The contract for general models, and the fitting, saving and prediction that come with it."""
