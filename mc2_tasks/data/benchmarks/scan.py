"""SCAN (Lake and Baroni, 2018): commands to action sequences."""

import functools
import itertools
import re
from collections.abc import Callable, Iterator

from mc2_tasks.core.examples import Example
from mc2_tasks.core.primitives import scan_primitives
from mc2_tasks.data.benchmarks.benchmark import Benchmark, Parts, Renamable, words_except
from mc2_tasks.data.download import GITHUB, DataFile, has_sha256
from mc2_tasks.scoring.sequences import Sequences

VERBS = ("walk", "look", "run", "jump")
DIRECTIONS = ("left", "right")
ACTIONS = tuple(word.upper() for word in VERBS + DIRECTIONS)
# As SCAN's own files write them, and so as models know them from elsewhere.
PUBLISHED_NAMES = {
    f"I_{'TURN_' * (action.lower() in DIRECTIONS)}{action}": action for action in ACTIONS
}


# The grammar, which gives every command its target.


def _phrases() -> Iterator[tuple[str, list[str]]]:
    for verb in VERBS:
        yield verb, [verb]
    for verb, direction in itertools.product((*VERBS, "turn"), DIRECTIONS):
        action = [] if verb == "turn" else [verb]
        yield f"{verb} {direction}", [direction, *action]
        yield f"{verb} opposite {direction}", [direction, direction, *action]
        yield f"{verb} around {direction}", [direction, *action] * 4


@functools.cache
def targets() -> dict[str, str]:
    """All 20,910 commands."""
    clauses: dict[str, str] = {}
    for phrase, actions in _phrases():
        once = " ".join(actions).upper()
        clauses |= {phrase: once, f"{phrase} twice": f"({once}) * 2"}
        clauses[f"{phrase} thrice"] = f"({once}) * 3"
    commands = dict(clauses)
    for first, second in itertools.product(clauses, repeat=2):
        commands[f"{first} and {second}"] = f"{clauses[first]} {clauses[second]}"
        commands[f"{first} after {second}"] = f"{clauses[second]} {clauses[first]}"
    return commands


def swap_directions(example: Example) -> Iterator[Example]:
    """List each command that differs from this one by a single `left` or `right`."""
    words = example.input.split()
    for at, word in enumerate(words):
        if word in DIRECTIONS:
            turned = DIRECTIONS[1 - DIRECTIONS.index(word)]
            command = " ".join([*words[:at], turned, *words[at + 1 :]])
            yield Example(command, targets()[command])


def steps(command: str) -> list[Example]:
    """`look around right thrice` has `look right`, `look around right` and itself."""
    parts = []
    for clause in re.split(" (?:and|after) ", command):
        phrase = re.sub(" (?:twice|thrice)$", "", clause)
        parts += [re.sub(" (?:opposite|around)", "", phrase), phrase, clause]
    return [Example(part, targets()[part]) for part in dict.fromkeys([*parts, command])]


_SEQUENCES = Sequences(ACTIONS, PUBLISHED_NAMES, prefix="(?:I_(?:TURN_)?)?")
SYNTAX, expand = _SEQUENCES.syntax, _SEQUENCES.expand


# Splits.

_MCD_URL = (
    f"{GITHUB}microsoft/ContextualSP/369743e32ccfb47a7e2eefa7ac2d9be46d874696/"
    "compositional_generalization/data/"
)
_MCD_SHA256 = {
    "tasks_train_mcd1.txt": "fd07e26682406f7c305d6a19c86af09e5f280683ca1258f25a7889a6aaa5cc9f",
    "tasks_train_mcd2.txt": "f5ddc6fcb146720fd29fbee237ca91616bdf076883a5d6b1fc0cfb0e6c0ac1db",
    "tasks_train_mcd3.txt": "a5c4fdd42725255694121661cfb47e0edd6946595da37d176fcff2bf1bae6819",
    "tasks_test_mcd1.txt": "0c8ba1e5d89582005dd844026bd0f4ec553972c5bed102746eb53d6671b7b685",
    "tasks_test_mcd2.txt": "f91bf0e8135a78fe60bc9f77a6230a6b5e05ba66373ed8a53cf7e87b27f11ab0",
    "tasks_test_mcd3.txt": "044b9f1a2b465d6df9cdca1410455d8b1d532ad2643e2493c177eaa458dfa3c0",
}


def parse_lines(text: str) -> list[Example]:
    """Lines of `IN: command OUT: actions`."""
    commands = re.findall(r"^IN: (.*) OUT: ", text, re.MULTILINE)
    return [Example(command, targets()[command]) for command in commands]


def _read(name: str) -> list[Example]:
    file = DataFile(f"scan/{name}", _MCD_URL + name, has_sha256(_MCD_SHA256[name]))
    return parse_lines(file.fetch().read_text(encoding="utf-8"))


def _mcd(number: int) -> Parts:
    train, test = (f"tasks_{part}_mcd{number}.txt" for part in ("train", "test"))
    return Parts(
        functools.partial(_read, train),
        functools.partial(_read, test),
        sizes=(8365, 1045),
        files=(f"scan/{train}", f"scan/{test}"),
    )


def _by_rule(
    sizes: tuple[int, int], held_out: Callable[[str], object], untested: str | None = None
) -> Parts:
    """Trains on what is not `held_out`. Tests on the rest, less the phrase `untested`."""

    def train() -> list[Example]:
        return [Example(*pair) for pair in targets().items() if not held_out(pair[0])]

    def test() -> list[Example]:
        held = (Example(*pair) for pair in targets().items() if held_out(pair[0]))
        return [example for example in held if untested is None or untested not in example.input]

    return Parts(train, test, sizes=sizes)


_MCD_SPLITS = {f"scan_mcd{number}": _mcd(number) for number in (1, 2, 3)}
SCAN = Benchmark(
    "scan",
    "SCAN",
    SYNTAX,
    {
        **_MCD_SPLITS,
        "scan_length": _by_rule(
            (16990, 3920), lambda command: len(expand(targets()[command])) > 22
        ),
        "scan_add_jump": _by_rule(
            (13204, 7706), lambda command: "jump" in command and command != "jump"
        ),
        "scan_right": _by_rule(
            (15225, 4476), re.compile(f"({'|'.join(VERBS)}|turn) right").search, "turn right"
        ),
        "scan_around_right": _by_rule(
            (15225, 4476), re.compile("around right").search, "turn around right"
        ),
    },
    answer_tokens=128,  # enough to write all 48 actions out
    primitives=scan_primitives,
    groups={"scan": list(_MCD_SPLITS)},
    swaps=swap_directions,
    fragment_tokens=1,
    steps=steps,
    renamable=Renamable(words_except(), ignores_case=False, synonyms=PUBLISHED_NAMES),
)
