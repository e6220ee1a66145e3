import csv
import random
from collections import Counter
from statistics import fmean

import pytest

from mc2_tasks import Example, split_examples
from mc2_tasks.core.errors import UserError
from mc2_tasks.core.hashing import digest
from mc2_tasks.data.splitting.measures import length_of, measure
from mc2_tasks.data.splitting.splits import CONTROL, KINDS, Recipe, Splitter
from mc2_tasks.data.targets.structure import analyse
from tests.data.splitting.rows import ROWS
from tests.scoring.test_calls import rows as rows_of
from tests.support import reference

pytestmark = pytest.mark.slow


def shaws_rows():
    with reference("geoquery_shaw.tsv").open(encoding="utf-8") as file:
        return list(csv.DictReader(file, delimiter="\t"))


@pytest.mark.parametrize(
    ("column", "published"),
    [("standard", 0.0274), ("template_1", 0.0747), ("length_1", 0.1703), ("tmcd_1", 0.1902)],
)
def test_divergences_are_those_of_shaw_et_al(column, published, real_data):
    rows = shaws_rows()
    examples = [Example(row["input"], row["target"]) for row in rows]
    analysed = list(zip(examples, analyse(examples).structures, strict=True))
    train, test = (
        [one for one, row in zip(analysed, rows, strict=True) if row[column] == part]
        for part in ("train", "test")
    )
    assert measure(train, test).compound_divergence == pytest.approx(published, abs=5e-5)


def application(name):
    if name == "geoquery":
        return [Example(row["input"], row["target"]) for row in shaws_rows()]
    columns = ("question", "query") if name == "spider_dev" else ("input", "target")
    return [Example(*map(row.get, columns)) for row in rows_of(name)]


@pytest.mark.parametrize(
    ("name", "least"), [("mtop_en", 0.3), ("geoquery", 0.19), ("spider_dev", 0.14)]
)
def test_the_compound_split_is_hard_for_its_compounds_alone(name, least):
    splitter = Splitter(application(name))
    structure = dict(zip(splitter.examples, splitter.analysis.structures, strict=True))
    easy, hard, control = (splitter.split(by, Recipe()) for by in ("random", "compound", CONTROL))

    def solved(split, kind, seen):
        """A solver that fails only on what it has seen under so many times."""
        known = Counter(part for row in split.train for part in getattr(structure[row], kind))
        return [all(known[p] >= seen for p in getattr(structure[row], kind)) for row in split.test]

    for seen in (5, 20):
        assert fmean(solved(hard, "atoms", seen)) == pytest.approx(
            fmean(solved(easy, "atoms", seen)), abs=0.03
        )
    assert hard.measures.with_rare_atom == pytest.approx(1 - fmean(solved(hard, "atoms", 5)))
    assert hard.measures.test_length == pytest.approx(easy.measures.test_length, rel=0.06)
    assert hard.measures.compound_divergence >= least
    assert (control.test, control.dev, len(control.train)) == (hard.test, [], len(hard.train))
    assert set(hard.dev) <= set(control.train) <= {*hard.train, *hard.dev}
    assert control.measures.with_rare_atom == pytest.approx(hard.measures.with_rare_atom, abs=0.01)
    gains = list(map(int.__sub__, solved(control, "compounds", 1), solved(hard, "compounds", 1)))
    assert (min(gains), fmean(gains) > 0.15) == (0, True)


def test_lists_of_calls_in_python_have_a_structure():
    assert analyse(application("workbench")).has_structure


@pytest.mark.parametrize("by", KINDS)
def test_what_holds_for_every_kind(by):
    odd = [Example("COUNT  big cars", "count(big(big(car)))"), Example("rare", "once(big(car))")]
    split = split_examples([*ROWS, *odd, *ROWS[:9]], by)
    parts = [split.train, split.dev, split.test]
    assert sum(map(len, parts)) == len(ROWS) + 2
    assert list(map(len, parts)) == pytest.approx([142, 20, 40], abs=2)
    inputs = [{one.input.lower() for one in part} for part in parts]
    assert sum(map(len, inputs)) == len(set().union(*inputs)) == len(ROWS) + 1
    assert by == "random" or odd[1] in split.train


def test_templates_stay_on_one_side():
    rows = [Example(f"{one.input} {n}", f"top({one.target}, {n})") for one in ROWS for n in (1, 2)]
    split = split_examples(rows, "template")
    sides = [{one.target[:-3] for one in part} for part in (split.train, split.dev, split.test)]
    assert sum(map(len, sides)) == len(ROWS)


def test_the_longest_targets_are_tested():
    split = split_examples(ROWS[::3] + ROWS[:10], "length")
    lengths = [[length_of(one.target) for one in part] for part in (split.train, split.test)]
    assert min(lengths[0]) < max(lengths[0]) <= min(lengths[1])


def test_a_lower_divergence_can_be_asked_for():
    easy, middling, hard = (
        split_examples(application("mtop_en"), by, divergence=aim).measures.compound_divergence
        for by, aim in [("random", None), ("compound", 0.2), ("compound", None)]
    )
    assert easy < 0.12 and hard > 0.3  # noqa: PT018
    assert middling == pytest.approx(0.2, abs=0.03)


def test_the_result_depends_on_the_seed_and_the_rows_alone():
    def tested(rows, seed):
        return digest(
            [[one.input for one in split_examples(rows, by, seed=seed).test] for by in KINDS]
        )[:12]

    shuffled = random.Random(0).sample(ROWS, len(ROWS))
    assert tested(shuffled, 1) == "4f1a0dd4224d" != tested(ROWS, 2)


@pytest.mark.parametrize(
    ("rows", "keywords", "message"),
    [
        (ROWS, {"by": "hard"}, "not a kind of split"),
        (ROWS, {"test_share": 20}, "must be below 1"),
        (ROWS, {"test_share": float("nan")}, "must be above 0"),
        (ROWS, {"divergence": 40}, "at most 1"),
        (ROWS[:1], {}, "needs 2 to 250,000"),
        ([Example(f"q{n}", ["good", "very bad"][n % 2]) for n in range(50)], {}, "class labels"),
        ([Example(f"q{n}", f"f{n}(all)") for n in range(50)], {}, "none can be held out"),
    ],
)
def test_what_cannot_be_split(rows, keywords, message):
    with pytest.raises(UserError, match=message):
        split_examples(rows, **keywords)
