"""The scorer `execution`, its sandbox, and what `sql` forgives without a database."""

import contextlib
import itertools
import sqlite3
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mc2_tasks import is_correct
from mc2_tasks.scoring.execution import databases
from mc2_tasks.scoring.execution.rows import same_rows
from mc2_tasks.scoring.execution.sandbox import run_query
from mc2_tasks.tasks.grading import score_reply
from tests.scoring.test_calls import rows
from tests.support import reference

FOREVER = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) "
JOIN = "SELECT T1.name FROM pet AS T1 JOIN vet AS T2 ON T1.vet = T2.id ORDER BY T1.age"


def make_pets(path):
    path.parent.mkdir(parents=True, exist_ok=True)
    with contextlib.closing(sqlite3.connect(path)) as database:
        database.executescript(
            """CREATE TABLE pet (id INTEGER,
                name TEXT, age INTEGER, vet INTEGER);
            CREATE TABLE vet (id INTEGER, name TEXT);
            INSERT INTO pet VALUES (1, 'Rex', 3, 1), (2, 'Tom', 1, 1), (3, 'Ada', 7, 2);
            INSERT INTO vet VALUES (1, 'Kim'), (2, CAST(x'e9' AS TEXT));"""
        )
    return path


@pytest.fixture
def pets(tmp_path):
    return make_pets(tmp_path / "my pets?#%" / "pets.sqlite")


@pytest.mark.parametrize(
    ("reply", "gold", "is_right"),
    [
        ("Try:\n```sql\nSELECT count(id) FROM pet;\n```", "SELECT count(*) FROM pet", True),
        ("SELECT age, name FROM pet ORDER BY age", "SELECT name, age FROM pet", True),
        ("SELECT name FROM pet", "SELECT name FROM pet ORDER BY age", False),
        ("SELECT name FROM pet", "SELECT name FROM (SELECT * FROM pet ORDER BY age)", True),
        ("SELECT name FROM pet ORDER BY 1", "SELECT name FROM pet WHERE name != 'order by'", True),
        ("SELECT DISTINCT vet FROM pet", "SELECT vet FROM pet", False),
        ("SELECT name, age FROM pet", "SELECT name FROM pet", False),
        ("SELECT age * 1.0 FROM pet", "SELECT age FROM pet", True),
        ("SELECT vet.name FROM vet", "SELECT name FROM vet", True),
        ("SELECT value FROM json_each('[1, 2]')", "SELECT id FROM vet", True),
        ("SELECT nme FROM pet", "SELECT name FROM pet WHERE age > 9", False),
        ("I give up.", "SELECT name FROM pet WHERE age > 9", False),
        ("SELECT name FROM pet; SELECT 1", "SELECT name FROM pet", False),
        ("SELECT name FROM pet; DROP TABLE pet", "SELECT name FROM pet", False),
        (
            "SELECT max(id) FROM vet",
            ["SELECT count(*) FROM pet", "SELECT 2 FROM pet LIMIT 1"],
            True,
        ),
    ],
)
def test_what_counts(reply, gold, is_right, pets):
    assert is_correct("execution", reply, gold, database=pets) == is_right


def test_two_empty_results_match_and_are_counted(pets):
    metrics = score_reply("auto", "SELECT id FROM vet WHERE 0", "SELECT * FROM pet WHERE 0", pets)
    assert (metrics["execution_match"], metrics["empty_match"]) == (1, 1)
    assert score_reply("auto", "SELECT id FROM vet", "SELECT id FROM vet", pets)["empty_match"] == 0


@pytest.mark.parametrize(
    "query",
    [
        "DELETE FROM pet",
        "WITH a AS (SELECT 1) DELETE FROM pet RETURNING name",
        "UPDATE sqlite_master SET name = 'x'",
        "CREATE TEMP TABLE pet (a)",
        "ATTACH 'made.db' AS other",
        "VACUUM INTO 'made.db'",
        "PRAGMA journal_mode = WAL",
        "SELECT * FROM pragma_database_list",
        "SELECT load_extension('made')",
        "SELECT 1; SELECT 2",
        "-- nothing",
        "SELECT '\0'",
        "SELECT '\ud800'",
        FOREVER + "SELECT count(*) FROM n",
        FOREVER + "SELECT zeroblob(1000000) FROM n",
        FOREVER + "SELECT zeroblob(1000000) || i FROM n ORDER BY 1",
        "SELECT zeroblob(1000000000)",
        f"WITH a(x) AS (SELECT hex(zeroblob(20000000))) SELECT {', '.join(['x || 1'] * 99)} FROM a",
    ],
    ids=lambda query: ascii(query[-40:]),
)
def test_no_query_can_write_attach_hang_or_fill_the_memory(query, pets, monkeypatch):
    monkeypatch.chdir(pets.parent)
    before = pets.read_bytes()
    assert "seconds" not in run_query(pets, query, 60, 1_000_000).error
    assert (list(pets.parent.iterdir()), pets.read_bytes()) == ([pets], before)
    assert run_query(pets, "SELECT count(*) FROM pet", 60).rows == [(3,)]


def test_one_endless_step_is_stopped_too(pets, monkeypatch):
    monkeypatch.setattr(databases, "ANSWER_SECONDS", 0.2)
    slow = "SELECT instr(hex(zeroblob(9000000)), hex(zeroblob(4000000)) || 'x')"
    assert not is_correct("execution", slow, "SELECT 0", database=pets)
    assert is_correct("execution", "SELECT 1 - 1", "SELECT 0", database=pets)


def test_bad_arguments_are_named(pets, tmp_path):
    (tmp_path / "text.sqlite").write_text("no database " * 50)
    for gold, database, cause in [
        ("SELECT nme FROM pet", pets, "no such column: nme"),
        ("SELECT 1", None, "needs a database"),
        ("SELECT 1", tmp_path / "none", "no file or folder"),
        ("SELECT 1", pets.parent, "is a folder"),
        ("SELECT * FROM pet", tmp_path / "text.sqlite", "not a database"),
        ([], pets, "a list of texts"),
    ]:
        with pytest.raises(ValueError, match=cause):
            is_correct("execution", "SELECT 1", gold, database=database)


def test_a_changed_database_is_read_again(pets):
    assert is_correct("execution", "SELECT 3", "SELECT count(*) FROM pet", database=pets)
    with contextlib.closing(sqlite3.connect(pets, isolation_level=None)) as database:
        database.execute("DELETE FROM pet")
    assert is_correct("execution", "SELECT 0", "SELECT count(*) FROM pet", database=pets)


TABLES = st.lists(st.tuples(*[st.integers(0, 1)] * 3), min_size=3, max_size=3)


@given(TABLES, TABLES, st.permutations(range(3)), st.booleans())
def test_rows_are_compared_as_by_trying_every_order_of_columns(one, other, order, in_order):
    view = list if in_order else Counter
    for found in (other, [tuple(row[at] for at in order) for row in reversed(one)]):
        orders = itertools.permutations(zip(*found, strict=True))
        plainly = any(view(zip(*columns, strict=True)) == view(one) for columns in orders)
        assert same_rows(found, one, in_order=in_order) == plainly


def test_spiders_verdicts(monkeypatch):
    folder, replies, queries = (
        reference("applications/spider_databases"),
        rows("spider_replies"),
        [],
    )
    databases._opened.cache_clear()
    monkeypatch.setattr(databases, "run_query", lambda *a: queries.append(a) or run_query(*a))
    ours = [
        is_correct("execution", row["reply"], row["gold"], folder / f"{row['db_id']}.sqlite")
        for row in replies
    ]
    assert ours == [row["correct"] for row in replies]
    assert len(queries) == len(replies) + len({(r["db_id"], r["gold"].strip()) for r in replies})


def test_without_a_database_no_wrong_reply_of_spiders_is_accepted():
    replies = rows("spider_replies")
    accepted = [row["correct"] for row in replies if is_correct("sql", row["reply"], row["gold"])]
    assert all(accepted)
    assert len(accepted) > 500


@pytest.mark.parametrize(
    ("reply", "gold"),
    [
        ("SELECT p.name FROM pet p INNER JOIN vet v ON p.vet = v.id ORDER BY p.age ASC", JOIN),
        ("SELECT pet.name FROM pet JOIN vet ON pet.vet = vet.id ORDER BY pet.age", JOIN),
        ("SELECT p.name FROM pet p", "SELECT name FROM pet"),
        ("SELECT a FROM b LEFT OUTER JOIN c", "SELECT a FROM b LEFT JOIN c"),
        ("SELECT count(*) AS n FROM pet", "SELECT count(*) FROM pet"),
        (
            "SELECT vet, count(*) AS n FROM pet GROUP BY vet HAVING n > 1 ORDER BY n",
            "SELECT vet, count(*) total FROM pet GROUP BY vet HAVING total > 1 ORDER BY total",
        ),
        (
            "SELECT max(x.n) FROM (SELECT count(*) AS n FROM pet GROUP BY vet) x",
            "SELECT max(c) FROM (SELECT count(*) AS c FROM pet GROUP BY vet)",
        ),
        (
            "WITH old AS (SELECT age AS a FROM pet) SELECT old.a FROM old",
            "WITH t AS (SELECT age AS b FROM pet) SELECT b FROM t",
        ),
        ("select top 3 name from pet", "SELECT TOP 3 NAME FROM PET"),
        ("select top (3) p.name from pet p", "SELECT TOP (3) [Name] FROM [Pet]"),
        ("SELECT `name`, `Year` FROM `pet`", "SELECT name, year FROM pet"),
        ("SELECT [name] FROM [pet] WHERE [age] > 1", "SELECT name FROM pet WHERE age > 1"),
        ('SELECT "Name" FROM "pet"', "SELECT name FROM pet"),
        (
            "select group_concat(p.name separator ',') from pet p",
            "SELECT GROUP_CONCAT(`name` SEPARATOR ',') FROM pet",
        ),
    ],
)
def test_sql_forgives_what_cannot_change_a_result(reply, gold):
    assert is_correct("sql", f"Here it is: {reply}", gold)
    assert is_correct("sql", gold, reply)


@pytest.mark.parametrize(
    ("reply", "gold"),
    [
        (JOIN.replace("T1.name", "T2.name"), JOIN),
        (JOIN.replace("T1.name", "name"), JOIN),
        (JOIN.replace("T1.name", "pet.name"), JOIN),
        (JOIN.replace("JOIN", "LEFT JOIN"), JOIN),
        (f"{JOIN} DESC", JOIN),
        (
            "SELECT b.name FROM pet a, pet b WHERE a.id = 1",
            "SELECT a.name FROM pet a, pet b WHERE a.id = 1",
        ),
        (
            "SELECT 1 FROM pet a WHERE EXISTS (SELECT 1 FROM pet b WHERE a.age > 5)",
            "SELECT 1 FROM pet a WHERE EXISTS (SELECT 1 FROM pet b WHERE b.age > 5)",
        ),
        ("SELECT name AS age FROM pet ORDER BY age", "SELECT name FROM pet ORDER BY age"),
        ("SELECT id a, age b FROM pet ORDER BY a", "SELECT id a, age b FROM pet ORDER BY b"),
        ("SELECT age % 2 AS age FROM pet GROUP BY age", "SELECT age % 2 AS n FROM pet GROUP BY n"),
        ("SELECT id + 1 FROM pet WHERE s > 2", "SELECT id + 1 AS s FROM pet WHERE s > 2"),
        ("SELECT id FROM (SELECT id AS x FROM pet)", "SELECT id FROM (SELECT id FROM pet)"),
        ("CREATE VIEW v AS SELECT id AS a FROM pet", "CREATE VIEW v AS SELECT id AS b FROM pet"),
        ("SELECT TOP (3) age FROM pet", "SELECT TOP (3) name FROM pet"),
        ("SELECT TOP 2 name FROM pet", "SELECT TOP 3 name FROM pet"),
        ("SELECT tags[1] FROM pet", "SELECT tags[2] FROM pet"),
        ('SELECT lower("Rex") FROM pet', "SELECT lower(rex) FROM pet"),
    ],
)
def test_sql_forgives_nothing_else(reply, gold):
    assert not is_correct("sql", reply, gold)
    assert not is_correct("sql", gold, reply)
