"""What one key that waits for its parent costs while no events come."""

import time
from collections.abc import Iterator, Mapping, Sequence

from harness import Database, Service

from ..lab import Lab
from ..publish import Result
from ..race import race
from ..summary import limits, measurements, named_figures
from ..workloads import HOT
from .obstacles import AwaitingParents, lacking_parents

_SETTLING_S = 2
_SECONDS = 10
_MOST_PERCENT = 1
_SENT, _OURS, _POSTGRES = "kB/s from Kafka", "daemon's % of a core", "PostgreSQL's % of a core"

# One percent of its keys is the busiest one, with more events than the daemon keeps in memory.
_STREAM = HOT.but(events=2_000_000, keys=100, spread={"zipf": 1.1}, rate=500_000)


class _InSilence(AwaitingParents):
    """Stays for a while after the last event that it can write."""

    def figures(self, lab: Lab, db: Database, services: Sequence[Service]) -> Mapping[str, float]:
        def counters() -> dict[str, float]:
            return {
                _SENT: lab.kafka.process.bytes_written() / 1e3,
                _OURS: services[0].process.cpu_seconds() * 100,
                _POSTGRES: lab.postgres.process.cpu_seconds() * 100,
            }

        seconds = lab.scaled(_SECONDS)
        time.sleep(_SETTLING_S)
        before = counters()
        time.sleep(seconds)
        return {name: (value - before[name]) / seconds for name, value in counters().items()}


def run(lab: Lab) -> Iterator[Result]:
    free, stuck = (
        race(lab, lacking_parents(_STREAM, keys).but(name=f"stuck-{keys}"), [_InSilence(keys)])
        for keys in (0, 1)
    )
    measures = named_figures(_SENT, _OURS, _POSTGRES)
    yield measurements([free, stuck], measures, "Silence with no key stuck, and with one")
    yield limits(
        "Percent of a core with a key stuck, on the busier side",
        [stuck],
        lambda run: max(run.figures[_OURS], run.figures[_POSTGRES]),
        _MOST_PERCENT,
    )
