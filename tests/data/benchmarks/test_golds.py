import pytest
from transformers import AutoTokenizer

from mc2_tasks.data.benchmarks import all_splits
from mc2_tasks.tasks.grading import find_scorer

pytestmark = pytest.mark.slow

# Between them, these hold every target of their benchmark that is at hand.
every_benchmark = pytest.mark.parametrize(
    "name",
    [
        "scan_length",
        "slog",
        "geoquery_tmcd1",
        "cogs",
        "cfq_mcd1",
        "geoquery_funql",
        "geoquery_sql",
        "ecommerce",
    ],
)


def golds(name):
    return {
        row.target
        for row in (*all_splits()[name].pool().examples, *all_splits()[name].test_examples())
    }


@every_benchmark
def test_every_gold_is_read_whole(name, real_data):
    scorer = find_scorer(all_splits()[name].benchmark.name)
    for gold in sorted(golds(name))[:: 10 if name in ("cfq_mcd1", "slog") else 1]:
        is_whole = [span[0] for span in scorer.syntax.spans(gold)] == [gold]
        assert is_whole  # with no gold in the message, since SLOG's must stay out of logs
    assert all(scorer.syntax.parse(gold.strip()) for gold in golds(name))


@every_benchmark
@pytest.mark.parametrize("model", ["openai-community/gpt2", "HuggingFaceTB/SmolLM2-135M-Instruct"])
def test_max_gen_toks_fits_the_longest_gold(name, model, real_data):
    # A token is at least a byte, so shorter golds cannot fail.
    limit = all_splits()[name].benchmark.answer_tokens
    replies = [f" {gold}\nInput:" for gold in golds(name) if len(gold.encode()) + 8 > limit]
    replies.append(" RIGHT JUMP" * 24 * (name == "scan_length"))  # SCAN's longest, written out
    assert max(map(len, AutoTokenizer.from_pretrained(model)(replies)["input_ids"])) <= limit
