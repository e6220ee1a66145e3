"""What `cover` adds to the contract that all methods keep."""

import numpy as np
from hypothesis import given

from mc2_tasks import Example, Selector
from mc2_tasks.core.pool import Pool
from mc2_tasks.selection.methods import cover
from mc2_tasks.selection.methods.features import FeatureIndex
from tests.selection.contract import pools, sentences

NOUNS, VERBS = ["cat", "dog", "fox", "hen", "pig"], ["saw", "fed", "met", "hid"]
ACTIVE = [f"the {a} {verb} the {b}" for a in NOUNS for verb in VERBS for b in NOUNS if a != b]


def shown(inputs, query):
    pool = [Example(text, "") for text in inputs]
    return [row.input for row in Selector(pool, "cover").select(query).examples]


def test_a_new_phrase_beats_a_second_copy_and_the_best_row_comes_last():
    rows = shown(["p q r x", "p q r y", "p q r z", "p q r w", "r s", "s z z"], "p q r s")
    assert rows[-1].startswith("p q r")
    assert rows[-2] == "r s"


def test_a_word_seen_only_alone_takes_the_class_that_its_place_calls_for():
    passive = [f"the {noun} was {verb}" for noun in NOUNS for verb in VERBS]
    pool = Pool(Example(text, "") for text in (*ACTIVE, *passive, "owl"))
    wanted, _ = FeatureIndex(pool).features_of("the owl saw the yak")
    same_shape = wanted.postings.holders(wanted.features[-1])  # the whole input comes last
    assert sorted(pool.inputs[at] for at in same_shape) == sorted(ACTIVE)


@given(pool=pools.filter(bool), query=sentences)
def test_the_index_lists_the_rows_that_a_plain_search_finds(pool, query):
    def ngrams(text):
        words = ["^", *text.split(), "^"]
        return {tuple(words[at : at + n]) for n in (1, 2, 3) for at in range(len(words) - n + 1)}

    inputs = (pool := Pool(pool)).inputs
    expected = [[r for r, text in enumerate(inputs) if g in ngrams(text)] for g in ngrams(query)]
    expected = sorted(filter(None, expected))
    wanted, _ = FeatureIndex(pool).features_of(query)
    runs_of_words = wanted.features[: len(expected)]  # they come first
    assert sorted(wanted.postings.holders(one).tolist() for one in runs_of_words) == expected
    has = wanted.postings.membership(np.arange(len(pool)), runs_of_words)
    assert sorted(np.flatnonzero(column).tolist() for column in has.T) == expected


def test_a_primitive_outside_the_shortlist_is_still_covered(monkeypatch):
    monkeypatch.setattr(cover, "SHORTLIST", 1)
    monkeypatch.setattr("mc2_tasks.selection.methods.features.SHORTLIST_POSTINGS", 0)
    rare = ["a very long row that has an owl in it", "another with a yak"]
    rows = shown([*ACTIVE, *rare], "owl saw yak")
    assert len(set(rows)) == 3
    assert set(rare) < set(rows)
