"""The slowest that each scorer gets on a megabyte of reply."""

import time

from mc2_tasks import is_correct
from tests.reference.hostile import hostile_replies

GOLDS = {
    "exact": "ls .",
    "brackets": "(f (g x))",
    "json": '{"a": [1]}',
    "chains": "B C A D E F G H",
    "calls": "f(a=1)",
    "fresh": "RED BLUE",
    "scan": "JUMP",
    "cogs": "eat (emma, cake, none)",
    "slog": "eat ( agent = Emma )",
    "cfq": "SELECT count(*) WHERE { M0 a film }",
    "geoquery_funql": "answer ( state ( all ) )",
    "geoquery_sql": "SELECT s.AREA FROM STATE AS s",
    "ecommerce": "select * from asins where matchingalgorithm(hat)",
    "text": "x",
    "sql": "SELECT x",
}


def run() -> None:
    slowest = dict.fromkeys(GOLDS, (0.0, ""))
    # Just under the limit on an answer's length, replies reach the parsers too.
    for reply in (reply for size in (9_900, 10**6) for reply in hostile_replies(size)):
        for scorer, gold in GOLDS.items():
            start = time.process_time()
            is_correct(scorer, reply, gold)
            slowest[scorer] = max(slowest[scorer], (time.process_time() - start, reply[-24:]))
    for scorer, (seconds, ending) in slowest.items():
        print(f"{scorer}: at most {seconds:.2f} s, on a reply that ends {ending!a}")
