import pytest

from mc2_tasks.seqzero.clauses import PROBLEMS


@pytest.mark.parametrize("sequenced", [True, False])
@pytest.mark.parametrize("name", PROBLEMS)
def test_splitting_and_joining_gives_back_every_gold(name, sequenced, shared):
    layout = PROBLEMS[name].layout(sequenced=sequenced)
    for part in ("train", "dev", "test"):
        for row in getattr(PROBLEMS[name].parts, part)():
            assert len(slots := layout.split(row.target)) == len(layout.slots)
            assert layout.join(slots) == row.target


def test_subqueries_having_and_limit_stay_in_their_clauses():
    sql = (
        "SELECT CITYalias0.AREA FROM CITY AS CITYalias0 GROUP BY CITYalias0.AREA HAVING COUNT( 1 ) "
        '> ( SELECT CITYalias1.AREA FROM CITY AS CITYalias1 WHERE CITYalias1.NAME = "lake from" ) '
        "ORDER BY COUNT( 1 ) DESC LIMIT 1 ;"
    )
    layout = PROBLEMS["geoquery_sql"].sequenced
    assert layout.split(sql) == [
        "city",
        "city.area",
        "none",
        "city.area having count( 1 ) > "
        '( select city1.area from city1 where city1.name = "lake from" )',
        "count( 1 ) desc limit 1",
    ]
    assert layout.join(layout.split(sql)) == sql


def test_the_trie_has_conditions_that_train_lacks(shared):
    benchmark = PROBLEMS["ecommerce"]
    trained = "\n".join(row.target for row in benchmark.parts.train())
    unseen = [one for one in benchmark.sequenced.allowed if f" and {one} " not in trained]
    rows = benchmark.parts.test()
    assert sum(any(f" and {one} " in row.target for one in unseen) for row in rows) == 212
