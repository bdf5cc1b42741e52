"""Other tools' files and objects."""

import io
import json

import networkx as nx
import openpyxl
import pandas as pd
import pyarrow as pa
import pytest

import tcascade as tc
from tcascade.data.known_links import read_known_links
from tcascade.data.table import Dialect

ROWS = [["0", "7", 100], ["0", "8", 102], ["0", "9", 105], ["1", "9", 200], ["1", "7", 201]]
EVENTS = pd.DataFrame(ROWS, columns=["cascade", "node", "time"])


def read_rows(source, **options):
    return tc.read_cascades(source, **options).events().to_numpy().tolist()


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(
    "content",
    [
        "0\t7\t100\t2\t7:0 7/8:2 7/8/9:5\n1\t9\t200\t1\t9/7:1\n",
        "7 100.0,8 102.0,9 105.0\n9 200.0,7 201.0,\n",
    ],
    ids=["DeepHawkes", "MS-HGAT"],
)
def test_line_formats(file, content, newline):
    assert read_rows(file(content.replace("\n", newline))) == ROWS


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("0\t7\t100\t2\t7:0 7/8\n", "row 1: '7/8' is not written as source/node:delay"),
        ("7 100,8 102\n9 200,7\n", "row 2: '7' is not written as node time"),
    ],
)
def test_damaged_line_formats(file, content, message):
    with pytest.raises(tc.InputError, match=message):
        read_rows(file(content))


def test_nested_fields_are_columns(file):
    records = [
        {"post": {"root": {"id": row[0]}}, "user": {"id": row[1]}, "time": row[2], "tags": [1]}
        for row in ROWS
    ]
    arrow_table = pa.Table.from_pylist(records)
    sources = [
        file("\n".join(map(json.dumps, records))),
        arrow_table,
        file(arrow_table.to_pandas().to_parquet(), "p"),
    ]
    for source in sources:
        cascades = tc.read_cascades(source, cascade_column="post.root.id")
        assert cascades.events().to_numpy().tolist() == ROWS
        assert cascades.unread_columns == {"events": ["tags"]}


def test_a_table_with_no_header(file):
    table, buffer = EVENTS[["time", "node", "cascade"]].assign(note="a b"), io.BytesIO()
    table.to_excel(buffer, index=False, header=False)
    text = table.to_csv(index=False, header=False, sep="\t", lineterminator="\r\n")
    for content in (text.encode("utf-16"), text.replace("\t", ";").encode("utf-8-sig"), buffer.getvalue()):
        with pytest.raises(tc.InputError, match="`column_names` if the header row is missing"):
            read_rows(file(content))
        assert read_rows(file(content), column_names="time,node,cascade,") == ROWS
        with pytest.raises(tc.InputError, match="has 4 columns, but `column_names` has 5"):
            read_rows(file(content), column_names=["time", "node", "cascade", "a", "b"])


def test_a_hidden_sheet_is_not_read(tmp_path, caplog):
    book = openpyxl.Workbook()
    for sheet, rows in ((book.active, [["old", "x", 1]]), (book.create_sheet("current"), ROWS)):
        for row in [list(EVENTS), *rows]:
            sheet.append(row)
    book.worksheets[0].sheet_state = "hidden"
    book.active = 1
    book.save(tmp_path / "events.xlsx")
    with caplog.at_level("INFO", "tcascade"):
        assert read_rows(tmp_path / "events.xlsx") == ROWS
    assert "(sheet 'current')" in caplog.text


def test_any_arrow_stream_is_a_table():
    """polars exports text as string views, and categories as dictionaries of them."""
    cascade = pa.DictionaryArray.from_arrays(
        pa.array([0, 0, 0, 1, 1], pa.uint32()), pa.array(["0", "1"], pa.string_view())
    )
    table = pa.table(
        {"cascade": cascade, "node": pa.array(list("78997"), pa.string_view()), "time": EVENTS.time}
    )
    table = table.append_column("digest", pa.array([b"\xff"] * 5, pa.binary_view()))
    assert read_rows(table.to_reader()) == ROWS
    with pytest.raises(tc.InputError, match="not a list"):
        read_rows(ROWS)


def test_networkx_graphs():
    graph = nx.DiGraph([(7, 8, {"miles": 2.5}), (9, 7, {"miles": 4})])
    cascades = tc.read_cascades(EVENTS, graph=graph, pair_covariates=graph)
    assert cascades.graph.tolist() == [[0, 1], [2, 0]]
    assert cascades.pair_covariates.expanded()["miles"].tolist() == [4, 2.5]
    assert len(tc.read_cascades(EVENTS, graph=graph.to_undirected()).graph) == 4


@pytest.mark.parametrize(
    ("content", "undirected"),
    [("Source,Target,Type\n7,8,Undirected\n", False), ("source,target\n7,8\n", True), ("7 8\n8 7\n", False)],
)
def test_every_edge_list_is_read_alike(file, content, undirected):
    path = file(content)
    cascades = tc.read_cascades(EVENTS, graph=path, pair_covariates=path, undirected=undirected)
    known = read_known_links(path, cascades, Dialect(undirected=undirected))
    assert cascades.graph.tolist() == [[0, 1], [1, 0]]
    assert cascades.pair_covariates.keys.tolist() == [1, 3]
    assert known.links.toarray().tolist() == [[0, 1, 0], [1, 0, 0], [0, 0, 0]]


@pytest.mark.parametrize("content", ["7,8,1.5\n8,9,3\n", "7;8;1,5\r\n;;\r\n8;9;3\r\n", "7  8 1.5\n8 9   3\n"])
def test_the_third_column_of_a_headerless_edge_list(file, caplog, content):
    cascades = tc.read_cascades(EVENTS, graph=file(content), pair_covariates=file(content))
    assert cascades.pair_covariates.expanded()["column_3"].tolist() == [1.5, 3]
    assert "weights in 'column_3' are not used" in caplog.text


def test_an_edge_of_weight_zero_is_refused():
    graph = pd.DataFrame({"source": [7, 8], "target": [8, 9], "weight": [1, 0]})
    with pytest.raises(tc.InputError, match="row 2: weight '0' says that there is no edge"):
        tc.read_cascades(EVENTS, graph=graph)
    assert len(tc.read_cascades(EVENTS, graph=graph, ignore_column="weight").graph) == 2


def test_errors_name_keywords_and_leave_values_and_commands_alone():
    error = tc.InputError(
        "a--b.csv: node '--end' isn't valid; give --month-first or --time-unit, or `tcascade fit --null`"
    )
    assert str(error) == (
        "a--b.csv: node '--end' isn't valid; give `day_first=False` or `time_unit`, or `tcascade fit --null`"
    )
