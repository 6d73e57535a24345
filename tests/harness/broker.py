"""A Kafka cluster and its topics, as a client sees them."""

import json
import logging
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import dataclass
from typing import Any

from confluent_kafka import Consumer, KafkaException, Producer, TopicPartition
from confluent_kafka.admin import AdminClient, ConfigResource, NewPartitions, NewTopic

from .paths import TOOLS
from .process import run_checked
from .service import unique_name
from .waiting import PATIENCE, wait_until

MAX_MESSAGE_BYTES = 32 << 20
"""Twice the daemon's limit, so that tests can exceed that."""

_BY_KEY = -1

# Outages are routine here, and a call that fails says so itself.
_quiet = logging.getLogger("librdkafka")
_quiet.disabled = True


@dataclass(frozen=True)
class Message:
    """Bytes are sent as they are, a str as UTF-8, None as null, and anything else as JSON.

    Without a partition it goes where its key says, or to partition 0 if it has no key.
    """

    value: object
    key: object = None
    partition: int | None = None
    timestamp_ms: int = 0


def encode(content: object) -> bytes | None:
    if content is None or isinstance(content, bytes):
        return content
    return (content if isinstance(content, str) else json.dumps(content)).encode()


class Broker:
    """A running cluster, which another process may own."""

    def __init__(self, bootstrap: str) -> None:
        self.bootstrap = bootstrap

    def client_settings(self, more: Mapping[str, object] | None = None) -> dict[str, object]:
        return {"bootstrap.servers": self.bootstrap, "logger": _quiet, **(more or {})}

    def administer(self, request: str, subject: object) -> None:
        """Make one AdminClient request about one subject, and wait for its result."""
        admin = AdminClient(self.client_settings())
        for result in getattr(admin, request)([subject]).values():
            result.result(PATIENCE)

    def create_topic(
        self, name: str = "", partitions: int = 1, config: Mapping[str, str] | None = None
    ) -> "Topic":
        """A topic that is ready for use, with a unique name unless one is given."""
        topic = Topic(self, name or unique_name("topic"))
        self._create(topic.name, partitions, dict(config or {}))
        topic.wait_for_partitions(partitions)
        return topic

    def group_members(self, group: str) -> set[str]:
        """The ids of a group's members. One that leaves and joins again gets a new id."""
        found = AdminClient(self.client_settings()).list_groups(group, PATIENCE)
        return {member.id for each in found for member in each.members}

    def _create(self, name: str, partitions: int, config: dict[str, str]) -> None:
        self.administer("create_topics", NewTopic(name, partitions, 1, config=config))


@dataclass(frozen=True)
class Topic:
    """The embedded broker cannot delete a topic, add partitions or run transactions."""

    broker: Broker
    name: str

    def produce(self, messages: Iterable[object], key: str | None = None) -> None:
        """Send messages in order, and wait until they are stored.

        Each is a `Message` or just a value. `key` names the field that keys the latter.
        """
        self._send(self._producer({}), messages, key)

    @contextmanager
    def transaction(self, messages: Iterable[object], *, commit: bool = True) -> Iterator[None]:
        """Send messages in a transaction that stays open until the `with` block ends."""
        producer = self._producer({"transactional.id": unique_name("producer")})
        producer.init_transactions(PATIENCE)
        producer.begin_transaction()
        self._send(producer, messages, None)
        yield
        (producer.commit_transaction if commit else producer.abort_transaction)(PATIENCE)

    def end_offsets(self) -> list[int]:
        """The offset after the last message, for each partition."""
        with self._consumer("harness") as consumer:
            return [
                consumer.get_watermark_offsets(partition, PATIENCE)[1]
                for partition in self._partitions(consumer)
            ]

    def group_offsets(self, group: str) -> dict[int, int]:
        """What a consumer group has committed, by partition."""
        with self._consumer(group) as consumer:
            found = consumer.committed(self._partitions(consumer), PATIENCE)
        return {each.partition: each.offset for each in found if each.offset >= 0}

    def commit_offsets(self, group: str, offsets: Mapping[int, int]) -> None:
        """Commit as a consumer of `group` would have."""
        with self._consumer(group) as consumer:
            positions = [TopicPartition(self.name, *position) for position in offsets.items()]
            consumer.commit(offsets=positions, asynchronous=False)

    def grow_to(self, partitions: int) -> None:
        self.broker.administer("create_partitions", NewPartitions(self.name, partitions))
        self.wait_for_partitions(partitions)

    def configure(self, config: Mapping[str, str]) -> None:
        """Replace the topic's own settings."""
        self.broker.administer("alter_configs", ConfigResource("topic", self.name, dict(config)))

    def delete(self) -> None:
        self.broker.administer("delete_topics", self.name)
        self.wait_for_partitions(0)

    def delete_records(self, before: int, partition: int = 0) -> None:
        """Drop the start of a partition, as retention does."""
        arguments = [self.broker.bootstrap, self.name, str(partition), str(before)]
        run_checked([TOOLS / "delete-records", *arguments])

    def wait_for_partitions(self, count: int) -> None:
        """Wait until exactly that many partitions exist, and their leader answers for them."""

        def served() -> bool:
            try:
                return len(self.end_offsets()) == count
            except KafkaException:
                return False

        wait_until(served, f"{count} partitions in {self.name}")

    def _partitions(self, consumer: Any) -> list[Any]:
        numbers = consumer.list_topics(self.name, PATIENCE).topics[self.name].partitions
        return [TopicPartition(self.name, number) for number in sorted(numbers)]

    def _consumer(self, group: str) -> "closing[Any]":
        settings = {"group.id": group, "isolation.level": "read_uncommitted"}
        return closing(Consumer(self.broker.client_settings(settings)))

    def _producer(self, more: Mapping[str, object]) -> Any:
        settings = {
            "enable.idempotence": True,
            "message.max.bytes": MAX_MESSAGE_BYTES,
            "queue.buffering.max.messages": 10_000_000,
        }
        producer = Producer(self.broker.client_settings({**settings, **more}))
        # Otherwise a new producer can idle for a second before it looks the topic up.
        producer.list_topics(self.name, PATIENCE)
        return producer

    def _send(self, producer: Any, messages: Iterable[Any], key_field: str | None) -> None:
        errors = []

        def report(error: object, _message: object) -> None:
            if error:
                errors.append(error)

        for item in messages:
            message = item
            if not isinstance(item, Message):
                message = Message(item, item[key_field] if key_field else None)
            partition = message.partition
            if partition is None:
                partition = 0 if message.key is None else _BY_KEY
            producer.produce(
                self.name,
                encode(message.value),
                encode(message.key),
                partition,
                timestamp=message.timestamp_ms,
                on_delivery=report,
            )
        unsent = producer.flush(PATIENCE)
        assert not unsent and not errors, f"{unsent} messages unsent; errors: {errors[:3]}"
