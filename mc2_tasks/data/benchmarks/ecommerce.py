"""EcommerceQuery (Yang et al., 2022): product searches to a SQL of sorts.

The golds are not valid SQL. The match text is the shopper's own, with any brackets and quotes, and
every `brand in` row has a spare bracket. So nothing here asks for balance.
"""

import functools
import re
from collections.abc import Iterator

from mc2_tasks.core.examples import Example
from mc2_tasks.data.benchmarks.benchmark import Benchmark, Parts
from mc2_tasks.data.download import GITHUB, DataFile, has_sha256
from mc2_tasks.scoring.statements import COMMENT, Statements
from mc2_tasks.scoring.syntax import MalformedError, Syntax

# Answers.

_OPENING = r"select\s*\*\s*from\b(?:[\w\s]{0,40}\()?|select\s+\w+\s+from\b"
_QUOTED = r'"[^"\n`;]{1,60}"'  # a lone quote or apostrophe is the shopper's own
_TOKEN = re.compile(r"\w+|\S")
_QUERY = re.compile(
    r"(select \* from \w+ where matchingalgorithm \()(.*?)"
    r"( \)(?: and \w+ (?:[<>=!]|in) .+| order by .+)?)",
    re.IGNORECASE,
)
_KEYWORD = re.compile(
    r"\b(?:select|from|where|and|in|group|order|by|desc|limit|avg|true|matchingalgorithm)\b",
    re.IGNORECASE,
)


def _tokens(answer: str) -> list[str]:
    return _TOKEN.findall(re.sub(COMMENT, " ", answer).rstrip().removesuffix(";"))


def _fold_keywords(text: str) -> str:
    return _KEYWORD.sub(lambda keyword: keyword[0].lower(), text)


def _canonical(answer: str) -> list[str]:
    query = _QUERY.fullmatch(" ".join(_tokens(answer)))
    if not query:
        raise MalformedError
    head, match_text, tail = query.groups()
    return (_fold_keywords(head) + match_text + _fold_keywords(tail)).split()


SYNTAX = Syntax(
    Statements(_OPENING, _QUOTED),
    _canonical,
    lambda answer: _tokens(_fold_keywords(answer)),
    version=4,
)


# Splits.

_URL = (
    f"{GITHUB}amzn/seqzero/99cdf0ad7872fa94cfea8985d10cdfc790286f46/"
    "raw_data/internal_sql_query_comp/"
)
_SHA256 = {
    "src.train": "5301dbda426d5abaa280e5feb4d10dadc0430d1d1d36cf56f6e7ca476db85f23",
    "src.dev": "dcff58f088474bcf1a631b423253d01aabbf85e56985007fb1b2dfdf1be91f03",
    "src.test": "46d692c5281363015b6812e4ef96b998cf0913fe61d941d530f1dd003a012d09",
    "tgt.train": "91492196c69a1462e036adc3daf88d12a9a9f81288d427b58a23119e42fcf907",
    "tgt.dev": "3aacc650d8f569b940777b532855a8ab131a1983ac53118d205d077a5dc31b82",
    "tgt.test": "fd217b39559747c223cf667fc5ca76529758c9176b36bfb6ff1b6f7337a9b17f",
}


def _lines(name: str) -> list[str]:
    file = DataFile(f"ecommercequery/{name}", _URL + name, has_sha256(_SHA256[name]))
    return file.fetch().read_text(encoding="utf-8").splitlines()


def _read(part: str) -> Iterator[Example]:
    return map(Example, _lines(f"src.{part}"), _lines(f"tgt.{part}"))


_PARTS = Parts(
    functools.partial(_read, "train"),
    functools.partial(_read, "test"),
    dev=functools.partial(_read, "dev"),
    sizes=(1050, 355),
    files=[f"ecommercequery/{name}" for name in _SHA256 if not name.endswith("dev")],
)
ECOMMERCE = Benchmark(
    "ecommerce", "EcommerceQuery", SYNTAX, {"ecommerce": _PARTS}, answer_tokens=128
)
