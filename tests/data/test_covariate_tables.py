"""Covariates as people save them, and the columns that no regression can use."""

import numpy as np
import pandas as pd
import pytest

import tcascade as tc

EVENTS = pd.DataFrame(
    {"cascade": list("ppppqqqq"), "node": list("abcddcba"), "time": [1, 2, 3, 4, 5, 6, 7, 8]}
)


def read(tmp_path, kind, text):
    (tmp_path / "ties.csv").write_text(text, encoding="utf-8")
    return tc.read_cascades(EVENTS, **{f"{kind}_covariates": tmp_path / "ties.csv"})


def test_numbers_and_categories_are_read_in_any_order_and_dialect(tmp_path):
    text = "State;Income;Urban;Region\nd;$4,5;40%;south\nz;1;1;x\nb;$2;20%;south\n"
    text += "a;$1,5;10%;north\nc;$3;30%;south\nc;$3;30%;south\n"
    found = read(tmp_path, "node", text).node_covariates.expanded()
    assert {name: each[:, 0].tolist() for name, each in found.items()} == {
        "Income": [1.5, 2, 3, 4.5],
        "Urban": [10, 20, 30, 40],
        "Region=north": [1, 0, 0, 0],
    }


def test_accountants_negatives_are_numbers_and_a_levels_spellings_are_one_level(tmp_path):
    text = "node,surplus,side\na,($2.5),Left\nb,3-,LEFT.\nc,-$4,Right\nd,(5%),Left\n"
    found = read(tmp_path, "node", text).node_covariates
    assert found.levels == ((), ("Left", "Right"))
    assert found.values[:, 0].tolist() == [[-2.5, 0], [-3, 0], [-4, 1], [-5, 0]]


@pytest.mark.parametrize(
    ("kind", "text"),
    [("node", "node,time,x\na,0,1\nb,0,2\nc,0,3\nd,0,4\nA,5,2\n"), ("pair", "source,target\na,b\nb,A\n")],
)
def test_a_row_with_a_misspelt_id_is_not_lost_in_silence(tmp_path, caplog, kind, text):
    with caplog.at_level("INFO", "tcascade"):
        read(tmp_path, kind, text)
    assert "skipped (1): 'A'" in caplog.text


def test_a_row_holds_until_the_nodes_next_and_its_first_also_before(tmp_path):
    found = read(
        tmp_path, "node", "node,year,x\na,6,3\na,0,1\na,2.5,2\nb,4,7\nc,0,0\nc,99,5\nd,0,1\nd,7,1\n"
    ).node_covariates
    assert found.steps.tolist() == [2.5, 6]
    assert found.values[..., 0].tolist() == [[1, 2, 3], [7, 7, 7], [0, 0, 0], [1, 1, 1]]


def test_a_bare_list_of_pairs_is_one_covariate_named_after_its_file(tmp_path):
    found = read(tmp_path, "pair", "Source,Target,Type\na,b,Undirected\nc,d,Directed\n").pair_covariates
    assert found.names == ("ties",)
    assert np.column_stack(np.divmod(found.keys, 4))[:, ::-1].tolist() == [[1, 0], [0, 1], [2, 3]]


@pytest.mark.parametrize(
    ("kind", "text", "cause"),
    [
        ("node", "node,x\na,1\nb,\nc,2\nd,3\n", "row 3: x is missing"),
        ("node", "node,x\na,1\nb,NA\nc,2\nd,3\n", "row 3: x 'NA' is missing"),
        ("node", "node,x\na,1\nb,few\nc,2\nd,3\n", "'few' is not a number"),
        ("node", "node,x\na,1\nb,2\nc,2\n", "no row for 1 of the nodes, such as 'd'"),
        ("node", "node,x\na,1\nb,2\nc,2\nd,3\na,2\n", "'a' appears again"),
        ("node", "node,x\na,1\nb,1\nc,1\nd,1\n", "'x' is constant"),
        ("node", "node,x,y,z\na,1,5,3\nb,2,0,5\nc,4,1,9\nd,3,1,7\n", "'z' is collinear with 'x',"),
        ("node", "node,name\na,A\nb,B\nc,C\nd,D\n", "4 categories"),
        ("node", "node,x\na,east\nb,east\nc,east\nd,east\n", "'x' is constant"),
        ("pair", "source,target,x\na,b,0\n", "'x' is constant"),
        ("cascade", "cascade\np\nq\n", "no column of covariates"),
    ],
)
def test_an_unusable_table_is_refused_by_its_cause(tmp_path, kind, text, cause):
    with pytest.raises(tc.InputError, match=cause):
        tc.fit(read(tmp_path, kind, text))
