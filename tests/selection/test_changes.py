"""After any changes, a selector chooses what a new one would, without indexing all again."""

import random
import tracemalloc
from dataclasses import dataclass

import bm25s
import numpy as np
import pytest

from mc2_tasks import Example, Selector
from mc2_tasks.core.pool import Pool
from mc2_tasks.selection.matchers.bm25 import Bm25Matcher
from tests.data.splitting.test_splits import application
from tests.support import SMALL_ENCODER, scan_rows

SETTINGS = [("forecast", {}), ("cover", {}), ("topk", {"matcher": "bm25"}), ("random", {})]


@dataclass(frozen=True)
class Owned(Example):
    tenant: int


def follow(rows, size, steps, method, **options):
    chance = random.Random(0)
    held, spare = rows[:size], rows[size:]
    selector = Selector(held, method, k=4, **options)
    for _ in range(steps):
        gone = chance.sample(held, min(chance.choice([0, 1, 1, 9]), len(held)))
        new = chance.sample(spare, chance.choice([0, 1, 1, 9]))
        new += [Owned(row.input, row.target, 1) for row in held[: chance.choice([0, 1])]]
        selector.remove(gone), selector.add(new)
        held = list(dict.fromkeys([*(row for row in held if row not in gone), *new]))
        queries = [row.input.upper() for row in (*new[:1], *gone[:1], *chance.sample(spare, 2))]
        fresh = Selector(held, method, k=4, **options)
        assert selector.select_many(queries) == fresh.select_many(queries)


@pytest.mark.parametrize(("method", "options"), SETTINGS)
@pytest.mark.parametrize("size", [2, 300])
def test_the_selections_are_a_new_selectors(size, method, options):
    follow(application("mtop_en"), size, 40, method, **options)


def test_also_where_only_the_rarer_features_are_read(monkeypatch):
    monkeypatch.setattr("mc2_tasks.selection.methods.features.SHORTLIST_POSTINGS", 60)
    monkeypatch.setattr("mc2_tasks.selection.methods.cover.SHORTLIST", 5)
    follow(application("mtop_en"), 300, 40, "forecast")


@pytest.mark.slow
def test_also_with_vectors():
    follow(scan_rows(100), 30, 5, "topk", embedding_model=SMALL_ENCODER)


@pytest.mark.parametrize("method", ["forecast", "cover", "topk"])
def test_only_the_new_example_is_read(method):
    rows, read = application("mtop_en"), []
    rule = lambda text: read.append(text) or text.split()  # noqa: E731
    selector = Selector(rows[1:], method, k=2, matcher="bm25", primitives=rule)
    selector.select("wake me up")
    read.clear()
    selector.add(rows[:1])
    assert rows[0] in selector.select(f"{rows[0].input} now").examples
    selector.remove(rows[:1])
    assert rows[0] not in selector.select(f"{rows[0].input} now").examples
    assert set(read) == {rows[0].input, f"{rows[0].input} now"}


def test_bm25_scores_are_those_of_bm25s():
    pool = Pool(application("mtop_en"))
    theirs = bm25s.BM25(method="lucene", k1=1.5, b=0.75)
    theirs.index(list(map(list, pool.primitives)), show_progress=False)
    for words, ours in zip(
        pool.primitives[:200], Bm25Matcher(pool)(pool.inputs[:200]), strict=True
    ):
        assert np.array_equal(ours.scores, theirs.get_scores(sorted(words)))


def test_memory_grows_only_in_step_with_the_tenants_of_one_example():
    def peak(tenants):
        rows = [Owned("jump twice", "JUMP JUMP", tenant) for tenant in range(tenants)]
        tracemalloc.start()
        selector = Selector(rows, "forecast", k=2)
        assert selector.select("jump", where=lambda row: row.tenant == 7).examples == [rows[7]]
        _, most = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        return most

    peak(10)  # which imports what is needed
    assert peak(8000) < 6 * peak(2000)
