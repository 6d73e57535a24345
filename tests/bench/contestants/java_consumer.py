"""The hand-written consumer in peers/java_consumer."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager

from harness import Database
from harness.process import Command

from ..backlog import Backlog
from ..lab import Lab
from ..routes import java_route
from ..stream import messages_in
from .contestant import Attempt, Contestant, has_exited, start_of
from .jvm import Jvm, jdbc_url

JVM_OPTIONS = ("-XX:+UseParallelGC", "-Xms64m", "-Xmx1g")

SETTINGS = {
    "workers": 2,
    "window.ms": 1000,
    "flush.every.ms": 10,
    "flush.keys": 50_000,
    "statement.rows": 5000,
    "queue.keys": 500_000,
    "auto.offset.reset": "earliest",
    "enable.auto.commit": "false",
    "max.poll.records": 500,
    "max.partition.fetch.bytes": 256 << 10,
    "fetch.max.wait.ms": 10,
    "receive.buffer.bytes": -1,
}

# No event waits longer than a window of 1 s, and each worker writes only once in that time.
LIVE_SETTINGS = {"window.ms": 0, "flush.every.ms": 1000}
# With `= ANY`, PostgreSQL looks for every key in every partition.
PARTITIONED_SETTINGS = {"read.by": "join"}


class _Consumer(Jvm):
    def __init__(self, options: Sequence[str]) -> None:
        super().__init__()
        self._options = options

    def command(self) -> Command:
        return self.java("java_consumer", self._options, "Main")

    def ready(self) -> bool:
        return "ready" in self.log


class JavaConsumer(Contestant):
    name = "java"
    warm_up_s = 6
    jvm_options: Sequence[str] = JVM_OPTIONS

    def __init__(self, settings: Mapping[str, object] | None = None) -> None:
        self._settings = settings or {}

    @contextmanager
    def attempt(self, lab: Lab, backlog: Backlog, db: Database) -> Iterator[Attempt]:
        jvm = lab.shared(self.name, lambda: _Consumer(self.jvm_options))
        workload = backlog.workload
        columns = workload.columns
        job = {
            **SETTINGS,
            **(LIVE_SETTINGS if workload.rate else {}),
            **(PARTITIONED_SETTINGS if workload.table_partitions else {}),
            **self._settings,
            **java_route(lab, workload),
            "group.id": db.name,
            "topic": backlog.topic.name,
            "jdbc.url": jdbc_url(db),
            "key.type": workload.key.type,
            "columns.optional": bool(workload.shapes),
        }
        for kind in ("bigint", "text"):
            job[f"columns.{kind}"] = ",".join(each.name for each in columns if each.type == kind)
        if workload.rate:
            job["live.events"] = messages_in(workload)
        file = jvm.write_properties(db.name, job)
        jvm.forget_peak_memory()
        start = start_of(lab, backlog, db)
        jvm.process.tell(str(file))
        start.wait(jvm)
        yield Attempt([jvm], lambda: has_exited(jvm) or f"finished {file}" in jvm.log)


class LeanJavaConsumer(JavaConsumer):
    """Tuned for memory instead of speed; its heap holds only a few keys."""

    name = "java-lean"
    jvm_options = ("-XX:+UseSerialGC", "-Xms16m", "-Xmx32m")
