import base64
import re
import zlib

import pytest
from rapidfuzz import process

from mc2_tasks import is_correct
from mc2_tasks.cli import main
from mc2_tasks.core.errors import UserError
from mc2_tasks.core.hashing import digest
from mc2_tasks.core.options import parse_options
from mc2_tasks.data.benchmarks.fresh import INSTRUCTION, SYMBOLS
from mc2_tasks.data.fresh.grammar import Pair
from mc2_tasks.data.fresh.search import answers
from mc2_tasks.tasks.catalogue import Catalogue, load_plans
from studies.shuffled import shuffled
from tests.lm import ScriptedModel, evaluate, metric, prompts, signature
from tests.report.runs import record, record_bits, report
from tests.support import read_jsonl, write_jsonl

pytestmark = pytest.mark.slow


def texts(task, **options):
    (plan,) = load_plans(Catalogue(parse_options(options)), [task])
    return [(one.prompt, one.item.example.target) for one in plan.prompts(plan.items)]


def read(prompt):
    *shown, (query, _) = re.findall(r"Input: (.*)\nOutput: ?(.*)", prompt)
    return dict(shown), query


def solve(prompt):
    shown, query = read(prompt)
    pairs = [
        Pair(tuple(text.split()), "".join(str(SYMBOLS.index(one)) for one in output.split()))
        for text, output in shown.items()
    ]
    return " ".join(SYMBOLS[int(one)] for one in next(answers(pairs, tuple(query.split()))))


def copy_the_nearest(prompt):
    shown, query = read(prompt)
    return shown[process.extractOne(query, list(shown))[0]]


@pytest.mark.parametrize("level", [1, 2, 3, 4, 5, 6])
def test_a_solver_scores_all_and_copying_none(level):
    items = texts(f"mc2_fresh_{level}")
    assert len(items) == 200
    assert not any(is_correct("fresh", copy_the_nearest(prompt), gold) for prompt, gold in items)
    assert level > 4 or all(is_correct("fresh", solve(prompt), gold) for prompt, gold in items)


def test_the_control_moves_every_output_to_another_demonstration():
    (plan,) = load_plans(Catalogue(parse_options({})), ["mc2_fresh_1"])
    for item in plan.items:
        true, false = item.demonstrations, shuffled(item).demonstrations
        assert [one.input for one in false] == [one.input for one in true]
        outputs = sorted(one.target for one in true)
        assert sorted(one.target for one in false) == outputs
        if len(set(outputs)) == len(outputs):
            assert not set(true) & set(false)


def test_the_items_never_change():
    """A change here is a change of prompts, which needs a new task version."""
    assert digest([texts(f"mc2_fresh_{level}") for level in range(1, 7)])[:12] == "26a7a1043cac"


def test_an_item_depends_on_its_level_number_and_seed_alone():
    usual, more = texts("mc2_fresh_1"), texts("mc2_fresh_1", test_size=210)
    assert (more[:200], len(more)) == (usual, 210)
    for other in ({"fresh_seed": 7}, {"part": "dev"}):
        assert not set(texts("mc2_fresh_1", **other)) & set(usual)


def test_through_lm_eval():
    options = {"fresh_seed": 5, "test_size": 3}
    results = evaluate("mc2_fresh", options)
    assert metric(results, "mc2_fresh") == 1
    assert list(prompts(results, "mc2_fresh_2").values()) == [
        prompt for prompt, _ in texts("mc2_fresh_2", **options)
    ]
    assert prompts(results, "mc2_fresh_2")[0].startswith(INSTRUCTION)
    assert "fresh_seed:scrypt-caea6e86050e" in signature(results, "mc2_fresh_2")["tested"]
    assert signature(results, "mc2_fresh_2")["how"] == "method:given|shots:1"
    checks = [results["samples"][f"mc2_fresh_{level}"][0]["doc"]["case"] for level in (4, 5)]
    assert checks == ["proved", "two-change check"]


def test_a_chat_model_and_a_likelihood():
    chatty = ScriptedModel(lambda doc: f"So `dax` is a name.\n\n**Answer:** ({doc['target']}) * 1")
    results = evaluate("mc2_fresh_1", model=chatty, limit=2, apply_chat_template=True)
    assert metric(results, "mc2_fresh_1") == 1
    assert chatty.requests[0].args[0].count('"assistant"') == 4
    model = ScriptedModel(bits=lambda doc: 2)
    results = evaluate("mc2_fresh_1", {"mode": "likelihood"}, model, limit=2)
    assert results["results"]["mc2_fresh_1"]["gold_bits_per_byte,none"] == pytest.approx(2)
    with pytest.raises(UserError, match="bring their own demonstrations"):
        evaluate("mc2_fresh_1", limit=1, num_fewshot=2)


def test_a_repetition_may_be_written_short():
    assert is_correct("fresh", "(RED BLUE) * 2 TAN", "RED BLUE RED BLUE TAN")
    assert not is_correct("fresh", "RED BLUE RED BLUE TAN PURPLE", "RED BLUE RED BLUE TAN")


PRIVATE = 4815162342108


def everything_in(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    return "".join(path.read_text(errors="ignore") for path in files)


def test_no_result_or_report_holds_a_private_seed(tmp_path, capsys):
    for level in (1, 2):
        record(tmp_path, f"mc2_fresh_{level}", 1, options={"fresh_seed": PRIVATE, "test_size": 2})
    forms = ("markdown", "latex", "csv", "html")
    report(tmp_path, "--all", *(f"--{form}={tmp_path}/report.{form}" for form in forms))
    assert str(PRIVATE) not in everything_in(tmp_path) + capsys.readouterr().out


@pytest.mark.parametrize(
    ("task", "options", "by_default"),
    [("mc2_fresh_1", {}, True), ("mc2_fresh_1", {"fresh_seed": 5}, False), ("mc2_slog", {}, False)],
)
def test_the_page_holds_only_items_that_may_be_public(task, options, by_default, tmp_path, request):
    if task == "mc2_slog":
        request.getfixturevalue("real_data")
    record(tmp_path, task, 0, options={"test_size": 2, **options}, num_fewshot=0)
    docs = [sample["doc"] for sample in read_jsonl(next(tmp_path.rglob("samples_*")))]

    def holds_items(*flags):
        report(tmp_path, f"--html={tmp_path}/page.html", *flags)
        page = (tmp_path / "page.html").read_text()
        blocks = re.findall(r'id="block\d+">([^<]*)', page)
        page += "".join(zlib.decompress(base64.b64decode(block)).decode() for block in blocks)
        return any(doc[field] in page for doc in docs for field in ("input", "target"))

    found = [holds_items(), holds_items("--items=all"), holds_items("--items=none")]
    assert found == [by_default, True, False]


def test_a_batch_with_a_private_seed_needs_the_seed_that_no_file_holds(tmp_path, capsys):
    flags = [f"--fresh_seed={PRIVATE}", "--test_size=201", "--openai-batch=m", f"-o={tmp_path}"]
    assert main(["select", "mc2_fresh_1", *flags]) == 0
    selected = read_jsonl(tmp_path / "mc2_fresh_1.jsonl")
    assert selected[0]["check"] == "proved"
    lines = [
        {
            "custom_id": request["custom_id"],
            "response": {"body": {"choices": [{"message": {"content": solve(line["prompt"])}}]}},
        }
        for request, line in zip(read_jsonl(tmp_path / "openai_batch.jsonl"), selected, strict=True)
    ]
    output = write_jsonl(tmp_path / "output.jsonl", lines)
    score = ["score", "mc2_fresh_1", output, f"-o={tmp_path}", "--model=m"]
    assert main(score) == main([*score, "--fresh_seed=9"]) == 2
    assert capsys.readouterr().err.count("Give the same --fresh_seed") == 2
    assert main([*score, f"--fresh_seed={PRIVATE}"]) == 0
    assert str(PRIVATE) not in everything_in(tmp_path)
    (cell,) = report(tmp_path)["cells"]
    assert (cell["items"], cell["exact_match"]) == (201, 1)


def test_explain(capsys):
    prompt, gold = texts("mc2_fresh_2")[3]
    assert main(["explain", "mc2_fresh_2", "3"]) == 0
    printed = capsys.readouterr().out
    assert f"  {read(prompt)[1]} = {gold}  (by " in printed
    assert printed.endswith(f"proved\n\n{prompt}\n")
    assert main(["explain", "mc2_fresh_2", "jump twice"]) == 2


def test_the_report_gives_the_curve_and_the_highest_level(tmp_path, capsys):
    for level, right in [(1, 20), (2, 10), (3, 9)]:
        record(tmp_path, f"mc2_fresh_{level}", right, "large")
    record_bits(tmp_path, "mc2_fresh_1", [1] * 20, model="small")
    found = report(tmp_path, f"--plots={tmp_path}")
    assert [(one["model"], one["level"]) for one in found["reaches"]] == [
        ("large", 2),
        ("small", None),
    ]
    assert "The highest level with half of the items right" in capsys.readouterr().out
    assert (tmp_path / "exact_match_against_level.svg").exists()
