"""Replies that would make a careless parser hang or raise."""

import itertools
from collections.abc import Iterator

PIECES = [
    *"()[]{}*`~_\n \t,.?\"'#-a9A\\",
    *["JUMP ", "JUMP. ", "AB. ", "(JUMP) * 9 ", "(JUMP * 999) * 999 ", "9 * ", "A_", "( ", "a-"],
    *["a(", "a(. ", "a (b, ", "a (b, c, d). ", "a (b, c, d) ccomp ", "a(b,c) ", "on (a, ", ") , a"],
    *["SELECT ? ", "SELECT count(*) WHERE { ", "select*{} ", "?x0 married_to ?x1 . ", "ns:a."],
    *["answer(a(", "answer(a(b)) ", "a, ", "'a' ", "select a.b from c;", "SELECT a.b , ", ") and "],
    *["select * from a", "select * from a where matchingalgorithm(", "\nselect(", "a.b = ", "a * "],
    *['{"', '["\\"', "[1] ", "[A:b ", '( "', "(a (b)) ", "RED, "],
    *["<tool_call>", "f(a=", "f(a=1) ", "'''", "[f(", "from="],
    *["<think>", "</think>", "\nInput:", "Output: ", "```\n", "```a``` ", "/* ", "\ud800", "\n "],
    *["\\boxed{", "\\text{", "\\boxed{a} ", "<answer>", "Final answer: ", "the answer is ", "-- "],
    *[
        "[THINK]",
        "<|end|>",
        "JUMP, ",
        "a ccomp ",
        " JOIN b",
        "CASE WHEN ",
        "a[",
        ", a b",
        "with a ",
        *["\n\nor a", "; a b ", "use a ", " (a b ", "\n\n-- a\n", "'a:' ", '"a": [2] ', "x\n```\n"],
    ],
]
OPENINGS = ["", "So JUMP eat (emma, SELECT count(*) WHERE { ", "JUMP * "]
OPENINGS += ["answer(a(b SELECT a.b FROM c WHERE ", "select * from a where matchingalgorithm("]


def hostile_replies(size: int) -> Iterator[str]:
    for opening, piece in itertools.product(OPENINGS, PIECES):
        yield opening + piece * (size // len(piece))
    half = size // 2
    yield f"SELECT {'DATE(' * 24}a{')' * 24}"
    yield f"SELECT {'STRUCT(' * 24}a"
    yield f"SELECT * FROM a{' JOIN b' * 30}"
    yield "(" * half + "JUMP" + ")" * half
    yield "eat (emma, " + "on (a, " * (size // 8) + "b" + ")" * (size // 8) + ", none)"
    pairs = itertools.product(range(6), repeat=2)
    clauses = [f"?x{a} {name} ?x{b}" for a, b in pairs for name in ("wrote", "edited", "played")]
    yield f"SELECT count(*) WHERE {{ {' . '.join(clauses[:100])} }}"
