"""The strongest part of the network as a matplotlib figure."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import FancyArrowPatch
from matplotlib.patheffects import withStroke

from tcascade.arrays import Array
from tcascade.errors import InputError
from tcascade.questions.words import counted
from tcascade.report import tables
from tcascade.report.colors import FOLLOWS, INK, LEADS, MUTED
from tcascade.report.style import canvas, caption, legend, plain
from tcascade.workflow.result import Fit

LABELS, BEND = 70, 0.1
ARROW = {"arrowstyle": "-|>", "connectionstyle": f"arc3,rad={BEND}", "mutation_scale": 8, "color": MUTED}
SIDES = np.array([(0, 1), (0, -1), (1, 0), (-1, 0), (0.9, 0.9), (-0.9, 0.9), (0.9, -0.9), (-0.9, -0.9)])
ROLES = LinearSegmentedColormap.from_list("roles", [FOLLOWS, "#b9b4b8", LEADS])


def network(fit: Fit, topic: str | None = None, top: int = 150) -> Figure:
    """The `top` strongest edges of a `fit`, in one `topic` or in all. Larger nodes cause more adoptions."""
    import networkx as nx

    if not tables.has_network(fit):
        raise InputError("this model has no network to draw")
    every = fit.edges(topic=topic)
    every = every[every.transmissions > 0] if topic else every
    edges = tables.strongest(every, top)
    figure, [ax] = canvas(10, 6.5)
    ax.set_axis_off()
    ax.margins(x=0.11)  # room for labels
    count = f"The strongest {len(edges):,} of " * (len(edges) < len(every)) + counted(len(every), "edge")
    caption(ax, (count if len(every) else "No edge stands out") + (f" in {topic}" if topic else ""))
    if edges.empty:
        return figure
    graph = nx.from_pandas_edgelist(edges)
    # Slack springs between hubs keep the core open.
    nx.set_edge_attributes(graph, {pair: 1 / min(map(graph.degree, pair)) for pair in graph.edges}, "weight")
    # Weak ties to a hidden centre keep separate parts from flying apart.
    graph.add_weighted_edges_from((0, node, 0.04) for node in list(graph))
    place = nx.spring_layout(graph, k=0.8 / np.sqrt(len(graph)), iterations=200, seed=0)
    nodes = (
        fit.nodes(topic=topic).set_index("node").loc[list(graph)[:-1]].sort_values("given", ascending=False)
    )
    radius = 3 + 9 * np.sqrt(nodes.given / nodes.given.max())
    for edge in edges.assign(share=np.sqrt(edges.transmissions / edges.transmissions.max())).itertuples():
        ends = {"shrinkA": radius[edge.source], "shrinkB": radius[edge.target] + 1}
        weight = {"linewidth": 0.4 + 2 * edge.share, "alpha": 0.25 + 0.4 * edge.share}
        options: dict[str, Any] = ARROW | ends | weight
        ax.add_patch(FancyArrowPatch(place[edge.source], place[edge.target], **options))
    xy, role = np.array([place[node] for node in nodes.index]), nodes.given / (nodes.given + nodes.received)
    ax.scatter(*xy.T, s=(2 * radius) ** 2, color=ROLES(role.fillna(0.5)), edgecolors="white", zorder=3)
    dot = partial(Line2D, [], [], marker="o", linestyle="")
    arrow = partial(Line2D, [], [], marker=">", color=MUTED)
    handles = [
        dot(color=LEADS, label="mostly leads"),
        dot(color=FOLLOWS, label="mostly follows"),
        dot(color=MUTED, markersize=11, label="larger: causes more adoptions"),
        arrow(label="from influencer to follower; thicker: more transmissions"),
    ]
    legend(figure, handles=handles, ncols=4)
    _label(ax, xy, radius, edges)
    return figure


def _label(ax: Any, xy: Array, radius: pd.Series, edges: pd.DataFrame) -> None:
    """The largest nodes first, on a side that is clear of arrowheads, nodes and other labels."""
    ax.figure.get_layout_engine().execute(ax.figure)
    points, sizes = ax.transData.transform(xy) * 72 / ax.figure.dpi, radius.to_numpy()
    source, target = (radius.index.get_indexer(edges[end]) for end in ("source", "target"))
    along = points[source] - points[target]
    back = along / 2 + BEND * along[:, ::-1] * [-1, 1]  # from the target to the curve's control point
    heads = points[target] + back / np.hypot(*back.T).clip(1e-9)[:, None] * (sizes[target, None] + 4)
    # Each obstacle is a box: its centre, then half its width and height.
    boxes = np.vstack(
        [np.column_stack([points, sizes, sizes]), np.column_stack([heads, np.full(heads.shape, 2.5)])]
    )
    halo = [withStroke(linewidth=2.5, foreground="white")]
    for at, name in enumerate(radius.index[:LABELS]):
        text = plain(str(name))
        half = np.array([2.7 * len(text), 4.5])
        # A hub's followers may leave no room around it, and then its label goes across it.
        offsets = np.vstack(
            [
                SIDES * (sizes[at] + 1.5 + half),
                *[(0, 0)] * int(sizes[at] > 7),
                SIDES[:4] * (sizes[at] + 8 + half),
            ]
        )
        others = np.delete(boxes, at, axis=0)
        hits = (abs((points[at] + offsets)[:, None] - others[:, :2]) < half + others[:, 2:]).all(2).sum(1)
        if hits.min() == 0 or at < tables.NAMED:
            offset = offsets[hits.argmin()]
            boxes = np.vstack([boxes, [*points[at] + offset, *half]])
            style = {"ha": "center", "va": "center", "fontsize": 8.5, "color": INK, "path_effects": halo}
            ax.annotate(text, xy[at], offset, textcoords="offset points", **style).set_in_layout(False)
