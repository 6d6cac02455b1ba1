"""Keeps to each service's rate, and tries again after a failure that may pass."""

import random
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from email.utils import parsedate_to_datetime
from typing import TypeVar

import anyio
from tenacity import AsyncRetrying, RetryCallState, retry_if_exception

from sci_mcp.errors import Unavailable
from sci_mcp.net.messages import Retryable, Service

T = TypeVar("T")

ATTEMPTS = 3
LONGEST_WAIT = 20.0
_FIRST_WAIT = 0.25
_LONGEST_REST = 600.0
_MARGIN = 1.05  # requests arrive less evenly than they leave


class Pace:
    """One service's share of this process's requests."""

    def __init__(self, service: Service) -> None:
        self._slots = anyio.Semaphore(service.concurrency)
        self._queue = anyio.Lock()
        self._next = 0.0

    @asynccontextmanager
    async def turn(self, service: Service) -> AsyncIterator[None]:
        async with self._slots:
            async with self._queue:
                while (wait := self._next - time.monotonic()) > 0:
                    if wait > max(LONGEST_WAIT, _MARGIN / service.rate):
                        message = f"{service.name} has asked for a pause, with {wait:.0f} s still to go."
                        raise Unavailable(message, "Try again after that.")
                    await anyio.sleep(wait)
                self._next = time.monotonic() + _MARGIN / service.rate
            yield

    def rest(self, seconds: float) -> None:
        """Hold back every request to the service, not only the one that was turned away."""
        self._next = max(self._next, time.monotonic() + min(seconds, _LONGEST_REST))


def retry_after(header: str) -> float | None:
    """The header is a number of seconds, at times with decimals, or a date."""
    with suppress(ValueError):
        return max(0.0, float(header))
    with suppress(ValueError, OverflowError):
        return max(0.0, parsedate_to_datetime(header).timestamp() - time.time())
    return None


async def retrying(attempt: Callable[[], Awaitable[T]], progress: Callable[[], int] = int) -> T:
    """An attempt after which `progress` is higher than ever does not count against the bound."""
    furthest, failures = progress(), 0

    def stop(state: RetryCallState) -> bool:
        nonlocal furthest, failures
        reached = progress()
        furthest, failures = max(furthest, reached), 0 if reached > furthest else failures + 1
        return failures >= ATTEMPTS

    def may_pass(error: BaseException) -> bool:
        return isinstance(error, Retryable) and (error.wait_seconds or 0) <= LONGEST_WAIT

    def wait(state: RetryCallState) -> float:
        return _FIRST_WAIT * 3.0**failures * random.uniform(1, 1.3)  # a Retry-After is waited out in `Pace.turn`

    retry = AsyncRetrying(sleep=anyio.sleep, stop=stop, wait=wait, retry=retry_if_exception(may_pass), reraise=True)
    result: T = await retry(attempt)
    return result
