"""What `mc2 compare` drops, what it says new combinations cost, and what it leaves to deploy."""

# ruff: noqa: F811

import json
import pickle
import re
import shutil
from pathlib import Path

import pytest
from lm_eval.api.registry import register_model

from mc2_tasks import Example, Selector
from mc2_tasks.cli import main
from mc2_tasks.core.errors import UserError
from mc2_tasks.data.targets.structure import analyse
from studies.rounds import SCORES, simulate
from tests.data.splitting.rows import ROWS
from tests.data.test_applications import chat, questions
from tests.experiments.test_compare import MINE, Learner, compare, here, runs  # noqa: F401
from tests.lm import ScriptedModel
from tests.report.runs import report
from tests.support import read_jsonl, write_jsonl, write_rows

pytestmark = pytest.mark.slow

RACE = "custom --train train.jsonl --test test.jsonl --model learner --part test --seeds 1"


@register_model("recorder")
class Recorder(ScriptedModel):
    """Right on the items that `knows` says, given their prompts."""

    sent, knows = [], None

    def __init__(self, **_arguments):
        super().__init__()

    def generate_until(self, requests):
        items = [request for request in requests if "id" in request.doc]
        Recorder.sent += [(request.doc, request.args[0]) for request in items]
        right = [r for r in items if not Recorder.knows or Recorder.knows(r.doc, r.args[0])]
        return [request.doc["target"] if request in right else "no" for request in requests]


@pytest.fixture(autouse=True)
def halves(here, monkeypatch):
    monkeypatch.setattr(Recorder, "sent", [])
    monkeypatch.setattr(Recorder, "knows", None)
    write_rows(Path("train.jsonl"), ROWS[::2])
    write_rows(Path("test.jsonl"), ROWS[1::2])


def test_a_beaten_setting_is_dropped_and_keeps_its_row(compare):
    printed = compare(f"{RACE} --methods cover --k 0,2,3")
    assert len(Learner.sent) == 25 + 100 + 100
    assert re.search(r"zero_shot \(dropped after 25 items, 100.0 points behind cover k=", printed)
    found = report(Path("out"))
    (ranking,) = found["setting_rankings"]
    assert [(row["name"], row["rank"]) for row in ranking["standings"]][1:] == [
        ("cover k=3", 1),
        ("zero_shot", None),
    ]
    assert sorted(cell["items"] for cell in found["cells"]) == [25, 100, 100]
    assert found["splits"] == ["custom"]
    compare(f"{RACE} --methods cover --k 0,2,3 --exhaustive")
    assert [cell["items"] for cell in report(Path("out"))["cells"]] == [100] * 3


def test_a_lone_survivor_wins_on_all_items_and_samples_are_drawn_once(compare):
    printed = compare(f"{RACE} --methods cover --k 0,2 --gen_kwargs temperature=0.5")
    assert "The best setting is cover k=2. It has 100.0%" in printed
    assert len(Learner.sent) == 25 + 100


def test_a_cheap_setting_stays_while_it_may_be_within_the_margin(compare):
    assert "dropped" not in compare(f"{RACE} --methods cover --k 0,2 --margin 0.99")


def test_zero_shot_runs_once_and_by_default(compare):
    assert "16 runs" in compare(f"{RACE} --dry-run --seeds 1,2,3")
    compare(f"{RACE} --k 0 --seeds 1,2,3 --limit 2")
    assert (runs(), [prompt.count("Input:") for prompt in Learner.sent]) == (1, [1, 1])
    assert Selector.load("out/best.json").select("count big cars").examples == []


def test_rounds_save_half_of_the_requests_and_keep_the_best():
    requests, _, lost = simulate(SCORES["like MTOP's, from 2 to 45%"], 20)
    assert (requests <= 0.45, lost) == (True, 0)


@pytest.mark.parametrize("needs_compounds", [False, True])
def test_the_cost_is_the_paired_gap_to_the_control(needs_compounds, compare):
    parts = dict(zip((row.target for row in ROWS), analyse(ROWS).structures, strict=True))

    def knows(gold, shown):
        kind = "compounds" if needs_compounds else "atoms"
        return set(getattr(parts[gold], kind)) <= {
            p for t in shown for p in getattr(parts[t], kind)
        }

    Recorder.knows = lambda doc, text: knows(doc["target"], re.findall("Output: (.+)", text))
    assert "What new combinations cost" in compare(
        "toy.jsonl --model recorder --methods cover --k 200"
    )
    scores = []
    for kind in ("compound", "compound-control"):
        train, test = (
            read_jsonl(f"out/splits/toy/{kind}/{part}.jsonl") for part in ("train", "test")
        )
        scores.append(
            sum(knows(row["target"], [t["target"] for t in train]) for row in test) / len(test)
        )
    (cost,) = report(Path("out"))["costs"]
    assert cost["difference"] == pytest.approx(scores[0] - scores[1])
    assert (cost["high"] < 0, cost["p_value"] < 0.05) == (needs_compounds, needs_compounds)


def test_where_there_is_no_compound_split_the_random_one_is_used(compare):
    write_rows(Path("flat.jsonl"), [Example(f"q {n}", f"f{n}(g{n}(all))") for n in range(40)])
    printed = compare("flat.jsonl --model recorder --methods cover --k 1")
    assert "only the random one is used" in printed
    assert report(Path("out"))["splits"] == ["flat/random part=dev", "flat/random"]


@pytest.mark.parametrize(("flag", "p_value"), [("", 2e-6), ("--cluster_column template", 1)])
def test_a_cluster_is_one_piece_of_evidence(flag, p_value, compare):
    rows = [{"input": f"q {n}", "target": f"a{n}", "template": n % 5} for n in range(100)]
    write_jsonl(Path("t.jsonl"), rows)
    Recorder.knows = lambda doc, text: int(doc["target"][1:]) % 5 < 1 + text.count("Input:")
    compare(
        f"{RACE} --train t.jsonl --test t.jsonl --model recorder --methods cover --k 1,2 "
        f"--exhaustive {flag}"
    )
    ((lead,),) = (ranking["leads"] for ranking in report(Path("out"))["setting_rankings"])
    assert (lead["gap"], lead["p_value"]) == pytest.approx((0.2, p_value), rel=0.1)


def test_a_template_split_is_clustered_by_its_templates(compare):
    rows = [
        Example(f"{row.input} {n}", f"top({row.target}, {n})") for row in ROWS for n in range(5)
    ]
    main(["split", write_rows(Path("t.jsonl"), rows), "-o", "s", "--by", "template"])
    compare("s --model recorder --methods random --seeds 1 --k 1 --part test")
    assert "200 items form 40 clusters" in str(report(Path("out"))["notes"])


CHAT = "--apply_chat_template"


@pytest.mark.parametrize(
    "command",
    [
        f"toy.jsonl --methods forecast {CHAT}",
        f"toy.jsonl --methods random {CHAT} --system_instruction Hi --fewshot_as_multiturn false",
        f"toy.jsonl --methods cover {CHAT} --instruction_role user --instruction Parse.",
        "toy.jsonl --methods cover --max_prompt_tokens 50 --system_instruction Hush.",
        f"scan_length --methods cover --k none {CHAT}",
        f"sql.jsonl --methods cover --database dbs --same_context {CHAT}",
        f"log.jsonl --methods cover {CHAT}",
    ],
)
def test_best_json_alone_gives_the_prompts_that_were_evaluated(command, compare):
    write_jsonl(Path("sql.jsonl"), questions(30))
    write_jsonl(Path("log.jsonl"), map(chat, range(30)))
    printed = compare(f"--model recorder --k 3 --limit 4 {command}")
    form = "messages" if CHAT in command else "prompt"
    assert re.search(rf'Selector.load\("out/best.json"\) {form} = selector.{form}\(.*\)$', printed)
    shutil.move("out/best.json", "kept.json"), shutil.rmtree("out"), shutil.rmtree("dbs")
    selector = pickle.loads(pickle.dumps(Selector.load("kept.json")))
    for doc, prompt in Recorder.sent[:4]:
        own = {"database": doc["database"]} if "sql" in command else {}
        if CHAT in command:
            assert selector.messages(doc["input"], **own) == json.loads(prompt)
        else:
            assert selector.prompt(doc["input"]) == prompt
    if "sql" in command:
        with pytest.raises(UserError, match="give database="):
            selector.messages("over 3")


def test_best_json_holds_no_code_and_has_a_version(compare):
    Path("my.py").write_text(MINE)
    assert "method=first" in compare(f"{RACE} --methods my.py:first --k 1 --limit 1")
    with pytest.raises(UserError, match="your own function first"):
        Selector.load("out/best.json")
    stored = json.loads(Path("out/best.json").read_text())
    for changed, cause in [({"format": 2}, "upgrade"), ({"prompt": 1}, "not a best.json")]:
        Path("other.json").write_text(json.dumps(stored | changed))
        with pytest.raises(UserError, match=cause):
            Selector.load("other.json")
