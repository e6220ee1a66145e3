import pytest

from mc2_tasks.core.errors import UserError
from mc2_tasks.core.examples import Example
from mc2_tasks.data.targets.structure import analyse, unseen_compounds


def structure(target, reading="auto", text="x"):
    analysis = analyse([Example(text, target)], reading)
    return analysis.reading, analysis.structures[0]


@pytest.mark.parametrize(
    ("target", "reading", "atoms", "compounds"),
    [
        (
            "f ( g ( all ) , 3 )",
            "calls",
            "f g all",
            ["f > g (1 of 2)", "f > _ (2 of 2)", "g > all"],
        ),
        ('(count (named "a b"))', "sexp", "count named", ["count > named", "named > _"]),
        (
            "[IN:CALL [SL:WHO my mum ] [SL:APP zoom]]",
            "top",
            "IN:CALL SL:WHO SL:APP",
            ["IN:CALL > SL:WHO", "IN:CALL > SL:APP", "IN:CALL > SL:WHO, SL:APP"],
        ),
        (
            '{"name": "play", "arguments": {"volume": 3, "loop": true}}',
            "json",
            "play loop true volume",
            ["play > loop", "play > volume", "play > loop, volume", "loop > true"],
        ),
        ("send(to='Al')", "python", "send to=", ["send > to="]),
        ("ls -l | wc", "tokens", "ls -l | wc", ["ls -l", "-l |", "| wc", "ls -l |", "-l | wc"]),
    ],
)
def test_each_language_is_detected_and_read(target, reading, atoms, compounds):
    found, parts = structure(target)
    assert (found, " ".join(parts.atoms), list(parts.compounds)) == (reading, atoms, compounds)


def test_sql_ignores_aliases_case_and_literals():
    reading, one = structure("SELECT T1.name FROM singer AS T1 WHERE T1.age > 20")
    assert reading == "sql"
    assert one == structure("select Name from SINGER where age > 31")[1]
    assert one != structure("SELECT name FROM singer WHERE age < 20")[1]


def test_a_name_that_is_copied_from_the_input_is_no_atom():
    examples = [Example(f"rivers of {state}", f"river(loc({state}))") for state in ("utah", "ohio")]
    first, second = analyse(examples).structures
    assert first == second
    assert first.atoms == ("river", "loc")


def test_a_reading_of_ones_own():
    def postfix(target):
        first, second, operator = target.split()
        return [operator, first, second]

    assert structure("a b +", postfix)[1].compounds == ("+ > a (1 of 2)", "+ > b (2 of 2)")


def test_a_few_odd_targets_are_counted_and_a_wrong_reading_is_refused():
    examples = [Example(f"q{n}", f"f(g{n}(all))") for n in range(20)]
    deep = "f(" * 5000 + "all" + ")" * 5000
    analysis = analyse([*examples, Example("q", "f(("), Example("r", deep)])
    assert (analysis.reading, analysis.unread) == ("calls", ["f((", deep])
    with pytest.raises(UserError, match="20 of 20 distinct targets cannot be read as json"):
        analyse(examples, "json")
    with pytest.raises(UserError, match="'xml' is not a reading"):
        analyse(examples, "xml")


def test_unseen_compounds():
    targets = ["f(g(all))", "h(all)", "f(h(all))", "f(g(all))"]
    structures = analyse([Example("x", target) for target in targets]).structures
    assert unseen_compounds(structures[:2], structures[2:]) == [["f > h"], []]
