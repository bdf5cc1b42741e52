"""`tcascade nodes`."""

import tcascade as tc
from tcascade.cli.options import At, Folder, Top, Topic, show


def nodes(folder: Folder, top: Top = None, topic: Topic = None, at: At = None) -> None:
    """Print the nodes as CSV, with those that cause the most adoptions first.

    given is the number of adoptions that a node caused, and received is how many of its own came through an edge.
    rank orders the nodes by given. rank_low to rank_high is a 90% interval, as are the other _low and _high columns.

    earliness is the mean share of a cascade's other adopters that come after the node.
    A node with a high earliness and a low given adopts early without causing adoptions.
    """
    show(tc.load(folder).nodes(topic, at=at)[:top].round(2))
