"""Fresh languages by brute force, written from the definition and sharing no code with them."""

import itertools
import re


def interpret(sentence, rules, strengths):
    joiners = [word for word in sentence if word in strengths]
    head = min(joiners, key=strengths.get) if joiners else sentence[-1]
    at = sentence.index(head)
    sides = {"x": sentence[:at], "y": sentence[at + 1 :]}
    return "".join(
        interpret(sides[part], rules, strengths) if part in sides else part for part in rules[head]
    )


def _rules(role, symbols):
    parts = {"n": symbols, "s": ["x", *symbols], "j": "xy"}[role]
    sizes = [1] if role == "n" else [2, 3]
    every = ("".join(one) for size in sizes for one in itertools.product(parts, repeat=size))
    wanted = {
        "n": lambda rule: True,
        "s": lambda rule: "x" in rule and len(rule.replace("x", "")) <= 1,
        "j": lambda rule: set(rule) == {"x", "y"},
    }
    return list(filter(wanted[role], every))


def all_answers(shown, query):
    """Tries every role and rule of every word, and every order of the joiners."""
    symbols, found = sorted(set("".join(output for _, output in shown))), set()
    words = list(dict.fromkeys(word for sentence, _ in shown for word in sentence))
    for assigned in itertools.product("nsj", repeat=len(words)):
        roles = dict(zip(words, assigned, strict=True))
        shapes = ("".join(map(roles.get, one)) for one in [query, *(s for s, _ in shown)])
        if not all(re.fullmatch("ns*(jns*)*", shape) for shape in shapes):
            continue
        for order in itertools.permutations(word for word in words if roles[word] == "j"):
            strengths, fitting = {word: place for place, word in enumerate(order)}, [{}]
            for sentence, output in shown:
                new = [word for word in sentence if fitting and word not in fitting[0]]
                choices = list(itertools.product(*(_rules(roles[word], symbols) for word in new)))
                tried = (
                    old | dict(zip(new, one, strict=True)) for old in fitting for one in choices
                )
                fitting = [one for one in tried if interpret(sentence, one, strengths) == output]
            found |= {interpret(query, rules, strengths) for rules in fitting}
    return found
