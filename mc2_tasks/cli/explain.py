"""`mc2 explain`."""

from argparse import Namespace
from collections.abc import Iterator, Sequence

from mc2_tasks.cli.arguments import Commands, add_command, add_selection_arguments, one_task
from mc2_tasks.cli.output import printable
from mc2_tasks.core.primitives import PrimitiveRule
from mc2_tasks.core.tree import Node, number_nodes
from mc2_tasks.pipeline.coverage import uncovered
from mc2_tasks.pipeline.engine import Selection


def add_commands(commands: Commands) -> None:
    parser = add_command(commands, "explain", run)
    parser.add_argument("task", metavar="TASK")
    parser.add_argument("input", metavar="INPUT", help="any input, in quotes")
    add_selection_arguments(parser)


def run(args: Namespace) -> None:
    """Draw an input's tree with the rows chosen for each node, then print its prompt."""
    task = one_task(args)
    item = task.select_for(args.input)
    lines = draw(item.example.input, item.selection, task.rule)
    print(printable("\n".join([*lines, "", item.prompt])))


def draw(text: str, selection: Selection, rule: PrimitiveRule) -> Iterator[str]:
    primitives = rule(text)
    lacking = uncovered(text, selection.examples, rule)

    def rows_at(span: tuple[int, int] | None) -> Iterator[str]:
        """Each row's place in the prompt, its input, and what it was chosen for."""
        for place, (pick, row) in enumerate(zip(selection._picks, selection.examples, strict=True)):
            if pick.span == span:
                notes = []
                if pick.primitive is not None:
                    primitive = primitives[pick.primitive]
                    covers = primitive not in uncovered(text, [row], rule)
                    notes.append(f'{"covers" if covers else "in place of"} "{primitive}"')
                if pick.similarity is not None:
                    notes.append(f"similarity {pick.similarity:.2f}")
                yield f"#{place + 1} {row.input}" + (f"  ({', '.join(notes)})" if notes else "")

    def subtree(node: Node) -> Iterator[str]:
        component = node.component(primitives)
        if node.children:
            yield f"[{component}]"
        else:
            yield component + "  (UNCOVERED)" * (component in lacking)
        for row in rows_at((node.start, node.end)):
            yield ("│ " if node.children else "  ") + row
        for child in node.children:
            yield from _branch(list(subtree(child)), is_last=child is node.children[-1])

    if selection.tree:
        yield from subtree(number_nodes(selection.tree))
    else:
        yield f"[{' '.join(primitives)}]"
        yield from (f"  {row}" for row in rows_at(None))
        yield from (f"  {primitive}  (UNCOVERED)" for primitive in dict.fromkeys(lacking))


def _branch(lines: Sequence[str], *, is_last: bool) -> Iterator[str]:
    yield ("└─ " if is_last else "├─ ") + lines[0]
    yield from (("   " if is_last else "│  ") + line for line in lines[1:])
