"""The Debezium JDBC sink on a standalone Kafka Connect worker."""

import json
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from http import HTTPStatus
from http.client import HTTPConnection

from confluent_kafka import Consumer, TopicPartition

from harness import Database
from harness.process import Command
from harness.service import LOOPBACK, accepts_connections
from harness.waiting import PATIENCE

from ..backlog import Backlog
from ..lab import Lab
from ..routes import java_route
from ..stream import messages_in
from ..workloads import Workload
from .contestant import Attempt, Contestant, start_of
from .jvm import Jvm, jdbc_url

JVM_OPTIONS = ("-XX:+UseParallelGC", "-Xms256m", "-Xmx2g")

SETTINGS = {
    "connector.class": "io.debezium.connector.jdbc.JdbcSinkConnector",
    "tasks.max": 2,
    "insert.mode": "upsert",
    "primary.key.mode": "record_value",
    "primary.key.fields": "id",
    "use.reduction.buffer": "true",
    "dialect.postgres.unnest.insert.enabled": "true",
    "consumer.override.max.partition.fetch.bytes": 4 << 20,
    "consumer.override.heartbeat.interval.ms": 100,
    "consumer.override.fetch.max.wait.ms": 10,
    "consumer.override.receive.buffer.bytes": -1,
    "key.converter": "org.apache.kafka.connect.converters.ByteArrayConverter",
    "value.converter": "org.apache.kafka.connect.json.JsonConverter",
}

BATCH_SETTINGS = ("batch.size", "consumer.override.max.poll.records")
# Larger batches merge more, but cost more to hold.
BATCH_OF_REPEATING_KEYS = 20_000
BATCH_OF_DISTINCT_KEYS = 5000

# It has no window, but the broker can hold each fetch back for as long.
LIVE_SETTINGS = {
    "consumer.override.fetch.min.bytes": 32 << 20,
    "consumer.override.fetch.max.wait.ms": 1000,
}

_MOST_EVENTS = 1_000_000


class _Worker(Jvm):
    def __init__(self, brokers: str) -> None:
        super().__init__()
        self._brokers = brokers
        self._port = self.reserve_port()

    def command(self) -> Command:
        settings = {
            "bootstrap.servers": self._brokers,
            "listeners": f"http://{LOOPBACK}:{self._port}",
            "key.converter": SETTINGS["key.converter"],
            "value.converter": SETTINGS["value.converter"],
            "offset.storage.file.filename": self.folder / "offsets",
            "offset.flush.interval.ms": 500,
            "plugin.discovery": "service_load",
        }
        main_class = "org.apache.kafka.connect.cli.ConnectStandalone"
        java = self.java("connect_sink", JVM_OPTIONS, main_class)
        return [*java, self.write_properties("worker", settings)]

    def ready(self) -> bool:
        return accepts_connections(self._port) and self._send("GET", "/health")[0] == HTTPStatus.OK

    def request(self, method: str, path: str, body: object = None) -> str:
        status, reply = self._send(method, path, body)
        assert status < HTTPStatus.BAD_REQUEST, reply
        return reply

    def _send(self, method: str, path: str, body: object = None) -> tuple[int, str]:
        with closing(HTTPConnection(LOOPBACK, self._port, timeout=PATIENCE)) as connection:
            content = json.dumps(body) if body else None
            connection.request(method, path, content, {"Content-Type": "application/json"})
            reply = connection.getresponse()
            return reply.status, reply.read().decode()


class ConnectSink(Contestant):
    name = "connect"
    totals = ("sequence",)
    warm_up_s = 20

    def __init__(self, settings: Mapping[str, object] | None = None) -> None:
        self._settings = settings or {}

    def events(self, workload: Workload) -> int:
        """It merges within a poll only, so a longer backlog would not raise its rate."""
        return workload.events if workload.rate else min(workload.events, _MOST_EVENTS)

    @contextmanager
    def attempt(self, lab: Lab, backlog: Backlog, db: Database) -> Iterator[Attempt]:
        worker = lab.shared(_Worker, lambda: _Worker(lab.kafka.bootstrap))
        workload, topic = backlog.workload, backlog.topic.name
        batch = BATCH_OF_DISTINCT_KEYS if workload.is_distinct else BATCH_OF_REPEATING_KEYS
        connector = {
            **SETTINGS,
            **dict.fromkeys(BATCH_SETTINGS, batch),
            **(LIVE_SETTINGS if workload.rate else {}),
            **self._settings,
            **{f"consumer.override.{k}": v for k, v in java_route(lab, workload).items()},
            "topics": topic,
            "collection.name.format": "totals",
            "connection.url": jdbc_url(db),
            "connection.username": db.user,
            "connection.password": "unused",
        }
        if workload.connect_schema not in workload.envelope:
            connector["value.converter.schema.content"] = workload.connect_schema
        partitions = [TopicPartition(topic, number) for number in range(workload.partitions)]
        group = lab.kafka.client_settings({"group.id": f"connect-{db.name}"})
        log_start = len(worker.log)

        with closing(Consumer(group)) as onlooker:

            def is_finished() -> bool:
                assert "ERROR" not in worker.log[log_start:], worker.log[log_start:]
                offsets = onlooker.committed(partitions, PATIENCE)
                return bool(sum(max(each.offset, 0) for each in offsets) == messages_in(workload))

            # Starting a connector takes a while, and none of it may pass before the wait begins.
            request = {"name": db.name, "config": connector, "initial_state": "STOPPED"}
            worker.request("POST", "/connectors", request)
            worker.forget_peak_memory()
            start = start_of(lab, backlog, db)
            worker.request("PUT", f"/connectors/{db.name}/resume")
            start.wait(worker)
            yield Attempt([worker], is_finished)
            worker.request("DELETE", f"/connectors/{db.name}")
