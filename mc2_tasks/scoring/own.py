"""A user's own scorer, `file.py:function`."""

import numbers
import traceback
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from mc2_tasks.core.errors import UserError, excerpt
from mc2_tasks.core.examples import Example
from mc2_tasks.core.functions import load_function
from mc2_tasks.core.hashing import digest


@dataclass(frozen=True)
class OwnJudge:
    """Asks a user's function whether an answer is right."""

    function: Callable[[str, str], object]
    identity: str  # its name and a digest of its whole file, such as `close@3fa2b1c0`
    metrics = ()

    @classmethod
    def load(cls, reference: str) -> "OwnJudge":
        """Load `file.py:function`."""
        function, (file, _, name) = load_function(reference), reference.rpartition(":")
        lines = Path(file).expanduser().read_bytes().splitlines()  # the same under CRLF
        return cls(function, f"{name}@{digest(repr(lines))[:8]}")

    def check(self, gold: str, example: Example) -> None:
        """Take any gold, since only the function knows which it can judge."""

    def __call__(self, answer: str, gold: str, example: Example) -> dict[str, float]:
        if not answer:
            return {"exact_match": 0.0}
        case = f"the answer {excerpt(answer)} and the gold {excerpt(gold)}"
        try:
            verdict = self.function(answer, gold)
        except (Exception, SystemExit) as error:
            place = traceback.extract_tb(error.__traceback__)[-1]
            raise UserError(
                f"the scorer {self.identity} raised {error!r} on {case}, in {place.filename}, "
                f"line {place.lineno}. For an answer that is wrong, it must return False."
            ) from error
        if not (isinstance(verdict, numbers.Real | np.bool_) and 0 <= float(verdict) <= 1):
            raise UserError(
                f"the scorer {self.identity} returned {excerpt(repr(verdict))} for {case}. It "
                "must return True, False or a number from 0 to 1."
            )
        return {"exact_match": float(verdict)}


def is_own(scorer: str) -> bool:
    """Tell whether the name in a signature is that of a user's function."""
    return "@" in scorer
