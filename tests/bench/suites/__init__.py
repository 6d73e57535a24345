"""Every suite, in the order in which `all` runs them."""

from collections.abc import Callable, Iterator

from ..lab import Lab
from ..publish import Result

SUITES: dict[str, Callable[[Lab], Iterator[Result]]] = {}
