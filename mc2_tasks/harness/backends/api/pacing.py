"""Sends many requests at once, and sits out a service's passing failures."""

import asyncio
import contextlib
import itertools
import random
import time
from collections.abc import Awaitable, Callable, Sequence
from typing import TypeVar

from mc2_tasks.core.errors import UserError, warn_once

FIRST_WAIT, LONGEST_WAIT = 0.5, 30  # seconds, where the service names none
STAGGER = 0.006  # workers that start together stay in step, and then queue for the processor

Result = TypeVar("Result")


class PassingError(Exception):
    """A failure that may be over when the request is sent again."""

    def __init__(self, reason: str, retry_after: float | None = None) -> None:
        super().__init__(reason)
        self.retry_after = retry_after


class Pacer:
    """Runs jobs on a fixed number of workers.

    A worker whose request is pushed back keeps its place while it waits. So fewer are in flight for
    as long as the service refuses some, and the others go on at the pace that it allows.
    """

    def __init__(self, workers: int, patience: float) -> None:
        self._workers, self._patience = workers, patience
        self._last_success = time.monotonic()
        self._failure: BaseException | None = None
        self._has_failed = asyncio.Event()

    async def run(self, jobs: Sequence[Callable[[], Awaitable[None]]]) -> None:
        """Do every job. After a lasting failure, let those in flight end: they are paid for."""
        waiting = iter(jobs)

        async def work(place: int) -> None:
            await asyncio.sleep(place * STAGGER)
            try:
                while not self._failure and (job := next(waiting, None)):
                    await job()
            except Exception as error:
                self._failure = self._failure or error
                self._has_failed.set()

        await asyncio.gather(*(work(place) for place in range(min(self._workers, len(jobs)))))
        if self._failure:
            raise self._failure

    async def persist(self, request: Callable[[], Awaitable[Result]]) -> Result:
        """Send a request until it succeeds, or until no request has for `patience` seconds."""
        started, backoffs = time.monotonic(), (FIRST_WAIT * 2**n for n in itertools.count())
        while True:
            try:
                result = await request()
            except PassingError as error:
                # The jitter keeps the workers from coming back all at once.
                wait = error.retry_after or min(next(backoffs), LONGEST_WAIT) * random.uniform(
                    0.5, 1
                )
                failing_for = time.monotonic() - max(started, self._last_success)
                if failing_for + wait > self._patience:
                    reason = str(error).rstrip(".")
                    asked = f" It asks for a wait of {wait:.0f} s." if error.retry_after else ""
                    raise UserError(
                        f"the service is failing, after {failing_for:.0f} s of trying: {reason}."
                        f"{asked} Nothing is scored. The replies so far are kept, so the same "
                        "command resumes."
                    ) from None
                warn_once("a request failed or was pushed back, and will be sent again")
                await self._sleep(wait)
            else:
                self._last_success = time.monotonic()
                return result

    async def _sleep(self, seconds: float) -> None:
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(self._has_failed.wait(), seconds)
        if self._failure:
            raise self._failure
