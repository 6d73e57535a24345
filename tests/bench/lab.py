"""What all suites share: the options of this run, and the servers."""

import sys
from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from contextlib import AbstractContextManager, ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

from harness import Kafka, Postgres
from harness.certificates import self_signed

T = TypeVar("T")

POSTGRES_SETTINGS = {
    "shared_buffers": "2GB",
    "wal_buffers": "64MB",
    "work_mem": "64MB",
    "random_page_cost": 1.1,
    "jit": "off",
    # Housekeeping would strike one run and spare the next, so it happens between them.
    "autovacuum": "off",
    "checkpoint_timeout": "1h",
    "max_wal_size": "16GB",
    "min_wal_size": "2GB",
    # The clock stops at a commit, so nothing has to poll the table.
    "track_commit_timestamp": "on",
}

_KAFKA_SETTINGS = {
    # Consumers that start together get their partitions together, before the clock starts.
    "group.initial.rebalance.delay.ms": 400,
    "log.segment.delete.delay.ms": 0,
}
_KAFKA_JVM = ("-Xms1g", "-Xmx1g", "-XX:+UseParallelGC")


def _new_kafka() -> Kafka:
    kafka = Kafka(_KAFKA_SETTINGS, listeners={"TLS": "SSL"}, jvm=_KAFKA_JVM)
    _, key = self_signed(kafka.folder, "broker")
    kafka.settings |= {"ssl.keystore.type": "PEM", "ssl.keystore.location": key}
    return kafka


@dataclass
class Lab:
    """Servers start when they are first used, and stop when `cleanup` is closed."""

    runs: int
    scale: float
    workloads: Sequence[str]
    contestants: Sequence[str]
    wrap: Sequence[str]
    """A command, such as a profiler, that the daemon runs under."""
    cleanup: ExitStack
    warmed_up_s: dict[str, float] = field(default_factory=lambda: defaultdict(float))
    _shared: dict[Hashable, Any] = field(default_factory=dict)

    @property
    def postgres(self) -> Postgres:
        return self.shared(Postgres, lambda: Postgres(POSTGRES_SETTINGS))

    @property
    def kafka(self) -> Kafka:
        return self.shared(Kafka, _new_kafka)

    @property
    def kafka_certificate(self) -> Path:
        """What a client of the listener "TLS" has to trust."""
        return self.kafka.folder / "broker.crt"

    def shared(self, name: Hashable, make: Callable[[], AbstractContextManager[T]]) -> T:
        """The one thing of that name, which is made and entered at the first call."""
        if name not in self._shared:
            self._shared[name] = self.cleanup.enter_context(make())
        thing: T = self._shared[name]
        return thing

    def scaled(self, count: int) -> int:
        return max(1, round(count * self.scale))

    def wants(self, workload: str) -> bool:
        """Whether --only lets that workload run."""
        return not self.workloads or workload in self.workloads


def progress(line: str) -> None:
    """Say what is going on, apart from the results."""
    print(line, file=sys.stderr, flush=True)
