import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path
from unittest import mock

import pytest
from lm_eval.api.registry import register_model
from sqlitedict import SqliteDict

from mc2_tasks.cli import main
from mc2_tasks.core.options import parse_options
from mc2_tasks.experiments.compare.grid import Dataset, Grid, find_settings
from tests.data.splitting.rows import ROWS
from tests.lm import ScriptedModel
from tests.released.pins import V3
from tests.report.runs import report
from tests.servers import api
from tests.support import ROOT, SMALL_LM, forbid, read_jsonl, write_jsonl, write_rows

pytestmark = pytest.mark.slow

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
    dotted = ()  # the numbers of the requests whose replies gain a space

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
        reply += " " * (len(Learner.sent) in Learner.dotted)
        self.cache_hook.add_partial("generate_until", request.args, reply)
        return reply


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("lm_eval.evaluator.add_env_info", lambda results: None)
    monkeypatch.setattr("mc2_tasks.data.splitting.search.EFFORT", 1)  # any split will do here
    forbid(monkeypatch, "mc2_tasks.selection.models.model.HelperModel.loading")
    for name in ("needs", "dies_after", "story", "dotted"):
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


def query_of(prompt):
    return prompt.rpartition("Input: ")[2].partition("\n")[0]


def inputs_of(part):
    return {row["input"] for path in Path().rglob(f"{part}.jsonl") for row in read_jsonl(path)}


def stored_replies():
    count = 0
    for path in Path("out").glob(".replies-*.db"):
        with SqliteDict(path, flag="r") as store:
            count += len(set(store) - {"format"})
    return count


def test_from_one_file_to_a_verdict(compare, caplog):
    Learner.needs = 2
    grid = "--methods random,cover --k 1,3,16 --seeds 1,2"
    printed = compare(f"toy.jsonl --model learner {grid} --margin 0.2")
    promised = int(printed.split(" requests")[0].split()[-1])
    # Random has two seeds and cover none. Two choices are then tested, on each of two splits.
    assert "On the dev items: 18 runs" in printed
    assert "run 18 of 18: cover k=16 on compound" in caplog.text
    assert len(Learner.sent) == len(set(Learner.sent))
    found = report(Path("out"))
    tested = [cell for cell in found["cells"] if "part=dev" not in cell["split"]]
    assert {cell["setting"] for cell in tested} == {"cover k=3", "cover k=16"}
    on_dev = {prompt for prompt in Learner.sent if query_of(prompt) not in inputs_of("test")}
    assert len(on_dev) == promised
    assert set(map(query_of, on_dev)) == inputs_of("dev") - inputs_of("test") != inputs_of("dev")
    assert promised < len(Learner.sent) <= promised + sum(cell["items"] for cell in tested)
    assert "Use cover k=3, with" in printed
    assert "The choice on the test set" in printed
    assert "What new combinations cost" in printed
    ranking = max(found["setting_rankings"], key=lambda one: len(one["standings"]))
    by_name = {one["name"]: one for one in ranking["standings"]}
    assert by_name["cover k=1"]["rank"] > by_name["cover k=3"]["rank"] == 1
    assert by_name["random k=3"]["scores"]["toy/random part=dev"]["seeds"] == 2
    assert f" {by_name['cover k=16']['prompt_tokens']:.0f} " in printed
    assert "against demonstrations" in Path("out/report.html").read_text()


def test_a_dry_run_and_a_run_with_no_model_send_nothing(compare):
    assert "32 runs" in compare("toy.jsonl --model learner --dry-run")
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
    main(["split", "toy.jsonl", "-o", "s", "--by", "random,length"])
    command = "s --model learner --methods cover --k 2,3 --part test --limit 20"
    Learner.dies_after = 50
    compare(command, status=130)
    Learner.dies_after = None
    first = compare(command)
    distinct = len(set(Learner.sent))  # under 80, since the two splits share some prompts
    assert len(Learner.sent) == distinct + 3 > 60  # three are asked for again as a check
    assert compare(command) == first
    assert runs() == 4
    Learner.sent.clear()
    Learner.story, Learner.needs = "Twice.", 9
    assert "has 0.0% exact match" in compare(command)
    assert len(Learner.sent) == distinct


def test_a_selector_in_a_file_and_too_few_items(compare):
    Path("my.py").write_text(MINE)
    write_rows(Path("train.jsonl"), ROWS[::2])
    write_rows(Path("test.jsonl"), ROWS[1::34])
    printed = compare(
        "custom --train train.jsonl --test test.jsonl --model learner --k 2 "
        "--methods my.py:first,cover --part test"
    )
    assert "No two settings can be told apart" in printed
    assert printed.count("would take about") == 1
    assert "flatters its score" in printed
    how = [json.loads(path.read_text())["configs"] for path in Path("out").glob("*/results_*")]
    assert {name for configs in how for name in configs} == {"mc2_custom_first", "mc2_custom_cover"}


SIXTY = "toy.jsonl --model learner --methods cover --k 2 --part test --limit 30"


@pytest.mark.parametrize("doubt", [{"dotted": [2]}, {"story": "Once upon a time."}])
def test_replies_in_doubt_are_set_aside_and_same_model_uses_them(doubt, compare, caplog):
    first, stored = compare(SIXTY), stored_replies()
    Learner.sent.clear()
    for name, value in {**doubt, "dies_after": 5}.items():
        setattr(Learner, name, value)
    compare(SIXTY, status=130)
    assert "They are kept, but not used" in caplog.text
    assert stored_replies() == stored + 5
    assert compare(f"{SIXTY} --same-model") == first
    assert len(Learner.sent) == 5


def test_replies_that_a_released_compare_stored_are_reused(compare):
    shutil.copytree(V3 / "compare", "out")
    compare(f"{V3}/split --model learner --methods cover --k 2 --part test")
    assert (len(Learner.sent), stored_replies()) == (3, 4)


@pytest.mark.parametrize("content", [None, ""])
@pytest.mark.parametrize("last_failure", [1000, 8])
def test_a_failing_servers_empty_replies_are_neither_scored_nor_kept(
    content, last_failure, compare
):
    failing = set(range(6, last_failure))

    def amend(body, answer):
        answer["choices"][0]["message"]["content"] += " " if "Input" in str(body) else "Once."
        if len(bodies) in failing:
            answer["choices"][0]["message"]["content"] = content

    with api(amend=amend) as (address, bodies):
        command = (
            "scan_length --methods random --k 1 --seeds 1 --part test --limit 10 "
            "--apply_chat_template --model local-chat-completions "
            f"--model_args model=m,base_url={address}/chat/completions"
        )
        if last_failure == 1000:
            assert "6 of 10 replies are empty" in compare(command, status=2)
            assert (runs(), stored_replies()) == (0, 4)
            failing.clear()
        assert "has 100.0% exact match" in compare(command)


def test_no_key_reaches_a_file(compare):
    for deployment in "ab":
        compare(
            f"{SIXTY} --limit 2 --gen_kwargs api_key=hush1 --model_args api_key=hush2,"
            f"base_url=https://me:hush3@host/{deployment * 30}/v1?key=hush4"
        )
    written = [path for path in Path("out").rglob("*") if path.is_file()]
    assert not [path for path in written if re.search(rb"hush|a{30}", path.read_bytes())]
    assert len(report(Path("out"))["cells"]) == 6


def test_a_users_page_and_edited_splits_stay(compare):
    compare(f"{SIXTY} --limit 2")
    assert "The page: out/report.html" in compare(f"{SIXTY} --limit 3")
    Path("out/report.html").write_text("mine")
    assert "The page: out/report-2.html" in compare(f"{SIXTY} --limit 2")
    edited = Path("out/splits/toy/random/test.jsonl")
    edited.write_text("mine")
    assert "has been changed since" in compare(f"{SIXTY} --dry-run", status=2)
    assert Path("out/report.html").read_text() == edited.read_text() == "mine"


@pytest.mark.parametrize(
    ("splits", "options", "dev_items"),
    [
        (["scan_mcd2"], {}, 45),
        (["scan_mcd2"], {"test_size": 1020}, 25),
        (["scan_mcd2"], {"test_size": "all"}, 1000),
        (["geoquery_tmcd1", "geoquery_tmcd2"], {}, None),
    ],
)
def test_no_setting_is_chosen_on_test_rows(splits, options, dev_items, real_data):
    grid = Grid(parse_options(options), [1], None, False, SMALL_LM)
    dev, test = (
        list(grid.trials(find_settings(["random"], [1]), list(map(Dataset, splits)), part))
        for part in ("dev", "test")
    )
    chosen_on, tested = (
        {one.item.example.input for trial in trials for one in trial.prompted}
        for trials in (dev, test)
    )
    assert chosen_on
    assert not chosen_on & tested
    if dev_items:
        assert len(chosen_on) == dev_items
        assert not chosen_on & set(dev[0].plan.source.data.pool.inputs)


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


def test_a_setting_that_does_not_fit_is_refused_before_any_request(compare):
    with api() as (address, bodies):
        model = f"model={SMALL_LM},tokenizer_backend=huggingface,base_url={address}/completions"
        grid = "scan_length --methods random --k 1,90 --seeds 1 --limit 3"
        message = compare(f"{grid} --model local-completions --model_args {model}", status=2)
    assert "do not fit the context" in message
    assert bodies == []


def test_it_resumes_a_backend_that_reports_replies_under_other_settings(compare, monkeypatch):
    """As vLLM does, and only once its whole batch is done."""

    def generate_until(self, requests):
        hook, self.cache_hook = self.cache_hook, mock.Mock()
        replies, self.cache_hook = list(map(self._answer, requests)), hook
        for request, reply in zip(requests, replies, strict=True):
            hook.add_partial("generate_until", (request.args[0], {"max_gen_toks": 1}), reply)
        return replies

    monkeypatch.setattr(Learner, "generate_until", generate_until)
    monkeypatch.setattr(Learner, "modify_gen_kwargs", None, raising=False)
    monkeypatch.setattr("mc2_tasks.harness.run.resuming.BETWEEN_SAVES", 4)
    command = "toy.jsonl --model learner --methods forecast --k 2 --limit 10 --part test"
    Learner.dies_after = 9
    compare(command, 130)
    saved, Learner.dies_after, Learner.sent = Learner.sent[:8], None, []
    compare(f"{command} --same-model")
    assert Learner.sent
    assert not set(saved) & set(Learner.sent)


def test_two_ranks_share_the_items_and_one_writes():
    command = [sys.executable, "-m", "tests.experiments.ranked_compare", "compare", "-o=out"]
    command += ["scan_add_jump", "--model=rank", "--methods=random", "--k=1,2", "--seeds=1"]
    command += ["--limit=5", f"--tokenizer={SMALL_LM}"]
    started = [
        subprocess.Popen(
            command,
            env=os.environ | {"RANK": rank, "LOCAL_RANK": rank, "PYTHONPATH": str(ROOT)},
            stdout=subprocess.PIPE,
            text=True,
        )
        for rank in "01"
    ]
    try:
        first, second = (process.communicate(timeout=200)[0] for process in started)
    finally:
        for process in started:
            process.kill()
    assert [process.returncode for process in started] == [0, 0]
    assert ("The choice on the test set" in first, "setting" in second) == (True, False)
    asked = [set(Path(f"asked{rank}").read_text().split()) for rank in "01"]
    assert ([len(ids) for ids in asked], asked[0] & asked[1]) == ([6, 4], set())
    assert all(cell["exact_match"] == 1 for cell in report(Path("out"))["cells"])
