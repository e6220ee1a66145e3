"""GeoQuery (Zelle and Mooney, 1996): questions on the geography of the USA, to FunQL and to SQL."""

import functools
import json
import re
from collections.abc import Iterator
from pathlib import Path

from mc2_tasks.core.examples import Example
from mc2_tasks.core.files import read_json_values
from mc2_tasks.core.folders import data_dir
from mc2_tasks.data.benchmarks import funql, geoquery880, geoquery_sql
from mc2_tasks.data.benchmarks.benchmark import Benchmark, Parts, Renamable, TreeFile, words_except
from mc2_tasks.data.download import GITHUB, DataFile, has_sha256
from mc2_tasks.data.files.columns import FileLayout
from mc2_tasks.scoring.execution.databases import Database, open_database
from mc2_tasks.scoring.execution.judge import Execution

_FUNQL_URL = f"{GITHUB}SALT-NLP/SUBS/4f2d7917a247cae6a16799cdb779e25ceaf88763/datasets/geo/funql/"
_SQL_URL = f"{GITHUB}jkkummerfeld/text2sql-data/5050bad2309a93636ea4788d3660c9202bf11e0e/data/"
_SHA256 = {
    "train_template": "842da4ea2acdfcda40944a9a9e56e131c8a1471ae352ab1578cd27d70fc30466",
    "train_template_spans": "3e4dcfeff557b11be48cd4f9da50268ad3760ad844b5d18cea6ba52d13fdc66a",
    "test_template": "8155e41ef87867f7223562d63b97e6203afd30681a9261cbed8c93b080ee14cc",
    "dev_template": "aaf4ca391be89740e25e7fe58ffe610eab181f70f1546ee30141616f3b9bf410",
    "geography": "b20ad8ed357029c9efa49aa64434729f624591850f66b1137cabcc0e45273c1b",
}
_DATABASE = DataFile(
    "geoquery/geography.sqlite",
    f"{_SQL_URL}geography-db.added-in-2020.sqlite",
    has_sha256("98955372123cd9a8e761b00c2c67fbf221f1b8699927add538b53154c702dd3c"),
)


def _fetch(url: str, stem: str) -> Path:
    return DataFile(f"geoquery/{stem}.json", f"{url}{stem}.json", has_sha256(_SHA256[stem])).fetch()


def _read_funql(part: str) -> Iterator[Example]:
    """Herzig and Berant's template split."""
    for _, row in read_json_values(_fetch(_FUNQL_URL, f"{part}_template")):
        yield Example(row["question"], row["program"])


def _read_sql(part: str) -> Iterator[Example]:
    """Finegan-Dollak et al.'s query split. Its `part` is train, dev or test."""
    for query in json.loads(_fetch(_SQL_URL, "geography").read_bytes()):
        if query["query-split"] == part:
            for sentence in query["sentences"]:
                values = sentence["variables"]
                yield Example(_fill(sentence["text"], values), _fill(query["sql"][0], values))


def _database(_name: str) -> Database:
    return _database_in(data_dir())


@functools.cache
def _database_in(_folder: Path) -> Database:
    """Check the file once, and not for each reply."""
    return open_database(_DATABASE.fetch())


def _fill(template: str, values: dict[str, str]) -> str:
    return re.sub(r"\w+", lambda word: values.get(word[0], word[0]), template)


_TEMPLATE_SPLIT = Parts(
    functools.partial(_read_funql, "train"),
    functools.partial(_read_funql, "test"),
    dev=functools.partial(_read_funql, "dev"),
    sizes=(544, 276),
    files=("geoquery/train_template.json", "geoquery/test_template.json"),
    trees=TreeFile(
        functools.partial(_fetch, _FUNQL_URL, "train_template_spans"),
        FileLayout(("question", "program")),
    ),
)
_QUERY_SPLIT = Parts(
    functools.partial(_read_sql, "train"),
    functools.partial(_read_sql, "test"),
    dev=functools.partial(_read_sql, "dev"),
    sizes=(536, 182),
    files=("geoquery/geography.json", _DATABASE.name),
    further=(_DATABASE.fetch,),
)
FUNQL = Benchmark(
    "geoquery_funql",
    "GeoQuery in FunQL",
    funql.SYNTAX,
    {"geoquery_funql": _TEMPLATE_SPLIT, **geoquery880.SPLITS},
    answer_tokens=96,
    groups=geoquery880.GROUPS,
    renamable=Renamable(
        words_except("answer", followed_by=r"(?:\s|\\ ){0,9}\("),
        ignores_case=True,
        literals=re.compile(r"(?<=')\w[^']*(?=')"),
    ),
)
SQL = Benchmark(
    "geoquery_sql",
    "GeoQuery in SQL",
    geoquery_sql.SYNTAX,
    {"geoquery_sql": _QUERY_SPLIT},
    answer_tokens=400,
    judge=Execution(_database, decides=False),
)
