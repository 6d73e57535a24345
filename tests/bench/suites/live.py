"""What a live stream costs PostgreSQL, beside the same events as a backlog."""

from collections.abc import Iterator
from dataclasses import replace

from ..contestants import Coalesced, ConnectSink, JavaConsumer, LastValue
from ..lab import Lab
from ..publish import Result
from ..race import Race, race
from ..summary import LIVE_MEASURES, limits, measurements, postgres_ratio, targets
from ..workloads import DISTINCT, Workload

_SECONDS = 10
_CONTESTANTS = (Coalesced(), JavaConsumer(), LastValue(), ConnectSink())


def _stream(name: str, rate: int, table_partitions: int = 0) -> Workload:
    """No key comes twice, so a backlog saves no row writes."""
    events = rate * _SECONDS
    return DISTINCT.but(name=name, rate=rate, events=events, table_partitions=table_partitions)


_STREAMS = (
    _stream("live-1k", 1000),
    _stream("live-20k", 20_000),
    _stream("live-1k-100-parts", 1000, table_partitions=100),
    _stream("live-20k-100-parts", 20_000, table_partitions=100),
)


def _as_backlog(lab: Lab, stream: Workload) -> Race:
    """--only takes it along with its stream."""
    outcome = race(lab, stream.but(rate=0), _CONTESTANTS)
    name = stream.name.replace("live", "backlog")
    return replace(outcome, workload=outcome.workload.but(name=name))


def run(lab: Lab) -> Iterator[Result]:
    pairs = [(race(lab, each, _CONTESTANTS), _as_backlog(lab, each)) for each in _STREAMS]
    yield targets(
        "PostgreSQL's CPU",
        [
            postgres_ratio((live, name), (backlog, name), 2.5 if name == "coalesced" else None)
            for live, backlog in pairs
            for name in live.runs
        ],
    )
    streams = [live for live, _ in pairs]
    yield limits("Transactions a second", streams, lambda run: run.transaction_rate, 12)
    yield measurements([each for pair in pairs for each in pair], LIVE_MEASURES)
