"""A broker that is too old to give topics an id."""

import re
import time

import pytest

from harness import Database, Kafka, Proxy, wait_for_checkpoints, wait_until
from harness.service import LOOPBACK

ADD = {"table": "t", "merge": {"add": ["n"]}}
STORED_ID = "SELECT topic_id FROM coalesced.checkpoints WHERE topic = %s"

# In a reply to ApiVersions: the entry for Metadata, whose version 10 brought the ids, and the next.
METADATA_VERSIONS = re.compile(rb"\0\x03\0\0\0[\x0a-\x1f]\0(?=\0[\x04-\x08]\0)")

pytestmark = pytest.mark.real_kafka


@pytest.fixture
def private_kafka(use):
    """Clients that come through the listener OLD are offered no Metadata with ids."""
    kafka = Kafka(listeners={"OLD": "PLAINTEXT"})
    with Proxy(Database(int(kafka.addresses["OLD"].split(":")[1]))) as proxy:
        proxy.rewrite = lambda data: METADATA_VERSIONS.sub(b"\0\x03\0\0\0\x09\0", data)
        kafka.addresses["OLD"] = f"{LOOPBACK}:{proxy.db.port}"
        advertised = (f"{name}://{kafka.addresses[name]}" for name in ("PLAINTEXT", "OLD"))
        kafka.settings["advertised.listeners"] = ",".join(advertised)
        yield use(kafka)


def add(topic, *amounts):
    topic.produce({"id": 1, "n": n} for n in amounts)


def test_the_last_record_tells_a_new_topic_until_an_id_appears(private_kafka, db, new_daemon):
    """One test, since the broker takes long to start. Its sessions outlast the freeze."""
    old = {"brokers": private_kafka.addresses["OLD"], "properties": {"session.timeout.ms": 45_000}}
    daemons = {}
    for name in ("stopped", "running", "upgraded"):
        db.execute(f"CREATE TABLE {name} (id int PRIMARY KEY, n int)")
        topic = private_kafka.create_topic()
        add(topic, 1, 2)
        daemons[name] = new_daemon({**ADD, "table": name}, topic=topic, kafka=old).start()
        wait_for_checkpoints(db, topic)
        assert db.value(STORED_ID, [topic.name]) == ""
    stopped, running, upgraded = daemons.values()

    stopped.stop()
    running.freeze()
    for daemon in (stopped, running):
        daemon.topic.delete()
        add(private_kafka.create_topic(daemon.topic.name), 10, 20, 40)
    assert "offsets reset" in stopped.drain(78)
    time.sleep(2)  # A break in reading that is long enough to raise a doubt.
    running.thaw()
    assert running.process.wait() == 78
    assert db.rows("TABLE stopped UNION ALL TABLE running") == [(1, 3), (1, 3)]

    # Each refresh of the metadata makes it look at its last record, which repeats nothing.
    restless = {**old, "properties": {"topic.metadata.refresh.interval.ms": 200}}
    upgraded.configure({**ADD, "table": "upgraded"}, kafka=restless)
    upgraded.restart()
    for _ in range(5):
        add(upgraded.topic, 1)
        wait_for_checkpoints(db, upgraded.topic)
    upgraded.configure({**ADD, "table": "upgraded"})
    upgraded.restart()
    wait_until(lambda: db.value(STORED_ID, [upgraded.topic.name]))
    assert db.rows("TABLE upgraded") == [(1, 8)]
