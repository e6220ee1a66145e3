"""What a method promises, by its declaration, over random pools, queries, trees and rules."""

import itertools
import random
from unittest import mock

import numpy as np
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from mc2_tasks import Example, Selector
from mc2_tasks.selection.methods import METHODS
from mc2_tasks.selection.similarity import TokenMatches

sentences = st.lists(st.sampled_from("pqrstuvw"), min_size=1, max_size=7).map(" ".join)
pools = st.lists(st.builds(Example, sentences, st.sampled_from("XY")), max_size=30, unique=True)
rules = st.fixed_dictionaries(
    {
        "visit": st.sampled_from(["bfs", "dfs"]),
        "degree": st.sampled_from(["spread", "root"]),
        "coverage": st.sampled_from(["always", "if_needed"]),
        "diversity": st.booleans(),
        "num_fewshot": st.integers(1, 3),
        "matcher": st.sampled_from(["bm25", "arbitrary"]),
        "k": st.none() | st.integers(1, 5),
        "seed": st.integers(0, 9),
    }
)


def random_tree(primitives, chance):
    if len(primitives) == 1:
        return primitives[0]
    places = range(1, len(primitives))
    cuts = [0, *sorted(chance.sample(places, chance.randint(1, len(places)))), len(primitives)]
    return [random_tree(primitives[a:b], chance) for a, b in itertools.pairwise(cuts)]


def arbitrary(inputs):
    """Similarities with many ties."""
    return lambda text: [random.Random(f"{text}|{row}").randrange(3) for row in inputs]


class WordMatcher:
    """Stands in for a model's token vectors: a word matches itself alone."""

    model = None

    def __init__(self, pool, _options):
        self.inputs, self.release = pool.inputs, lambda: None

    def on(self, pool):
        return type(self)(pool, None)

    def __call__(self, texts):
        for text in texts:
            scores = np.array(
                [[word in one.split() for one in self.inputs] for word in text.split()], float
            )
            yield TokenMatches(scores, lambda positions, scores=scores: scores[:, positions], 0.1)


def selector(pool, method, rules):
    def chunker(text, primitives):
        return random_tree(primitives, random.Random(f"{len(pool)}{text}"))

    matcher = arbitrary if rules["matcher"] == "arbitrary" else "bm25"
    with mock.patch("mc2_tasks.selection.strategy.TokenMatcher", WordMatcher):
        return Selector(pool, method, chunker=chunker, **{**rules, "matcher": matcher})


# Shrinking would take most of the time of the tests that expect a failure.
unshrunk = settings(phases=[Phase.generate], max_examples=40)


@unshrunk
@given(pool=pools, query=sentences, rules=rules, query_in_pool=st.booleans())
def distinct_examples_fill_the_budget(method, pool, query, rules, query_in_pool):
    pool = [*pool, Example(query, "Z")] if query_in_pool else pool
    eligible = {row for row in pool if row.input != query}

    shown = selector(pool, method, rules).select(query).examples

    assert set(shown) <= eligible
    k = rules["k"] if METHODS[method].takes_k else None
    budget = k or rules["num_fewshot"] * len(query.split())
    assert len(shown) == len(set(shown)) == min(budget, len(eligible))
    if METHODS[method].covers and not k:
        coverable = set(query.split()) & {word for row in eligible for word in row.input.split()}
        assert coverable <= {word for row in shown for word in row.input.split()}


@unshrunk
@given(pool=pools, query=sentences, rules=rules, others=rules, chance=st.randoms())
def only_what_is_declared_makes_a_difference(method, pool, query, rules, others, chance):
    def inputs_shown(examples, rules):
        return [one.input for one in selector(examples, method, rules).select(query).examples]

    declared = METHODS[method]
    changed = chance.sample(pool, len(pool))
    if not declared.reads_targets:
        changed = [Example(one.input, str(number)) for number, one in enumerate(changed)]
    kept = {
        "num_fewshot",
        *["k"] * declared.takes_k,
        *declared.options,
        *["seed"] * declared.seeded,
    }
    others |= {name: value for name, value in rules.items() if name in kept}
    assert inputs_shown(pool, rules) == inputs_shown(changed, others)


@unshrunk
@given(pool=pools, queries=st.lists(sentences, max_size=4), rules=rules)
def other_queries_make_no_difference(method, pool, queries, rules):
    one_by_one = [selector(pool, method, rules).select(query) for query in queries]
    assert selector(pool, method, rules).select_many(queries) == one_by_one


CHECKS = [
    distinct_examples_fill_the_budget,
    only_what_is_declared_makes_a_difference,
    other_queries_make_no_difference,
]
