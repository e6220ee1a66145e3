"""Users' own data, tasks and selectors."""

import re

import pytest

from mc2_tasks.core.errors import UserError
from tests.lm import ScriptedModel, evaluate, metric, prompts, signature
from tests.support import ROOT, write_jsonl

TASK = "mc2_custom_random"


def files(folder, train, test):
    for name, text in {"train.csv": train, "test.csv": test}.items():
        (folder / name).write_text(text, encoding="utf-8")
    return {"train": str(folder / "train.csv"), "test": str(folder / "test.csv")}


def test_text_reaches_the_prompt_as_typed(tmp_path):
    options = files(
        tmp_path,
        'q;a;schema\n{{ x }};"[1, 2]\n{% y %}";t(é)\n',
        "q;a;schema\nx   007;[1];{{ input }}\n",
    )
    options |= {"input_column": "Q", "target_column": "a", "context_column": "schema"}
    model = ScriptedModel()
    results = evaluate(TASK, options | {"instruction": "Say {{ target }}."}, model)
    assert prompts(results, TASK)[0] == (
        "Say {{ target }}.\n\n"
        "Input: {{ x }}\nContext: t(é)\nOutput: [1, 2]\n{% y %}\n\n"
        "Input: x 007\nContext: {{ input }}\nOutput:"
    )
    assert metric(results, TASK) == 1
    assert model.requests[0].args[1]["max_gen_toks"] == len("[1, 2]\n{% y %}") + 16


def test_overlap_and_gaps_are_counted_once(tmp_path, caplog):
    options = files(tmp_path, "input,target\np q,1\nq p,2\n", "input,target\np q,1\np z,3\nz,4\n")
    evaluate(f"{TASK},mc2_custom_global", options | {"matcher": "bm25"})
    assert caplog.text.count("custom: 1 of 3 test inputs also occur in the pool") == 1
    assert caplog.text.count("custom: 2 of 3 items have a primitive that no demonstration") == 1


@pytest.mark.parametrize(
    ("row", "scorer", "message"),
    [
        ("go " * 201 + ",x", "text", "row 2: the input 'go go .* has 201 primitives"),
        ("jump,HOP", "scan", "row 2: the gold 'HOP' is not an answer that this scorer can parse"),
        ('jump,"a\nInput: b"', "text", "row 2: the target has .* where replies are cut"),
    ],
)
def test_a_test_row_that_cannot_be_run_is_named(row, scorer, message, tmp_path):
    options = files(tmp_path, "input,target\njump,JUMP", f"input,target\n{row}")
    with pytest.raises(UserError, match=rf"test\.csv, {message}"):
        evaluate(TASK, options | {"scorer": scorer})


def test_the_files_must_be_given():
    with pytest.raises(UserError, match="mc2_train=FILE mc2_test=FILE"):
        evaluate(TASK)


def test_the_documented_task_of_ones_own(documented, halving):
    words = {"red cat": "chat rouge", "big dog": "gros chien", "old fish": "vieux poisson"}
    write_jsonl(documented.parent / "train.jsonl", ({"en": k, "fr": v} for k, v in words.items()))
    write_jsonl(documented.parent / "test.jsonl", [{"en": "red dog", "fr": "chien rouge"}])
    model = ScriptedModel(lambda doc: doc["fr"])
    results = evaluate("my_translation", {"matcher": "bm25"}, model, documented)
    assert prompts(results, "my_translation")[0] == (
        "English: big dog\nFrench: gros chien\n\n"
        "English: red cat\nFrench: chat rouge\n\n"
        "English: red dog\nFrench:"
    )
    assert results["results"]["my_translation"]["exact_match,none"] == 1
    assert signature(results, "my_translation")["how"].startswith("method:mc2|chunker:ppl|")


def test_the_documented_selector_of_ones_own(documented):
    own, ours = "mc2_scan_add_jump_shortest", "mc2_scan_add_jump_random"
    results = evaluate(f"{own},{ours}", folder=documented, limit=2)
    assert metric(results, own) == 1
    assert "Input: jump\nOutput: JUMP\n" in prompts(results, own)[0]
    assert signature(results, own)["how"].startswith("method:shortest|code:")
    assert signature(results, own)["tested"] == signature(results, ours)["tested"]


def test_the_documented_python(documented, halving):
    page = (ROOT / "docs/python.md").read_text(encoding="utf-8")
    examples = re.findall(r"```python\n(?!# my_tasks)(.*?)```", page, re.DOTALL)
    assert "assert" in examples[0]
    exec("\n".join(examples), {"__name__": __name__})


def test_a_language_without_spaces_in_files_without_a_header(tmp_path):
    options = files(tmp_path, "播放音乐。,play\n设置闹钟,alarm\n今天天气,weather\n", "播放闹钟,x\n")
    options |= {"header": False}
    results = evaluate("mc2_custom_cover", options | {"k": 2})
    assert "weather" not in prompts(results, "mc2_custom_cover")[0]
    assert "|unspaced:split" in signature(results, "mc2_custom_cover")["how"]
    assert prompts(evaluate(TASK, options), TASK)[0].count("Input:") == 4
    assert prompts(evaluate(TASK, options | {"primitives": "words"}), TASK)[0].count("Input:") == 2
    with pytest.raises(UserError, match="ppl_model and embedding_model can only read English"):
        evaluate("mc2_custom", options)


@pytest.mark.parametrize("method", ["random", "global", "topk", "mmr", "cover", "forecast"])
def test_an_item_is_never_shown_its_twin(method, tmp_path):
    train = "input,target\nList the big files.,LEAK\nlist small files,ls\nbig dogs,woof\n"
    options = files(tmp_path, train, "input,target\nlist big files,LEAK\n") | {"matcher": "bm25"}
    results = evaluate(task := f"mc2_custom_{method}", options)
    assert prompts(results, task)[0].count("Input:") == 3
    assert "LEAK" not in prompts(results, task)[0]
    assert "|twins:withheld" in signature(results, task)["how"]


def test_every_gold_has_room_and_a_context_may_be_empty(tmp_path):
    test = f"input,target,db\nlong,{'x' * 303},\n"
    options = files(tmp_path, "input,target,db\nshort,ab,\n", test) | {"context_column": "db"}
    evaluate(TASK, options, model := ScriptedModel())
    assert model.requests[0].args[1]["max_gen_toks"] == 303 + 16
    assert "Context" not in model.requests[0].args[0]
