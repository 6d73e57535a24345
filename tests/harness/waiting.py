"""Waiting on conditions instead of sleeping."""

import inspect
import time
from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")

PATIENCE = 60.0
"""Seconds after which a wait fails. Generous: only a failing test ever waits that long."""


def wait_until(condition: Callable[[], T | None], what: str = "", timeout: float = PATIENCE) -> T:
    """Poll `condition` and return its first true result; `what` describes it on failure."""
    deadline = time.monotonic() + timeout
    pause = 0.01
    while not (result := condition()):
        if time.monotonic() > deadline:
            what = what or inspect.getsource(condition).strip()
            raise TimeoutError(f"waited {timeout:g} s for: {what}")
        time.sleep(pause)
        pause = min(pause * 1.5, 0.1)
    return result


def wait_for_value(read: Callable[[], T], expected: T, timeout: float = PATIENCE) -> None:
    """Poll `read` until it returns `expected`; a failure shows what it returned instead."""
    try:
        wait_until(lambda: read() == expected, repr(expected), timeout)
    except TimeoutError as error:
        raise TimeoutError(f"{error}\nbut the value is: {read()!r}") from None


def wait_for_growth(read: Callable[[], float], by: float = 1, timeout: float = PATIENCE) -> None:
    """Poll `read` until it returns at least so much more than it does now."""
    target = read() + by
    wait_until(lambda: read() >= target, f"{target} from {inspect.getsource(read)}", timeout)
