"""The `gibbs` method: estimate the baseline features once, then sample each target as a regression."""
