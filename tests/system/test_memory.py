"""`memory` bounds the process, whatever the backlog and whatever keeps it from being written."""

import os

import pytest

from harness import Feed, holding, verify_totals, wait_for_checkpoints, wait_until

MB = 1 << 20
BUDGET = 16 * MB
PADDING = "x" * 10_000

pytestmark = [pytest.mark.real_kafka, pytest.mark.partitions(4)]


@pytest.fixture
def daemon(db, new_daemon):
    """Running and idle, with a sanitizer that does not hoard what is freed."""
    db.execute(f"{Feed.TABLE}; ALTER TABLE totals ADD note text")
    merge = {**Feed.PIPELINE["merge"], "last": ["note"]}
    daemon = new_daemon(
        {**Feed.PIPELINE, "merge": merge, "window": "1h"}, memory=f"{BUDGET // MB}MB"
    )
    daemon.env["ASAN_OPTIONS"] = f"{os.environ.get('ASAN_OPTIONS', '')}:quarantine_size_mb=1"
    daemon.start().wait_for_state("running")
    return daemon


def wait_until_reading_pauses(daemon):
    """The daemon has read some events, and no more through many polls."""
    counts = []

    def paused():
        counts.append(daemon.metric("coalesced_events_total"))
        return len(counts) > 15 and counts[-15] == counts[-1] > 0

    wait_until(paused)


def test_near_the_budget_the_oldest_keys_are_written_early(db, topic, daemon, use):
    feed = use(Feed(topic, count=100_000, keys=100_000, distinct=True)).wait()
    daemon.wait_for_metric("coalesced_events_total", 100_000)
    wait_until(lambda: db.value("SELECT count(*) FROM totals"))
    assert 0 < daemon.metric("coalesced_queue_bytes") <= BUDGET
    assert daemon.stop() == 0
    verify_totals(db, feed)


def test_at_the_budget_reading_pauses(db, topic, daemon, use):
    """The events shrink a hundredfold in Kafka, so a limit on what is fetched would not do."""
    events = 30_000
    idle_bytes = daemon.process.peak_resident_bytes()
    value = f'{{"id":$key,"amount":$amount,"note":"{PADDING}"}}'
    options = {"value": value, "property": "compression.type=lz4"}
    with holding(db, "LOCK totals"):
        feed = use(Feed(topic, count=events, keys=events, distinct=True, **options)).wait()
        wait_until_reading_pauses(daemon)
        assert daemon.metric("coalesced_queue_bytes") <= BUDGET
        assert daemon.process.peak_resident_bytes() - idle_bytes < events * len(PADDING) / 2
    daemon.wait_for_metric("coalesced_events_total", events)
    assert daemon.stop() == 0
    verify_totals(db, feed)


def test_a_stuck_hot_key_neither_grows_without_bound_nor_stops_the_rest(db, topic, daemon, use):
    db.execute("INSERT INTO totals (id) VALUES (1)")
    daemon.configure(Feed.PIPELINE, memory=f"{BUDGET // MB}MB")
    daemon.restart()
    with holding(db, "SELECT FROM totals FOR UPDATE"):
        feed = use(Feed(topic, count=500_000, keys=20, zipf=2)).wait()
        daemon.wait_for_metric("coalesced_events_total", 500_000)
        daemon.wait_for_metric("coalesced_queue_keys", 1)
        assert daemon.metric("coalesced_queue_bytes") < 4 * 500_000
    wait_for_checkpoints(db, topic)
    verify_totals(db, feed)


def test_stored_documents_count_towards_a_transactions_size(db, topic, daemon):
    rows, size = 1000, 100_000
    db.execute(f"""
        CREATE TABLE documents (id int PRIMARY KEY, state jsonb);
        INSERT INTO documents SELECT id, jsonb_build_object('old', repeat('x', {size}))
        FROM generate_series(1, {rows}) id""")
    daemon.configure(
        {"table": "documents", "merge": {"patch": ["state"]}, "window": "1s"},
        memory=f"{BUDGET // MB}MB",
    )
    daemon.restart()
    daemon.wait_for_state("running")
    idle_bytes = daemon.process.peak_resident_bytes()
    topic.produce({"id": key, "state": {"new": key}} for key in range(1, rows + 1))
    wait_for_checkpoints(db, topic)
    assert daemon.process.peak_resident_bytes() - idle_bytes < rows * size / 2
    patched = "state = jsonb_build_object('old', repeat('x', %s), 'new', id)"
    assert db.value(f"SELECT count(*) FROM documents WHERE {patched}", [size]) == rows
