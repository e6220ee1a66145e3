import pytest
from transformers import AutoTokenizer

from mc2_tasks.benchmarks import SPLITS
from mc2_tasks.pipeline.scorers import SYNTAXES
from mc2_tasks.scoring.answers import read_answer

# Between them, these hold every target of their benchmark that is at hand.
every_benchmark = pytest.mark.parametrize(
    "name", ["scan_length", "cogs", "cfq_mcd1", "geoquery_funql", "geoquery_sql", "ecommerce"]
)


def golds(name):
    return {row.target for row in (*SPLITS[name].pool().examples, *SPLITS[name].items())}


@every_benchmark
def test_every_gold_is_read_whole(name, shared):
    syntax = SYNTAXES[SPLITS[name].scorer]
    for gold in golds(name):
        assert [span[0] for span in syntax.spans(gold)] == [gold]
        assert read_answer(syntax, gold).well_formed, gold


@every_benchmark
@pytest.mark.parametrize("model", ["openai-community/gpt2", "HuggingFaceTB/SmolLM2-135M-Instruct"])
def test_max_gen_toks_fits_the_longest_gold(name, model, shared):
    # A token is at least a byte, so shorter golds cannot fail.
    limit = SPLITS[name].max_gen_toks
    replies = [f" {gold}\nInput:" for gold in golds(name) if len(gold.encode()) + 8 > limit]
    replies.append(" RIGHT JUMP" * 24 * (name == "scan_length"))  # SCAN's longest, written out
    assert max(map(len, AutoTokenizer.from_pretrained(model)(replies)["input_ids"])) <= limit
