import gzip

import pyarrow
import pyarrow.parquet
import pytest

from mc2_tasks.core.errors import UserError
from mc2_tasks.storage import files
from mc2_tasks.storage.columns import FileLayout
from mc2_tasks.storage.tables import read_columns

ROWS = [["café, 東京", "007"], ["NA", "1.50"], ["null", 'a "b"\nc']]
CSV = 'input,target\n"café, 東京",007\nNA,1.50\nnull,"a ""b""\nc"\n'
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
        ("a.jsonl", "\n\ufeff".join(JSON_ROWS)),
        ("a.jsonl", "\ufeff" + "\r\n\r\n".join(JSON_ROWS)),
        ("a.json", "\n".join(JSON_ROWS)),
        ("a.json", f"[\n{', '.join(JSON_ROWS)}\n]\n"),
    ],
)
def test_files_as_people_save_them(name, content, tmp_path):
    assert read(tmp_path, name, content) == ROWS


def test_parquet(tmp_path):
    table = pyarrow.table({"Input ": ["x", None, "NA"], "target": [7, None, 8]})
    pyarrow.parquet.write_table(table, tmp_path / "b.parquet")
    content = (tmp_path / "b.parquet").read_bytes()
    assert read(tmp_path, "a.parquet", content) == [["x", "7"], ["NA", "8"]]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", "question,target\nx,y\n", "row 1: there is no column 'input' among 'question, t"),
        ("a.csv", "My data\n" + CSV, "row 1: .* no title above"),
        ("a.csv", CSV + "\nx, \n", "row 6: the 'target' cell is empty"),
        ("a.tsv", 'My data\ninput\ttarget\n"x, y"\tz\n', "row 1: .* no title above"),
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
        ("a.tsv", 'input\ttarget\n"x" said\ty\n', "row 2: .* double quote"),
        ("a.csv", "input,Input,target\nx,y,z\n", "row 1: more than one column is named 'input'"),
        ("a.csv", "input,target\nx,y\ncafé,z\n".encode("cp1252"), "line 3: not UTF-8"),
        ("a.csv", CSV.encode("utf-16"), "line 1: not UTF-8"),
        ("a.csv", "input,target\n", "has no rows"),
        ("a.csv", "", "has no rows"),
        ("a.jsonl", JSON_ROWS[0] + '\n{"input": "x"\n', "line 2: not JSON"),
        ("a.jsonl", '\n{"input": "x", "target": null}', "line 2: the 'target' cell is empty"),
        ("a.jsonl", '{"input": "x", "target": ["y"]}', "line 1: .* holds a list"),
        ("a.jsonl", '{"input": "\\ud800", "target": "y"}', "line 1: .* surrogate"),
        ("a.json", '[{"input": "x", "target": "y"}, 3]', "row 2: a row must be a JSON object"),
        pytest.param("a.json", "[" * 100_000, "too deep", id="deep"),
        ("a.parquet", CSV, "cannot be read as Parquet"),
        ("a.xlsx", CSV, "must end in one of .csv"),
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
