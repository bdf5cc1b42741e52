"""SNAP's text files, and damaged ones."""

import pytest

import tcascade as tc
from tcascade.data.read import read_edges
from tcascade.storage.archive import cascades_from, cascades_part

NODES = "0,a.com\r\n1,b.org\r\n2,c, inc\r\n3,silent\r\n\r\n"


@pytest.mark.parametrize(
    ("body", "names"),
    [
        ("1,2.5,0,1.0\r\n2,4,0,6\r\n", ["0", "1"]),
        ("7;1,2.5,0,1.0\r\n9;2,4,0,6\r\n", ["7", "9"]),
        ("1,2.5;0,1.0\n\n2,4;0,6;", ["0", "1"]),
    ],
)
def test_cascades(file, body, names):
    read = tc.read_cascades(file(NODES + body))
    assert read.names.tolist() == names
    assert read.nodes.tolist() == ["a.com", "b.org", "c, inc", "silent"]
    assert read.node.tolist() == [0, 1, 2, 0]
    assert read.time.tolist() == [0, 1.5, 0, 2]


def test_nodes_that_share_a_name_stay_apart(file):
    assert tc.read_cascades(file("0,x\n1,x\n\n0,0,1,1\n")).nodes.tolist() == ["0", "1"]


@pytest.mark.parametrize("names", [["a.com", "b.org", "c.net"], ["2", "0", "1"]])
def test_netinfs_own_network_finds_named_nodes(file, tmp_path, names):
    events = file("".join(f"{k},{name}\n" for k, name in enumerate(names)) + "\n0,0,1,1,2,3\n0,0,1,2\n")
    network = file("0,0\r\n1,1\r\n2,2\r\n\r\n0,1\r\n", "network.txt")
    read = tc.read_cascades(events, graph=network)
    assert read.nodes[read.graph].tolist() == [names[:2]]
    saved = cascades_from(cascades_part(read))
    assert read_edges(network, cascades=saved).to_numpy().tolist() == [names[:2]]


def test_a_source_and_then_pairs(file, caplog):
    read = tc.read_cascades(file("7 8 2.0 9 5.0 \n9 7 1.5\n8\n"))
    assert read.events().to_numpy().tolist() == [
        ["0", "7", 0], ["0", "8", 2], ["0", "9", 5], ["1", "9", 0], ["1", "7", 1.5], ["2", "8", 0]
    ]  # fmt: skip
    unix = tc.read_cascades(file("7 8 1700000000 9 1700000060\n9 7 1700900000\n"))
    assert unix.time.tolist() == [0, 60, 120, 0, 60]
    assert "does not say when its sources posted" in caplog.text
    with pytest.raises(tc.InputError, match="no cascade column"):
        tc.read_cascades(file("1 7 0\n1 8 2\n2 7 1\n"))


def test_networks(file):
    assert read_edges(file(NODES + "0,1\n")).to_numpy().tolist() == [["a.com", "b.org"]]
    assert read_edges(file(NODES + "0,1,0.5\n1,0,0,1,1,2,2,6\n")).rate.tolist() == [0.5, 3]
    assert read_edges(file(NODES)).empty
    with pytest.raises(tc.InputError, match=r"row 6.*no source"):
        read_edges(file(NODES + ",,0,1\n1,0\n"))


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("0,1,1\n", "row 6.*does not pair"),
        ("0,1\n0,1,8,2\n", "row 7: node '8' is not in the list"),
        ("0,1,1,x\n", "row 6: time 'x'"),
        ("5;0,1\n1,2\n", "row 7.*no cascade id"),
        ("0,1,,,1,2\n", "row 6"),
        ("", "no events"),
    ],
)
def test_refusals(file, body, message):
    with pytest.raises(tc.InputError, match=message):
        tc.read_cascades(file(NODES + body))
