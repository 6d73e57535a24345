"""The hand-written consumer in peers/java_consumer."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from harness import Database
from harness.process import Command

from ..backlog import Backlog
from ..lab import Lab
from .contestant import Attempt, Contestant, FirstFetch, has_exited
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

    @contextmanager
    def attempt(self, lab: Lab, backlog: Backlog, db: Database) -> Iterator[Attempt]:
        jvm = lab.shared(self.name, lambda: _Consumer(self.jvm_options))
        columns = backlog.workload.columns
        job = {
            **SETTINGS,
            "bootstrap.servers": lab.kafka.bootstrap,
            "group.id": db.name,
            "topic": backlog.topic.name,
            "jdbc.url": jdbc_url(db),
            "key.type": backlog.workload.key.type,
        }
        for kind in ("bigint", "text"):
            job[f"columns.{kind}"] = ",".join(each.name for each in columns if each.type == kind)
        file = jvm.write_properties(db.name, job)
        jvm.forget_peak_memory()
        first_fetch = FirstFetch(lab)
        jvm.process.tell(str(file))
        first_fetch.wait(jvm)
        yield Attempt([jvm], lambda: has_exited(jvm) or f"finished {file}" in jvm.log)


class LeanJavaConsumer(JavaConsumer):
    """Tuned for memory instead of speed; its heap holds only a few keys."""

    name = "java-lean"
    jvm_options = ("-XX:+UseSerialGC", "-Xms16m", "-Xmx32m")
