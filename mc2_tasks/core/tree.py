"""Trees with an input's primitives at the leaves."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeAlias

# A primitive, or two or more subtrees. The tree of an input with no primitive is ().
Tree: TypeAlias = "str | tuple[Tree, ...]"
Nested: TypeAlias = "str | Sequence[Nested]"


def tidy(nested: Nested) -> Tree:
    """Drop empty nodes and collapse those with one child."""
    if isinstance(nested, str):
        return nested
    children = tuple(child for child in map(tidy, nested) if child != ())
    return children[0] if len(children) == 1 else children


def leaves(tree: Tree) -> list[str]:
    """List a tree's primitives, from left to right."""
    return [tree] if isinstance(tree, str) else [leaf for child in tree for leaf in leaves(child)]


@dataclass(frozen=True, eq=False)
class Node:
    """A subtree that knows its place: it holds primitives `start` up to but not including `end`."""

    start: int
    end: int
    children: tuple["Node", ...] = ()

    def component(self, primitives: Sequence[str]) -> str:
        """Join this node's primitives into a text."""
        return " ".join(primitives[self.start : self.end])


def number_nodes(tree: Tree, start: int = 0) -> Node:
    """Copy a tree, giving each node its start and end among the primitives."""
    if isinstance(tree, str):
        return Node(start, start + 1)
    children, end = [], start
    for child in tree:
        children.append(number_nodes(child, end))
        end = children[-1].end
    return Node(start, end, tuple(children))


def breadth_first(root: Node) -> list[Node]:
    """All nodes, level by level and left to right."""
    nodes = [root]
    for node in nodes:  # grows as it is read
        nodes.extend(node.children)
    return nodes


def depth_first(root: Node) -> list[Node]:
    """All nodes, each before its children."""
    return [root, *(node for child in root.children for node in depth_first(child))]
