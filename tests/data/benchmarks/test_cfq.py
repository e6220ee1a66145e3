import itertools
import random
import re
from collections import defaultdict

import networkx as nx
import pytest

from mc2_tasks import is_correct
from mc2_tasks.data.benchmarks import all_splits, cfq
from mc2_tasks.data.benchmarks.cfq_query import INVERSES, SYMBOLS, SYNTAX

MCD1 = all_splits()["cfq_mcd1"]
RELATIONS = [symbol["name"] for symbol in SYMBOLS if symbol["kind"] == "relation"]


def take_apart(query):
    head, body = re.fullmatch(r"(.*) \{ (.*) \}", query).groups()
    return head, [tuple(clause.split()) for clause in body.split(" . ")]


def put_together(head, clauses):
    return f"{head} {{ {' . '.join(map(' '.join, clauses))} }}"


def variables(query):
    return sorted(set(re.findall(r"\?x\d", query)))


def as_graph(query):
    """Owes nothing to the canonical form: each clause is an edge, and so is its inverse."""
    head, clauses = take_apart(query)
    graph, labels = nx.DiGraph(counts="count" in head), defaultdict(set)
    for subject, relation, object_ in clauses:
        labels[subject, object_].add(relation)
        if relation in INVERSES:
            labels[object_, subject].add(INVERSES[relation])
    graph.add_edges_from((*pair, {"label": names}) for pair, names in labels.items())
    for term in graph:
        graph.nodes[term]["label"] = term in head if term.startswith("?") else term
    return graph


def isomorphic(one, other):
    a, b = as_graph(one), as_graph(other)
    return a.graph == b.graph and nx.is_isomorphic(a, b, dict.__eq__, dict.__eq__)


def reworded(query, chance):
    names = dict(
        zip(variables(query), chance.sample([f"?x{n}" for n in range(10)], 10), strict=False)
    )
    head, clauses = take_apart(re.sub(r"\?x\d", lambda name: names[name[0]], query))
    flipped = [
        (o, INVERSES[r], s) if r in INVERSES and chance.random() < 0.5 else (s, r, o)
        for s, r, o in clauses
    ]
    return put_together(head, chance.sample(flipped, len(flipped)))


def mutated(query, chance):
    head, clauses = take_apart(query)
    s, r, o = clauses.pop(chance.randrange(len(clauses)))
    term = chance.choice([*variables(query), "M0", "M1"])
    changes = [(o, r, s), (s, chance.choice(RELATIONS), o), (term, r, o), (s, r, term)]
    return put_together(head, [*clauses, chance.choice(changes)])


@pytest.fixture
def queries(real_data):
    """Training and test queries, with every number of variables up to the most there is."""
    chance, by_size = random.Random(0), defaultdict(list)
    for source, rows in enumerate([MCD1.pool().examples, MCD1.test_examples()]):
        for row in rows:
            by_size[source, len(variables(row.target))].append(row.target)
    assert max(size for _, size in by_size) == 6
    return [q for group in by_size.values() for q in chance.sample(group, min(len(group), 60))]


def test_a_gold_stays_right_however_it_is_worded(queries):
    chance = random.Random(1)
    assert [q for q in queries if not is_correct("cfq", reworded(q, chance), q)] == []


def test_verdicts_agree_with_graph_isomorphism(queries):
    chance = random.Random(2)
    pairs = [(reworded(mutated(q, chance), chance), q) for q in queries for _ in range(3)]
    pairs += itertools.pairwise(sorted(queries))
    verdicts = [isomorphic(*pair) for pair in pairs]
    assert [is_correct("cfq", *pair) for pair in pairs] == verdicts
    assert 20 < sum(verdicts) < len(verdicts) / 2


def test_every_row_converts(real_data):
    rows = [*MCD1.pool().examples, *MCD1.test_examples()]
    assert len(rows) == 95_743 + 11_968
    words = {word for row in rows for word in row.target.split()}
    syntax = {"SELECT", "DISTINCT", "count(*)", "WHERE", "{", "}", ".", "a"}
    named = {word for word in words - syntax if not re.fullmatch(r"\?x\d|M\d", word)}
    assert named <= {symbol["name"] for symbol in SYMBOLS}


def test_table_2(real_data):
    targets = {row.input: row.target for row in (*MCD1.pool().examples, *MCD1.test_examples())}
    assert targets["What female person did M2 's employee and founder influence?"] == (
        "SELECT DISTINCT ?x0 WHERE { ?x0 a person . ?x0 influenced_by ?x1 . "
        "?x0 has_gender female . ?x1 founded M2 . ?x1 employed_by M2 }"
    )


def test_an_unknown_symbol_is_kept_with_one_warning(caplog):
    raw = (
        "SELECT count(*) WHERE {\nM0 ns:a.b/ns:c M1 .\nM2 ns:a.b/ns:c M1 .\nFILTER ( M0 != M1 )\n}"
    )
    target = cfq.convert(raw)
    assert target == "SELECT count(*) WHERE { M0 ns:a.b/ns:c M1 . M2 ns:a.b/ns:c M1 }"
    assert caplog.text.count("ns:a.b/ns:c") == 1
    assert is_correct("cfq", target, target)


def test_a_filter_that_no_relation_implies_is_kept():
    query = "SELECT count(*) WHERE { M0 directed M1 . FILTER ( M1 != M0 ) }"
    assert "FILTER ( M0 != M1 )" in " ".join(SYNTAX.canonical(query))
