"""What a fit attributes the adoptions to. Plugins add causes of their own, so any name may turn up."""

import pandas as pd

from tcascade.models.fitted import Fitted

KNOWN = {
    "edges": ("the network", "A node adopts because one particular other node did."),
    "background": ("the background rate", "A node adopts at its own rate, whatever other nodes have done."),
    "crowd": ("the crowd", "A node adopts because many others have, and it does not matter which ones."),
    "groups": ("groups", "Similar nodes join the same cascades without influencing one another."),
    "shocks": ("shocks", "Something outside the network makes many nodes adopt at the same time."),
    "unexplained": ("no known cause", "Nothing in the model can account for these adoptions."),
}
ROUNDING = 0.005
MINOR = 0.1  # a network that explains less than this is not the main story


def causes(fit: Fitted) -> pd.DataFrame:
    """`cause,share,label,meaning`, largest first. Of the causes with no share, only the network is kept."""
    shares = {name: share or 0.0 for name, share in (fit.info.get("shares") or {}).items()}
    if shares and (rest := 1 - sum(shares.values())) > ROUNDING:
        shares["unexplained"] = shares.get("unexplained", 0) + rest
    rows = [(name, share, *_words(name)) for name, share in shares.items() if share > 0 or name == "edges"]
    table = pd.DataFrame(rows, columns=["cause", "share", "label", "meaning"])
    return table.sort_values("share", ascending=False, kind="stable", ignore_index=True)


def _words(name: str) -> tuple[str, str]:
    return KNOWN.get(name, (f"“{name.replace('_', ' ')}”", "This cause is particular to this model."))
