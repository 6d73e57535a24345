"""How the cost of an event changes with size, and how instances share the work."""

import statistics
from collections.abc import Iterator

from ..contestants import Coalesced
from ..lab import Lab
from ..publish import Result
from ..race import Race, race
from ..run import Run
from ..summary import Ratio, targets
from ..table import Table, figure, median_and_spread
from ..workloads import DISTINCT, HOT

# A thousand keys spread evenly enough over 80 partitions.
_BASE = HOT.but(name="base", events=2_000_000, keys=1000)
_FEW_ROWS = DISTINCT.but(name="few-rows", events=40_000, keys=100_000)
_FEW_SILENT = _BASE.but(name="few-silent", events=4_000_000, keys=3, partitions=20)
_TENFOLD = {
    "events": (
        _BASE.but(name="few-events", events=800_000),
        _BASE.but(name="many-events", events=8_000_000),
    ),
    "hot keys": (_BASE.but(name="few-keys", keys=100), _BASE),
    "partitions": (_BASE, _BASE.but(name="many-partitions", partitions=80)),
    "silent partitions": (_FEW_SILENT, _FEW_SILENT.but(name="many-silent", partitions=200)),
    "distinct keys": (_FEW_ROWS, _FEW_ROWS.but(name="many-rows", events=400_000, keys=1_000_000)),
}
_INSTANCES = (1, 2, 4)


def _cost(run: Run) -> float:
    return run.cpu_us + run.postgres_cpu_us


def _tenfold(lab: Lab) -> Iterator[Result]:
    workloads = {each.name: each for pair in _TENFOLD.values() for each in pair}
    races = {name: race(lab, each, [Coalesced()]) for name, each in workloads.items()}
    costs = {name: each.medians("coalesced", measure=_cost) for name, each in races.items()}
    yield targets(
        "CPU per event, the daemon's and PostgreSQL's, at ten times the size",
        [
            Ratio(
                f"{what}: {big.name} / {small.name}",
                costs[big.name],
                costs[small.name],
                at_most=1.3,
            )
            for what, (small, big) in _TENFOLD.items()
        ],
    )
    rows = [
        [name, f"{runs[0].events:,}", f"{each.workload.keys:,}", str(each.workload.partitions)]
        + [median_and_spread(values) for values in ([r.rate for r in runs], [*map(_cost, runs)])]
        for name, each in races.items()
        for runs in each.runs.values()
    ]
    header = ["workload", "events", "keys", "partitions", "events/s", "CPU µs/event"]
    yield Table("Sizes", header, rows)


def _division(outcome: Race) -> Iterator[list[str]]:
    for name, runs in outcome.runs.items():
        busiest_first = [sorted(run.cpu_seconds, reverse=True) for run in runs]
        seconds = [statistics.median(each) for each in zip(*busiest_first, strict=True)]
        shares = ", ".join(f"{each / (sum(seconds) or 1):.0%}" for each in seconds)
        rates = median_and_spread([run.rate for run in runs])
        yield [
            outcome.workload.name,
            name,
            rates,
            figure(statistics.median(map(_cost, runs))),
            shares,
        ]


def run(lab: Lab) -> Iterator[Result]:
    yield from _tenfold(lab)
    groups = [Coalesced(f"instances-{count}", instances=count) for count in _INSTANCES]
    shared = [_BASE.but(name="shared-hot"), DISTINCT.but(name="shared-distinct", events=150_000)]
    rows = [row for workload in shared for row in _division(race(lab, workload, groups))]
    header = ["workload", "contestant", "events/s", "CPU µs/event", "each instance's share of CPU"]
    yield Table("Instances on one machine", header, rows)
