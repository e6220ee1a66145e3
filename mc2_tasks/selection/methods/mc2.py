"""Matching and ordering: the paper's Algorithm 2."""

from collections.abc import Iterator, Mapping, Sequence

from mc2_tasks.core.query import Query
from mc2_tasks.core.tree import Node, breadth_first, depth_first, number_nodes
from mc2_tasks.selection.job import Choice, Draft, Job, Pick
from mc2_tasks.selection.similarity import Similarity

VISITS = {"bfs": breadth_first, "dfs": depth_first}


def complete(job: Job, queries: Sequence[Query]) -> Iterator[Choice]:
    """Complete MC²: examples matched to every level of the tree, shown from small to large."""
    trees = list(job.chunk(queries))
    roots = [number_nodes(tree) for tree in trees]
    slots = [count_slots(root, job.spec.degree) for root in roots]
    components = [
        node.component(query.primitives)
        for query, nodes in zip(queries, slots, strict=True)
        for node in nodes
    ]
    similarities = iter(job.match(components))
    for query, tree, root, nodes in zip(queries, trees, roots, slots, strict=True):
        similarity_to = {node: next(similarities) for node in nodes}
        yield Choice(match_and_order(job, query, root, nodes, similarity_to), tree)


def chunk_and_match(job: Job, queries: Sequence[Query]) -> Iterator[Choice]:
    """C+M: the examples of complete MC², in the input order of their primitives."""
    return map(in_input_order, complete(job, queries))


def in_input_order(choice: Choice) -> Choice:
    """Sort picks into the order of the primitives that they were chosen for."""
    return Choice(sorted(choice.picks, key=lambda pick: pick.primitive or 0), choice.tree)


def count_slots(root: Node, degree: str) -> dict[Node, int]:
    """How many leaves each inner node serves. A tree of one leaf serves itself."""
    inner = [node for node in breadth_first(root)[1:] if node.children]
    slots = {node: len(node.children) - 1 if degree == "spread" else 1 for node in inner}
    return {root: root.end - sum(slots.values()), **slots}


def match_and_order(
    job: Job,
    query: Query,
    root: Node,
    slots: Mapping[Node, int],
    similarity_to: Mapping[Node, Similarity],
) -> list[Pick]:
    """Each leaf fills a slot of its deepest ancestor that has one free. Deep nodes come first."""
    nodes = VISITS[job.spec.visit](root)[::-1]
    parent = {child: node for node in nodes for child in node.children}
    free_slots = dict(slots)
    picks: dict[Node, list[Pick]] = {node: [] for node in nodes}
    draft = Draft(job.pool, query)

    for leaf in (node for node in nodes if not node.children):
        host = leaf
        while not free_slots.get(host):
            host = parent[host]
        free_slots[host] -= 1

        primitive, similarity = query.primitives[leaf.start], similarity_to[host]
        for _ in range(job.budget.per_primitive):
            is_covered = job.spec.coverage == "if_needed" and draft.covers(primitive)
            candidates = draft.candidates(None if is_covered else primitive)
            if len(candidates):
                position = draft.take(similarity.best(candidates))
                score = float(similarity.scores[position])
                picks[host].append(Pick(position, leaf.start, (host.start, host.end), score))

    return [pick for node in nodes for pick in picks[node]]
