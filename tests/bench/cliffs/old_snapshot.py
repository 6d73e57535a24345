"""How the daemon's own tables grow while a snapshot keeps PostgreSQL from reusing their space."""

import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager

from harness import Database, Service

from ..backlog import Backlog
from ..contestants import Attempt, Coalesced
from ..lab import Lab
from ..publish import Result
from ..race import race
from ..summary import LIVE_MEASURES, measurements, named_figures
from ..workloads import DISTINCT

_GROWTH = "own tables' MB/hour"
_STREAM = DISTINCT.but(events=20_000, keys=100_000, rate=1000, partitions=100)


def _own_megabytes(db: Database) -> float:
    return float(
        db.value("""
            SELECT sum(pg_total_relation_size(oid)) / 1e6 FROM pg_class
            WHERE relnamespace = 'coalesced'::regnamespace AND relkind = 'r'""")
    )


class _Growing(Coalesced):
    def __init__(self, *, under_a_snapshot: bool) -> None:
        super().__init__()
        self._under_a_snapshot = under_a_snapshot
        self._started_at = self._megabytes_before = 0.0

    @contextmanager
    def attempt(self, lab: Lab, backlog: Backlog, db: Database) -> Iterator[Attempt]:
        with super().attempt(lab, backlog, db) as attempt, db.connect(autocommit=True) as reader:
            if self._under_a_snapshot:
                reader.execute("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1")
            self._started_at, self._megabytes_before = time.monotonic(), _own_megabytes(db)
            yield attempt

    def figures(self, lab: Lab, db: Database, services: Sequence[Service]) -> Mapping[str, float]:
        hours = (time.monotonic() - self._started_at) / 3600
        return {_GROWTH: (_own_megabytes(db) - self._megabytes_before) / hours}


def run(lab: Lab) -> Iterator[Result]:
    races = [
        race(lab, _STREAM.but(name=name), [_Growing(under_a_snapshot=held)])
        for name, held in (("no-snapshot", False), ("old-snapshot", True))
    ]
    title = f"An old snapshot, with {_STREAM.partitions} Kafka partitions"
    yield measurements(races, {**named_figures(_GROWTH), **LIVE_MEASURES}, title)
