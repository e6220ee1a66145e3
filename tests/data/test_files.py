import datetime
import gzip
import io

import openpyxl
import pyarrow
import pyarrow.parquet
import pytest

from mc2_tasks.core import files
from mc2_tasks.core.errors import UserError
from mc2_tasks.data.files.columns import FileLayout
from mc2_tasks.data.files.tables import read_columns

ROWS = [["café, 東京", "007"], ["NA", "1.50"], ["null", 'a "b"\nc']]
CSV = 'input,target\n"café, 東京",007\nNA,1.50\nnull,"a ""b""\nc"\n'
JAWS = 'input,target\n"Jaws times,FIND jaws\nstop,STOP\na tv of 40",FIND tv\n'
JSON_ROWS = [
    '{"input": "café, 東京", "target": "007"}',
    '{"target": 1.50, " Input": "NA", "id": [1]}',
    '{"input": "null", "target": "a \\"b\\"\\r\\nc"}',
]


def read(folder, name, content, columns=("input", "target"), **layout):
    path = folder / name
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return [row.texts for row in read_columns(path, FileLayout(columns, **layout))]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", CSV),
        ("A.CSV", "\ufeff" + CSV.replace("\n", "\r\n")),
        ("a.csv", "\n,\n" + CSV.replace("NA,", "\n , \nNA,") + ",\n\n"),
        ("a.csv", CSV.replace("input,target", ' INPUT , "Target"')),
        ("a.csv", 'input;target;"a,b,c"\ncafé, 東京;007;\nNA;1.50\nnull;"a ""b""\nc";x;;\n'),
        ("a.csv", ',target,input\n0,007,"café, 東京"\n1,1.50,NA\n2,"a ""b""\nc",null'),
        ("a.csv", 'input,target,\n"café, 東京",007,\nNA,1.50,\nnull,"a ""b""\nc",\n'),
        ("a.tsv", 'input\ttarget\ncafé, 東京\t007\nNA\t1.50\nnull\t"a ""b""\nc"\n'),
        ("a.tsv", 'input\ttarget\n"café, 東京"\t007\nNA\t1.50\nnull\t"a ""b""\nc"\n'),
        ("a.tsv", '"input"\t"target"\n"café, 東京"\t"007"\n"NA"\t1.50\nnull\t"a ""b""\nc"\n'),
        pytest.param("a.csv.gz", gzip.compress(CSV.encode()), id="gz"),
        pytest.param(
            "a.csv",
            CSV.replace("target", "target,x").replace("007", "007," + "y" * 200_000),
            id="long cell",
        ),
        pytest.param("a.csv", CSV.replace("\n", "\r\n").encode("utf-16"), id="UTF-16"),
        ("a.csv", "sep=;\n" + CSV.replace(",", ";").replace("café;", "café,")),
        ("a.csv", "My data, 2026\n\nby us,\n" + CSV),
        (
            "a.csv",
            "input,Input,target\n"
            + CSV[13:].replace(",0", ",,0").replace(",1", ",,1").replace('l,"', 'l,,"'),
        ),
        ("a.jsonl", "\n\ufeff".join(JSON_ROWS)),
        ("a.jsonl", "\ufeff" + "\r\n\r\n".join(JSON_ROWS)),
        ("a.json", "\n".join(JSON_ROWS)),
        ("a.json", f"[\n{', '.join(JSON_ROWS)}\n]\n"),
    ],
)
def test_files_as_people_save_them(name, content, tmp_path):
    assert read(tmp_path, name, content) == ROWS


@pytest.mark.parametrize(
    ("text", "encoding"),
    [("mañana, 5 €", "cp1252"), ("привет как дела", "cp1251"), ("今天上海天气怎么样", "gbk")],
)
def test_another_encoding_is_found_and_named_with_a_row(text, encoding, tmp_path, caplog):
    content = f"input;target\nplain;x\n{text};y\n".encode(encoding)
    assert read(tmp_path, "a.csv", content)[1] == [text, "y"]
    assert f"as in '{text};y'" in caplog.text


def test_an_encoding_that_is_given_is_used(tmp_path):
    content = "input,target\ncafé,x\n".encode("mac_roman")
    assert read(tmp_path, "a.csv", content, encoding="mac_roman") == [["café", "x"]]
    with pytest.raises(UserError, match="not the name of a text encoding"):
        read(tmp_path, "a.csv", content, encoding="klingon")


@pytest.mark.parametrize("delimiter", ["\t", ","])
def test_a_quote_that_can_enclose_no_cell_is_text(delimiter, tmp_path):
    content = 'input,target\n"Jaws" times,FIND\n'.replace(",", delimiter)
    assert read(tmp_path, "a.csv", content) == [['"Jaws" times', "FIND"]]


def test_a_cell_of_several_lines_with_commas_is_one_cell(tmp_path):
    content = 'input,target\nq,"SELECT a\nFROM t, u"\n'
    assert read(tmp_path, "a.csv", content) == [["q", "SELECT a\nFROM t, u"]]


def workbook(**sheets):
    book, file = openpyxl.Workbook(), io.BytesIO()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(file)
    return file.getvalue()


def test_a_workbook_is_read_from_the_sheet_that_has_the_columns(tmp_path):
    typed = [[7, 0.1 + 0.2], [True, datetime.date(2026, 1, 2)]]
    rows = [["My data"], [], ["Input", "target"], *ROWS, *typed]
    content = workbook(notes=[["Read me"]], data=rows)
    assert read(tmp_path, "a.xlsx", content) == [*ROWS, ["7", "0.3"], ["TRUE", "2026-01-02"]]
    with pytest.raises(UserError, match="in several sheets: train, test"):
        read(tmp_path, "a.xlsx", workbook(train=rows, test=rows))
    with pytest.raises(UserError, match="row 9: the 'target' cell is empty"):
        read(tmp_path, "a.xlsx", workbook(data=[*rows, ["x"]]))


def test_a_cell_that_may_be_empty_may_also_be_left_out(tmp_path):
    layout = {"columns": ["input", "input", "db"], "may_be_empty": ["db"]}
    rows = read(tmp_path, "a.csv", "input,db\nx,\ny,z\n", **layout)
    assert [row[2] for row in rows] == ["", "z"]
    assert read(tmp_path, "a.jsonl", '{"input": "x"}{"input": "y", "db": 1}', **layout)[0][2] == ""
    with pytest.raises(UserError, match="there is no column 'db'"):
        read(tmp_path, "a.jsonl", '{"input": "x", "bd": 1}', **layout)


def test_parquet(tmp_path):
    table = pyarrow.table({"Input ": ["x", None, "NA"], "target": [7, None, 8]})
    pyarrow.parquet.write_table(table, tmp_path / "b.parquet")
    content = (tmp_path / "b.parquet").read_bytes()
    assert read(tmp_path, "a.parquet", content) == [["x", "7"], ["NA", "8"]]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", "question,target\nx,y\n", "row 1: there is no column 'input' among 'question, t"),
        ("a.csv", "My data\nq,target\nx,y", "row 2: there is no column 'input' among 'q, target'"),
        ("a.csv", JAWS, "row 2: .* look like rows.*quoting=none"),
        ("a.csv", 'input,target\n"a, b",c\n"x" said,y\n', "row 3: .* double quote"),
        ("a.csv", CSV + "\nx, \n", "row 6: the 'target' cell is empty"),
        ("a.csv", CSV + "x\n", "row 5: the 'target' cell is empty"),
        ("a.csv", CSV + "x, y,z\n", "row 5: there are more cells"),
        ("a.csv", CSV + CSV, "row 5: the header is repeated"),
        ("a.csv", CSV + '\ufeff"Target",INPUT\n', "row 5: the header is repeated"),
        ("a.tsv", 'input\ttarget\n"x\ty\nz\t\n13"\tw\n', "row 2: .* look like rows.*quoting=none"),
        ("a.tsv", 'input\ttarget\nx\t"y"\n', "row 2: .* two ways.*quoting=none"),
        ("a.csv.gz", CSV, "cannot be read: Not a gzipped"),
        pytest.param(
            "a.json", '{"a":' + "[" * 100 + "]" * 100 + "}", "limit is 100 levels", id="101"
        ),
        ("a.csv", CSV + 'x,"y\nz,w\n', "row 5: unexpected end"),
        ("a.csv", "INPUT,Input,target\nx,y,z\n", "row 1: more than one column is named 'input'"),
        ("a.csv", CSV.encode() + "café,z\n".encode("cp1252"), "line 6: not UTF-8"),
        ("a.csv", "input,target\n", "has no rows"),
        ("a.csv", "", "has no rows"),
        ("a.jsonl", JSON_ROWS[0] + '\n{"input": "x"\n', "line 2: not JSON"),
        ("a.jsonl", '\n{"input": "x", "target": null}', "line 2: the 'target' cell is empty"),
        ("a.jsonl", '{"input": "x", "target": ["y", 1]}', "line 1: .* holds a list"),
        ("a.jsonl", '{"input": "\\ud800", "target": "y"}', "line 1: .* surrogate"),
        ("a.json", '[{"input": "x", "target": "y"}, 3]', "row 2: a row must be a JSON object"),
        pytest.param("a.json", "[" * 100_000, "too deep", id="deep"),
        ("a.parquet", CSV, "cannot be read as Parquet"),
        ("a.xlsx", CSV, "cannot be read as a workbook"),
        ("a.ods", CSV, "must end in one of .csv"),
    ],
)
def test_an_ambiguous_file_is_named_with_the_row_and_the_cause(name, content, message, tmp_path):
    with pytest.raises(UserError, match=f"{name}.*{message}"):
        read(tmp_path, name, content)


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(UserError, match=r"a\.csv cannot be read: No such file"):
        read_columns(tmp_path / "a.csv", FileLayout(["input"]))


def test_the_option_settles_how_quotes_are_read(tmp_path):
    content = 'input\ttarget\n"x\ty\n13"\tw\n'
    assert read(tmp_path, "a.tsv", content, quoting="none") == [['"x', "y"], ['13"', "w"]]
    assert read(tmp_path, "a.tsv", content, quoting="csv") == [["x\ty\n13", "w"]]


def test_columns_by_number(tmp_path):
    for name, content in {"a.tsv": "a, b\tc\td\n", "a.csv": '"a, b";c;d\n'}.items():
        assert read(tmp_path, name, content, ["3", "1"], header=False) == [["d", "a, b"]]
    with pytest.raises(UserError, match="numbered from 1 to 2, so there is no column '0'"):
        read(tmp_path, "a.csv", "a,b\n", ["0", "1"], header=False)


def test_dotted_names(tmp_path):
    content = '{"t": {"en": "cat", "fr": "chat"}, "t.fr": "own"}'
    assert read(tmp_path, "a.jsonl", content, ["t.en", "t.fr"]) == [["cat", "own"]]
    with pytest.raises(UserError, match="line 1, in 't': there is no column 'de' among 'en, fr'"):
        read(tmp_path, "a.jsonl", content, ["t.de"])


def test_the_limit_on_size_holds_after_unzipping(tmp_path, monkeypatch):
    monkeypatch.setattr(files, "MAX_FILE_BYTES", 10**6)
    for name, pack in {"a.csv": bytes, "a.csv.gz": gzip.compress}.items():
        with pytest.raises(UserError, match="more than the limit of 1 MB"):
            read(tmp_path, name, pack(b"\n" * (10**6 + 1)))


def parquet(folder, **columns):
    pyarrow.parquet.write_table(
        pyarrow.table(columns), path := folder / "rows.parquet", store_schema=False
    )
    return path


def test_parquets_unused_columns_are_not_read_and_its_limit_is_on_decoded_data(tmp_path):
    copies = pyarrow.DictionaryArray.from_arrays([0] * 5000, ["x" * 10**6])
    never = pyarrow.array([2**62] * 5000, pyarrow.timestamp("ms"))
    path = parquet(tmp_path, input=["a"] * 5000, target=["b"] * 5000, copies=copies, never=never)
    assert len(read_columns(path, FileLayout(["input", "target"]))) == 5000
    with pytest.raises(UserError, match="more than the limit of 500 MB"):
        read_columns(path, FileLayout(["input", "copies"]))
    with pytest.raises(UserError, match="cannot be read as Parquet"):
        read_columns(path, FileLayout(["input", "never"]))


def test_a_float32_reads_as_it_was_typed(tmp_path):
    numbers = pyarrow.array([0.1, 2.0], pyarrow.float32())
    path = parquet(tmp_path, flat=numbers, inner=pyarrow.StructArray.from_arrays([numbers], ["x"]))
    rows = read_columns(path, FileLayout(["flat", "inner.x"]))
    assert [row.texts for row in rows] == [["0.1", "0.1"], ["2.0", "2.0"]]
