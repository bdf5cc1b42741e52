import matplotlib
import pandas as pd
import pytest

import tcascade as tc
from tcascade.evaluation import predictive
from tcascade.report import links_plot, style, tables

pytestmark = pytest.mark.filterwarnings("ignore:Glyph")


@pytest.mark.parametrize(
    "kind", ["network", "leaders", "causes", "groups", "topics", "delays", "checks", "traces"]
)
def test_figures_draw_with_a_legend_and_leave_the_settings_alone(fit, richer, kind, monkeypatch):
    monkeypatch.setattr(predictive, "REPLICAS", 5)
    before = matplotlib.rcParams.copy()
    figure = tc.plot(fit, kind, top=20) if kind == "network" else getattr(tc.plot, kind)(richer)
    figure.draw_without_rendering()
    assert all(ax.has_data() for ax in figure.axes)
    assert figure.legends or figure.axes[0].get_legend() or kind == "topics"
    assert dict.items(matplotlib.rcParams) == dict.items(before)


def test_a_missing_figure_is_explained(fit, richer):
    assert tc.plot(richer).axes[0].get_title("left") == "No edge stands out"
    for kind, cause in (("groups", "no groups"), ("effects", "no covariates"), ("eras", "no eras")):
        with pytest.raises(tc.InputError, match=cause):
            tc.plot(fit, kind)
    with pytest.raises(tc.InputError, match="choose from network, links"):
        tc.plot(fit, "pie")


def test_a_logarithmic_axis_has_several_ticks_whatever_it_spans():
    _, [ax] = style.canvas(3, 3)
    style.logarithmic(ax, "x")
    for low, high in ((1.1, 1.9), (0.12, 2.5), (0.9, 60), (1e-3, 1e7)):
        ax.set_xlim(low, high)
        assert 3 <= sum(low <= tick <= high for tick in ax.get_xticks()) <= 7


def test_the_strongest_part_prefers_a_chain_to_slightly_stronger_loose_pairs():
    chain = [(f"a{i}", f"a{i + 1}", 12.0 if i < 3 else 6.0) for i in range(8)]
    loose = [(f"b{i}", f"c{i}", 10.0) for i in range(20)]
    edges = pd.DataFrame(chain + loose, columns=["source", "target", "transmissions"])
    assert set(tables.strongest(edges, 8).index) == set(range(8))
    assert tables.strongest(edges[:0], 8).empty


def test_the_matrix_of_links_shows_communities_as_blocks_whatever_their_nodes_are_called():
    """Nodes of one parity are all linked. The order must not depend on ids, whose hashes vary between runs."""
    pairs = [(j, i) for j in range(12) for i in range(j % 2, 12, 2) if i != j]
    orders = []
    for prefix in "ab":
        table = prefix + pd.DataFrame(pairs, columns=["source", "target"]).astype(str)
        [ax] = links_plot.matrix(table.assign(influence=False)).axes
        orders.append([int(label.get_text()[1:]) for label in ax.get_yticklabels()])
    assert orders[0] == orders[1]
    assert len({node % 2 for node in orders[0][:6]}) == 1
