"""Databases, chat logs, several answers and one's own scorer, from the file to the report."""

import csv
import json
from pathlib import Path

import pyarrow.parquet
import pytest

from mc2_tasks import is_correct
from mc2_tasks.cli import main
from mc2_tasks.core.errors import UserError
from mc2_tasks.core.examples import AnnotatedExample
from mc2_tasks.core.spec import FileSpec
from mc2_tasks.data.files.examples import layout_of, read_examples
from tests.lm import ScriptedModel, evaluate, metric, prompts, signature
from tests.scoring.test_execution import make_pets
from tests.support import flags, read_jsonl, write_jsonl

TASK = "mc2_custom_random"
COUNTS = ["SELECT count(*) FROM pet", "SELECT count(id) FROM pet"]
LOCK = {"name": "lock", "description": "Locks a door.", "parameters": {"type": "object"}}


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def read(path, scorer="auto", **files):
    return read_examples(str(path), layout_of(FileSpec(**files), scorer))


def files(rows, tested=1):
    train, test = Path("train.jsonl"), Path("test.jsonl")
    return {"train": write_jsonl(train, rows[tested:]), "test": write_jsonl(test, rows[:tested])}


def chat(door, system="You run a house."):
    call = {"name": "lock", "arguments": json.dumps({"door": door})}
    made = [{"id": "1", "type": "function", "function": call}]
    messages = [
        {"role": "system", "content": system},
        {"role": "user", "content": f"Lock door {door}."},
        {"role": "assistant", "content": None, "tool_calls": made},
    ]
    return {"messages": messages, "tools": [{"type": "function", "function": LOCK}]}


def questions(count=12):
    make_pets(Path("dbs/a.sqlite")), make_pets(Path("dbs/b/b.sqlite"))
    return [
        {
            "input": f"over {n}",
            "target": f"SELECT id FROM pet WHERE age > {n}",
            "db_id": "ab"[n % 2],
        }
        for n in range(count)
    ]


def test_a_database_brings_its_scorer_and_shows_its_schema_once():
    options = files(questions(), 2) | {"database": "dbs", "k": 4, "same_context": True}
    model = ScriptedModel(lambda doc: doc["target"].replace("age >", "age - 0 >"))
    results = evaluate(TASK, options, model)
    assert [metric(results, TASK, name) for name in ("exact_match", "execution_match")] == [1, 1]
    assert "|scorer:execution|" in signature(results, TASK)["tested"]
    for prompt in prompts(results, TASK).values():
        assert prompt.count("CREATE TABLE pet (id INTEGER, name TEXT") == 1
        numbers = [int(part.split()[0]) for part in prompt.split("Input: over ")[1:]]
        assert (len(numbers), len({number % 2 for number in numbers})) == (5, 1)


def test_a_context_takes_the_schemas_place_and_the_data_are_signed():
    options = files(questions()) | {"database": "dbs/a.sqlite", "context_column": "db_id"}
    before = evaluate(TASK, options)
    assert "CREATE" not in prompts(before, TASK)[0]
    with Path("dbs/a.sqlite").open("ab") as file:
        file.write(bytes(4096))
    assert signature(evaluate(TASK, options), TASK)["tested"] != signature(before, TASK)["tested"]


def test_a_failing_gold_or_a_missing_database_is_a_bad_row(caplog):
    rows = questions()
    rows[0]["target"], rows[1]["db_id"] = "SELECT nme FROM pet", "../dbs/a"
    options = files(rows, 3) | {"database": "dbs"}
    with pytest.raises(UserError, match=r"(?s)2 of 3.*line 1.*column: nme.*line 2.*no database"):
        evaluate(TASK, options)
    assert len(prompts(evaluate(TASK, options | {"bad_rows": "skip"}), TASK)) == 1
    assert "2 of 3" in caplog.text


def test_a_split_remembers_its_database_and_replies_are_scored_on_it(capsys):
    write_jsonl(Path("all.jsonl"), questions(30))
    assert main(["split", "all.jsonl", "-o", "s", "--database", "dbs"]) == 0
    assert main(["select", TASK, "--data", "s/random", "-o", "p"]) == 0
    lines = read_jsonl(f"p/{TASK}.jsonl")
    write_jsonl(Path("r.jsonl"), (x | {"reply": x["target"] + " AND 1"} for x in lines))
    assert main(["score", TASK, "r.jsonl", "--data", "s/random", "-o", "o", "--model", "m"]) == 0
    capsys.readouterr()
    assert main(["report", "o"]) == 0
    printed = " ".join(capsys.readouterr().out.split())
    empty = sum(int(line["input"].split()[1]) >= 7 for line in lines)
    assert "m random 100.0" in printed
    assert "Execution match, %" in printed
    assert f"{empty} of 6 right answers" in printed


def test_geoquery_has_execution_match_beside_exact_match(real_data, caplog):
    task = "mc2_geoquery_sql_random"
    model = ScriptedModel(lambda doc: f"SELECT * FROM ({doc['target'].rstrip(' ;')})")
    results = evaluate(task, {"k": 1}, model)
    assert (metric(results, task), metric(results, task, "execution_match")) == (0, 1)
    assert metric(results, task, "empty_match") == pytest.approx(1 / 182)
    results = evaluate(task, {"k": 1, "part": "dev"})
    assert sum("execution_match" not in sample for sample in results["samples"][task]) == 4
    assert "has no execution_match" in caplog.text


def test_any_of_several_answers_is_right_and_the_first_is_shown():
    assert is_correct("sql", "select count(id) from pet", COUNTS)
    assert not is_correct("sql", "select count(age) from pet", COUNTS)
    rows = [{"input": "a", "target": COUNTS[0]}]
    rows += [{"input": text, "target": COUNTS} for text in "bcde"]
    results = evaluate(TASK, files(rows, 3), ScriptedModel(lambda _: COUNTS[1]))
    assert metric(results, TASK) == pytest.approx(2 / 3)
    assert COUNTS[0] in prompts(results, TASK)[0]
    assert COUNTS[1] not in prompts(results, TASK)[0]


@pytest.mark.parametrize("spell", [json.dumps, repr])
def test_a_spreadsheets_list_is_read_like_a_json_files(spell):
    with Path("a.csv").open("w", newline="") as file:
        csv.writer(file).writerows([("input", "target"), ("q", spell(COUNTS))])
    same = write_jsonl(Path("a.jsonl"), [{"input": "q", "target": COUNTS}])
    assert (
        read("a.csv")
        == read(same)
        == (AnnotatedExample("q", COUNTS[0], alternatives=(COUNTS[1],)),)
    )
    assert (
        read("a.csv", "json") == read(same, "json") == (AnnotatedExample("q", json.dumps(COUNTS)),)
    )


def test_a_split_keeps_several_answers_even_of_json():
    golds = ['{"a": 1}', '{"a": 2}']
    write_jsonl(Path("a.jsonl"), ({"input": f"q{n}", "target": golds} for n in range(10)))
    assert main(["split", "a.jsonl", "-o", "s"]) == 0
    assert (
        metric(evaluate(TASK, {"data": "s/random"}, ScriptedModel(lambda _: golds[1])), TASK) == 1
    )


def test_a_context_survives_a_first_item_that_has_none():
    rows = [{"input": f"q{n}", "target": "a", "note": "hint" * (n != 5)} for n in range(9)]
    for blank in range(3):
        rows[:3] = (row | {"note": "hint" * (n != blank)} for n, row in enumerate(rows[:3]))
        results = evaluate(TASK, files(rows, 3) | {"context_column": "note"}, num_fewshot=0)
        assert sum("hint" in prompt for prompt in prompts(results, TASK).values()) == 2


def own(body):
    Path("mine.py").write_text(f"def close(answer, gold):\n    {body}\n")
    rows = [{"input": f"q{n}", "target": f"{n}.5"} for n in range(5)]
    return files(rows, 2) | {"scorer": "mine.py:close"}


def test_ones_own_scorer_gets_the_answer_and_is_signed_by_its_code():
    model = ScriptedModel(lambda _: "<think>7</think>The answer is **0.51**.")
    results = evaluate(TASK, own("return abs(float(answer) - float(gold)) < 0.1"), model)
    assert metric(results, TASK) == 0.5
    other = evaluate(TASK, own("return False"))
    assert metric(other, TASK) == 0
    assert "|scorer:text+close@" in signature(results, TASK)["tested"]
    assert signature(other, TASK)["tested"] != signature(results, TASK)["tested"]


@pytest.mark.parametrize(
    ("body", "cause"),
    [("1 / 0", "ZeroDivisionError.*mine.py, line 2"), ("exit()", "SystemExit"), ("pass", "None")],
)
def test_a_fault_in_ones_own_scorer_stops_the_run(body, cause):
    with pytest.raises(UserError, match=cause):
        evaluate(TASK, own(body))


def test_exports_and_splits_ask_for_ones_own_scorer_again(capsys):
    options = own("return True")
    assert main(["split", "train.jsonl", "-o", "s", "--scorer", "mine.py:close"]) == 0
    with pytest.raises(UserError, match="your own scorer"):
        evaluate(TASK, {"data": "s/random"})
    assert main(["select", TASK, "-o", "p", *flags(options)]) == 0
    write_jsonl(Path("r.jsonl"), (line | {"reply": "x"} for line in read_jsonl(f"p/{TASK}.jsonl")))
    command = ["score", TASK, "r.jsonl", "-o", "o", "--model", "m"]
    assert main([*command, *flags(options)[:2]]) != 0
    assert main([*command, *flags(options)]) == 0
    assert main(["report", "o", "--html", "o.html"]) == 0
    assert "100.0 (34.2-100.0)" in capsys.readouterr().out


def test_the_forms_of_a_chat_log_give_one_example():
    called = '{"name": "lock", "arguments": {"door": 1}}'
    turns = [{"from": "human", "value": "Lock door 1."}, {"from": "function_call", "value": called}]
    shared = {"conversations": turns, "system": "You run a house.", "tools": json.dumps([LOCK])}
    parted = chat(1)
    parted["messages"][1]["content"] = [{"type": "text", "text": "Lock door 1."}]
    parted["messages"].append({"role": "tool", "content": "Locked."})
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist([chat(1)]), "a.parquet")
    write_jsonl(Path("a.jsonl"), [chat(1), parted])
    expected = AnnotatedExample(
        "Lock door 1.", f"[{called}]", system="You run a house.", tools=json.dumps([LOCK])
    )
    assert {*read("a.jsonl"), *read("a.parquet")} == {expected}
    (example,) = read(write_jsonl(Path("b.jsonl"), [shared]))
    assert vars(example) == vars(expected) | {"target": called}


def test_earlier_turns_are_the_context():
    said = ["user:Hello", "assistant:Yes?", "user:And 2?", "tool:4", "assistant:Four"]
    turns = [dict(zip(("role", "content"), text.split(":"), strict=True)) for text in said]
    (example,) = read(write_jsonl(Path("a.jsonl"), [{"messages": turns}]))
    assert example == AnnotatedExample("And 2?", "Four", "user: Hello\nassistant: Yes?\ntool: 4")


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"messages": "hello"}, "not a list of turns"),
        ({"messages": chat(1)["messages"][:2]}, "no assistant turn"),
        ({"messages": chat(1)["messages"][2:]}, "no user turn"),
        ({"messages": [{"role": "robot", "content": "a"}]}, "the role 'robot'"),
        ({"messages": [{"role": "user", "content": [{"type": "image_url"}]}]}, "not text"),
        ({"messages": [{"role": "assistant", "tool_calls": [{"name": "f"}]}]}, "a tool call"),
        ({"tools": ["lock"]}, "not a list of functions"),
    ],
)
def test_a_bad_conversation_is_named(change, cause):
    with pytest.raises(UserError, match=f"line 2: .*{cause}"):
        read(write_jsonl(Path("a.jsonl"), [chat(1), chat(2) | change]))


@pytest.mark.parametrize("instruction", [{}, {"instruction": ""}])
def test_the_system_message_and_the_tools_are_shown_once(instruction):
    options = files([chat(n, "You run {{ a }} house.") for n in range(6)]) | {"k": 3} | instruction
    model = ScriptedModel(lambda _: "lock(door=0)")
    results = evaluate(TASK, options, model, apply_chat_template=True, fewshot_as_multiturn=True)
    system, *turns = json.loads(prompts(results, TASK)[0])
    assert metric(results, TASK) == 1
    assert all(text in system["content"] for text in ("You run {{ a }} house.", "Locks a door."))
    assert len(turns) == 7
    assert not any(text in str(turns) for text in ("house", "Locks"))


def test_a_split_writes_conversations_back_as_they_came():
    rows = [*map(chat, range(20)), chat(0)]
    write_jsonl(Path("log.jsonl"), rows)
    assert main(["split", "log.jsonl", "-o", "s"]) == 0
    written = [row for path in Path("s/random").glob("*.jsonl") for row in read_jsonl(path)]
    assert sorted(map(json.dumps, written)) == sorted(map(json.dumps, rows))
    assert "|scorer:calls|" in signature(evaluate(TASK, {"data": "s/random"}), TASK)["tested"]
