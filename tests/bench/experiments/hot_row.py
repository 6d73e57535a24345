"""One counter row, and a daemon that counts events into it."""

import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from confluent_kafka import Producer

from harness import Daemon, Database, Kafka, Postgres, Topic, wait_until
from harness.rivals import Connection, repeating
from harness.waiting import PATIENCE

INCREMENT = "UPDATE counter SET total = total + 1, version = version + 1"
TOTAL = "SELECT total FROM counter"

_POLL_S = 0.002
_COUNT = {"version": "version", "merge": {"count": ["total"]}}

STRATEGIES: Mapping[str, Mapping[str, object]] = {
    "optimistic": _COUNT,
    "pessimistic": _COUNT,
    "advisory": {**_COUNT, "advisory": {"key": "id"}},
    "delta": {**_COUNT, "delta": {"table": "deltas", "view": "live", "fold_every": "1s"}},
    "refresh": {
        "refresh": "UPDATE counter SET total = (SELECT count(*) FROM orders), "
        "version = version + 1 WHERE id = ANY($1)"
    },
}


def create_counter(postgres: Postgres) -> Database:
    """Every writer advances `version`, so that column counts the row's writes."""
    db = postgres.create_database()
    db.execute("""
        CREATE TABLE counter (id int PRIMARY KEY, total bigint, version bigint);
        CREATE TABLE orders ();
        INSERT INTO counter VALUES (1, 0, 0)""")
    return db


class Events:
    """Sends events for the row, and notes when `watch` first sees each of them counted."""

    def __init__(self, topic: Topic) -> None:
        self._topic = topic.name
        settings = {"enable.idempotence": True, "linger.ms": 0}
        self._producer = Producer(topic.broker.client_settings(settings))
        self._producer.list_topics(topic.name, PATIENCE)
        self._changed = threading.Condition()
        self._sent_at: list[float] = []
        self._seen_at: list[float] = []

    def send(self) -> int:
        """Returns the total that shows this event, as there is one partition."""
        with self._changed:
            self._sent_at.append(time.monotonic())
            self._producer.produce(self._topic, b'{"id":1}')
            return len(self._sent_at)

    def wait_until_seen(self, total: int) -> None:
        with self._changed:
            assert self._changed.wait_for(lambda: len(self._seen_at) >= total, PATIENCE)

    def delays(self) -> list[float]:
        """Seconds from sending to seeing, for every event; fails if any was counted twice."""
        self.wait_until_seen(len(self._sent_at))
        return [seen - sent for sent, seen in zip(self._sent_at, self._seen_at, strict=True)]

    def watch(self, connection: Connection, query: str) -> None:
        [(total,)] = connection.execute(query).fetchall()
        with self._changed:
            if total > len(self._seen_at):
                self._seen_at += [time.monotonic()] * (total - len(self._seen_at))
                self._changed.notify_all()
        time.sleep(_POLL_S)


@contextmanager
def counting(kafka: Kafka, db: Database, strategy: str, window_ms: int) -> Iterator[Events]:
    """Run the daemon with that strategy, from the moment when it has its partition."""
    topic = kafka.create_topic()
    pipeline = {"table": "counter", "window": f"{window_ms}ms", "strategy": strategy}
    with Daemon(topic, db, {**pipeline, **STRATEGIES[strategy]}) as daemon:
        daemon.start()
        wait_until(lambda: daemon.metric("coalesced_partitions"))
        yield Events(topic)


@contextmanager
def watching(db: Database, events: Events, query: str) -> Iterator[None]:
    with repeating(db, lambda connection: events.watch(connection, query)):
        yield
