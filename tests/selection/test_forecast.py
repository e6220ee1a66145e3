import re
import shutil

from threadpoolctl import threadpool_limits

from mc2_tasks import Example, Selector
from mc2_tasks.cli import main
from tests.lm import evaluate, prompts
from tests.support import read_jsonl, scan_rows, write_jsonl

TASK = "mc2_custom_forecast"


def test_it_finds_a_target_whose_input_is_unlike_the_query():
    pool = [Example(f"how tall is {name}", "answer(height(peak))") for name in "pqr"]
    pool += [Example(f"who is {n}", f"name{n}") for n in range(30)]
    pool.append(paraphrase := Example("summit elevation", "answer(height(peak))"))
    chosen = {
        method: Selector(pool, method, k=4).select("how tall is v").examples
        for method in ("cover", "forecast")
    }
    assert [paraphrase in examples for examples in chosen.values()] == [False, True]


def test_it_reads_the_pools_targets_and_never_the_querys(own_data, tmp_path):
    def shown(part=None):
        options = dict(own_data)
        if part:  # each row gets its neighbour's target
            rows = read_jsonl(options[part])
            moved = [one | {"target": rows[at - 1]["target"]} for at, one in enumerate(rows)]
            options[part] = write_jsonl(tmp_path / "moved.jsonl", moved)
        shutil.rmtree(tmp_path / "cache", ignore_errors=True)
        return [
            text.split("\nOutput")[0]
            for p in prompts(evaluate(TASK, options), TASK).values()
            for text in p.split("\n\n")
        ]

    assert shown("test") == shown() != shown("train")


def test_the_number_of_threads_makes_no_difference():
    pool, queries = scan_rows(1000), [one.input for one in scan_rows(1020)[1000:]]
    selections = []
    for threads in (1, 2):
        with threadpool_limits(threads):
            selections.append(Selector(pool, "forecast").select_many(queries))
    assert selections[0] == selections[1]


def test_explain_shows_what_each_example_teaches(capsys):
    for _ in ("cold", "from the cache"):
        main(["explain", "mc2_scan_add_jump_forecast", "walk left twice and look", "--k=2"])
        drawing = capsys.readouterr().out.partition("\n\n")[0]
        assert re.search(r"#\d .*\n +teaches .*LEFT WALK.*\(\d+%\)", drawing)
