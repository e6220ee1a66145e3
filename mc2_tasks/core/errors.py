"""How the package tells a user that something is wrong."""

import functools
import logging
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
    """A library's error, short enough to quote inside one of ours."""
    return textwrap.shorten(str(error), 300, placeholder="...") or type(error).__name__
