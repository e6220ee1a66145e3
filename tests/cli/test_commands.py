import io
import json
import shutil

import pytest

from mc2_tasks.cli import main
from mc2_tasks.core.errors import UserError
from tests.lm import evaluate, prompts, signature
from tests.support import SMALL_LM, flags, forbid, read_jsonl, scan_rows, write_jsonl, write_rows

pytestmark = pytest.mark.usefixtures("halving")
TASKS = ["mc2_custom", "mc2_custom_random"]

EXPLAINED = r"""[red big owl]
│ #2 [b]\x1b[2J big  (covers "big", similarity 0.19)
│ #3 red cat  (covers "red", similarity 0.39)
├─ red
└─ [big owl]
   │ #1 big dog  (in place of "owl", similarity 0.19)
   ├─ big
   └─ owl  (UNCOVERED)

Convert each input to its output. Reply with the output only.

Input: big dog
Output: B D

Input: [b]\x1b[2J big
Output: B

Input: red cat
Output: R C

Input: the red big owl
Output:
"""


@pytest.fixture
def exported(own_data, tmp_path):
    assert main(["select", *TASKS, "-o", str(tmp_path / "out"), *flags(own_data)]) == 0
    return tmp_path / "out"


@pytest.fixture
def data_only(own_data):
    return {name: own_data[name] for name in ("train", "test", "scorer")}


@pytest.fixture
def tiny(tmp_path):
    """Flags for three rows, in which every figure can be worked out by hand."""
    rows = [("red cat", "R C"), ("big dog", "B D"), ("[b]\x1b[2J big", "B")]
    train = write_jsonl(tmp_path / "a.jsonl", ({"input": i, "target": t} for i, t in rows))
    test = write_jsonl(tmp_path / "b.jsonl", [{"input": "red cat sat", "target": "R C S S"}] * 2)
    return flags({"train": train, "test": test, "matcher": "bm25"})


def test_select_writes_what_lm_eval_sends(exported, own_data):
    results = evaluate(",".join(TASKS), own_data)
    for task in TASKS:
        lines = read_jsonl(exported / f"{task}.jsonl")
        assert [line["prompt"] for line in lines] == list(prompts(results, task).values())
        assert lines[0]["signature"] == signature(results, task)
    keys = ["format", "id", "input", "target", "demonstrations", "tree", "prompt", "signature"]
    assert list(lines[0]) == keys
    assert list(lines[0]["demonstrations"][0]) == ["input", "target"]


def test_select_prints_what_it_achieves_and_gives_repeats_their_own_ids(tiny, tmp_path, capsys):
    main(["select", "mc2_custom", "-o", str(tmp_path), *tiny])
    first, second = read_jsonl(tmp_path / "mc2_custom.jsonl")
    assert second["id"] == first["id"] + "-2"
    assert capsys.readouterr().out.splitlines()[-1].split()[:7] == (
        f"mc2_custom 2 3.0 {len(first['prompt'])} 0.667 0.667 0.333".split()
    )


def test_select_takes_groups(real_data, tmp_path):
    main(["select", "mc2_scan_random", "mc2_scan_mcd1_random", "--limit", "2", "-o", str(tmp_path)])
    sizes = {path.stem: len(read_jsonl(path)) for path in tmp_path.glob("*.jsonl")}
    assert sizes == {f"mc2_scan_mcd{number}_random": 2 for number in (1, 2, 3)}


def test_a_failed_write_leaves_the_old_file(exported, own_data, monkeypatch, capsys):
    def disk_full(path, content):
        path.write_text(content[:9].decode())
        raise OSError(28, "No space left on device")

    before = {path: path.read_bytes() for path in exported.iterdir()}
    monkeypatch.setattr("pathlib.Path.write_bytes", disk_full)
    assert main(["select", *TASKS, "-o", str(exported), *flags(own_data)]) == 2
    assert "No space left" in capsys.readouterr().err
    assert {path: path.read_bytes() for path in exported.iterdir()} == before


def test_replay_gives_the_same_prompts_and_signature_with_no_selection(
    exported, own_data, data_only, monkeypatch
):
    live = evaluate(",".join(TASKS), own_data, limit=5)
    forbid(monkeypatch, "mc2_tasks.selection.engine.Engine.select")
    forbid(monkeypatch, "mc2_tasks.selection.models.model.HelperModel.loading")
    replayed = evaluate(",".join(TASKS), data_only | {"selections": str(exported)}, limit=5)
    for task in TASKS:
        assert prompts(replayed, task) == prompts(live, task)
        assert signature(replayed, task) == signature(live, task)


def test_replay_refuses_what_does_not_fit(exported, own_data, tmp_path):
    def refusal(task="mc2_custom", options=None, **run):
        with pytest.raises(UserError) as error:
            evaluate(task, own_data | {"selections": str(exported)} | (options or {}), **run)
        return str(error.value)

    other = write_rows(tmp_path / "other.jsonl", scan_rows(119))
    assert "does not exist. Make it with: mc2 select mc2_custom_cm" in refusal("mc2_custom_cm")
    assert "made with pool=120@" in refusal(options={"train": other})
    assert "lacks 119 of this run's 119 items" in refusal(options={"test": other})
    assert "made with shots=1, but this run has shots=2" in refusal(num_fewshot=2)
    assert "made with visit=bfs" in refusal(options={"visit": "dfs"})
    assert "made with instruction=default" in refusal(options={"instruction": "Go."})
    assert "made with seed=1234" in refusal("mc2_custom_random", fewshot_random_seed=7)

    file = exported / "mc2_custom.jsonl"
    lines = read_jsonl(file)
    write_jsonl(file, [{**lines[0], "demonstrations": [{"input": "a", "target": "b"}]}, *lines[1:]])
    assert "data differ in" in refusal()
    write_jsonl(file, [{**lines[0], "format": 2}])
    assert "line 1: it has format 2, but this release reads 1" in refusal()
    write_jsonl(file, [lines[0], {"id": "x"}])
    assert "line 2: not from `mc2 select`" in refusal()
    file.write_text(json.dumps(lines[0])[:-9])
    assert "line 1: not JSON" in refusal()
    shutil.copy(exported / "mc2_custom_random.jsonl", file)
    assert "made with method=random" in refusal()


def test_score(exported, data_only, tmp_path, capsys):
    def score(replies):
        file = write_jsonl(tmp_path / "replies.jsonl", replies)
        capsys.readouterr()
        status = main(["score", "mc2_custom", file, *flags(data_only)])
        out, err = capsys.readouterr()
        return status, out.split()[-4:], err

    items = read_jsonl(exported / "mc2_custom.jsonl")
    right = [{"id": item["id"], "reply": f"```\n{item['target']}\n```"} for item in items]
    assert score(right[::-1])[:2] == (0, ["8", "1.0000", "1.0000", "1.0000"])

    silent, stray = {**right[1], "reply": None}, {"id": "stray", "reply": ""}
    status, figures, err = score([silent, stray, *right[1:]])
    assert (status, figures) == (1, ["8", "0.7500", "0.7500", "0.7500"])
    assert f"1 missing, and counted as no answer: '{items[0]['id']}'" in err
    assert "1 unknown, and not scored: 'stray'" in err
    assert f"1 repeated, and scored by the first reply: '{items[1]['id']}'" in err

    assert 'line 2: each item needs an "id" and a "reply"' in score([right[0], {"id": "x"}])[2]
    assert "has no id of this task's items" in score([stray])[2]


def test_explain_draws_the_tree_and_the_prompt(tiny, capsys):
    assert main(["explain", "mc2_custom", "the red big owl", *tiny]) == 0
    assert capsys.readouterr().out == EXPLAINED


def test_a_terminal_that_is_not_unicode_gets_escapes(tiny, monkeypatch):
    monkeypatch.setattr("sys.stdout", terminal := io.TextIOWrapper(io.BytesIO(), "ascii"))
    assert main(["explain", "mc2_custom", "red café", *tiny]) == 0
    terminal.seek(0)
    assert r"Input: red caf\xe9" in terminal.read()


def test_explain_without_a_tree(tiny, capsys):
    main(["explain", "mc2_custom_random", "cat owl", *tiny])
    drawing = capsys.readouterr().out.partition("\n\n")[0].splitlines()
    assert drawing[:2] == ["[cat owl]", '  #1 red cat  (covers "cat")']
    assert drawing[-1] == "  owl  (UNCOVERED)"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["explain", "mc2_cog", "x"], "no task or group 'mc2_cog'. The closest are: mc2_cogs"),
        (["explain", "mc2_scan_length", "x", "--visit", "up"], "--visit='up' is not valid"),
        (["explain", "mc2_scan_length_random", "go " * 300], "the limit is 200"),
        (["select", "mc2_custom", "-o", "out"], "--train FILE --test FILE"),
        (["select", "mc2_scan_length", "-o", __file__], "File exists"),
        (["score", "mc2_scan_length", "nowhere.jsonl"], "nowhere.jsonl cannot be read"),
    ],
)
def test_a_mistake_is_one_message(arguments, message, capsys):
    assert main(arguments) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line


def test_an_export_to_which_replies_were_added_is_not_replaced(tmp_path, capsys):
    command = ["select", "mc2_scan_length_random", f"-o={tmp_path}", "--tokenizer", SMALL_LM]
    assert main([*command, "--limit=3"]) == main([*command, "--limit=2"]) == 0
    path = tmp_path / "mc2_scan_length_random.jsonl"
    write_jsonl(path, [{**line, "reply": "paid for"} for line in read_jsonl(path)])
    assert main([*command, "--limit=2"]) == 2
    assert "has been changed since" in capsys.readouterr().err
    assert path.read_text().count("paid for") == 2
