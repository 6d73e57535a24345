"""Ordinary circumstances that can make the database's work many times dearer."""

from collections.abc import Iterator

from ..lab import Lab
from ..publish import Result
from . import hot_trigger, large_array, old_snapshot, stuck_key, unwritable_rows


def run(lab: Lab) -> Iterator[Result]:
    for cliff in (unwritable_rows, stuck_key, old_snapshot, large_array, hot_trigger):
        yield from cliff.run(lab)
