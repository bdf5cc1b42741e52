"""An id that stands for many things is refused."""

import io

import pandas as pd
import pytest

import tcascade as tc


def build_events(nodes, cascade="c"):
    return pd.DataFrame({"cascade": cascade, "node": nodes, "time": range(len(nodes))})


@pytest.mark.parametrize(
    "nodes",
    [
        ["12", "9.02e+17"],
        ["12", "1,23457E+11"],
        ["12", "9E+17"],
        ["12", "902123456789012352.0"],
        [f"90212345678901{digit}000" for digit in range(5)],
    ],
)
def test_rounded_ids_are_refused(nodes):
    with pytest.raises(tc.InputError, match="rounded as a float"):
        tc.read_cascades(build_events(nodes))
    assert len(tc.read_cascades(build_events(nodes), as_written=True).nodes) == len(nodes)


def test_a_rounded_id_in_a_workbook_is_refused(file):
    buffer = io.BytesIO()
    build_events([12, 9.02e17]).to_excel(buffer, index=False)
    with pytest.raises(tc.InputError, match=r"row 3: node '9.02e\+17'"):
        tc.read_cascades(file(buffer.getvalue()))


def test_exact_ids_that_resemble_floats_are_read():
    nodes = ["1800000000000000000", "1800000000000000001", "1e+05", "1e3", "2e17"]
    assert tc.read_cascades(build_events(nodes)).nodes.tolist() == nodes


@pytest.mark.parametrize("token", ["NA", "null", "NaN", "\\N", None])
def test_a_missing_cascade_id_falls_back_on_the_next_column(token):
    posts = pd.DataFrame(
        {"id": [1, 2, 3], "original": [token, "1.0", token], "node": list("abc"), "time": [0, 1, 2]}
    )
    with pytest.raises(tc.InputError, match="row 1: original"):
        tc.read_cascades(posts, cascade_column="original")
    text = pd.DataFrame({"original": None, "id": [1, 3], "text": ["one", "three"]})
    cascades = tc.read_cascades(posts, cascade_column=["original", "id"], text=text)
    assert cascades.events().cascade.tolist() == ["1", "1", "3"]
    assert cascades.text.tolist() == ["one", "three"]


@pytest.mark.parametrize("placeholder", ["[deleted]", "(Unknown)", "Anonymous", "Deleted User", "null"])
def test_a_placeholder_node_is_refused_until_it_is_excluded(placeholder):
    events = build_events(["a", placeholder, "b"])
    with pytest.raises(tc.InputError, match=r"row 2.*`exclude_node`"):
        tc.read_cascades(events)
    cascades = tc.read_cascades(events, exclude_node=placeholder, nodes=events[["node"]])
    assert cascades.nodes.tolist() == ["a", "b"]
    assert cascades.dropped == {"rows of excluded nodes": 1}


def test_nodes_are_excluded_from_every_layout(file, caplog):
    for content in [
        "node,p,q\na,1,2\nbot,0,0\n",
        "0,a\n1,bot\n\n1,0,0,1\n",
        "cascade,node,time\np,a,1\np,,0\n",
    ]:
        assert tc.read_cascades(file(content), exclude_node=["bot", ""]).nodes.tolist() == ["a"]
    assert "no rows of the excluded node 'bot'" in caplog.text


@pytest.mark.parametrize(
    ("values", "cell"),
    [
        (["north", "NA", "south"], "NA"),
        ([0.5, -3.4028235e38, 2], "-3.4028235e"),
        ([0.5, -9999, 2], "-9999"),
    ],
)
def test_a_missing_value_in_a_covariate_is_refused(values, cell):
    covariates = pd.DataFrame({"node": list("abc"), "x": values})
    with pytest.raises(tc.InputError, match=f"row 2: x '{cell}.*missing"):
        tc.read_cascades(build_events(list("abc")), node_covariates=covariates)


def test_a_missing_label_is_refused_unless_it_is_meant():
    labels = pd.DataFrame({"cascade": ["c"], "label": ["NA"]})
    with pytest.raises(tc.InputError, match="label 'NA' stands for a missing value"):
        tc.read_cascades(build_events(["a"]), topics=labels)
    assert tc.read_cascades(build_events(["a"]), topics=labels, as_written=True).topic_names == ("NA",)
