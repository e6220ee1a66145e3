import os
import re

import pytest
from transformers import AutoTokenizer

from mc2_tasks.cli import main
from mc2_tasks.core.errors import UserError
from mc2_tasks.core.examples import Example, Item, make_items
from mc2_tasks.core.options import spec_of
from mc2_tasks.core.primitives import find_primitives
from mc2_tasks.data.benchmarks import all_splits
from mc2_tasks.tasks.source import split_source
from tests.lm import ScriptedModel, evaluate, metric, prompts
from tests.report.runs import record, record_bits, report
from tests.support import SMALL_LM, flags, forbid, read_jsonl, write_jsonl

pytestmark = pytest.mark.slow

TASK, BOTH = "mc2_scan_length_cover", {"relabel": "both"}
SYNTAX = {
    "scan_length": r"\d",
    "cogs": "none|[cx]comp",
    "slog": "agent|theme|recipient|[cx]comp|nmod",
    "cfq_mcd1": r"SELECT|DISTINCT|WHERE|count|a|[xM]\d",
    "geoquery_funql": r"answer|all|\d|_",
    "geoquery_tmcd1": r"answer|all|\d|_",
}


def words(text):
    return set(re.findall(r"\w+", re.sub(r"'[\w .]+'", "", text)))


def faults(source, example, item_id, syntax):
    """By name only, since SLOG's items must not reach a test's output."""
    item = Item(item_id, example)
    renaming = source.relabelling.of(item)
    shown = renaming(example)
    survivors = words(shown.target) & words(example.target)
    kept = set(find_primitives(shown.input)) & set(find_primitives(example.input))
    checks = {
        "renaming back": renaming.swap(shown.target) == example.target,
        "renamed gold": source.grader.score(
            item, f"So: {shown.target}" if "(" in shown.target else shown.target
        ).metrics,
        "only syntax survives": all(re.fullmatch(syntax, word) for word in survivors),
        "only names survive": all(word in renaming.vocabulary.input_token.pattern for word in kept),
        "one to one": len(words(shown.target.lower())) == len(words(example.target.lower())),
    }
    checks["renamed gold"] = checks["renamed gold"]["exact_match"] == 1
    checks["original gold"] = source.grader.score(item, example.target).metrics["exact_match"] == 0
    return [name for name, holds in checks.items() if not holds]


@pytest.mark.parametrize("split", SYNTAX)
def test_properties_of_real_golds(split, real_data):
    """A spread of each split, or with MC2_EVERY_GOLD=1 all of it, which takes minutes."""
    source = split_source(spec_of({"relabel": "both"}, split=split))
    examples = [*source.data.pool.examples, *all_splits()[split].test_examples()]
    examples = examples[:: 1 if os.environ.get("MC2_EVERY_GOLD") else 1 + len(examples) // 1000]
    found = {
        f for n, one in enumerate(examples) for f in faults(source, one, str(n), SYNTAX[split])
    }
    assert not found

    longest = sorted(
        make_items(all_splits()[split].test_examples()), key=lambda i: -len(i.example.target)
    )
    golds = [
        f" {source.relabelling.of(item).swap(item.example.target)}\nInput:" for item in longest[:50]
    ]
    tokens = max(map(len, AutoTokenizer.from_pretrained(SMALL_LM)(golds)["input_ids"]))
    assert tokens <= source.room(chat=False)


def test_literals_stay_and_canonical_forms_hold(real_data):
    def relabelled(split, text, gold):
        source, item = (
            split_source(spec_of({"relabel": "both"}, split=split)),
            Item("0", Example(text, gold)),
        )
        return source, item, source.relabelling.of(item)

    _, item, renaming = relabelled(
        "geoquery_tmcd1", "the city rhode island ?", "answer(city('rhode island'))"
    )
    assert re.fullmatch(r"the \w{5} rhode island \?", renaming(item.example).input)
    assert re.fullmatch(r"answer\(\w{5}\('rhode island'\)\)", renaming(item.example).target)

    query = "SELECT count(*) WHERE {{ {} }}".format
    source, item, renaming = relabelled(
        "cfq_mcd1", "Did M0 edit M1?", query("M0 edited M1 . M1 a film")
    )
    assert re.fullmatch(r"[A-Z]\w{4} M0 \w{5} M1\?", renaming(item.example).input)
    reordered = renaming.swap(query("M1 a film . M1 edited_by M0"))
    half_original = reordered.replace(renaming.swap("edited_by"), r"edited\_by")
    scores = [
        source.grader.score(item, f"\\boxed{{{one}}}").metrics for one in (reordered, half_original)
    ]
    assert [one["exact_match"] for one in scores] == [1, 0]


def test_scans_published_names_are_original_symbols_too():
    source, item = (
        split_source(spec_of({"relabel": "outputs"}, split="scan_length")),
        Item("0", Example("", "JUMP")),
    )
    assert source.grader.score(item, "I_JUMP").metrics["exact_match"] == 0


def test_a_run_has_the_plain_runs_items_and_demonstrations(monkeypatch):
    tasks = [TASK, "mc2_scan_length_random"]
    plain = evaluate(",".join(tasks), limit=3)
    forbid(monkeypatch, "mc2_tasks.selection.methods.cover.Covering")
    relabelled = evaluate(",".join(tasks), BOTH, limit=3)
    assert metric(relabelled, TASK) == 1
    for before, after in zip(
        *(prompts(r, TASK).values() for r in (plain, relabelled)), strict=True
    ):
        pairs = set(zip(*(re.findall(r"\w+", text) for text in (before, after)), strict=True))
        assert len(pairs) == len(dict(pairs)) == len({new for _, new in pairs})
        assert not re.search("walk|left|twice|JUMP|LEFT|RIGHT", after)

    def docs(results, task, field):
        return [sample["doc"][field] for sample in results["samples"][task]]

    assert docs(relabelled, TASK, "id") == docs(plain, TASK, "id")
    assert docs(relabelled, TASK, "target") == docs(relabelled, tasks[1], "target")
    reseeded = evaluate(TASK, BOTH | {"relabel_seed": 1}, limit=3)
    assert docs(reseeded, TASK, "target") != docs(relabelled, TASK, "target")
    remembering = ScriptedModel(lambda doc: doc["plain"]["target"])
    assert metric(evaluate(TASK, BOTH, remembering, limit=3), TASK) == 0


@pytest.mark.parametrize("exported", [{}, BOTH])
def test_either_export_replays_within_a_limit(exported, tmp_path):
    main(["select", TASK, "--limit=3", f"-o={tmp_path}", *flags(exported)])
    options, chat = BOTH | {"max_prompt_tokens": 250}, {"apply_chat_template": True, "limit": 3}
    live, replay = (evaluate(TASK, options | o, **chat) for o in ({}, {"selections": tmp_path}))
    assert prompts(replay, TASK) == prompts(live, TASK)
    assert live["samples"][TASK][0]["doc"]["mc2"]["dropped"] > 0


def test_the_commands(tmp_path, capsys):
    main(["select", TASK, "--limit=10", "--k=1", f"-o={tmp_path}", *flags(BOTH)])
    lines = read_jsonl(tmp_path / f"{TASK}.jsonl")
    taught = [
        words(one["target"]) - set("23") <= words(one["demonstrations"][0]["target"])
        for one in lines
    ]
    assert [line["taught"] for line in lines] == taught
    assert 0 < sum(taught) < 10
    assert capsys.readouterr().out.split()[-1] == f"{sum(taught) / 10:.3f}"

    replies = write_jsonl(
        tmp_path / "replies.jsonl", ({**one, "reply": one["target"]} for one in lines)
    )
    main(["score", TASK, replies, "--limit=10", *flags(BOTH)])
    assert capsys.readouterr().out.split()[-3] == "1.0000"
    main(["explain", TASK, "jump sideways", *flags(BOTH)])
    assert re.search(r"Input: \w{5} \w{5}\nOutput:\n$", capsys.readouterr().out)


def test_a_split_that_cannot_be_relabelled_says_so(own_data):
    with pytest.raises(UserError, match=r"custom cannot be relabelled.*SCAN, COGS, CFQ, SLOG"):
        evaluate("mc2_custom_random", own_data | BOTH)


def test_the_report_gives_the_drop_and_keeps_bits_apart(tmp_path, capsys):
    for options, right, bits in (({"k": 1}, 15, 0.2), (BOTH | {"k": 1}, 5, 0.9)):
        record(tmp_path, TASK, right, options=options)
        record_bits(tmp_path, TASK, [bits] * 20, options)
    found = {
        c["relabelled"]["metric"]: c["relabelled"]
        for c in report(tmp_path)["cells"]
        if c["relabelled"]
    }
    assert found.keys() == {"exact_match", "greedy_match"}
    drop = found["exact_match"]["against_plain"]
    assert (drop["drop"], drop["p_value"]) == (0.5, 2 / 2**10)
    assert 0.2 < drop["low"] < 0.5 < drop["high"] < 0.7
    assert 0 < found["exact_match"]["taught_items"] < 20
    assert not re.search(r"0\.200.*0\.900|0\.900.*0\.200|0\.700", capsys.readouterr().out)
