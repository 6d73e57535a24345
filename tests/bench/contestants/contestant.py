"""What a race needs of those in it."""

import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass

from harness import Database, Service
from harness.waiting import PATIENCE

from ..backlog import Backlog, verify
from ..lab import Lab
from ..stream import StreamStart
from ..workloads import Workload

# More than a broker sends and logs while a group forms, and less than the smallest backlog.
_FIRST_FETCH_BYTES = 100_000


@dataclass(frozen=True)
class Attempt:
    """A contestant at work, from the moment that its start-up is over."""

    services: Sequence[Service]
    is_finished: Callable[[], bool]
    finished_at: Callable[[], float] | None = None
    """In seconds since 1970; only for a contestant that commits nothing."""


class Contestant(ABC):
    name: str
    relation = "totals"
    """Where the outcome shows."""
    written_table = "totals"
    """The table whose last commit stops the clock."""
    totals: Sequence[str] = ("events", "amount", "sequence")
    """Those that it can keep."""
    warm_up_s = 0.0
    """How long its process must have worked, on any workload, before a run of it counts."""

    def events(self, workload: Workload) -> int:
        """The size of its backlog; smaller for one that would take minutes over the whole."""
        return workload.events

    @abstractmethod
    def attempt(self, lab: Lab, backlog: Backlog, db: Database) -> AbstractContextManager[Attempt]:
        """Entering returns as the clock is to start. Leaving closes its database connections."""

    def figures(self, lab: Lab, db: Database, services: Sequence[Service]) -> Mapping[str, float]:
        """Whatever else it measures, by name, after the clock has stopped and before it leaves."""
        return {}

    def verify(self, backlog: Backlog, db: Database) -> None:
        verify(db, backlog.workload, [backlog.feed], self.relation, self.totals)


class FirstFetch:
    """Tells, from outside any consumer, when the broker starts to send a backlog."""

    def __init__(self, lab: Lab) -> None:
        self._broker = lab.kafka.process
        self._before = self._broker.bytes_written()

    def wait(self, consumer: Service) -> None:
        deadline = time.monotonic() + PATIENCE
        while (running := consumer.running) and time.monotonic() < deadline:
            if self._broker.bytes_written() - self._before > _FIRST_FETCH_BYTES:
                return
            time.sleep(0.001)
        state = "fetches nothing" if running else "has ended"
        raise ChildProcessError(f"{consumer.name} {state}\n{consumer.log_tail()}")


def start_of(lab: Lab, backlog: Backlog, db: Database) -> FirstFetch | StreamStart:
    """Call it before the consumer starts. Its `wait` returns as the clock is to start."""
    return StreamStart(backlog, db) if backlog.workload.rate else FirstFetch(lab)


def has_exited(service: Service) -> bool:
    """Insists that the exit was a good one."""
    if service.running:
        return False
    assert service.process.wait() == 0, service.log_tail()
    return True
