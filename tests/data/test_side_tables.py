"""Text, topics, preferences, graphs and node lists."""

import numpy as np
import pandas as pd
import pytest

import tcascade as tc
from tcascade.data.read import read_edges

EVENTS = pd.DataFrame({"cascade": [12, 12, 13, 13, 14], "node": list("xyyzx"), "time": [0, 1, 2, 6, 4]})


@pytest.fixture
def read(file):
    return lambda **tables: tc.read_cascades(
        EVENTS, **{key: file(text, f"{key}.csv") for key, text in tables.items()}
    )


def test_weights_keep_their_names_and_order_and_sum_to_one(read):
    found = read(topics="cascade,t1,t0,note\n12.0,0.1,0.9,ok\n13,30%,10%,\n99,1,0,\n")
    assert found.topic_names == ("t1", "t0")
    assert found.topics[0].tolist() == [0.1, 0.9]
    np.testing.assert_allclose(found.topics[1:], [[0.75, 0.25], [0.425, 0.575]])
    assert list(found.dropped.values()) == [1]


def test_labels(read):
    found = read(topics="id,kind\n12,true\n13,false\n14,true\n14,false\n99,other\n")
    assert found.topic_names == ("false", "true")
    assert found.topics.tolist() == [[0, 1], [1, 0], [0.5, 0.5]]
    assert read(topics="key,area\n12,Health\n13,Policy\n14,Law\n").topic_names == ("Health", "Law", "Policy")
    assert read(topics="cascade,k\n12,10\n13,2\n").topic_names == ("2", "10")
    assert read(topics="cascade,t0\n12,1\n13,1\n").topic_names == ("t0",)
    assert read(topics="cascade,topic,weight\n12,a,1\n12,b,3\n").topics[0].tolist() == [0.25, 0.75]


def test_preferences_are_matched_by_name_and_derived_where_missing(read):
    topics = "cascade,a,b\n12,1,0\n13,0,1\n14,1,0\n"
    found = read(topics=topics, preferences="node,B,A\nx,1,3\ny,1,0\n")
    assert found.preferences[:2].tolist() == [[0.75, 0.25], [0, 1]]
    np.testing.assert_allclose(found.preferences[2], [1 / 3, 2 / 3])
    with pytest.raises(tc.InputError, match="'c', which the topics lack"):
        read(topics=topics, preferences="node,a,c\nx,1,3\n")


def test_text(read):
    found = read(text='cascade,text\n12,"two\nlines, ""quoted"""\n13,b\n13,a\n14,\n')
    assert found.text.tolist() == ['two\nlines, "quoted"', "a\nb", ""]


def test_text_cut_in_the_middle_of_an_emoji(read):
    assert read(text='{"cascade": 12, "text": "so \\ud83d"}').text[0] == "so ?"


def test_graph(read):
    found = read(graph="From,To\ny,x\nx,z\ny,x\nx,x\nq,x\n")
    assert found.graph.tolist() == [[0, 2], [1, 0]]
    assert sum(found.dropped.values()) == 2


def test_edges_keep_ids_as_text_and_may_be_none(file):
    edges = read_edges(file("source;target;Rate;kind\n007;NA;0,125;old\n"))
    assert edges.to_dict("records") == [{"source": "007", "target": "NA", "rate": 0.125, "kind": "old"}]
    assert read_edges(file("source,target,rate\n")).shape == (0, 3)


@pytest.mark.parametrize(
    "content",
    [
        "x y\ny z\n",
        "# Directed graph\n# Nodes: 3 Edges: 2\nx\ty\ny\tz\n\n",
        '"x","y",0.5\r\n"y","z",2\r\n',
        "x y {'weight': 1, 'kind': 2}\ny z {}\n",
        "src dst vol marginal_gain median_timediff average_timediff\nx/y/3/9.5/1.0/1.2\ny/z/2/4.5/1.0/1.2\n",
    ],
)
def test_edge_lists_as_other_tools_write_them(read, content):
    assert read(graph=content).graph.tolist() == [[0, 1], [1, 2]]


@pytest.mark.parametrize("content", ["1 2\n2 0\n", "3 2\n1 2\n2 0\n", "1,2\n2,0\n", "2,0\n1,2\n\n"])
def test_numbered_edges_with_no_header(file, content):
    assert sorted(read_edges(file(content)).to_numpy().tolist()) == [["1", "2"], ["2", "0"]]


def test_undirected_edges_go_both_ways(read, file):
    content = "Source,Target,Type,Weight\nx,y,Undirected,2\ny,z,Directed,3\n"
    assert read(graph=content).graph.tolist() == [[0, 1], [1, 0], [1, 2]]
    assert read_edges(file(content)).iloc[2].tolist() == ["y", "x", "Undirected", 2]


@pytest.mark.parametrize(
    ("name", "values", "whole"),
    [("year", [2019, 2020, 2021], 1), ("year", [1990] * 3, 100), ("words", [8, 30, 12], 1)],
)
def test_a_column_that_would_swamp_the_weights_is_named(name, values, whole):
    shares = np.array([0.75, 0.5, 0.125])
    topics = pd.DataFrame(
        {"cascade": [12, 13, 14], name: values, "a": shares * whole, "b": (1 - shares) * whole}
    )
    with pytest.raises(tc.InputError, match=f"'{name}'.*`ignore_column`"):
        tc.read_cascades(EVENTS, topics=topics)
    assert (
        tc.read_cascades(EVENTS, topics=topics, ignore_column=name).topics[:, 0].tolist() == shares.tolist()
    )
    assert len(tc.read_cascades(EVENTS, topics=topics, as_written=True).topic_names) == 3


def test_a_common_topic_and_counts_are_weights(read):
    assert read(topics="cascade,a,b,c\n12,0.998,0.001,0.001\n13,0.999,0.001,0\n").topic_names == (
        "a",
        "b",
        "c",
    )
    assert read(topics="cascade,a,b,c\n12,40,3,1\n13,7,90,0\n").topic_names == ("a", "b", "c")


def test_spaces_that_look_alike_make_one_label(read):
    assert read(topics="cascade,label\n12,tax law\n13,tax\xa0law\n14,tax \xa0law\n").topic_names == (
        "tax law",
    )


def test_node_list(read):
    assert read(nodes="node\nx\nsilent one\n").nodes.tolist() == ["silent one", "x", "y", "z"]
    found = read(nodes="node,start,end\ny,1,\nz,,5\n")
    assert found.presence.tolist() == [[-np.inf, np.inf], [1, np.inf], [-np.inf, 5]]
    assert found.sizes.tolist() == [2, 1, 1]
    assert list(found.dropped.values()) == [1]


@pytest.mark.parametrize(
    ("table", "content", "message"),
    [
        ("topics", "cascade,a,b\n12,1,0\n13,-1,2\n", "row 3: a '-1'"),
        ("topics", "cascade,a,b\n12,1,0\n13,lots,2\n", "row 3: a 'lots'"),
        ("topics", "cascade,a,b\n12,1,0\n12,0,1\n", "'12' appears again"),
        ("topics", "cascade,a,b\n12,0,0\n", "every topic weight is 0"),
        ("topics", "cascade,a\n12,0.3\n", "neither a label"),
        ("topics", "cascade,a,b\n", "no rows"),
        ("text", "cascade,text\nc12,a\nc13,b\n", "0 cascades in common.*'c12'.*'12'"),
        ("text", 'cascade,text\n12,"a\n13,b\n', "row 2: a quote"),
        ("text", "12,first\n13,second\n", "needs a first row"),
        ("nodes", "silent\nx\n", "needs a first row"),
        ("graph", "source,target\n1,2\n", "0 nodes in common"),
        ("graph", "follower,followed\nx,y\ny,z\n", "no source column"),
        ("nodes", "node,start,end\nx,5,1\n", "row 2: end '1' is before"),
    ],
)
def test_refusals(read, table, content, message):
    with pytest.raises(tc.InputError, match=rf"{table}\.csv.*{message}"):
        read(**{table: content})
