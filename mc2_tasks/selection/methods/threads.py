"""Keeps NumPy's linear algebra to one thread while a query's small matrices are multiplied."""

import contextlib
import functools
import threading
from collections.abc import Iterator

from threadpoolctl import ThreadpoolController

_TURN = threading.RLock()  # the limit is the whole process's, so two users would restore it wrongly
_controller = functools.cache(ThreadpoolController)


@contextlib.contextmanager
def one_thread() -> Iterator[None]:
    """Limit BLAS, whose threads wait for each other on a busy machine, for most of a query."""
    with _TURN, _controller().limit(limits=1, user_api="blas"):
        yield
