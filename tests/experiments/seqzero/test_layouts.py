import pytest

from mc2_tasks.data.benchmarks import all_splits
from mc2_tasks.experiments.seqzero.ecommerce import CONDITIONS
from mc2_tasks.experiments.seqzero.formats import BENCHMARKS, FORMATS

SEARCH = "select * from asins where matchingalgorithm"
NESTED = (
    "SELECT CITYalias0.AREA FROM CITY AS CITYalias0 GROUP BY CITYalias0.AREA HAVING COUNT( 1 ) "
    '> ( SELECT CITYalias1.AREA FROM CITY AS CITYalias1 WHERE CITYalias1.NAME = "st. lake from" ) '
    "ORDER BY COUNT( 1 ) DESC LIMIT 1 ;"
)


@pytest.mark.parametrize("name", BENCHMARKS)
def test_splitting_and_joining_gives_back_every_gold(name, real_data):
    parts = all_splits()[name].parts
    golds = {row.target for read in (parts.train, parts.dev, parts.test) for row in read()}
    for form in FORMATS.values():
        for layout in (form.sequenced[name], form.whole[name]):
            for gold in golds:
                assert len(slots := layout.split(gold)) == len(layout.slots)
                assert layout.join(slots) == gold


def test_subqueries_having_and_limit_stay_in_their_clauses():
    layout = FORMATS[2].sequenced["geoquery_sql"]
    assert layout.split(NESTED) == [
        "city",
        "city . area",
        "none",
        "city . area having count( 1 ) > "
        '( select city1 . area from city1 where city1 . name = " st. lake from " )',
        "count( 1 ) desc limit 1",
    ]
    assert layout.join(layout.split(NESTED)) == NESTED


@pytest.mark.parametrize(
    ("rest", "slot"),
    [(" and price < 5", "price < 5"), (" order by review-rank", "order by review-rank"), ("", "")],
)
def test_a_condition_starts_with_its_attribute(rest, slot):
    layout = FORMATS[2].sequenced["ecommerce"]
    assert layout.split(f"{SEARCH}(hat){rest}") == ["hat", slot]
    assert layout.join(["hat", slot]) == f"{SEARCH}(hat){rest}"


def test_three_of_the_nine_conditions_are_not_in_train(real_data):
    parts = all_splits()["ecommerce"].parts
    nine = [f"{name} {rest}" for name, rests in CONDITIONS.items() for rest in rests]
    trained = "\n".join(row.target for row in parts.train())
    unseen = [one for one in nine if f" and {one}" not in trained]
    assert (len(nine), unseen) == (9, ["price >", "size =", "subscribe = true"])
    assert sum(any(f" and {one}" in row.target for one in unseen) for row in parts.test()) == 212


def test_format_1_is_read_as_it_was_trained():
    geoquery, ecommerce = FORMATS[1].sequenced.values()
    assert ecommerce.split(f"{SEARCH}(hat) and price < 5") == ["hat", "that price < 5"]
    assert geoquery.split(NESTED)[3].endswith('where city1.name = "st. lake from" )')
    assert ["|".join(slot.cue for slot in one.slots) for one in (geoquery, ecommerce)] == [
        "the sentence talks about|, asks for|, requires|, groups by|, sorts by",
        "the sentence searches for|, and requires",
    ]
    assert (len(ecommerce.allowed), ecommerce.question("Hat")) == (20, "Hat")
    assert not geoquery.slots[0].closed
