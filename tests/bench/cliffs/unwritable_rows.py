"""What a few rows that cannot be written cost PostgreSQL, and how they delay the others."""

from collections.abc import Iterator, Mapping, Sequence

from harness import Database, Service

from ..contestants import Coalesced
from ..lab import Lab
from ..publish import Result
from ..race import race
from ..summary import LIVE_MEASURES, limits, measurements, named_figures, postgres_ratio, targets
from ..workloads import DISTINCT, Column
from .obstacles import AwaitingParents, Refusing, breaking_a_check, lacking_parents

_PERCENTS = (0, 1, 10)
_LATEST_MS = 1200
_P99, _WORST = "good rows' p99 ms", "good rows' worst ms"

# No total records when an event was sent, so any time passes.
_SENT = Column("sent", "bigint", "$now", "sent", rule="max")
_NEW_ROWS = DISTINCT.but(events=20_000, keys=20_000, rate=2000, columns=(_SENT,))
_OLD_ROWS = DISTINCT.but(events=10_000, keys=10_000, rate=1000, columns=(_SENT,))
_BACKLOG = _OLD_ROWS.but(rate=0, columns=())


class _Timed(Coalesced):
    """Also measures how long each written row took from its event's sending to its commit."""

    def figures(self, lab: Lab, db: Database, services: Sequence[Service]) -> Mapping[str, float]:
        [(p99, worst)] = db.rows("""
            SELECT percentile_cont(0.99) WITHIN GROUP (ORDER BY ms), max(ms)
            FROM (SELECT extract(epoch FROM pg_xact_commit_timestamp(xmin)) * 1e3 - sent / 1e3 AS ms
                  FROM totals WHERE sent IS NOT NULL) AS written""")
        return {_P99: float(p99), _WORST: float(worst)}


class _TimedAwaitingParents(_Timed, AwaitingParents):
    pass


class _TimedRefusing(_Timed, Refusing):
    pass


def run(lab: Lab) -> Iterator[Result]:
    orphans = [
        race(
            lab, lacking_parents(_NEW_ROWS, n).but(name=f"orphans-{n}"), [_TimedAwaitingParents(n)]
        )
        for n in _PERCENTS
    ]
    checked = [
        race(lab, breaking_a_check(_OLD_ROWS, n).but(name=f"check-{n}"), [_TimedRefusing()])
        for n in _PERCENTS
    ]
    backlogs = [
        race(lab, breaking_a_check(_BACKLOG, n).but(name=f"check-backlog-{n}"), [Refusing()])
        for n in _PERCENTS
    ]
    yield targets(
        "PostgreSQL's CPU with rows that cannot be written",
        [
            postgres_ratio((each, "coalesced"), (clean, "coalesced"), at_most=3)
            for clean, *others in (orphans, checked, backlogs)
            for each in others
        ],
    )
    live = [*orphans, *checked]
    delays = named_figures(_P99, _WORST)
    yield limits("Milliseconds until the slowest good row", live, delays[_WORST], _LATEST_MS)
    yield measurements(live, {**LIVE_MEASURES, **delays}, "Unwritable rows in a live stream")
    yield measurements(backlogs, LIVE_MEASURES, "Unwritable rows in a backlog")
