"""The built-in recipes, registered through the same hook as a plugin's."""

from importlib import import_module
from typing import Any

import tcascade as tc

MODULES = ("synthetic", "real_data", "user_centric", "uncertainty", "policy_diffusion", "benchmark")


@tc.hookimpl
def tcascade_recipes() -> list[Any]:
    return [import_module(f"tcascade.recipes.{name}").app for name in MODULES]
