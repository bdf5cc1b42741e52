"""The independent cascade model, in steps and in continuous time."""
