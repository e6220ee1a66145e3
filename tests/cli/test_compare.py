import json
from pathlib import Path

import pytest
from lm_eval.api.registry import register_model

from mc2_tasks.cli import main
from tests.lm import ScriptedModel
from tests.report.runs import report
from tests.splitting.rows import ROWS
from tests.support import SMALL_LM, forbid, write_jsonl, write_rows

GOLDS = {one.input: one.target for one in ROWS}
MINE = """
def first(pool, queries, budgets):
    return [[at for at, text in enumerate(pool) if text != q][:k] for q, k in zip(queries, budgets)]
"""


@register_model("learner")
class Learner(ScriptedModel):
    """Right if a prompt has at least `needs` demonstrations and one shares the query's first
    word. `sent` has the prompts of all its instances."""

    sent, needs, dies_after, story = [], 1, None, "Once."

    def __init__(self, **_arguments):
        super().__init__()

    def generate_until(self, requests):
        return list(map(self._answer, requests))

    def _answer(self, request):
        *shown, query = [
            line.removeprefix("Input: ")
            for line in request.args[0].splitlines()
            if "Input: " in line
        ] or [None]
        if query is None:
            return Learner.story
        if len(Learner.sent) == Learner.dies_after:
            raise KeyboardInterrupt
        Learner.sent.append(request.args[0])
        is_taught = any(one.split()[0] == query.split()[0] for one in shown)
        if Learner.needs == 2 and Learner.sent[0].endswith(f"Input: {query}\nOutput:"):
            is_taught = len(shown) == 16  # a lead of one item, which is not significant
        reply = GOLDS[query] if is_taught and len(shown) >= Learner.needs else "no"
        self.cache_hook.add_partial("generate_until", request.args, reply)
        return reply


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("lm_eval.evaluator.add_env_info", lambda results: None)
    forbid(monkeypatch, "mc2_tasks.helper_models.model.HelperModel.loading")
    for name in ("needs", "dies_after", "story"):
        monkeypatch.setattr(Learner, name, getattr(Learner, name))
    monkeypatch.setattr(Learner, "sent", [])
    write_rows(Path("toy.jsonl"), ROWS)


@pytest.fixture
def compare(capsys):
    def run(command, status=0):
        assert main(["compare", "-o", "out", "--tokenizer", SMALL_LM, *command.split()]) == status
        printed = capsys.readouterr()
        assert all(len(line) <= 100 for line in printed.out.splitlines())
        return " ".join((printed.err if status else printed.out).split())

    return run


def runs():
    return len(list(Path("out").glob("*/results_*.json")))


def test_from_one_file_to_a_verdict(compare):
    Learner.needs = 2
    printed = compare("toy.jsonl --model learner --methods random,cover --k 1,3,16 --seeds 1,2")
    promised = int(printed.split(" requests")[0].split()[-1])
    # Random has two seeds and cover none. Two choices are then tested, on each of two splits.
    assert "On the dev items: 18 runs" in printed
    assert len(Learner.sent) == len(set(Learner.sent))
    found = report(Path("out"))
    tested = [cell for cell in found["cells"] if "part=dev" not in cell["split"]]
    assert {cell["setting"] for cell in tested} == {"cover k=3", "cover k=16"}
    assert promised == 358  # of 18 runs of 20 items, two requests are repeats
    assert promised < len(Learner.sent) <= promised + sum(cell["items"] for cell in tested)
    assert "The cheapest setting that is not significantly worse is cover k=3" in printed
    assert "The choice on the test set" in printed
    assert "Against the random split" in printed
    ranking = max(found["setting_rankings"], key=lambda one: len(one["standings"]))
    by_name = {one["name"]: one for one in ranking["standings"]}
    assert by_name["cover k=1"]["rank"] > by_name["cover k=3"]["rank"] == 1
    assert by_name["random k=3"]["scores"]["toy/random part=dev"]["seeds"] == 2
    assert f" {by_name['cover k=16']['prompt_tokens']:.0f} " in printed
    assert "against demonstrations" in Path("out/report.html").read_text()


def test_a_dry_run_and_a_run_with_no_model_send_nothing(compare):
    assert "30 runs" in compare("toy.jsonl --model learner --dry-run")
    printed = compare("out/splits/toy/compound --k 4")
    table = printed.split("primitives tokens")[1]
    assert table.index("forecast k=4") < table.index("random k=4")
    assert (Learner.sent, runs()) == ([], 0)


def test_the_columns_of_a_file_may_have_any_names(compare):
    rows = ({"q": one.input, "input": "a schema", "code": one.target} for one in ROWS)
    write_jsonl(Path("wide.jsonl"), rows)
    columns = "--input_column q --target_column code --context_column input"
    compare(f"wide.jsonl --model learner --methods cover --k 1 --limit 1 --part dev {columns}")
    assert all(prompt.count("Context: a schema") == 2 for prompt in Learner.sent)
    assert len(Learner.sent) == 2


def test_it_resumes_but_not_with_the_replies_of_another_model(compare):
    command = "toy.jsonl --model learner --methods cover --k 2,3 --part dev"
    Learner.dies_after = 50
    compare(command, status=130)
    Learner.dies_after = None
    first = compare(command)
    assert len(Learner.sent) == 80 + 3  # three stored replies are asked for again, as a check
    assert compare(command) == first
    assert runs() == 4
    Learner.sent.clear()
    Learner.story, Learner.needs = "Twice.", 9
    assert "has 0.0% exact match" in compare(command)
    assert len(Learner.sent) == 80


def test_a_selector_in_a_file_and_too_few_items(compare):
    Path("my.py").write_text(MINE)
    write_rows(Path("train.jsonl"), ROWS[::2])
    write_rows(Path("test.jsonl"), ROWS[1::34])
    printed = compare(
        "custom --train train.jsonl --test test.jsonl --model learner --k 2 "
        "--methods my.py:first,cover"
    )
    assert "No two settings can be told apart" in printed
    assert "would take about" in printed
    assert "flatters its score" in printed
    how = [json.loads(path.read_text())["configs"] for path in Path("out").glob("*/results_*")]
    assert {name for configs in how for name in configs} == {"mc2_custom_first", "mc2_custom_cover"}


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("cogz", "cogz is no file, folder or split"),
        ("toy.jsonl --methods best", "'best' is not a method"),
        ("toy.jsonl --methods my.py:first", "no Python file my.py"),
        ("toy.jsonl --model_args pretrained=x", "needs --model"),
        ("toy.jsonl --model learner --methods cover --metric acc", "the runs have exact_match"),
    ],
)
def test_mistakes(command, message, compare):
    assert message in compare(command, status=2)
