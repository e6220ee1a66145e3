"""How the package tells a user that something is wrong."""

import functools
import logging
import re
import textwrap

logger = logging.getLogger("mc2_tasks")


class UserError(ValueError):
    """A fault the user can mend. The message names the cause; `mc2` prints it and nothing else."""


@functools.cache
def warn_once(message: str) -> None:
    """Log a warning unless it was already given, as it often is by a sibling task."""
    logger.warning("mc2: %s", message)


def excerpt(text: str) -> str:
    """Enough of a user's text to find it by, quoted and on one line."""
    return repr(text if len(text) <= 80 else text[:77] + "...")


def one_line(error: BaseException) -> str:
    """Shorten a library's error to one line, so that it can be quoted inside one of ours."""
    return textwrap.shorten(str(error), 300, placeholder="...") or type(error).__name__


def require_format(found: object, known: int) -> None:
    """Refuse a stored file that a later release wrote."""
    if found not in range(1, known + 1):
        raise UserError(f"it has format {found}, but this release reads {known}: upgrade mc2-tasks")


def printable(text: str) -> str:
    """Spell out the characters that a terminal would obey."""
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]", lambda c: ascii(c[0])[1:-1], text)
