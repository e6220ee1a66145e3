import gzip
import json
import re

from mc2_tasks.data.benchmarks import all_splits, cogs
from tests.support import reference

COGS = all_splits()["cogs"]


def test_training_targets_equal_an_et_als(real_data):
    with gzip.open(reference("cogs_train_an2023.jsonl.gz")) as file:
        theirs = [json.loads(line)["output"].lower() for line in file]
    assert len(theirs) == 24_155
    spaced_as_ours = [t.replace("( ", "(").replace(" )", ")").replace(" ,", ",") for t in theirs]
    assert [row.target for row in COGS.parts.train()] == spaced_as_ours


def test_table_2(real_data):
    targets = {row.input: row.target for row in (*COGS.pool().examples, *COGS.test_examples())}
    assert (
        targets["Olivia believed that a donut was drawn by a girl."]
        == "believe (olivia, none, none) ccomp draw (girl, donut, none)"
    )


def test_modifiers_nest_to_the_right_also_on_a_subject():
    logical_form = (
        "* jar ( x _ 4 ) ; ant ( x _ 1 ) AND ant . nmod . in ( x _ 1 , x _ 4 ) AND "
        "jar . nmod . on ( x _ 4 , x _ 7 ) AND log ( x _ 7 ) AND hum . agent ( x _ 8 , x _ 1 )"
    )
    assert cogs.convert(logical_form) == "hum (in (ant, on (jar, log)), none, none)"


def test_no_word_of_a_test_items_logical_form_is_lost(real_data):
    lines = (real_data / "cogs/gen.tsv").read_text().splitlines()
    notation = {"x", "and", "nmod", "none", *cogs.ROLES}
    for line, row in zip(lines, COGS.parts.test(), strict=True):
        words = set(re.findall("[a-z]+", line.split("\t")[1].lower()))
        assert set(re.findall("[a-z]+", row.target)) - notation == words - notation


def test_uncovered_primitives(real_data):
    pool = COGS.pool()
    words = [word for item in COGS.test_examples() for word in set(pool.primitives_of(item.input))]
    lacking = [word for word in words if not len(pool.covering(word))]
    assert (len(lacking), set(lacking)) == (22, {"monastery", "gardner"})
