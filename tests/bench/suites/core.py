"""The daemon against the two limits of its job: reading Kafka, and writing PostgreSQL."""

from collections.abc import Iterator

from ..contestants import BatchedStatement, Coalesced, ConsumeOnly, TransactionPerEvent
from ..lab import Lab
from ..publish import Result
from ..race import race
from ..summary import measurements, speed_ratio, targets
from ..workloads import DISTINCT, HOT


def run(lab: Lab) -> Iterator[Result]:
    both = [Coalesced(), TransactionPerEvent()]
    hot = race(lab, HOT.but(events=12_000_000), [*both, ConsumeOnly()])
    distinct = race(
        lab, DISTINCT.but(events=500_000), [*both, BatchedStatement(1), BatchedStatement(2)]
    )
    yield measurements([hot, distinct])
    yield targets(
        "Events a second",
        [
            speed_ratio(hot, "coalesced", ["consume-only"], 0.5),
            speed_ratio(hot, "coalesced", ["per-event"], None),
            speed_ratio(distinct, "coalesced", ["bare-1", "bare-2"], 0.55),
            speed_ratio(distinct, "coalesced", ["per-event"], None),
        ],
    )
