"""`tcascade groups`."""

import tcascade as tc
from tcascade.cli.options import Folder, Top, show
from tcascade.progress import log


def groups(folder: Folder, top: Top = None) -> None:
    """Print the latent groups as CSV: nodes that like the same cascades, whether or not they lead each other."""
    if (table := tc.load(folder).groups()).empty:
        log.info("This fit has no groups: it puts no adoptions down to shared taste")
    show(table[:top].round(4))
