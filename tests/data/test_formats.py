"""However a table was saved, it gives the same events; a bad one is refused by file, row and cause."""

import gzip
import io

import openpyxl
import pandas as pd
import pytest

import tcascade as tc
from tcascade.data import files

ROWS = [
    ("a", "007", 0.5),
    ("a", "São Paulo", 1.25),
    ("a", "Smith, J.", 1300.75),
    ("b", "NA", 2.0),
    ("b", "7", 3.5),
]
FRAME = pd.DataFrame(ROWS, columns=["cascade", "node", "time"])
PLAIN = FRAME.to_csv(index=False)


def rows(source, **options):
    return list(tc.read_cascades(source, **options).events().itertuples(index=False, name=None))


def workbook():
    buffer = io.BytesIO()
    with pd.ExcelWriter(buffer) as writer:
        pd.DataFrame({"notes": ["made in spring"]}).to_excel(writer, sheet_name="notes")
        FRAME.to_excel(writer, sheet_name="data", index=False, startrow=2, startcol=1)
    return buffer.getvalue()


FORMS = {
    "plain": PLAIN,
    "semicolons": FRAME.to_csv(index=False, sep=";", decimal=","),
    "grouped digits": FRAME.to_csv(index=False, sep=";", decimal=",").replace("1300", "1.300"),
    "quoted decimal commas": FRAME.to_csv(index=False, decimal=","),
    "bars": FRAME.to_csv(index=False, sep="|"),
    "aligned": FRAME.to_csv(index=False, sep=" ").replace("a ", "a    "),
    "spaces after commas": PLAIN.replace("a,", "a, "),
    "utf-16": FRAME.to_csv(index=False, sep="\t", lineterminator="\r\n").encode("utf-16"),
    "windows": PLAIN.encode("cp1252"),
    "decomposed accents": PLAIN.replace("ã", "a\u0303"),
    "bom and capitals": PLAIN.replace("cascade,node,time", "Cascade, Node ,TIME (days)\n,,").encode(
        "utf-8-sig"
    ),
    "title": "Time of adoption, by node\n\n" + PLAIN + "\n  \n",
    "old mac": PLAIN.replace("\n", "\r"),
    "usual names": PLAIN.replace("cascade,node,time", "cascade_id,user,infection_time"),
    "row numbers": FRAME.to_csv(),
    "trailing commas": PLAIN.replace("\n", ",\n").replace("time,", "time"),
    "two files joined": FRAME[:2].to_csv(index=False) + FRAME[2:].to_csv(index=False),
    "bom before a hash": FRAME.to_csv(index_label="#").encode("utf-8-sig"),
    "utf-32": PLAIN.encode("utf-32"),
    "gzip": gzip.compress(PLAIN.encode()),
    "json lines": FRAME.to_json(orient="records", lines=True),
    "parquet": FRAME.to_parquet(),
    "xlsx": workbook(),
    "wide": FRAME.pivot(index="node", columns="cascade", values="time").to_csv(),
    "wide by cascade": FRAME.pivot(index="cascade", columns="node", values="time").to_csv(na_rep="NA"),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_events(file, form):
    assert rows(file(FORMS[form])) == ROWS


def test_data_frames_of_any_type():
    assert rows(FRAME.astype({"cascade": "category"}).set_index("cascade")) == ROWS
    mixed = pd.DataFrame({"cascade": [1.0, 1.0], "node": [12.0, "x"], "time": ["0", 2]})
    assert rows(mixed) == [("1", "12", 0), ("1", "x", 2)]
    wide = pd.DataFrame({"p": [0, 1], "q": [None, 4.5]}, index=["Ohio", "Utah"])
    assert rows(wide) == [("p", "Ohio", 0), ("p", "Utah", 1), ("q", "Utah", 4.5)]


def test_parquet_keeps_an_index_that_counts_up(file):
    wide = pd.DataFrame({"p": [0, 1], "q": [7, 5]}, pd.RangeIndex(3, 5, name="node"))
    assert rows(file(wide.to_parquet())) == [("p", "3", 0), ("p", "4", 1), ("q", "4", 5), ("q", "3", 7)]


def test_a_workbooks_errors_are_refused_and_its_stray_cells_ignored(tmp_path):
    book, path = openpyxl.Workbook(), tmp_path / "events.xlsx"
    for row in [("node", "p", "q"), ("x", 1990, 1995), ("y", 1992, None)]:
        book.active.append(row)
    book.active["XFD900000"] = "note"
    book.save(path)
    assert rows(path) == [("p", "x", 1990), ("p", "y", 1992), ("q", "x", 1995)]
    book.active["C3"] = "#DIV/0!"
    book.save(path)
    with pytest.raises(tc.InputError, match="row 3, column 'q': time '#DIV/0!'"):
        rows(path)


def test_named_columns_win_over_usual_names(file):
    path = file("story,who,when,time\na,x,1,9\na,y,2,8\n")
    assert rows(path, cascade_column="Story", node_column="who", time_column="when") == [
        ("a", "x", 1),
        ("a", "y", 2),
    ]


def test_another_encoding_by_name(file):
    assert rows(file(PLAIN), encoding="gbk") == ROWS
    assert rows(file("cascade,node,time\na,北京,1\n".encode("gbk")), encoding="gbk") == [("a", "北京", 1)]


@pytest.mark.parametrize("first", ["«", "😀", "数", "\x1b", "€", "\u0301"])
def test_utf8_is_never_taken_for_another_encoding(file, first):
    assert rows(file(f"{first} export\n{PLAIN}")) == ROWS


def test_a_cascade_on_each_line(file):
    assert rows(file("x,1 y,2 \n\ny,3\n")) == [("0", "x", 1), ("0", "y", 2), ("1", "y", 3)]
    assert rows(file("p x,1 y,2\nq y,3\n")) == [("p", "x", 1), ("p", "y", 2), ("q", "y", 3)]


def test_the_decimal_mark_is_not_guessed(file):
    path = file("cascade;node;time\na;x;900\na;y;1,250\n")
    with pytest.raises(tc.InputError, match=r"row 3: time '1,250' .* `decimal`"):
        rows(path)
    assert rows(path, decimal=".")[1] == ("a", "y", 1250)
    assert rows(path, decimal=",")[0] == ("a", "y", 1.25)


HEAD = "cascade,node,time\n"


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        (HEAD, "has no events"),
        ("cascade,node\n1,a\n", "no time column.*`time_column`"),
        ("user,story,when\n1,2,3\n1,3,4\n", "no cascade column"),
        ("cascade,node,time,Time\n1,a,0,1\n", "two columns"),
        ("Title\n\n" + HEAD + "1,a,0\n\n1,b,soon\n1,c,2\n", "row 6: time 'soon' is not a number"),
        ("node;p;q\nx;1.990;\ny;1.992;1.985\n", "row 2, column 'p'.*`decimal`"),
        (HEAD + "1,a,-inf\n1,b,1\n", "row 2: time '-inf'"),
        (HEAD + "1,a,0\n1,b\n1,c,2\n", "row 3: time is empty"),
        (HEAD + "1,a,0\n1,b,NaN\n", "row 3: time 'NaN' is missing"),
        (HEAD + "1,a,0\n1,,1\n", "row 3: node is empty"),
        (HEAD + "1,a,0\n1,#N/A,1\n", "row 3: node '#N/A'"),
        (HEAD + "1,a,0\n1,b,0\n1,c,1,5\n", "row 4: more cells"),
        (HEAD + "1,a,0,5\n1,b,1,5\n", "row 2: more cells"),
        (HEAD + '1,a,0\n1,"b,1\n1,c,2\n', "row 3: a quote"),
        (HEAD + "1,a,1000000000000000000.5\n", "row 2.*more digits"),
        ('{"cascade": 1}\n{"cascade": \n', "row 2: bad JSON"),
        (gzip.compress(PLAIN.encode())[:-12], "damaged"),
        (FRAME.to_parquet()[:-9], "damaged"),
        (FORMS["xlsx"][:500], "not a readable .xlsx"),
        (bytes(range(256)), "not text"),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "bytes",
)
def test_bad_files_are_refused_in_one_line(file, content, message):
    with pytest.raises(tc.InputError, match=rf"bad\.csv.*{message}") as caught:
        tc.read_cascades(file(content, "bad.csv"))
    assert "\n" not in str(caught.value)


def test_a_missing_file_and_a_folder(tmp_path):
    for path in (tmp_path / "nothing.csv", tmp_path):
        with pytest.raises(tc.InputError, match="cannot be read"):
            tc.read_cascades(path)


def test_the_size_limit_counts_what_gzip_expands_to(file, monkeypatch):
    monkeypatch.setattr(files, "MAX_BYTES", 1000)
    with pytest.raises(tc.InputError, match="limit"):
        tc.read_cascades(file(gzip.compress(PLAIN.encode() * 100)))
