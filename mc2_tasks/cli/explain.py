"""`mc2 explain`."""

from argparse import Namespace
from collections.abc import Iterator, Sequence

from mc2_tasks.cli.arguments import Commands, add_command, add_task_flags, one_plan
from mc2_tasks.core.errors import printable
from mc2_tasks.core.primitives import PrimitiveRule, collapse_whitespace
from mc2_tasks.core.tree import Node, number_nodes
from mc2_tasks.tasks.coverage import uncovered
from mc2_tasks.tasks.prompted import PromptedItem


def add_commands(commands: Commands) -> None:
    parser = add_command(
        commands,
        "explain",
        run,
        'mc2 explain mc2_scan_add_jump_cover "jump twice and walk left"',
        "--k --relabel",
    )
    parser.add_argument("task", metavar="TASK", help="such as mc2_cogs: see mc2 list")
    parser.add_argument(
        "input",
        metavar="INPUT",
        help="any input, in quotes; for mc2_fresh and mc2_chains, an item's number",
    )
    add_task_flags(parser)


def run(args: Namespace) -> None:
    """Draw an input's tree with the demonstrations for each node, and print its prompt.

    For mc2_fresh and mc2_chains, show an item's language and how its answer follows.
    """
    vars(args).setdefault("prebuilt", False)  # prebuilt choices lack their similarities
    plan, text = one_plan(args), collapse_whitespace(args.input)
    prompted = plan.prompt(plan.source.data.item_for(text))
    explain = plan.source.explain
    lines = explain(prompted.item) if explain else draw(text, prompted, plan.source.data.rule)
    print(printable("\n".join([*lines, "", prompted.prompt])))


def draw(text: str, prompted: PromptedItem, rule: PrimitiveRule) -> Iterator[str]:
    """Draw an input's tree, line by line, with the demonstrations chosen for each node."""
    primitives, selection = rule(text), prompted.selection
    chosen = list(zip(selection.picks, selection.examples, strict=True))[prompted.dropped :]
    lacking = uncovered(text, prompted.shown, rule)

    def picks_at(span: tuple[int, int] | None) -> Iterator[str]:
        """Each demonstration's place in the prompt, its input, and what it was chosen for."""
        for place, (pick, shown) in enumerate(chosen):
            if pick.span == span:
                notes = []
                if pick.primitive is not None:
                    primitive = primitives[pick.primitive]
                    covers = primitive not in uncovered(text, [shown], rule)
                    notes.append(f'{"covers" if covers else "in place of"} "{primitive}"')
                if pick.similarity is not None:
                    notes.append(f"similarity {pick.similarity:.2f}")
                yield f"#{place + 1} {shown.input}" + (f"  ({', '.join(notes)})" if notes else "")
                yield from (f"     teaches  {lesson}" for lesson in pick.lessons)

    def subtree(node: Node) -> Iterator[str]:
        component = node.component(primitives)
        if node.children:
            yield f"[{component}]"
        else:
            yield f"{component}  (UNCOVERED)" if component in lacking else component
        for line in picks_at((node.start, node.end)):
            yield ("│ " if node.children else "  ") + line
        for child in node.children:
            yield from _branch(list(subtree(child)), is_last=child is node.children[-1])

    if selection.tree:
        yield from subtree(number_nodes(selection.tree))
    else:
        yield f"[{' '.join(primitives)}]"
        yield from (f"  {line}" for line in picks_at(None))
        yield from (f"  {primitive}  (UNCOVERED)" for primitive in dict.fromkeys(lacking))


def _branch(lines: Sequence[str], *, is_last: bool) -> Iterator[str]:
    yield ("└─ " if is_last else "├─ ") + lines[0]
    yield from (("   " if is_last else "│  ") + line for line in lines[1:])
